//! The histories of links: one link's in words, and the table of `incidents --by-link`.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    io::{self, Write},
};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    columns,
    json::{self, JsonPlace, JsonTime},
    spreadsheet,
};
use crate::{
    health::{
        FindingKind,
        logbook::{LinkRecord, LoggedEnd, LoggedRepair},
    },
    units,
};

const FORMAT: u64 = 1;
/// Of one link's history in words.
const MOST_ENTRIES: usize = 10;
/// Of one link's repairs, in a row of the table.
const MOST_REPAIRS: usize = 3;

/// `3 episodes, 47m in all; 1 repair, which did not hold`.
pub fn summary(record: &LinkRecord) -> String {
    let episodes = units::plural(record.episodes.len(), "episode");
    let repairs = match (record.repairs.len(), record.failed_repairs()) {
        (0, _) => "no repair".into(),
        (1, 0) => "1 repair, which has held".into(),
        (1, _) => "1 repair, which did not hold".into(),
        (all, 0) => format!("{all} repairs, which have held"),
        (all, failed) => format!("{all} repairs, of which {failed} did not hold"),
    };
    format!("{episodes}, {} in all; {repairs}", units::duration(record.total_length()))
}

/// Whether the history holds more than the finding that is open.
pub fn has_a_past(record: &LinkRecord) -> bool {
    !record.repairs.is_empty() || record.episodes.iter().any(|episode| !episode.is_open)
}

/// A line for each of the latest episodes, repairs and changes of a module, newest first.
pub fn entries(record: &LinkRecord) -> Vec<String> {
    let mut entries = Vec::new();
    for episode in &record.episodes {
        let length = units::duration(episode.length());
        let open = if episode.is_open { " so far" } else { "" };
        entries.push((episode.from, format!("{} for {length}{open}", episode.kind)));
    }
    for repair in &record.repairs {
        let outcome = if record.has_held(repair) { "" } else { "; it did not hold" };
        entries.push((repair.time, format!("repaired by {}{outcome}", repair.user)));
    }
    for end in &record.ends {
        if let (Some(former), Some(module)) = (&end.former_module, &end.module) {
            let words =
                format!("module {} was first read in {}, in place of {}", module.serial, end.name, former.serial);
            entries.push((module.first_read, words));
        }
    }
    entries.sort_by_key(|&(time, _)| Reverse(time));
    let left_out = entries.len().saturating_sub(MOST_ENTRIES);
    let mut lines: Vec<_> =
        entries.iter().take(MOST_ENTRIES).map(|(time, words)| format!("{}: {words}", units::utc(*time))).collect();
    if left_out > 0 {
        lines.push(format!("and {left_out} earlier"));
    }
    lines
}

/// A link with its episodes in the time that was asked about.
pub struct Row {
    record: LinkRecord,
    /// For each repair, whether it held. That is judged by all episodes.
    held: Vec<bool>,
    /// The starts of the first episode and of the last.
    first: Timestamp,
    last: Timestamp,
}

/// Most episodes first, and of those the links whose repairs have failed.
pub fn rows(records: Vec<LinkRecord>, from: Option<Timestamp>, to: Option<Timestamp>) -> Vec<Row> {
    let mut rows = Vec::new();
    for mut record in records {
        let held = record.repairs.iter().map(|repair| record.has_held(repair)).collect();
        record.episodes.retain(|it| (it.is_open || Some(it.to) >= from) && to.is_none_or(|to| it.from <= to));
        if let Some((first, last)) = record.episodes.first().zip(record.episodes.last()) {
            rows.push(Row { first: first.from, last: last.from, record, held });
        }
    }
    rows.sort_by_key(|row| Reverse((row.record.episodes.len(), row.failed_repairs(), row.last)));
    rows
}

impl Row {
    fn repairs(&self) -> impl DoubleEndedIterator<Item = (&LoggedRepair, bool)> {
        self.record.repairs.iter().zip(self.held.iter().copied())
    }

    fn failed_repairs(&self) -> usize {
        self.held.iter().filter(|&&held| !held).count()
    }

    fn is_open(&self) -> bool {
        self.record.episodes.iter().any(|episode| episode.is_open)
    }

    fn kinds(&self) -> BTreeSet<FindingKind> {
        self.record.episodes.iter().map(|episode| episode.kind).collect()
    }

    fn kinds_text(&self) -> String {
        self.kinds().into_iter().map(FindingKind::name).collect::<Vec<_>>().join(", ")
    }

    /// The latest `most`, newest first.
    fn repairs_text(&self, most: usize) -> String {
        let words = |(repair, held): (&LoggedRepair, bool)| {
            format!("{} by {}: {}", repair.time.strftime("%F"), repair.user, if held { "held" } else { "did not hold" })
        };
        let mut repairs: Vec<_> = self.repairs().rev().take(most).map(words).collect();
        if self.held.len() > most {
            repairs.push(format!("{} earlier", self.held.len() - most));
        }
        repairs.join("; ")
    }

