//! A port's page: the verdict on its link, both ends side by side, graphs and counters.

use ratatui::text::{Line, Span};

use super::{counters, optics, story};
use crate::{
    fabric::{Direction, Link, PortIndex, ReadStatus},
    ui::{
        cells::{self, Field},
        graphs,
        page::Page,
        place::Place,
        target::KeyTarget,
        theme::Tone,
        view::{Amount, View},
        widgets::{Canvas, Cursor, text},
    },
    units,
    wire::PortState,
};

const LABELS: usize = 9;
/// From this width on, the page has two columns.
const WIDE: usize = 160;
/// From this height on, a list of ports has the selected one's link below it.
const TALL: usize = 40;
const PREVIEW_ROWS: usize = 9;

pub struct PortPage {
    pub target: KeyTarget,
    pub port: PortIndex,
}

impl PortPage {
    /// The findings of the link, or what is known in their place.
    fn verdict(&self, view: &View, width: usize) -> Vec<Line<'static>> {
        let findings = view.findings_of(&self.target);
        if !findings.is_empty() {
            return findings.into_iter().flat_map(|finding| story::finding_with_jobs(view, finding, width)).collect();
        }
        let topology = &view.snapshot.topology;
        let unread = |end| Some(format!("No finding, but {}: {}.", view.location(end), cells::condition(view, end)?));
        let is_rising = |end| view.rise_rate(end, view.watched()) > 0.0;
        let (tone, words) = match topology.link_ends(self.port).find_map(unread) {
            _ if topology[self.port].state == PortState::Down && topology[self.port].former_peer.is_none() => {
                (Tone::Plain, "No link has been seen on this port.".to_owned())
            }
            Some(words) => (Tone::Warning, words),
            None if view.recent.span.is_zero() => {
                (Tone::Plain, "No finding so far; one sweep cannot show a rise.".to_owned())
            }
            None if topology.link_ends(self.port).any(is_rising) => {
                (Tone::Plain, "No finding, though a counter is rising.".to_owned())
            }
            None => (Tone::Good, "No finding, and no error counter is rising.".to_owned()),
        };
        text::paragraph(view.theme, tone, " ", &words, width)
    }

    fn evidence(&self, view: &View, width: usize) -> Vec<Line<'static>> {
        let findings = view.findings_of(&self.target);
        let mut lines: Vec<_> =
            findings.into_iter().flat_map(|finding| story::evidence(view, finding, width)).collect();
        if !lines.is_empty() {
            lines.insert(0, text::heading(view.theme, "Evidence", width));
        }
        lines
    }
}

impl Page for PortPage {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let port = self.port;
        let width = canvas.width();
        let everything = view.query.all_counters;
        canvas.line(title(view, port, width));
        let lead =
            [self.verdict(view, width), story::occasion(view, &self.target, width), story::history(view, port, width)];
        let graphs = link_graphs(view, port, width, (canvas.height() / 5).clamp(4, 10));
        let lines = if width >= WIDE {
            let left = (width * 3 / 5).max(counters::ROOMY);
            let right = width - left;
            let figures = text::spaced([
                ends(view, port, left, true),
                counters::lines(view, port, left, everything),
                optics::lines(view, port, left),
            ]);
            let words = text::spaced([self.evidence(view, right), story::events_of_link(view, port, right)]);
            text::spaced(lead.into_iter().chain([graphs, text::beside(figures, words, left)]))
        } else if everything {
            text::spaced([ends(view, port, width, true), counters::lines(view, port, width, true)])
        } else {
            let rest = [
                graphs,
                counters::lines(view, port, width, false),
                optics::lines(view, port, width),
                ends(view, port, width, false),
                self.evidence(view, width),
                story::events_of_link(view, port, width),
            ];
            text::spaced(lead.into_iter().chain(rest))
        };
        canvas.scrolled(lines, cursor);
    }

    fn place(&self) -> Place {
        Place::Port
    }

    fn target(&self, _: &View, _: usize) -> Option<KeyTarget> {
        Some(self.target.clone())
    }
}

/// The link, and at the right its panel label, rate and state.
fn title(view: &View, port: PortIndex, width: usize) -> Line<'static> {
    let link = view.link_name(port, view.snapshot.topology.far_end(port), width.saturating_sub(2));
    let panel = view.location(port).panel.map(|panel| format!("panel {panel}")).unwrap_or_default();
    let rate = cells::port_cell(view, port, Field::Rate, Amount::Rate, 0).to_string();
    let cable = Link::of(&view.snapshot.topology, port).label.map(|label| format!("cable {label}"));
    let mut facts = vec![cable.unwrap_or_default(), panel, rate, cells::state(view, port).to_string()];
    facts.retain(|fact| !fact.is_empty());
    text::ruled(view.theme, vec![view.theme.span(Tone::Strong, link)], &facts.join(", "), width)
}

fn link_graphs(view: &View, port: PortIndex, width: usize, height: usize) -> Vec<Line<'static>> {
    let mut all = Vec::from(Direction::BOTH.map(|direction| graphs::data(view, &[port], direction)));
    if width >= 120 {
        all.push(graphs::waits(view, port));
    }
    all.push(graphs::link_errors(view, port));
    graphs::row(view, &all, width, height)
}

