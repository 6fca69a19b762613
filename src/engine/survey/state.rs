//! What the survey keeps, and the small steps that its other files share.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    agenda::Agenda,
    conflicts::Conflicts,
    question::{Depth, Priority, Question, Step},
    reach::Filter,
};
use crate::{
    engine::{
        query::Responder,
        settings::{Reach, Settings},
        subnet::Subnet,
    },
    fabric::{
        End, Event, EventKind, Moment, Node, NodeIndex, Now, PortId, PortIndex, Severity, Subject, Text,
        hosts::HostRule,
    },
    wire::{Guid, Lid, LocalPort, PortNumber, smp::NodeInfo},
};

/// Reading our own port sends nothing down a cable, and tells of a new SM or a dead link.
pub const LOCAL_PORT_PERIOD: Duration = Duration::from_secs(2);

const LIMITED_MEMBER: &str = "This port is a limited member of the default partition, as a partitions.conf with no \
    Default rule makes it. Other limited members cannot answer its counter queries, and are asked only rarely; \
    run on a full member, such as the SM's host";

pub enum Output {
    Event(Event),
    /// This port's LID has been read for the first time.
    Addressed(PortIndex),
    /// Something has changed about this node, so it may answer even if it did not.
    Changed(Responder),
    /// The same for every node.
    OwnPortReturned,
    /// This port can no longer be read: its node is lost, or it is an adapter's and its link is down.
    Gone(PortIndex),
}

pub struct Survey {
    pub(super) subnet: Subnet,
    /// The time of the input that is being handled.
    pub(super) now: Now,
    pub(super) stage: Stage,
    pub(super) agenda: Agenda,
    pub(super) filter: Filter,
    pub(super) conflicts: Conflicts,
    pub(super) outputs: VecDeque<Output>,
    pub(super) names: Arc<FxHashMap<Guid, Text>>,
    pub(super) keep_lost: Duration,
    pub(super) host_rule: HostRule,
    /// The switches and ports whose loss is muted for good.
    pub(super) given_up: FxHashSet<End>,
    /// When the run began by the wall clock, as that stood when the losses were dated.
    pub(super) began: Option<Timestamp>,
    pub(super) smp_window: usize,
    /// Nodes whose description, and for a switch whose SwitchInfo, is still to be read.
    pub(super) undescribed: FxHashSet<Guid>,
    /// Lost nodes that came back with another number of ports, and must be forgotten before they can be found.
    pub(super) outdated: FxHashSet<Guid>,
    /// Ports whose link went out of sight with a lost node, rather than down.
    pub(super) out_of_sight: FxHashSet<PortId>,
    /// Since when a link has been down without our working out whom that cut off.
    pub(super) unsettled_since: Option<Moment>,
    /// Until then no switch is called lost, since our own link has just returned.
    pub(super) switches_excused_until: Option<Moment>,
    /// How many planes of our own port no link has led to.
    pub(super) unreached_planes: usize,
    /// Empty where the run is about the whole fabric.
    pub(super) wanted_lids: Vec<Lid>,
    /// The remembered switches that have been looked at since discovery.
    pub(super) confirmed_switches: FxHashSet<Guid>,
    pub(super) next_local_read: Moment,
    /// When a new link may next displace one that we have no way to check.
    pub(super) next_displacement: Moment,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Discovering(Round),
    CountingPlanes,
    Following,
    /// Our own port was down or unrouted, so everything needs a new look.
    MissedChanges,
}

/// One round of the first discovery. On a lossy fabric, another asks again what this one left unanswered.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Round {
    pub number: u8,
    pub retry_helped: bool,
    /// The topology's, when the round began.
    pub revision: u64,
}

