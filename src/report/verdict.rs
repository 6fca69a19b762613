//! A verdict in words: one sentence for each kind of gap and note, and the conclusion.

use std::{collections::BTreeSet, fmt};

use thousands::Separable;

use crate::{
    fabric::{Changes, Conflict, Link, LookSource, PortIndex, ReadStatus, Text, hostlist, location::node_name},
    health::{
        Snapshot,
        verdict::{Gap, Note, Verdict, WorstPorts},
    },
    units::{self, plural},
};

const LONGEST_HOSTLIST: usize = 400;

/// What was not seen, and what to do about that. Neither has a capital or a full stop.
pub struct GapWords {
    pub what: String,
    pub remedy: Option<&'static str>,
}

impl fmt::Display for GapWords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.remedy {
            Some(remedy) => write!(f, "{}; {remedy}", self.what),
            None => f.write_str(&self.what),
        }
    }
}

/// `snapshot` is the one that the verdict was made from.
pub fn gaps(snapshot: &Snapshot, verdict: &Verdict) -> Vec<GapWords> {
    verdict.gaps.iter().map(|it| gap(snapshot, it)).collect()
}

/// `snapshot` is the one that the verdict was made from.
pub fn notes(snapshot: &Snapshot, verdict: &Verdict) -> Vec<String> {
    verdict.notes.iter().map(|it| note(snapshot, it)).collect()
}

