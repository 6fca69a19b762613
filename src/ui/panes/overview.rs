//! The Overview: the findings, and then as room allows what ended earlier, graphs, ports, links and events.

mod findings;
mod layout;

use std::sync::Arc;

use layout::Claim;
use ratatui::text::Span;
use thousands::Separable;

use super::{events, fabric::map::Map, traffic};
use crate::{
    fabric::{Direction, PortIndex},
    health::{Finding, Incident, logbook::Episode},
    ui::{
        causes::Cause,
        cells::{self, Field},
        details::story,
        graphs,
        marks::Mark,
        page::{Page, RowKey},
        pane::{Pane, Shows},
        place::Place,
        target::KeyTarget,
        theme::Tone,
        view::{Amount, View},
        widgets::{Canvas, Column, Cursor, Motion, Table, text},
    },
};

pub const PANE: Pane = Pane {
    title: "Overview",
    about: "What is wrong now, worst first, and what to do. The other parts appear where there is room.",
    views: &[],
    shows: Shows::FabricAndEvents,
    build: |view| Arc::new(Overview::new(view)),
};

/// A blank line and a heading.
const HEADING_ROWS: usize = 2;

/// The lists, in the order in which the cursor passes through them.
#[derive(Clone, Copy, PartialEq)]
enum List {
    Findings,
    Earlier,
    Rising,
    Busiest,
    Events,
}

const LISTS: [List; 5] = [List::Findings, List::Earlier, List::Rising, List::Busiest, List::Events];

/// What stands across the screen below the findings.
#[derive(Clone, Copy, PartialEq)]
enum Band {
    Graphs,
    One(List),
    Pair(List, List),
    EventsAndMap,
}

struct Overview {
    /// Places in the snapshot's lists. The scope's own findings come first, and muted ones last.
    findings: Vec<usize>,
    incidents: Vec<usize>,
    /// The links with several episodes this week and no repair since, each with those. They head the list Earlier.
    offenders: Vec<(PortIndex, Vec<Episode>)>,
    rising: Vec<PortIndex>,
    busiest: Vec<PortIndex>,
    /// Newest first.
    causes: Vec<Cause>,
    map: Map,
}

impl Overview {
    fn new(view: &View) -> Self {
        let snapshot = &view.snapshot;
        let admits = |finding: &Finding| view.filter.admits_finding(&snapshot.topology, finding);
        let mut findings: Vec<_> = snapshot.all_findings().enumerate().filter(|(_, it)| admits(it)).collect();
        findings.sort_by_key(|(_, finding)| finding.mute.is_some());
        let findings = findings.into_iter().map(|(at, _)| at).collect();
        let incidents = (0..snapshot.incidents.len()).filter(|&at| admits(&snapshot.incidents[at].finding)).collect();

        let rate = |port: PortIndex| view.rise_rate(port, view.watched());
        let mut rising: Vec<PortIndex> = view.recent.rises.keys().copied().collect();
        rising.retain(|&port| {
            rate(port) > 0.0 && snapshot.in_scope(port) && view.filter.admits_port(&snapshot.topology, port)
        });
        rising.sort_by(|&a, &b| rate(b).total_cmp(&rate(a)).then(a.cmp(&b)));

        let mut busiest = traffic::links(view, Field::Use, false);
        busiest.truncate(busiest.partition_point(|&port| view.share_of_capacity(port).is_some()));
        let mut causes = events::causes_in(view, &snapshot.feed);
        causes.reverse();
        Self { findings, incidents, offenders: offenders(view), rising, busiest, causes, map: Map::new(view, false) }
    }

    fn len(&self, list: List) -> usize {
        match list {
            List::Findings => self.findings.len(),
            List::Earlier => self.offenders.len() + self.incidents.len(),
            List::Rising => self.rising.len(),
            List::Busiest => self.busiest.len(),
            List::Events => self.causes.len(),
        }
    }

    /// The page's row at which each list that is not empty begins.
    fn starts(&self) -> Vec<(List, usize)> {
        let mut starts = Vec::new();
        let mut row = 0;
        for list in LISTS.into_iter().filter(|&list| self.len(list) > 0) {
            starts.push((list, row));
            row += self.len(list);
        }
        starts
    }

