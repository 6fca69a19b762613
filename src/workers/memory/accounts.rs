//! Gathers what is stored, and what a look at the fabric has just shown, for the account of a job.

use std::sync::Arc;

use super::chronicle::{Chronicle, Subnet};
use crate::{
    fabric::{
        Counts, Observation, Phase, SubnetId, SweepSummary, Text, Watched,
        hostlist::{self, Hostlist},
        hosts::{HostRule, Hosts},
        scope::ScopeCache,
    },
    formats::FileError,
    health::{
        Incident, Snapshot, Spells, Thresholds,
        job::{Account, JobTime, Records},
    },
};

/// A look that covers the job's hosts, with its first sweep.
pub type LiveLook<'a> = (&'a Snapshot, SweepSummary);

impl Chronicle {
    /// One for each subnet that has any of the hosts, and at least one.
    pub fn accounts(
        &self,
        hosts: &Hostlist,
        time: JobTime,
        rule: &HostRule,
        thresholds: &Thresholds,
        mut live: Option<LiveLook>,
    ) -> Result<Vec<Account>, FileError> {
        let mut subnets = Vec::new();
        for subnet in &self.subnets {
            let mut records = stored(subnet, time)?;
            records.snapshot.hosts = Arc::new(Hosts::new(&records.snapshot.topology, rule));
            if let Some(live) = live.take_if(|(snapshot, _)| subnet.id.matches(&SubnetId::of(snapshot))) {
                add_live(&mut records, live);
            }
            subnets.push(records);
        }
        if live.is_some() || subnets.is_empty() {
            let mut records = Records {
                snapshot: Snapshot::default(),
                bounds: None,
                incidents: Vec::new(),
                watched: Watched::default(),
            };
            if let Some(live) = live {
                add_live(&mut records, live);
            }
            subnets.insert(0, records);
        }

        let scope_of = |hosts: &Hostlist, records: &Records| {
            ScopeCache::new(hosts.clone(), rule.clone()).get(&records.snapshot.topology)
        };
        let scopes: Vec<_> = subnets.iter().map(|records| scope_of(hosts, records)).collect();
        let is_nowhere = |name: &Text| scopes.iter().all(|scope| scope.lacks(name));
        let first = scopes.iter().position(|scope| !scope.is_empty()).unwrap_or(0);
        let mut accounts = Vec::new();
        for (place, (records, scope)) in subnets.into_iter().zip(&scopes).enumerate() {
            // A host need not be on every subnet. One that is on none is missed by the first.
            let names = hosts.names().iter().filter(|name| !scope.lacks(name) || place == first && is_nowhere(name));
            let Ok(own) = hostlist::fold(names.map(Text::as_str)).parse::<Hostlist>() else { continue };
            let scope = if own.names().len() == hosts.names().len() { scope.clone() } else { scope_of(&own, &records) };
            accounts.push(Account::new(records, scope, time, thresholds));
        }
        Ok(accounts)
    }
}

/// The cabling is that of the job's end where a recording has it: hosts may have been moved or forgotten since.
fn stored(subnet: &Subnet, time: JobTime) -> Result<Records, FileError> {
    let covers_some = |watched: &Watched| watched.0.iter().any(|span| span.start <= time.end && span.end >= time.start);
    let recordings = subnet.recordings.iter().filter(|(_, watched)| covers_some(watched));
    let bounds = match recordings.min_by_key(|(file, _)| file.is_partial) {
        Some((file, _)) => Some(file.bounds(time)?),
        None => None,
    };
    let observed = match &bounds {
        Some(bounds) => bounds.after.clone(),
        None => {
            let readings = subnet.look.counters.clone().unwrap_or_default();
            let topology = subnet.look.topology.clone();
            let mut observed = Observation { topology, readings, phase: Phase::Polling, ..Observation::default() };
            observed.origin.simulated = subnet.id.simulated;
            for (port, _) in subnet.look.topology.ports() {
                observed.readings[port].risen = Counts::default();
            }
            observed
        }
    };
    Ok(Records {
        snapshot: observed.into(),
        bounds,
        incidents: subnet.incidents.clone(),
        watched: subnet.watched.clone(),
    })
}

fn add_live(records: &mut Records, (snapshot, first_sweep): LiveLook) {
    let open = snapshot.all_findings().map(|finding| Incident::new(finding.clone(), None));
    let mut spells = Spells::default();
    for incident in open.chain(snapshot.incidents.iter().cloned()) {
        spells.add(Incident { began_after: records.watched.gap_before(incident.finding.first_seen), ..incident });
    }
    for incident in records.incidents.drain(..) {
        spells.add(incident);
    }
    records.incidents = spells.into_sorted();
    records.watched.merge(Watched(vec![first_sweep.ended.wall..snapshot.taken.wall]));
    records.snapshot = snapshot.clone();
}
