//! Resetting a port: read it, have the values logged, confirm whose LID it is, Set, and read back.

use std::collections::VecDeque;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::{
    query::{Answer, Failure, Query, Recipient},
    subnet::Subnet,
};
use crate::{
    fabric::{Event, EventKind, Now, PortId, PortIndex, Reading, Severity, Subject},
    wire::{Counter, CounterSet, Lid, Mad, mad::Status, pma::Block},
};

/// Ports logged with one write to the disk, when a whole fabric is reset.
const LOG_BATCH: usize = 256;
/// Ports between the check of their LID and their last Set. More would only wait, while that check grows old.
const MOST_AT_ONCE: usize = 8;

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
    #[error("not reset again: a reset of it is under way")]
    UnderWay,
    #[error("the reset was sent, but the port could not be read back")]
    Unverified,
    #[error("the reset was sent, but reading back gave {0}")]
    Stuck(String),
}

impl From<Failure> for ResetFault {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unreachable => Self::Unreachable,
            Failure::Silence => Self::Silent,
            Failure::Refused(status) => Self::Refused(status),
            Failure::WrongNode => Self::WrongNode,
        }
    }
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

pub enum Output {
    Ask(PortId, Query),
    /// Read all of this port, and pass the result to [`Resets::on_read`].
    Read(PortIndex),
    /// The same, once the Sets have been answered.
    ReadBack(PortIndex),
    /// These counters are about to fall by our own doing.
    Clearing(PortIndex, CounterSet),
    Event(Event),
}

#[derive(Default)]
pub struct Resets {
    ports: FxHashMap<PortId, Reset>,
    to_log: Vec<(PortId, ResetRecord)>,
    being_logged: Vec<PortId>,
    logged: VecDeque<PortId>,
    /// How many ports are at `Confirming` or `Setting`.
    sending: usize,
    outcomes: Vec<ResetOutcome>,
    outputs: VecDeque<Output>,
}

struct Reset {
    counters: CounterSet,
    step: Step,
}

enum Step {
    Reading,
    /// It waits for the log, and then for its turn.
    Waiting(Before),
    Confirming(Before),
    /// With the Sets that are still to go.
    Setting(Before, VecDeque<Mad>),
    ReadingBack(Before),
}

/// What the first read found.
struct Before {
    reading: Reading,
    lid: Lid,
    agent: Recipient,
}

impl Resets {
    pub fn next_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub fn are_under_way(&self) -> bool {
        !self.ports.is_empty()
    }

    pub fn begin(&mut self, subnet: &Subnet, ports: &[PortId], counters: CounterSet) {
        for &id in ports {
            match subnet.topology.port_index(id) {
                None => self.report(subnet, id, Err(ResetFault::Unreachable)),
                Some(_) if self.ports.contains_key(&id) => self.report(subnet, id, Err(ResetFault::UnderWay)),
                Some(port) => {
                    self.ports.insert(id, Reset { counters, step: Step::Reading });
                    self.outputs.push_back(Output::Read(port));
                }
            }
        }
    }

    /// `read` gives the port's reading, and where its agent was reached.
    pub fn on_read(
        &mut self,
        now: Now,
        subnet: &Subnet,
        port: PortIndex,
        read: Result<(&Reading, Recipient), Failure>,
    ) {
        let id = subnet.topology.id(port);
        let Some(Reset { counters, step }) = self.ports.remove(&id) else { return };
        match (step, read) {
            (Step::ReadingBack(before), Ok((after, _))) => {
                self.conclude(now, subnet, port, counters, &before.reading, after)
            }
            (Step::ReadingBack(_), Err(_)) => self.report(subnet, id, Err(ResetFault::Unverified)),
            (_, Err(failure)) => self.report(subnet, id, Err(failure.into())),
            (_, Ok((reading, agent))) => {
                let values = (reading.known & counters).iter().map(|it| (it, reading.totals.get(it))).collect();
                let subject = Subject::port(&subnet.topology, port);
                self.to_log.push((id, ResetRecord { time: now.wall, subject, values }));
                let before = Before { reading: reading.clone(), lid: subnet.topology[port].lid, agent };
                self.ports.insert(id, Reset { counters, step: Step::Waiting(before) });
            }
        }
    }

    /// The next batch of values to log, once it is complete. No Set leaves until [`Self::on_logged`] says that it is safe.
    pub fn take_records(&mut self) -> Vec<ResetRecord> {
        if !self.being_logged.is_empty() || self.to_log.len() < self.ports.len().min(LOG_BATCH) {
            return Vec::new();
        }
        let (ports, records) = self.to_log.drain(..).unzip();
        self.being_logged = ports;
        records
    }

    pub fn on_logged(&mut self, subnet: &Subnet, logged: Result<(), String>) {
        for id in std::mem::take(&mut self.being_logged) {
            match &logged {
                Ok(()) => self.logged.push_back(id),
                Err(cause) => {
                    self.ports.remove(&id);
                    self.report(subnet, id, Err(ResetFault::NotLogged(cause.clone())));
                }
            }
        }
        self.confirm_next(subnet);
    }

