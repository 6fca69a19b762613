//! Watching the subnet managers: who is master, and when that changes.

use std::{collections::BTreeMap, time::Duration};

use super::{
    context::Context,
    exchange::{Answer, Purpose, TRIES},
    survey::Survey,
};
use crate::{
    fabric::{EventKind, Manager, Moment, PortId, Severity, Subject},
    wire::{
        Address, Lid, Mad,
        link::SmState,
        sa,
        smp::{self, SmInfo},
    },
};

const MASTER_PERIOD: Duration = Duration::from_secs(3);
const STANDBY_PERIOD: Duration = Duration::from_secs(15);
const AFTER_A_MISS: Duration = Duration::from_millis(250);
/// While its port still says that an SM runs there, it may be busy routing or handing over.
const PATIENCE: Duration = Duration::from_secs(20);
/// The same for an SM that we have not heard from yet, which the first sweep waits for.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);
/// Rounds in which neither SMInfo nor the SA answered, before we say that there is no master.
const MOST_MISSES: u8 = 2;

#[derive(Clone, Copy, Debug)]
pub enum Question {
    /// SMInfo of the port that our own port names as its master.
    Master(PortId),
    /// The SA, for when SMInfo cannot be had: an M_Key may hide it, or loss.
    Administrator,
    Other(PortId),
}

#[derive(Default)]
struct Candidate {
    info: Option<SmInfo>,
    misses: u8,
    /// `Moment::NEVER` while a query is out.
    next: Moment,
}

#[derive(Default)]
pub struct ManagerWatch {
    pub checked: bool,
    pub master: Option<Manager>,
    /// Set when the master is new or has restarted, for the engine to take.
    pub renewed: bool,
    /// The port at our master's LID, whether or not it says that it runs an SM.
    named: Candidate,
    named_lid: Lid,
    missing_since: Option<Moment>,
    others: BTreeMap<PortId, Candidate>,
    ever_had_master: bool,
}

impl ManagerWatch {
    pub fn standbys(&self, cx: &Context) -> Vec<Manager> {
        let is_master = |manager: &Manager| self.master.as_ref().is_some_and(|master| master.place == manager.place);
        let others = self.others.iter().filter_map(|(&port, candidate)| Some(describe(cx, port, candidate.info?)));
        others.filter(|manager| manager.state != SmState::NotActive && !is_master(manager)).collect()
    }

    pub fn tick(&mut self, cx: &mut Context, survey: &mut Survey) {
        if cx.is_local_port_down() {
            return;
        }
        let now = cx.moment();
        let named = cx.topology.port_with_lid(cx.local.sm_lid);
        if cx.local.sm_lid != self.named_lid && self.named.next != Moment::NEVER {
            (self.named_lid, self.named.next, self.named.misses) = (cx.local.sm_lid, now, 0);
        }
        // A silent SA may only be busy. SMInfo tells, but needs a route that the way to one node may not hold.
        let must_find = cx.settings.destination.is_some() && named.is_none() && !self.checked && self.named.misses > 0;
        if must_find {
            survey.widen();
        }
        // An SM that has just come has given out LIDs that we are still reading.
        let is_awaited = must_find || named.is_none() && self.checked && self.master.is_none();
        let unplaced = is_awaited && survey.is_catching_up();
        if now >= self.named.next && !unplaced {
            self.named.next = Moment::NEVER;
            let port = named.map(|port| cx.topology.id(port));
            if !port.is_some_and(|port| ask(cx, survey, Question::Master(port), port, TRIES)) {
                self.ask_administrator(cx);
            }
        }
        let named = named.map(|port| cx.topology.id(port));
        self.others.retain(|port, _| cx.sm_ports.contains(port) && Some(*port) != named);
        for port in cx.sm_ports.iter().copied().filter(|&port| Some(port) != named).collect::<Vec<_>>() {
            let candidate = self.others.entry(port).or_default();
            if now >= candidate.next {
                // A port can say IsSM and never answer.
                let tries = if candidate.info.is_some() { TRIES } else { 1 };
                candidate.next = Moment::NEVER;
                if !ask(cx, survey, Question::Other(port), port, tries) {
                    *candidate = Candidate { next: now + STANDBY_PERIOD, ..Candidate::default() };
                }
            }
        }
    }