impl Survey {
    pub fn new(now: Now, local: LocalPort, reach: Reach, settings: &Settings) -> Self {
        let mut agenda = Agenda::default();
        agenda.follow_up(Question::urgent(Step::Local, PortId { guid: Guid(0), port: PortNumber(0) }));
        let mut survey = Self {
            subnet: Subnet::new(local, settings.keys.clone()),
            now,
            stage: Stage::Discovering(Round::default()),
            agenda,
            filter: Filter::new(reach),
            conflicts: Conflicts::default(),
            outputs: VecDeque::new(),
            names: settings.names.clone(),
            keep_lost: settings.keep_lost,
            host_rule: settings.host_rule.clone(),
            given_up: FxHashSet::default(),
            began: None,
            smp_window: settings.outstanding_smps,
            undescribed: FxHashSet::default(),
            outdated: FxHashSet::default(),
            out_of_sight: FxHashSet::default(),
            unsettled_since: None,
            switches_excused_until: None,
            unreached_planes: 0,
            wanted_lids: Vec::new(),
            confirmed_switches: FxHashSet::default(),
            next_local_read: Moment::START + LOCAL_PORT_PERIOD,
            next_displacement: Moment::START,
        };
        survey.warn_if_limited_member();
        survey
    }

    pub fn subnet(&self) -> &Subnet {
        &self.subnet
    }

    pub fn next_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub fn has_discovered(&self) -> bool {
        matches!(self.stage, Stage::Following | Stage::MissedChanges)
    }

    pub(super) fn look(&mut self, port: PortIndex, depth: Depth, priority: Priority) {
        if let Some(question) = Question::opening(&self.subnet, port, depth, priority) {
            self.agenda.look(question);
        }
    }

    pub(super) fn look_later(&mut self, port: PortIndex) {
        if let Some(question) = Question::opening(&self.subnet, port, Depth::Full, Priority::Soon) {
            self.agenda.retry(self.now.moment, question);
        }
    }

    pub(super) fn follow_up(&mut self, cause: Question, step: Step, port: PortIndex) {
        self.agenda.follow_up(Question { step, port: self.subnet.topology.id(port), ..cause });
    }

    pub(super) fn announce(&mut self, severity: Severity, kind: EventKind, subject: Subject, text: String) {
        self.outputs.push_back(Output::Event(Event::new(self.now.wall, severity, kind, Some(subject), text)));
    }

    pub(super) fn warn(&mut self, text: String) {
        let event = Event::new(self.now.wall, Severity::Warning, EventKind::Monitor, None, text);
        self.outputs.push_back(Output::Event(event));
    }

    pub(super) fn warn_if_limited_member(&mut self) {
        if self.subnet.local.is_limited_member() {
            self.warn(LIMITED_MEMBER.into());
        }
    }

    pub(super) fn add_node(&mut self, info: &NodeInfo) -> NodeIndex {
        self.undescribed.insert(info.guid);
        let mut node = Node::new(info);
        node.name = self.names.get(&info.guid).cloned().unwrap_or_default();
        self.subnet.topology.add_node(node)
    }

    /// Reads a node whose identity was just confirmed: a whole switch, or one port of any other.
    pub(super) fn read_node(&mut self, cause: Question, port: PortIndex) {
        let port = self.subnet.topology.addressed_port(port);
        let node = self.subnet.topology.node_of(port);
        let is_switch = node.is_switch();
        let is_new = self.undescribed.contains(&node.guid);
        if is_new || cause.depth == Depth::Full {
            self.follow_up(cause, Step::Description, port);
        }
        if is_switch && (is_new || cause.depth == Depth::Full && cause.priority != Priority::Patrol) {
            self.follow_up(cause, Step::SwitchInfo, port);
        }
        self.follow_up(cause, if is_switch { Step::WholeSwitch } else { Step::PortInfo }, port);
    }

    /// Writes only what differs, since any write gives the topology a new revision.
    pub(super) fn note_identity(&mut self, port: PortIndex, info: &NodeInfo) {
        let topology = &mut self.subnet.topology;
        let node = topology[port].node;
        let holder = topology.addressed_port(port);
        if topology[node].system_guid != info.system_guid {
            topology[node].system_guid = info.system_guid;
        }
        if topology[holder].guid != info.port_guid {
            topology[holder].guid = info.port_guid;
        }
    }
}
