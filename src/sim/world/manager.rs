//! The subnet managers, and the master's SA: path records, subscriptions and Reports.

use std::{collections::VecDeque, time::Duration};

use rustc_hash::FxHashMap;

use super::{Task, World};
use crate::{
    fabric::{Moment, NodeIndex, PortIndex},
    sim::{delivery::Answer, healthy::set_lid},
    wire::{
        Address, Gid, Guid, Lid, PortState,
        link::SmState,
        mad::{MadView, Method, Status},
        notice::{Details, Notice, NoticeKind, Refusal},
        sa::{self, InformInfo, PathRecord, SmInfoRecord},
        smp::{self, SmInfo},
        trap::TrapNumber,
    },
};

const TAKEOVER: Duration = Duration::from_secs(3);
const RESEND_AFTER: Duration = Duration::from_secs(1);
const RESENDS: u8 = 3;
const CLASS_MANAGER: u32 = 4;
const DESCRIPTION_CHANGED: u16 = 1;
const IPOIB_GROUP: Gid = Gid { prefix: 0xff12_401b_ffff_0000, guid: Guid(0xfb) };

#[derive(Default)]
pub struct Managers {
    running: Vec<Manager>,
    /// The master's LID as the ports were last told it; it outlives the master.
    pub announced_lid: Lid,
    /// To vendor notices and to generic ones.
    pub subscribed: [bool; 2],
    pub traps_off: bool,
    pub reports_taken: bool,
    reports_claimed: bool,
    reports_made: u64,
    /// By transaction id, with the resends that each has left.
    unacknowledged: FxHashMap<u64, (Notice, u8)>,
    resends: VecDeque<(Moment, u64)>,
}

struct Manager {
    port: PortIndex,
    priority: u8,
    started: Moment,
    is_master: bool,
}

impl Managers {
    pub fn master(&self) -> Option<PortIndex> {
        self.running.iter().find(|manager| manager.is_master).map(|manager| manager.port)
    }

    fn subscription(&mut self, generic: bool) -> &mut bool {
        let [to_vendor, to_generic] = &mut self.subscribed;
        if generic { to_generic } else { to_vendor }
    }

    pub fn claim_reports(&mut self) -> bool {
        self.reports_claimed = !self.reports_taken;
        self.reports_claimed
    }

    pub fn acknowledge(&mut self, transaction: u64) {
        self.unacknowledged.remove(&transaction);
    }

    pub fn next_resend(&self) -> Moment {
        self.resends.front().map_or(Moment::NEVER, |&(due, _)| due)
    }
}

impl World {
    pub fn start_manager(&mut self, port: PortIndex, priority: u8) {
        self.stop_managers_on(self.topology[port].node);
        self.managers.running.push(Manager { port, priority, started: self.now, is_master: false });
        self.raise(TrapNumber::LOCAL_CHANGE, port);
        self.elect_master();
    }

    pub fn start_second_master(&mut self, port: PortIndex, priority: u8) {
        self.start_manager(port, priority);
        if let Some(started) = self.managers.running.last_mut() {
            started.is_master = true;
        }
    }

    pub fn hand_over(&mut self, overlap: Duration) {
        let old = self.managers.master();
        let standbys = self.managers.running.iter_mut().filter(|manager| !manager.is_master);
        let Some(heir) = standbys.max_by_key(|manager| manager.priority) else { return };
        heir.is_master = true;
        // The ports follow the first master in the list.
        self.managers.running.sort_by_key(|manager| Some(manager.port) != old);
        self.plan(overlap, Task::StepDown);
    }

    /// Ends a handover.
    pub fn step_down(&mut self) {
        let mut masters = self.managers.running.iter_mut().filter(|manager| manager.is_master);
        if let (Some(old), Some(_)) = (masters.next(), masters.next()) {
            old.is_master = false;
            self.managers.subscribed = [false; 2];
            self.sweep();
        }
    }

    pub fn stop_managers_on(&mut self, node: NodeIndex) {
        let had_master = self.managers.master().is_some();
        self.managers.running.retain(|manager| self.topology[manager.port].node != node);
        if had_master && self.managers.master().is_none() {
            self.managers.subscribed = [false; 2];
            self.managers.unacknowledged.clear();
            self.plan(TAKEOVER, Task::ElectMaster);
        }
    }

    pub fn elect_master(&mut self) {
        let best = self.managers.running.iter_mut().max_by_key(|manager| (manager.is_master, manager.priority));
        let Some(best) = best else { return };
        best.is_master = true;
        let waiting = self.topology.ports().filter(|(_, port)| port.state == PortState::Init);
        for port in waiting.map(|(index, _)| index).collect::<Vec<_>>() {
            self.relink(port);
        }
        self.sweep();
    }

    /// Undoes all that any SM did.
    pub fn unconfigure(&mut self) {
        self.managers.running.clear();
        self.managers.announced_lid = Lid(0);
        self.managers.subscribed = [false; 2];
        let before = self.topology.clone();
        for (near, far) in before.links() {
            self.set_link_state([near, far], PortState::Init);
        }
        for (port, _) in before.addressed_ports() {
            set_lid(&mut self.topology, port, Lid(0));
        }
    }

    pub fn sm_info(&self, port: PortIndex) -> Option<SmInfo> {
        let manager = self.managers.running.iter().find(|manager| manager.port == port)?;
        Some(SmInfo {
            guid: self.topology[port].guid,
            activity: (self.now.since(manager.started).as_millis() / 10) as u32,
            priority: manager.priority,
            state: if manager.is_master { SmState::Master } else { SmState::Standby },
        })
    }

