//! Watches one link, and says whether it is good.

use std::time::Duration;

use super::{
    Finding, FindingKind, Snapshot, Thresholds,
    physical_watch::PhysicalWatch,
    plan::CableState,
    rates::{Comparison, Likes},
    thresholds::finding_kind,
    verification::{Reason, Verdict, Verification},
    weakness,
    wording::link_name,
};
use crate::{
    fabric::{
        Counts, Direction, Event, EventKind, Moment, Now, PortId, PortIndex, ReadStatus, Reading, Severity, Text,
    },
    units,
    wire::{Counter, CounterSet, PhysicalState, PortState, Speed, counter::OCTETS_PER_WORD, link::BytesPerSecond},
};

/// How long past its time a watch waits for a last reading of both ends.
const LAST_READING: Duration = Duration::from_secs(5);
const MOST_MEANWHILE: usize = 5;
const REPLACE: &str = "Reseat and clean both ends, or try another cable; if it fails again, suspect the ports.";

/// One end's counters since its first reading in the watch.
struct Tally {
    id: PortId,
    name: String,
    /// The counters that have a starting value.
    begun: CounterSet,
    start: Counts,
    first_read: Option<Moment>,
    latest: Reading,
    speed: Option<Speed>,
    cleared: bool,
    physical: PhysicalWatch,
}

impl Tally {
    fn new(snapshot: &Snapshot, port: PortIndex) -> Self {
        let (id, name) = (snapshot.topology.id(port), snapshot.topology.port_title(port));
        Self {
            id,
            name,
            begun: CounterSet::EMPTY,
            start: Counts::default(),
            first_read: None,
            latest: Reading::default(),
            speed: snapshot.topology[port].link.speed,
            cleared: false,
            physical: PhysicalWatch::new(snapshot, port),
        }
    }

    fn observe(&mut self, snapshot: &Snapshot, events: &[Event], started: Moment) {
        let clears_errors = |event: &Event| match event.kind {
            EventKind::Cleared { counters, .. } | EventKind::Reset { counters } => {
                counters.intersects(CounterSet::ERRORS) && event.concerns(self.id)
            }
            _ => false,
        };
        if !self.begun.is_empty() && events.iter().any(clears_errors) {
            self.cleared = true;
        }
        self.physical.observe(snapshot);
        let Some(port) = snapshot.topology.port_index(self.id) else { return };
        self.latest = snapshot.readings[port].clone();
        if self.latest.status == ReadStatus::Ok && self.latest.at >= started {
            self.first_read.get_or_insert(self.latest.at);
            for counter in (self.latest.known - self.begun).iter() {
                self.start.set(counter, self.latest.risen.get(counter));
                self.begun.insert(counter);
            }
        }
    }

    /// From its first reading to its latest.
    fn span(&self) -> Duration {
        self.first_read.map_or(Duration::ZERO, |first| self.latest.at.since(first))
    }

    fn risen(&self, counter: Counter) -> Option<u64> {
        self.begun.contains(counter).then(|| self.latest.risen.get(counter).saturating_sub(self.start.get(counter)))
    }

    fn rises(&self, counters: CounterSet) -> impl Iterator<Item = (Counter, u64)> {
        counters.iter().filter_map(|counter| Some((counter, self.risen(counter)?))).filter(|&(_, count)| count > 0)
    }

    /// The rises that speak against the cable. Uncorrectable FEC blocks do so only where a limit judges them.
    fn physical_errors(&self, thresholds: &Thresholds) -> Vec<(Counter, u64)> {
        let mut counters: CounterSet = CounterSet::ALL.iter().filter(|&counter| is_physical(counter)).collect();
        if thresholds.limits_at(Counter::FECUncorrectableBlockCounter, self.speed).is_empty() {
            counters = counters - CounterSet::FEC;
        }
        self.rises(counters).collect()
    }

    /// How many errors the strictest limit on a counter allows in `span`.
    fn allowance(&self, counter: Counter, span: Duration, thresholds: &Thresholds) -> Option<f64> {
        let limits = thresholds.limits_at(counter, self.speed).iter();
        limits.map(|(_, limit)| limit.count as f64 * span.div_duration_f64(limit.window)).reduce(f64::min)
    }
}

/// Why a rise of this counter is not held against the cable.
fn why_not_the_cable(counter: Counter) -> Option<&'static str> {
    use Counter::*;
    Some(match counter {
        PortXmitDiscards => {
            "packets were dropped before they were sent, because the far end took none or they were too large. \
             Look for a hung host, congestion or a wrong MTU with fabrictop check"
        }
        PortRcvRemotePhysicalErrors => {
            "packets came marked as damaged on a link upstream. Find it with fabrictop check"
        }
        PortRcvSwitchRelayErrors => "the switch had no route for them",
        PortXmitConstraintErrors | PortRcvConstraintErrors => "a partition filter refused them",
        VL15Dropped => "management packets came too fast",
        FECUncorrectableBlockCounter => "at this speed a link can retransmit such blocks, and lose nothing",
        _ => return None,
    })
}

fn is_physical(counter: Counter) -> bool {
    finding_kind(counter) == Some(FindingKind::BadLink)
}

