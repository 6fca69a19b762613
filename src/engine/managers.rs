//! Watching the subnet managers: who is master, and when that changes.

mod disputes;

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use self::disputes::{Disputes, HANDOVER};
use super::{
    query::{Answer, Query, Repeat, TRIES},
    subnet::{Completeness, Subnet},
};
use crate::{
    fabric::{Dispute, Event, EventKind, Manager, Moment, Now, PortId, PortIndex, Severity, Subject},
    wire::{
        Lid,
        link::SmState,
        sa,
        smp::{self, SmInfo},
    },
};

const MASTER_PERIOD: Duration = Duration::from_secs(3);
const STANDBY_PERIOD: Duration = Duration::from_secs(15);
/// A command waits for the second query to a standby that has ignored the first.
const AFTER_FIRST_SILENCE: Duration = Duration::from_secs(1);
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
    Sa,
    /// SMInfo of another port that says that it runs an SM.
    Standby(PortId),
}

pub enum Output {
    Ask(Question, Query),
    Event(Event),
    /// The master is another, or has restarted.
    NewMaster,
    /// What we know of this port may be out of date.
    Recheck(PortIndex),
    /// This port may no longer follow the SM that it did.
    ReadAddress(PortIndex),
    /// The master's port is in a part of the fabric that has not been discovered.
    DiscoverTheRest,
}

#[derive(Default)]
pub struct ManagerWatch {
    master: Master,
    /// The port at the LID that our own port names as its master, whether or not it says that it runs an SM.
    named: SmPort,
    named_lid: Lid,
    missing_since: Option<Moment>,
    standbys: BTreeMap<PortId, SmPort>,
    disputes: Disputes,
    outputs: VecDeque<Output>,
}

#[derive(Default)]
enum Master {
    #[default]
    Unchecked,
    NeverFound,
    Present(Manager),
    Gone,
}

#[derive(Default)]
struct SmPort {
    info: Option<SmInfo>,
    /// When it last said that it is master.
    heard: Moment,
    misses: u8,
    next_query: Repeat,
}

impl SmPort {
    /// Whether it has yet to answer or to be given up.
    fn is_awaited(&self) -> bool {
        self.info.is_none() && self.misses < MOST_MISSES
    }
}

impl ManagerWatch {
    pub fn next_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// False until we know whether there is a master.
    pub fn has_checked(&self) -> bool {
        !matches!(self.master, Master::Unchecked)
    }

    pub fn master(&self) -> Option<&Manager> {
        match &self.master {
            Master::Present(master) => Some(master),
            Master::Unchecked | Master::NeverFound | Master::Gone => None,
        }
    }

    pub fn standbys(&self, subnet: &Subnet) -> Vec<Manager> {
        let is_master = |manager: &Manager| self.master().is_some_and(|master| master.place == manager.place);
        let known = self.standbys.iter().filter_map(|(&port, standby)| Some(describe(subnet, port, standby.info?)));
        known.filter(|manager| manager.state != SmState::NotActive && !is_master(manager)).collect()
    }

    pub fn unheard(&self, subnet: &Subnet) -> Vec<PortId> {
        let is_unheard = |port: &PortId| match self.standbys.get(port) {
            Some(standby) => standby.is_awaited(),
            None => self.master().and_then(Manager::port) != Some(*port),
        };
        subnet.sm_ports.iter().copied().filter(is_unheard).collect()
    }

    pub fn dispute(&self) -> Option<Dispute> {
        self.disputes.current()
    }

    /// Whether it has yet to be seen if a dispute is more than a handover, or if a standby answers.
    pub fn is_in_doubt(&self, now: Moment) -> bool {
        self.disputes.is_in_doubt(now) || self.standbys.values().any(|standby| standby.is_awaited())
    }

    pub fn tick(&mut self, now: Now, subnet: &Subnet, completeness: Completeness) {
        if completeness == Completeness::OwnLink {
            self.master = Master::NeverFound;
            return;
        }
        if subnet.is_local_port_down() {
            return;
        }
        if subnet.local.sm_lid != self.named_lid && self.named.next_query != Repeat::AfterItsAnswer {
            self.named_lid = subnet.local.sm_lid;
            self.named.misses = 0;
            self.named.next_query.bring_forward();
        }
        let named = subnet.topology.port_with_lid(subnet.local.sm_lid).map(|port| subnet.topology.id(port));
        // With no master known, silence from a LID that we cannot place proves nothing until the survey has caught up:
        // a new SM has dealt new LIDs, and a silent SA may only be busy.
        let must_find_port =
            named.is_none() && self.master().is_none() && (self.has_checked() || self.named.misses > 0);
        match completeness {
            Completeness::Partial if must_find_port => self.outputs.push_back(Output::DiscoverTheRest),
            Completeness::CatchingUp if must_find_port => {}
            _ if self.named.next_query.is_due(now.moment) => self.ask_master(now, subnet, named),
            _ => {}
        }
        self.ask_standbys(now.moment, subnet, named);
        self.count_masters(now.moment, subnet);
        // A master that has just failed to say so may have handed over.
        let master = self.master().filter(|_| self.named.misses == 0).cloned();
        let strays = self.disputes.scan(now.moment, subnet, master.as_ref());
        self.outputs.extend(strays.into_iter().map(Output::ReadAddress));
    }

