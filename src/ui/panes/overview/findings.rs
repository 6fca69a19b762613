//! The Overview's list of findings, and what is said in its place and beside it.

use ratatui::text::{Line, Span};

use crate::{
    health::{
        Finding, Viewpoint,
        verdict::{Note, Standing},
    },
    report,
    ui::{
        cells,
        details::story,
        theme::Tone,
        view::View,
        widgets::{Canvas, Column, Cursor, Table, text},
    },
    units,
};

/// From this width on, the selected finding stands beside the list, and otherwise unfolds within it.
pub const WIDE: usize = 160;
/// What unfolds is given this many rows at least, so that the parts below seldom move with the cursor.
const UNFOLDED_ROWS: usize = 4;
const FACT_ROWS: usize = 2;
const MARGIN: u16 = 1;
/// Beside a short list, the selected finding still gets this many rows.
const DETAIL_ROWS: usize = 11;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Severity,
    Kind,
    Subject,
    Summary,
}

/// Every warning gets a row if it can. Findings that are muted or only information leave room for the graphs.
/// The advice on the finding at `focus` gets all the room that it needs.
pub fn rows_wanted(view: &View, findings: &[&Finding], focus: usize, width: usize, height: usize) -> usize {
    let serious = findings.iter().filter(|finding| story::tone(finding) != Tone::Plain).count();
    let listed = findings.len().min(serious + height / 4);
    if width >= WIDE {
        let with_heading = 1 + story::finding(view, findings[focus], width - width / 2 - 1).len();
        // One more says how much of the evidence is left out.
        return listed.max(DETAIL_ROWS).max(with_heading + 1);
    }
    listed
        + UNFOLDED_ROWS
            .max(story::explanation(view, findings[focus], true, width.saturating_sub(MARGIN.into()), FACT_ROWS).len())
}

/// `selected` is `None` while the cursor is in another part of the Overview. The first finding is then explained.
pub fn draw(view: &View, findings: &[&Finding], selected: Option<usize>, cursor: &mut Cursor, canvas: &mut Canvas) {
    let Some(explained) = findings.get(selected.unwrap_or(0)) else { return };
    let width = canvas.width();
    if width < WIDE {
        return list(view, findings, selected, canvas.height() > UNFOLDED_ROWS, cursor, canvas);
    }
    list(view, findings, selected, false, cursor, &mut canvas.left(width / 2));
    let width = canvas.width().saturating_sub(1);
    let mut lines = vec![text::heading(view.theme, &story::subject(view, explained, width - 2), canvas.width())];
    lines.extend(story::finding(view, explained, width));
    lines.extend(story::evidence(view, explained, width));
    canvas.scrolled(lines, &mut Cursor::default());
}

fn list(
    view: &View,
    findings: &[&Finding],
    selected: Option<usize>,
    unfolds: bool,
    cursor: &mut Cursor,
    canvas: &mut Canvas,
) {
    let focus = selected.unwrap_or(0);
    canvas.keep_margin(MARGIN);
    // The columns fit the findings that may come on screen; there can be thousands.
    let near = focus.saturating_sub(canvas.height())..findings.len().min(focus + canvas.height());
    let table = table(view, &findings[near], canvas);
    let summary_is_cut = text::width(&summary(view, findings[focus])) > table.width_of(Part::Summary);
    let mut unfolded = Vec::new();
    if unfolds {
        unfolded = story::explanation(view, findings[focus], summary_is_cut, canvas.width(), FACT_ROWS);
        // The finding's own row comes first, and then the line that counts the others.
        unfolded.truncate(canvas.height().saturating_sub(findings.len().min(2)));
    }
    for row in canvas.window_sharing(cursor, focus, findings.len(), unfolded.len()) {
        let finding = findings[row];
        let highlight = (selected == Some(row)).then(|| story::tone(finding));
        canvas.line(table.row(highlight, |part, width| cell(view, finding, part, width)));
        if row == focus {
            canvas.lines(std::mem::take(&mut unfolded));
        }
    }
}

