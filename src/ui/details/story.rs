//! Findings, incidents, events and verifications in words. Each thing is said once.

use ratatui::text::{Line, Span};

use crate::{
    fabric::{End, EventKind, FeedEntry, PortIndex, Severity, Via, location::node_name},
    health::{
        Finding, FindingKind, Incident,
        verification::{LinkResult, Verification},
    },
    report::{job, link_history},
    ui::{
        target::KeyTarget,
        theme::Tone,
        view::View,
        widgets::{chart, text},
        words,
    },
    units,
};

/// Why the target was opened, and its findings with their evidence.
pub fn in_full(view: &View, target: &KeyTarget, width: usize) -> Vec<Line<'static>> {
    let findings = view
        .findings_of(target)
        .into_iter()
        .map(|finding| [finding_with_jobs(view, finding, width), evidence(view, finding, width)].concat());
    text::spaced([occasion(view, target, width)].into_iter().chain(findings))
}

/// What led to the target, other than a finding that is open: an event, an incident, a verification.
pub fn occasion(view: &View, target: &KeyTarget, width: usize) -> Vec<Line<'static>> {
    let is_closed = |own: &&Finding| view.unscoped.all_findings().all(|open| open.id != own.id);
    let closed = target.finding.as_ref().filter(is_closed);
    let parts = [
        target.event().map(|entry| event(view, entry, width)),
        target.ended_incident(&view.unscoped).map(|ended| incident(view, ended, width)),
        verification_of(view, target).map(|watched| verification(view, watched, width)),
        closed.map(|closed| text::paragraph(view.theme, Tone::Good, " No longer open: ", &closed.text, width)),
    ];
    text::spaced(parts.into_iter().flatten())
}

/// What a finding is about, within `room`: its link, its node or its hosts.
pub fn subject(view: &View, finding: &Finding, room: usize) -> String {
    let topology = &view.snapshot.topology;
    let port = |end: &End| topology.port_index(end.port_id()?);
    let name = |end: &End, room| match (port(end), topology.node_index(end.guid)) {
        (Some(port), _) => Some(view.port_name(port, room)),
        (None, Some(node)) => Some(view.node_name(node, room)),
        (None, None) => None,
    };
    let named = match &finding.ends[..] {
        _ if finding.hosts.is_some() => finding.hosts.as_ref().map(|hosts| hosts.to_string()),
        [] if finding.affected.is_empty() => Some("the whole fabric".to_owned()),
        [] => None,
        [only] => name(only, room),
        [near, far] if finding.kind != FindingKind::Duplicate => {
            port(near).zip(port(far)).map(|(near, far)| view.link_name(near, Some(far), room))
        }
        [first, ..] => name(first, room.saturating_sub(" and more".len())).map(|name| name + " and more"),
    };
    // Its own words name what is not on the fabric now, or has not been discovered yet.
    let named = named.unwrap_or_else(|| finding.text.split(": ").next().unwrap_or_default().to_owned());
    text::fit(view.theme, &named, room)
}

/// What a finding's sentence says beyond its subject and its summary.
fn further_facts(finding: &Finding) -> String {
    let Some((_, rest)) = finding.text.split_once(finding.summary.as_str()) else { return finding.text.to_string() };
    sentence(rest.trim_start_matches([' ', ',', ';', ':', '.']))
}

/// With a capital and a full stop, unless it begins with a name such as `gpu01`.
fn sentence(words: &str) -> String {
    let first_word = words.split(' ').next().unwrap_or_default();
    let mut rest = words.trim_end_matches('.').chars();
    match rest.next() {
        None => String::new(),
        Some(first) if first_word.chars().all(char::is_alphabetic) => {
            format!("{}{}.", first.to_uppercase(), rest.as_str())
        }
        Some(first) => format!("{first}{}.", rest.as_str()),
    }
}

/// `At leaf12, panel 1/5/2.`: where to stand, for each end whose panel is known.
fn panels(view: &View, finding: &Finding) -> String {
    let topology = &view.snapshot.topology;
    let panel = |end: &End| {
        let port = topology.port_index(end.port_id()?)?;
        Some(format!("{}, panel {}", node_name(topology, topology[port].node), view.location(port).panel?))
    };
    let panels: Vec<String> = finding.ends.iter().filter_map(panel).collect();
    if panels.is_empty() || finding.ends.len() > 2 { String::new() } else { format!("At {}.", panels.join(" and ")) }
}