pub fn gap(snapshot: &Snapshot, gap: &Gap) -> GapWords {
    let topology = &snapshot.topology;
    let of_ports = |ports: &[PortIndex], what: &str| {
        format!("{} {what} ({})", plural(ports.len(), "port"), example(snapshot, ports))
    };
    let (what, remedy) = match gap {
        Gap::OwnLinkDown => {
            (format!("the link of {} is down", snapshot.origin.device), Some("check its cable, or use -C and -P"))
        }
        Gap::NothingToRead => {
            ("no port that was asked for is within reach".into(), Some("check those nodes and their switches"))
        }
        Gap::Unanswered(ports) => {
            (of_ports(ports, "gave no counters"), Some("check those nodes, or allow more time with -t"))
        }
        Gap::Unrouted(ports) => (of_ports(ports, "had no LID or no route"), Some("check the subnet manager")),
        Gap::Unpolled(ports) => {
            (of_ports(ports, "went unpolled"), Some("leave out --switches-only, or check again if a link just came up"))
        }
        Gap::FileWithoutCounters => {
            ("this file holds no counters".into(), Some("give the folder of an ibdiagnet that ran without --skip pm"))
        }
        Gap::Unexplored(ports) => {
            let has_twins = snapshot.conflicts.iter().any(|conflict| matches!(conflict, Conflict::Guid { .. }));
            let remedy =
                if has_twins { "see the duplicate GUID" } else { "check the far end, and give -y if it has an M_Key" };
            (of_ports(ports, "led to something that could not be discovered"), Some(remedy))
        }
        Gap::StateUnknown(ports) => {
            (of_ports(ports, "gave no link state"), Some("check those nodes, and give -y if they have an M_Key"))
        }
        Gap::UnmatchedNames(names) => (
            format!("not on the fabric: {}", hostlist::fold(names.iter().map(|name| name.as_str()))),
            Some("check the names, and whether those hosts are up"),
        ),
        Gap::PlanRowsLeftOut { rows, first } => {
            (format!("{} of the plan left out, from {first}", plural(*rows, "row")), Some("correct the plan"))
        }
        Gap::PlanCablesUnchecked { cables, first } => (
            format!("{} led to something silent or nameless, as at {first}", plural(*cables, "planned cable")),
            Some("start rdma-ndd on those hosts, or give a --node-name-map"),
        ),
        Gap::WhenSaved(name) if Gap::needs_plan(name) => {
            ("a part of the cabling plan could not be checked when this was saved".into(), Some("give that --plan"))
        }
        Gap::WhenSaved(name) => (format!("this was saved with a gap ({name})"), Some("check what it was saved from")),
        Gap::RateUnknown(ports) => (
            format!("the rate of {} is unknown, so --expect-rate could not be judged", list(ports)),
            Some("compare with ibstat"),
        ),
        Gap::DumpUnread(omission) => (omission.to_string(), Some("look at that line")),
        Gap::NoActivePort(ports) => match ports.iter().find(|&&port| topology[port].is_up()) {
            Some(&port) => (
                format!(
                    "no port of this host is active, and {} is stuck in {}",
                    topology.port_title(port),
                    topology[port].state
                ),
                Some("check the subnet manager"),
            ),
            None => ("no port of this host is active".into(), Some("check its cables")),
        },
        Gap::OwnPortsUnread(ports) => {
            let names: Vec<_> = ports.iter().map(Text::as_str).collect();
            (format!("sysfs gives no link layer or no state for {}", names.join(", ")), Some("check `dmesg`"))
        }
        Gap::BothEndsUnread(ports) => {
            (of_ports(ports, "gave no counters at either end"), Some("run fabrictop doctor on this host"))
        }
        Gap::RouteUnseen(route) => (route.reason(topology).unwrap_or_default(), None),
        Gap::LinkUnread(port) => (format!("the counters of {} were not read", Link::of(topology, *port)), None),
        Gap::Inconclusive(_) => ("not every link could be judged".into(), Some("the table says why")),
        Gap::OpticsIgnored => (
            "no module was read, since the fabric ignores vendor requests".into(),
            Some("let fabrictop read the SM's guid2vskey, or leave out --optics"),
        ),
        Gap::NoModule => (
            "no device gave a module or a bit error rate".into(),
            Some("`fabrictop doctor` shows what each model answers"),
        ),
        Gap::NodeUnread { node, ports, wanted } => {
            let is_unrouted = ports.first().is_some_and(|&port| snapshot.readings[port].status == ReadStatus::Unrouted);
            let cause = if is_unrouted { "has no LID or no route" } else { "did not answer" };
            let numbers: Vec<_> = ports.iter().map(|&port| topology[port].number.to_string()).collect();
            let which =
                if ports.len() == *wanted { plural(*wanted, "port") } else { format!("port {}", numbers.join(", ")) };
            (format!("{} {} {cause}: {which} not checked", topology[*node].guid, topology.whereabouts(*node)), None)
        }
        Gap::Unwatched(time) => (format!("nothing watched from {}", units::period(time.start, time.end)), None),
        Gap::Hidden(kind) => (format!("a port of these hosts was {kind}, so its errors were not seen"), None),
        Gap::NoManager => {
            ("no subnet manager answers, so LIDs and routes may be missing or stale".into(), Some("check OpenSM"))
        }
    };
    GapWords { what, remedy }
}

