//! What has gone wrong on each link in the last year, and what was done about it.
//!
//! This is a stored format, as JSON: a field may be added with a default, and none may be renamed.

mod forgotten;
mod record;

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use jiff::Timestamp;
pub use record::{Episode, LinkRecord, LoggedEnd, LoggedModule, LoggedRepair, RELAPSE, WEEK};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::forgotten::LostAdapters;
use super::{Finding, FindingKind, Incident, Trait, time::between};
use crate::fabric::{Observation, PortId, Severity, Topology};

pub const YEAR: Duration = Duration::from_hours(366 * 24);
/// They take about 200 kB in a file.
const MOST_EPISODES: usize = 20_000;

/// A host's firmware may run its link slowly for so long, until the driver takes over.
const SLOW_BOOT: Duration = Duration::from_mins(10);

/// A link by its ends, the lesser first.
type Cable = (PortId, Option<PortId>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Logbook {
    #[serde(serialize_with = "as_list", deserialize_with = "from_list")]
    links: BTreeMap<Cable, LinkRecord>,
    lost_adapters: LostAdapters,
}

fn as_list<S: Serializer>(links: &BTreeMap<Cable, LinkRecord>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(links.values())
}

fn from_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<Cable, LinkRecord>, D::Error> {
    let records = Vec::<LinkRecord>::deserialize(deserializer)?.into_iter();
    Ok(records.filter_map(|record| Some((cable(&record.ports())?, record))).collect())
}

fn cable(ports: &[PortId]) -> Option<Cable> {
    match *ports {
        [only] => Some((only, None)),
        [a, b] => Some((a.min(b), Some(a.max(b)))),
        _ => None,
    }
}

impl Finding {
    /// The ends of the one link whose cable this finding speaks against. Empty if it is no such finding.
    pub(super) fn suspect_link(&self) -> Vec<PortId> {
        let ends = match self.kind {
            _ if self.severity == Severity::Info => &[],
            // The planes of one cable go down together.
            FindingKind::LinkDown => &self.ends[..self.ends.len().min(2)],
            kind if self.ends.len() <= 2 && (kind.is(Trait::BadSignal) || kind == FindingKind::Degraded) => {
                &self.ends[..]
            }
            _ => &[],
        };
        ends.iter().map(|end| end.port_id()).collect::<Option<_>>().unwrap_or_default()
    }
}

impl Logbook {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn records(&self) -> impl Iterator<Item = &LinkRecord> {
        self.links.values()
    }

    pub fn into_records(self) -> impl Iterator<Item = LinkRecord> {
        self.links.into_values()
    }

    pub fn insert(&mut self, record: LinkRecord) {
        if let Some(cable) = cable(&record.ports()) {
            self.links.insert(cable, record);
        }
    }

    pub fn record(&self, ends: &[PortId]) -> Option<&LinkRecord> {
        self.links.get(&cable(ends)?)
    }

    /// Begins the record of a link if it has none, so that its names and modules are noted while they can be read.
    pub fn open_record(&mut self, ends: &[PortId], observed: &Observation) -> Option<&mut LinkRecord> {
        Some(self.links.entry(cable(ends)?).or_insert_with(|| LinkRecord::new(ends, observed)))
    }

    /// Takes in an incident that has ended. One whose benign cause has shown since is taken out again.
    pub fn add_incident(&mut self, incident: &Incident, observed: &Observation) {
        let (finding, Some(closed)) = (&incident.finding, incident.closed) else { return };
        let ends = finding.suspect_link();
        let episode = Episode::new(finding, closed);
        // A host that was switched off for good says nothing against its cable.
        let is_harmless = incident.is_harmless() || incident.is_still_gone && finding.kind.is(Trait::Outage);
        let is_of_boot = finding.kind == FindingKind::Degraded && episode.length() < SLOW_BOOT && !incident.is_repaired;
        if !is_harmless && !is_of_boot {
            if let Some(record) = self.open_record(&ends, observed) {
                record.add_episode(episode);
            }
        } else if let Some(record) = cable(&ends).and_then(|cable| self.links.get_mut(&cable)) {
            record.episodes.retain(|known| (known.kind, known.from) != (episode.kind, episode.from));
        }
    }

    /// A repair of a link that has no record is left out.
    pub fn add_repair(&mut self, ends: &[PortId], repair: LoggedRepair) {
        if let Some(record) = cable(ends).and_then(|cable| self.links.get_mut(&cable)) {
            record.add_repair(repair);
        }
    }

    /// Whether [`Self::note_modules`] would change anything.
    pub fn lacks_modules(&self, observed: &Observation) -> bool {
        !observed.physical.devices.is_empty()
            && self.records().flat_map(|record| &record.ends).any(|end| end.newer_module(observed).is_some())
    }

    pub fn note_modules(&mut self, observed: &Observation) {
        for end in self.links.values_mut().flat_map(|record| &mut record.ends) {
            if let Some(module) = end.newer_module(observed) {
                end.set_module(module);
            }
        }
    }

    /// Whether [`Self::note_lost_adapters`] would change anything.
    pub fn lacks_lost_adapters(&self, topology: &Topology) -> bool {
        self.lost_adapters.differ_from(topology)
    }

    pub fn note_lost_adapters(&mut self, topology: &Topology, now: Timestamp) {
        self.lost_adapters.follow(topology, now);
    }

    /// Puts back the adapters that `topology` has forgotten, as lost ones, so that their hosts can be named.
    pub fn recall_lost_adapters(&self, topology: &mut Topology) {
        self.lost_adapters.add_to(topology);
    }

    /// Adds what another observer has logged.
    pub fn merge(&mut self, older: &Self) {
        for (cable, record) in &older.links {
            self.links.entry(*cable).and_modify(|known| known.merge(record)).or_insert_with(|| record.clone());
        }
        self.lost_adapters.merge(&older.lost_adapters);
    }

    /// Drops what is too old, and the records that are left empty, unless one of `open` is about their link.
    /// Of too many episodes the mild ones go first, and of those the oldest.
    pub fn expire<'a>(&mut self, now: Timestamp, kept_for: Duration, open: impl Iterator<Item = &'a Finding>) {
        let worth = |episode: &Episode| (episode.kind.is(Trait::BadSignal), episode.to);
        let mut all: Vec<_> = self.records().flat_map(|record| &record.episodes).map(worth).collect();
        let mut too_little = None;
        if all.len() > MOST_EPISODES {
            too_little = Some(*all.select_nth_unstable_by_key(MOST_EPISODES, |&worth| Reverse(worth)).1);
        }
        let suspects: Vec<_> = open.filter_map(|finding| cable(&finding.suspect_link())).collect();
        self.links.retain(|cable, record| {
            record.episodes.retain(|it| between(it.to, now) < kept_for && Some(worth(it)) > too_little);
            record.repairs.retain(|repair| between(repair.time, now) < kept_for);
            !record.episodes.is_empty() || suspects.contains(cable)
        });
        self.lost_adapters.expire(now, kept_for);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Guid, PortNumber};

    #[test]
    fn a_full_logbook_keeps_the_bad_links_and_the_latest_drops_for_a_year() {
        let at = |minute: usize| Timestamp::UNIX_EPOCH + Duration::from_mins(minute as u64);
        let mut logbook = Logbook::default();
        for minute in 0..MOST_EPISODES + 100 {
            let port = PortId { guid: Guid(minute as u64), port: PortNumber(1) };
            let kind = if minute == 0 { FindingKind::BadLink } else { FindingKind::LinkDown };
            let episode = Episode { kind, from: at(minute), to: at(minute), is_open: false };
            logbook.open_record(&[port], &Observation::default()).unwrap().add_episode(episode);
        }
        logbook.expire(at(MOST_EPISODES + 100), YEAR, [].into_iter());
        let starts: Vec<_> = logbook.records().map(|record| record.episodes[0].from).collect();
        assert_eq!((starts.len(), starts[0], starts[1]), (MOST_EPISODES, at(0), at(101)));
        logbook.expire(at(MOST_EPISODES + 98) + YEAR, YEAR, [].into_iter());
        assert_eq!(logbook.records().count(), 1);
    }
}
