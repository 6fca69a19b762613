//! The columns of tables of ports, and what stands in them. Only a known value is a plain number.

use ratatui::text::Span;

use super::{
    theme::Tone,
    view::{Amount, Field, Sort, Target, View},
    widgets::{Column, chart},
};
use crate::{
    fabric::{Direction, End, History, Location, PortIndex, ReadStatus, Value, units},
    wire::{Counter, CounterSet, PhysicalState, PortState, link::BytesPerSecond},
};

/// What the marks in cells mean, for the help.
pub fn legend(view: &View) -> [(String, &'static str); 7] {
    [
        (view.theme.glyphs().dot.into(), "No error counter is rising"),
        (format!("{}255", view.theme.glyphs().at_least), "Saturated: at least this"),
        ("full".into(), "Saturated, so it has no rate until it is reset"),
        ("~12".into(), "Stale: the value when the port last answered"),
        ("?".into(), "Not known: no answer, or not yet read twice"),
        ("n/a".into(), "The port does not have this counter"),
        ("-".into(), "Not asked for; details are read once the port is open"),
    ]
}

pub fn column(view: &View, field: Field, sort: Option<Sort>) -> Column<Field> {
    let (title, names) = (field.title(), view.catalog.title_width() + "/64".len());
    let column = match field {
        Field::Name => Column::name(field, "Port", 16, names),
        Field::Peer => Column::name(field, title, 16, names + "was ".len()),
        Field::Rising => Column::number(field, title, "no answer".len()),
        Field::Data(_) => {
            Column::number(field, title, if view.query.bits { "1.00 Gbit/s".len() } else { "1.00 GB/s".len() })
        }
        Field::Use => Column::number(field, title, "100%".len()),
        Field::UseBar => Column::words(field, title, 10, 10),
        Field::Trend => Column::words(field, title, 6, 24).stretching(History::SWEEPS),
        Field::Others(_) => Column::words(field, title, 14, 14),
        Field::Finding => Column::words(field, title, 24, 70),
        Field::Link | Field::Label => Column::words(field, title, 8, 8),
        Field::State => Column::words(field, title, 9, 9),
        Field::Number => Column::number(field, title, 3),
        Field::Guid => Column::number(field, title, 18),
        _ => Column::number(field, title, ">65535".len()),
    };
    column.sorted(sort_mark(view, field, sort))
}

pub fn sort_mark(view: &View, field: Field, sort: Option<Sort>) -> Option<&'static str> {
    let glyphs = view.theme.glyphs();
    sort.filter(|sort| sort.by == field).map(|sort| if sort.ascending() { glyphs.ascending } else { glyphs.descending })
}

pub fn port_cell(view: &View, port: PortIndex, field: Field, amount: Amount, width: usize) -> Span<'static> {
    let (theme, topology, reading) = (view.theme, &view.snapshot.topology, &view.snapshot.readings[port]);
    match field {
        Field::Name => Span::raw(port_name(view, port)),
        Field::Peer => match (topology[port].peer, topology[port].former_peer) {
            (Some(peer), _) => Span::raw(port_name(view, peer)),
            (None, Some(former)) => {
                // Where room is short the name matters more: the row says that the link is down.
                let name = port_name(view, former);
                theme.span(Tone::Faint, if name.len() + "was ".len() > width { name } else { format!("was {name}") })
            }
            (None, None) => theme.span(Tone::Faint, if topology[port].is_up() { "unknown" } else { "none" }),
        },
        Field::Rising => condition(view, port).unwrap_or_else(|| match view.rise_rate(port, view.watched()) {
            0.0 if reading.blind().intersects(view.watched()) => theme.span(Tone::Warning, "full"),
            rate => rising(view, Some(rate)),
        }),
        Field::Counter(counter) => counter_cell(view, port, counter, amount),
        Field::Others(counters) => others(view, port, counters, amount),
        Field::Finding => worst_finding(view, topology.id(port).into()),
        Field::Errors => error_sum(view, port),
        Field::Data(Direction::Transmit) | Field::Packets(Direction::Transmit) if !topology[port].is_up() => {
            state(view, port)
        }
        Field::Data(_) | Field::Packets(_) | Field::Use | Field::Wait if !topology[port].is_up() => Span::default(),
        Field::Data(direction) => data_rate(view, reading.data_rate(direction).map(|rate| rate.0)),
        Field::Packets(direction) => known(view, reading.rate(direction.packets()).map(units::count)),
        Field::Use => known(view, view.share_of_capacity(port).map(|share| format!("{:.0}%", share.min(9.99) * 100.0))),
        Field::UseBar => {
            Span::raw(view.share_of_capacity(port).map(|share| chart::bar(theme, share, width)).unwrap_or_default())
        }
        Field::Wait => counter_cell(view, port, Counter::PortXmitWait, Amount::Rate),
        Field::Trend => {
            let [sent, received] = Direction::BOTH.map(|direction| data_history(view, port, direction));
            let busier: Vec<_> =
                sent.into_iter().zip(received).map(|(sent, received)| Some(sent?.max(received?))).collect();
            // Short of the tallest glyph, so that busy rows do not run together.
            theme.span(Tone::Accent, chart::sparkline(theme, &busier, full_scale(view, port, &busier) * 1.15, width))
        }
        Field::Link => {
            Span::raw(topology[port].link.rate_name().filter(|_| topology[port].is_up()).unwrap_or_default())
        }
        Field::Number => Span::raw(topology[port].number.to_string()),
        Field::Label => Span::raw(Location::of(topology, port).panel.unwrap_or_default().to_string()),
        Field::State => state(view, port),
        Field::Tier | Field::Up | Field::Lid | Field::Guid => Span::default(),
    }
}

