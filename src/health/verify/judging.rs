//! Why a watched link fails, and why it cannot be said to pass.

use std::time::Duration;

use super::{
    end::{WatchedEnd, is_physical},
    link::WatchedLink,
};
use crate::{
    fabric::{Direction, Origin, Planes, ReadStatus, Text},
    health::{
        Snapshot, Thresholds,
        plan::CableState,
        rules::{rates::Comparison, weakness},
        verification::Reason,
    },
    units,
    wire::{Counter, PhysicalState, PortState},
};

const REPLACE: &str = "Reseat and clean both ends, or try another cable; if it fails again, suspect the ports.";

impl WatchedLink {
    /// Of the cables that the plan has in its ports, while it is up.
    fn planned_states(&self, snapshot: &Snapshot) -> Vec<CableState> {
        let state = |end: &WatchedEnd| {
            let port = snapshot.topology.port_index(end.id).filter(|&port| snapshot.topology[port].is_up())?;
            Some(snapshot.plan.as_ref()?.cable_at(port)?.state)
        };
        self.ends.iter().filter_map(state).collect()
    }

    fn planes(&self, snapshot: &Snapshot) -> Option<Planes> {
        snapshot.topology.planes(snapshot.topology.port_index(self.ends[0].id)?)
    }

    /// Behind a lost switch, where it may well be up.
    fn is_out_of_sight(&self, snapshot: &Snapshot) -> bool {
        let topology = &snapshot.topology;
        self.ends.iter().all(|end| topology.node_index(end.id.guid).is_none_or(|node| topology[node].lost.is_some()))
    }

    pub fn failures(&self, snapshot: &Snapshot, thresholds: &Thresholds) -> Vec<Reason> {
        let port = snapshot.topology.port_index(self.ends[0].id).map(|port| &snapshot.topology[port]);
        let is_down =
            port.is_some_and(|port| port.state == PortState::Down && port.physical != PhysicalState::Disabled);
        let mut failures = Vec::new();
        if let Some(node) = &self.lost_node {
            failures.push(reason(format!("{node} is lost"), "Check its power, and the links that lead to it."));
        } else if self.dropped {
            failures.push(reason("The link went down during the watch", REPLACE));
        } else if is_down && !self.is_out_of_sight(snapshot) {
            failures.push(reason(
                "The link is down",
                "Check that the cable is seated at both ends, and that the far end has power.",
            ));
        }
        if failures.is_empty()
            && let Some(planes) = self.planes(snapshot).filter(Planes::is_partly_down)
        {
            failures.push(reason(format!("It is one cable, of which {planes}"), REPLACE));
        }
        if self.planned_states(snapshot).iter().any(|state| !matches!(state, CableState::Right | CableState::Unchecked))
        {
            failures.push(reason("It is not where the plan has it", "Run fabrictop check with this plan."));
        }
        if let Some(Comparison { rate, expected: Some(expected), .. }) = self.comparison() {
            failures.push(reason(format!("It runs at {rate}, not {expected}"), REPLACE));
        }
        for end in &self.ends {
            for (counter, count) in end.physical_errors(thresholds) {
                // One error may be a stray, unless the limit is that there be none.
                let allowed = end.allowance(counter, self.planned, thresholds);
                if allowed.is_some_and(|allowed| allowed == 0.0 || count as f64 > allowed.max(1.0)) {
                    failures.push(reason(format!("{counter} rose by {count} at {}", end.name), REPLACE));
                }
            }
        }
        let mut weaknesses: Vec<_> =
            self.ends.iter().flat_map(|end| end.physical.weaknesses(snapshot, thresholds)).collect();
        weakness::sort(&mut weaknesses);
        let remedy = weaknesses.first().map(|first| weakness::advice(snapshot, first)).unwrap_or_default();
        let text = |it: &weakness::Weakness| format!("At {}, {}", snapshot.topology.port_title(it.port), it.text);
        failures.extend(weaknesses.iter().map(|weakness| reason(text(weakness), &*remedy)));
        failures
    }

