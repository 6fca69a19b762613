//! What a watch saw, as the labelled rows of its report.

use super::{
    end::{WatchedEnd, is_physical},
    link::WatchedLink,
};
use crate::{
    fabric::{Direction, ReadStatus, Severity},
    health::{Finding, Snapshot, Thresholds, verification::ErrorRateBound},
    units,
    wire::{Counter, CounterSet, link::BytesPerSecond},
};

const MOST_MEANWHILE: usize = 5;

impl WatchedLink {
    pub fn observations(&self, snapshot: &Snapshot, thresholds: &Thresholds) -> Vec<(&'static str, String)> {
        let mut rows = self.counter_rows(thresholds);
        for end in &self.ends {
            rows.extend(end.physical.report(snapshot));
        }
        rows.extend(self.meanwhile(snapshot));
        rows
    }

    /// `None` unless a direction carried traffic without an error.
    pub fn error_rate_bound(&self, thresholds: &Thresholds) -> Option<ErrorRateBound> {
        // The few management packets on an idle link rule out nothing worth saying.
        let least = thresholds.verify_traffic.0 * self.span().as_secs_f64();
        let bound = |direction, receiver: Option<&WatchedEnd>| {
            ruled_out(self.carried(direction).filter(|&bytes| bytes >= least)?, receiver?, thresholds)
        };
        match (bound(Direction::Transmit, self.ends.get(1)), bound(Direction::Receive, self.ends.first())) {
            (None, None) => None,
            (sent, received) => Some(ErrorRateBound { sent, received }),
        }
    }

    fn counter_rows(&self, thresholds: &Thresholds) -> Vec<(&'static str, String)> {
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
                let rises: Vec<_> = rises.map(|(counter, count)| units::rise(counter, count)).collect();
                let what = match end.begun.intersects(counters) {
                    false => "not read".into(),
                    true if rises.is_empty() => "no increase".into(),
                    true => rises.join(", "),
                };
                report.push((label, format!("{what} at {}", end.name)));
            }
        }
        if let Some(bound) = self.error_rate_bound(thresholds) {
            report.push(("BER", bound.to_string()));
        }
        for end in &self.ends {
            let judged = end.physical_errors(thresholds);
            for (counter, count) in end.rises(CounterSet::ALL).filter(|rise| !judged.contains(rise)) {
                if let Some(why) = why_not_the_cable(counter) {
                    report.push((
                        "Note",
                        format!("{} at {} is not the cable: {why}", units::rise(counter, count), end.name),
                    ));
                }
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
        let ended = snapshot.incidents.iter().filter(|incident| incident.finding.first_seen >= self.started.wall);
        let mut lines: Vec<_> = opened.chain(ended.map(|it| format!("{}, {}", it.line(), it.period()))).collect();
        if lines.len() > MOST_MEANWHILE {
            let more = lines.split_off(MOST_MEANWHILE).len();
            lines.push(format!("and {more} more"));
        }
        lines.into_iter().map(|line| ("Meanwhile", line)).collect()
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

/// No error in n bits puts the rate below 3/n, 95 times in 100.
fn ruled_out(bytes: f64, receiver: &WatchedEnd, thresholds: &Thresholds) -> Option<f64> {
    let sees = receiver.latest.status == ReadStatus::Ok && !receiver.latest.blind().iter().any(is_physical);
    let was_clean = sees && receiver.physical_errors(thresholds).is_empty();
    if bytes > 0.0 && was_clean { Some(3.0 / (8.0 * bytes)) } else { None }
}
