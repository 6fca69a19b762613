//! The columns of tables of ports, and what stands in them. Only a known value is a plain number.

use std::cmp::Reverse;

use ratatui::text::Span;

use super::{
    page::Order,
    target::KeyTarget,
    theme::Tone,
    view::{Amount, View},
    widgets::{Column, chart, text},
};
use crate::{
    fabric::{Direction, End, History, Phase, PortIndex, ReadStatus, Severity, Value, waiting::Wait},
    health::Viewpoint,
    units,
    wire::{Counter, CounterSet, PhysicalState, PortState, link::BytesPerSecond},
};

/// The least room for a name. Below it, numbers give way.
const SHORTEST_NAME: usize = 14;
const LONGEST_NAME: usize = 40;

/// A column of a table of ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Name,
    Peer,
    /// Errors a second, or why that is not known.
    Rising,
    Counter(Counter),
    /// The error counters that are not 0, each with its title.
    Counters,
    Finding,
    Data(Direction),
    Packets(Direction),
    Use,
    UseBar,
    /// PortXmitWait at the end of the link that waits more.
    Wait,
    Trend,
    Rate,
    Number,
    Panel,
}

impl Field {
    pub fn title(self) -> &'static str {
        match self {
            Self::Name => "Port",
            Self::Peer => "Other end",
            Self::Rising => "Rising",
            Self::Counter(counter) => counter.title(),
            Self::Counters => "Counters",
            Self::Finding => "Finding",
            Self::Data(Direction::Transmit) => "Sends",
            Self::Data(Direction::Receive) => "Receives",
            Self::Packets(Direction::Transmit) => "Tx pkt/s",
            Self::Packets(Direction::Receive) => "Rx pkt/s",
            Self::Use => "Use",
            Self::UseBar => "",
            Self::Wait => "Wait",
            Self::Trend => "Trend",
            Self::Rate => "Link",
            Self::Number => "Port",
            Self::Panel => "Panel",
        }
    }

    /// This field as an entry of a page's orders.
    pub fn order(self, in_force: Self) -> Order {
        let name = if let Self::Counter(counter) = self { counter.name() } else { self.title() };
        Order { name, in_force: self == in_force, all_zero: false }
    }
}

/// What the marks in cells mean, for the help.
pub fn legend(view: &View) -> [(String, &'static str); 8] {
    [
        (view.theme.glyphs().dot.into(), "No error counter is rising"),
        (format!("{}255", view.theme.glyphs().at_least), "The counter is stuck at its top: at least this"),
        ("stuck".into(), "So it shows no rise until it is reset"),
        ("~12".into(), "Stale: the value when the port last answered"),
        ("~0.3%".into(), "A wait, as an estimated share of the time"),
        ("?".into(), "Not known: no answer, or not yet read twice"),
        ("n/a".into(), "The port does not have this counter"),
        ("-".into(), "Not asked for; details are read once the port is open"),
    ]
}

/// `order` is the field that the table is sorted by.
pub fn column(view: &View, field: Field, order: Option<Field>) -> Column<Field> {
    let title = field.title();
    let column = match field {
        Field::Name | Field::Peer => name_column(field, title, view.catalog.port_width()),
        Field::Rising => Column::number(field, title, "no answer".len()),
        Field::Data(_) => Column::number(field, title, data_rate_width(view)),
        Field::Use => Column::number(field, title, " 100%".len()),
        Field::UseBar => Column::picture(field, title, 8, 20),
        Field::Trend => Column::picture(field, title, 8, History::SWEEPS),
        Field::Counters => Column::words(field, &format!(" {title}"), 16, 60),
        Field::Finding => Column::words(field, &format!(" {title}"), 20, 46),
        Field::Rate | Field::Panel => Column::words(field, title, 7, 8),
        Field::Number => Column::number(field, title, 3),
        Field::Counter(_) => Column::number(field, title, ">65,535".len()),
        Field::Packets(_) | Field::Wait => Column::number(field, title, "99,999".len()),
    };
    column.sorted(sort_mark(view, order == Some(field), field == Field::Name))
}

/// With a column to spare, which parts it from the next.
pub fn name_column<K>(key: K, title: &str, width: usize) -> Column<K> {
    Column::name(key, title, SHORTEST_NAME, width.min(LONGEST_NAME) + 1)
}

pub fn data_rate_width(view: &View) -> usize {
    if view.query.bits { " 1.00 Gbit/s".len() } else { " 1.00 GB/s".len() }
}

/// Names run from A to Z and amounts from the largest, unless reversed.
pub fn sort_mark(view: &View, in_force: bool, is_name: bool) -> Option<&'static str> {
    let glyphs = view.theme.glyphs();
    let ascending = is_name != view.query.choices().reversed;
    in_force.then_some(if ascending { glyphs.ascending } else { glyphs.descending })
}

