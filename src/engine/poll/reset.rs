//! Resetting a port: read, have the values logged, confirm the LID, Set, and read back.

use jiff::Timestamp;

use super::{Job, Poller, Task};
use crate::{
    engine::context::Context,
    fabric::{EventKind, PortId, PortIndex, Reading, Severity, Subject},
    wire::{Counter, CounterSet, mad::Status},
};

/// The values that a reset is about to destroy.
#[derive(Clone, Debug, PartialEq)]
pub struct ResetRecord {
    pub time: Timestamp,
    pub subject: Subject,
    pub values: Vec<(Counter, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResetFault {
    #[error("not reset: it is not on the fabric, or has no LID to reach it by")]
    Unreachable,
    #[error("not reset: it does not answer")]
    Silent,
    #[error("not reset: its agent refused a query with status {0}")]
    Refused(Status),
    #[error("not reset: its LID now belongs to another node")]
    WrongNode,
    #[error("not reset: {0}")]
    NotLogged(String),
    #[error("the reset was sent, but the port could not be read back")]
    Unverified,
    #[error("the reset was sent, but reading back gave {0}")]
    Stuck(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResetOutcome {
    pub port: PortId,
    /// The port by name.
    pub place: String,
    /// What reading back showed.
    pub result: Result<String, ResetFault>,
}

impl std::fmt::Display for ResetOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.result {
            Ok(text) => f.write_str(text),
            Err(fault) => write!(f, "{}: {fault}", self.place),
        }
    }
}

#[derive(Default)]
pub struct Resets {
    under_way: usize,
    to_log: Vec<(Job, ResetRecord)>,
    outcomes: Vec<ResetOutcome>,
}

impl Resets {
    pub(super) fn await_log(&mut self, cx: &Context, port: PortIndex, counters: CounterSet) {
        let reading = &cx.readings[port];
        let values = (reading.known & counters).iter().map(|counter| (counter, reading.totals.get(counter))).collect();
        let record = ResetRecord { time: cx.now.wall, subject: Subject::port(&cx.topology, port), values };
        self.to_log.push((Job { port, task: Task::Reset(counters) }, record));
    }

    pub(super) fn fail(&mut self, cx: &Context, port: PortIndex, fault: ResetFault) {
        self.finish(cx, port, Err(fault));
    }

    pub(super) fn conclude(&mut self, cx: &mut Context, port: PortIndex, counters: CounterSet, before: &Reading) {
        let after = &cx.readings[port];
        let counters = counters & after.known;
        let fell = |counter| after.totals.get(counter) < before.totals.get(counter);
        // Our own queries move the traffic counters, so any one of them falling has to do.
        let traffic_fell = (counters & CounterSet::TRAFFIC).iter().any(fell);
        let excused =
            |counter| before.totals.get(counter) == 0 || traffic_fell && CounterSet::TRAFFIC.contains(counter);
        let stuck: CounterSet = counters.iter().filter(|&counter| !fell(counter) && !excused(counter)).collect();
        let list = |counters: CounterSet| {
            let nonzero = counters.iter().filter(|&counter| after.totals.get(counter) != 0);
            nonzero.map(|counter| format!("{counter} {}", after.totals.get(counter))).collect::<Vec<_>>().join(", ")
        };
        let (unmoved, risen) = (list(stuck), list(counters - CounterSet::TRAFFIC));
        let place = cx.topology.port_title(port);
        let text = format!("Reset the {} counters of {place}", counters.kinds());
        let result = match (stuck.is_empty(), risen.is_empty()) {
            (false, _) => Err(ResetFault::Stuck(unmoved)),
            (true, true) if counters.intersects(CounterSet::ERRORS) => Ok(format!("{text}; its errors read back as 0")),
            (true, true) => Ok(text.clone()),
            (true, false) => Ok(format!("{text}; already rising again: {risen}")),
        };
        let told = result.as_ref().map_or_else(|fault| format!("{place}: {fault}"), |_| text);
        let severity = if result.is_ok() { Severity::Info } else { Severity::Warning };
        cx.announce(
            severity,
            EventKind::Reset { counters: counters - stuck },
            Some(Subject::port(&cx.topology, port)),
            told,
        );
        self.finish(cx, port, result);
    }

    fn finish(&mut self, cx: &Context, port: PortIndex, result: Result<String, ResetFault>) {
        self.under_way -= 1;
        self.outcomes.push(ResetOutcome { port: cx.topology.id(port), place: cx.topology.port_title(port), result });
    }
}

impl Poller {
    pub fn is_resetting(&self) -> bool {
        self.resets.under_way > 0
    }

    pub fn reset(&mut self, cx: &Context, ports: &[PortId], counters: CounterSet) {
        self.grow(cx);
        for &id in ports.iter().rev() {
            if let Some(port) = cx.topology.port_index(id) {
                self.resets.under_way += 1;
                self.queue.push_front(Job { port, task: Task::BeforeReset(counters) });
            } else {
                let place = format!("{} port {}", id.guid, id.port);
                self.resets.outcomes.push(ResetOutcome { port: id, place, result: Err(ResetFault::Unreachable) });
            }
        }
    }

    /// Once every reset under way has its values read, passes them to `log`. No Set leaves unless that succeeds.
    pub fn log_resets(&mut self, cx: &Context, log: impl FnOnce(&[ResetRecord]) -> Result<(), String>) {
        if self.resets.to_log.is_empty() || self.resets.to_log.len() < self.resets.under_way.min(Self::LOG_BATCH) {
            return;
        }
        let (jobs, records): (Vec<_>, Vec<_>) = self.resets.to_log.drain(..).unzip();
        let logged = log(&records);
        for job in jobs {
            match &logged {
                Ok(()) => self.queue.push_front(job),
                Err(cause) => self.resets.fail(cx, job.port, ResetFault::NotLogged(cause.clone())),
            }
        }
    }

    /// Ports logged with one write to the disk, when a whole fabric is reset.
    const LOG_BATCH: usize = 256;

    /// The outcomes, once no reset is under way.
    pub fn take_outcomes(&mut self) -> Vec<ResetOutcome> {
        if self.is_resetting() { Vec::new() } else { std::mem::take(&mut self.resets.outcomes) }
    }
}
