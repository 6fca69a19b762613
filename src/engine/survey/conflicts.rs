//! Duplicate GUIDs and LIDs, told apart from a cable or a LID that moved while we looked.

use std::{collections::BTreeMap, time::Duration};

use rustc_hash::FxHashMap;

use crate::{
    engine::subnet::Subnet,
    fabric::{Conflict, Moment, PortId, PortIndex},
    wire::{Guid, Lid},
};

/// One round of seeing both could be a flapping or moving cable.
const ROUNDS_OF_PROOF: u8 = 2;
const LID_CHECK_PERIOD: Duration = Duration::from_secs(1);

/// The node behind a port says that it is `rival`, which we know to be elsewhere.
struct Claim {
    rival: PortId,
    /// How often we have since seen the rival in its own place.
    sightings: u8,
    /// How often we have seen the claim again after that.
    repeated: u8,
}

struct Collision {
    noticed: Moment,
    confirmed: bool,
}

#[derive(Default)]
pub struct Conflicts {
    claims: BTreeMap<PortId, Claim>,
    collisions: BTreeMap<(Lid, [PortId; 2]), Collision>,
    checked_revision: u64,
    next_check: Moment,
}

impl Conflicts {
    pub fn confirmed(&self) -> Vec<Conflict> {
        let guids = self.claims.iter().filter(|(_, claim)| claim.repeated >= ROUNDS_OF_PROOF);
        let lids = self.collisions.iter().filter(|(_, collision)| collision.confirmed);
        guids
            .map(|(&behind, claim)| Conflict::Guid { guid: claim.rival.guid, behind })
            .chain(lids.map(|(&(lid, holders), _)| Conflict::Lid { lid, holders }))
            .collect()
    }

    pub fn is_disputed(&self, guid: Guid) -> bool {
        self.claims.values().any(|claim| claim.rival.guid == guid)
    }

    pub fn claim(&mut self, behind: PortId, rival: PortId) {
        match self.claims.get_mut(&behind).filter(|claim| claim.rival == rival) {
            Some(claim) => claim.repeated = claim.sightings,
            None => _ = self.claims.insert(behind, Claim { rival, sightings: 0, repeated: 0 }),
        }
    }

    /// The rival is still where it was. Gives the ports to look behind once more.
    pub fn on_rival_seen(&mut self, rival: PortId) -> Vec<PortId> {
        let open = self.claims.iter_mut().filter(|(_, claim)| claim.rival == rival && claim.repeated < ROUNDS_OF_PROOF);
        open.map(|(&behind, claim)| {
            claim.sightings = claim.repeated + 1;
            behind
        })
        .collect()
    }

    /// The rival has left its place. Gives the ports whose claim may now be true.
    pub fn on_rival_gone(&mut self, rival: PortId) -> Vec<PortId> {
        self.claims.extract_if(.., |_, claim| claim.rival == rival).map(|(behind, _)| behind).collect()
    }

    pub fn withdraw(&mut self, behind: PortId) {
        self.claims.remove(&behind);
    }

    /// For the end of the first discovery, when every LID has just been read and needs no second look.
    pub fn accept_lids_as_read(&mut self, now: Moment, subnet: &Subnet) {
        self.check_lids(now, subnet);
        for collision in self.collisions.values_mut() {
            collision.confirmed = true;
        }
    }

    /// Finds LIDs with two holders, and gives the ports to read again before we believe it.
    pub fn check_lids(&mut self, now: Moment, subnet: &Subnet) -> Vec<PortIndex> {
        let topology = &subnet.topology;
        let settled =
            self.checked_revision == topology.revision() && self.collisions.values().all(|known| known.confirmed);
        if settled || now < self.next_check {
            return Vec::new();
        }
        self.checked_revision = topology.revision();
        self.next_check = now + LID_CHECK_PERIOD;
        let mut earlier = std::mem::take(&mut self.collisions);
        let mut holders = FxHashMap::default();
        let mut doubted = Vec::new();
        for (index, port) in topology.addressed_ports().filter(|(_, port)| port.lid.is_unicast() && port.is_up()) {
            let Some(other) = holders.insert(port.lid, index) else { continue };
            // The planes of an XDR port are ports of one node with one port GUID and one LID.
            if topology[other].node == port.node && topology[other].guid == port.guid {
                continue;
            }
            let pair = [topology.id(other), topology.id(index)];
            let mut collision = earlier.remove(&(port.lid, pair)).unwrap_or_else(|| {
                doubted.extend([other, index]);
                Collision { noticed: now, confirmed: false }
            });
            let was_read_since =
                |id: &PortId| subnet.lid_holders.get(id).is_some_and(|holder| holder.read_at >= collision.noticed);
            if now > collision.noticed && pair.iter().all(was_read_since) {
                collision.confirmed = true;
            }
            self.collisions.insert((port.lid, pair), collision);
        }
        doubted
    }
}