    pub fn doubts(&self, snapshot: &Snapshot, watched: Duration, thresholds: &Thresholds) -> Vec<Reason> {
        let mut doubts = Vec::new();
        match snapshot.topology.port_index(self.ends[0].id).map(|port| &snapshot.topology[port]) {
            Some(port) if port.physical == PhysicalState::Disabled => {
                return vec![reason("The port is disabled", "Enable it with ibportstate, then verify again.")];
            }
            Some(port)
                if self.is_out_of_sight(snapshot) || port.changed.is_some_and(|at| at.moment > self.started.moment) =>
            {
                return vec![reason(
                    "The link was out of sight for part of the watch",
                    "Check its switch, then verify again.",
                )];
            }
            Some(port) if port.state != PortState::Active => {
                doubts.push(reason(format!("The link is not active but {}", port.state), "Check the subnet manager."));
            }
            _ => {}
        }
        if self.ends.len() == 1 {
            doubts.push(reason("The far end does not say what it is", "Check the device there, then verify again."));
        } else if self.comparison().is_none() && doubts.is_empty() {
            doubts.push(reason("Neither end gives a known width and speed", "Check them with iblinkinfo."));
        }
        for end in &self.ends {
            doubts.extend(doubts_about(end, &snapshot.origin, watched, thresholds));
        }
        if self.planned_states(snapshot).contains(&CableState::Unchecked) {
            let remedy = "Start rdma-ndd on that host, or give a --node-name-map.";
            doubts.push(reason("An end has no name to compare with the plan", remedy));
        }
        let busiest = Direction::BOTH.into_iter().filter_map(|direction| self.carried(direction)).reduce(f64::max);
        let needed = thresholds.verify_traffic;
        if self.ends.iter().any(|end| end.first_read.is_some() && end.span().is_zero()) && doubts.is_empty() {
            doubts.push(reason("The counters have been read only once", "Watch for longer."));
        } else if self.ends.iter().all(|end| end.physical.counted().is_some()) {
            // The devices count every bit on the wire, so the link needs no traffic.
        } else if busiest.is_some_and(|bytes| bytes == 0.0 || bytes < needed.0 * self.span().as_secs_f64()) {
            let text = format!("The link was idle: it carried less than {}", units::byte_rate(needed));
            doubts.push(reason(text, "Send traffic over it, with ib_write_bw or a job, and verify again."));
        } else if busiest.is_none() && doubts.is_empty() {
            doubts.push(reason(
                "Neither end's data counters can be read",
                "Reset them if they are full: fabrictop reset --all.",
            ));
        }
        doubts
    }
}

fn doubts_about(end: &WatchedEnd, origin: &Origin, watched: Duration, thresholds: &Thresholds) -> Vec<Reason> {
    let name = &end.name;
    if end.latest.status != ReadStatus::Ok || !end.begun.contains(Counter::SymbolErrorCounter) {
        return vec![reason(
            format!("The counters of {name} could not be read"),
            "Check that its node is up and answers perfquery.",
        )];
    }
    let blind =
        end.latest.blind().iter().filter(|&counter| is_physical(counter) || counter == Counter::LinkDownedCounter);
    let remedy =
        format!("Run fabrictop reset {} {}{}, then verify again.", end.id.guid, end.id.port, origin.adapter_flags());
    let mut doubts: Vec<_> =
        blind.map(|counter| reason(format!("{counter} is saturated at {name}"), &*remedy)).collect();
    if end.cleared {
        doubts.push(reason(format!("The counters of {name} were cleared during the watch"), "Verify again."));
    }
    for (counter, count) in end.physical_errors(thresholds) {
        if end.allowance(counter, watched, thresholds).is_some_and(|allowed| count as f64 > allowed) {
            doubts.push(reason(
                format!("{counter} rose by {count} at {name}, which may be a stray"),
                "Watch for longer.",
            ));
        }
    }
    doubts
}

fn reason(text: impl Into<Text>, remedy: impl Into<Text>) -> Reason {
    Reason { text: text.into(), remedy: remedy.into() }
}
