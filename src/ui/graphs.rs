//! Graphs of traffic and errors over the last sweeps, for the whole fabric or for some ports.

use std::time::Duration;

use ratatui::text::{Line, Span};

use super::{
    cells,
    theme::{Shade, Tone},
    view::View,
    widgets::{
        chart::{self, Graph},
        text,
    },
};
use crate::{
    fabric::{Direction, PortIndex, Severity, SweepRecord, waiting::Wait},
    units,
};

/// A graph that is scaled to its peak stays clear of its heading.
const HEADROOM: f64 = 1.15;

/// A graph under a heading that gives its latest value and its scale.
pub struct Titled {
    title: &'static str,
    now: Span<'static>,
    /// What the top stands for.
    scale: String,
    graph: Graph,
}

impl Titled {
    /// `height` includes the heading.
    fn lines(&self, view: &View, width: usize, height: usize) -> Vec<Line<'static>> {
        let theme = view.theme;
        let inside = width.saturating_sub(2);
        let sweeps = view.sweep_totals.iter().rev().take(Graph::sweeps_in(inside));
        let span: Duration = sweeps.map(|sweep| sweep.span).sum();
        let span = units::duration(Duration::from_secs(span.as_secs()));
        let title = vec![theme.span(Tone::Strong, format!("{} ", self.title)), self.now.clone()];
        let room = width.saturating_sub(title.iter().map(Span::width).sum::<usize>() + 4);
        let note = match format!("{}, {span}", self.scale) {
            _ if self.graph.samples.iter().all(Option::is_none) => String::new(),
            _ if self.graph.full == 0.0 => span,
            both if text::width(&both) <= room => both,
            _ => self.scale.clone(),
        };
        let mut lines = vec![text::ruled(theme, title, &note, width)];
        for mut row in self.graph.lines(theme, inside, height.saturating_sub(1)) {
            row.spans.insert(0, Span::raw(" "));
            lines.push(row);
        }
        lines
    }
}

/// Side by side, each with an equal share of the width.
pub fn row(view: &View, graphs: &[Titled], width: usize, height: usize) -> Vec<Line<'static>> {
    let each = width / graphs.len().max(1);
    let mut lines = Vec::new();
    for (place, graph) in graphs.iter().enumerate() {
        lines = text::beside(lines, graph.lines(view, each, height), place * each);
    }
    lines
}

/// What all ports in scope send, together.
pub fn fabric_traffic(view: &View) -> Titled {
    let samples: Vec<Option<f64>> = view.sweep_totals.iter().map(|sweep| sweep.sent).collect();
    let full = chart::peak(&samples);
    Titled {
        title: "Traffic",
        now: cells::data_rate(view, samples.last().copied().flatten()),
        scale: format!("peak {}", cells::data_rate(view, Some(full))),
        graph: Graph { samples, full: full * HEADROOM, tone: Tone::Load(Shade::Medium) },
    }
}

pub fn fabric_errors(view: &View) -> Titled {
    let was_read = view.sweep_totals.iter().map(|sweep| sweep.sent.is_some());
    let sweeps = view.snapshot.history.sweeps().zip(was_read);
    let samples =
        sweeps.map(|(sweep, was_read)| error_rate(view, sweep, was_read, |port| view.snapshot.in_scope(port)));
    let is_critical = view.recent.rises.keys().any(|&port| is_critical(view, port));
    errors(view, samples.collect(), is_critical)
}

/// At both ends together.
pub fn link_errors(view: &View, port: PortIndex) -> Titled {
    let ends: Vec<PortIndex> = view.snapshot.topology.link_ends(port).collect();
    let sample = |sweep: &SweepRecord| {
        let was_read = sweep.load(port).data_rate(Direction::Transmit).is_some();
        error_rate(view, sweep, was_read, |port| ends.contains(&port))
    };
    errors(view, view.snapshot.history.sweeps().map(sample).collect(), is_critical(view, port))
}

fn is_critical(view: &View, port: PortIndex) -> bool {
    view.trouble(view.snapshot.topology.id(port)) == Some(Severity::Critical)
}

/// `None` for a sweep that gave nothing to compare.
fn error_rate(view: &View, sweep: &SweepRecord, was_read: bool, counts: impl Fn(PortIndex) -> bool) -> Option<f64> {
    let rises = sweep.rises.iter().filter(|rise| view.watched().contains(rise.counter) && counts(rise.port));
    let sum = rises.fold(0.0, |sum, rise| sum + rise.delta as f64);
    ((was_read || sum > 0.0) && !sweep.span.is_zero()).then(|| sum / sweep.span.as_secs_f64())
}

fn errors(view: &View, samples: Vec<Option<f64>>, is_critical: bool) -> Titled {
    counts(view, "Errors", samples, if is_critical { Tone::Critical } else { Tone::Warning })
}

pub fn waits(view: &View, port: PortIndex) -> Titled {
    let waiting = cells::end_that_waits(view, port);
    let samples = view.snapshot.history.sweeps().map(|sweep| sweep.load(waiting).wait_rate()).collect();
    let tone = Tone::Load(Shade::Full);
    let mut graph = counts(view, "Wait", samples, tone);
    if let Some(wait) = Wait::latest(&view.snapshot, waiting).filter(|wait| wait.share > Some(0.0)) {
        graph.now = view.theme.span(tone, wait.brief());
        graph.scale = format!("peak {}", Wait::new(&view.snapshot, waiting, chart::peak(&graph.graph.samples)).brief());
    }
    graph
}

fn counts(view: &View, title: &'static str, samples: Vec<Option<f64>>, tone: Tone) -> Titled {
    let full = chart::peak(&samples);
    let now = match samples.last().copied().flatten() {
        None => cells::known(view, None),
        Some(0.0) => Span::raw("0/s"),
        Some(rate) => view.theme.span(tone, cells::count_rate(rate) + "/s"),
    };
    Titled {
        title,
        now,
        scale: format!("peak {}/s", cells::count_rate(full)),
        graph: Graph { samples, full: full * HEADROOM, tone },
    }
}

/// Of these ports together, against their capacity, so that a trickle looks like one.
pub fn data(view: &View, ports: &[PortIndex], direction: Direction) -> Titled {
    let sum = |sweep: &SweepRecord| {
        let rates = ports.iter().filter_map(|&port| sweep.load(port).data_rate(direction));
        rates.map(|rate| rate.0).reduce(|a, b| a + b)
    };
    let samples: Vec<Option<f64>> = view.snapshot.history.sweeps().map(sum).collect();
    let capacities = ports.iter().filter_map(|&port| view.snapshot.topology[port].link.capacity());
    let full = capacities.map(|capacity| capacity.0).reduce(|a, b| a + b).unwrap_or_else(|| chart::peak(&samples));
    let now = samples.last().copied().flatten();
    Titled {
        title: cells::Field::Data(direction).title(),
        now: cells::data_rate(view, now),
        scale: format!("of {}", cells::data_rate(view, Some(full))),
        graph: Graph { samples, full, tone: Tone::load(now.unwrap_or(0.0) / full) },
    }
}
