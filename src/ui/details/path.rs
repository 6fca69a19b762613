//! The routes between two hosts, drawn as a line of nodes with each link's state between them.

use std::sync::Arc;

use ratatui::text::{Line, Span};

use super::story;
use crate::{
    fabric::{PortIndex, waiting::Wait},
    health::{
        Snapshot, Verdict,
        path::{Hop, Leg, Path, Rails, Trouble},
        verdict::{Part, Policy},
    },
    report,
    ui::{
        marks::Mark,
        page::Page,
        place::Place,
        target::KeyTarget,
        theme::Tone,
        view::View,
        widgets::{Canvas, Cursor, chart, text},
    },
    units,
};

/// Where the two directions of a rail stand side by side.
const WIDE: usize = 156;
const BAR: usize = 8;

pub struct PathPage {
    pub rails: Rails,
    path: Path,
    verdict: Verdict,
    /// What `path` and `verdict` were made from.
    snapshot: Arc<Snapshot>,
}

/// Lines, and which of them holds the selected hop.
#[derive(Default)]
struct Picture {
    lines: Vec<Line<'static>>,
    selected: Option<usize>,
}

impl Picture {
    fn append(&mut self, other: Self) {
        self.selected = self.selected.or(other.selected.map(|line| self.lines.len() + line));
        self.lines.extend(other.lines);
    }
}

fn mark(trouble: Trouble) -> Mark {
    match trouble {
        Trouble::None => Mark::Good,
        Trouble::RisingErrors | Trouble::Noted => Mark::Noted,
        Trouble::Unread => Mark::Unread,
        Trouble::Warning => Mark::Warning,
        Trouble::Critical | Trouble::Broken => Mark::Critical,
    }
}

impl PathPage {
    /// A path shows all that is on it, whatever the scope.
    pub fn new(view: &View, rails: Rails) -> Self {
        let snapshot = view.unscoped.clone();
        let path = Path::new(&snapshot, &rails);
        let verdict = Verdict::new(&snapshot, Part::Routes(&rails, &path), Policy::PRESENT);
        Self { rails, path, verdict, snapshot }
    }

    pub fn fits(&self, view: &View) -> bool {
        Arc::ptr_eq(&self.snapshot, &view.unscoped)
    }

    fn hop(&self, row: usize) -> Option<&Hop> {
        self.path.hops().nth(row)
    }

    fn is_worst(&self, hop: &Hop) -> bool {
        self.path.worst().is_some_and(|worst| std::ptr::eq(worst, hop))
    }