fn reason(text: impl Into<Text>, remedy: impl Into<Text>) -> Reason {
    Reason { text: text.into(), remedy: remedy.into() }
}

pub struct LinkWatch {
    /// The port asked for, then its far end if it has one.
    ends: Vec<Tally>,
    link: Text,
    started: Now,
    planned: Duration,
    dropped: bool,
    /// With the revision of the topology that it was made for.
    comparison: Option<(u64, Option<Comparison>)>,
}

impl LinkWatch {
    pub fn new(snapshot: &Snapshot, port: PortIndex, planned: Duration) -> Self {
        let ends = [Some(port), snapshot.topology[port].peer].into_iter().flatten();
        Self {
            ends: ends.map(|end| Tally::new(snapshot, end)).collect(),
            link: link_name(&snapshot.topology, port).into(),
            started: snapshot.taken,
            planned,
            dropped: false,
            comparison: None,
        }
    }

    /// The verdict so far, given what has happened since the last call.
    pub fn observe(&mut self, snapshot: &Snapshot, events: &[Event], thresholds: &Thresholds) -> Verification {
        let (id, topology) = (self.ends[0].id, &snapshot.topology);
        for end in &mut self.ends {
            end.observe(snapshot, events, self.started.moment);
        }
        let seen_down =
            events.iter().any(|event| matches!(event.kind, EventKind::LinkDown { .. }) && event.concerns(id));
        if seen_down || self.ends.iter().any(|end| end.risen(Counter::LinkDownedCounter) > Some(0)) {
            self.dropped = true;
        }
        if self.comparison.as_ref().is_none_or(|(revision, _)| *revision != topology.revision()) {
            self.compare_rate(snapshot, &Likes::new(topology));
        }

        let watched = snapshot.taken.moment.since(self.started.moment);
        let failures = self.failures(snapshot, thresholds);
        let (verdict, reasons) = if failures.is_empty() {
            let doubts = self.doubts(snapshot, watched, thresholds);
            (if doubts.is_empty() { Verdict::Pass } else { Verdict::Inconclusive }, doubts)
        } else {
            (Verdict::Fail, failures)
        };
        let end = self.started.moment + self.planned;
        let read_to_the_end = self.ends.iter().all(|tally| tally.latest.at >= end && !tally.span().is_zero());
        let overdue = snapshot.taken.moment >= end + LAST_READING + 2 * snapshot.origin.interval;
        let physical = self.ends.iter().flat_map(|end| end.physical.report(snapshot));
        let report = self.report(thresholds).into_iter().chain(physical).chain(self.meanwhile(snapshot));
        Verification {
            port: id,
            peer: self.ends.get(1).map(|far| far.id),
            link: self.link.clone(),
            started: self.started.wall,
            planned: self.planned,
            watched: watched.min(self.planned),
            // With no far end from the start, waiting would not help.
            finished: verdict == Verdict::Fail || self.ends.len() == 1 || read_to_the_end || overdue,
            verdict,
            reasons,
            report: report.map(|(label, value)| (label.into(), value.into())).collect(),
        }
    }

    /// Where many links are watched, they can share one count of their like.
    pub(super) fn compare_rate(&mut self, snapshot: &Snapshot, likes: &Likes) {
        let comparison = snapshot.topology.port_index(self.ends[0].id).and_then(|port| likes.compare(snapshot, port));
        self.comparison = Some((snapshot.topology.revision(), comparison));
    }

    /// Of the cables that the plan has in its ports, while it is up.
    fn planned_states(&self, snapshot: &Snapshot) -> Vec<CableState> {
        let state = |end: &Tally| {
            let port = snapshot.topology.port_index(end.id).filter(|&port| snapshot.topology[port].is_up())?;
            Some(snapshot.plan.as_ref()?.cable_at(port)?.state)
        };
        self.ends.iter().filter_map(state).collect()
    }

    /// The time over which the data was counted.
    fn span(&self) -> Duration {
        self.ends.iter().map(Tally::span).max().unwrap_or_default()
    }

    fn comparison(&self) -> Option<&Comparison> {
        self.comparison.as_ref()?.1.as_ref()
    }

    /// Behind a lost switch, where it may well be up.
    fn is_out_of_sight(&self, snapshot: &Snapshot) -> bool {
        let topology = &snapshot.topology;
        self.ends.iter().all(|end| topology.node_index(end.id.guid).is_none_or(|node| topology[node].lost.is_some()))
    }