/// Counters are shown as the `amount` given.
pub fn port_cell(view: &View, index: PortIndex, field: Field, amount: Amount, width: usize) -> Span<'static> {
    let theme = view.theme;
    let port = &view.snapshot.topology[index];
    let reading = &view.snapshot.readings[index];
    match field {
        Field::Name => Span::raw(view.port_name(index, width)),
        Field::Peer => peer(view, index, width),
        Field::Rising => condition(view, index).unwrap_or_else(|| match view.rise_rate(index, view.watched()) {
            0.0 if reading.blind().intersects(view.watched()) => theme.span(Tone::Warning, "stuck"),
            rate => rising(view, Some(rate), error_tone(view, view.snapshot.topology.id(index))),
        }),
        Field::Counter(counter) => counter_cell(view, index, counter, amount),
        Field::Counters => indented(nonzero_counters(view, index, amount, width.saturating_sub(1))),
        Field::Finding => indented(worst_finding(view, view.snapshot.topology.id(index).into())),
        Field::Data(Direction::Transmit) | Field::Packets(Direction::Transmit) if !port.is_up() => state(view, index),
        Field::Data(_) | Field::Packets(_) | Field::Use | Field::Wait | Field::Rate if !port.is_up() => Span::default(),
        Field::Data(direction) => data_rate(view, reading.data_rate(direction).map(|rate| rate.0)),
        Field::Packets(direction) => known(view, reading.rate(direction.packets()).map(units::count)),
        Field::Use => match view.share_of_capacity(index) {
            Some(share) => theme.span(Tone::load(share), format!("{:.0}%", share.min(9.99) * 100.0)),
            None => known(view, None),
        },
        Field::UseBar => match view.share_of_capacity(index) {
            Some(share) => theme.span(Tone::load(share), chart::bar(theme, share, width)),
            None => Span::default(),
        },
        Field::Wait => wait(view, end_that_waits(view, index)),
        Field::Trend => trend(view, index, width),
        Field::Rate => {
            Span::raw(view.snapshot.topology.rate_name(index).or_else(|| port.link.rate_name()).unwrap_or_default())
        }
        Field::Number => Span::raw(port.number.to_string()),
        Field::Panel => Span::raw(view.location(index).panel.unwrap_or_default().to_string()),
    }
}

/// Parts words from the number in the column before them.
pub fn indented(words: Span<'static>) -> Span<'static> {
    Span::styled(format!(" {words}"), words.style)
}

fn peer(view: &View, index: PortIndex, width: usize) -> Span<'static> {
    let port = &view.snapshot.topology[index];
    match (port.peer, port.former_peer) {
        (Some(peer), _) => Span::raw(view.port_name(peer, width)),
        (None, Some(former)) => {
            // Where room is short the name matters more: the row says that the link is down.
            let name = view.port_name(former, width);
            view.theme.span(Tone::Faint, if name.len() + "was ".len() > width { name } else { format!("was {name}") })
        }
        (None, None) if !port.listed => view.theme.span(Tone::Faint, "the switch"),
        (None, None) => view.theme.span(Tone::Faint, if port.is_up() { "unknown" } else { "none" }),
    }
}

/// As a share of the time, or else in ticks.
fn wait(view: &View, port: PortIndex) -> Span<'static> {
    match Wait::latest(&view.snapshot, port) {
        Some(wait) if wait.ticks_per_second > 0.0 => Span::raw(wait.brief()),
        _ => counter_cell(view, port, Counter::PortXmitWait, Amount::Rate),
    }
}

pub fn end_that_waits(view: &View, port: PortIndex) -> PortIndex {
    let wait = |end: PortIndex| Wait::latest(&view.snapshot, end).map(|wait| wait.weight);
    view.snapshot.topology[port].peer.filter(|&peer| wait(peer) > wait(port).or(Some(0.0))).unwrap_or(port)
}