pub fn note(snapshot: &Snapshot, note: &Note) -> String {
    let topology = &snapshot.topology;
    let some = |ports: &[PortIndex]| format!("{} ({})", plural(ports.len(), "port"), example(snapshot, ports));

    match note {
        Note::Maintenance(hostlist, mute) => {
            let until = mute.until.unwrap_or(mute.since).strftime("%F %R UTC");
            format!("A maintenance window is open for {hostlist} until {until}, by {}: {}.", mute.user, mute.reason)
        }
        Note::ReadOnce => "The counters were read once, with no earlier look, so no rise could be seen.".into(),
        Note::NoEarlierRun => "There is no earlier run to compare with, so no rise of errors could be seen.".into(),
        Note::OneEnded { ports, cause } => format!("Only our end of {} was judged: {cause}.", list(ports)),
        Note::OwnCountersUnread(ports) => format!("The counters of {} could not be read.", list(ports)),
        Note::OwnRateUnread(ports) => format!("The rate of {} could not be read.", list(ports)),
        Note::NoOwnPort(cause) => format!("No port: {cause}."),
        Note::LikelyBridges(ports) => {
            format!("{} were left out as a GPU board's bridges; only root can be sure.", list(ports))
        }
        Note::ReadAgain(0) => {
            "No port needed a second reading: none has new errors, or waits that could matter.".into()
        }
        Note::ReadAgain(ports) => format!(
            "The second sweep read {}: the others have no new errors, and no waits that could matter.",
            plural(*ports, "port")
        ),
        Note::NoLoad => "The counters have been read once, so no load or rise could be seen.".into(),
        Note::BaselineCountersLeftOut(why) => {
            format!("The baseline's counters were left out, since {why}: earlier errors are not seen.")
        }
        Note::BaselinePartial(ports) => format!(
            "The baseline is partial: it has no counters for {}, so earlier errors and losses there are not seen.",
            some(ports)
        ),
        Note::NoPast => "This is a first look, so what rose before it cannot be dated.".into(),
        Note::OldTotals(ports) => {
            format!("Errors or drops of unknown age stand on {}.", worst_ports(snapshot, ports, ""))
        }
        Note::UnjudgedRises(ports) => {
            format!("Errors that are no finding rose on {}.", worst_ports(snapshot, ports, "+"))
        }
        Note::PassedOver(omission) => format!("{omission}."),
        Note::SinceBaseline(changes) => since_baseline(snapshot, changes),
        Note::Moved(cables) => moved(snapshot, cables),
        Note::PkeysUnread(ports) => format!("The P_Keys of {} could not be read, and were not compared.", some(ports)),
        Note::AbsurdValues(ports) => format!("An absurd 64-bit value was left out on {}.", some(ports)),
        Note::ErrorsStuck(ports) => {
            format!("An error counter is stuck on {}, so new errors are not seen.", some(ports))
        }
        Note::WaitStuck(ports) => {
            format!("PortXmitWait is stuck at its maximum on {}, so congestion there is not seen.", some(ports))
        }
        Note::ModulesUnread(ports) => {
            format!("The modules of {} could not be read, on {}.", plural(ports.len(), "port"), owners(snapshot, ports))
        }
        Note::OtherSubnets => {
            format!(
                "This host is on other subnets too, by {}; use -C to look there.",
                snapshot.origin.other_subnet_ports()
            )
        }
        Note::Between { findings, read, ports } => format!(
            "Between these hosts, and not in the status: {}; read {read} of {ports} more ports.",
            plural(*findings, "finding")
        ),
        Note::Unpaired(ports) => {
            let titles: Vec<_> = ports.iter().map(|&port| topology.port_title(port)).collect();
            format!("Not traced, for want of a namesake on the other host: {}.", titles.join(", "))
        }
        Note::SeveralLids => "These ports have several LIDs, each with its own route. The first LID's is shown.".into(),
        Note::StaticRoutes => "These are the static routes. With adaptive routing, traffic between switches may take \
                               any other shortest path."
            .into(),
    }
}

fn moved(snapshot: &Snapshot, cables: &[(PortIndex, PortIndex)]) -> String {
    const MOST_NAMED: usize = 4;
    let topology = &snapshot.topology;
    let mut moves = Vec::new();
    for &(stayed, former) in cables.iter().take(MOST_NAMED) {
        if let (Some(earlier), Some(far)) = (&snapshot.earlier, topology[stayed].peer) {
            let (name, from, to) =
                (topology.port_title(stayed), earlier.topology.port_title(former), topology.port_title(far));
            moves.push(format!("{name} from {from} to {to}"));
        }
    }
    let more = if cables.len() > MOST_NAMED { ", and others" } else { "" };
    format!("{} moved since the last look: {}{more}.", plural(cables.len(), "cable"), moves.join(", "))
}

fn since_baseline(snapshot: &Snapshot, changes: &Changes) -> String {
    let name = match snapshot.baseline.as_ref().map(|baseline| &baseline.source) {
        Some(LookSource::File(path) | LookSource::Recording(path)) => Text::from(path.display().to_string()),
        _ => "the baseline".into(),
    };
    let mut outcomes = Vec::new();
    if changes.cables_gone + changes.cables_new == 0 {
        outcomes.push("no cable has changed".to_owned());
    }
    for (count, noun, of_one, of_many) in [
        (changes.cables_gone, "cable", "is gone", "are gone"),
        (changes.cables_new, "cable", "is new", "are new"),
        (changes.switches_renamed, "switch", "was renamed", "were renamed"),
        (changes.adapters_renamed, "adapter", "was renamed", "were renamed"),
    ] {
        if count > 0 {
            outcomes.push(format!("{} {}", plural(count, noun), if count == 1 { of_one } else { of_many }));
        }
    }
    format!("Against the {} of {name}: {}.", plural(changes.cables_before, "cable"), outcomes.join("; "))
}