    pub fn on_answer(&mut self, cx: &mut Context, question: Question, answer: Answer<'_>) {
        let info = answer.parse(SmInfo::parse);
        match question {
            Question::Master(port) => match info {
                Some(info) if info.state == SmState::Master => {
                    let restarted =
                        self.named.info.is_some_and(|last| last.guid == info.guid && info.activity < last.activity);
                    self.named.info = Some(info);
                    self.found(cx, describe(cx, port, info), restarted);
                }
                Some(_) => self.missed(cx),
                None => self.ask_administrator(cx),
            },
            Question::Administrator if answer.finds_no_administrator() => self.missed(cx),
            Question::Administrator => {
                let place = cx.topology.port_with_lid(self.named_lid).map(|port| place(cx, cx.topology.id(port)));
                let known = self.master.clone().filter(|master| master.lid == self.named_lid);
                let by_lid =
                    Manager { place: place.flatten(), lid: self.named_lid, state: SmState::Master, priority: None };
                self.found(cx, known.unwrap_or(by_lid), false);
            }
            Question::Other(port) => {
                let Some(candidate) = self.others.get_mut(&port) else { return };
                candidate.misses = if info.is_some() { 0 } else { candidate.misses.saturating_add(1) };
                candidate.info = info.or(candidate.info.filter(|_| candidate.misses < MOST_MISSES));
                candidate.next = cx.moment() + STANDBY_PERIOD * u32::from(candidate.misses.clamp(1, 4));
            }
        }
    }

    fn ask_administrator(&mut self, cx: &mut Context) {
        if cx.is_routed() && cx.local.sm_lid.is_unicast() {
            cx.ask_sa(Purpose::Manager(Question::Administrator), sa::ping(), TRIES);
        } else {
            // No SM has configured our port, so there is nobody to ask twice.
            self.named.misses = self.named.misses.max(u8::from(self.master.is_none()) * MOST_MISSES);
            self.missed(cx);
        }
    }

    fn found(&mut self, cx: &mut Context, master: Manager, restarted: bool) {
        (self.named.misses, self.named.next, self.missing_since) = (0, cx.moment() + MASTER_PERIOD, None);
        let identity = |manager: &Manager| manager.place.as_ref().map(|place| (place.guid, place.port));
        let differs = |former: &Manager| {
            identity(former).zip(identity(&master)).map_or(former.lid != master.lid, |(a, b)| a != b)
        };
        let (name, lid) = (master.title(), master.lid);
        let news = match &self.master {
            _ if !self.checked => None,
            None if self.ever_had_master => Some((Severity::Info, format!("A master SM is back: {name} (LID {lid})"))),
            None => Some((Severity::Info, format!("A master SM has come: {name} (LID {lid})"))),
            Some(former) if differs(former) => Some((
                Severity::Warning,
                format!("The master SM changed from {} to {name} (LID {lid})", former.title()),
            )),
            Some(_) => restarted.then(|| (Severity::Warning, format!("The master SM on {name} restarted"))),
        };
        if let Some((severity, text)) = news {
            self.renewed = true;
            cx.announce(severity, EventKind::Sm, master.place.clone(), text);
        }
        (self.master, self.checked, self.ever_had_master) = (Some(master), true, true);
    }

    fn missed(&mut self, cx: &mut Context) {
        self.named.misses = self.named.misses.saturating_add(1);
        let missing_for = cx.moment().since(*self.missing_since.get_or_insert(cx.moment()));
        let port = cx.topology.port_with_lid(self.named_lid).filter(|&port| cx.topology[port].is_up());
        let said_to_run = port.filter(|&port| cx.sm_ports.contains(&cx.topology.id(port)));
        let patience = if self.master.is_some() { PATIENCE } else { FIRST_PATIENCE };
        let sure = self.named.misses >= MOST_MISSES && (said_to_run.is_none() || missing_for >= patience);
        // The kernel clears IsSM when the SM's process ends.
        cx.suspects.extend(said_to_run.filter(|_| !sure));
        self.named.next = cx.moment()
            + if sure { MASTER_PERIOD } else { (AFTER_A_MISS * self.named.misses.into()).min(MASTER_PERIOD) };
        if !sure || cx.is_local_port_down() {
            return;
        }
        (self.checked, self.named.info) = (true, None);
        if let Some(former) = self.master.take() {
            let text = format!("The master SM on {} is gone: it no longer answers", former.title());
            cx.announce(Severity::Critical, EventKind::Sm, former.place, text);
        }
    }
}

/// False if no route leads to the port.
fn ask(cx: &mut Context, survey: &mut Survey, question: Question, port: PortId, tries: u8) -> bool {
    let Some(index) = cx.topology.port_index(port) else { return false };
    let Some(route) = survey.route(cx, index) else { return false };
    let mad = Mad::directed_get(&route, smp::SM_INFO, 0, cx.settings.keys.of(cx.topology[index].guid));
    cx.ask(Purpose::Manager(question), Address::subnet(Lid::PERMISSIVE), mad, tries);
    true
}

fn place(cx: &Context, port: PortId) -> Option<Subject> {
    Some(Subject::holder(&cx.topology, cx.topology.port_index(port)?))
}

fn describe(cx: &Context, port: PortId, info: SmInfo) -> Manager {
    let lid = cx.topology.port_index(port).map(|port| cx.topology[port].lid).unwrap_or_default();
    Manager { place: place(cx, port), lid, state: info.state, priority: Some(info.priority) }
}