    /// Which list a row of the page is in, and where.
    fn locate(&self, row: usize) -> Option<(List, usize)> {
        let (list, start) = self.starts().into_iter().rfind(|&(_, start)| start <= row)?;
        (row - start < self.len(list)).then_some((list, row - start))
    }

    fn finding<'a>(&self, view: &'a View, row: usize) -> &'a Finding {
        let (own, at) = (&view.snapshot.findings, self.findings[row]);
        own.get(at).unwrap_or_else(|| &view.snapshot.findings_between[at - own.len()])
    }

    fn incident<'a>(&self, view: &'a View, row: usize) -> &'a Incident {
        &view.snapshot.incidents[self.incidents[row - self.offenders.len()]]
    }

    fn bands(&self, width: usize) -> Vec<Band> {
        let mut bands = vec![Band::One(List::Earlier), Band::Graphs];
        if width >= findings::WIDE {
            bands.extend([Band::Pair(List::Rising, List::Busiest), Band::EventsAndMap]);
        } else {
            bands.extend([List::Rising, List::Busiest, List::Events].map(Band::One));
        }
        bands.retain(|&band| !matches!(band, Band::One(list) if self.len(list) == 0));
        bands
    }

    fn claim(&self, band: Band, height: usize) -> Claim {
        let (least, most) = match band {
            Band::Graphs => (2, (height / 7).max(4)),
            Band::One(List::Earlier) => (1, self.len(List::Earlier).min(height / 5)),
            Band::One(list) => (self.len(list).min(2), self.len(list)),
            Band::Pair(..) => (3, height / 7),
            Band::EventsAndMap => (5, height),
        };
        Claim { least: HEADING_ROWS + least, most: HEADING_ROWS + most.max(least) }
    }

    fn draw_band(&self, view: &View, band: Band, at: Option<(List, usize)>, cursor: &mut Cursor, canvas: &mut Canvas) {
        canvas.blank();
        let half = canvas.width() / 2;
        match band {
            Band::Graphs => {
                let both = [graphs::fabric_traffic(view), graphs::fabric_errors(view)];
                canvas.lines(graphs::row(view, &both, canvas.width(), canvas.height()));
            }
            Band::One(list) => self.draw_list(view, list, at, cursor, canvas),
            Band::Pair(left, right) => {
                // Each stands under the graph of the same thing.
                self.draw_list(view, right, at, cursor, &mut canvas.left(half));
                self.draw_list(view, left, at, cursor, canvas);
            }
            Band::EventsAndMap => {
                let mut map = canvas.left(half);
                map.scrolled(self.map.glance(view, half, map.height()), &mut Cursor::default());
                self.draw_list(view, List::Events, at, cursor, canvas);
            }
        }
    }

    fn draw_list(&self, view: &View, list: List, at: Option<(List, usize)>, cursor: &mut Cursor, canvas: &mut Canvas) {
        let theme = view.theme;
        let selected = at.filter(|(active, _)| *active == list).map(|(_, row)| row);
        let height = canvas.height().saturating_sub(1);
        let rows = match selected {
            Some(row) => cursor.window(row, self.len(list), height),
            None => 0..self.len(list).min(height),
        };
        let title = match list {
            List::Findings | List::Earlier => "Earlier",
            List::Rising => "Errors rising",
            List::Busiest => "Busiest links",
            List::Events => "Latest events",
        };
        let more = match self.len(list) - rows.len() {
            0 => String::new(),
            more => format!("{} more", more.separate_with_commas()),
        };
        canvas.line(text::ruled(theme, vec![theme.span(Tone::Strong, title)], &more, canvas.width()));
        if rows.is_empty() {
            let is_known = !view.recent.span.is_zero() && view.verdict.read.ports > 0;
            canvas.paragraph(Tone::Faint, if is_known { "None." } else { "Not known yet." });
        }
        canvas.keep_margin(1);
        for row in rows {
            let is_selected = selected == Some(row);
            match list {
                List::Earlier if row < self.offenders.len() => {
                    draw_offender(view, &self.offenders[row], is_selected, canvas)
                }
                List::Findings | List::Earlier => draw_incident(view, self.incident(view, row), is_selected, canvas),
                List::Rising => draw_port(view, self.rising[row], rising_columns(view), is_selected, canvas),
                List::Busiest => draw_port(view, self.busiest[row], busiest_columns(view), is_selected, canvas),
                List::Events => {
                    let cause = &self.causes[row];
                    let table = events::table(view, canvas, &self.causes);
                    let highlight = is_selected.then(|| events::highlight(cause));
                    canvas.line(table.row(highlight, |part, width| events::cell(view, cause, part, width)));
                }
            }
        }
    }
}

