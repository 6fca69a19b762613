//! Both ends of one link side by side: their settings, their counters, and charts.

use ratatui::text::{Line, Span};

use super::{
    cells,
    theme::Tone,
    view::{Amount, Field, View},
    widgets::{Canvas, chart, text},
};
use crate::{
    fabric::{Direction, History, Location, PortIndex, ReadStatus, SweepRecord, Value, units},
    wire::{Counter, CounterSet, PortState},
};

const LABELS: usize = 9;
/// From this width on, counters show every digit and have a column for their increase.
const ROOMY: usize = 116;
/// From this height on, a list of ports has the selected one's link below it.
const TALL: usize = 40;
const PREVIEW_ROWS: usize = 13;

/// The port, and the far end now or when last seen.
fn both(view: &View, port: PortIndex) -> [Option<PortIndex>; 2] {
    [Some(port), view.snapshot.topology[port].last_peer()]
}

/// Takes the foot of a large screen for the selected port.
pub fn preview(view: &View, port: Option<PortIndex>, canvas: &mut Canvas) {
    let Some(port) = port.filter(|_| canvas.height() >= TALL) else { return };
    let mut foot = canvas.bottom(PREVIEW_ROWS);
    foot.top(1);
    if foot.width() >= 160 {
        let half = foot.width() / 2;
        foot.left(half).lines(ends(view, port, half - 2));
        return foot.lines(charts(view, port, foot.width(), 2));
    }
    foot.lines(ends(view, port, foot.width()).into_iter().chain(charts(view, port, foot.width(), 1)));
}

pub fn ends(view: &View, port: PortIndex, width: usize) -> Vec<Line<'static>> {
    let (theme, topology) = (view.theme, &view.snapshot.topology);
    let room = (width.saturating_sub(LABELS + 1) / 2).min(56);
    let row = |label: &str, cell: &dyn Fn(PortIndex) -> Span<'static>| {
        let cells = both(view, port).into_iter().flatten().map(cell).map(|Span { content, style }| {
            Span::styled(text::pad_right(&text::fit_name(theme, &content, room.saturating_sub(1)), room), style)
        });
        Line::from_iter([theme.span(Tone::Faint, format!(" {label:<LABELS$}"))].into_iter().chain(cells))
    };
    let title = match (topology[port].peer, topology[port].former_peer) {
        (Some(_), _) => "This end, and the other end",
        (None, Some(_)) => "This end, and what was at the other end",
        (None, None) => "This port; no other end is known",
    };
    let mut lines = vec![
        text::heading(theme, title, width),
        row("Node", &|end| theme.span(Tone::Strong, topology.node_of(end).title().to_string())),
        row("Port", &|end| {
            let label = Location::of(topology, end).panel.map(|label| format!(", panel {label}")).unwrap_or_default();
            Span::raw(format!("{}{label}, LID {}", topology[end].number, topology[end].lid))
        }),
        row("GUID", &|end| Span::raw(topology.node_of(end).guid.to_string())),
    ];
    if both(view, port).into_iter().flatten().any(|end| topology[end].guid != topology.node_of(end).guid) {
        lines.push(row("PortGUID", &|end| Span::raw(topology[end].guid.to_string())));
    }
    lines.push(row("State", &|end| state(view, end)));
    lines.push(row("Link", &|end| Span::raw(settings(view, end))));
    lines.push(row("Sends", &|end| {
        let [rate, packets] = [Field::Data, Field::Packets]
            .map(|field| cells::port_cell(view, end, field(Direction::Transmit), Amount::Rate, 0));
        match topology[end].state {
            PortState::Unknown => cells::known(view, None),
            PortState::Down => Span::raw("nothing"),
            _ => Span::raw(format!("{rate}, {packets} packets/s")),
        }
    }));
    lines
}

