//! The Events pane: the feed, newest last, with a row for each cause.

use std::sync::Arc;

use ratatui::text::Span;

use crate::{
    fabric::{Feed, FeedEntry, Severity, Subscription},
    ui::{
        causes::{self, Cause, Topic},
        details::story,
        page::{Page, RowKey},
        pane::{Pane, Shows},
        place::Place,
        target::KeyTarget,
        theme::Tone,
        view::View,
        widgets::{Canvas, Column, Cursor, Table, text},
        words,
    },
    units,
    wire::link::SmState,
};

const WARNINGS: &str = "warnings and up";
const CRITICAL: &str = "critical only";

pub const PANE: Pane = Pane {
    title: "Events",
    about: "What happened, newest last. A row with + stands for several events of one cause, and opens into them.",
    views: &["all", WARNINGS, CRITICAL],
    shows: Shows::FabricAndEvents,
    build: |view| Arc::new(Events::of_feed(view)),
};

/// From this height on, the selected row's detail stands below the feed.
const TALL: usize = 36;
const PREVIEW_ROWS: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Time,
    Severity,
    Count,
    Words,
}

pub struct Events {
    causes: Vec<Cause>,
    /// For each line of the list, the cause that it belongs to.
    line_causes: Vec<usize>,
    /// The cause that was opened, if these are its events.
    opened: Option<Cause>,
}

impl Events {
    fn new(causes: Vec<Cause>, opened: Option<Cause>) -> Self {
        let lines = |(row, cause)| std::iter::repeat_n(row, if words::traps(cause).is_empty() { 1 } else { 2 });
        Self { line_causes: causes.iter().enumerate().flat_map(lines).collect(), causes, opened }
    }

    fn of_feed(view: &View) -> Self {
        let least = match view.query.view() {
            WARNINGS => Severity::Warning,
            CRITICAL => Severity::Critical,
            _ => Severity::Info,
        };
        let mut causes = causes_in(view, view.query.held_feed.as_ref().unwrap_or(&view.snapshot.feed));
        causes.retain(|cause| cause.severity() >= least);
        Self::new(causes, None)
    }

    /// The events of one cause, a row each.
    pub fn of_cause(view: &View, entries: &[Arc<FeedEntry>]) -> Self {
        let alone = |entry: &Arc<FeedEntry>| Cause { topic: Topic::Alone(entry.id), entries: vec![entry.clone()] };
        Self::new(entries.iter().map(alone).collect(), causes::gather(view, entries.iter()).pop())
    }

    fn draw_caption(&self, view: &View, canvas: &mut Canvas) {
        let events = units::plural(self.causes.iter().map(|cause| cause.entries.len()).sum(), "event");
        if let Some(cause) = &self.opened {
            let room = canvas.width().saturating_sub(events.len() + 5);
            return canvas.caption(events, [words::of_cause(view, cause, room)]);
        }
        let query = &view.query;
        let feed = &view.snapshot.feed;
        let following = match &query.held_feed {
            None => "following".to_owned(),
            Some(held) => format!("{} waiting, G follows", feed.pushed().saturating_sub(held.pushed())),
        };
        let count = |count: u64, what: &str| {
            if count == 0 { String::new() } else { format!("{} {what}", units::count(count as f64)) }
        };
        let severity = if query.choices().view == 0 { "" } else { query.view() };
        let notes = [
            count(feed.dropped, "dropped"),
            query.filter_note(),
            severity.to_owned(),
            following,
            count(feed.expired, "aged out"),
            sources(view),
        ];
        canvas.caption(events, notes);
    }

    /// A cause with traps among its events has their names on a second line, so that they stay in sight.
    fn draw_rows(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let table = table(view, canvas, &self.causes);
        canvas.line(table.heading());
        let lines = &self.line_causes;
        let room = canvas.room_for(lines.len());
        // First the selected cause's last line is scrolled into sight, then its first.
        cursor.window(lines.partition_point(|&row| row <= cursor.index) - 1, lines.len(), room);
        let shown = cursor.window(lines.partition_point(|&row| row < cursor.index), lines.len(), room);
        if let Some(last) = shown.clone().last() {
            canvas.count_hidden(&(lines[shown.start]..lines[last] + 1), self.causes.len());
        }
        for line in shown {
            let cause = &self.causes[lines[line]];
            if line > 0 && lines[line - 1] == lines[line] {
                let traps = view.theme.span(Tone::Faint, words::traps(cause));
                canvas
                    .line(table.row(None, |part, _| if part == Part::Words { traps.clone() } else { Span::default() }));
            } else {
                let selected = (lines[line] == cursor.index).then(|| highlight(cause));
                canvas.line(table.row(selected, |part, width| cell(view, cause, part, width)));
            }
        }
    }
}

