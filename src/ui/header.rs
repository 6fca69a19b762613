//! What stands above every pane: the verdict, what is being watched and how lately, and the tabs.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::text::{Line, Span};
use thousands::Separable;

use super::{
    details::story,
    panes::PANES,
    theme::Tone,
    timeline,
    view::View,
    widgets::{Canvas, text},
};
use crate::{
    fabric::{Moment, Phase, ReadStatus, Subscription, hosts::short_name},
    health::{
        Viewpoint,
        verdict::{Note, Standing, Verdict},
    },
    units,
};

/// A live view has its timeline only on a screen this tall.
const TALL: usize = 36;

/// How the moment shown stands to the present.
pub struct Present {
    pub wall: Timestamp,
    /// How long ago the snapshot arrived.
    pub waited: Duration,
    pub paused: bool,
}

pub fn draw(view: &View, present: &Present, canvas: &mut Canvas) {
    let theme = view.theme;
    let snapshot = &view.snapshot;
    let width = canvas.width();
    canvas.line(first_line(view, present, width));
    if let Some(banner) = banner(view, present) {
        canvas.line(Line::styled(banner, theme.style(Tone::Banner)));
    }
    if let Some(timeline) = &snapshot.timeline
        && (snapshot.viewpoint != Viewpoint::Live || canvas.height() >= TALL)
    {
        canvas.lines(timeline::lines(view, timeline, width));
    }
    for (tone, warning) in warnings(view) {
        canvas.line(theme.span(tone, text::fit(theme, &format!(" {warning}"), width)));
    }
    if snapshot.phase == Phase::HostOnly {
        return;
    }
    let tabs = tabs(view, width);
    let modes = modes(view);
    let beside = joined(view, modes.clone());
    if tabs.width() + beside.width() + 2 <= width {
        return canvas.line(with_right_end(tabs, beside, width));
    }
    let mut line = Line::default();
    for mode in modes {
        if !line.spans.is_empty() && line.width() + mode.width() + 2 > width {
            canvas.line(std::mem::take(&mut line));
        }
        line.spans.extend([Span::raw(" "), mode, Span::raw(" ")]);
    }
    if !line.spans.is_empty() {
        canvas.line(line);
    }
    canvas.line(tabs);
}

fn joined(view: &View, parts: Vec<Span<'static>>) -> Line<'static> {
    let separator = view.theme.span(Tone::Faint, view.theme.glyphs().separator);
    parts.into_iter().flat_map(|part| [separator.clone(), part]).skip(1).collect()
}

fn with_right_end(mut line: Line<'static>, end: Line<'static>, width: usize) -> Line<'static> {
    line.push_span(" ".repeat(width.saturating_sub(line.width() + end.width() + 1).max(1)));
    line.spans.extend(end.spans);
    line
}

/// The verdict, and at the right as much of the context as fits.
fn first_line(view: &View, present: &Present, width: usize) -> Line<'static> {
    let age = age_of_sweep(view, present);
    let verdict = verdict(view, age.is_some_and(|age| is_overdue(view, age)));
    let context = context(view, age);
    let up_to = |most: Detail| {
        joined(view, context.iter().filter(|(detail, _)| *detail <= most).map(|(_, span)| span.clone()).collect())
    };
    let choices = [Detail::Spare, Detail::Size, Detail::Subnet].map(up_to);
    let fitting = choices.into_iter().find(|context| verdict.width() + context.width() + 2 <= width);
    with_right_end(verdict, fitting.unwrap_or_else(|| up_to(Detail::Essential)), width)
}

