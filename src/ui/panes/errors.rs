//! The Errors pane: a row for each port that has something to show.

use std::sync::Arc;

use crate::{
    fabric::{PortIndex, ReadStatus},
    ui::{
        cells::{self, Field},
        details::port,
        marks::Mark,
        page::{Order, Page, RowKey},
        pane::{Pane, Shows},
        place::Place,
        theme::Tone,
        view::{
            Amount, View,
            rank::{self, Rank},
        },
        widgets::{Canvas, Cursor, Table},
    },
    units,
    wire::{Counter, CounterSet},
};

pub const PANE: Pane = Pane {
    title: "Errors",
    about: "The ports that have errors, are down or do not answer. What rises fastest comes first.",
    views: &[],
    shows: Shows::Fabric,
    build: |view| Arc::new(Errors::new(view)),
};

/// The twelve error counters, a column each, take this much.
const EVERY_COUNTER_WIDTH: usize = 100;

struct Errors {
    ports: Vec<PortIndex>,
    order: Field,
    /// The counters that are not 0 in some row.
    nonzero: CounterSet,
    /// How many ports that pass the filter answered.
    answered: usize,
}

fn sortable() -> Vec<Field> {
    let counters = (CounterSet::ALL - CounterSet::TRAFFIC).iter().map(Field::Counter);
    [Field::Name, Field::Rising].into_iter().chain(counters).collect()
}

impl Errors {
    fn new(view: &View) -> Self {
        let order = view.query.order(&sortable(), Field::Rising);
        let mut listed_for = view.watched();
        if let Field::Counter(counter) = order {
            listed_for.insert(counter);
        }
        let lists_all = view.query.clean_ports || view.filter.names_ports();
        let mut errors = Self { ports: Vec::new(), order, nonzero: CounterSet::EMPTY, answered: 0 };
        let mut rows = Vec::new();
        for port in view.ports() {
            if view.snapshot.readings[port].status == ReadStatus::Ok {
                errors.answered += 1;
            }
            let nonzero = nonzero_counters(view, port);
            if lists_all || nonzero.intersects(listed_for) || is_unseen(view, port) {
                errors.nonzero |= nonzero;
                let rank = match order {
                    Field::Counter(counter) => amount_of(view, port, counter).map(Rank::of),
                    _ => Some(urgency(view, port, nonzero & view.watched())),
                };
                rows.push((port, rank));
            }
        }
        let reversed = view.query.choices().reversed;
        errors.ports = match order {
            Field::Name => rank::by_name(rows.into_iter().map(|(port, _)| port), reversed),
            _ => rank::by_rank(rows.into_iter(), reversed),
        };
        errors
    }

    /// The columns depend on the width and the user's choices alone, so they stay as they are from sweep to sweep.
    fn table(&self, view: &View, canvas: &Canvas) -> Table<Field> {
        let column = |field| cells::column(view, field, Some(self.order));
        let mut columns = vec![column(Field::Name), column(Field::Peer), column(Field::Rising)];
        let has_room = canvas.width() >= 2 * view.catalog.port_width() + EVERY_COUNTER_WIDTH;
        let mut counters = if has_room { view.watched() } else { CounterSet::EMPTY };
        if let Field::Counter(counter) = self.order {
            counters.insert(counter);
        }
        columns.extend(counters.iter().map(Field::Counter).map(column));
        if !has_room {
            columns.push(column(Field::Counters));
        }
        if canvas.width() >= 120 {
            columns.push(column(Field::Finding).priority(1));
        }
        Table::new(canvas, columns)
    }

    fn why_empty(&self, view: &View) -> String {
        let ports = units::plural(self.answered, "port");
        let which = if view.filter.is_empty() { "that answered" } else { "that answered and fit the filter" };
        match (self.answered, view.query.amount) {
            (0, _) => cells::why_no_counters(view),
            (_, Amount::Total) => format!("No errors on {ports} {which}."),
            _ => format!("No new errors {} on {ports} {which}.", view.increases_since()),
        }
    }
}

