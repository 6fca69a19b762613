//! What the caller may order of each machine, and ask about its progress.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Engine, Stage};
use crate::{
    engine::{
        keys::Keys,
        machines::Machines,
        notices::{Channel, LoggedErrors},
        poll::Selection,
        query::Responder,
        reset::{ResetOutcome, ResetRecord},
        scout::Scout,
    },
    fabric::{
        End, PortId, PortIndex, Readings, Subject, Topology,
        physical::{Extent, FirstLights},
    },
    wire::{Counter, CounterSet, Guid, PortNumber, notice::Notice},
};

impl Engine {
    /// Has the next sweep read only these ports, and leave the readings of the others as they are.
    pub fn narrow_next_sweep(&mut self, ports: &[PortIndex]) {
        self.machines.poller.narrow_next_sweep(ports.iter().copied().collect());
    }

    pub fn select(&mut self, selection: Selection) {
        self.machines.poller.select(selection);
    }

    /// Polls every port of these switches too, whatever is selected.
    pub fn select_switches(&mut self, switches: BTreeSet<Guid>) {
        for &switch in &switches {
            self.machines.survey.confirm_switch(switch);
        }
        self.machines.poller.select_switches(switches);
    }

    /// Keeps the forwarding tables current for the routes between each pair, in place of those before.
    pub fn trace(&mut self, pairs: Vec<[PortId; 2]>) {
        self.machines.tracer.set_pairs(pairs);
        self.machines.ask_tables(self.now);
    }

    pub fn is_tracing(&self) -> bool {
        self.machines.tracer.is_busy(self.subnet())
    }

    pub fn focus(&mut self, mut ports: Vec<PortId>) {
        self.machines.registers.set_focus(ports.clone());
        // It stands for its switch, whose counters the sweeps read.
        ports.retain(|port| port.port != PortNumber::MANAGEMENT);
        self.machines.poller.set_focus(ports);
    }

    /// During the first discovery: has it confirm only the `wanted` ports of `remembered`, if all of those are right.
    pub fn follow_memory(&mut self, remembered: &Topology, wanted: &[PortIndex]) {
        self.machines.survey.follow_memory(remembered, wanted);
    }

    /// During the first discovery: reads the counters at the LIDs of `remembered` meanwhile.
    pub fn scout(&mut self, remembered: &Topology) {
        if self.stage == Stage::Discovering && self.machines.scout.is_none() && self.subnet().is_routed() {
            self.machines.scout = Some(Scout::new(remembered.clone(), self.subnet(), &self.settings));
        }
    }

    /// What [`Self::scout`] has read so far, until the first discovery ends.
    pub fn scouted(&self) -> Option<&Readings> {
        self.machines.scout.as_ref().map(Scout::readings)
    }

    /// After the first discovery: lists as lost what `earlier` had and has gone since.
    pub fn recall(&mut self, earlier: &Topology, first_lights: FirstLights) {
        self.machines.survey.recall(self.now, earlier);
        self.machines.registers.recall(first_lights);
    }

    /// The lost switches and the ports of dead links that may be forgotten as hosts are.
    pub fn give_up(&mut self, losses: impl Iterator<Item = End>) {
        self.machines.survey.give_up(losses.collect());
    }

    /// The ports and nodes whose firmware is to be asked from time to time, the most urgent first.
    pub fn set_suspects(&mut self, suspects: Vec<End>) {
        self.machines.registers.set_suspects(suspects);
    }

    /// The adapters whose PCIe link is to be read from time to time.
    pub fn set_pcie_suspects(&mut self, adapters: Vec<Guid>) {
        self.machines.registers.set_pcie_suspects(adapters);
    }

    /// Reads the P_Keys of these ports, which are meant to be alike. Call it before discovery ends.
    pub fn compare_pkeys(&mut self, ports: Selection) {
        self.machines.pkeys.compare(ports);
    }

    /// Reads the P_Keys of these ports too, in place of those before.
    pub fn watch_pkeys(&mut self, ports: Vec<PortId>) {
        self.machines.pkeys.set_wanted(ports);
        if self.has_discovered() {
            self.machines.pkeys.tick(self.now.moment, &self.machines.survey.subnet().topology);
        }
    }