fn trend(view: &View, port: PortIndex, width: usize) -> Span<'static> {
    let [sent, received] = Direction::BOTH.map(|direction| data_history(view, port, direction));
    let busier: Vec<_> = sent.into_iter().zip(received).map(|(sent, received)| Some(sent?.max(received?))).collect();
    let tone = Tone::load(view.share_of_capacity(port).unwrap_or(0.0));
    view.theme.span(tone, chart::trend(view.theme, &busier, full_scale(view, port, &busier), width))
}

/// Why a port's counters are not current, if they are not.
pub fn condition(view: &View, index: PortIndex) -> Option<Span<'static>> {
    let topology = &view.snapshot.topology;
    let port = &topology[index];
    let (tone, word) = match view.snapshot.readings[index].status {
        _ if topology.node_of(index).lost.is_some() => (Tone::Warning, "lost"),
        _ if port.physical == PhysicalState::Disabled => (Tone::Faint, "disabled"),
        _ if !port.is_up() && port.former_peer.is_some() => (Tone::Warning, "down"),
        _ if port.state == PortState::Unknown => (Tone::Warning, "unknown"),
        _ if !port.is_up() => (Tone::Faint, "down"),
        ReadStatus::Ok => return None,
        ReadStatus::Unanswered => (Tone::Warning, "no answer"),
        ReadStatus::Unrouted => (Tone::Warning, "no route"),
        ReadStatus::Skipped => (Tone::Faint, "not read"),
    };
    Some(view.theme.span(tone, word))
}

pub fn state(view: &View, port: PortIndex) -> Span<'static> {
    match view.snapshot.topology[port].state {
        state @ (PortState::Init | PortState::Armed) => view.theme.span(Tone::Warning, state.name()),
        state => condition(view, port).unwrap_or_else(|| Span::raw(state.name())),
    }
}

pub fn known(view: &View, text: Option<String>) -> Span<'static> {
    text.map_or_else(|| view.theme.span(Tone::Faint, "?"), Span::raw)
}

pub fn data_rate(view: &View, bytes_per_second: Option<f64>) -> Span<'static> {
    let write = if view.query.bits { units::bit_rate } else { units::byte_rate };
    known(view, bytes_per_second.map(BytesPerSecond).map(write))
}

/// A slow rise is never rounded to 0.
pub fn count_rate(per_second: f64) -> String {
    match per_second {
        0.0 => "0".to_owned(),
        ..0.1 => "<0.1".to_owned(),
        ..99.95 => format!("{per_second:.1}"),
        _ => units::count(per_second),
    }
}

/// Red is kept for errors that are a critical finding.
pub fn error_tone(view: &View, end: impl Into<End>) -> Tone {
    if view.trouble(end) == Some(Severity::Critical) { Tone::Critical } else { Tone::Warning }
}

pub fn rising(view: &View, per_second: Option<f64>, tone: Tone) -> Span<'static> {
    match per_second {
        Some(0.0) if !view.recent.span.is_zero() => view.theme.span(Tone::Faint, view.theme.glyphs().dot),
        // One sweep cannot show a rise.
        None | Some(0.0) => known(view, None),
        Some(rate) => view.theme.span(tone, count_rate(rate) + "/s"),
    }
}

pub fn counter_cell(view: &View, port: PortIndex, counter: Counter, amount: Amount) -> Span<'static> {
    counter_value(view, port, counter, amount, |count| units::count(count as f64))
}

pub fn counter_value(
    view: &View,
    port: PortIndex,
    counter: Counter,
    amount: Amount,
    digits: impl Fn(u64) -> String,
) -> Span<'static> {
    let theme = view.theme;
    let reading = &view.snapshot.readings[port];
    let value = reading.value(counter);
    let number = match value {
        Value::Unsupported => return theme.span(Tone::Faint, "n/a"),
        Value::Unread => return theme.span(Tone::Faint, "-"),
        Value::Unanswered => return known(view, None),
        Value::Known(total) | Value::Saturated(total) | Value::Stale(total) if amount == Amount::Total => total,
        _ => view.increase(port, counter),
    };
    let rising = CounterSet::ERRORS.union(CounterSet::DETAILS).contains(counter)
        && view.rise_rate(port, CounterSet::only(counter)) > 0.0;
    let tone = if rising { error_tone(view, view.snapshot.topology.id(port)) } else { Tone::Plain };
    let saturated = matches!(value, Value::Saturated(_));
    let blind = reading.blind().contains(counter)
        || saturated && !CounterSet::ERRORS.contains(counter) && reading.rate(counter).is_none();
    match (amount, value) {
        (Amount::Rate, _) => match view.counter_rate(port, counter) {
            _ if saturated && blind => theme.span(Tone::Warning, "stuck"),
            Some(0.0) => theme.span(Tone::Faint, "0"),
            Some(rate) => theme.span(tone, count_rate(rate)),
            None => known(view, None),
        },
        (_, Value::Stale(_)) => theme.span(Tone::Faint, format!("~{}", digits(number))),
        _ if saturated && (blind || amount == Amount::Total) => {
            theme.span(Tone::Warning, format!("{}{}", theme.glyphs().at_least, digits(number)))
        }
        _ if number == 0 => theme.span(Tone::Faint, "0"),
        (Amount::Total, _) => theme.span(tone, digits(number)),
        (Amount::Increase, _) => theme.span(tone, format!("+{}", digits(number))),
    }
}

