//! The end of a read: its update is kept and told of, or its failure is counted.

use super::{
    Poller, Task,
    agent::Backoff,
    ledger::Update,
    read::{Failure, Read},
    reset::ResetFault,
    set_status,
};
use crate::{
    engine::context::Context,
    fabric::{ClearCause, Event, EventKind, PortIndex, ReadStatus, Reading, Rise, Severity, Subject},
    wire::{Counter, CounterSet, PortState},
};

/// How many reads a port is read in full after an error on it.
const HEAT: u8 = 30;
/// Failed reads in a row that make a whole switch silent.
const FAILURES_OF_A_SILENT_SWITCH: u8 = 4;

impl Poller {
    pub(super) fn commit(&mut self, cx: &mut Context, read: Read) {
        let is_light = read.is_light();
        let (port, Some(mut update)) = (read.port, read.update) else { return };
        if let Some(agent) = self.agents.get_mut(&cx.topology.addressed_port(port)) {
            (agent.failures, agent.silence) = (0, None);
        }
        count_from_baseline(cx, port, &mut update);
        let track = &mut self.tracks[port.get()];
        let span = update.reading.at.since(track.errors_read_at);
        if !is_light || update.reading.agent.wide_errors {
            track.errors_read_at = update.reading.at;
        }
        let erring =
            update.rose.intersects(CounterSet::ERRORS | CounterSet::only(Counter::FECUncorrectableBlockCounter));
        (track.misses, track.erring) = (0, update.rose);
        track.heat = if erring { HEAT } else { track.heat.saturating_sub(1) };
        let ours = std::mem::take(&mut track.own_clear);
        // On some hardware, clearing one traffic counter clears its relatives.
        let ours = if ours.intersects(CounterSet::TRAFFIC) { ours | CounterSet::TRAFFIC } else { ours };
        announce_clear(cx, port, update.fell - ours, update.rebooted);
        for counter in (update.rose - CounterSet::only(Counter::PortXmitWait)).iter() {
            let delta = update.increases.get(counter);
            self.rises_of_sweep.push(Rise { port, counter, delta, span });
            self.rises_untold.push(Rise { port, counter, delta, span });
            if cx.settings.log_errors && counter.log_code().is_some() {
                cx.events.push(Event::errors(cx.now.wall, Subject::port(&cx.topology, port), counter, delta));
            }
        }
        let packets = |reading: &Reading| reading.risen.get(Counter::PortRcvPkts);
        let has_woken =
            cx.topology[port].state != PortState::Active && packets(&update.reading) > packets(&cx.readings[port]);
        if update.rose.contains(Counter::LinkDownedCounter) || update.too_fast || has_woken {
            cx.suspects.push(port);
        }
        track.ledger = update.ledger;
        if cx.settings.only_showing.is_some_and(|shown| shown.iter().any(|it| update.reading.totals.get(it) != 0)) {
            cx.shown.push(port);
        }
        let before = std::mem::replace(&mut cx.readings[port], update.reading);
        if super::obstacle(cx, port) == Some(ReadStatus::Skipped) {
            // It went while we read it.
            set_status(cx, port, ReadStatus::Skipped);
        }
        match read.task {
            Task::BeforeReset(counters) => self.resets.await_log(cx, port, counters),
            Task::Reset(counters) => self.resets.conclude(cx, port, counters, &before),
            Task::Sweep | Task::Ahead | Task::Probe | Task::Focus => {}
        }
    }

    pub(super) fn fail(&mut self, cx: &mut Context, read: &Read, failure: Failure) {
        let port = read.port;
        set_status(cx, port, super::obstacle(cx, port).unwrap_or(ReadStatus::Unanswered));
        let track = &mut self.tracks[port.get()];
        track.misses = track.misses.saturating_add(1);
        let holder = cx.topology.addressed_port(port);
        if let Some(agent) = self.agents.get_mut(&holder).filter(|agent| agent.lid == read.lid) {
            (agent.redirect, agent.doubted) = (None, true);
            // A port that fails while its neighbours answer does not speak for the switch.
            agent.failures = agent.failures.saturating_add(u8::from(read.task != Task::Probe));
            if matches!(failure, Failure::Refused(status) if !status.is_busy() && !status.is_redirect())
                && holder != port
            {
                (agent.failures, agent.silence) = (0, None);
            }
            let whole_agent = holder == port || agent.capabilities.is_none() || failure == Failure::WrongNode;
            if agent.silence.is_none() && (whole_agent || agent.failures >= FAILURES_OF_A_SILENT_SWITCH) {
                agent.silence = Some(Backoff::default());
                cx.suspects.push(holder);
            }
            if failure == Failure::WrongNode {
                // They were another agent's.
                (agent.capabilities, agent.lacks, agent.usurped) = (None, CounterSet::EMPTY, true);
            }
        }
        if read.task.is_reset() {
            let fault = match failure {
                _ if read.has_set => ResetFault::Unverified,
                Failure::Silence => ResetFault::Silent,
                Failure::Refused(status) => ResetFault::Refused(status),
                Failure::WrongNode => ResetFault::WrongNode,
            };
            self.resets.fail(cx, port, fault);
        }
    }
}

/// With a baseline, a counter's first reading has already risen by what came since.
fn count_from_baseline(cx: &Context, port: PortIndex, update: &mut Update) {
    let Some(baseline) = &cx.settings.baseline else { return };
    let first = update.reading.known - cx.readings[port].known;
    if first.is_empty() {
        return;
    }
    let Some(earlier) = baseline.reading(cx.topology.id(port)) else { return };
    let since = update.reading.rises_since(earlier);
    for counter in first.iter() {
        update.reading.risen.set(counter, since.get(counter).max(update.reading.risen.get(counter)));
    }
}

fn announce_clear(cx: &mut Context, port: PortIndex, counters: CounterSet, rebooted: bool) {
    if counters.is_empty() {
        return;
    }
    let place = cx.topology.port_title(port);
    let (cause, text) = if rebooted {
        (ClearCause::Reboot, format!("The counters of {place} start again from 0: its node restarted"))
    } else {
        let errors: Vec<_> = (counters & CounterSet::ERRORS).iter().map(Counter::name).collect();
        let which = if errors.is_empty() { "counters".to_owned() } else { errors.join(", ") };
        (ClearCause::SomeoneElse, format!("Someone else cleared {which} on {place}"))
    };
    cx.announce(Severity::Info, EventKind::Cleared { counters, cause }, Some(Subject::port(&cx.topology, port)), text);
}
