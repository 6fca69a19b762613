//! The congestion that held a job up on average. A recording's findings name only the fabric's worst few cases.

use std::sync::Arc;

use crate::{
    fabric::{
        Observation, Reading,
        hosts::{HostRule, Hosts},
        scope::Scope,
    },
    health::{Finding, Incident, Snapshot, Thresholds, time::between},
};

/// `told` are the findings that the job's account has already.
pub fn between_readings(
    [earlier, later]: &[Observation; 2],
    told: Vec<Finding>,
    rule: &HostRule,
    scope: &Scope,
    thresholds: &Thresholds,
) -> Vec<Incident> {
    let seconds = between(earlier.taken.wall, later.taken.wall).as_secs_f64();
    let mut mean = Snapshot::from(later.clone());
    for (port, _) in later.topology.ports() {
        let before = earlier.topology.port_index(later.topology.id(port)).map(|port| &earlier.readings[port]);
        let reading = &mut mean.readings[port];
        for counter in Reading::RATED {
            let rise = before.and_then(|before| reading.current(counter)?.checked_sub(before.current(counter)?));
            reading.set_rate(counter, rise.map(|rise| rise as f64 / seconds));
        }
    }
    if seconds == 0.0 || !mean.may_be_congested(thresholds) {
        return Vec::new();
    }

    mean.hosts = Arc::new(Hosts::new(&mean.topology, rule));
    mean.findings = Arc::new(told);
    let mut incidents = Vec::new();
    for mut finding in mean.scoped(scope.hostlist()).untold_congestion(thresholds, &[]) {
        finding.first_seen = earlier.taken.wall;
        incidents.push(Incident::new(finding, Some(later.taken.wall)));
    }
    incidents
}
