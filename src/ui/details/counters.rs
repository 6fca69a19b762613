//! The counters of both ends of a link.

use ratatui::text::{Line, Span};
use thousands::Separable;

use crate::{
    fabric::{PortIndex, Value},
    ui::{
        cells,
        theme::Tone,
        view::{Amount, View},
        widgets::text,
    },
    units,
    wire::{Counter, CounterSet},
};

/// From this width on, counters show every digit and their meaning.
pub const ROOMY: usize = 116;

/// With `everything`, every counter under its group; otherwise the errors and waits that are not 0.
pub fn lines(view: &View, port: PortIndex, width: usize, everything: bool) -> Vec<Line<'static>> {
    let theme = view.theme;
    let readings = || view.snapshot.topology.link_ends(port).map(|end| &view.snapshot.readings[end]);
    let is_zero =
        |counter| readings().all(|reading| reading.totals.get(counter) == 0 && reading.risen.get(counter) == 0);
    let section = |title: &str, counters: &[Counter]| {
        let mut lines = vec![heading(view, port, title, width)];
        lines.extend(counters.iter().map(|&counter| row(view, port, counter, width)));
        lines
    };
    if !everything {
        let nonzero: Vec<Counter> =
            (CounterSet::ALL - CounterSet::TRAFFIC).iter().filter(|&counter| !is_zero(counter)).collect();
        if !nonzero.is_empty() {
            return section("Counters that are not 0", &nonzero);
        }
        let all_read = readings().all(|reading| reading.current(Counter::SymbolErrorCounter).is_some());
        let words = if all_read { "Every error counter is 0." } else { "No counter that was read is above 0." };
        return vec![theme.span(Tone::Faint, format!(" {words} a lists them all.")).into()];
    }
    let groups = [
        ("Errors", CounterSet::ERRORS | CounterSet::PRESSURE),
        ("PortRcvErrorDetails", CounterSet::RECEIVE_DETAILS),
        ("PortXmitDiscardDetails", CounterSet::DISCARD_DETAILS),
        ("FEC", CounterSet::FEC),
        ("Traffic", CounterSet::TRAFFIC),
    ];
    let mut lines = Vec::new();
    for (title, group) in groups {
        if group.iter().all(|counter| readings().all(|reading| reading.value(counter) == Value::Unsupported)) {
            lines.push(theme.span(Tone::Faint, format!(" {title}: unsupported")).into());
        } else {
            let mut counters: Vec<Counter> = group.iter().collect();
            counters.sort_by_key(|&counter| is_zero(counter));
            lines.extend(section(title, &counters));
        }
    }
    lines
}

fn heading(view: &View, port: PortIndex, title: &str, width: usize) -> Line<'static> {
    let titles = ["This end", "Increase", "Other end", "Increase"];
    let ends = view.snapshot.topology.link_ends(port).count();
    let titles = titles.into_iter().take(2 * ends).map(|title| view.theme.span(Tone::Faint, title));
    aligned(
        view,
        view.theme.span(Tone::Strong, title.to_owned()),
        titles,
        &format!("increases {}", view.increases_since()),
        width,
    )
}

fn row(view: &View, port: PortIndex, counter: Counter, width: usize) -> Line<'static> {
    let ends = view.snapshot.topology.link_ends(port);
    let digits =
        |count: u64| if count < 10_000_000 { count.separate_with_commas() } else { units::count(count as f64) };
    let cells =
        |end| [Amount::Total, Amount::Increase].map(|amount| cells::counter_value(view, end, counter, amount, digits));
    let is_absurd = ends.clone().any(|end| view.snapshot.readings[end].implausible.contains(counter));
    let meaning = if is_absurd { "Its 64-bit copy is absurd, and left out" } else { counter.meaning() };
    aligned(view, Span::raw(counter.name()), ends.flat_map(cells), meaning, width)
}

/// The remark is left out where it would not fit whole.
fn aligned(
    view: &View,
    name: Span<'static>,
    values: impl Iterator<Item = Span<'static>>,
    remark: &str,
    width: usize,
) -> Line<'static> {
    const RIGHT_EDGES: [usize; 4] = [42, 53, 64, 75];
    let mut line = Line::from(vec![Span::raw(" "), name]);
    for (value, edge) in values.zip(RIGHT_EDGES) {
        line.push_span(" ".repeat(edge.saturating_sub(line.width() + value.width()).max(1)));
        line.push_span(value);
    }
    if line.width() + 2 + text::width(remark) <= width {
        line.push_span(view.theme.span(Tone::Faint, format!("  {remark}")));
    }
    line
}
