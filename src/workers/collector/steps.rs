//! The steps of a command: choosing the ports, and polling until some part of the work is done and published.

use std::time::Duration;

use super::Collector;
use crate::{
    engine::SweepLimit,
    fabric::{Moment, PortId, PortIndex, SweepSummary, Topology, physical::Extent, scope::ScopeCache},
    health::path::{Path, Rails},
    wire::Guid,
    workers::{CollectError, RunPlan},
};

/// Each switch along a chain of waits takes two sweeps.
const MOST_SWEEPS_TO_FOLLOW: usize = 8;

impl Collector {
    /// Polls these ports, in place of every listed one or those of `Setup::nodes`.
    pub fn select(&mut self, ports: impl FnMut(&Topology) -> Vec<PortIndex> + Send + 'static) {
        self.engine.select(Box::new(ports));
    }

    /// Polls only this port, and the one that its cable leads or last led to.
    pub fn select_link(&mut self, port: PortId) {
        self.select(move |topology| {
            let near = topology.port_index(port);
            [near, near.and_then(|near| topology[near].last_peer())].into_iter().flatten().collect()
        });
    }

    /// Polls the links between the hosts of the plan too.
    pub fn select_between_hosts(&mut self, plan: &RunPlan) {
        let Some(nodes) = &plan.nodes else { return };
        let mut scope = ScopeCache::new(nodes.clone(), plan.host_rule.clone());
        self.select(move |topology| {
            let scope = scope.get(topology);
            scope.ports().chain(scope.between().ports().iter().copied()).collect()
        });
    }

    /// Runs until the topology and the SM are known. It reads no counter, unless set to read ahead.
    pub fn discover(&mut self) -> Result<(), CollectError> {
        self.run_while(|collector| !collector.engine.has_discovered() || collector.awaits_memory)
    }

    /// As [`Self::discover`], but it ends early once about this many nodes are known.
    pub fn discover_up_to(&mut self, nodes: usize) -> Result<(), CollectError> {
        self.run_while(|collector| !collector.engine.has_discovered() && collector.engine.node_count() < nodes)
    }

    /// Has the rest of discovery confirm only the `wanted` ports of `remembered`, if all of those are right.
    pub(in crate::workers) fn follow_memory(&mut self, remembered: &Topology, wanted: &[PortIndex]) {
        self.engine.follow_memory(remembered, wanted);
    }

    /// Runs until those of `nodes` whose names discovery passed over have been asked for them.
    pub fn describe(&mut self, nodes: &[Guid]) -> Result<(), CollectError> {
        self.engine.describe(nodes);
        self.run_while(|collector| collector.engine.is_describing())
    }

    /// Runs until the routes have been read. From then on, only the ports that the path needs are polled.
    pub fn watch_path(&mut self, rails: &Rails) -> Result<(), CollectError> {
        self.limit_sweeps(SweepLimit::PAUSED);
        self.engine.trace(rails.pairs.clone());
        self.run_while(|collector| collector.engine.is_tracing())?;
        let snapshot = self.snapshot();
        let ports = Path::ports_to_read(&snapshot, rails).into_iter().map(|port| snapshot.topology.id(port));
        let ports: Vec<_> = ports.collect();
        self.select(move |topology| ports.iter().filter_map(|&id| topology.port_index(id)).collect());
        Ok(())
    }

    /// Runs until one more sweep has ended, waiting for its turn as the limits demand.
    pub fn sweep(&mut self) -> Result<SweepSummary, CollectError> {
        self.sweep_with(|_, _| {})
    }

    /// As [`Self::sweep`], telling `progress` of the ports read and the ports in all.
    pub fn sweep_with(&mut self, mut progress: impl FnMut(usize, usize)) -> Result<SweepSummary, CollectError> {
        let count = self.engine.sweep_count() + 1;
        self.limit_sweeps(SweepLimit::Count(count));
        self.run_while(|collector| {
            let (read, all) = collector.engine.progress();
            progress(read, all);
            collector.engine.sweep_count() < count
        })?;
        Ok(self.snapshot().sweep.unwrap_or_default())
    }

    /// As [`Self::sweep`], of these ports alone. The others keep their readings.
    pub fn sweep_only(&mut self, ports: &[PortIndex]) -> Result<SweepSummary, CollectError> {
        self.engine.narrow_next_sweep(ports);
        self.sweep()
    }

    /// Sweeps on while a chain of waits leads out of what has been read.
    pub fn follow_congestion(&mut self) -> Result<(), CollectError> {
        for _ in 0..MOST_SWEEPS_TO_FOLLOW {
            if !self.snapshot().has_waits_to_follow() {
                break;
            }
            self.sweep()?;
        }
        Ok(())
    }

    /// Has the firmware asked about these ports once more, as soon as their counters have been read.
    pub fn read_registers_of(&mut self, ports: &[PortId]) {
        self.engine.read_registers_of(ports);
    }

    /// After a sweep, runs until the firmware of the suspects, or of every port if that was asked for, has been read.
    pub fn read_registers(&mut self, mut progress: impl FnMut(Extent)) -> Result<(), CollectError> {
        self.limit_sweeps(SweepLimit::PAUSED);
        self.engine.schedule_registers();
        self.run_while(|collector| collector.engine.register_progress().map(&mut progress).is_some())
    }

    /// After a sweep, runs until the P_Keys that are wanted have been read, and a suspected master has had its second look.
    pub fn check_settings(&mut self) -> Result<(), CollectError> {
        self.limit_sweeps(SweepLimit::PAUSED);
        self.run_while(|collector| collector.engine.is_checking_settings())
    }

    /// Polls continuously for a time.
    pub fn run_for(&mut self, duration: Duration) -> Result<(), CollectError> {
        self.run_until(self.clock.moment() + duration, |_| true)
    }

    /// Polls continuously until `end`, or for as long as `go_on` says. That is asked each time that the thread wakes.
    pub fn run_until(&mut self, end: Moment, mut go_on: impl FnMut(&mut Self) -> bool) -> Result<(), CollectError> {
        self.limit_sweeps(SweepLimit::Continuous);
        while self.clock.moment() < end && go_on(self) {
            self.step(end)?;
        }
        self.publish()
    }

    /// Polls continuously for as long as `go_on` says.
    pub fn run(&mut self, go_on: impl FnMut(&mut Self) -> bool) -> Result<(), CollectError> {
        self.run_until(Moment::NEVER, go_on)
    }

    fn run_while(&mut self, mut go_on: impl FnMut(&mut Self) -> bool) -> Result<(), CollectError> {
        while go_on(self) {
            self.step(Moment::NEVER)?;
        }
        self.publish()
    }
}