    fn failures(&self, snapshot: &Snapshot, thresholds: &Thresholds) -> Vec<Reason> {
        let port = snapshot.topology.port_index(self.ends[0].id).map(|port| &snapshot.topology[port]);
        let is_down =
            port.is_some_and(|port| port.state == PortState::Down && port.physical != PhysicalState::Disabled);
        let mut failures = Vec::new();
        if self.dropped {
            failures.push(reason("The link went down during the watch", REPLACE));
        } else if is_down && !self.is_out_of_sight(snapshot) {
            failures.push(reason(
                "The link is down",
                "Check that the cable is seated at both ends, and that the far end has power.",
            ));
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

    fn doubts(&self, snapshot: &Snapshot, watched: Duration, thresholds: &Thresholds) -> Vec<Reason> {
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
            doubts.extend(doubts_about(end, watched, thresholds));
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

    /// Bytes, as the port asked for sees the direction. Either end's count will do.
    fn carried(&self, direction: Direction) -> Option<f64> {
        let opposite = if direction == Direction::Transmit { Direction::Receive } else { Direction::Transmit };
        let words = self.ends.iter().zip([direction, opposite]).filter_map(|(end, direction)| {
            end.risen(direction.data()).filter(|&words| words > 0 || !end.latest.saturated.contains(direction.data()))
        });
        words.max().map(|words| words as f64 * OCTETS_PER_WORD as f64)
    }

    fn report(&self, thresholds: &Thresholds) -> Vec<(&'static str, String)> {
        let watched = self.span();
        let mut report = Vec::new();
        if let Some(comparison) = self.comparison() {
            report.push(("Rate", format!("{} now. {}", comparison.rate, comparison.grounds())));
        }
        if self.ends.iter().all(|end| end.begun.is_empty()) {
            return report;
        }
        let [sent, received] = Direction::BOTH.map(|direction| self.carried(direction));
        let amount = |bytes: Option<f64>| match bytes {
            Some(bytes) if !watched.is_zero() => {
                format!("{} ({})", units::bytes(bytes), units::byte_rate(BytesPerSecond(bytes / watched.as_secs_f64())))
            }
            _ => "unknown".into(),
        };
        report.push(("Data", format!("sent {}, received {}", amount(sent), amount(received))));
        let errors = CounterSet::ERRORS | CounterSet::DETAILS;
        for (label, counters) in [("Errors", errors), ("FEC", CounterSet::FEC)] {
            for end in &self.ends {
                let rises = end.rises(counters);
                let rises: Vec<_> = rises.map(|(counter, count)| format!("{counter} +{count}")).collect();
                let what = match end.begun.intersects(counters) {
                    false => "not read".into(),
                    true if rises.is_empty() => "no increase".into(),
                    true => rises.join(", "),
                };
                report.push((label, format!("{what} at {}", end.name)));
            }
        }
        let bounds = [(sent, self.ends.get(1), "sent"), (received, self.ends.first(), "received")];
        let bounds = bounds.into_iter().filter_map(|(bytes, receiver, verb)| {
            Some(format!("{:.0e} {verb}", ruled_out(bytes?, receiver?, thresholds)?))
        });
        let bounds = bounds.collect::<Vec<_>>().join(", ");
        report.extend((!bounds.is_empty()).then(|| ("BER", format!("below {bounds}, with 95% confidence"))));
        for end in &self.ends {
            let judged = end.physical_errors(thresholds);
            for (counter, count) in end.rises(CounterSet::ALL).filter(|rise| !judged.contains(rise)) {
                let note = |why| format!("{counter} +{count} at {} is not the cable: {why}", end.name);
                report.extend(why_not_the_cable(counter).map(|why| ("Note", note(why))));
            }
        }
        report
    }

    /// What else happened on the fabric during the watch.
    fn meanwhile(&self, snapshot: &Snapshot) -> Vec<(&'static str, String)> {
        let is_news =
            |finding: &Finding| finding.severity >= Severity::Warning && finding.first_seen > self.started.wall;
        let opened = snapshot.findings.iter().filter(|finding| is_news(finding));
        let opened = opened.map(|finding| format!("{}, since {}", finding.text, units::utc(finding.first_seen)));
        let ended = snapshot.incidents.iter().filter(|incident| incident.lasted_until(self.started.wall));
        let mut lines: Vec<_> = opened.chain(ended.map(|it| format!("{}, {}", it.line(), it.period()))).collect();
        if lines.len() > MOST_MEANWHILE {
            let more = lines.split_off(MOST_MEANWHILE).len();
            lines.push(format!("and {more} more"));
        }
        lines.into_iter().map(|line| ("Meanwhile", line)).collect()
    }
}

fn doubts_about(end: &Tally, watched: Duration, thresholds: &Thresholds) -> Vec<Reason> {
    let name = &end.name;
    if end.latest.status != ReadStatus::Ok || !end.begun.contains(Counter::SymbolErrorCounter) {
        return vec![reason(
            format!("The counters of {name} could not be read"),
            "Check that its node is up and answers perfquery.",
        )];
    }
    let blind =
        end.latest.blind().iter().filter(|&counter| is_physical(counter) || counter == Counter::LinkDownedCounter);
    let remedy = format!("Run fabrictop reset {} {}, then verify again.", end.id.guid, end.id.port);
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

/// No error in n bits puts the rate below 3/n, 95 times in 100.
fn ruled_out(bytes: f64, receiver: &Tally, thresholds: &Thresholds) -> Option<f64> {
    let sees = receiver.latest.status == ReadStatus::Ok && !receiver.latest.blind().iter().any(is_physical);
    (bytes > 0.0 && sees && receiver.physical_errors(thresholds).is_empty()).then(|| 3.0 / (8.0 * bytes))
}
