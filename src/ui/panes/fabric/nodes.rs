//! The list of nodes, with their totals.

use ratatui::text::Span;

use crate::{
    fabric::{Direction, End, NodeIndex},
    ui::{
        cells,
        marks::Mark,
        node_totals::NodeTotals,
        page::{Order, Page, RowKey},
        theme::Tone,
        view::{
            View,
            rank::{self, Rank},
        },
        widgets::{Canvas, Column, Cursor, Table},
    },
    units,
};

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Name,
    Role,
    Model,
    Guid,
    Lid,
    Switch,
    Up,
    State,
    Rising,
    Errors,
    Data(Direction),
    Finding,
}

const SORTABLE: [Part; 7] = [
    Part::Name,
    Part::Role,
    Part::State,
    Part::Rising,
    Part::Errors,
    Part::Data(Direction::Transmit),
    Part::Data(Direction::Receive),
];

impl Part {
    fn title(self) -> &'static str {
        match self {
            Self::Name => "Node",
            Self::Role => "Role",
            Self::Model => "Model",
            Self::Guid => "GUID",
            Self::Lid => "LID",
            Self::Switch => "On switch",
            Self::Up => "Up",
            Self::State => "State",
            Self::Rising => "Rising",
            Self::Errors => "Errors",
            Self::Data(direction) => cells::Field::Data(direction).title(),
            Self::Finding => " Finding",
        }
    }
}

pub struct Nodes {
    nodes: Vec<NodeIndex>,
    switches: usize,
    order: Part,
}

impl Nodes {
    pub fn new(view: &View) -> Self {
        let order = view.query.order(&SORTABLE, Part::State);
        let reversed = view.query.choices().reversed;
        let admitted = view.catalog.nodes.iter().copied().filter(|&node| view.filter.admits_node(node));
        let nodes = match order {
            Part::Name => rank::by_name(admitted, reversed),
            _ => rank::by_rank(admitted.map(|node| (node, amount(view, node, order).map(Rank::of))), reversed),
        };
        let switches = nodes.iter().filter(|&&node| view.snapshot.topology[node].is_switch()).count();
        Self { nodes, switches, order }
    }

    fn table(&self, view: &View, canvas: &Canvas) -> Table<Part> {
        let column = |part: Part| {
            let title = part.title();
            let column = match part {
                Part::Name => cells::name_column(part, title, view.catalog.port_width()),
                Part::Role => Column::words(part, title, 7, 7),
                Part::State => Column::words(part, title, 8, 8),
                Part::Up => Column::number(part, title, 5),
                Part::Rising | Part::Errors => Column::number(part, title, 7).priority(1),
                Part::Data(_) => Column::number(part, title, cells::data_rate_width(view)).priority(2),
                Part::Model => Column::words(part, title, 11, 14).priority(3),
                Part::Lid => Column::number(part, title, 5).priority(4),
                Part::Guid => Column::number(part, title, 18).priority(5),
                Part::Switch => Column::words(part, title, view.catalog.switch_port_width().max(9), 0).priority(6),
                Part::Finding => Column::words(part, title, 24, 70).priority(7),
            };
            column.sorted(cells::sort_mark(view, part == self.order, part == Part::Name))
        };
        let [sent, received] = Direction::BOTH.map(Part::Data);
        let identity = [Part::Name, Part::Role, Part::Model, Part::Guid, Part::Lid, Part::Switch];
        let health = [Part::Up, Part::State, Part::Rising, Part::Errors, sent, received, Part::Finding];
        Table::new(canvas, identity.into_iter().chain(health).map(column).collect())
    }
}

impl Page for Nodes {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let adapters = units::plural(self.nodes.len() - self.switches, "adapter");
        canvas.caption(format!("{}, {adapters}", units::plural(self.switches, "switch")), [view.query.filter_note()]);
        let Some(&selected) = self.nodes.get(cursor.index) else {
            return canvas.paragraph(Tone::Plain, &cells::why_no_counters(view));
        };
        let table = self.table(view, canvas);
        canvas.line(table.heading());
        let cursor_row = cursor.index;
        for &node in &self.nodes[canvas.window(cursor, cursor_row, self.nodes.len())] {
            let totals = NodeTotals::of(view, node);
            let highlight = (node == selected).then(|| Mark::of_node(view, node).highlight());
            canvas.line(table.row(highlight, |part, width| cell(view, node, &totals, part, width)));
        }
    }

    fn rows(&self) -> Option<usize> {
        Some(self.nodes.len())
    }

    fn key(&self, view: &View, row: usize) -> Option<RowKey> {
        Some(RowKey::Node(view.snapshot.topology[*self.nodes.get(row)?].guid))
    }

    fn orders(&self) -> Vec<Order> {
        SORTABLE.map(|part| Order { name: part.title(), in_force: part == self.order, all_zero: false }).into()
    }
}

fn amount(view: &View, node: NodeIndex, part: Part) -> Option<f64> {
    let tier = f64::from(view.snapshot.hosts.tier(node).unwrap_or(0));
    match part {
        Part::Role => Some(tier),
        // By the mark, and then by the tier, which is below 256.
        Part::State => Some(f64::from(Mark::of_node(view, node) as u8) * 256.0 + tier),
        Part::Rising => NodeTotals::of(view, node).rising,
        Part::Data(direction) => NodeTotals::of(view, node).data[direction as usize],
        _ => NodeTotals::of(view, node).errors,
    }
}

fn cell(view: &View, index: NodeIndex, totals: &NodeTotals, part: Part, width: usize) -> Span<'static> {
    let theme = view.theme;
    let node = &view.snapshot.topology[index];
    let whole_node = End { guid: node.guid, port: None };
    let first_port = view.snapshot.topology.ports_of(index).next().map(|(_, port)| port);
    match part {
        Part::Name => Span::raw(view.node_name(index, width)),
        Part::Role => Span::raw(view.role(index)),
        Part::Model => Span::raw(view.model(index)),
        Part::Guid => Span::raw(node.guid.to_string()),
        Part::Lid => cells::known(view, first_port.map(|port| port.lid.to_string())),
        Part::Switch => match first_port.and_then(|port| port.last_peer()) {
            Some(switch_port) if !node.is_switch() => Span::raw(view.port_name(switch_port, width)),
            _ => Span::default(),
        },
        Part::Up => Span::raw(format!("{}/{}", totals.up, totals.ports)),
        Part::State => {
            let mark = Mark::of_node(view, index);
            theme.span(mark.tone(), if node.lost.is_some() { "lost" } else { mark.meaning() })
        }
        Part::Rising => cells::rising(view, totals.rising, cells::error_tone(view, whole_node)),
        Part::Errors => match totals.errors {
            None => cells::known(view, None),
            Some(sum) if totals.stuck => {
                theme.span(Tone::Warning, format!("{}{}", theme.glyphs().at_least, units::count(sum)))
            }
            Some(sum) => theme.span(if sum == 0.0 { Tone::Faint } else { Tone::Plain }, units::count(sum)),
        },
        Part::Data(direction) => cells::data_rate(view, totals.data[direction as usize]),
        Part::Finding => cells::indented(cells::worst_finding(view, whole_node)),
    }
}
