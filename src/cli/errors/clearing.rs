//! `-k` and `-K`: which counters of which ports may be cleared, and clearing them.

use rustc_hash::FxHashSet;

use super::{Args, targets};
use crate::{
    cli::{Console, Failure},
    engine::ResetFault,
    fabric::{PortId, ReadStatus},
    formats::thresholds,
    health::Snapshot,
    report::errors::NodePorts,
    units::plural,
    wire::CounterSet,
    workers::Collector,
};

pub struct Clearing {
    pub counters: CounterSet,
    /// `None` where the flag alone is the consent.
    agreed: Option<FxHashSet<PortId>>,
}

impl Clearing {
    pub fn new(args: &Args) -> Self {
        let groups = [
            (args.clear_errors, thresholds::CHECKED),
            (args.clear_errors && args.details, CounterSet::DETAILS),
            (args.clear_counts, CounterSet::TRAFFIC),
        ];
        let counters = groups.into_iter().filter(|&(asked, _)| asked).flat_map(|(_, counters)| counters.iter());
        Self { counters: counters.collect(), agreed: None }
    }

    pub fn is_wanted(&self) -> bool {
        !self.counters.is_empty()
    }

    /// Limits the clearing to the ports that `targets` have now, and gives the question to ask about them.
    pub fn propose(&mut self, snapshot: &Snapshot, targets: &[NodePorts]) -> String {
        let ports = self.agreed.insert(targets::port_ids(snapshot, targets, |_| true).into_iter().collect());
        let kinds = self.counters.kinds();
        format!("Clear the {kinds} counters of {}? Other monitors will see it.", plural(ports.len(), "port"))
    }

    /// Clears the ports that were read. False if one of them was not cleared.
    pub fn carry_out(
        &self,
        collector: &mut Collector,
        targets: &[NodePorts],
        console: &Console,
    ) -> Result<bool, Failure> {
        let read = targets::port_ids(&collector.snapshot(), targets, |status| status == ReadStatus::Ok);
        let (ports, late): (Vec<_>, Vec<_>) =
            read.into_iter().partition(|port| self.agreed.as_ref().is_none_or(|agreed| agreed.contains(port)));
        let mut failed = collector.reset_counters(&ports, self.counters)?;
        failed.retain(|outcome| outcome.result.is_err());
        if let Some(unlogged) = failed.iter().find(|outcome| matches!(outcome.result, Err(ResetFault::NotLogged(_)))) {
            return Err(Failure::refused(format_args!("{unlogged} ({} not cleared)", plural(failed.len(), "port"))));
        }
        console.warn_each(&failed);
        if !late.is_empty() {
            console.warn(format_args!("not cleared: {} that turned up after the question", plural(late.len(), "port")));
        }
        Ok(failed.is_empty() && late.is_empty())
    }
}
