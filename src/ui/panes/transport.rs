//! The Transport pane: this host's adapters and the acknowledgements that they count.

mod adapters;
mod trace;

use std::{cmp::Reverse, sync::Arc, time::Duration};

use ratatui::text::Line;

use crate::{
    fabric::adapters::{AdapterPort, LocalAdapters},
    ui::{
        page::Page,
        pane::{Pane, Shows},
        place::Place,
        theme::Tone,
        view::View,
        widgets::{Canvas, Cursor, text},
    },
    units,
};

pub const PANE: Pane = Pane {
    title: "Transport",
    about: "The NAKs and timeouts that this host's adapters count, and whether they blame the fabric or the application.",
    views: &[],
    shows: Shows::ThisHost,
    build: |_| Arc::new(Transport),
};

/// Readings come every 2 s; a longer silence means that the driver is not answering.
const STALE_AFTER: Duration = Duration::from_secs(10);
/// A host with many virtual functions has hundreds of ports. The filter reaches the rest.
const PORTS_IN_DETAIL: usize = 16;

struct Transport;

impl Page for Transport {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        draw(view, cursor, canvas);
    }

    fn place(&self) -> Place {
        Place::Report
    }
}

/// One page that scrolls: whom the counters blame, each port in a row, the trace, then each port's counters.
fn draw(view: &View, scroll: &mut Cursor, canvas: &mut Canvas) {
    let local = &view.snapshot.adapters;
    let filter = view.query.filter().trim().to_lowercase();
    let mut ports: Vec<&AdapterPort> =
        local.ports.iter().filter(|port| port.title().to_lowercase().contains(&filter)).collect();
    canvas.caption("This host alone".into(), notes(view, local));

    let mut lines = match emptiness(local, &ports) {
        Some(why) => text::paragraph(canvas.theme, Tone::Plain, " ", why, canvas.width()),
        None => {
            [adapters::blames(canvas, &ports), vec![Line::default()], adapters::summary(canvas, local, &ports)].concat()
        }
    };
    if let Some(followed) = &local.trace {
        lines.push(Line::default());
        lines.extend(trace::section(canvas, followed, &filter));
    }
    ports.retain(|port| !port.counters.is_empty());
    ports.sort_by_cached_key(|port| Reverse(port.blame()));
    for port in ports.iter().take(PORTS_IN_DETAIL) {
        lines.push(Line::default());
        lines.extend(adapters::detail(canvas, local, port));
    }
    if ports.len() > PORTS_IN_DETAIL {
        let more = format!(" {} more; / picks one by name", ports.len() - PORTS_IN_DETAIL);
        lines.push(canvas.theme.span(Tone::Faint, more).into());
    }
    canvas.scrolled(lines, scroll);
}

fn notes(view: &View, local: &LocalAdapters) -> [String; 4] {
    let age = local.read.map(|read| view.snapshot.taken.moment.since(read.moment)).filter(|&age| age > STALE_AFTER);
    let window = Duration::from_secs(local.window().as_secs_f64().round() as u64);
    [
        age.map(|age| format!("STALE: read {} ago", units::duration(age))),
        Some(local.host.to_string()),
        (!window.is_zero() && !local.ports.is_empty())
            .then(|| format!("rises in the last {}", units::duration(window))),
        Some(view.query.filter_note()),
    ]
    .map(Option::unwrap_or_default)
}

fn emptiness(local: &LocalAdapters, shown: &[&AdapterPort]) -> Option<&'static str> {
    match (local.read, local.ports.is_empty(), shown.is_empty()) {
        (None, ..) => {
            Some("This host's adapters have not been read. A simulated fabric or a snapshot document has none.")
        }
        (_, true, _) => Some("This host has no RDMA adapter in /sys/class/infiniband."),
        (_, _, true) => Some("No adapter matches the filter."),
        _ => None,
    }
}

/// `?` where it is not known, so that only a known 0 looks quiet.
fn count(canvas: &Canvas, amount: Option<u64>, tone: Tone) -> ratatui::text::Span<'static> {
    match amount {
        None => canvas.theme.span(Tone::Faint, "?"),
        Some(0) => canvas.theme.span(Tone::Faint, "0"),
        Some(amount) => canvas.theme.span(tone, units::count(amount as f64)),
    }
}
