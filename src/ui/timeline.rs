//! Where in a recording errors rose and things happened, and which moment is shown.

use ratatui::text::{Line, Span};

use super::{
    marks::Mark,
    theme::Tone,
    view::View,
    widgets::{chart, text},
};
use crate::{
    fabric::Severity,
    health::{Timeline, TimelineMark},
};

const LABEL: usize = " errors ".len();

/// Errors on one line, events on the next, and under them the times and a legend.
pub fn lines(view: &View, timeline: &Timeline, width: usize) -> [Line<'static>; 3] {
    let theme = view.theme;
    let room = width.saturating_sub(LABEL + 1);
    let columns: Vec<TimelineMark> = (0..room).map(|column| merge(&timeline.marks, column, room)).collect();
    let most = columns.iter().map(|mark| mark.errors).max().unwrap_or(0);
    let elapsed = view.snapshot.taken.wall.duration_since(timeline.start);
    let share = elapsed.div_duration_f64(timeline.end.duration_since(timeline.start));
    let here = ((share * room as f64) as usize).min(room.saturating_sub(1));

    let errors = |mark: &TimelineMark| match mark.errors {
        0 => Span::raw(" "),
        // On a log scale, so that one burst does not flatten all the rest.
        errors => theme.span(Tone::Warning, chart::low_level(theme, (errors as f64).ln_1p() / (most as f64).ln_1p())),
    };
    let event = |(column, mark): (usize, &TimelineMark)| match mark.worst_event {
        _ if column == here => theme.span(Tone::Banner, "|"),
        Some(Severity::Critical) => Mark::Critical.glyph(theme),
        Some(Severity::Warning) => Mark::Warning.glyph(theme),
        _ if mark.recorded => theme.span(Tone::Faint, theme.glyphs().rule),
        _ => Span::raw(" "),
    };
    let label = |words: &'static str| [theme.span(Tone::Faint, words)].into_iter();
    [
        label(" errors ").chain(columns.iter().map(errors)).collect(),
        label(" events ").chain(columns.iter().enumerate().map(event)).collect(),
        scale(view, timeline, room),
    ]
}

fn scale(view: &View, timeline: &Timeline, room: usize) -> Line<'static> {
    let theme = view.theme;
    let [start, end] = [timeline.start, timeline.end].map(|time| view.time(time));
    let entries = [
        (theme.span(Tone::Banner, "|"), " shown  "),
        (Mark::Critical.glyph(theme), " critical  "),
        (Mark::Warning.glyph(theme), " warning  "),
        (Span::default(), "blank: gap"),
    ];
    let legend: Line =
        entries.into_iter().flat_map(|(mark, meaning)| [mark, theme.span(Tone::Faint, meaning)]).collect();
    let between = room.saturating_sub(start.len() + end.len());
    let mut line = Line::from(" ".repeat(LABEL) + &start);
    if let Some(spare) = between.checked_sub(legend.width() + 2) {
        line.push_span(" ".repeat(spare / 2 + 1));
        line.spans.extend(legend);
    }
    line.push_span(text::pad_left(&end, (LABEL + room).saturating_sub(line.width())));
    line
}

/// The marks that fall in one of `columns`, as one.
fn merge(marks: &[TimelineMark], column: usize, columns: usize) -> TimelineMark {
    let first = column * marks.len() / columns;
    let last = (column + 1) * marks.len() / columns;
    marks.iter().skip(first).take((last - first).max(1)).fold(TimelineMark::default(), |all, mark| TimelineMark {
        recorded: all.recorded || mark.recorded,
        errors: all.errors.saturating_add(mark.errors),
        worst_event: all.worst_event.max(mark.worst_event),
    })
}