    pub fn on_answer(&mut self, subnet: &Subnet, id: PortId, answer: Answer<'_>) {
        let Some(Reset { counters, step }) = self.ports.remove(&id) else { return };
        let next = match (step, subnet.topology.port_index(id)) {
            (Step::Confirming(before), Some(port)) => self.on_identity(subnet, port, counters, before, answer),
            // Reading back tells what a Set did, whatever it answered.
            (Step::Setting(before, sets), Some(port)) => Ok(self.set_next(subnet, port, before, sets)),
            (Step::Setting(..), None) => Err(ResetFault::Unverified),
            _ => Err(ResetFault::Unreachable),
        };
        if !matches!(next, Ok(Step::Setting(..))) {
            self.sending -= 1;
        }
        match next {
            Ok(step) => _ = self.ports.insert(id, Reset { counters, step }),
            Err(fault) => self.report(subnet, id, Err(fault)),
        }
        self.confirm_next(subnet);
    }

    /// The outcomes, once no reset is under way.
    pub fn take_outcomes(&mut self) -> Vec<ResetOutcome> {
        if self.are_under_way() { Vec::new() } else { std::mem::take(&mut self.outcomes) }
    }

    fn confirm_next(&mut self, subnet: &Subnet) {
        while self.sending < MOST_AT_ONCE
            && let Some(id) = self.logged.pop_front()
        {
            let Some(Reset { counters, step: Step::Waiting(before) }) = self.ports.remove(&id) else { continue };
            match subnet.topology.port_index(id).filter(|&port| subnet.obstacle(port).is_none()) {
                Some(port) if subnet.topology[port].lid != before.lid => {
                    self.report(subnet, id, Err(ResetFault::WrongNode))
                }
                Some(port) => {
                    self.sending += 1;
                    self.outputs.push_back(Output::Ask(id, subnet.identity_query(port)));
                    self.ports.insert(id, Reset { counters, step: Step::Confirming(before) });
                }
                None => self.report(subnet, id, Err(ResetFault::Unreachable)),
            }
        }
    }

    fn on_identity(
        &mut self,
        subnet: &Subnet,
        port: PortIndex,
        counters: CounterSet,
        before: Before,
        answer: Answer<'_>,
    ) -> Result<Step, ResetFault> {
        subnet.check_identity(port, answer)?;
        if subnet.topology[port].lid != before.lid {
            return Err(ResetFault::WrongNode);
        }
        let set = |block: Block| {
            let held = match block {
                Block::Counters | Block::Extended => before.reading.agent.offered(block),
                // No capability bit tells of these, so only an answer proves that the agent has them.
                Block::ReceiveDetails | Block::DiscardDetails => before.reading.known,
            };
            block.reset(subnet.topology[port].number, counters & held)
        };
        let sets = Block::ALL.into_iter().filter_map(set).collect();
        self.outputs.push_back(Output::Clearing(port, counters));
        Ok(self.set_next(subnet, port, before, sets))
    }

    fn set_next(&mut self, subnet: &Subnet, port: PortIndex, before: Before, mut sets: VecDeque<Mad>) -> Step {
        if subnet.topology[port].lid == before.lid
            && let Some(set) = sets.pop_front()
        {
            let query = Query::new(before.agent, subnet.responder(port), set);
            self.outputs.push_back(Output::Ask(subnet.topology.id(port), query));
            return Step::Setting(before, sets);
        }
        self.outputs.push_back(Output::ReadBack(port));
        Step::ReadingBack(before)
    }

    fn conclude(
        &mut self,
        now: Now,
        subnet: &Subnet,
        port: PortIndex,
        counters: CounterSet,
        before: &Reading,
        after: &Reading,
    ) {
        let counters = counters & after.known;
        let stuck = stuck_counters(counters, before, after);
        let place = subnet.topology.port_title(port);
        let done = format!("Reset the {} counters of {place}", counters.kinds());
        let rising = list_values(after, counters - CounterSet::TRAFFIC);
        let result = if !stuck.is_empty() {
            Err(ResetFault::Stuck(list_values(after, stuck)))
        } else if !rising.is_empty() {
            Ok(format!("{done}; already rising again: {rising}"))
        } else if counters.intersects(CounterSet::ERRORS) {
            Ok(format!("{done}; its errors read back as 0"))
        } else {
            Ok(done.clone())
        };
        let (severity, text) = match &result {
            Ok(_) => (Severity::Info, done),
            Err(fault) => (Severity::Warning, format!("{place}: {fault}")),
        };
        let kind = EventKind::Reset { counters: counters - stuck };
        let subject = Subject::port(&subnet.topology, port);
        self.outputs.push_back(Output::Event(Event::new(now.wall, severity, kind, Some(subject), text)));
        self.report(subnet, subnet.topology.id(port), result);
    }

    fn report(&mut self, subnet: &Subnet, id: PortId, result: Result<String, ResetFault>) {
        let place = match subnet.topology.port_index(id) {
            Some(port) => subnet.topology.port_title(port),
            None => format!("{}/{}", id.guid, id.port),
        };
        self.outcomes.push(ResetOutcome { port: id, place, result });
    }
}

fn stuck_counters(counters: CounterSet, before: &Reading, after: &Reading) -> CounterSet {
    let fell = |counter| after.totals.get(counter) < before.totals.get(counter);
    // Our own queries move the traffic counters, so any one of them falling has to do.
    let traffic_fell = (counters & CounterSet::TRAFFIC).iter().any(fell);
    let counters = if traffic_fell { counters - CounterSet::TRAFFIC } else { counters };
    counters.iter().filter(|&counter| before.totals.get(counter) != 0 && !fell(counter)).collect()
}

/// Those that are not 0.
fn list_values(reading: &Reading, counters: CounterSet) -> String {
    let nonzero = counters.iter().filter(|&counter| reading.totals.get(counter) != 0);
    nonzero.map(|counter| format!("{counter} {}", reading.totals.get(counter))).collect::<Vec<_>>().join(", ")
}
