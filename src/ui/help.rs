//! The help page, and the line of hints. Both come from the table of keys.

use ratatui::text::{Line, Span};

use super::{
    cells,
    keys::{self, Action, Binding, Need, SECTIONS},
    page::Page,
    panes,
    place::Place,
    theme::Tone,
    view::View,
    widgets::{Canvas, Cursor, text},
};
use crate::health::Viewpoint;

const KEYS_WIDTH: usize = 17;
const COLUMN: usize = 80;

/// For the place from which it was opened.
pub struct Help(pub Place);

impl Help {
    /// The keys that belong to this place come first, and then those that work anywhere.
    fn sections(&self, view: &View, width: usize) -> Vec<Vec<Line<'static>>> {
        let theme = view.theme;
        let entry = |keys: &str, help: &str| {
            text::paragraph(theme, Tone::Plain, theme.span(Tone::Heading, format!(" {keys:<KEYS_WIDTH$}")), help, width)
        };
        let section =
            |title: &str, entries: Vec<Line<'static>>| [vec![text::heading(theme, title, width)], entries].concat();
        let of_binding = |binding: &Binding| match binding.action {
            Action::NextView => {
                entry(binding.keys, &format!("Step through: {}", panes::current(&view.query).views.join(", ")))
            }
            _ => entry(binding.keys, binding.help),
        };
        let works = |binding: &&Binding| {
            binding.works_in(self.0)
                && (binding.action != Action::NextView || !panes::current(&view.query).views.is_empty())
        };

        let pane = panes::current(&view.query);
        let (title, about) = self.0.about().unwrap_or((pane.title, pane.about));
        let mut own = text::paragraph(theme, Tone::Plain, " ", about, width);
        own.extend(keys::bindings().filter(works).filter(|binding| binding.is_particular()).flat_map(of_binding));
        let mut sections = vec![section(title, own)];
        for keys in SECTIONS {
            let general: Vec<_> = keys
                .bindings
                .iter()
                .filter(works)
                .filter(|binding| !binding.is_particular())
                .flat_map(of_binding)
                .collect();
            if !general.is_empty() {
                sections.push(section(keys.title, general));
            }
        }
        sections.push(section(
            "Marks in tables",
            cells::legend(view).iter().flat_map(|(mark, meaning)| entry(mark, meaning)).collect(),
        ));
        sections
    }
}

impl Page for Help {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let sections = self.sections(view, canvas.width().min(COLUMN));
        let blank = Line::default();
        let lines = if canvas.width() < 2 * COLUMN + 4 {
            sections.join(&blank)
        } else {
            let (left, right) = sections.split_at(sections.len() / 2);
            text::beside(left.join(&blank), right.join(&blank), COLUMN + 4)
        };
        canvas.scrolled(lines, cursor);
    }

    fn place(&self) -> Place {
        Place::Text
    }
}

/// As many hints as fit. Those for help and for quitting always do.
pub fn hints(view: &View, place: Place, usable: impl Fn(&Binding) -> bool, width: usize) -> Line<'static> {
    let theme = view.theme;
    let hinted =
        keys::bindings().filter(|binding| !binding.hint.is_empty() && binding.works_in(place) && usable(binding));
    let (last, mut first): (Vec<&Binding>, Vec<&Binding>) =
        hinted.partition(|binding| matches!(binding.action, Action::Help | Action::Quit));
    if view.snapshot.viewpoint != Viewpoint::Live {
        first.sort_by_key(|binding| binding.need != Need::Recording);
    }
    let spans = |binding: &Binding| {
        let key = binding.keys.split(' ').next().unwrap_or_default();
        [theme.span(Tone::Heading, format!(" {key}")), Span::raw(format!(" {} ", hint(view, binding)))]
    };
    let always: Line = last.into_iter().flat_map(spans).collect();
    let mut line = Line::default();
    for hint in first.into_iter().map(spans) {
        // The space that ends the last hint may fall off the screen.
        if line.width() + hint.iter().map(Span::width).sum::<usize>() + always.width() > width + 1 {
            break;
        }
        line.spans.extend(hint);
    }
    line.spans.extend(always);
    line
}

/// A key that switches names what it switches to.
fn hint(view: &View, binding: &Binding) -> &'static str {
    let query = &view.query;
    match binding.action {
        Action::NextView => panes::current(query).views.get(query.next_view()).copied().unwrap_or_default(),
        Action::Shade if query.faceplate_by_traffic => "health",
        Action::AllCounters if query.all_counters => "summary",
        _ => binding.hint,
    }
}