    /// A mark for each rail, so that those off the screen are seen too.
    fn heading(&self, view: &View, width: usize) -> Line<'static> {
        let theme = view.theme;
        let [from, to] = self.rails.names.each_ref().map(|name| text::fit_name(theme, name, width / 4));
        let mut title = vec![theme.span(Tone::Strong, format!("Path from {from} to {to} and back  "))];
        let worst = |both: &[Leg; 2]| both[0].trouble().max(both[1].trouble());
        title.extend(self.path.rails.iter().map(|both| mark(worst(both)).glyph(theme)));
        text::ruled(theme, title, &units::plural(self.path.rails.len(), "rail"), width)
    }

    fn leg(&self, view: &View, leg: &Leg, selected: Option<&Hop>, width: usize) -> Picture {
        let theme = view.theme;
        let topology = &view.snapshot.topology;
        let node = |port: PortIndex| {
            let name = view.node_name(topology[port].node, width.saturating_sub(14));
            let role = theme.span(Tone::Faint, format!("  {}", view.role(topology[port].node)));
            Line::from(vec![theme.span(Tone::Strong, format!("  {name}")), role])
        };
        let mut picture = Picture::default();
        picture.lines.push(text::heading(theme, &report::path::title(topology, leg), width));
        picture.lines.push(node(leg.route.from));
        for hop in &leg.hops {
            let is_selected = selected.is_some_and(|selected| std::ptr::eq(selected, hop));
            if is_selected {
                picture.selected = Some(picture.lines.len());
            }
            picture.lines.extend([self.link(view, hop, is_selected, width), node(hop.to)]);
        }
        if let Some(reason) = leg.route.reason(topology) {
            let lead = Span::raw(format!("   {} ", mark(leg.trouble()).glyph(theme)));
            let tone = if leg.trouble() == Trouble::Broken { Tone::Critical } else { Tone::Warning };
            picture.lines.extend(text::paragraph(theme, tone, lead, &format!("Ends here: {reason}."), width));
        }
        picture
    }

    fn link(&self, view: &View, hop: &Hop, is_selected: bool, width: usize) -> Line<'static> {
        let theme = view.theme;
        let topology = &view.snapshot.topology;
        let mark = mark(hop.trouble());
        let unknown = || "?".to_owned();
        let wire = theme.glyphs().border.vertical_left;
        let ports = format!("{:>3} to {:<3}", topology[hop.from].number.0, topology[hop.to].number.0);
        let rate = topology[hop.from].link.rate_name().unwrap_or_else(unknown);
        let load = hop.load.map_or_else(unknown, |share| format!("{:.0}%", 100.0 * share));
        let mut line = Line::from(vec![
            theme.span(mark.tone(), format!("{}  {wire} ", if is_selected { '>' } else { ' ' })),
            mark.glyph(theme),
            Span::raw(format!("{ports} {rate:<6} ")),
        ]);
        if is_selected {
            line.spans.iter_mut().for_each(|span| span.style = theme.highlight(mark.highlight()));
        }
        let share = hop.load.unwrap_or(0.0);
        line.push_span(theme.span(Tone::load(share), chart::bar(theme, share, BAR)));
        line.push_span(format!(" {load:>4} "));
        line.push_span(theme.span(Tone::Faint, " wait "));
        line.push_span(format!("{:<7} ", hop.wait.map_or_else(unknown, Wait::brief)));

        let mut words = Vec::new();
        if self.is_worst(hop) && hop.trouble() != Trouble::None {
            words.push("WORST".to_owned());
        }
        words.extend(hop.findings.first().map(|finding| finding.kind.to_string()));
        let mut errors = report::path::errors_in_brief(hop);
        if hop.errors.is_none() {
            errors += " errors";
        }
        let mut words = words.join(" ");
        if hop.findings.is_empty() {
            words = format!("{words} {errors}").trim_start().to_owned();
        } else if line.width() + text::width(&words) + text::width(&errors) + 2 <= width {
            words = format!("{words}, {errors}");
        }
        let tone = if hop.trouble() == Trouble::None { Tone::Faint } else { mark.tone() };
        line.push_span(theme.span(tone, text::fit(theme, &words, width.saturating_sub(line.width()))));
        line
    }

    fn picture(&self, view: &View, selected: Option<&Hop>, width: usize) -> Picture {
        let mut picture = Picture::default();
        for both in &self.path.rails {
            if width < WIDE {
                both.iter().for_each(|leg| picture.append(self.leg(view, leg, selected, width)));
            } else {
                let [there, back] = both.each_ref().map(|leg| self.leg(view, leg, selected, width / 2));
                let lines = text::beside(there.lines, back.lines, width / 2);
                picture.append(Picture { lines, selected: there.selected.or(back.selected) });
            }
        }
        picture
    }

    /// The selected hop's finding, what is on the other shortest paths, and what the picture leaves out.
    fn notes(&self, view: &View, selected: Option<&Hop>, width: usize) -> Vec<Line<'static>> {
        let theme = view.theme;
        let topology = &view.snapshot.topology;
        let sentence = |tone, words: &str| text::paragraph(theme, tone, " ", words, width);
        let mut lines = match selected.and_then(|hop| hop.findings.first()) {
            Some(finding) => {
                let lead =
                    theme.span(story::tone(finding), format!(" {} {}  ", story::severity(view, finding), finding.kind));
                text::excerpt(theme, lead, &view.retimed(&finding.summary), width, 2)
            }
            None => sentence(Tone::Plain, &report::path::conclusion(topology, &self.path, &self.verdict)),
        };
        if !self.path.elsewhere.is_empty() {
            let named = self.path.elsewhere.iter().map(|it| format!("{} {}", it.kind, story::subject(view, it, width)));
            let lead = theme.span(Tone::Warning, " On other shortest paths: ");
            lines.extend(text::excerpt(theme, lead, &named.collect::<Vec<_>>().join(", "), width, 2));
        }
        let notes = report::verdict::notes(&self.snapshot, &self.verdict).join(" ");
        lines.extend(sentence(Tone::Faint, &format!("{notes} Waits are estimates.")));
        lines
    }
}

impl Page for PathPage {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let width = canvas.width();
        let selected = self.hop(cursor.index);
        canvas.line(self.heading(view, width));
        let notes = self.notes(view, selected, width);
        canvas.bottom(notes.len().min(canvas.height() / 3)).lines(notes);
        let Picture { lines, selected } = self.picture(view, selected, width);
        // The nodes at both ends of the selected link stay in sight, and the title above a first link.
        let (line, room) = (selected.unwrap_or(0), canvas.room_for(lines.len()));
        cursor.window(line.saturating_sub(2), lines.len(), room);
        let shown = canvas.window(cursor, line + 1, lines.len());
        canvas.lines(lines.into_iter().skip(shown.start));
    }

    fn place(&self) -> Place {
        Place::Path
    }

    fn rows(&self) -> Option<usize> {
        Some(self.path.hops().count())
    }

    fn target(&self, view: &View, row: usize) -> Option<KeyTarget> {
        let hop = self.hop(row)?;
        // The end that counted the errors, where a finding names one.
        let receiver = view.snapshot.topology.id(hop.to);
        let saw_trouble = hop.findings.first().is_some_and(|finding| finding.ends.first() == Some(&receiver.into()));
        let end = if saw_trouble { receiver } else { view.snapshot.topology.id(hop.from) };
        Some(KeyTarget { finding: hop.findings.first().cloned(), ..KeyTarget::at(end) })
    }

    fn home(&self, _: &View) -> usize {
        self.path.hops().position(|hop| self.is_worst(hop) && hop.trouble() != Trouble::None).unwrap_or(0)
    }
}
