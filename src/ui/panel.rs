//! One node: its ports as its front panel has them, and as a table.

use ratatui::text::{Line, Span};

use super::{
    cells, detail, grid, link, nodes,
    theme::Tone,
    view::{Amount, Field, NodeTotals, Target, View, grid::Mark},
    widgets::{Canvas, Cursor, Table, text},
};
use crate::{
    fabric::{Direction, Location, NodeIndex, PortIndex, label},
    wire::PortState,
};

/// What [`summary`] takes for a switch on a wide screen.
pub const USUAL_ROWS: usize = 7;
/// A heading and a few ports.
const LEAST_TABLE_ROWS: usize = 5;

pub fn ports(view: &View, node: NodeIndex) -> Vec<PortIndex> {
    view.snapshot.topology.ports_of(node).map(|(port, _)| port).collect()
}

pub fn draw(view: &View, target: &Target, node: NodeIndex, cursor: &mut Cursor, canvas: &mut Canvas) {
    let (ports, width) = (ports(view, node), canvas.width());
    let selected = ports.get(cursor.index).copied();
    let summary = summary(view, node, selected, width);
    // The findings of single ports show in the panel, and in full once the port is opened.
    let about_node = target.event.is_some() || target.finding.is_some() || canvas.height() >= 40;
    let mut story = if about_node { detail::story(view, target, width) } else { Vec::new() };
    let room = canvas.height().saturating_sub(summary.len() + LEAST_TABLE_ROWS).min(canvas.height() / 2 + 2);
    if story.len() > room {
        story.truncate(room.saturating_sub(1));
        story.push(view.theme.span(Tone::Faint, " Enter shows the rest.").into());
    }
    canvas.lines(story);
    canvas.lines(summary);
    link::preview(view, selected, canvas);
    let column = |field| cells::column(view, field, None);
    let mut columns = vec![column(Field::Number)];
    if ports.iter().any(|&port| Location::of(&view.snapshot.topology, port).panel.is_some()) {
        columns.push(column(Field::Label).priority(2));
    }
    columns.extend([column(Field::Peer), column(Field::State), column(Field::Link).priority(1), column(Field::Errors)]);
    columns.extend([
        column(Field::Rising).spare(0),
        column(Field::Data(Direction::Transmit)),
        column(Field::Data(Direction::Receive)),
    ]);
    columns.extend([Field::Use, Field::UseBar, Field::Wait, Field::Trend].map(|field| column(field).spare(1)));
    let table = Table::new(canvas, columns);
    canvas.line(table.heading());
    table.rows(canvas, cursor, true, ports.len(), |row, field, width| {
        cells::port_cell(view, ports[row], field, Amount::Total, width)
    });
}

/// The node's identity, its totals, and for a switch its front panel.
pub fn summary(view: &View, index: NodeIndex, selected: Option<PortIndex>, width: usize) -> Vec<Line<'static>> {
    let (theme, topology, totals) = (view.theme, &view.snapshot.topology, NodeTotals::of(view, index));
    let (node, cell) = (&topology[index], |field| nodes::cell(view, index, &totals, field));
    let lost = node.lost.map(|since| format!(" since {}", view.time(since.wall))).unwrap_or_default();
    let identity = format!(
        "{lost}, {}, GUID {}, LID {}, device {:#06x}",
        cell(Field::Tier),
        node.guid,
        cell(Field::Lid),
        node.device_id
    );
    let [sent, received] = Direction::BOTH.map(Field::Data).map(cell);
    let mut sums = Line::from(vec![
        Span::raw(format!(" {} up, sends {sent}, receives {received}, errors ", cell(Field::Up))),
        cell(Field::Errors),
    ]);
    if totals.rising.is_some_and(|rate| rate > 0.0) {
        sums.spans.extend([Span::raw(", rising "), cell(Field::Rising)]);
    }
    let described = if node.description == node.name { String::new() } else { format!(" ({})", node.description) };
    let title = text::heading(theme, &format!("{}{described}", node.title()), width);
    let mut lines = vec![title, Line::from(vec![Span::raw(" "), cell(Field::State), Span::raw(identity)]), sums];
    if node.is_switch() {
        lines.extend(front(view, index, selected, width));
    }
    lines
}

/// Odd cages above even ones, each with the ports that its module holds.
fn front(view: &View, node: NodeIndex, selected: Option<PortIndex>, width: usize) -> Vec<Line<'static>> {
    let (theme, topology) = (view.theme, &view.snapshot.topology);
    let mut cabled = ports(view, node);
    cabled.retain(|&port| !topology[port].last_peer().is_some_and(|peer| topology.node_of(peer).is_aggregation_node()));
    let cages: Vec<&[PortIndex]> = cabled.chunk_by(|&a, b| label::module_mates(topology, a).contains(b)).collect();
    let (digits, per_cage) = (cages.len().to_string().len(), cages.first().map_or(1, |cage| cage.len()));
    let mark = |&port: &PortIndex| {
        let empty = topology[port].state == PortState::Down && topology[port].former_peer.is_none();
        let mark = if empty { theme.span(Tone::Faint, "-") } else { grid::glyph(theme, Mark::of(view, port)) };
        if Some(port) == selected { mark.style(theme.style(Tone::Selected)) } else { mark }
    };
    let cage = |at: usize| {
        let chosen = selected.is_some_and(|port| cages[at].contains(&port));
        let number = format!("{}{:>digits$}", if chosen { ">" } else { " " }, at + 1);
        [theme.span(if chosen { Tone::Selected } else { Tone::Plain }, number)]
            .into_iter()
            .chain(cages[at].iter().map(mark))
    };
    let places: Vec<usize> = (0..cages.len()).collect();
    let banks = places.chunks(2 * (width / (1 + digits + per_cage)).max(1));
    let rows =
        banks.flat_map(|bank| [0, 1].map(|row| bank.iter().skip(row).step_by(2).flat_map(|&at| cage(at)).collect()));
    let mut legend = grid::legend(theme, &[Mark::Healthy, Mark::Down, Mark::Unread, Mark::Warning, Mark::Critical]);
    legend.push_span(theme.span(Tone::Faint, " - empty"));
    rows.chain([legend]).collect()
}