impl Page for Errors {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let query = &view.query;
        let amount = match query.amount {
            Amount::Total => "totals".to_owned(),
            Amount::Increase => format!("increase {}", view.increases_since()),
            Amount::Rate => format!("per second, over {}", units::duration(view.recent.span)),
        };
        let suppressed = match query.suppressed.iter().count() {
            0 => String::new(),
            count => format!("{} suppressed", units::plural(count, "counter")),
        };
        let listed = if query.clean_ports { "all listed" } else { "listed" };
        let title = format!("{} {listed}", units::plural(self.ports.len(), "port"));
        canvas.caption(title, [query.filter_note(), amount, suppressed]);
        let Some(&selected) = self.ports.get(cursor.index) else {
            return canvas.paragraph(Tone::Plain, &self.why_empty(view));
        };
        port::preview(view, selected, canvas);
        let tone = Mark::of_port(view, selected).highlight();
        self.table(view, canvas).draw(canvas, cursor, self.ports.len(), tone, |row, field, width| {
            cells::port_cell(view, self.ports[row], field, query.amount, width)
        });
    }

    fn place(&self) -> Place {
        Place::Errors
    }

    fn rows(&self) -> Option<usize> {
        Some(self.ports.len())
    }

    fn key(&self, view: &View, row: usize) -> Option<RowKey> {
        Some(RowKey::Port(view.snapshot.topology.id(*self.ports.get(row)?)))
    }

    fn orders(&self) -> Vec<Order> {
        let all_zero = |field| matches!(field, Field::Counter(counter) if !self.nonzero.contains(counter));
        sortable().into_iter().map(|field| Order { all_zero: all_zero(field), ..field.order(self.order) }).collect()
    }
}

/// Silent or gone down, so that errors there would not show.
fn is_unseen(view: &View, index: PortIndex) -> bool {
    let port = &view.snapshot.topology[index];
    view.snapshot.readings[index].status == ReadStatus::Unanswered || !port.is_up() && port.former_peer.is_some()
}

fn nonzero_counters(view: &View, port: PortIndex) -> CounterSet {
    let reading = &view.snapshot.readings[port];
    let has_errors = reading.totals.has_rare() || reading.risen.has_rare();
    let candidates =
        if has_errors { CounterSet::ALL - CounterSet::TRAFFIC } else { CounterSet::only(Counter::PortXmitWait) };
    let shows = |&counter: &Counter| {
        view.query.amount == Amount::Total && reading.totals.get(counter) > 0
            || view.increase(port, counter) > 0
            || reading.blind().contains(counter)
    };
    (candidates - view.query.suppressed).iter().filter(shows).collect()
}

fn amount_of(view: &View, port: PortIndex, counter: Counter) -> Option<f64> {
    let reading = &view.snapshot.readings[port];
    match view.query.amount {
        _ if !reading.known.contains(counter) => None,
        Amount::Total => Some(reading.totals.get(counter) as f64),
        Amount::Increase => Some(view.increase(port, counter) as f64),
        Amount::Rate => view.counter_rate(port, counter),
    }
}

/// By the rate in the Rising column. Of the ports where that is 0: what has risen, what cannot be seen, old totals.
fn urgency(view: &View, port: PortIndex, counters: CounterSet) -> Rank {
    let reading = &view.snapshot.readings[port];
    let rate = if cells::condition(view, port).is_none() { view.rise_rate(port, view.watched()) } else { 0.0 };
    let increase: f64 = counters.iter().map(|counter| view.increase(port, counter) as f64).sum();
    if rate > 0.0 {
        Rank::graded(3, rate)
    } else if increase > 0.0 {
        Rank::graded(2, increase)
    } else if is_unseen(view, port) || reading.blind().intersects(counters) {
        Rank::graded(1, 0.0)
    } else {
        Rank::graded(0, counters.iter().map(|counter| reading.totals.get(counter) as f64).sum())
    }
}
