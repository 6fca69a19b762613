//! Questions to the user. Each fixes its target when it opens, whatever moves behind it.

use ratatui::text::{Line, Span};

use super::{
    place::Place,
    theme::Tone,
    view::View,
    widgets::{Canvas, Cursor, text},
};
use crate::{
    fabric::{PortId, PortIndex, Text, hostlist::Hostlist},
    health::{Finding, verification::Verification},
    units,
    wire::{Counter, CounterSet},
    workers::ResetOrder,
};

const WIDTH: usize = 72;

pub enum Dialog {
    Reset(Reset),
    /// With the names of the page's orders.
    Sort(Vec<&'static str>, Cursor),
    Suppress(Cursor),
    /// With this host's ports that lead to them, the one on screen among them.
    Subnets(Vec<Text>, Cursor),
    Prompt(Purpose, String),
}

pub enum Purpose {
    Filter,
    Scope,
    Trace,
    Mute {
        finding: Box<Finding>,
        for_good: bool,
    },
    /// For the scope when the prompt opened.
    Maintenance {
        nodes: Hostlist,
        is_open: bool,
    },
    Verify(PortId),
    /// With the port's name when the prompt opened.
    Repair(PortId, String),
}

pub struct Reset {
    /// Each end, and its name when the dialog opened.
    near: (PortId, String),
    far: Option<(PortId, String)>,
    pub traffic: bool,
    pub both_ends: bool,
}

impl Reset {
    pub fn new(view: &View, port: PortIndex) -> Self {
        let topology = &view.snapshot.topology;
        let end = |port| (topology.id(port), view.location(port).in_full());
        Self { near: end(port), far: topology[port].peer.map(end), traffic: false, both_ends: false }
    }

    fn ends(&self) -> impl Iterator<Item = &(PortId, String)> {
        [&self.near].into_iter().chain(self.far.as_ref().filter(|_| self.both_ends))
    }

    pub fn order(&self) -> ResetOrder {
        ResetOrder { ports: self.ends().map(|(id, _)| *id).collect(), traffic: self.traffic }
    }

    fn lines(&self, view: &View, width: usize) -> Vec<Line<'static>> {
        let theme = view.theme;
        let words = |tone, lead: &'static str, words: &str| text::paragraph(theme, tone, lead, words, width);
        let choice = |chosen: bool, key: char, what: &str| {
            words(Tone::Plain, if chosen { "[x] " } else { "[ ] " }, &format!("{key}: {what}"))
        };
        let which = if self.traffic { "error, detail and traffic" } else { "error and detail" };
        let mut lines = words(Tone::Plain, "", &format!("Set the {which} counters to 0 on"));
        lines
            .extend(self.ends().flat_map(|(id, name)| words(Tone::Strong, "  ", &format!("{name}, GUID {}", id.guid))));
        lines.push(Line::default());
        lines.extend(choice(self.traffic, 'a', "the traffic counters too"));
        lines.extend(
            self.far.iter().flat_map(|(_, name)| choice(self.both_ends, 'o', &format!("the other end too, {name}"))),
        );
        lines.push(Line::default());
        lines.extend(words(Tone::Warning, "", "Every other monitor of this fabric will see the reset."));
        lines.extend(words(Tone::Plain, "", "To count from 0 on this screen alone, cancel and press z."));
        lines.push(Line::default());
        lines.extend(words(Tone::Strong, "", "Only y resets. Esc cancels."));
        lines
    }
}

/// The counters that the Errors pane can show.
pub fn suppressible() -> Vec<Counter> {
    (CounterSet::ERRORS | CounterSet::PRESSURE).iter().collect()
}

impl Dialog {
    pub fn place(&self) -> Place {
        match self {
            Self::Reset(_) => Place::Reset,
            Self::Sort(..) => Place::SortMenu,
            Self::Suppress(_) => Place::SuppressMenu,
            Self::Subnets(..) => Place::SubnetMenu,
            Self::Prompt(Purpose::Mute { .. }, _) => Place::MutePrompt,
            Self::Prompt(..) => Place::Prompt,
        }
    }

    /// A prompt takes the foot of the canvas.
    pub fn draw_prompt(&self, view: &View, canvas: &mut Canvas) {
        let Self::Prompt(purpose, typed) = self else { return };
        let question = match purpose {
            Purpose::Filter => "Filter: /".to_owned(),
            Purpose::Scope => "Scope, as gpu[01-16],leaf7 or job 4711: ".to_owned(),
            Purpose::Trace => "Path between, as gpu01 gpu02: ".to_owned(),
            Purpose::Mute { finding, for_good } => {
                format!("Mute this {} {}. Reason: ", finding.kind, if *for_good { "for good" } else { "for a day" })
            }
            Purpose::Maintenance { is_open: false, .. } => {
                "Maintenance for how long, and why? As 2h firmware: ".to_owned()
            }
            Purpose::Maintenance { is_open: true, .. } => {
                "Enter ends the maintenance; or give more time, as 1h firmware: ".to_owned()
            }
            Purpose::Repair(_, name) => format!("Repaired {name}? Enter sets its evidence aside "),
            Purpose::Verify(_) => format!(
                "Verify this link for how long? (Enter for {}) ",
                units::duration(Verification::DEFAULT_DURATION)
            ),
        };
        let typed = text::fit_name(view.theme, typed, canvas.width().saturating_sub(text::width(&question) + 2));
        let caret = view.theme.span(Tone::Selected, " ");
        canvas.bottom(1).line(vec![view.theme.span(Tone::Heading, format!(" {question}")), Span::raw(typed), caret]);
    }

    /// The others are drawn over it.
    pub fn draw_box(&mut self, view: &View, canvas: &mut Canvas) {
        match self {
            Self::Reset(reset) => {
                let lines = reset.lines(view, WIDTH.min(canvas.width().saturating_sub(4)));
                canvas.dialog("Reset counters?", WIDTH, lines.len()).lines(lines);
            }
            Self::Sort(names, cursor) => {
                menu(view, "Sort by", names.iter().map(|&name| name.to_owned()).collect(), cursor, canvas)
            }
            Self::Suppress(cursor) => {
                let item = |counter| {
                    format!("[{}] {counter}", if view.query.suppressed.contains(counter) { 'x' } else { ' ' })
                };
                menu(view, "Suppress", suppressible().into_iter().map(item).collect(), cursor, canvas);
            }
            Self::Subnets(ports, cursor) => {
                let shown = &view.snapshot.origin.device;
                let item = |port: &Text| if port == shown { format!("{port} (on screen)") } else { port.to_string() };
                menu(view, "Subnets, by this host's port", ports.iter().map(item).collect(), cursor, canvas);
            }
            Self::Prompt(..) => {}
        }
    }
}

fn menu(view: &View, title: &str, items: Vec<String>, cursor: &mut Cursor, canvas: &mut Canvas) {
    let mut inside = canvas.dialog(title, 36, items.len());
    for row in cursor.window(cursor.index, items.len(), inside.height()) {
        let (tone, mark) = if row == cursor.index { (Tone::Selected, '>') } else { (Tone::Plain, ' ') };
        inside.line(Line::styled(format!("{mark}{}", items[row]), view.theme.style(tone)));
    }
}
