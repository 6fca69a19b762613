//! `check --all-subnets`: one check for each subnet that this host is on.

use std::{collections::BTreeMap, sync::Arc};

use super::{Console, Failure, Outcome, Settings, Status};
use crate::{
    health::Snapshot,
    transport::{HostPorts, PortChoice},
    wire::Guid,
    workers::{Fabric, subnet_ports},
};

type Checked = Result<(Arc<Snapshot>, Status), Failure>;

/// `check` reports on the subnet behind one port.
pub fn run(settings: &Settings, console: &Console, mut check: impl FnMut(PortChoice) -> Checked) -> Outcome {
    if settings.baseline.is_some() || !settings.named_plans.is_empty() {
        return Err(Failure::refused(
            "a baseline or a plan is of one subnet; in place of --all-subnets, check each with -C",
        ));
    }
    if !settings.usual_plans.is_empty() {
        console.warn("the config file's plan is left out, since it is of one subnet; check that one with -C");
    }
    let host = match settings.fabric {
        Fabric::Umad => Some(HostPorts::read(&settings.environment.machine.root)),
        _ => None,
    };
    let ports: Vec<_> = host.iter().flat_map(subnet_ports).collect();
    if ports.is_empty() {
        // This is a simulator, or a host on which a plain check explains why no port is usable.
        return check(PortChoice::default()).map(|(_, status)| status);
    }
    let named: Vec<_> = ports.iter().map(|port| (port.name(), port.guid())).collect();
    each_subnet(&named, console, |position| check(ports[position].choice()))
}

fn each_subnet(ports: &[(String, Guid)], console: &Console, mut check: impl FnMut(usize) -> Checked) -> Outcome {
    let mut statuses = BTreeMap::new();
    let mut failures = Vec::new();
    let mut is_covered = vec![false; ports.len()];
    for position in 0..ports.len() {
        if is_covered[position] {
            continue;
        }
        match check(position) {
            Ok((snapshot, status)) => {
                statuses.insert(position, status);
                for (is_covered, &(_, guid)) in is_covered.iter_mut().zip(ports) {
                    if snapshot.topology.port_with_guid(guid).is_some() {
                        *is_covered = true;
                    }
                }
            }
            Err(failure) => failures.push((position, failure)),
        }
    }
    // A port that did not open is no gap if another port led to its subnet.
    for (position, failure) in failures.into_iter().filter(|&(position, _)| !is_covered[position]) {
        console.warn(format_args!("{}: {}", ports[position].0, failure.message));
        statuses.insert(position, failure.status);
    }
    // The last report alone could pass for the verdict on all of them.
    if statuses.len() > 1 {
        let each: Vec<_> =
            statuses.iter().map(|(&position, &status)| format!("{} {}", ports[position].0, status as u8)).collect();
        console.warn(format_args!("status by subnet: {}", each.join(", ")));
    }
    Ok(Status::worst(&statuses.into_values().collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fabric::Observation, sim};

    /// The first two ports are on one subnet, and the third on another. Gives the status and the ports checked.
    fn check(outcomes: [Result<Status, Status>; 3]) -> (Status, Vec<usize>) {
        let topology = sim::fat_tree(2).unwrap();
        let [first, second] = ["host0001", "host0002"].map(|host| topology[topology.find_node(host).unwrap()].guid);
        let ports = [first, second, Guid(7)].map(|guid| (guid.to_string(), guid));
        let mut checked = Vec::new();
        let status = each_subnet(&ports, &Console::standard(), |position| {
            checked.push(position);
            let topology = if position < 2 { topology.clone() } else { Default::default() };
            let status = outcomes[position].map_err(|status| Failure { status, message: String::new() })?;
            Ok((Arc::new(Snapshot::from(Observation { topology, ..Observation::default() })), status))
        });
        (status.unwrap(), checked)
    }

    #[test]
    fn each_subnet_is_checked_once_and_the_worst_status_wins() {
        use Status::{Done, Found, Refused, Unreadable};
        assert_eq!(check([Ok(Done), Ok(Done), Ok(Found)]), (Found, vec![0, 2]));
        assert_eq!(check([Ok(Found), Ok(Done), Err(Unreadable)]), (Found, vec![0, 2]));
        assert_eq!(check([Ok(Done), Ok(Done), Err(Unreadable)]), (Unreadable, vec![0, 2]));
        assert_eq!(check([Err(Unreadable), Ok(Done), Err(Refused)]), (Done, vec![0, 1, 2]));
        assert_eq!(check([Err(Refused); 3]).0, Refused);
    }
}
