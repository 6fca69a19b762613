//! The hardware counters of this host's ports.

use ratatui::text::{Line, Span};

use super::count;
use crate::{
    fabric::{
        History,
        adapters::{AdapterPort, Blame, Group, LocalAdapters, Series},
    },
    ui::{
        theme::Tone,
        widgets::{Canvas, Column, Table, chart, text},
    },
    units,
};

/// One line for each party that some port blames, worst first.
pub fn blames(canvas: &Canvas, ports: &[&AdapterPort]) -> Vec<Line<'static>> {
    let blames = [
        (Blame::Both, "Both", "packets are lost, and requests wait or are refused"),
        (Blame::Fabric, "The fabric", "packets are lost on the way"),
        (Blame::FabricOrPeer, "The fabric or a peer", "requests go unanswered"),
        (Blame::Application, "The application", "requests wait for a buffer or are refused"),
    ];
    let theme = canvas.theme;
    let mut lines = Vec::new();
    for (blame, blamed, evidence) in blames {
        let titles: Vec<_> = ports.iter().filter(|port| port.blame() == blame).map(|port| port.title()).collect();
        if !titles.is_empty() {
            let lead = theme.span(tone(blame), format!(" {blamed}: "));
            lines.extend(text::paragraph(
                theme,
                Tone::Plain,
                lead,
                &format!("{evidence} ({})", titles.join(", ")),
                canvas.width(),
            ));
        }
    }
    let quiet = ports.iter().filter(|port| port.blame() == Blame::Quiet).count();
    let (tone, otherwise) = match quiet {
        _ if !lines.is_empty() => return lines,
        0 if ports.iter().all(|port| port.counters.is_empty()) => {
            (Tone::Plain, "No adapter here has transport counters.".into())
        }
        0 => (Tone::Plain, "Nothing to judge by until a counter has been read twice.".into()),
        _ => (Tone::Good, format!("No NAK or timeout was counted on {}.", units::plural(quiet, "port"))),
    };
    text::paragraph(theme, tone, " ", &otherwise, canvas.width())
}

fn tone(blame: Blame) -> Tone {
    match blame {
        Blame::Quiet | Blame::Unknown => Tone::Faint,
        Blame::Application | Blame::FabricOrPeer => Tone::Warning,
        Blame::Fabric | Blame::Both => Tone::Critical,
    }
}

/// A row for each port, with the rise of each group.
pub fn summary(canvas: &Canvas, local: &LocalAdapters, ports: &[&AdapterPort]) -> Vec<Line<'static>> {
    #[derive(Clone, Copy)]
    enum Key {
        Port,
        Link,
        Rise(Group),
        Blames,
        Rates,
    }
    let longest = ports.iter().map(|port| text::width(&port.title())).max().unwrap_or(0);
    let columns = vec![
        Column::name(Key::Port, "Port", 8, longest),
        Column::words(Key::Link, "Link", 11, 11).priority(3),
        Column::number(Key::Rise(Group::Sequence), "Seq NAK", 7).priority(1),
        Column::number(Key::Rise(Group::Timeout), "Timeout", 7).priority(1),
        Column::number(Key::Rise(Group::NotReady), "RNR NAK", 7).priority(1),
        Column::number(Key::Rise(Group::Fatal), "Fatal", 6).priority(1),
        Column::words(Key::Blames, "Blames", 14, 14),
        Column::picture(Key::Rates, "Trend", 7, History::SWEEPS).priority(2),
    ];
    let table = Table::new(canvas, columns);
    let theme = canvas.theme;
    let row = |port: &&AdapterPort| {
        table.row(None, |key, width| match key {
            Key::Port => Span::raw(port.title()),
            Key::Link => Span::raw(link(port)),
            Key::Rise(group) if port.counters_in(group).next().is_none() => theme.span(Tone::Faint, "-"),
            Key::Rise(group) => {
                let rise = port.counters_in(group).filter_map(Series::recent_rise).reduce(u64::saturating_add);
                count(canvas, rise, Tone::Strong)
            }
            Key::Blames if port.counters.is_empty() => theme.span(Tone::Faint, "no counters"),
            Key::Blames => theme.span(tone(port.blame()), port.blame().name()),
            Key::Rates => history(canvas, &local.rates(port.counters.iter()), width),
        })
    };
    [table.heading()].into_iter().chain(ports.iter().map(row)).collect()
}

/// Each counter of one port, under the group that says whom it blames.
pub fn detail(canvas: &Canvas, local: &LocalAdapters, port: &AdapterPort) -> Vec<Line<'static>> {
    #[derive(Clone, Copy)]
    enum Key {
        Name,
        Total,
        Rise,
        Rate,
        Rates,
        Meaning,
    }
    let columns = vec![
        Column::name(Key::Name, "Counter", 20, 31),
        Column::number(Key::Total, "Total", 6).priority(2),
        Column::number(Key::Rise, "Rise", 6).priority(4),
        Column::number(Key::Rate, "Now/s", 6),
        Column::words(Key::Meaning, "Counts", 25, 25).priority(3),
        Column::picture(Key::Rates, "Trend", 7, History::SWEEPS).priority(1),
    ];
    let table = Table::new(canvas, columns);
    let theme = canvas.theme;
    let mut lines = vec![text::heading(theme, &port.title(), canvas.width()), table.heading()];
    for group in Group::ALL.into_iter().filter(|&group| port.counters_in(group).next().is_some()) {
        let lead = theme.span(Tone::Accent, format!(" {} ", group.title()));
        lines.extend(text::paragraph(theme, Tone::Plain, lead, &format!("blames {}", group.blame()), canvas.width()));
        lines.extend(port.counters_in(group).map(|series| {
            let rates = local.rates([series].into_iter());
            let emphasis = if series.recent_rise() > Some(0) { Tone::Strong } else { Tone::Plain };
            table.row(None, |key, width| match key {
                Key::Name => theme.span(emphasis, format!(" {}", series.name)),
                Key::Total => count(canvas, series.total, Tone::Plain),
                Key::Rise => count(canvas, series.recent_rise(), Tone::Strong),
                Key::Rate => match rates.last().copied().flatten() {
                    Some(rate) if rate > 0.0 && rate < 10.0 => theme.span(Tone::Strong, format!("{rate:.1}")),
                    rate => count(canvas, rate.map(|rate| rate.round() as u64), Tone::Strong),
                },
                Key::Meaning => theme.span(Tone::Faint, series.counter().map_or("", |counter| counter.meaning)),
                Key::Rates => history(canvas, &rates, width),
            })
        }));
    }
    lines
}

fn link(port: &AdapterPort) -> String {
    format!("{} {}", if port.ethernet { "RoCE" } else { "IB" }, port.state)
}

fn history(canvas: &Canvas, rates: &[Option<f64>], width: usize) -> Span<'static> {
    let peak = chart::peak(&rates[rates.len().saturating_sub(width)..]);
    canvas
        .theme
        .span(if peak > 0.0 { Tone::Accent } else { Tone::Faint }, chart::trend(canvas.theme, rates, peak, width))
}
