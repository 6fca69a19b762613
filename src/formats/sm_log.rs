//! The lines of an OpenSM log. They may hold keys, so only numbers and node names are ever taken from them.

mod notice;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp, ZonedDateTime, fmt::strtime};
use regex::Regex;

use crate::{
    fabric::Text,
    wire::{
        Counter, Guid, PortNumber,
        link::SmState,
        notice::{Details, Notice},
    },
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub time: Option<Timestamp>,
    pub what: Logged,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Logged {
    Notice {
        notice: Notice,
        stage: Stage,
    },
    /// The performance manager saw one of the twelve error counters, or PortXmitWait, rise by `delta`.
    Errors {
        guid: Guid,
        name: Text,
        port: PortNumber,
        counter: Counter,
        delta: u64,
    },
    /// The performance manager saw error counters, or with `traffic` data counters, cleared by someone else.
    Cleared {
        guid: Guid,
        name: Text,
        port: PortNumber,
        traffic: bool,
    },
    /// This SM entered a state.
    State(SmState),
    SubnetUp,
}

/// A device's trap is logged at both stages if it is forwarded; the SM's own only when reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Received,
    Reporting,
}

#[derive(Debug, Default)]
pub struct Parser {
    /// A trap 257 or 258 that waits for the second line, which names its sender; or the entry that came in its place.
    held: Option<Entry>,
}

impl Parser {
    /// `now` gives the year and the zone, which the log leaves out. Entries come in the log's order.
    pub fn line(&mut self, line: &str, now: &ZonedDateTime) -> Option<Entry> {
        // Mail and web pages turn spaces into no-break ones.
        let line = line.replace(char::is_whitespace, " ");
        let Some((header, text)) = split(&line) else { return self.release() };
        if let Some(refusal) = notice::refusal_line(text) {
            if let Some(notice) = self.held.as_mut().and_then(Entry::awaiting_sender) {
                notice.details = Details::Refused(refusal);
            }
            return self.flush();
        }
        let Some(what) = notice::parse(text).or_else(|| errors(text)).or_else(|| cleared(text)).or_else(|| state(text))
        else {
            return self.release();
        };
        let mut entry = Entry { time: time(header, now), what };
        if self.held.is_some() || entry.awaiting_sender().is_some() { self.held.replace(entry) } else { Some(entry) }
    }

    /// The entry that [`Self::line`] still holds. Call it when the log has no more lines for now.
    pub fn flush(&mut self) -> Option<Entry> {
        self.held.take()
    }

    fn release(&mut self) -> Option<Entry> {
        self.held.take_if(|entry| entry.awaiting_sender().is_none())
    }
}

impl Entry {
    fn awaiting_sender(&mut self) -> Option<&mut Notice> {
        let Logged::Notice { notice, stage: Stage::Received } = &mut self.what else { return None };
        matches!(notice.trap()?.0, 257 | 258).then_some(notice)
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are constants")
}

/// Splits a line into its header and the message after any `log_prefix` and function name.
///
/// A message must open with words that we know: further in, they could be a host's own description.
fn split(line: &str) -> Option<(&str, &str)> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:[^:]*: )??(?:[[:word:]]+: )*?(Re(?:ceived|porting) [A-Za-z]+ Notice|Bad [PQ]_Key:|ERR (?:54|4C)|Entering|SUBNET UP)",
        )
    });
    let (header, message) = match line.split_once(" -> ") {
        Some(parts) => parts,
        // An indented line continues a dump.
        None if line.starts_with(' ') => return None,
        None => ("", line),
    };
    Some((header, message[OPENING.captures(message)?.get(1)?.start()..].trim_end()))
}

/// `Mar 04 09:15:02 120344`, in the latest year that does not put it in the future.
fn time(header: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    /// The SM's clock, or its zone, may be ahead of ours.
    const SLACK: SignedDuration = SignedDuration::from_hours(26);
    let (mut fields, length) = strtime::BrokenDownTime::parse_prefix("%b %e %H:%M:%S", header.trim_start()).ok()?;
    let micros = header.trim_start().get(length..)?.split_whitespace().next().and_then(|word| word.parse().ok());
    fields
        .set_subsec_nanosecond(micros.filter(|micros| (0..1_000_000).contains(micros)).map(|n: i32| n * 1000))
        .ok()?;
    // February 29 can lie eight years back.
    (now.year() - 8..=now.year() + 1).rev().find_map(|year| {
        fields.set_year(Some(year)).ok()?;
        let local = now.time_zone().to_ambiguous_timestamp(fields.to_datetime().ok()?);
        // In the hour that autumn repeats, the nearer reading.
        let readings = [local.earlier().ok()?, local.later().ok()?];
        let time = readings.into_iter().min_by_key(|time| time.duration_since(now.timestamp()).abs())?;
        (time.duration_since(now.timestamp()) <= SLACK).then_some(time)
    })
}

/// Other parts of OpenSM use these codes too, so the whole shape must fit.
fn errors(text: &str) -> Option<Logged> {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^ERR (?:54|4C)3[1-9A-D]: ([[:word:]]+) : ([0-9]+) : node "(.*?)" \(NodeGUID: (0x[[:xdigit:]]+)\) : port ([0-9]+)(?:$| connected to )"#,
        )
    });
    let (_, [counter, delta, name, guid, port]) = SHAPE.captures(text)?.extract();
    let counter = match counter {
        "XmitWait" => Counter::PortXmitWait,
        name => name.parse().ok().filter(|counter: &Counter| counter.log_code().is_some())?,
    };
    let port = PortNumber(port.parse().ok()?);
    Some(Logged::Errors { guid: guid.parse().ok()?, name: name.into(), port, counter, delta: delta.parse().ok()? })
}

fn cleared(text: &str) -> Option<Logged> {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^ERR (?:54|4C)0[AB]: Detected an out of band (error clear on|data counter clear on node) (.*) \((0x[[:xdigit:]]+)\) port ([0-9]+)$",
        )
    });
    let (_, [which, name, guid, port]) = SHAPE.captures(text)?.extract();
    let port = PortNumber(port.parse().ok()?);
    Some(Logged::Cleared { guid: guid.parse().ok()?, name: name.into(), port, traffic: which.starts_with("data") })
}

fn state(text: &str) -> Option<Logged> {
    match text {
        "SUBNET UP" => Some(Logged::SubnetUp),
        _ => text.strip_prefix("Entering ")?.strip_suffix(" state")?.parse().ok().map(Logged::State),
    }
}