/// The verdict in words and in colour. Unless a finding is open, it is withheld until the look is fresh and has seen a rise.
fn verdict(view: &View, overdue: bool) -> Line<'static> {
    let theme = view.theme;
    let snapshot = &view.snapshot;
    let Verdict { standing, open, unexcused, .. } = *view.verdict;
    let windows = view.verdict.notes.iter().filter_map(|note| match note {
        Note::Maintenance(_, mute) => mute.until,
        _ => None,
    });
    let maintenance_ends = windows.max();
    let (tone, words) = match snapshot.phase {
        Phase::HostOnly => (Tone::Accent, "THIS HOST".to_owned()),
        _ if open.critical > 0 => (Tone::Critical, format!("{} CRITICAL", open.critical.separate_with_commas())),
        _ if open.warning > 0 => (Tone::Warning, units::plural(open.warning, "warning").to_uppercase()),
        Phase::Discovering => (Tone::Accent, "DISCOVERING".to_owned()),
        _ if overdue => (Tone::Warning, "STALE".to_owned()),
        _ if snapshot.sweep_count == 1 && snapshot.viewpoint == Viewpoint::Past => badge(standing),
        _ if snapshot.sweep_count < 2 => (Tone::Accent, "NO VERDICT YET".to_owned()),
        _ => badge(standing),
    };
    let mut line = Line::from(theme.badge(tone, &words));
    let is_calm = open.critical + open.warning == 0;
    if open.critical > 0 && open.warning > 0 {
        line.push_span(theme.span(Tone::Warning, format!(" {}", units::plural(open.warning, "warning"))));
    } else if is_calm && unexcused > 0 {
        line.push_span(theme.span(Tone::Warning, format!(" {} earlier", unexcused.separate_with_commas())));
    } else if is_calm && open.info > 0 {
        line.push_span(theme.span(Tone::Faint, format!(" {}", units::plural(open.info, "note"))));
    }
    if let Some(end) = maintenance_ends {
        line.push_span(
            theme.span(Tone::Accent, format!("{}maintenance until {}", theme.glyphs().separator, view.minute(end))),
        );
    }
    line
}

fn badge(standing: Standing) -> (Tone, String) {
    let (tone, words) = match standing {
        Standing::Clear => (Tone::Good, "ALL CLEAR"),
        Standing::FirstLook => (Tone::Accent, "FIRST LOOK"),
        Standing::Noted => (Tone::Good, "NO WARNINGS"),
        Standing::Quiet => (Tone::Accent, "QUIET NOW"),
        Standing::Muted => (Tone::Accent, "NOTHING NEW"),
        Standing::PartlyRead => (Tone::Warning, "PARTLY READ"),
        Standing::NothingRead => (Tone::Warning, "NOTHING READ"),
        Standing::Faulty => (Tone::Critical, "FAULTY"),
    };
    (tone, words.to_owned())
}

/// How readily a part of the context is left out.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Detail {
    Essential,
    Subnet,
    Size,
    Spare,
}

/// The adapter, the subnet by its master, its size, and how fresh the picture is.
fn context(view: &View, age: Option<Duration>) -> Vec<(Detail, Span<'static>)> {
    let theme = view.theme;
    let snapshot = &view.snapshot;
    let origin = &snapshot.origin;
    let source =
        if origin.simulated { theme.span(Tone::Heading, "SIMULATED") } else { Span::raw(origin.device.to_string()) };
    let mut parts = vec![(Detail::Essential, source)];
    if snapshot.phase == Phase::HostOnly {
        parts.push((Detail::Essential, Span::raw("this host's adapters alone; no fabric is being read")));
        return parts;
    }
    let nodes = Span::raw(units::plural(view.catalog.nodes_present, "node"));
    if snapshot.phase == Phase::Discovering {
        let queries = units::count(snapshot.discovery.mads as f64);
        let progress = format!("discovering: {queries} queries in {}", units::duration(snapshot.discovery.duration));
        parts.extend([(Detail::Subnet, nodes), (Detail::Essential, Span::raw(progress))]);
        return parts;
    }
    parts.extend([(Detail::Subnet, master(view)), (Detail::Size, nodes)]);
    let Some(sweep) = snapshot.sweep else {
        parts.push((Detail::Essential, Span::raw("first sweep under way")));
        return parts;
    };
    // ibdiagnet's files do not say how long it took.
    if !sweep.duration.is_zero() {
        parts.push((Detail::Spare, Span::raw(format!("sweep {}", units::duration(sweep.duration)))));
    }
    if sweep.unanswered > 0 {
        parts.push((Detail::Essential, theme.span(Tone::Warning, format!("{} unanswered", sweep.unanswered))));
    }
    if let Some(age) = age {
        let read = if view.verdict.gaps.is_empty() { "all read" } else { "read" };
        let ago =
            if age.as_secs() == 0 { "0s".to_owned() } else { units::duration(Duration::from_secs(age.as_secs())) };
        let tone = if is_overdue(view, age) { Tone::Critical } else { Tone::Plain };
        parts.push((Detail::Essential, theme.span(tone, format!("{read} {ago} ago"))));
    }
    parts
}