    pub fn on_answer(&mut self, now: Now, subnet: &Subnet, question: Question, answer: Answer<'_>) {
        let info = answer.parse(SmInfo::parse);
        match (question, info) {
            (Question::Master(port), Some(info)) if info.state == SmState::Master => {
                let last = self.named.info.replace(info);
                let restarted = last.is_some_and(|last| last.guid == info.guid && info.activity < last.activity);
                self.found(now, describe(subnet, port, info), restarted);
            }
            (Question::Master(_), Some(_)) => self.missed(now, subnet),
            (Question::Master(_), None) => self.ask_sa(now, subnet),
            (Question::Sa, _) if answer.finds_no_sa() => self.missed(now, subnet),
            (Question::Sa, _) => {
                let lid = self.named_lid;
                let place = subnet.topology.port_with_lid(lid).map(|port| Subject::holder(&subnet.topology, port));
                let known = self.master().filter(|master| master.lid == lid).cloned();
                self.found(now, known.unwrap_or(Manager { place, lid, state: SmState::Master, priority: None }), false);
            }
            (Question::Standby(port), _) => self.on_standby(now.moment, port, info),
        }
        self.count_masters(now.moment, subnet);
    }

    fn count_masters(&mut self, now: Moment, subnet: &Subnet) {
        let Some(master) = self.master().cloned() else { return self.disputes.on_one_master(now) };
        // Two masters take our port from each other, and for a moment after that we know of only one.
        let is_changing = master.lid != self.named_lid && self.named.next_query == Repeat::AfterItsAnswer
            || self.standbys.values().any(SmPort::is_awaited);
        let mut masters = self.standbys(subnet);
        masters.retain(|manager| manager.state == SmState::Master);
        let rivals = masters.iter().filter_map(|rival| self.standbys.get(&rival.port()?));
        match rivals.map(|rival| rival.heard).max() {
            Some(heard) => {
                masters.insert(0, master);
                self.disputes.on_rivals(now, masters, heard.min(self.named.heard));
            }
            None if is_changing => {}
            None => self.disputes.on_one_master(now),
        }
    }

    fn ask_master(&mut self, now: Now, subnet: &Subnet, port: Option<PortId>) {
        self.named.next_query = Repeat::AfterItsAnswer;
        match port.and_then(|port| Some(Output::Ask(Question::Master(port), sm_info_query(subnet, port)?))) {
            Some(ask) => self.outputs.push_back(ask),
            None => self.ask_sa(now, subnet),
        }
    }

    fn ask_sa(&mut self, now: Now, subnet: &Subnet) {
        if subnet.can_ask_sa() {
            return self.outputs.push_back(Output::Ask(Question::Sa, Query::to_sa(sa::ping())));
        }
        if self.master().is_none() {
            // No SM has configured our port, so there is nobody to ask twice.
            self.named.misses = self.named.misses.max(MOST_MISSES);
        }
        self.missed(now, subnet);
    }

    fn ask_standbys(&mut self, now: Moment, subnet: &Subnet, named: Option<PortId>) {
        self.standbys.retain(|port, _| subnet.sm_ports.contains(port) && Some(*port) != named);
        for &port in subnet.sm_ports.iter().filter(|&&port| Some(port) != named) {
            let standby = self.standbys.entry(port).or_default();
            if !standby.next_query.is_due(now) {
                continue;
            }
            let Some(query) = sm_info_query(subnet, port) else {
                *standby =
                    SmPort { misses: MOST_MISSES, next_query: Repeat::At(now + STANDBY_PERIOD), ..SmPort::default() };
                continue;
            };
            // A port can say IsSM and never answer.
            let tries = if standby.info.is_some() || standby.misses == 1 { TRIES } else { 1 };
            standby.next_query = Repeat::AfterItsAnswer;
            self.outputs.push_back(Output::Ask(Question::Standby(port), Query { tries, ..query }));
        }
    }