    pub fn answer_sa(&mut self, port: PortIndex, request: MadView<'_>) -> Option<Answer> {
        if self.sm_info(port).is_none() && !self.topology.node_of(port).is_switch() {
            // Linux refuses a Get or a Set that no program listens for.
            let is_refused = matches!(request.method(), Method::GET | Method::SET);
            return is_refused.then(|| Answer::Mad(request.response(Status::UNSUPPORTED)));
        }
        self.managers.master().filter(|&master| master == port)?;
        let status = match (request.method(), request.attribute(), InformInfo::parse(request.payload())) {
            (Method::GET_TABLE, sa::PATH_RECORD, _) => {
                let path =
                    |(lid, port): (Lid, PortIndex)| PathRecord { lid, sl: self.quirks(self.topology[port].node).sl };
                return Some(Answer::Bytes(PathRecord::emit_table(request, self.cabling.routes().map(path))));
            }
            (Method::GET_TABLE, sa::SM_INFO_RECORD, _) => {
                let managers = self.managers.running.iter().map(|it| SmInfoRecord { lid: self.topology[it.port].lid });
                return Some(Answer::Bytes(SmInfoRecord::emit_table(request, managers)));
            }
            (Method::SET, sa::INFORM_INFO, Ok(info)) => {
                let was = std::mem::replace(self.managers.subscription(info.generic), info.subscribe);
                if was || info.subscribe { Status::OK } else { Status::SA_INVALID_REQUEST }
            }
            (Method::GET, attribute, _) if attribute == sa::ping().view().attribute() => Status::OK,
            _ => Status::UNSUPPORTED,
        };
        Some(Answer::Mad(request.response(status)))
    }

    /// A trap that follows from a change in the fabric.
    pub fn raise(&mut self, trap: TrapNumber, about: PortIndex) {
        if !self.managers.traps_off {
            self.report(&self.notice(Some(trap), about));
        }
    }

    /// A plausible notice about a port; a vendor's if it has no number.
    pub fn notice(&self, trap: Option<TrapNumber>, about: PortIndex) -> Notice {
        let (node, port) = (self.topology.node_of(about), &self.topology[about]);
        let (lid, local_lid) = (port.lid, self.topology[self.local].lid);
        let (urgent, security, management, informational) = (1, 2, 3, 4);
        let refusal = |filter| {
            let source = match port.last_peer() {
                Some(far) if node.is_switch() => self.topology[far].lid,
                _ => local_lid,
            };
            Refusal { source, destination: lid, key: 0x8012, sl: 0, source_qp: 0x48, destination_qp: 0x49, filter }
        };
        let (notice_type, details) = match trap.map(|trap| trap.0) {
            Some(64 | 65) => (management, Details::PortGid(Gid { prefix: Gid::DEFAULT_PREFIX, guid: port.guid })),
            Some(66 | 67) => (management, Details::Group(IPOIB_GROUP)),
            Some(128) => (urgent, Details::Switch(lid)),
            Some(129..=131) => (urgent, Details::Port { lid, port: port.number }),
            Some(144) => (informational, Details::Changed { lid, capabilities: 0, changes: DESCRIPTION_CHANGED }),
            Some(145) => (informational, Details::SystemGuid { lid, guid: node.system_guid }),
            Some(256) => {
                let (method, attribute) = (Method::GET.0, smp::NODE_INFO.0);
                (security, Details::BadMKey { sender: local_lid, method, attribute, modifier: 0 })
            }
            Some(257 | 258) => (security, Details::Refused(refusal(None))),
            Some(259) => (security, Details::Refused(refusal(Some((lid, port.number))))),
            _ => (informational, Details::None),
        };
        let (issuer, producer) = match self.managers.master() {
            Some(master) if notice_type == management => (&self.topology[master], CLASS_MANAGER),
            _ => (port, node.kind as u32 + 1),
        };
        let vendor = NoticeKind::Vendor { vendor_id: node.vendor_id, device_id: node.device_id };
        Notice {
            kind: trap.map_or(vendor, |trap| NoticeKind::Generic { trap, producer: Some(producer) }),
            notice_type: Some(notice_type),
            issuer_lid: Some(issuer.lid),
            issuer_guid: Some(issuer.guid),
            details,
        }
    }

    pub fn report(&mut self, notice: &Notice) {
        let managers = &mut self.managers;
        if *managers.subscription(notice.trap().is_some()) && managers.reports_claimed {
            managers.reports_made += 1;
            // The high half is set, so that an acknowledgement with the low half alone is not taken.
            let transaction = managers.reports_made | 0x5a << 32;
            self.send_report(transaction, *notice, RESENDS);
        }
    }

    pub fn resend_reports(&mut self) {
        while let Some((_, transaction)) = self.managers.resends.pop_front_if(|(due, _)| *due <= self.now) {
            if let Some((notice, left @ 1..)) = self.managers.unacknowledged.remove(&transaction) {
                self.send_report(transaction, notice, left - 1);
            }
        }
    }

    fn send_report(&mut self, transaction: u64, notice: Notice, resends_left: u8) {
        self.managers.unacknowledged.insert(transaction, (notice, resends_left));
        self.managers.resends.push_back((self.now + RESEND_AFTER, transaction));
        let lid = self.managers.announced_lid;
        if self.cabling.route(lid).is_some() {
            self.delivery.deliver_unasked(self.now, Address::general(lid, 0, 1), sa::report(&notice, transaction));
        }
    }
}
