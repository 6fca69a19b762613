//! The help page, and the line of hints. Both come from the table of keys.

use ratatui::text::{Line, Span};

use super::{
    cells,
    keys::{self, Action, Binding, Need, Place, SECTIONS},
    theme::Tone,
    view::View,
    widgets::text,
};
use crate::fabric::Viewpoint;

const KEYS: usize = 17;
const COLUMN: usize = 80;

pub fn page(view: &View, width: usize) -> Vec<Line<'static>> {
    let (theme, room) = (view.theme, width.min(COLUMN));
    let entry = |keys: &str, help: &str| {
        text::paragraph(theme, Tone::Plain, theme.span(Tone::Strong, format!(" {keys:<KEYS$}")), help, room)
    };
    let section =
        |title: &str, entries: Vec<Line<'static>>| [vec![text::heading(theme, title, room)], entries].concat();
    let of_keys =
        |bindings: &[Binding]| bindings.iter().flat_map(|binding| entry(binding.keys, binding.help)).collect();
    let mut sections: Vec<_> = SECTIONS.iter().map(|keys| section(keys.title, of_keys(keys.bindings))).collect();
    sections.push(section(
        "Marks in tables",
        cells::legend(view).iter().flat_map(|(mark, meaning)| entry(mark, meaning)).collect(),
    ));
    if width < 2 * COLUMN + 4 {
        return sections.concat();
    }
    let (left, right) = sections.split_at(sections.len() / 2);
    text::beside(left.join(&Line::default()), right.join(&Line::default()), COLUMN + 4)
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
    let spans = |binding: &&Binding| {
        let key = binding.keys.split(' ').next().unwrap_or_default();
        [theme.span(Tone::Heading, format!(" {key}")), Span::raw(format!(" {} ", binding.hint))]
    };
    let length = |binding: &&Binding| spans(binding).iter().map(Span::width).sum::<usize>();
    let mut room = (width + 1).saturating_sub(last.iter().map(length).sum());
    let fitting =
        first.iter().take_while(|binding| room.checked_sub(length(binding)).map(|left| room = left).is_some());
    fitting.chain(&last).flat_map(spans).collect()
}