fn table(view: &View, findings: &[&Finding], canvas: &Canvas) -> Table<Part> {
    let widest = |width: &dyn Fn(&Finding) -> usize| findings.iter().map(|finding| width(finding)).max().unwrap_or(0);
    let kinds = widest(&|finding| finding.kind.name().len());
    let subjects = widest(&|finding| text::width(&story::subject(view, finding, 70)));
    let columns = vec![
        Column::words(Part::Severity, "", 4, 4),
        Column::words(Part::Kind, "", kinds, kinds),
        Column::name(Part::Subject, "", 30, subjects + 1),
        Column::words(Part::Summary, "", 16, canvas.width()),
    ];
    Table::new(canvas, columns)
}

fn cell(view: &View, finding: &Finding, part: Part, width: usize) -> Span<'static> {
    let theme = view.theme;
    match (part, &finding.mute) {
        (Part::Severity, _) => story::severity(view, finding),
        (Part::Kind, _) => Span::styled(finding.kind.name(), story::severity(view, finding).style),
        (Part::Subject, None) => Span::raw(story::subject(view, finding, width)),
        (Part::Subject, Some(_)) => theme.span(Tone::Faint, story::subject(view, finding, width)),
        (Part::Summary, None) => Span::raw(summary(view, finding)),
        (Part::Summary, Some(mute)) => theme.span(Tone::Faint, format!("{}: {}", mute.user, mute.reason)),
    }
}

fn summary(view: &View, finding: &Finding) -> String {
    let is_between = view.snapshot.findings_between.iter().any(|between| between.id == finding.id);
    format!("{}{}", if is_between { "between hosts: " } else { "" }, view.retimed(&finding.summary))
}

/// In place of an empty list. It never claims health for what was not read.
pub fn why_none(view: &View, width: usize) -> Vec<Line<'static>> {
    let snapshot = &view.snapshot;
    let verdict = &view.verdict;
    let (tone, words) = if !view.filter.is_empty() {
        (Tone::Faint, "No finding fits the filter.".to_owned())
    } else if snapshot.sweep_count < 2 && snapshot.viewpoint != Viewpoint::Past || verdict.read.ports == 0 {
        (Tone::Plain, cells::why_no_counters(view))
    } else if verdict.standing == Standing::Clear {
        let ports = units::plural(verdict.read.ports, "port");
        let switches = units::plural(verdict.read.switches, "switch");
        let adapters = units::plural(verdict.read.adapters, "adapter");
        (Tone::Good, format!("Nothing is wrong on the {ports} of {switches} and {adapters}."))
    } else {
        (Tone::Plain, report::verdict::conclusion(snapshot, verdict))
    };
    text::paragraph(view.theme, tone, " ", &words, width)
}

/// What could not be seen. With no warning to read, also what to do about that, and what was seen and not judged.
pub fn caveats(view: &View, width: usize) -> Vec<Line<'static>> {
    let theme = view.theme;
    if view.snapshot.sweep_count == 0 {
        return Vec::new();
    }
    let is_brief = width < WIDE && view.snapshot.findings.iter().any(|finding| story::tone(finding) != Tone::Plain);
    let mut lines = Vec::new();
    for gap in report::verdict::gaps(&view.snapshot, &view.verdict) {
        let words = if is_brief { gap.what } else { gap.to_string() };
        lines.extend(text::paragraph(theme, Tone::Plain, theme.span(Tone::Warning, " Not seen: "), &words, width));
    }
    if !is_brief {
        // The first line already says when a first look is no all-clear.
        for note in view.verdict.notes.iter().filter(|&note| !matches!(note, Note::ReadOnce | Note::NoPast)) {
            lines.extend(text::paragraph(theme, Tone::Faint, " ", &report::verdict::note(&view.snapshot, note), width));
        }
    }
    lines
}