fn master(view: &View) -> Span<'static> {
    let managers = &view.snapshot.managers;
    match &managers.master {
        Some(master) => {
            let title = master.title();
            let host = if master.place.is_some() { title.split(' ').next().unwrap_or(&title) } else { &title };
            Span::raw(format!("SM {}", text::fit_name(view.theme, short_name(host), 18)))
        }
        None if managers.checked => view.theme.span(Tone::Critical, "no SM"),
        None => view.theme.span(Tone::Faint, "SM ?"),
    }
}

/// `None` where the screen is not meant to show the present.
fn age_of_sweep(view: &View, present: &Present) -> Option<Duration> {
    let snapshot = &view.snapshot;
    let ended = snapshot.sweep?.ended;
    match snapshot.viewpoint {
        _ if present.paused => None,
        Viewpoint::Live => Some(snapshot.taken.moment.since(ended.moment) + present.waited),
        Viewpoint::Following => Some(present.wall.duration_since(ended.wall).try_into().unwrap_or(Duration::ZERO)),
        Viewpoint::Past => None,
    }
}

fn is_overdue(view: &View, age: Duration) -> bool {
    let period = view.snapshot.sweep.map(|sweep| sweep.period).unwrap_or_default();
    age > period.max(view.snapshot.origin.interval).max(Duration::from_secs(2)).saturating_mul(3)
}

/// A line of its own whenever the screen does not show the fabric as it is now.
fn banner(view: &View, present: &Present) -> Option<String> {
    let snapshot = &view.snapshot;
    let age = present.wall.duration_since(snapshot.taken.wall).try_into().unwrap_or(Duration::ZERO);
    // Whole minutes, so that a still screen sends nothing.
    let ago = match age.as_secs() / 60 {
        0 => "under a minute ago".to_owned(),
        minutes => format!("{} ago", units::duration(Duration::from_mins(minutes))),
    };
    let moment = view.date_and_time(snapshot.taken.wall);
    let now = view.zone.to_datetime(present.wall).strftime("%R");
    match snapshot.viewpoint {
        _ if present.paused => Some(format!(" PAUSED at {moment}, {ago}; now {now}. Space resumes")),
        Viewpoint::Past => Some(format!(" THE PAST: {moment}, {ago}; now {now}")),
        Viewpoint::Following | Viewpoint::Live => None,
    }
}