/// Takes the foot of a large screen for the selected port.
pub fn preview(view: &View, port: PortIndex, canvas: &mut Canvas) {
    if canvas.height() >= TALL {
        let mut foot = canvas.bottom(PREVIEW_ROWS);
        foot.blank();
        foot.line(title(view, port, foot.width()));
        foot.lines(link_graphs(view, port, foot.width(), foot.height()));
    }
}

/// Both ends side by side. Their GUIDs and packet rates come only `in_full`.
fn ends(view: &View, port: PortIndex, width: usize, in_full: bool) -> Vec<Line<'static>> {
    let theme = view.theme;
    let topology = &view.snapshot.topology;
    let room = (width.saturating_sub(LABELS + 1) / 2).min(56);
    let row = |label: &str, cell: &dyn Fn(PortIndex) -> Span<'static>| {
        let cells = topology.link_ends(port).map(cell).map(|Span { content, style }| {
            Span::styled(text::pad_right(&text::fit(theme, &content, room.saturating_sub(1)), room), style)
        });
        Line::from_iter([theme.span(Tone::Faint, format!(" {label:<LABELS$}"))].into_iter().chain(cells))
    };
    let place = |end: PortIndex| {
        let panel = view.location(end).panel.map(|panel| format!("panel {panel}, ")).unwrap_or_default();
        Span::raw(format!("{panel}LID {}", topology[end].lid))
    };
    let device =
        |end: PortIndex| Span::raw(format!("{} {}", view.model(topology[end].node), view.role(topology[end].node)));
    let mut lines = vec![
        row("Ends", &|end| theme.span(Tone::Strong, view.port_name(end, room.saturating_sub(1)))),
        row("Place", &place),
        row("Device", &device),
        row("GUID", &|end| Span::raw(topology.node_of(end).guid.to_string())),
        row("State", &|end| state(view, end)),
        row("Link", &|end| Span::raw(settings(view, end))),
    ];
    if topology.link_ends(port).any(|end| !view.location(end).position.is_empty()) {
        lines.insert(2, row("Rack", &|end| Span::raw(view.location(end).position.to_string())));
    }
    if in_full {
        if topology.link_ends(port).any(|end| topology[end].guid != topology.node_of(end).guid) {
            lines.push(row("PortGUID", &|end| Span::raw(topology[end].guid.to_string())));
        }
        lines.push(row("Sends", &|end| sends(view, end)));
    }
    for end in topology.link_ends(port) {
        if let Some(table) = view.snapshot.partitions.table(topology.id(end)) {
            let label = theme.span(Tone::Faint, format!(" {:<LABELS$}", "P_Keys"));
            lines.extend(text::paragraph(
                theme,
                Tone::Plain,
                label,
                &format!("{}: {}", view.location(end), table.value),
                width,
            ));
        }
    }
    lines
}

fn sends(view: &View, end: PortIndex) -> Span<'static> {
    let cell = |field: fn(Direction) -> Field| cells::port_cell(view, end, field(Direction::Transmit), Amount::Rate, 0);
    match view.snapshot.topology[end].state {
        PortState::Unknown => cells::known(view, None),
        PortState::Down => Span::raw("nothing"),
        _ => Span::raw(format!("{}, {} packets/s", cell(Field::Data), cell(Field::Packets))),
    }
}

fn state(view: &View, index: PortIndex) -> Span<'static> {
    let port = &view.snapshot.topology[index];
    let reading = &view.snapshot.readings[index];
    let note = match port.changed {
        _ if reading.status == ReadStatus::Unanswered && !reading.known.is_empty() => {
            format!(" for {}", units::duration(view.snapshot.taken.moment.since(reading.at)))
        }
        Some(changed) => format!(" since {}", view.time(changed.wall)),
        None => String::new(),
    };
    let state = cells::state(view, index);
    Span::styled(format!("{state}{note}, {}", port.physical), state.style)
}

fn settings(view: &View, index: PortIndex) -> String {
    let port = &view.snapshot.topology[index];
    let Some(rate) = port.link.rate_name() else { return "not known".to_owned() };
    let best = port.link.widths_supported.best().zip(port.link.speeds_supported.best());
    let best = best.map(|(width, speed)| format!("{width}{speed}"));
    let best = best.filter(|best| *best != rate).map(|best| format!(" (can do {best})")).unwrap_or_default();
    let mtu = port.link.mtu_bytes.map(|mtu| format!(", MTU {mtu}")).unwrap_or_default();
    let vls = port.link.data_vls.map(|vls| format!(", {}", units::plural(vls.into(), "VL"))).unwrap_or_default();
    let planes = view.snapshot.topology.planes(index);
    let cable = planes
        .map(|planes| format!("; one plane of a {} cable, of which {planes}", planes.width()))
        .unwrap_or_default();
    format!("{}{rate}{best}{mtu}{vls}{cable}", if port.is_up() { "" } else { "was " })
}
