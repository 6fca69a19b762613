//! The Overview: findings first, then the worst ports, the busiest links and the latest events.

use ratatui::text::{Line, Span};

use super::{
    cells, detail, errors, events,
    theme::Tone,
    traffic,
    view::{Field, List, View},
    widgets::{Canvas, Column, Cursor, Table, text},
};
use crate::fabric::{End, Finding, Location, ReadStatus, Severity, units};

/// From this width on, errors and traffic stand side by side, and the selected finding beside the list.
const WIDE: usize = 160;
/// In a narrow list of findings, the rows for the selected one's sentence and advice.
const ADVICE_ROWS: usize = 4;
/// A heading and two rows.
const LEAST_ROWS: usize = 3;

#[derive(Clone, Copy)]
enum Part {
    Severity,
    Kind,
    Ends,
    Summary,
}

/// `cursors` are those of [`View::lists`].
pub fn draw(view: &View, cursors: [&mut Cursor; 4], active: List, canvas: &mut Canvas) {
    let [findings, errors, traffic, events] = cursors;
    let (wide, height) = (canvas.width() >= WIDE, canvas.height());
    let rows = match view.findings.len() {
        0 => 2,
        listed if wide => (1 + listed).max(16).min(height * 2 / 5),
        listed => {
            (1 + listed + ADVICE_ROWS).min(height.saturating_sub(3 * LEAST_ROWS).max(height / 2)).min(height * 3 / 5)
        }
    };
    draw_findings(view, findings, active == List::Findings, &mut canvas.top(rows));
    let error_rows = 1 + view.rows.errors.len().max(1);
    if wide {
        canvas.top(1);
        let rows = canvas.height() / 2;
        let mut ports = canvas.top(rows);
        let half = ports.width() / 2;
        draw_ports(view, List::Errors, errors, active, &mut ports.left(half));
        ports.left(2);
        draw_ports(view, List::Traffic, traffic, active, &mut ports);
        canvas.top(1);
    } else {
        let rows = error_rows.min(canvas.height().div_ceil(3));
        draw_ports(view, List::Errors, errors, active, &mut canvas.top(rows));
        let rows = canvas.height() / 2;
        draw_ports(view, List::Traffic, traffic, active, &mut canvas.top(rows));
    }
    canvas.line(text::heading(view.theme, "Latest events", canvas.width()));
    if view.events.is_empty() {
        canvas.paragraph(Tone::Faint, events::why_empty(view));
    }
    let cell =
        |row, part, width| view.event(row).map(|entry| events::cell(view, entry, part, width)).unwrap_or_default();
    events::table(view, canvas).rows(canvas, events, active == List::Events, view.events.len(), cell);
}

fn draw_ports(view: &View, list: List, cursor: &mut Cursor, active: List, canvas: &mut Canvas) {
    let (amount, errors) = (view.overview_amount(), list == List::Errors);
    let rows = if errors { &view.rows.errors } else { &view.rows.traffic };
    let title = match rows.len() {
        _ if !errors => "Busiest links".to_owned(),
        0 => "Port errors".to_owned(),
        ports => format!("Port errors ({ports})"),
    };
    if rows.is_empty() {
        canvas.line(text::heading(view.theme, &title, canvas.width()));
        return canvas.paragraph(
            Tone::Faint,
            &if errors { errors::why_empty(view, amount) } else { errors::why_no_counters(view) },
        );
    }
    let first = || Column::name(Field::Name, &title, 16, view.catalog.title_width() + 3).sorted(Some(""));
    let table =
        if errors { errors::table(view, canvas, first, None) } else { traffic::table(view, canvas, first(), None) };
    canvas.line(table.heading());
    table.rows(canvas, cursor, active == list, rows.len(), |row, field, width| {
        cells::port_cell(view, rows[row], field, amount, width)
    });
}

fn draw_findings(view: &View, cursor: &mut Cursor, active: bool, canvas: &mut Canvas) {
    let (theme, width) = (view.theme, canvas.width());
    let Some(selected) = view.finding(cursor.index) else {
        canvas.line(text::heading(theme, &title(view), width));
        let (tone, words) = why_no_findings(view);
        return canvas.paragraph(tone, &words);
    };
    if width >= WIDE {
        list_findings(view, cursor, active, Vec::new(), &mut canvas.left(width * 11 / 20));
        canvas.left(2);
        return canvas.lines(detail::describe_finding(view, selected, canvas.width()));
    }
    let parts = [("      ", &selected.text), ("      Do: ", &selected.advice)];
    let unfolded =
        parts.map(|(lead, words)| text::excerpt(theme, theme.span(Tone::Strong, lead), words, width, ADVICE_ROWS / 2));
    let unfolded = if canvas.height() > ADVICE_ROWS + 1 { unfolded.concat() } else { Vec::new() };
    list_findings(view, cursor, active, unfolded, canvas);
}