fn state(view: &View, index: PortIndex) -> Span<'static> {
    let (port, reading, shown) =
        (&view.snapshot.topology[index], &view.snapshot.readings[index], cells::state(view, index));
    let note = match port.changed {
        _ if reading.status == ReadStatus::Unanswered && !reading.known.is_empty() => {
            format!(" for {}", units::duration(view.snapshot.taken.moment.since(reading.at)))
        }
        Some(changed) => format!(" since {}", view.time(changed.wall)),
        None => String::new(),
    };
    Span::styled(format!("{shown}{note}, {}", port.physical), shown.style)
}

fn settings(view: &View, index: PortIndex) -> String {
    let port = &view.snapshot.topology[index];
    let Some(rate) = port.link.rate_name() else { return "not known".to_owned() };
    let best = port
        .link
        .widths_supported
        .best()
        .zip(port.link.speeds_supported.best())
        .map(|(width, speed)| format!("{width}{speed}"));
    let best = best.filter(|best| *best != rate).map(|best| format!(" (can do {best})")).unwrap_or_default();
    let mtu = port.link.mtu_bytes.map(|mtu| format!(", MTU {mtu}")).unwrap_or_default();
    format!("{}{rate}{best}{mtu}", if port.is_up() { "" } else { "was " })
}

/// Transmit, receive, waits and errors over the sweeps that are kept, each `height` rows tall.
pub fn charts(view: &View, port: PortIndex, width: usize, height: usize) -> Vec<Line<'static>> {
    let (theme, history) = (view.theme, &view.snapshot.history);
    let room = width.saturating_sub(LABELS + 18).min(History::SWEEPS);
    let span = history.sweeps().rev().take(room).map(|sweep| sweep.span).sum();
    let mut lines = vec![text::heading(theme, &format!("The last {}", units::duration(span)), width)];
    let mut plot = |label: &str, tone, samples: &[Option<f64>], full: f64, notes: [String; 2]| {
        for (row, shapes) in chart::columns(theme, samples, full, room, height).into_iter().enumerate() {
            let label = theme.span(Tone::Faint, format!(" {:<LABELS$}", if row == 0 { label } else { "" }));
            let note = notes.get(row).map(|note| format!(" {note}")).unwrap_or_default();
            lines.push(Line::from(vec![label, theme.span(tone, shapes), Span::raw(note)]));
        }
    };
    for direction in Direction::BOTH {
        let samples = cells::data_history(view, port, direction);
        let (full, now) = (cells::full_scale(view, port, &samples), view.snapshot.readings[port].data_rate(direction));
        let notes = [
            cells::data_rate(view, now.map(|rate| rate.0)).to_string(),
            format!("of {}", cells::data_rate(view, Some(full))),
        ];
        plot(Field::Data(direction).title(), Tone::Accent, &samples, full, notes);
    }
    let waits: Vec<_> = history.sweeps().map(|sweep| sweep.load(port).wait_rate()).collect();
    let errors: Vec<_> = history.sweeps().map(|sweep| link_errors(view, port, sweep)).collect();
    for (label, tone, samples, unit) in
        [("Wait", Tone::Warning, waits, "/s"), ("Errors", Tone::Critical, errors, " a sweep")]
    {
        let peak = chart::peak(&samples);
        let note = cells::known(
            view,
            samples.iter().any(Option::is_some).then(|| format!("peak {}{unit}", units::count(peak))),
        );
        plot(label, if peak > 0.0 { tone } else { Tone::Faint }, &samples, peak, [note.to_string(), String::new()]);
    }
    lines
}

/// At both ends together; `None` for a sweep that gave nothing to compare.
fn link_errors(view: &View, port: PortIndex, sweep: &SweepRecord) -> Option<f64> {
    let (ends, watched) = (both(view, port), view.watched());
    let rises = sweep.rises.iter().filter(|rise| ends.contains(&Some(rise.port)) && watched.contains(rise.counter));
    let sum = rises.fold(0.0, |sum, rise| sum + rise.delta as f64);
    (sum > 0.0 || sweep.load(port).data_rate(Direction::Transmit).is_some()).then_some(sum)
}

