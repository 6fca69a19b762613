//! What Enter opens for a port, and for a finding or an event that has no place in the fabric.

use ratatui::text::{Line, Span};

use super::{
    events, link,
    theme::Tone,
    view::{Target, View},
    widgets::{Canvas, Cursor, chart, text},
};
use crate::fabric::{
    Finding, PortIndex, units,
    verification::{Verdict, Verification},
};

/// From this width on, the counters have a column of their own.
const WIDE: usize = 160;
const EVENTS_SHOWN: usize = 20;

pub fn draw_port(view: &View, target: &Target, port: PortIndex, scroll: &mut Cursor, canvas: &mut Canvas) {
    let width = canvas.width();
    let lines = if width >= WIDE {
        let side = (width * 2 / 5).min(90);
        let (main, chart_rows) = (width - side - 2, if canvas.height() >= 40 { 4 } else { 2 });
        let left = spaced([link::ends(view, port, main), link::counters(view, port, main)]);
        let right = spaced([
            story(view, target, side),
            link::charts(view, port, side, chart_rows),
            port_events(view, port, side),
        ]);
        text::beside(left, right, main + 2)
    } else {
        let (ends, story) = (link::ends(view, port, width), story(view, target, width));
        // What the user came for goes on the first screen: the story, or else the counters.
        let came_for_story =
            target.finding.is_some() || target.event.is_some() || verification_of(view, target).is_some();
        let (before, after) =
            if came_for_story { (story, Vec::new()) } else { (headlines(view, target, width), story) };
        [
            ends,
            before,
            link::charts(view, port, width, 1),
            link::counters(view, port, width),
            after,
            port_events(view, port, width),
        ]
        .concat()
    };
    canvas.scrolled(lines, scroll);
}

pub fn draw_note(view: &View, target: &Target, scroll: &mut Cursor, canvas: &mut Canvas) {
    let mut lines = story(view, target, canvas.width());
    if let Some(end) = target.end {
        let port = end.port.map(|port| format!(" port {port}")).unwrap_or_default();
        let words = format!("{}{port} is not on the fabric at the moment shown.", end.guid);
        lines.extend(text::paragraph(view.theme, Tone::Warning, " ", &words, canvas.width()));
    }
    canvas.scrolled(lines, scroll);
}

fn spaced(parts: impl IntoIterator<Item = Vec<Line<'static>>>) -> Vec<Line<'static>> {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&Line::default())
}

fn headlines(view: &View, target: &Target, width: usize) -> Vec<Line<'static>> {
    let headline = |finding: &Finding| {
        let words =
            format!(" {} {}: {}; more below", view.theme.severity(finding.severity), finding.kind, finding.summary);
        view.theme.span(finding.severity.into(), text::fit(view.theme, &words, width)).into()
    };
    view.findings_of(target).into_iter().map(headline).collect()
}

/// Why the target was opened: its event, the link's verification, and its findings.
pub fn story(view: &View, target: &Target, width: usize) -> Vec<Line<'static>> {
    let mut lines = target.event.as_ref().map(|entry| events::describe(view, entry, width)).unwrap_or_default();
    if let Some(verification) = verification_of(view, target) {
        lines.extend(describe_verification(view, verification, width));
    }
    let findings = view.findings_of(target);
    if let Some(closed) = target.finding.as_ref().filter(|own| findings.first().is_none_or(|first| first.id != own.id))
    {
        lines.extend(text::paragraph(view.theme, Tone::Good, " No longer open: ", &closed.text, width));
    }
    lines.extend(findings.into_iter().flat_map(|finding| describe_finding(view, finding, width)));
    lines
}

/// The verification under way or last made, if it is of the target's link.
pub fn verification_of<'a>(view: &'a View, target: &Target) -> Option<&'a Verification> {
    let port = target.end?.port_id()?;
    view.snapshot
        .verification
        .as_deref()
        .filter(|verification| verification.port == port || verification.peer == Some(port))
}

pub fn describe_finding(view: &View, finding: &Finding, width: usize) -> Vec<Line<'static>> {
    let theme = view.theme;
    let title = format!("{}, {}, since {}", finding.kind, finding.severity, view.time(finding.first_seen));
    let mut lines = vec![text::heading(theme, &title, width)];
    lines.extend(text::paragraph(theme, finding.severity.into(), " ", &finding.text, width));
    lines.extend(text::paragraph(theme, Tone::Plain, theme.span(Tone::Strong, " Do: "), &finding.advice, width));
    lines.extend(
        finding.evidence.iter().flat_map(|evidence| text::paragraph(theme, Tone::Plain, "   - ", evidence, width)),
    );
    if let Some(mute) = &finding.mute {
        let until = mute.until.map_or("for good".to_owned(), |until| format!("until {}", view.time(until)));
        lines.extend(text::paragraph(
            theme,
            Tone::Faint,
            " ",
            &format!("Muted {until} by {}: {}", mute.user, mute.reason),
            width,
        ));
    }
    lines
}

pub fn verdict_tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Pass => Tone::Good,
        Verdict::Fail => Tone::Critical,
        Verdict::Inconclusive => Tone::Warning,
    }
}

fn describe_verification(view: &View, verification: &Verification, width: usize) -> Vec<Line<'static>> {
    let theme = view.theme;
    let (title, so_far) = if verification.finished { ("Verified", "") } else { ("Verifying; V stops", " so far") };
    let [watched, planned] = [verification.watched, verification.planned].map(units::duration);
    let progress = vec![
        theme.span(verdict_tone(verification.verdict), format!(" {}{so_far}  ", verification.verdict)),
        Span::raw(format!("{} {watched} of {planned}", chart::bar(theme, verification.progress(), 20))),
    ];
    let reasons = verification
        .reasons
        .chunk_by(|a, b| a.remedy == b.remedy)
        .flat_map(|alike| alike.iter().map(|reason| ("Reason", &reason.text)).chain([("Remedy", &alike[0].remedy)]));
    let rows = reasons.chain(verification.report.iter().map(|(label, value)| (label.as_str(), value)));
    let rows = rows.flat_map(|(label, value)| {
        text::paragraph(theme, Tone::Plain, theme.span(Tone::Faint, format!(" {label:<8} ")), value, width)
    });
    [text::heading(theme, title, width), Line::from(progress)].into_iter().chain(rows).collect()
}

fn port_events(view: &View, port: PortIndex, width: usize) -> Vec<Line<'static>> {
    let (theme, topology) = (view.theme, &view.snapshot.topology);
    let ends = [Some(port), topology[port].last_peer()].map(|end| end.map(|end| topology.id(end)));
    let entries =
        view.snapshot.feed.entries().rev().filter(|entry| ends.iter().flatten().any(|&end| entry.event.concerns(end)));
    let mut lines = vec![text::heading(theme, "Events on this link, newest first", width)];
    for entry in entries.take(EVENTS_SHOWN) {
        let lead = format!(" {} {} ", view.time(entry.event.time), theme.severity(entry.event.severity));
        let repeats = if entry.event.count > 1 { format!(" (x{})", entry.event.count) } else { String::new() };
        let words = events::cell(view, entry, events::Part::Text, width.saturating_sub(lead.len() + repeats.len()));
        lines.extend(text::paragraph(
            theme,
            Tone::Plain,
            theme.span(entry.event.severity.into(), lead),
            &format!("{words}{repeats}"),
            width,
        ));
    }
    if lines.len() == 1 {
        lines.push(theme.span(Tone::Faint, " None.").into());
    }
    lines
}