/// `Symbol 4,072  RcvErr 185`: what rises fastest first, and as many as fit whole.
fn nonzero_counters(view: &View, port: PortIndex, amount: Amount, width: usize) -> Span<'static> {
    let reading = &view.snapshot.readings[port];
    let speed = |counter| view.recent.rises.get(&port).map_or(0, |rises| rises.get(counter));
    let is_shown = |&counter: &Counter| match amount {
        _ if reading.blind().contains(counter) => true,
        Amount::Total => reading.totals.get(counter) > 0,
        Amount::Increase => view.increase(port, counter) > 0,
        Amount::Rate => speed(counter) > 0,
    };
    let mut counters: Vec<Counter> = view.watched().iter().filter(is_shown).collect();
    counters
        .sort_by_key(|&counter| Reverse((speed(counter), view.increase(port, counter), reading.totals.get(counter))));
    let entry = |&counter: &Counter| format!("{} {}", counter.title(), counter_cell(view, port, counter, amount));
    let entries: Vec<String> = counters.iter().map(entry).collect();
    for shown in (1..=entries.len()).rev() {
        let more = if shown < entries.len() { format!(" {}", view.theme.glyphs().ellipsis) } else { String::new() };
        let words = entries[..shown].join("  ") + &more;
        if text::width(&words) <= width || shown == 1 {
            return Span::raw(words);
        }
    }
    Span::default()
}

pub fn worst_finding(view: &View, end: End) -> Span<'static> {
    if view.trouble(end).is_none() {
        return Span::default();
    }
    match view.findings_of(&KeyTarget::at(end)).first() {
        Some(muted) if muted.mute.is_some() => view.theme.span(Tone::Faint, format!("muted {}", muted.kind)),
        Some(worst) => view.theme.span(worst.severity.into(), format!("{}: {}", worst.kind, worst.summary)),
        None => Span::default(),
    }
}

/// Bytes a second in each sweep, oldest first.
pub fn data_history(view: &View, port: PortIndex, direction: Direction) -> Vec<Option<f64>> {
    view.snapshot.history.sweeps().map(|sweep| sweep.load(port).data_rate(direction).map(|rate| rate.0)).collect()
}

/// The top of a chart of data rates: the link's capacity, so that a trickle looks like one.
pub fn full_scale(view: &View, port: PortIndex, samples: &[Option<f64>]) -> f64 {
    view.snapshot.topology[port].link.capacity().map_or_else(|| chart::peak(samples), |capacity| capacity.0)
}

/// Why a list of ports is empty, where that is for want of counters.
pub fn why_no_counters(view: &View) -> String {
    let snapshot = &view.snapshot;
    match snapshot.phase {
        Phase::Discovering => "Discovering the fabric; counters follow.".to_owned(),
        _ if !view.filter.is_empty() => format!("No match for the filter {:?}. Esc clears it.", view.query.filter()),
        _ if view.catalog.ports.is_empty() && snapshot.scope.is_some() => {
            "No port is in this scope. n changes it.".to_owned()
        }
        _ if snapshot.managers.checked && snapshot.managers.master.is_none() => {
            "No counters without a subnet manager.".to_owned()
        }
        _ if snapshot.sweep_count < 2 && snapshot.viewpoint == Viewpoint::Past => match view.verdict.read.ports {
            0 => "This file holds no counters.".to_owned(),
            _ => "This file holds one reading, so no rates.".to_owned(),
        },
        _ if snapshot.sweep_count < 2 => "Waiting for the first sweeps.".to_owned(),
        _ => "No port has answered.".to_owned(),
    }
}