/// Whatever makes this run differ from a plain one. Usually there is nothing.
fn modes(view: &View) -> Vec<Span<'static>> {
    let theme = view.theme;
    let snapshot = &view.snapshot;
    let origin = &snapshot.origin;
    let mut modes = Vec::new();
    let mut note = |words: String| modes.push(theme.span(Tone::Accent, words));
    if let Some(scope) = &snapshot.scope {
        let job = view.query.job.as_ref().map(|id| format!("job {id}: ")).unwrap_or_default();
        note(format!("scope {}", text::fit(theme, &format!("{job}{}", scope.hostlist()), 40)));
    }
    if !origin.other_subnets.is_empty() {
        note(format!("on other subnets: {}", text::fit(theme, &origin.other_subnet_ports(), 30)));
    }
    let muted = view.verdict.open.muted;
    if muted > 0 {
        note(format!("{muted} muted"));
    }
    if origin.read_only && snapshot.viewpoint == Viewpoint::Live {
        note("read-only".to_owned());
    }
    if let Some(sweep) = snapshot.sweep
        && !origin.interval.is_zero()
        && sweep.period.as_secs_f64() > origin.interval.as_secs_f64() * 1.2
    {
        note(format!("interval stretched to {}", units::duration(sweep.period)));
    }
    if let Some(step) = snapshot.timeline.as_ref().and_then(|timeline| timeline.traffic_step) {
        note(format!("traffic thinned: averages over {}", units::duration(step)));
    }
    match &snapshot.verification {
        Some(check) if check.finished => {
            modes.push(theme.span(story::result_tone(check.result), format!("verify: {}", check.result)))
        }
        Some(check) => note(format!("verifying {:.0}%", check.progress() * 100.0)),
        None => {}
    }
    if snapshot.viewpoint == Viewpoint::Following {
        modes.push(theme.span(Tone::Banner, " FOLLOWING A RECORDING "));
    }
    modes
}

fn warnings(view: &View) -> Vec<(Tone, String)> {
    let snapshot = &view.snapshot;
    let managers = &snapshot.managers;
    let mut warnings = Vec::new();
    if snapshot.phase == Phase::LocalPortDown {
        warnings
            .push((Tone::Critical, "Our own link is down: nothing can be read, and every value is stale.".to_owned()));
    } else if managers.checked && managers.master.is_none() {
        // The routes of an SM that has gone stay in the switches.
        let own = snapshot.origin.local_port.and_then(|own| snapshot.topology.port_index(own));
        let effect = if own.is_some_and(|own| snapshot.readings[own].status == ReadStatus::Ok) {
            "no link comes up and no route heals without it"
        } else {
            "counters need the LIDs and routes that it sets"
        };
        warnings.push((Tone::Critical, format!("No subnet manager: {effect}. Start one.")));
    }
    if let Some(earlier) = &snapshot.earlier
        && snapshot.shows_remembered()
    {
        let age = units::duration(earlier.age(snapshot.taken.wall));
        let has_news =
            snapshot.findings.iter().any(|finding| finding.last_seen >= snapshot.taken.wall_at(Moment::START));
        let listed = if has_news { "New errors, and findings" } else { "Findings" };
        warnings.push((Tone::Accent, format!("{listed} as of {age} ago, from {}; looking again now.", earlier.source)));
    }
    if managers.subscription == Subscription::Taken {
        warnings.push((
            Tone::Warning,
            "Reports taken by another program on this port; changes are found by polling.".to_owned(),
        ));
    }
    if snapshot.phase != Phase::Discovering
        && let Some(note) = snapshot.scope.as_ref().and_then(|scope| scope.unmatched_note())
    {
        warnings.push((Tone::Warning, format!("In the scope but {note}")));
    }
    warnings
}

/// Where the titles do not all fit, only the current pane has one.
fn tabs(view: &View, width: usize) -> Line<'static> {
    let theme = view.theme;
    let has_room = PANES.iter().map(|pane| pane.title.len() + " 1  ".len()).sum::<usize>() <= width;
    let mut line = Line::default();
    for (place, pane) in PANES.iter().enumerate() {
        let number = place + 1;
        if place == view.query.pane_number {
            line.push_span(theme.span(Tone::Heading, format!("[{number} {}]", pane.title)));
        } else {
            line.push_span(theme.span(Tone::Accent, format!(" {number} ")));
            if has_room {
                line.push_span(theme.span(Tone::Faint, format!("{} ", pane.title)));
            }
        }
    }
    line
}