impl Page for Events {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        self.draw_caption(view, canvas);
        let Some(selected) = self.causes.get(cursor.index) else {
            return canvas.paragraph(Tone::Plain, why_empty(view));
        };
        if canvas.height() >= TALL {
            let mut preview = canvas.bottom(PREVIEW_ROWS);
            preview.blank();
            match &selected.entries[..] {
                [only] => preview.lines(story::event(view, only, preview.width())),
                several => {
                    let title = format!("Its {} events, newest first", several.len());
                    preview.line(text::heading(view.theme, &title, preview.width()));
                    preview.lines(several.iter().rev().flat_map(|entry| story::event_row(view, entry, usize::MAX)));
                }
            }
        }
        self.draw_rows(view, cursor, canvas);
    }

    fn place(&self) -> Place {
        if self.opened.is_some() { Place::Cause } else { Place::Events }
    }

    fn rows(&self) -> Option<usize> {
        Some(self.causes.len())
    }

    fn key(&self, _: &View, row: usize) -> Option<RowKey> {
        Some(RowKey::Event(self.causes.get(row)?.id()))
    }

    fn target(&self, _: &View, row: usize) -> Option<KeyTarget> {
        self.causes.get(row).map(target)
    }

    fn home(&self, _: &View) -> usize {
        if self.opened.is_some() { 0 } else { self.causes.len().saturating_sub(1) }
    }
}

/// Of the entries that are in scope and pass the filter.
pub fn causes_in(view: &View, feed: &Feed) -> Vec<Cause> {
    let snapshot = &view.snapshot;
    let is_shown = |entry: &&Arc<FeedEntry>| {
        snapshot.scope.as_ref().is_none_or(|scope| scope.admits_event(&entry.event))
            && view.filter.admits_event(&snapshot.topology, &entry.event)
    };
    let shown: Vec<&Arc<FeedEntry>> = feed.entries().filter(is_shown).collect();
    causes::gather(view, shown.into_iter())
}

pub fn target(cause: &Cause) -> KeyTarget {
    let ends = cause.events().filter_map(causes::end_of);
    let end = ends.clone().find(|end| end.port.is_some()).or(ends.clone().next());
    KeyTarget { end, events: cause.entries.clone(), ..KeyTarget::default() }
}

pub fn highlight(cause: &Cause) -> Tone {
    if cause.severity() == Severity::Info { Tone::Plain } else { cause.severity().into() }
}

fn sources(view: &View) -> String {
    let managers = &view.snapshot.managers;
    let notices = match managers.subscription {
        Subscription::Active => "subscribed",
        Subscription::Waiting => "not subscribed yet",
        Subscription::Off | Subscription::Taken => "no Reports",
    };
    let standbys: Vec<String> =
        managers.standbys.iter().filter(|it| it.state == SmState::Standby).map(|it| it.title()).collect();
    if standbys.is_empty() { notices.to_owned() } else { format!("{notices}; standby SM {}", standbys.join(", ")) }
}

fn why_empty(view: &View) -> &'static str {
    if view.snapshot.feed.entries().len() == 0 {
        "No events yet."
    } else {
        "No event fits the filter, severity and scope."
    }
}

pub fn table(view: &View, canvas: &Canvas, causes: &[Cause]) -> Table<Part> {
    // Only the oldest or the newest can be of another day, and need its date.
    let time = causes.first().into_iter().chain(causes.last()).map(|cause| view.time(cause.time()).len()).max();
    let columns = vec![
        Column::number(Part::Time, "Time", time.unwrap_or(0)),
        Column::words(Part::Severity, "", 4, 4),
        Column::number(Part::Count, "", 4),
        Column::words(Part::Words, "Event", 10, canvas.width()),
    ];
    Table::new(canvas, columns)
}

pub fn cell(view: &View, cause: &Cause, part: Part, width: usize) -> Span<'static> {
    let theme = view.theme;
    let short = |count: u64| if count < 1000 { count.to_string() } else { format!("{}k", (count / 1000).min(99)) };
    match (part, &cause.entries[..]) {
        (Part::Time, _) => theme.span(Tone::Faint, view.time(cause.time())),
        (Part::Severity, _) => theme.severity(cause.severity()),
        (Part::Count, [only]) if only.event.count == 1 => Span::default(),
        (Part::Count, [only]) => theme.span(Tone::Faint, format!("x{}", short(only.event.count))),
        (Part::Count, several) => theme.span(Tone::Accent, format!("+{}", short(several.len() as u64))),
        (Part::Words, _) => Span::raw(words::of_cause(view, cause, width)),
    }
}
