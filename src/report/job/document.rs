//! A job's account as JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::{Judged, List, conclusion};
use crate::{
    fabric::Text,
    health::job::{Entry, Onset},
    report::json::{self, JsonIncident, JsonTime},
    wire::{Guid, PortNumber},
};

const FORMAT: u64 = 1;

#[derive(Serialize)]
struct JobDocument<'a> {
    format: u64,
    status: u8,
    standing: Option<&'static str>,
    runs: Vec<Run<'a>>,
}

#[derive(Serialize)]
struct HostsDocument<'a> {
    format: u64,
    #[serde(flatten)]
    account: Run<'a>,
}

#[derive(Serialize)]
struct Run<'a> {
    id: Option<&'a Text>,
    user: Option<&'a Text>,
    state: Option<&'a Text>,
    hosts: String,
    start: JsonTime,
    end: Option<JsonTime>,
    simulated: bool,
    standing: &'static str,
    conclusion: String,
    incidents: Vec<Met<'a>>,
    little_traffic: Vec<Adapter>,
    gaps: Vec<String>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Met<'a> {
    #[serde(flatten)]
    incident: JsonIncident<'a>,
    list: &'static str,
    touched: bool,
    seconds_before_end: Option<i64>,
}

#[derive(Serialize)]
struct Adapter {
    guid: Guid,
    port: PortNumber,
    name: String,
    bytes: u64,
    usual_bytes: u64,
}

pub fn write_json(out: &mut dyn Write, runs: &[Judged], status: u8) -> io::Result<()> {
    let standing = runs.iter().map(|judged| judged.verdict().standing).max().map(|worst| worst.name());
    json::write(out, &JobDocument { format: FORMAT, status, standing, runs: runs.iter().map(run).collect() })
}

/// For `incidents`, whose documents have `incidents` and `gaps` at their top.
pub fn write_hosts_json(out: &mut dyn Write, judged: &Judged) -> io::Result<()> {
    json::write(out, &HostsDocument { format: FORMAT, account: run(judged) })
}

fn run(judged: &Judged) -> Run<'_> {
    let (run, time) = (judged.run.as_ref(), judged.time);
    let mut little_traffic = Vec::new();
    for (account, _) in &judged.subnets {
        let topology = &account.snapshot.topology;
        for laggard in &account.laggards {
            let id = topology.id(laggard.port);
            little_traffic.push(Adapter {
                guid: id.guid,
                port: id.port,
                name: topology.port_title(laggard.port),
                bytes: laggard.bytes as u64,
                usual_bytes: laggard.usual_bytes as u64,
            });
        }
    }
    let seconds_before_end = |entry: &Entry| match entry.onset {
        Onset::Undated | Onset::OnAverage => None,
        Onset::BeforeStart | Onset::At(_) => Some(time.end.duration_since(entry.incident.finding.first_seen).as_secs()),
    };
    let incidents = judged.entries().map(|entry| Met {
        incident: json::incident(&entry.incident),
        list: List::of(entry).into(),
        touched: entry.touched,
        seconds_before_end: seconds_before_end(entry),
    });
    Run {
        id: run.map(|run| &run.id),
        user: run.map(|run| &run.user),
        state: run.and_then(|run| run.state.as_ref()),
        hosts: judged.hosts.to_string(),
        start: JsonTime(time.start),
        end: if time.is_running { None } else { Some(JsonTime(time.end)) },
        simulated: judged.is_simulated(),
        standing: judged.verdict().standing.name(),
        conclusion: conclusion(judged),
        incidents: incidents.collect(),
        little_traffic,
        gaps: judged.gaps(),
        notes: judged.notes(),
    }
}
