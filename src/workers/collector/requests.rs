//! What the user asks of a collector that is polling, resets included, and its replies.

use super::Collector;
use crate::{
    engine::ResetOutcome,
    fabric::{Moment, PortId},
    wire::CounterSet,
    workers::{CollectError, Reply, Request, ResetOrder},
};

const READ_ONLY: &str = "resets are switched off by --read-only";

impl Collector {
    /// Any reply comes later, by [`Self::take_reply`].
    pub fn request(&mut self, request: Request) {
        match request {
            Request::Focus(port) => self.on_screen = port,
            // The replay server answers these, since a recording has jobs too.
            Request::WatchJobs(_) | Request::FindJob(_) => {}
            Request::ReadEveryModule => self.engine.read_every_module(),
            Request::Trace(pairs) => self.engine.trace(pairs),
            Request::Reset(_) if self.exported.origin.read_only => self.replies.send(Err(READ_ONLY.into())),
            Request::Reset(order) => self.engine.reset(&order.ports, counters_of(&order)),
            Request::Rediscover => {
                self.engine.rediscover();
                self.replies.send(Ok("Looking at every switch again".into()));
            }
            Request::SaveSnapshot => _ = self.publisher.run(|publisher| publisher.save()),
            Request::Seek(_) => {
                self.replies.send(Err("There is no past to step through: start with --record FILE".into()));
            }
            Request::Verify(watch) => {
                // A little longer, for the last reading.
                let margin = self.exported.origin.interval * 2;
                self.verifying = watch.map(|(port, duration)| (port, self.clock.moment() + duration + margin));
                self.publisher.run(|publisher| publisher.diagnose(request));
            }
            Request::Mute { .. }
            | Request::Unmute(_)
            | Request::OpenWindow { .. }
            | Request::EndWindow(_)
            | Request::Repaired(_) => {
                self.publisher.run(|publisher| publisher.diagnose(request));
            }
        }
        self.refocus();
        self.next_publish = Moment::START;
    }

    /// The oldest reply to a [`Self::request`] that has not been taken.
    pub fn take_reply(&mut self) -> Option<Reply> {
        self.inbox.as_mut()?.replies.try_recv().ok()
    }

    /// Ends it, and gives the last of the replies, which may have waited for a file to be saved.
    pub fn last_reply(mut self) -> Option<Reply> {
        let mut replies = self.inbox.take()?.replies;
        drop(self);
        std::iter::from_fn(|| replies.try_recv().ok()).last()
    }

    pub fn reset(&mut self, order: ResetOrder) -> Result<Vec<ResetOutcome>, CollectError> {
        self.reset_counters(&order.ports, counters_of(&order))
    }

    /// Resets exactly `counters`, as far as each port has them.
    pub fn reset_counters(
        &mut self,
        ports: &[PortId],
        counters: CounterSet,
    ) -> Result<Vec<ResetOutcome>, CollectError> {
        if self.exported.origin.read_only {
            return Err(CollectError::Refused(READ_ONLY.into()));
        }
        self.engine.reset(ports, counters);
        while self.engine.is_resetting() {
            self.exchange(Moment::NEVER)?;
            self.reset_logger.serve(&mut self.engine);
        }
        let outcomes = self.engine.take_reset_outcomes();
        self.publish()?;
        Ok(outcomes)
    }

    pub(super) fn reply_to_resets(&mut self) {
        let outcomes = self.engine.take_reset_outcomes();
        if outcomes.is_empty() {
            return;
        }
        let text = outcomes.iter().map(ToString::to_string).collect::<Vec<_>>().join(". ");
        let succeeded = outcomes.iter().all(|outcome| outcome.result.is_ok());
        self.replies.send(if succeeded { Ok(text) } else { Err(text) });
    }

    pub(super) fn refocus(&mut self) {
        self.verifying.take_if(|(_, until)| *until < self.clock.moment());
        self.engine.focus(self.on_screen.into_iter().chain(self.verifying.map(|(port, _)| port)).collect());
    }
}

fn counters_of(order: &ResetOrder) -> CounterSet {
    CounterSet::ERRORS_AND_DETAILS | if order.traffic { CounterSet::TRAFFIC } else { CounterSet::EMPTY }
}
