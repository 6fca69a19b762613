//! The thread that runs the command, and keeps the file of what it has been told.

use std::{
    collections::BTreeMap,
    sync::mpsc::{Receiver, RecvTimeoutError, Sender},
    time::Duration,
};

use super::{Hook, command, queue::Queue};
use crate::{
    fabric::{FindingId, Origin, Severity},
    health::{Change, Finding, FindingChange},
    store::paged,
    transport::Clock,
    units,
};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

pub enum Order {
    /// What one snapshot brought.
    Tell(Vec<FindingChange>),
    /// It has closed while it was muted.
    Forget(FindingId),
}

pub struct Delivery {
    pub hook: Hook,
    pub origin: Origin,
    /// Only what the command took without failing, so that the next start tries the rest again.
    pub told: BTreeMap<FindingId, Finding>,
    pub troubles: Sender<String>,
}

impl Delivery {
    /// Ends when the orders do, and all that is due by then has been told.
    pub fn run(mut self, orders: &Receiver<Order>) {
        let clock = Clock::system();
        let mut queue = Queue::default();
        loop {
            let delay = queue.delay(clock.moment());
            match orders.recv_timeout(delay.unwrap_or(Duration::MAX)) {
                Ok(Order::Tell(changes)) => changes.into_iter().for_each(|change| queue.push(clock.moment(), change)),
                Ok(Order::Forget(id)) => {
                    self.told.remove(&id);
                    self.save();
                }
                Err(RecvTimeoutError::Disconnected) if delay != Some(Duration::ZERO) => return,
                Err(_) => self.tell(queue.take(clock.moment())),
            }
        }
    }

    fn tell(&mut self, changes: Vec<FindingChange>) {
        let Some(first) = changes.first() else { return };
        let urgency = changes.iter().map(FindingChange::urgency).fold(Severity::Info, Ord::max);
        let input = (self.hook.render)(&changes, &self.origin);
        if let Err(fault) = command::run(&self.hook.command, input, urgency, COMMAND_TIMEOUT) {
            let untold = match changes.len() {
                1 => first.event.text.to_string(),
                count => format!("a summary of {}", units::plural(count, "change")),
            };
            // The command itself is not quoted, since a webhook's address is a secret.
            _ = self.troubles.send(format!("The command of --on-finding {fault}. Not delivered: {untold}"));
            return;
        }
        for FindingChange { change, finding, .. } in changes {
            match change {
                Change::Closed => self.told.remove(&finding.id),
                Change::Opened | Change::Regraded(_) => self.told.insert(finding.id.clone(), finding),
            };
        }
        self.save();
    }

    fn save(&mut self) {
        let Some(file) = &self.hook.file else { return };
        if let Err(fault) = paged::write(file, self.told.values()) {
            _ = self.troubles.send(format!("A restart will run --on-finding again for what is open: {fault}"));
        }
    }
}