/// The verdict on the fabric, a scope or a host's own links as one sentence.
pub fn conclusion(snapshot: &Snapshot, verdict: &Verdict) -> String {
    let open = verdict.open;
    let mut counts = Vec::new();
    for (count, name) in
        [(open.critical, "critical"), (open.warning, "warning"), (open.info, "info"), (open.muted, "muted")]
    {
        if count > 0 {
            counts.push(format!("{count} {name}"));
        }
    }
    let counts = counts.join(", ");
    let extent = if !verdict.gaps.is_empty() {
        " in the part that was read"
    } else if !snapshot.findings_between.is_empty() {
        " on these hosts' own links"
    } else {
        ""
    };
    let mut incidents = plural(verdict.incidents, "incident");
    if verdict.still_gone > 0 {
        incidents += &format!(" ({} still gone, and no longer watched)", verdict.still_gone);
    }
    let but = but_congestion(verdict);
    match (counts.is_empty(), verdict.incidents) {
        (true, 0) => format!("No findings{extent}{but}."),
        (true, _) => format!("Nothing is open now{extent}, after {incidents}{but}."),
        (false, 0) => format!("Findings: {counts}."),
        (false, _) => format!("Findings: {counts}. Earlier: {incidents}."),
    }
}

/// What ends a conclusion that names no finding, if congestion could not be seen everywhere.
pub(super) fn but_congestion(verdict: &Verdict) -> String {
    for note in &verdict.notes {
        if let Note::WaitStuck(ports) = note {
            return format!(", but congestion cannot be seen on {}", plural(ports.len(), "port"));
        }
    }
    String::new()
}

fn list(names: &[Text]) -> String {
    names.iter().map(Text::as_str).collect::<Vec<_>>().join(", ")
}

/// The hosts and switches that these ports are on, as a hostlist that is cut off if it is long.
fn owners(snapshot: &Snapshot, ports: &[PortIndex]) -> String {
    let topology = &snapshot.topology;
    let nodes: BTreeSet<_> = ports.iter().map(|&port| topology[port].node).collect();
    let name = |node| snapshot.hosts.host_of(node).map_or_else(|| node_name(topology, node), |host| host.name.clone());
    let names: BTreeSet<_> = nodes.into_iter().map(name).collect();
    let folded = hostlist::fold(names.iter().map(Text::as_str));
    if folded.len() <= LONGEST_HOSTLIST { folded } else { format!("{folded:.LONGEST_HOSTLIST$}..") }
}

/// `5 ports, most on leaf3/7 (SymbolErrorCounter +9), ...`, where `sign` is `+`.
fn worst_ports(snapshot: &Snapshot, ports: &WorstPorts, sign: &str) -> String {
    let mut named = Vec::new();
    for port in &ports.worst {
        let counts: Vec<_> = port
            .counts
            .iter()
            .map(|(counter, count)| format!("{counter} {sign}{}", count.separate_with_commas()))
            .collect();
        named.push(format!("{} ({})", snapshot.topology.port_title(port.port), counts.join(", ")));
    }
    let named = named.join(", ");
    let noun = if ports.is_beside_findings { "other port" } else { "port" };
    if ports.count > ports.worst.len() { format!("{}, most on {named}", plural(ports.count, noun)) } else { named }
}

/// `leaf3/7`, or `such as leaf3/7` if there are more.
fn example(snapshot: &Snapshot, ports: &[PortIndex]) -> String {
    match ports {
        [] => String::new(),
        [only] => snapshot.topology.port_title(*only),
        [first, ..] => format!("such as {}", snapshot.topology.port_title(*first)),
    }
}