    fn on_standby(&mut self, now: Moment, port: PortId, info: Option<SmInfo>) {
        let Some(standby) = self.standbys.get_mut(&port) else { return };
        standby.misses = if info.is_some() { 0 } else { standby.misses.saturating_add(1) };
        if info.is_some() || standby.misses >= MOST_MISSES {
            standby.info = info;
        }
        let pause = if standby.is_awaited() {
            AFTER_FIRST_SILENCE
        } else {
            STANDBY_PERIOD * u32::from(standby.misses.clamp(1, 4))
        };
        standby.next_query = Repeat::At(now + pause);
        if info.is_some_and(|info| info.state == SmState::Master) {
            standby.heard = now;
            standby.next_query = Repeat::At(now + HANDOVER);
            self.named.next_query.bring_forward();
        }
    }

    fn found(&mut self, now: Now, master: Manager, restarted: bool) {
        self.named.misses = 0;
        self.named.next_query = Repeat::At(now.moment + MASTER_PERIOD);
        self.named.heard = now.moment;
        self.missing_since = None;
        let (name, lid) = (master.title(), master.lid);
        let news = match &self.master {
            Master::Unchecked => None,
            Master::NeverFound => Some((Severity::Info, format!("A master SM has come: {name} (LID {lid})"))),
            Master::Gone => Some((Severity::Info, format!("A master SM is back: {name} (LID {lid})"))),
            Master::Present(former) if !is_same(former, &master) => Some((
                Severity::Warning,
                format!("The master SM changed from {} to {name} (LID {lid})", former.title()),
            )),
            Master::Present(_) if restarted => Some((Severity::Warning, format!("The master SM on {name} restarted"))),
            Master::Present(_) => None,
        };
        if let Some((severity, text)) = news {
            self.outputs.push_back(Output::NewMaster);
            self.announce(now, severity, master.place.clone(), text);
        }
        self.master = Master::Present(master);
    }

    fn missed(&mut self, now: Now, subnet: &Subnet) {
        self.named.misses = self.named.misses.saturating_add(1);
        let missing_for = now.moment.since(*self.missing_since.get_or_insert(now.moment));
        let topology = &subnet.topology;
        let claims_to_run_sm =
            |&port: &PortIndex| topology[port].is_up() && subnet.sm_ports.contains(&topology.id(port));
        let claimant = topology.port_with_lid(self.named_lid).filter(claims_to_run_sm);
        let patience = if self.master().is_some() { PATIENCE } else { FIRST_PATIENCE };
        if self.named.misses < MOST_MISSES || claimant.is_some() && missing_for < patience {
            // The kernel clears IsSM when the SM's process ends.
            self.outputs.extend(claimant.map(Output::Recheck));
            let pause = (AFTER_A_MISS * self.named.misses.into()).min(MASTER_PERIOD);
            self.named.next_query = Repeat::At(now.moment + pause);
            return;
        }
        self.named.next_query = Repeat::At(now.moment + MASTER_PERIOD);
        if subnet.is_local_port_down() {
            return;
        }
        self.named.info = None;
        match &self.master {
            Master::Unchecked => self.master = Master::NeverFound,
            Master::Present(former) => {
                let text = format!("The master SM on {} is gone: it no longer answers", former.title());
                self.announce(now, Severity::Critical, former.place.clone(), text);
                self.master = Master::Gone;
            }
            Master::NeverFound | Master::Gone => {}
        }
    }

    fn announce(&mut self, now: Now, severity: Severity, place: Option<Subject>, text: String) {
        self.outputs.push_back(Output::Event(Event::new(now.wall, severity, EventKind::Sm, place, text)));
    }
}

/// By its port where both are placed, since an SM keeps its port when its LID changes.
fn is_same(a: &Manager, b: &Manager) -> bool {
    match (&a.place, &b.place) {
        (Some(a), Some(b)) => a.guid == b.guid && a.port == b.port,
        _ => a.lid == b.lid,
    }
}

fn sm_info_query(subnet: &Subnet, port: PortId) -> Option<Query> {
    subnet.directed_get(subnet.topology.port_index(port)?, smp::SM_INFO, 0)
}

fn describe(subnet: &Subnet, port: PortId, info: SmInfo) -> Manager {
    let topology = &subnet.topology;
    let port = topology.port_index(port);
    Manager {
        place: port.map(|port| Subject::holder(topology, port)),
        lid: port.map(|port| topology[port].lid).unwrap_or_default(),
        state: info.state,
        priority: Some(info.priority),
    }
}