/// `unfolded` stands under the selected row.
fn list_findings(view: &View, cursor: &mut Cursor, active: bool, unfolded: Vec<Line<'static>>, canvas: &mut Canvas) {
    canvas.line(text::heading(view.theme, &title(view), canvas.width()));
    let (len, labelled) = (view.findings.len(), canvas.width() >= 100);
    let rows = cursor.window(len, canvas.height().saturating_sub(unfolded.len()));
    let visible = rows.clone().filter_map(|row| view.finding(row));
    let kinds = visible.clone().map(|finding| finding.kind.name().len()).max().unwrap_or(0);
    let widest = visible.map(|finding| text::width(&ends(view, finding, labelled, usize::MAX))).max().unwrap_or(0);
    let columns = vec![
        Column::words(Part::Severity, "", 4, 4),
        Column::words(Part::Kind, "", kinds, kinds),
        Column::name(Part::Ends, "", 30, widest),
        Column::words(Part::Summary, "", 16, canvas.width()),
    ];
    let cell = |finding: &Finding, part, width| match (part, &finding.mute) {
        (Part::Severity, None) => view.theme.severity(finding.severity),
        (Part::Severity, Some(_)) => view.theme.span(Tone::Faint, "mute"),
        (Part::Kind, mute) => {
            view.theme.span(if mute.is_some() { Tone::Faint } else { finding.severity.into() }, finding.kind.name())
        }
        (Part::Ends, mute) => view
            .theme
            .span(if mute.is_some() { Tone::Faint } else { Tone::Strong }, ends(view, finding, labelled, width)),
        (Part::Summary, None) => Span::raw(finding.summary.to_string()),
        (Part::Summary, Some(mute)) => view.theme.span(Tone::Faint, format!("{}: {}", mute.user, mute.reason)),
    };
    let cell = |row, part, width| view.finding(row).map(|finding| cell(finding, part, width)).unwrap_or_default();
    let table = Table::new(canvas, columns);
    for row in rows {
        canvas.line(table.row(active && row == cursor.index, |part, width| cell(row, part, width)));
        if row == cursor.index {
            canvas.lines(unfolded.iter().cloned());
        }
    }
}

fn title(view: &View) -> String {
    let open = (0..view.findings.len()).filter_map(|row| view.finding(row)).filter(|finding| finding.mute.is_none());
    let count = |severity: Severity| match open.clone().filter(|finding| finding.severity == severity).count() {
        0 => None,
        count => Some(format!("{count} {severity}")),
    };
    let counts = [Severity::Critical, Severity::Warning, Severity::Info].into_iter().filter_map(count);
    let notes: Vec<String> = counts.chain(Some(view.query.filter_note()).filter(|note| !note.is_empty())).collect();
    if notes.is_empty() { "Findings".to_owned() } else { format!("Findings: {}", notes.join(", ")) }
}

/// Never claims health for what was not read.
fn why_no_findings(view: &View) -> (Tone, String) {
    let snapshot = &view.snapshot;
    let unread = snapshot.sweep.map_or(0, |sweep| sweep.unanswered);
    let any_read = || view.catalog.ports.iter().any(|&port| snapshot.readings[port].status == ReadStatus::Ok);
    match view.rows.answered {
        _ if !view.filter.is_empty() => (Tone::Faint, "No finding fits the filter.".to_owned()),
        _ if snapshot.sweep_count < 2 || !any_read() => (Tone::Faint, errors::why_no_counters(view)),
        answered => {
            let tone = if unread == 0 { Tone::Good } else { Tone::Plain };
            (tone, format!("Nothing is wrong on the {} that answered.", units::plural(answered, "port")))
        }
    }
}

/// Both ends, each shortened on its own so that neither is lost.
fn ends(view: &View, finding: &Finding, labelled: bool, width: usize) -> String {
    let (topology, link) = (&view.snapshot.topology, format!(" {} ", view.theme.glyphs().link));
    let earlier = |end: End| {
        view.snapshot
            .baseline
            .as_ref()
            .and_then(|baseline| Some(baseline.topology[baseline.topology.node_index(end.guid)?].title()))
    };
    let name = |&end: &End| {
        let node = topology.node_index(end.guid).map(|node| view.catalog.title(node).clone());
        let node = node.or_else(|| earlier(end)).unwrap_or_else(|| end.guid.to_string().into());
        let port = end.port_id().and_then(|id| topology.port_index(id));
        let label = port.and_then(|port| Location::of(topology, port).panel).filter(|_| labelled);
        let (port, label) = (end.port.map(|port| format!("/{port}")), label.map(|label| format!(" ({label})")));
        format!("{node}{}{}", port.unwrap_or_default(), label.unwrap_or_default())
    };
    match &finding.ends[..] {
        [] => "the whole fabric".to_owned(),
        [only] => name(only),
        [near, far, ..] => {
            let (near, far, room) = (name(near), name(far), width.saturating_sub(text::width(&link)));
            let near = text::fit_name(view.theme, &near, room.saturating_sub(text::width(&far)).max(room / 2));
            let far = text::fit_name(view.theme, &far, room.saturating_sub(text::width(&near)));
            [near, link, far].concat()
        }
    }
}
