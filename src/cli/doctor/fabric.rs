//! The lines about the fabric: discovery, the SM, counters and the subscription.

use crate::{
    cli::Settings,
    fabric::{Event, Phase, PortIndex, ReadStatus, Subscription},
    health::{FindingKind, Snapshot, Verdict, verdict::Gap},
    report::doctor::{Grade, Line},
    units,
    wire::link::SmState,
};

/// Some come once for each node.
const MOST_WARNINGS: usize = 10;

/// From the snapshot after one sweep.
pub fn lines(snapshot: &Snapshot) -> Vec<Line> {
    if snapshot.phase == Phase::LocalPortDown {
        let text = format!("the link of {} is down; check its cable, or use -C and -P", snapshot.origin.device);
        return vec![Line::new(Grade::Failure, "discovery", text)];
    }
    let (mut unexplored, mut unanswered, mut unrouted) = (Vec::new(), Vec::new(), Vec::new());
    for gap in Verdict::of_present(snapshot).gaps {
        match gap {
            Gap::Unexplored(ports) => unexplored = ports,
            // A silent switch is graded by its linked ports, as one that answers is.
            Gap::Unanswered(ports) => {
                unanswered = ports.into_iter().filter(|&port| snapshot.topology[port].is_up()).collect()
            }
            Gap::Unrouted(ports) => unrouted = ports,
            _ => {}
        }
    }
    let mut lines = vec![discovery(snapshot, &unexplored)];
    if !snapshot.origin.other_subnets.is_empty() {
        lines.push(Line::new(Grade::Ok, "subnets", snapshot.origin.to_string()));
    }
    lines.extend([manager(snapshot), counters(snapshot, &unanswered, &unrouted)]);
    lines
}

/// A few that do not answer are the fabric's fault, and `check` reports them. If most do not, the fault is here.
fn grade(answered: usize, silent: usize) -> Grade {
    if answered == 0 || silent > answered {
        Grade::Failure
    } else if silent > 0 {
        Grade::Warning
    } else {
        Grade::Ok
    }
}

fn discovery(snapshot: &Snapshot, silent: &[PortIndex]) -> Line {
    let topology = &snapshot.topology;
    let links = topology.links().count();
    let mut text = format!(
        "{} and {} in {}",
        units::plural(topology.node_count(), "node"),
        units::plural(links, "link"),
        units::duration(snapshot.discovery.duration)
    );
    if let Some(ports) = some_ports(snapshot, silent) {
        text +=
            &format!("; nothing answers behind {ports}. With M_Keys, run on the SM's host or give -y; else raise -t");
    }
    Line::new(grade(links, silent.len()), "discovery", text)
}

fn manager(snapshot: &Snapshot) -> Line {
    let managers = &snapshot.managers;
    let standbys = managers.standbys.iter().filter(|manager| manager.state != SmState::Master).count();
    let standbys = units::plural(standbys, "standby");
    if let Some(conflict) = snapshot.findings.iter().find(|finding| finding.kind == FindingKind::SmConflict) {
        return Line::new(Grade::Warning, "SM", format!("{}; check says what to do", conflict.summary));
    }
    match &managers.master {
        Some(master) => Line::new(Grade::Ok, "SM", format!("the master is {}, with {standbys}", master.title())),
        None => {
            Line::new(Grade::Warning, "SM", "no master answers, so no new link gets a LID; start the subnet manager")
        }
    }
}

fn counters(snapshot: &Snapshot, unanswered: &[PortIndex], unrouted: &[PortIndex]) -> Line {
    let up = snapshot.ports().filter(|(_, port)| port.is_up()).map(|(index, _)| index);
    let read: Vec<_> = up.clone().filter(|&port| snapshot.readings[port].status == ReadStatus::Ok).collect();
    let time = units::duration(snapshot.sweep.unwrap_or_default().duration);
    let mut text = format!("{} read in {time}", units::plural(read.len(), "linked port"));
    let is_left_out = |port| {
        snapshot.readings[port].status == ReadStatus::Skipped && !snapshot.topology.node_of(port).is_aggregation_node()
    };
    if up.clone().any(is_left_out) {
        text += ", a sample of each model";
    }
    if let Some(ports) = some_ports(snapshot, unanswered) {
        text += &format!("; no answer for {ports}. Raise -t, and run with --log to see why");
    }
    if let Some(ports) = some_ports(snapshot, unrouted) {
        text += &format!("; no LID or no route for {ports}. Check the subnet manager");
    }
    // Our own adapter answers even when nothing gets past its cable.
    let own_node = snapshot.origin.local_port.map(|port| port.guid);
    let beyond = read.iter().filter(|&&port| Some(snapshot.topology.node_of(port).guid) != own_node).count();
    Line::new(grade(beyond, unanswered.len() + unrouted.len()), "counters", text)
}

fn some_ports(snapshot: &Snapshot, ports: &[PortIndex]) -> Option<String> {
    let first = snapshot.topology.port_title(*ports.first()?);
    Some(if ports.len() == 1 { first } else { format!("{}, such as {first}", units::plural(ports.len(), "port")) })
}

pub fn subscription(snapshot: &Snapshot, settings: &Settings) -> Line {
    let (grade, text) = match snapshot.managers.subscription {
        Subscription::Active => (Grade::Ok, "the SA accepts our subscription"),
        _ if !settings.notices => (Grade::Ok, "not asked for, because of --no-notices"),
        Subscription::Taken => {
            (Grade::Warning, "another program on this port receives them; stop it, or give --no-notices and --sm-log")
        }
        Subscription::Waiting | Subscription::Off => (
            Grade::Warning,
            "the SA has not accepted our subscription, so changes show late; check ibdiag.conf's sa_key, or give --sm-log",
        ),
    };
    Line::new(grade, "notices", text)
}

/// What any other command would have warned of, such as limited membership.
pub fn warnings(events: &[Event]) -> impl Iterator<Item = Line> {
    let warnings = events.iter().filter(|event| event.is_monitor_warning());
    warnings.take(MOST_WARNINGS).map(|event| Line::new(Grade::Warning, "also", event.text.as_str()))
}