/// What a row with the subject and the summary leaves unsaid, in at most `rows` lines, and then all of what to do.
/// `with_summary` is for a row that had to cut its summary short.
pub fn explanation(
    view: &View,
    finding: &Finding,
    with_summary: bool,
    width: usize,
    rows: usize,
) -> Vec<Line<'static>> {
    let summary = if with_summary { sentence(&finding.summary) } else { String::new() };
    let mut facts = vec![summary, panels(view, finding), further_facts(finding)];
    facts.retain(|fact| !fact.is_empty());
    let facts = view.retimed(&facts.join(" "));
    let mut lines = Vec::new();
    for (lead, words, rows) in [("      ", facts.as_str(), rows), ("   Do ", finding.advice.as_str(), usize::MAX)] {
        if !words.is_empty() {
            lines.extend(text::excerpt(view.theme, view.theme.span(Tone::Heading, lead), words, width, rows));
        }
    }
    lines
}

pub fn severity(view: &View, finding: &Finding) -> Span<'static> {
    if finding.mute.is_some() { view.theme.span(Tone::Faint, "mute") } else { view.theme.severity(finding.severity) }
}

pub fn tone(finding: &Finding) -> Tone {
    if finding.mute.is_some() || finding.severity == Severity::Info { Tone::Plain } else { finding.severity.into() }
}

/// For a page that already names what the finding is about.
pub fn finding(view: &View, finding: &Finding, width: usize) -> Vec<Line<'static>> {
    let theme = view.theme;
    let lead = theme.span(tone(finding), format!(" {} {}  ", severity(view, finding), finding.kind));
    let summary = format!("{}, since {}", finding.summary, view.time(finding.first_seen));
    let mut lines = text::paragraph(theme, tone(finding), lead, &summary, width);
    lines.extend(explanation(view, finding, false, width, usize::MAX));
    if let Some(mute) = &finding.mute {
        let until = mute.until.map_or("for good".to_owned(), |until| format!("until {}", view.time(until)));
        let words = format!("Muted {until} by {}: {}", mute.user, mute.reason);
        lines.extend(text::paragraph(theme, Tone::Faint, "      ", &words, width));
    }
    lines
}

/// With the jobs that it touches, for which the scheduler is asked while such a page is open.
pub fn finding_with_jobs(view: &View, finding: &Finding, width: usize) -> Vec<Line<'static>> {
    let theme = view.theme;
    let mut lines = self::finding(view, finding, width);
    let places: Vec<_> = finding.places().collect();
    if !places.is_empty()
        && let Some(jobs) = job::on_hosts_at(&view.snapshot, places)
    {
        lines.extend(text::paragraph(theme, Tone::Plain, theme.span(Tone::Heading, " Jobs "), &jobs, width));
    }
    lines
}

pub fn evidence(view: &View, finding: &Finding, width: usize) -> Vec<Line<'static>> {
    let bullet = view.theme.span(Tone::Faint, format!("    {} ", view.theme.glyphs().dot));
    let item = |words: &str| text::paragraph(view.theme, Tone::Plain, bullet.clone(), &view.retimed(words), width);
    finding.evidence.iter().flat_map(|words| item(words)).collect()
}

/// `02:10:04 to 02:14:40`, or one time for what was over within a second.
pub fn period(view: &View, incident: &Incident) -> String {
    let start = view.time(incident.finding.first_seen);
    let Some(closed) = incident.closed else { return format!("{start} to now") };
    let [began, ended] = [incident.finding.first_seen, closed].map(|time| view.zone.to_datetime(time));
    if start == view.time(closed) {
        return start;
    }
    format!("{start} to {}", ended.strftime(if began.date() == ended.date() { "%T" } else { "%b %d %T" }))
}

fn incident(view: &View, incident: &Incident, width: usize) -> Vec<Line<'static>> {
    let title = format!("Earlier: {}, {}", incident.finding.kind, period(view, incident));
    let words = text::paragraph(view.theme, Tone::Plain, " ", &view.retimed(&incident.line()), width);
    [vec![text::heading(view.theme, &title, width)], words, evidence(view, &incident.finding, width)].concat()
}