/// `leaf3/7`, as a filter takes it.
pub fn port_name(view: &View, port: PortIndex) -> String {
    let port = &view.snapshot.topology[port];
    format!("{}/{}", view.catalog.title(port.node), port.number)
}

/// Why a port's counters are not current, if they are not.
pub fn condition(view: &View, index: PortIndex) -> Option<Span<'static>> {
    let (topology, port) = (&view.snapshot.topology, &view.snapshot.topology[index]);
    let (tone, word) = match view.snapshot.readings[index].status {
        _ if topology.node_of(index).lost.is_some() => (Tone::Critical, "lost"),
        _ if port.physical == PhysicalState::Disabled => (Tone::Faint, "disabled"),
        _ if !port.is_up() && port.former_peer.is_some() => (Tone::Critical, "down"),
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
    known(
        view,
        bytes_per_second.map(BytesPerSecond).map(if view.query.bits { units::bit_rate } else { units::byte_rate }),
    )
}

/// A slow rise is never rounded to 0.
fn count_rate(per_second: f64) -> String {
    match per_second {
        0.0 => "0".to_owned(),
        ..0.1 => "<0.1".to_owned(),
        ..99.95 => format!("{per_second:.1}"),
        _ => units::count(per_second),
    }
}

pub fn rising(view: &View, per_second: Option<f64>) -> Span<'static> {
    match per_second {
        Some(0.0) if !view.recent.span.is_zero() => view.theme.span(Tone::Faint, view.theme.glyphs().dot),
        // One sweep cannot show a rise.
        None | Some(0.0) => known(view, None),
        Some(rate) => view.theme.span(Tone::Critical, count_rate(rate) + "/s"),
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
    let (theme, reading) = (view.theme, &view.snapshot.readings[port]);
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
    let tone = if rising { Tone::Critical } else { Tone::Plain };
    let saturated = matches!(value, Value::Saturated(_));
    let blind = reading.blind().contains(counter)
        || saturated && !CounterSet::ERRORS.contains(counter) && reading.rate(counter).is_none();
    match (amount, value) {
        (Amount::Rate, _) => match view.counter_rate(port, counter) {
            _ if saturated && blind => theme.span(Tone::Warning, "full"),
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

fn others(view: &View, port: PortIndex, counters: CounterSet, amount: Amount) -> Span<'static> {
    let totals = &view.snapshot.readings[port].totals;
    let size = |counter| if amount == Amount::Total { totals.get(counter) } else { view.increase(port, counter) };
    let nonzero = counters.iter().filter(|&counter| size(counter) > 0);
    let Some(largest) = nonzero.clone().max_by_key(|&counter| (view.increase(port, counter), size(counter))) else {
        return Span::default();
    };
    let (cell, more) = (
        counter_cell(view, port, largest, amount),
        if nonzero.count() > 1 { view.theme.glyphs().ellipsis } else { "" },
    );
    Span::styled(format!("{} {cell}{more}", largest.title()), cell.style)
}

pub fn worst_finding(view: &View, end: End) -> Span<'static> {
    let findings = view.trouble(end).map(|_| view.findings_of(&Target::at(end))).unwrap_or_default();
    match findings.into_iter().min_by_key(|finding| finding.mute.is_some()) {
        Some(muted) if muted.mute.is_some() => view.theme.span(Tone::Faint, format!("muted {}", muted.kind)),
        Some(worst) => view.theme.span(worst.severity.into(), format!("{}: {}", worst.kind, worst.summary)),
        None => Span::default(),
    }
}

fn error_sum(view: &View, port: PortIndex) -> Span<'static> {
    let reading = &view.snapshot.readings[port];
    let sum = view.watched().iter().map(|counter| reading.totals.get(counter) as f64).sum();
    match reading.status {
        _ if !reading.known.intersects(CounterSet::ERRORS) => known(view, None),
        ReadStatus::Ok => total(view, sum, reading.saturated.intersects(view.watched())),
        _ => view.theme.span(Tone::Faint, format!("~{}", units::count(sum))),
    }
}

/// A sum of counters, of which some may be `saturated`.
pub fn total(view: &View, sum: f64, saturated: bool) -> Span<'static> {
    match sum {
        _ if saturated => {
            view.theme.span(Tone::Warning, format!("{}{}", view.theme.glyphs().at_least, units::count(sum)))
        }
        0.0 => view.theme.span(Tone::Faint, "0"),
        _ => Span::raw(units::count(sum)),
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
