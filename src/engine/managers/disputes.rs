//! Tells a dispute between subnet managers from a handover, by a second look once a handover would be over.

use std::time::Duration;

use crate::{
    engine::subnet::Subnet,
    fabric::{Allegiance, Dispute, Manager, Moment, PortId, PortIndex},
    wire::PortState,
};

/// For this long two SMs may both be master, and the ports may be divided between them.
pub const HANDOVER: Duration = Duration::from_secs(5);
/// How long a command waits for the answers to a second look.
const PATIENCE: Duration = Duration::from_secs(3);
const SCAN_PERIOD: Duration = Duration::from_millis(500);
/// Stray ports are read again after a pause that grows by this for each, which is 20 SMPs a second.
const TIME_FOR_A_PORT: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Disputes {
    rivalry: Option<Rivalry>,
    /// What the master gives its ports, and since when. A port that was read before then says nothing.
    usual: Option<(Allegiance, Moment)>,
    strays: Vec<(PortId, Allegiance)>,
    are_strays_confirmed: bool,
    /// When the strays were first seen, and when they are next read.
    stray_times: Option<(Moment, Moment)>,
    next_scan: Moment,
}

struct Rivalry {
    masters: Vec<Manager>,
    since: Moment,
    is_confirmed: bool,
}

impl Disputes {
    pub fn current(&self) -> Option<Dispute> {
        if self.rivalry.is_none() && self.strays.is_empty() {
            return None;
        }
        Some(Dispute {
            is_confirmed: self.is_confirmed(),
            masters: self.rivalry.as_ref().map(|rivalry| rivalry.masters.clone()).unwrap_or_default(),
            usual: self.usual.map(|(usual, _)| usual).unwrap_or_default(),
            strays: self.strays.clone(),
        })
    }

    /// Whether a second look is still to come, or under way.
    pub fn is_in_doubt(&self, now: Moment) -> bool {
        let suspected = [self.rivalry.as_ref().map(|rivalry| rivalry.since), self.stray_times.map(|(since, _)| since)];
        !self.is_confirmed() && suspected.into_iter().flatten().any(|since| now.since(since) < HANDOVER + PATIENCE)
    }

    fn is_confirmed(&self) -> bool {
        self.are_strays_confirmed || self.rivalry.as_ref().is_some_and(|rivalry| rivalry.is_confirmed)
    }

    /// Two of these `masters` have each said so at `heard` or later.
    pub fn on_rivals(&mut self, now: Moment, masters: Vec<Manager>, heard: Moment) {
        let rivalry = self.rivalry.get_or_insert(Rivalry { masters: Vec::new(), since: now, is_confirmed: false });
        rivalry.masters = masters;
        rivalry.is_confirmed |= heard.since(rivalry.since) >= HANDOVER;
    }

    pub fn on_one_master(&mut self, now: Moment) {
        if self.rivalry.take().is_some()
            && let Some((_, next_read)) = &mut self.stray_times
        {
            *next_read = now + HANDOVER;
        }
    }

    /// Finds the ports that do not follow `master`, and gives those that are to be read again.
    pub fn scan(&mut self, now: Moment, subnet: &Subnet, master: Option<&Manager>) -> Vec<PortIndex> {
        let usual = master.and_then(|master| allegiance_to(subnet, master));
        let is_unchanged = usual.is_none() || usual == self.usual.map(|(usual, _)| usual);
        if now < self.next_scan && is_unchanged {
            return Vec::new();
        }
        self.next_scan = now + SCAN_PERIOD;
        if !is_unchanged {
            let since = if self.usual.is_some() { now } else { Moment::START };
            self.usual = usual.map(|usual| (usual, since));
        }
        self.strays.clear();
        self.are_strays_confirmed = false;
        if usual.is_some() {
            self.find_strays(subnet);
        }
        if self.strays.is_empty() {
            self.stray_times = None;
            return Vec::new();
        }
        let (_, next_read) = self.stray_times.get_or_insert((now, now + HANDOVER));
        if now < *next_read {
            return Vec::new();
        }
        *next_read = now + HANDOVER + TIME_FOR_A_PORT * self.strays.len() as u32;
        self.strays.iter().filter_map(|&(port, _)| subnet.topology.port_index(port)).collect()
    }

    fn find_strays(&mut self, subnet: &Subnet) {
        let Some((usual, usual_since)) = self.usual else { return };
        let topology = &subnet.topology;
        let is_in_service = |port: PortIndex| {
            let node = topology.node_of(port);
            node.lost.is_none() && (node.is_switch() || topology[port].state == PortState::Active)
        };
        for (&id, holder) in &subnet.lid_holders {
            let Some((allegiance, since)) = holder.allegiance else { continue };
            if allegiance != usual
                && holder.read_at >= usual_since
                && topology.port_index(id).is_some_and(is_in_service)
            {
                self.strays.push((id, allegiance));
                // Discovery may have read it long before the master, in the midst of a handover.
                let suspected = self.stray_times.map_or(Moment::NEVER, |(suspected, _)| suspected);
                self.are_strays_confirmed |= holder.read_at.since(since.max(usual_since).max(suspected)) >= HANDOVER;
            }
        }
        self.strays.sort_unstable();
    }
}

/// That of the master's own port, or where that was not seen, of ours.
fn allegiance_to(subnet: &Subnet, master: &Manager) -> Option<Allegiance> {
    let of_port = |port: Option<PortIndex>| Some(subnet.lid_holder(port?)?.allegiance?.0);
    let allegiance = of_port(subnet.topology.port_with_lid(master.lid)).or(of_port(subnet.local_port()))?;
    Some(Allegiance { sm_lid: subnet.local.sm_lid, ..allegiance })
}
