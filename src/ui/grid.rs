//! The Fabric pane's grid: a block for each host, a character for each adapter.

use ratatui::text::{Line, Span};

use super::{
    cells, errors, link,
    theme::{Theme, Tone},
    view::{
        Amount, FabricView, Field, List, Target, View,
        grid::{Mark, Slot},
    },
    widgets::{Canvas, Cursor, chart, text},
};
use crate::fabric::{Direction, units};

const LONGEST_LABEL: usize = 16;

pub fn draw(view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
    let (theme, grid, by_traffic) = (view.theme, &view.rows.grid, view.query.fabric == FabricView::TrafficGrid);
    let adapters = || grid.slots.iter().flatten();
    let count = |mark: Mark| match adapters()
        .filter(|slot| if mark == Mark::Slow { slot.slow } else { slot.mark == mark })
        .count()
    {
        0 => String::new(),
        count => format!("{count} {}", meaning(mark)),
    };
    let mut counts = [Mark::Critical, Mark::Warning, Mark::Down, Mark::Slow, Mark::Unread].map(count).to_vec();
    counts.retain(|count| !count.is_empty());
    let shading = if by_traffic { "by traffic" } else { "by health" };
    // The legend tells the shading too, so it may be the part that a narrow screen cuts off.
    let notes = [view.query.filter_note(), counts.join(", "), shading.to_owned()];
    canvas.caption(units::plural(adapters().count(), "adapter"), notes);
    if grid.slots.is_empty() {
        return canvas.paragraph(Tone::Plain, &errors::why_no_counters(view));
    }
    link::preview(view, view.port(List::Grid, cursor.index), canvas);
    let width = canvas.width();
    canvas.bottom(2).lines(selection(view, cursor.index, width));
    let mut key = if by_traffic { traffic_legend(view) } else { legend(theme, &Mark::ALL) };
    let rows = canvas.height().saturating_sub(1);
    let unseen = draw_blocks(view, cursor, by_traffic, &mut canvas.top(rows));
    if unseen > 0 {
        key.push_span(theme.span(Tone::Strong, format!(" +{}", units::plural(unseen, "host"))));
    }
    canvas.line(key);
}

/// Gives the number of hosts that are scrolled out of sight.
fn draw_blocks(view: &View, cursor: &mut Cursor, by_traffic: bool, canvas: &mut Canvas) -> usize {
    let (theme, grid, mut unseen) = (view.theme, &view.rows.grid, view.rows.grid.hosts.len());
    // Every host has its name where all fit on the screen; otherwise only the first of each row.
    let label = grid.widest_name.min(LONGEST_LABEL);
    let named = (canvas.width() / (label + grid.width + 2)).max(1);
    let all_named = named * canvas.height() >= grid.hosts.len();
    let per_row = if all_named { named } else { (canvas.width().saturating_sub(label + 1) / (grid.width + 1)).max(1) };
    cursor.stride = per_row * grid.width;
    for row in cursor.window(grid.slots.len(), canvas.height()) {
        let mut line = Line::default();
        for block in (row * per_row..grid.hosts.len()).take(per_row) {
            unseen -= 1;
            let slots = block * grid.width..(block + 1) * grid.width;
            if all_named || block == row * per_row {
                line.push_span(format!(
                    " {}",
                    text::pad_left(&text::fit_name(theme, &grid.hosts[block], label), label)
                ));
            }
            line.push_span(if slots.contains(&cursor.index) { ">" } else { " " });
            for at in slots {
                let shape = grid.slots[at].map_or(Span::raw(" "), |slot| shade(view, slot, by_traffic));
                line.push_span(if at == cursor.index { shape.patch_style(theme.style(Tone::Selected)) } else { shape });
            }
        }
        canvas.line(line);
    }
    unseen
}

fn shade(view: &View, slot: Slot, by_traffic: bool) -> Span<'static> {
    match slot.rate {
        _ if !by_traffic || slot.mark == Mark::Down => glyph(view.theme, slot.mark),
        _ if slot.slow => glyph(view.theme, Mark::Slow),
        Some(rate) => view.theme.span(Tone::Accent, chart::level(view.theme, rate / view.rows.grid.full_rate)),
        None => glyph(view.theme, Mark::Unread),
    }
}

pub fn glyph(theme: Theme, mark: Mark) -> Span<'static> {
    match mark {
        Mark::Healthy => theme.span(Tone::Good, theme.glyphs().dot),
        Mark::Noted => theme.span(Tone::Accent, "i"),
        Mark::Unread => theme.span(Tone::Warning, "?"),
        Mark::Down => theme.span(Tone::Critical, "D"),
        Mark::Slow => theme.span(Tone::Warning, "S"),
        Mark::Warning => theme.span(Tone::Warning, "!"),
        Mark::Critical => theme.span(Tone::Critical, "X"),
    }
}

fn meaning(mark: Mark) -> &'static str {
    ["ok", "info", "not read", "down", "slow", "warning", "critical"][mark as usize]
}

pub fn legend(theme: Theme, marks: &[Mark]) -> Line<'static> {
    marks
        .iter()
        .flat_map(|&mark| [Span::raw(" "), glyph(theme, mark), theme.span(Tone::Faint, format!(" {} ", meaning(mark)))])
        .collect()
}

fn traffic_legend(view: &View) -> Line<'static> {
    let theme = view.theme;
    let mut line = legend(theme, &[Mark::Slow, Mark::Down, Mark::Unread]);
    let scale = format!(" idle to {}", cells::data_rate(view, Some(view.rows.grid.full_rate)));
    line.spans.extend([
        Span::raw(" "),
        theme.span(Tone::Accent, theme.glyphs().levels.concat()),
        theme.span(Tone::Faint, scale),
    ]);
    line
}

/// The adapter under the cursor in words, and why it stands out.
fn selection(view: &View, at: usize, width: usize) -> [Line<'static>; 2] {
    let (theme, grid) = (view.theme, &view.rows.grid);
    let Some(slot) = grid.slots.get(at).copied().flatten() else {
        let host = grid.hosts.get(at / grid.width).cloned().unwrap_or_default();
        return [Line::raw(format!(" {host} has no adapter in this place.")), Line::default()];
    };
    let cell = |field| cells::port_cell(view, slot.port, field, Amount::Rate, width);
    let [sent, received] = Direction::BOTH.map(Field::Data).map(cell);
    let facts = match cells::condition(view, slot.port) {
        Some(condition) => format!(" on {}: {condition}", cell(Field::Peer)),
        None => format!(" on {}, {}, tx {sent}, rx {received}", cell(Field::Peer), cell(Field::Link)),
    };
    let findings = view.findings_of(&Target::at(view.snapshot.topology.id(slot.port)));
    let why = match findings.iter().min_by_key(|finding| finding.mute.is_some()) {
        Some(finding) if finding.mute.is_some() => theme.span(Tone::Faint, format!(" muted {}", finding.kind)),
        Some(finding) => theme
            .span(finding.severity.into(), text::fit(theme, &format!(" {}: {}", finding.kind, finding.summary), width)),
        None if slot.slow => {
            theme.span(Tone::Warning, " slow: it carries far less than the other adapters of its host")
        }
        None => Span::default(),
    };
    [Line::from(vec![theme.span(Tone::Strong, format!(" {}", cell(Field::Name))), Span::raw(facts)]), why.into()]
}