impl Page for Overview {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let width = canvas.width();
        let height = canvas.height();
        let at = self.locate(cursor.index);
        let bands = self.bands(width);
        let has_cursor = |band: &Band| match (*band, at) {
            (Band::One(list), Some((active, _))) => list == active,
            (Band::Pair(left, right), Some((active, _))) => left == active || right == active,
            (Band::EventsAndMap, Some((active, _))) => active == List::Events,
            _ => false,
        };
        let active_band = bands.iter().position(has_cursor);
        let claims: Vec<Claim> = bands.iter().map(|&band| self.claim(band, height)).collect();

        canvas.line(top_line(view, width));
        let caveats = findings::caveats(view, width);
        if self.findings.is_empty() {
            canvas.lines(findings::why_none(view, width));
        } else {
            let kept = caveats.len().min(2) + active_band.map_or(0, |band| claims[band].least);
            let findings: Vec<&Finding> = (0..self.findings.len()).map(|row| self.finding(view, row)).collect();
            let focus = if let Some((List::Findings, row)) = at { row } else { 0 };
            let wanted = findings::rows_wanted(view, &findings, focus, width, height);
            let rows = wanted.min(canvas.height().saturating_sub(kept));
            let mut part = canvas.top(rows);
            match at {
                Some((List::Findings, row)) => findings::draw(view, &findings, Some(row), cursor, &mut part),
                _ => findings::draw(view, &findings, None, &mut Cursor::default(), &mut part),
            }
        }
        canvas.lines(caveats);
        for (&band, rows) in bands.iter().zip(layout::share(&claims, active_band, canvas.height())) {
            if rows > 0 {
                self.draw_band(view, band, at, cursor, &mut canvas.top(rows));
            }
        }
    }

    fn place(&self) -> Place {
        Place::Overview
    }

    fn rows(&self) -> Option<usize> {
        Some(LISTS.into_iter().map(|list| self.len(list)).sum())
    }

    fn key(&self, view: &View, row: usize) -> Option<RowKey> {
        let topology = &view.snapshot.topology;
        let (list, row) = self.locate(row)?;
        Some(match list {
            List::Findings => RowKey::Finding(self.finding(view, row).id.clone()),
            List::Earlier if row < self.offenders.len() => RowKey::Offender(topology.id(self.offenders[row].0)),
            List::Earlier => {
                let finding = &self.incident(view, row).finding;
                RowKey::Incident(finding.id.clone(), finding.first_seen)
            }
            List::Rising => RowKey::Port(topology.id(self.rising[row])),
            List::Busiest => RowKey::Link(topology.id(self.busiest[row])),
            List::Events => RowKey::Event(self.causes[row].id()),
        })
    }

    fn target(&self, view: &View, row: usize) -> Option<KeyTarget> {
        let topology = &view.snapshot.topology;
        let (list, row) = self.locate(row)?;
        Some(match list {
            List::Findings => KeyTarget::of_finding(self.finding(view, row)),
            List::Earlier if row < self.offenders.len() => KeyTarget::at(topology.id(self.offenders[row].0)),
            List::Earlier => KeyTarget::of_incident(self.incident(view, row)),
            List::Rising => KeyTarget::at(topology.id(self.rising[row])),
            List::Busiest => KeyTarget::at(topology.id(self.busiest[row])),
            List::Events => events::target(&self.causes[row]),
        })
    }

    /// Left and right go from list to list.
    fn step(&self, cursor: &mut Cursor, motion: Motion) {
        let starts = self.starts().into_iter().map(|(_, start)| start);
        let own_start = self.locate(cursor.index).map_or(0, |(_, row)| cursor.index - row);
        match motion {
            Motion::Left => cursor.index = starts.filter(|&start| start < own_start).max().unwrap_or(0),
            Motion::Right => cursor.index = starts.filter(|&start| start > own_start).min().unwrap_or(cursor.index),
            _ => cursor.step(motion, self.rows().unwrap_or(0)),
        }
    }
}

