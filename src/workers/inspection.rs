//! A run that ends by itself: discover, select, sweep, settle, read the registers, remember.

use std::sync::Arc;

use super::{Breadth, CollectError, Collector, RunPlan, Sweeping, discover, own_host};
use crate::{
    fabric::{LookupError, Moment, Phase, SweepSummary, physical},
    health::{
        DEPARTURE_PAUSE, GROUPING_TIME, LONGEST_DEPARTURE, OwnHost, Snapshot, Thresholds,
        path::{Path, Rails, RailsError},
    },
    wire::Counter,
};

/// On a smaller fabric, a whole second sweep costs too little to do without.
const LARGE_FABRIC_PORTS: usize = 4096;
/// If more than one port in so many needs a second reading, all get one.
const FEW_PORTS_DIVISOR: usize = 8;

pub struct Inspection {
    pub snapshot: Arc<Snapshot>,
    /// The sweeps that were asked for, without those that settling took.
    pub sweeps: Vec<SweepSummary>,
    /// How many ports the second sweep read, if that was not all of them.
    pub read_again: Option<usize>,
    /// The pairs of ports, if the plan's breadth is a path.
    pub rails: Option<Rails>,
    /// Set if the plan's breadth is this host.
    pub own_host: Option<OwnHost>,
}

/// Carries the plan out. `progress` hears how far the reading of the modules has come.
pub fn inspect(plan: &RunPlan, progress: impl FnMut(physical::Extent)) -> Result<Inspection, CollectError> {
    if let Breadth::OwnHost { expected_ports, expected_rate } = plan.breadth {
        let (snapshot, host) = own_host::inspect(plan, expected_ports, expected_rate)?;
        return Ok(Inspection {
            sweeps: snapshot.sweep.into_iter().collect(),
            snapshot,
            read_again: None,
            rails: None,
            own_host: Some(host),
        });
    }
    carry_out(discover(plan)?, plan, progress)
}

/// All of [`inspect`] that follows discovery, for a command that has something of its own to do first.
pub fn carry_out(
    mut collector: Collector,
    plan: &RunPlan,
    progress: impl FnMut(physical::Extent),
) -> Result<Inspection, CollectError> {
    let mut rails = None;
    match &plan.breadth {
        Breadth::ScopeAndBetween => collector.select_between_hosts(plan),
        Breadth::Path { from, to } => {
            let rails = rails.insert(find_rails(&collector.snapshot(), from, to)?);
            collector.watch_path(rails)?;
            let snapshot = collector.snapshot();
            let is_confirmed = |port| snapshot.has_seen(snapshot.topology.id(port).into());
            if !Path::ports_to_read(&snapshot, rails)
                .into_iter()
                .filter(|&port| snapshot.topology[port].is_up())
                .all(is_confirmed)
            {
                // A route takes a detour, over links that are only remembered.
                drop(collector);
                return inspect(&RunPlan { starts_from_memory: false, ..plan.clone() }, progress);
            }
        }
        Breadth::Everything | Breadth::Scope | Breadth::Link(_) | Breadth::OwnHost { .. } => {}
    }

    let mut sweeps = Vec::new();
    if let Sweeping::Sweeps(count) | Sweeping::UntilSettled(count) = plan.sweeping {
        for _ in 0..count {
            sweeps.push(collector.sweep()?);
        }
    }
    let mut read_again = None;
    if let (Sweeping::AsNeeded, Some(judging)) = (plan.sweeping, &plan.judging) {
        sweeps.push(collector.sweep()?);
        read_again = sweep_again(&mut collector, &judging.thresholds, &mut sweeps)?;
    }
    if let Sweeping::UntilSettled(_) | Sweeping::AsNeeded = plan.sweeping {
        settle(&mut collector)?;
    }
    if !sweeps.is_empty() {
        collector.check_settings()?;
        collector.read_registers(progress)?;
    }
    if let Some(rails) = &rails {
        // The SM may have rerouted meanwhile.
        collector.watch_path(rails)?;
    }

    if plan.judging.as_ref().is_some_and(|judging| judging.tells_unreported) {
        collector.tell_unreported();
    }
    let snapshot = collector.snapshot();
    collector.remember();
    Ok(Inspection { snapshot, sweeps, read_again, rails, own_host: None })
}

/// Makes the second sweep. Gives the number of ports that it read, if that was not all of them.
fn sweep_again(
    collector: &mut Collector,
    thresholds: &Thresholds,
    sweeps: &mut Vec<SweepSummary>,
) -> Result<Option<usize>, CollectError> {
    let first = collector.snapshot();
    let (ports, all) = (first.ports_to_read_again(thresholds), first.topology.ports().count());
    if all >= LARGE_FABRIC_PORTS && ports.len() <= all / FEW_PORTS_DIVISOR {
        if !ports.is_empty() {
            sweeps.push(collector.sweep_only(&ports)?);
        }
        // Congestion is judged against all the other ports.
        if !collector.snapshot().may_be_congested(thresholds) {
            return Ok(Some(ports.len()));
        }
    }
    sweeps.push(collector.sweep()?);
    Ok(None)
}

/// Reads on where what the last sweep saw cannot be judged yet.
pub fn settle(collector: &mut Collector) -> Result<(), CollectError> {
    let snapshot = collector.snapshot();
    let last_rises = snapshot.history.sweeps().next_back().map_or(&[][..], |sweep| &sweep.rises);
    if last_rises.iter().any(|rise| rise.counter == Counter::LinkDownedCounter) {
        // Whether that drop was a host's restart shows in the next reading.
        collector.sweep()?;
    }
    if collector.snapshot().ports().any(|(_, port)| port.changed.is_some_and(|at| at.moment > Moment::START)) {
        // A link that has only just gone down is not yet a finding.
        collector.run_for(2 * GROUPING_TIME)?;
        // Hosts that go together become one once no more of them go.
        let end = collector.snapshot().taken.moment + LONGEST_DEPARTURE;
        collector.run_until(end, |collector| {
            let snapshot = collector.snapshot();
            let mut losses = snapshot.topology.nodes().filter_map(|(_, node)| node.lost);
            losses
                .any(|lost| lost.moment > Moment::START && snapshot.taken.since(lost) < DEPARTURE_PAUSE + GROUPING_TIME)
        })?;
    }
    collector.follow_congestion()
}

fn find_rails(snapshot: &Snapshot, from: &str, to: &str) -> Result<Rails, CollectError> {
    let error = match Rails::find(snapshot, from, to) {
        Ok(rails) => return Ok(rails),
        Err(error) => error,
    };
    if snapshot.phase == Phase::LocalPortDown {
        return Err(CollectError::Unseen(format!("{} is down; check its cable", snapshot.origin.device)));
    }
    match error {
        RailsError::Lookup(LookupError::NoNode(_)) => Err(CollectError::of_unknown_name(error, snapshot)),
        _ => Err(CollectError::Refused(error.to_string())),
    }
}