    /// Whether P_Keys are being read, or a suspected master has yet to get its second look.
    pub fn is_checking_settings(&self) -> bool {
        self.machines.pkeys.is_busy() || self.machines.managers.is_in_doubt(self.now.moment)
    }

    pub fn read_every_module(&mut self) {
        self.machines.registers.read_everything();
    }

    pub fn read_registers_of(&mut self, ports: &[PortId]) {
        self.machines.registers.read_once(ports);
    }

    /// Queues the registers that are due at once, without waiting for the next tick.
    pub fn schedule_registers(&mut self) {
        self.machines.schedule_registers(self.now);
    }

    /// `None` once no register is waiting to be read.
    pub fn register_progress(&self) -> Option<Extent> {
        let registers = &self.machines.registers;
        registers.is_busy().then(|| registers.physical().extent)
    }

    pub fn rediscover(&mut self) {
        self.machines.retry_silent_nodes();
        self.machines.survey.rediscover();
    }

    /// Asks for the names of those of `nodes` that [`crate::engine::Reach::Outline`] left without.
    pub fn describe(&mut self, nodes: &[Guid]) {
        for &node in nodes {
            self.machines.survey.describe(node);
        }
        self.machines.fill_windows(self.now);
    }

    pub fn is_describing(&self) -> bool {
        self.machines.survey.has_urgent_work()
    }

    /// Turns the subscription on, saying whether the transport was given the Reports.
    pub fn set_reports_claimed(&mut self, claimed: bool) {
        self.machines.subscriber.set_claimed(self.now, claimed);
        self.machines.pass_on_outputs(self.now);
    }

    pub fn set_pkeys(&mut self, pkeys: Vec<u16>) {
        self.machines.survey.set_pkeys(self.now, pkeys);
        self.machines.retry_silent_nodes();
    }

    pub fn set_keys(&mut self, keys: Keys) {
        if keys != self.subnet().keys {
            tracing::info!("the keys have changed");
            self.machines.registers.on_keys(&keys);
            self.machines.survey.set_keys(keys);
            self.machines.retry_silent_nodes();
        }
    }

    pub fn expect_logged_notices(&mut self) {
        self.machines.notices.expect_logged();
    }

    pub fn handle_logged_notice(&mut self, notice: Notice, channel: Channel, logged: Option<Timestamp>) {
        let Machines { notices, survey, .. } = &mut self.machines;
        notices.receive(self.now, &survey.subnet().topology, notice, channel, logged);
        self.machines.pass_on_outputs(self.now);
    }

    pub fn handle_logged_errors(&mut self, subject: Subject, counter: Counter, delta: u64) {
        let Machines { notices, survey, poller, .. } = &mut self.machines;
        let errors = LoggedErrors { received: self.now.moment, subject, counter, delta };
        notices.receive_errors(self.now, &survey.subnet().topology, poller.readings(), errors);
        self.machines.pass_on_outputs(self.now);
    }

    /// Notices that a storm left no room for.
    pub fn dropped_notices(&self) -> u64 {
        self.machines.notices.dropped()
    }

    pub fn reset(&mut self, ports: &[PortId], counters: CounterSet) {
        for port in ports {
            self.machines.exchange.end_back_off(Responder::Node(port.guid));
        }
        self.machines.resets.begin(self.machines.survey.subnet(), ports, counters);
        self.machines.pass_on_outputs(self.now);
    }

    /// The values that resets are about to destroy, if a batch is ready. Answer each with [`Self::on_reset_logged`].
    pub fn take_reset_records(&mut self) -> Vec<ResetRecord> {
        self.machines.resets.take_records()
    }

    /// No Set leaves unless the records were logged.
    pub fn on_reset_logged(&mut self, logged: Result<(), String>) {
        self.machines.resets.on_logged(self.machines.survey.subnet(), logged);
        self.machines.pass_on_outputs(self.now);
    }

    pub fn is_resetting(&self) -> bool {
        self.machines.resets.are_under_way()
    }

    pub fn take_reset_outcomes(&mut self) -> Vec<ResetOutcome> {
        self.machines.resets.take_outcomes()
    }
}
