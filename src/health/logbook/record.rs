//! One link's episodes, repairs and modules.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    fabric::{Location, Observation, PortId, Text, location::LINK_MARK},
    health::{
        Finding, FindingKind, Trait,
        time::{after, between},
    },
};

/// Episodes within this time make a repeat offender.
pub const WEEK: Duration = Duration::from_hours(7 * 24);
/// A fault that comes later than this after a repair is a new one, and the repair has held.
pub const RELAPSE: Duration = Duration::from_hours(30 * 24);
/// A link may be marked as repaired a little before it is seen to be well.
const MENDING: Duration = Duration::from_mins(15);
/// A module that is read in every sweep must not change the logbook each time.
const READ_AGAIN: Duration = Duration::from_hours(1);
const MOST_REPAIRS: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LinkRecord {
    pub ends: Vec<LoggedEnd>,
    /// Oldest first. No two overlap.
    pub episodes: Vec<Episode>,
    /// Oldest first.
    pub repairs: Vec<LoggedRepair>,
}

/// A time for which a link was bad, slow or down with no benign cause.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    pub kind: FindingKind,
    pub from: Timestamp,
    pub to: Timestamp,
    /// Its finding is open, and `to` is the latest look. Such an episode is shown, and stored only once it has ended.
    #[serde(skip)]
    pub is_open: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedRepair {
    pub time: Timestamp,
    pub user: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedEnd {
    pub port: PortId,
    /// With its panel label, for when the port is no longer on the fabric.
    pub name: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub module: Option<LoggedModule>,
    /// The module before that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_module: Option<LoggedModule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedModule {
    pub vendor: Text,
    pub part: Text,
    pub serial: Text,
    pub first_read: Timestamp,
    pub last_read: Timestamp,
}

impl Episode {
    pub fn new(finding: &Finding, to: Timestamp) -> Self {
        Self { kind: finding.kind, from: finding.first_seen, to: to.max(finding.first_seen), is_open: false }
    }

    pub fn length(&self) -> Duration {
        between(self.from, self.to)
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.from == other.from || self.from < other.to && other.from < self.to
    }
}

impl LoggedRepair {
    /// Whether a fault that began at `time` says that this repair did not hold.
    pub fn is_undone_at(&self, time: Timestamp) -> bool {
        self.time < time && between(self.time, time) <= RELAPSE
    }
}

impl LinkRecord {
    pub fn new(ports: &[PortId], observed: &Observation) -> Self {
        let end = |&port: &PortId| {
            let name = format!("{}/{}", port.guid, port.port).into();
            let mut end = LoggedEnd { port, name, module: None, former_module: None };
            end.module = end.newer_module(observed);
            end
        };
        let mut record = Self { ends: ports.iter().map(end).collect(), ..Self::default() };
        record.rename(observed);
        record
    }

    /// Gives its ends the names that they have today.
    pub fn rename(&mut self, observed: &Observation) {
        for end in &mut self.ends {
            if let Some(port) = observed.topology.port_index(end.port) {
                end.name = Location::of(&observed.topology, port).in_full().into();
            }
        }
    }

    pub fn ports(&self) -> Vec<PortId> {
        self.ends.iter().map(|end| end.port).collect()
    }

    pub fn name(&self) -> String {
        self.ends.iter().map(|end| end.name.as_str()).collect::<Vec<_>>().join(&format!(" {LINK_MARK} "))
    }

    /// Accounts that overlap are one episode, of the kind that explains the others.
    pub fn add_episode(&mut self, mut episode: Episode) {
        let start = self.episodes.partition_point(|known| known.to < episode.from);
        let end = self.episodes.partition_point(|known| known.from <= episode.to).max(start);
        let given = episode;
        for known in self.episodes.extract_if(start..end, |known| known.overlaps(&given)) {
            if !episode.kind.symptoms().contains(&known.kind) {
                episode.kind = known.kind;
            }
            episode.from = episode.from.min(known.from);
            episode.to = episode.to.max(known.to);
        }
        let place = self.episodes.partition_point(|known| known.from < episode.from);
        self.episodes.insert(place, episode);
    }

    pub fn add_repair(&mut self, repair: LoggedRepair) {
        if let Err(place) = self.repairs.binary_search_by_key(&repair.time, |known| known.time) {
            self.repairs.insert(place, repair);
            self.repairs.drain(..self.repairs.len().saturating_sub(MOST_REPAIRS));
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for &episode in &other.episodes {
            self.add_episode(episode);
        }
        for repair in &other.repairs {
            self.add_repair(repair.clone());
        }
        for end in &mut self.ends {
            let Some(same) = other.ends.iter().find(|same| same.port == end.port) else { continue };
            let all = [end.former_module.take(), end.module.take(), same.former_module.clone(), same.module.clone()];
            let mut modules: Vec<_> = all.into_iter().flatten().collect();
            modules.sort_by_key(|module| module.last_read);
            for module in modules {
                end.set_module(module);
            }
        }
    }

    /// How many episodes like a finding had ended in the week before it began. A mere drop is not like a bad signal.
    pub fn episodes_before(&self, finding: &Finding) -> usize {
        let began = finding.first_seen;
        let is_like = |episode: &&Episode| episode.kind.is(Trait::BadSignal) || !finding.kind.is(Trait::BadSignal);
        let like = self.episodes.iter().filter(is_like);
        like.filter(|episode| episode.from < began && episode.to <= began && began <= after(episode.to, WEEK)).count()
    }

    /// The episodes of the week up to `now`, if they are several and no repair has followed them.
    pub fn repeats(&self, now: Timestamp) -> Option<&[Episode]> {
        let recent = &self.episodes[self.episodes.partition_point(|episode| after(episode.to, WEEK) < now)..];
        let latest = recent.last()?;
        let is_repaired = !latest.is_open && self.repairs.last().is_some_and(|repair| repair.time >= latest.from);
        if recent.len() < 2 || is_repaired { None } else { Some(recent) }
    }

    /// A repair has not held if a fault came soon after it, or went on through it. A link may stay down until it is enabled.
    pub fn has_held(&self, repair: &LoggedRepair) -> bool {
        !self.episodes.iter().any(|episode| {
            let is_state = matches!(episode.kind, FindingKind::WeakLink | FindingKind::Degraded);
            repair.is_undone_at(episode.from)
                || is_state
                    && episode.from <= repair.time
                    && (episode.is_open || episode.to > after(repair.time, MENDING))
        })
    }

    pub fn failed_repairs(&self) -> usize {
        self.repairs.iter().filter(|repair| !self.has_held(repair)).count()
    }

    pub fn total_length(&self) -> Duration {
        self.episodes.iter().map(Episode::length).fold(Duration::ZERO, Duration::saturating_add)
    }
}

impl LoggedEnd {
    /// The module that was read in this port, if that is news.
    pub(super) fn newer_module(&self, observed: &Observation) -> Option<LoggedModule> {
        let read = observed.physical.port(self.port)?.module.as_ref().filter(|module| !module.serial.is_empty())?;
        if let Some(known) = &self.module
            && read.read
                <= after(known.last_read, if known.serial == read.serial { READ_AGAIN } else { Duration::ZERO })
        {
            return None;
        }
        let (vendor, part, serial) = (read.vendor.clone(), read.part.clone(), read.serial.clone());
        Some(LoggedModule { vendor, part, serial, first_read: read.read, last_read: read.read })
    }

    pub(super) fn set_module(&mut self, mut module: LoggedModule) {
        match self.module.take() {
            Some(known) if known.serial == module.serial => module.first_read = module.first_read.min(known.first_read),
            Some(known) => self.former_module = Some(known),
            None => {}
        }
        self.module = Some(module);
    }
}