/// Every counter at both ends. In each group, those that are not 0 come first.
pub fn counters(view: &View, port: PortIndex, width: usize) -> Vec<Line<'static>> {
    let groups = [
        ("Errors", CounterSet::ERRORS | CounterSet::PRESSURE),
        ("PortRcvErrorDetails", CounterSet::RECEIVE_DETAILS),
        ("PortXmitDiscardDetails", CounterSet::DISCARD_DETAILS),
        ("FEC", CounterSet::FEC),
        ("Traffic", CounterSet::TRAFFIC),
    ];
    let readings = || both(view, port).into_iter().flatten().map(|end| &view.snapshot.readings[end]);
    let mut lines = Vec::new();
    for (title, group) in groups {
        if group.iter().all(|counter| readings().all(|reading| reading.value(counter) == Value::Unsupported)) {
            lines.push(text::heading(view.theme, &format!("{title}: unsupported"), width));
            continue;
        }
        let since =
            if lines.is_empty() { format!("Increases count {}", view.increases_since()) } else { String::new() };
        let titles =
            if width >= ROOMY { ["This end", "Increase", "Other end", "Increase"] } else { ["This", "", "Other", ""] };
        let titles = titles.map(|title| view.theme.span(Tone::Strong, title));
        lines.push(counter_line(view, view.theme.span(Tone::Heading, title), titles, &since, width));
        let mut counters: Vec<Counter> = group.iter().collect();
        counters.sort_by_key(|&counter| readings().all(|reading| reading.totals.get(counter) == 0));
        lines.extend(counters.into_iter().flat_map(|counter| counter_lines(view, port, counter, width)));
    }
    lines
}

fn counter_lines(view: &View, port: PortIndex, counter: Counter, width: usize) -> Vec<Line<'static>> {
    let (ends, roomy) = (both(view, port), width >= ROOMY);
    let digits = |count: u64| if roomy && count < 100_000_000 { count.to_string() } else { units::count(count as f64) };
    let cells = |amount| {
        ends.map(|end| end.map(|end| cells::counter_value(view, end, counter, amount, digits)).unwrap_or_default())
    };
    let ([near, far], [near_rise, far_rise]) = (cells(Amount::Total), cells(Amount::Increase));
    let any = |test: &dyn Fn(PortIndex) -> bool| ends.into_iter().flatten().any(test);
    let meaning = match any(&|end| view.snapshot.readings[end].implausible.contains(counter)) {
        true => "Its 64-bit copy is absurd, and left out",
        false => counter.meaning(),
    };
    let name = Span::raw(counter.name());
    if roomy {
        return vec![counter_line(view, name, [near, near_rise, far, far_rise], meaning, width)];
    }
    let mut lines = vec![counter_line(view, name, [near, Span::default(), far, Span::default()], meaning, width)];
    if any(&|end| view.increase(end, counter) > 0) {
        let label = view.theme.span(Tone::Faint, "  increase");
        lines.push(counter_line(view, label, [near_rise, Span::default(), far_rise, Span::default()], "", width));
    }
    lines
}

/// A narrow line has only the first and third of `values`, and the name shares its room with the first.
fn counter_line(
    view: &View,
    name: Span<'static>,
    values: [Span<'static>; 4],
    meaning: &str,
    width: usize,
) -> Line<'static> {
    let right_edges = if width >= ROOMY { [42, 53, 64, 75] } else { [34, 0, 41, 0] };
    let mut line = Line::from(vec![Span::raw(" "), name]);
    for (value, edge) in values.into_iter().zip(right_edges).filter(|&(_, edge)| edge > 0) {
        line.push_span(" ".repeat(usize::saturating_sub(edge, line.width() + value.width()).max(1)));
        line.push_span(value);
    }
    let meaning = text::fit(view.theme, meaning, width.saturating_sub(line.width() + 1));
    line.push_span(view.theme.span(Tone::Faint, format!(" {meaning}")));
    line
}
