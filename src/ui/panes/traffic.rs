//! The Traffic pane: a row for each link, with both directions; or a row for each job.

mod jobs;

use std::sync::Arc;

use crate::{
    fabric::{Direction, PortIndex, waiting::Wait},
    ui::{
        cells::{self, Field},
        details::port,
        marks::Mark,
        page::{Order, Page, RowKey},
        pane::{Pane, Shows},
        theme::Tone,
        view::{
            Amount, View,
            rank::{self, Rank},
        },
        widgets::{Canvas, Cursor, Table},
    },
    units,
};

const JOBS: &str = "jobs";
const PACKETS: &str = "packets";

pub const PANE: Pane = Pane {
    title: "Traffic",
    about: "Each link once. Sends and Receives are the first port's; Use and Wait are of the busier direction. \
            By job, the sums of its hosts; Enter scopes every pane to it.",
    views: &["data", PACKETS, JOBS],
    shows: Shows::Fabric,
    build: |view| {
        if view.query.view() == JOBS { Arc::new(jobs::Jobs::new(view)) } else { Arc::new(Traffic::new(view)) }
    },
};

const SORTABLE: [Field; 7] = [
    Field::Name,
    Field::Data(Direction::Transmit),
    Field::Data(Direction::Receive),
    Field::Packets(Direction::Transmit),
    Field::Packets(Direction::Receive),
    Field::Wait,
    Field::Use,
];

struct Traffic {
    /// Each by the end that its row names first.
    links: Vec<PortIndex>,
    order: Field,
}

impl Traffic {
    fn new(view: &View) -> Self {
        let order = view.query.order(&SORTABLE, Field::Use);
        Self { links: links(view, order, view.query.choices().reversed), order }
    }

    fn table(&self, view: &View, canvas: &Canvas) -> Table<Field> {
        let column = |field| cells::column(view, field, Some(self.order));
        let shows_packets = view.query.view() == PACKETS;
        let (data_priority, packets_priority) = if shows_packets { (6, 0) } else { (0, 6) };
        let name_width =
            if view.filter.is_empty() { view.catalog.switch_port_width() } else { view.catalog.port_width() };
        let name = cells::name_column(Field::Name, "Port", name_width);
        let mut columns = vec![
            name.sorted(cells::sort_mark(view, self.order == Field::Name, true)),
            column(Field::Peer),
            column(Field::Rate).priority(4),
        ];
        columns.extend(Direction::BOTH.map(|direction| column(Field::Data(direction)).priority(data_priority)));
        if shows_packets || canvas.width() >= 160 || matches!(self.order, Field::Packets(_)) {
            columns
                .extend(Direction::BOTH.map(|direction| column(Field::Packets(direction)).priority(packets_priority)));
        }
        columns.extend([
            column(Field::Wait).priority(1),
            column(Field::Use),
            column(Field::UseBar).priority(2),
            column(Field::Trend).priority(3),
        ]);
        Table::new(canvas, columns)
    }
}

impl Page for Traffic {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let sent = view.sweep_totals.last().and_then(|totals| totals.sent);
        let in_all = match sent {
            Some(_) if view.filter.is_empty() => format!("{} in all", cells::data_rate(view, sent)),
            _ => String::new(),
        };
        canvas.caption(units::plural(self.links.len(), "link"), [view.query.filter_note(), in_all]);
        let Some(&selected) = self.links.get(cursor.index) else {
            return canvas.paragraph(Tone::Plain, &cells::why_no_counters(view));
        };
        port::preview(view, selected, canvas);
        let tone = Mark::of_port(view, selected).highlight();
        self.table(view, canvas).draw(canvas, cursor, self.links.len(), tone, |row, field, width| {
            cells::port_cell(view, self.links[row], field, Amount::Rate, width)
        });
    }

    fn rows(&self) -> Option<usize> {
        Some(self.links.len())
    }

    fn key(&self, view: &View, row: usize) -> Option<RowKey> {
        Some(RowKey::Link(view.snapshot.topology.id(*self.links.get(row)?)))
    }

    fn orders(&self) -> Vec<Order> {
        SORTABLE.map(|field| field.order(self.order)).into()
    }
}

/// The links that pass the filter, up or gone down, each once.
pub fn links(view: &View, order: Field, reversed: bool) -> Vec<PortIndex> {
    let links = view.ports().filter(|&port| view.filter.names_ports() || stands_for_link(view, port));
    let amount = |port: PortIndex| match order {
        Field::Data(direction) => view.snapshot.readings[port].rate(direction.data()),
        Field::Packets(direction) => view.snapshot.readings[port].rate(direction.packets()),
        Field::Wait => Wait::latest(&view.snapshot, cells::end_that_waits(view, port)).map(|wait| wait.weight),
        _ => view.share_of_capacity(port),
    };
    match order {
        Field::Name => rank::by_name(links, reversed),
        _ => rank::by_rank(links.map(|port| (port, amount(port).map(Rank::of))), reversed),
    }
}

/// A link is listed by its switch, and between switches by the one nearer the hosts, unless only the other end answers.
fn stands_for_link(view: &View, port: PortIndex) -> bool {
    let snapshot = &view.snapshot;
    let topology = &snapshot.topology;
    let Some(far) = topology.far_end(port) else { return topology[port].listed && topology[port].is_up() };
    let precedence = |end: PortIndex| {
        let has_no_rate = snapshot.readings[end].data_rate(Direction::Transmit).is_none();
        (has_no_rate, !topology.node_of(end).is_switch(), snapshot.hosts.tier(topology[end].node), end)
    };
    precedence(port) < precedence(far)
}
