//! Spares a run about a few links the discovery of the whole fabric, where the earlier look says where they are.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Breadth, CollectError, Collector, RunPlan, start};
use crate::{
    fabric::{Observation, PortIndex, Severity, Topology, hosts::Hosts, location, scope::ScopeCache},
    health::{
        Finding, Snapshot, Trait,
        path::{Path, Rails},
    },
};

/// Our own node and its switch, by which the earlier look is chosen.
const FIRST_NODES: usize = 2;

/// Starts a run, and discovers as much of the fabric as its plan needs.
pub fn discover(plan: &RunPlan) -> Result<Collector, CollectError> {
    let mut collector = start(plan)?;
    let is_of_a_part = plan.nodes.is_some() || matches!(plan.breadth, Breadth::Link(_) | Breadth::Path { .. });
    // A comparison of the cabling is a question about the whole fabric.
    let compares = !plan.cabling.is_empty() || collector.snapshot().baseline.is_some();
    if plan.starts_from_memory && is_of_a_part && !compares {
        collector.discover_up_to(FIRST_NODES)?;
        if let Some(earlier) = &collector.snapshot().earlier
            && let Some(wanted) = wanted_ports(plan, &earlier.topology)
            && !needs_whole_discovery(&collector.unscoped_findings(), &earlier.topology, &wanted)
        {
            collector.follow_memory(&earlier.topology, &wanted);
        }
    }
    collector.discover()?;
    Ok(collector)
}

/// The ports that must be as remembered. `None` if a name is not known, or what it names could be anywhere by now.
fn wanted_ports(plan: &RunPlan, remembered: &Topology) -> Option<Vec<PortIndex>> {
    let (mut own, mut nearby) = (Vec::new(), Vec::new());
    if let Some(nodes) = &plan.nodes {
        let scope = ScopeCache::new(nodes.clone(), plan.host_rule.clone()).get(remembered);
        if !scope.unmatched().is_empty() {
            return None;
        }
        own.extend(scope.ports());
        // Any port of a leaf may have become an uplink.
        nearby.extend(remembered.ports().map(|(port, _)| port).filter(|&port| scope.has_leaf_of(port)));
        if matches!(plan.breadth, Breadth::ScopeAndBetween) {
            nearby.extend(scope.between().ports());
        }
    }
    match &plan.breadth {
        Breadth::Link(name) => own.extend(remembered.link_ends(location::find_port(remembered, name).ok()?)),
        Breadth::Path { from, to } => {
            let hosts = Arc::new(Hosts::new(remembered, &plan.host_rule));
            let then = Snapshot::from(Observation { topology: remembered.clone(), hosts, ..Observation::default() });
            let rails = Rails::find(&then, from, to).ok()?;
            for &end in rails.pairs.as_flattened().iter().chain(&rails.unpaired) {
                own.push(remembered.port_index(end)?);
            }
            nearby.extend(Path::ports_to_read(&then, &rails));
        }
        _ => {}
    }
    if own.iter().any(|&port| remembered.node_of(port).lost.is_some()) {
        return None;
    }
    Some([own, nearby].concat())
}

/// Whether a finding that bears on the `wanted` ports could have ended somewhere else.
fn needs_whole_discovery(findings: &[Finding], remembered: &Topology, wanted: &[PortIndex]) -> bool {
    let nodes: FxHashSet<_> = wanted.iter().map(|&port| remembered.node_of(port).guid).collect();
    let mut of_whole_fabric = findings.iter().filter(|finding| finding.kind.is(Trait::Surveyed));
    of_whole_fabric.any(|it| it.severity == Severity::Critical || it.affected.iter().any(|guid| nodes.contains(guid)))
}
