//! The line of JSON that the command of `--on-finding` reads.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::events;
use crate::{
    fabric::{FindingId, Origin, Severity, Text},
    health::{Change, FindingChange, FindingKind},
    wire::{Guid, PortNumber},
};

const FORMAT: u32 = 1;

/// How many critical findings a summary names in its own text.
const MOST_NAMED: usize = 3;

#[derive(Serialize)]
struct Message<'a, T> {
    format: u32,
    #[serde(flatten)]
    news: T,
    device: &'a str,
    simulated: bool,
}

#[derive(Serialize)]
struct Single<'a> {
    #[serde(flatten)]
    event: events::Line<'a>,
    /// The severity before this event.
    was: Option<Severity>,
    first_seen: String,
    ends: Vec<End<'a>>,
    hosts: Option<&'a Text>,
    evidence: &'a [Text],
    advice: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    jobs: Option<Vec<Job<'a>>>,
}

#[derive(Serialize)]
struct Job<'a> {
    id: &'a Text,
    user: &'a Text,
}

#[derive(Serialize)]
struct End<'a> {
    guid: Guid,
    port: Option<PortNumber>,
    node: Option<&'a Text>,
    label: Option<&'a Text>,
}

#[derive(Serialize)]
struct Summary<'a> {
    time: String,
    kind: &'static str,
    severity: Severity,
    text: String,
    count: usize,
    findings: Vec<Mention<'a>>,
}

#[derive(Serialize)]
struct Mention<'a> {
    id: &'a FindingId,
    finding: FindingKind,
    severity: Severity,
    open: bool,
    text: &'a Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    jobs: Option<Vec<Job<'a>>>,
}

/// One change in full, or several summed up.
pub fn line(changes: &[FindingChange], origin: &Origin) -> String {
    match changes {
        [only] => with_origin(single(only), origin),
        several => with_origin(summary(several), origin),
    }
}

fn with_origin(news: impl Serialize, origin: &Origin) -> String {
    let message = Message { format: FORMAT, news, device: &origin.device, simulated: origin.simulated };
    serde_json::to_string(&message).expect("every key is a string") + "\n"
}

fn single(news: &FindingChange) -> Single<'_> {
    let finding = &news.finding;
    let ends = finding.ends.iter().zip(&news.ends).map(|(end, names)| End {
        guid: end.guid,
        port: end.port,
        node: names.node.as_ref(),
        label: names.panel.as_ref(),
    });
    Single {
        event: events::Line::of(&news.event),
        was: match news.change {
            Change::Opened => None,
            Change::Regraded(before) => Some(before),
            Change::Closed | Change::Replaced => Some(finding.severity),
        },
        first_seen: events::stamp(finding.first_seen),
        ends: ends.collect(),
        hosts: finding.hosts.as_ref(),
        evidence: &finding.evidence,
        advice: &finding.advice,
        jobs: jobs(news),
    }
}

fn jobs(news: &FindingChange) -> Option<Vec<Job<'_>>> {
    Some(news.jobs.as_ref()?.iter().map(|run| Job { id: &run.id, user: &run.user }).collect())
}

fn summary(changes: &[FindingChange]) -> Summary<'_> {
    let mut counts = BTreeMap::<_, usize>::new();
    let mut findings = Vec::new();
    for news @ FindingChange { change, finding, .. } in changes {
        let verb = match change {
            Change::Opened => "opened",
            Change::Regraded(before) if *before == finding.severity => "got worse",
            Change::Regraded(_) => "changed severity",
            Change::Closed | Change::Replaced => "closed",
        };
        *counts.entry((finding.kind, verb)).or_default() += 1;
        let open = *change != Change::Closed;
        findings.push(Mention {
            id: &finding.id,
            finding: finding.kind,
            severity: finding.severity,
            open,
            text: &finding.text,
            jobs: jobs(news),
        });
    }
    let counts: Vec<_> = counts.iter().map(|((kind, verb), count)| format!("{count} {kind} {verb}")).collect();
    Summary {
        time: events::stamp(changes.iter().map(FindingChange::time).max().unwrap_or_default()),
        kind: "summary",
        severity: changes.iter().map(|news| news.event.severity).max().unwrap_or(Severity::Info),
        text: format!(
            "{}Too many findings to tell one by one: {}. Run fabrictop check.",
            critical_faults(changes),
            counts.join(", ")
        ),
        count: changes.len(),
        findings,
    }
}

/// A sentence that names the first few critical faults, or nothing. It comes first, since pagers cut a long text off.
fn critical_faults(changes: &[FindingChange]) -> String {
    let mut seen = FxHashSet::default();
    let mut named = Vec::new();
    for FindingChange { event, finding, .. } in changes {
        if event.severity == Severity::Critical && seen.insert(&finding.id) && named.len() < MOST_NAMED {
            named.push(format!("{}: {}", finding.kind, finding.text));
        }
    }
    match seen.len() - named.len() {
        _ if named.is_empty() => String::new(),
        0 => format!("Critical: {}. ", named.join(". ")),
        more => format!("Critical: {}. And {more} more. ", named.join(". ")),
    }
}