/// The filter, or the earlier look that this run carries on from. Usually it is blank.
fn top_line(view: &View, width: usize) -> Span<'static> {
    let snapshot = &view.snapshot;
    let (tone, words) = match &snapshot.earlier {
        _ if !view.filter.is_empty() => (Tone::Heading, view.query.filter_note()),
        Some(earlier) if !snapshot.shows_remembered() => (Tone::Faint, earlier.describe(snapshot.taken.wall)),
        _ => return Span::default(),
    };
    view.theme.span(tone, text::fit(view.theme, &format!(" {words}"), width))
}

fn rising_columns(view: &View) -> Vec<Column<Field>> {
    [Field::Name, Field::Peer, Field::Rising, Field::Counters].map(|field| cells::column(view, field, None)).into()
}

fn busiest_columns(view: &View) -> Vec<Column<Field>> {
    let column = |field| cells::column(view, field, None);
    let [sent, received] = Direction::BOTH.map(|direction| column(Field::Data(direction)).priority(2));
    vec![
        column(Field::Name),
        column(Field::Peer),
        sent,
        received,
        column(Field::Use),
        column(Field::UseBar).priority(1),
    ]
}

fn draw_port(view: &View, port: PortIndex, columns: Vec<Column<Field>>, is_selected: bool, canvas: &mut Canvas) {
    let highlight = is_selected.then(|| Mark::of_port(view, port).highlight());
    let table = Table::new(canvas, columns);
    canvas.line(table.row(highlight, |field, width| cells::port_cell(view, port, field, Amount::Increase, width)));
}

/// Most episodes first.
fn offenders(view: &View) -> Vec<(PortIndex, Vec<Episode>)> {
    let (topology, now) = (&view.snapshot.topology, view.snapshot.taken.wall);
    let mut offenders = Vec::new();
    for record in view.snapshot.link_histories(&|record| record.repeats(now).is_some()) {
        let port = record.ends.iter().find_map(|end| topology.port_index(end.port));
        if let Some((port, episodes)) = port.zip(record.repeats(now))
            && view.filter.admits_port(topology, port)
        {
            offenders.push((port, episodes.to_vec()));
        }
    }
    offenders.sort_by_key(|(_, episodes)| std::cmp::Reverse((episodes.len(), episodes.last().map(|last| last.to))));
    offenders
}

fn draw_offender(view: &View, (port, episodes): &(PortIndex, Vec<Episode>), is_selected: bool, canvas: &mut Canvas) {
    let Some(last) = episodes.last() else { return };
    let what = format!("last {} at {}", last.kind, view.minute(last.from));
    let words = |width: usize| {
        let room = width.saturating_sub(text::width(&what) + 3).max(width * 3 / 5);
        format!(" {}: {what}", view.link_name(*port, view.snapshot.topology.far_end(*port), room))
    };
    draw_earlier(view, format!("{} times in 7 days", episodes.len()), Tone::Warning, &words, is_selected, canvas);
}

fn draw_incident(view: &View, incident: &Incident, is_selected: bool, canvas: &mut Canvas) {
    let finding = &incident.finding;
    let what = incident.excuse.as_ref().unwrap_or(&finding.summary);
    let words = |width: usize| {
        if what.starts_with(&story::subject(view, finding, width)) {
            return format!(" {}", view.retimed(what));
        }
        let room = width.saturating_sub(text::width(what) + 3).max(width * 3 / 5);
        format!(" {}: {}", story::subject(view, finding, room), view.retimed(what))
    };
    let tone = if incident.excuse.is_some() { Tone::Faint } else { story::tone(finding) };
    draw_earlier(view, story::period(view, incident), tone, &words, is_selected, canvas);
}

/// A row of the list Earlier. `words` is given its room.
fn draw_earlier(
    view: &View,
    when: String,
    tone: Tone,
    words: &dyn Fn(usize) -> String,
    is_selected: bool,
    canvas: &mut Canvas,
) {
    #[derive(Clone, Copy)]
    enum Part {
        When,
        Words,
    }
    let when = format!("{when:<width$}", width = "02:10:04 to 02:14:40".len());
    let columns = vec![Column::number(Part::When, "", when.len()), Column::words(Part::Words, "", 10, canvas.width())];
    let table = Table::new(canvas, columns);
    canvas.line(table.row(is_selected.then_some(tone), |part, width| match part {
        Part::When => view.theme.span(tone, when.clone()),
        Part::Words => Span::raw(words(width)),
    }));
}
