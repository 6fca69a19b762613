//! Jobs as a scheduler tells of them: who ran where, and when. A job's name is never asked for.

use std::{fmt, sync::Arc};

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::{
    Text,
    hostlist::{self, Hostlist},
    hosts::without_domain,
};

/// One run of a job. A requeued job has several, and so has an array.
#[derive(Clone, Debug, PartialEq)]
pub struct JobRun {
    /// As people type it: `4711`, `12_3` or `12+1`.
    pub id: Text,
    /// The scheduler's own number, which differs from `id` for a task of an array.
    pub number: Text,
    pub user: Text,
    /// Such as `FAILED`, where the scheduler says.
    pub state: Option<Text>,
    pub start: Timestamp,
    /// `None` while it runs.
    pub end: Option<Timestamp>,
    pub hosts: Hostlist,
}

/// `4711 (alice)`.
impl fmt::Display for JobRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.user)
    }
}

/// Whether `id` is the job that was asked for, or a part of it: `12_3` and `12+1` of `12`, and PBS's `12.server`.
pub fn is_of_job(id: &str, asked: &str) -> bool {
    id.strip_prefix(asked).is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '+', '.', '[']))
}

/// The hosts on which a job runs; of one that has ended, those on which each of its tasks last ran.
pub fn hosts_of(runs: &[JobRun]) -> Option<Hostlist> {
    let is_running = runs.iter().any(|run| run.end.is_none());
    let mut latest = FxHashMap::<&Text, &JobRun>::default();
    for run in runs.iter().filter(|run| run.end.is_none() || !is_running) {
        let known = latest.entry(&run.id).or_insert(run);
        if run.start > known.start {
            *known = run;
        }
    }
    hostlist::fold(latest.values().flat_map(|run| run.hosts.names()).map(Text::as_str)).parse().ok()
}

/// `4711 (alice), 4712 (bob) and 3 more`.
pub fn in_words(runs: &[&JobRun]) -> String {
    const MOST_NAMED: usize = 8;
    let named: Vec<_> = runs.iter().take(MOST_NAMED).map(ToString::to_string).collect();
    match runs.len() {
        0 => "none".into(),
        1..=MOST_NAMED => named.join(", "),
        count => format!("{} and {} more", named.join(", "), count - MOST_NAMED),
    }
}

/// What a run knows of the cluster's jobs.
#[derive(Clone, Debug, Default)]
pub struct Jobs {
    pub listing: Listing,
    /// The id that was last looked up for the screen, with that job's hosts or the reason why there are none.
    pub found: Option<(Text, Result<Hostlist, Text>)>,
    /// Differs after each change.
    pub revision: u64,
}

#[derive(Clone, Debug, Default)]
pub enum Listing {
    #[default]
    NoScheduler,
    /// Nobody wants the jobs, or the answer has yet to come.
    Awaited,
    /// With the reason.
    Failed(Text),
    Known(Arc<JobList>),
}

#[derive(Debug, Default)]
pub struct JobList {
    /// In the natural order of their ids.
    runs: Vec<JobRun>,
    /// Places in `runs`, by [`host_key`].
    by_host: FxHashMap<String, Vec<usize>>,
}

impl JobList {
    pub fn new(mut runs: Vec<JobRun>) -> Self {
        runs.sort_by(|a, b| hostlist::natural_order(&a.id, &b.id));
        let mut by_host = FxHashMap::<_, Vec<_>>::default();
        for (place, run) in runs.iter().enumerate() {
            for host in run.hosts.names() {
                by_host.entry(host_key(host)).or_default().push(place);
            }
        }
        Self { runs, by_host }
    }

    pub fn runs(&self) -> &[JobRun] {
        &self.runs
    }

    /// The places in [`Self::runs`] of those that have or had this host.
    pub fn on_host(&self, host: &str) -> &[usize] {
        self.by_host.get(&host_key(host)).map_or(&[], Vec::as_slice)
    }
}

/// The scheduler and the adapters may differ in letter case, and in whether they give a domain.
fn host_key(host: &str) -> String {
    without_domain(host).to_ascii_lowercase()
}