/// An event in full, with a notice's decoded fields.
pub fn event(view: &View, entry: &FeedEntry, width: usize) -> Vec<Line<'static>> {
    let theme = view.theme;
    let event = &entry.event;
    let mut fields = Vec::new();
    if event.count > 1 {
        let repeats = format!("{} times, from {} to {}", event.count, view.time(entry.first), view.time(event.time));
        fields.push(("repeats", repeats));
    }
    match &event.kind {
        EventKind::Trap(notice) => {
            fields.extend(notice.fields.iter().map(|(label, value)| (label.as_str(), value.to_string())));
            fields.push(("via", if notice.via == Via::Sa { "the SA's Report" } else { "the SM's log" }.to_owned()));
            if let Some(known) = notice.trap.and_then(|number| number.known()) {
                fields.extend([("meaning", known.meaning.to_owned()), ("check", known.check.to_owned())]);
            }
        }
        EventKind::Errors { counter, .. } => {
            fields.extend([("meaning", counter.meaning().to_owned()), ("log line", event.text.to_string())]);
        }
        _ => {}
    }
    let title = format!("Event at {}: {}, {}", view.time(event.time), event.kind.name(), event.severity);
    let mut lines = vec![text::heading(theme, &title, width)];
    let tone = if event.severity == Severity::Info { Tone::Plain } else { event.severity.into() };
    lines.extend(text::paragraph(theme, tone, " ", &words::of_event(view, event), width));
    let label_width = fields.iter().map(|(label, _)| text::width(label)).max().unwrap_or(0);
    for (label, value) in fields {
        let lead = theme.span(Tone::Faint, format!(" {}  ", text::pad_right(label, label_width)));
        lines.extend(text::paragraph(theme, Tone::Plain, lead, &value, width));
    }
    lines
}

pub fn event_row(view: &View, entry: &FeedEntry, width: usize) -> Vec<Line<'static>> {
    let event = &entry.event;
    let severity = view.theme.severity(event.severity);
    let lead = Span::styled(format!(" {} {severity} ", view.time(event.time)), severity.style);
    let repeats = if event.count > 1 { format!(" (x{})", event.count) } else { String::new() };
    text::paragraph(view.theme, Tone::Plain, lead, &(words::of_event(view, event) + &repeats), width)
}

/// The link's episodes and repairs; nothing if there is only the finding that is open.
pub fn history(view: &View, port: PortIndex, width: usize) -> Vec<Line<'static>> {
    let Some(record) = view.unscoped.link_history(port).filter(link_history::has_a_past) else { return Vec::new() };
    let mut lines = vec![text::heading(view.theme, &format!("History: {}", link_history::summary(&record)), width)];
    for entry in link_history::entries(&record) {
        lines.extend(text::paragraph(view.theme, Tone::Plain, " ", &view.retimed(&entry), width));
    }
    lines
}

/// Newest first; nothing if there are none.
pub fn events_of_link(view: &View, port: PortIndex, width: usize) -> Vec<Line<'static>> {
    const MOST: usize = 20;
    let topology = &view.snapshot.topology;
    let ends = topology.link_ends(port).map(|end| topology.id(end));
    let entries = view.snapshot.feed.entries().rev().filter(|entry| ends.clone().any(|end| entry.event.concerns(end)));
    let mut lines: Vec<_> = entries.take(MOST).flat_map(|entry| event_row(view, entry, width)).collect();
    if !lines.is_empty() {
        lines.insert(0, text::heading(view.theme, "Events on this link, newest first", width));
    }
    lines
}

/// The verification under way or last made, if it is of the target's link.
pub fn verification_of<'a>(view: &'a View, target: &KeyTarget) -> Option<&'a Verification> {
    let port = target.end?.port_id()?;
    let verification = view.snapshot.verification.as_deref()?;
    (verification.port == port || verification.peer == Some(port)).then_some(verification)
}

pub fn result_tone(result: LinkResult) -> Tone {
    match result {
        LinkResult::Pass => Tone::Good,
        LinkResult::Fail => Tone::Critical,
        LinkResult::Inconclusive => Tone::Warning,
    }
}

fn verification(view: &View, verification: &Verification, width: usize) -> Vec<Line<'static>> {
    let theme = view.theme;
    let (title, so_far) = if verification.finished { ("Verified", "") } else { ("Verifying; V stops", " so far") };
    let [watched, planned] = [verification.watched, verification.planned].map(units::duration);
    let progress = vec![
        theme.span(result_tone(verification.result), format!(" {}{so_far}  ", verification.result)),
        Span::raw(format!("{} {watched} of {planned}", chart::bar(theme, verification.progress(), 20))),
    ];
    let reasons = verification
        .reasons
        .chunk_by(|a, b| a.remedy == b.remedy)
        .flat_map(|alike| alike.iter().map(|reason| ("Reason", &reason.text)).chain([("Remedy", &alike[0].remedy)]));
    let rows = reasons.chain(verification.report.iter().map(|(label, value)| (label.as_str(), value)));
    let rows = rows.flat_map(|(label, value)| {
        text::paragraph(
            theme,
            Tone::Plain,
            theme.span(Tone::Faint, format!(" {label:<8} ")),
            &view.retimed(value),
            width,
        )
    });
    [text::heading(theme, title, width), Line::from(progress)].into_iter().chain(rows).collect()
}