    fn cells(&self) -> [String; 8] {
        let modules = self.record.ends.iter().map(|end| end.module.as_ref());
        let mut modules: Vec<_> =
            modules.map(|it| it.map_or("?".into(), |it| format!("{} {}", it.part, it.serial))).collect();
        if self.record.ends.iter().all(|end| end.module.is_none()) {
            modules.clear();
        }
        let [first, last] = [self.first, self.last].map(|time| time.strftime("%F %R").to_string());
        [
            self.record.name(),
            self.record.episodes.len().to_string(),
            units::duration(self.record.total_length()),
            first,
            last,
            self.kinds_text() + if self.is_open() { " (open)" } else { "" },
            self.repairs_text(MOST_REPAIRS),
            modules.join(", "),
        ]
    }
}

pub fn write_table(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    const TITLES: [&str; 8] = ["LINK", "EPISODES", "IN ALL", "FIRST (UTC)", "LAST", "AS", "REPAIRS", "MODULES"];
    columns::write(out, TITLES, &rows.iter().map(Row::cells).collect::<Vec<_>>())?;
    if rows.is_empty() { Ok(()) } else { writeln!(out) }
}

/// `5 episodes on 2 links`.
pub fn tally(rows: &[Row]) -> String {
    match rows.iter().map(|row| row.record.episodes.len()).sum() {
        0 => "No link has had an episode".into(),
        episodes => format!("{} on {}", units::plural(episodes, "episode"), units::plural(rows.len(), "link")),
    }
}

pub fn write_csv(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    const TITLES: &str = "episodes,seconds,first,last,open,kinds,repairs,failed_repairs,repair_log,\
        port,guid,vendor,part,serial,peer_port,peer_guid,peer_vendor,peer_part,peer_serial";
    let mut table = spreadsheet::writer(out);
    table.write_record(TITLES.split(',')).map_err(spreadsheet::io_error)?;
    for row in rows {
        let mut cells = vec![
            row.record.episodes.len().to_string(),
            row.record.total_length().as_secs().to_string(),
            units::utc(row.first),
            units::utc(row.last),
            if row.is_open() { "yes" } else { "no" }.to_owned(),
            row.kinds_text(),
            row.held.len().to_string(),
            row.failed_repairs().to_string(),
            row.repairs_text(usize::MAX),
        ];
        for end in [0, 1] {
            cells.extend(row.record.ends.get(end).map(end_cells).unwrap_or_default());
        }
        let cells = cells.iter().map(|cell| spreadsheet::text(cell).into_owned());
        table.write_record(cells).map_err(spreadsheet::io_error)?;
    }
    table.flush()
}

fn end_cells(end: &LoggedEnd) -> [String; 5] {
    let module = end.module.as_ref().map(|it| [&it.vendor, &it.part, &it.serial].map(ToString::to_string));
    let [vendor, part, serial] = module.unwrap_or_default();
    [end.name.to_string(), end.port.guid.to_string(), vendor, part, serial]
}

#[derive(Serialize)]
struct Document<'a> {
    format: u64,
    links: Vec<JsonLink<'a>>,
}

#[derive(Serialize)]
struct JsonLink<'a> {
    ends: Vec<JsonPlace>,
    link: String,
    episodes: usize,
    seconds: u64,
    first: JsonTime,
    last: JsonTime,
    open: bool,
    kinds: BTreeSet<FindingKind>,
    repairs: Vec<JsonRepair<'a>>,
    /// One for each end.
    modules: Vec<Option<JsonModule<'a>>>,
}

#[derive(Serialize)]
struct JsonRepair<'a> {
    time: JsonTime,
    user: &'a str,
    held: bool,
}

#[derive(Serialize)]
struct JsonModule<'a> {
    vendor: &'a str,
    part: &'a str,
    serial: &'a str,
}

pub fn write_json(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    json::write(out, &Document { format: FORMAT, links: rows.iter().map(json_link).collect() })
}

fn json_link(row: &Row) -> JsonLink<'_> {
    let ends = row.record.ends.iter();
    let modules = ends.clone().map(|end| end.module.as_ref());
    JsonLink {
        ends: ends.map(|end| end.port.into()).collect(),
        link: row.record.name(),
        episodes: row.record.episodes.len(),
        seconds: row.record.total_length().as_secs(),
        first: JsonTime(row.first),
        last: JsonTime(row.last),
        open: row.is_open(),
        kinds: row.kinds(),
        repairs: row.repairs().map(|(it, held)| JsonRepair { time: JsonTime(it.time), user: &it.user, held }).collect(),
        modules: modules
            .map(|it| it.map(|it| JsonModule { vendor: &it.vendor, part: &it.part, serial: &it.serial }))
            .collect(),
    }
}
