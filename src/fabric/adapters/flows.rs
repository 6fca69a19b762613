//! Acknowledgements counted for each flow, from a capture or a trace.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::{
    units::plural,
    wire::{
        aeth::{NakReason, Response},
        rdma_packet::{Flow, Packet},
    },
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AckCounts {
    pub ack: u64,
    pub rnr_nak: u64,
    naks: [u64; NakReason::VARIANTS.len()],
    pub reserved: u64,
}

impl AckCounts {
    pub fn add(&mut self, response: Response) {
        match response {
            Response::Ack { .. } => self.ack += 1,
            Response::RnrNak { .. } => self.rnr_nak += 1,
            Response::Nak(reason) => self.naks[reason as usize] += 1,
            Response::Reserved => self.reserved += 1,
        }
    }

    pub fn nak(&self) -> u64 {
        self.naks.iter().copied().fold(0, u64::saturating_add)
    }

    pub fn nak_for(&self, reason: NakReason) -> u64 {
        self.naks[reason as usize]
    }

    pub fn sequence_naks(&self) -> u64 {
        self.nak_for(NakReason::PsnSequenceError)
    }

    /// The NAKs that are not retried.
    pub fn fatal_naks(&self) -> u64 {
        self.nak() - self.sequence_naks() - self.nak_for(NakReason::Reserved)
    }

    /// Reserved classes and reserved NAK codes together.
    pub fn undefined(&self) -> u64 {
        self.reserved.saturating_add(self.nak_for(NakReason::Reserved))
    }

    /// A connection that ended is worse than loss, and loss worse than waiting.
    fn rank(&self) -> [u64; 5] {
        [self.fatal_naks(), self.sequence_naks(), self.rnr_nak, self.undefined(), self.ack]
    }

    /// One line on whom these counts blame.
    pub fn conclusion(&self) -> String {
        let evidence = [
            (self.sequence_naks(), "sequence NAK", "packets lost on the way"),
            (self.fatal_naks(), "fatal NAK", "requests refused"),
            (self.rnr_nak, "RNR NAK", "no receive buffer posted"),
            (self.undefined(), "reserved syndrome", "a damaged capture or a faulty adapter"),
        ];
        let blamed = match evidence.map(|(count, ..)| count > 0) {
            [false, false, false, false] if self.ack == 0 => return "No acknowledgements, so nothing to judge.".into(),
            [false, false, false, false] => {
                return format!("No NAK among {}: they blame neither side.", plural(self.ack as usize, "ACK"));
            }
            [false, false, false, true] => "Unclear",
            [true, false, false, _] => "The fabric",
            [true, ..] => "Both the fabric and the application",
            [false, ..] => "The application",
        };
        let clause =
            |&(count, noun, meaning): &(u64, &str, &str)| format!("{} ({meaning})", plural(count as usize, noun));
        let clauses: Vec<_> = evidence.iter().filter(|(count, ..)| *count > 0).map(clause).collect();
        format!("{blamed}: {}.", clauses.join(", "))
    }
}

/// Its size depends on the number of flows alone.
#[derive(Clone, Debug, Default)]
pub struct AckTally {
    pub totals: AckCounts,
    /// Packets or lines with no acknowledgement.
    pub skipped: u64,
    /// Those of them that are RDMA packets.
    pub other_rdma: u64,
    /// Those of them that end too early to tell.
    pub clipped: u64,
    /// Acknowledgements that are in the totals but in no flow.
    pub unlisted: u64,
    /// Events that the kernel dropped from a trace.
    pub lost: u64,
    flows: FxHashMap<Flow, AckCounts>,
    most_flows: usize,
}

impl AckTally {
    /// Half of `most_flows` is kept for flows that show trouble, so that healthy ones cannot crowd them out.
    pub fn new(most_flows: usize) -> Self {
        Self { most_flows, ..Self::default() }
    }

    pub fn add(&mut self, packet: Packet) {
        let Packet::Acknowledgement(acknowledgement) = packet else {
            self.skipped += 1;
            match packet {
                Packet::OtherRdma => self.other_rdma += 1,
                Packet::Clipped => self.clipped += 1,
                _ => {}
            }
            return;
        };
        let response = acknowledgement.aeth.syndrome.decode();
        self.totals.add(response);
        let room = if matches!(response, Response::Ack { .. }) { self.most_flows / 2 } else { self.most_flows };
        if self.flows.len() < room || self.flows.contains_key(&acknowledgement.flow) {
            self.flows.entry(acknowledgement.flow).or_default().add(response);
        } else {
            self.unlisted += 1;
        }
    }

    pub fn add_lost(&mut self, events: u64) {
        self.lost = self.lost.saturating_add(events);
        self.skipped += 1;
    }

    pub fn acknowledgements(&self) -> u64 {
        self.totals.ack + self.totals.rnr_nak + self.totals.nak() + self.totals.reserved
    }

    pub fn has_rdma(&self) -> bool {
        self.acknowledgements() + self.other_rdma + self.clipped > 0
    }

    pub fn worst_first(&self) -> Vec<(Flow, AckCounts)> {
        let mut flows: Vec<_> = self.flows.iter().map(|(&flow, &counts)| (flow, counts)).collect();
        flows.sort_unstable_by_key(|(flow, counts)| (Reverse(counts.rank()), *flow));
        flows
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{
        aeth::{Aeth, Syndrome},
        rdma_packet::{Acknowledgement, Endpoint},
    };

    fn tally(most_flows: usize, packets: &[(u32, u8)]) -> AckTally {
        let mut tally = AckTally::new(most_flows);
        for &(qp, syndrome) in packets {
            let flow = Flow { source: Endpoint::Lid(1), destination: Endpoint::Lid(2), qp: Some(qp) };
            let aeth = Aeth { syndrome: Syndrome(syndrome), msn: 0 };
            tally.add(Packet::Acknowledgement(Acknowledgement { flow, psn: None, aeth }));
        }
        tally
    }

    #[test]
    fn the_conclusion_blames_by_the_kind_of_nak() {
        for (syndromes, start) in [
            (&[][..], "No acknowledgements"),
            (&[0x1f], "No NAK among 1 ACK"),
            (&[0x60, 0x60], "The fabric: 2 sequence NAKs"),
            (&[0x2c], "The application: 1 RNR NAK"),
            (&[0x62], "The application: 1 fatal NAK"),
            (&[0x60, 0x2c], "Both"),
            (&[0x40, 0x7f], "Unclear: 2 reserved syndromes"),
        ] {
            let packets: Vec<_> = syndromes.iter().map(|&syndrome| (1, syndrome)).collect();
            let conclusion = tally(10, &packets).totals.conclusion();
            assert!(conclusion.starts_with(start), "{conclusion}");
        }
    }

    #[test]
    fn healthy_flows_leave_room_for_the_worst_which_come_first() {
        let tally = tally(4, &[(1, 0), (2, 0), (3, 0), (4, 0x2c), (4, 0x2c), (5, 0x60), (6, 0x62)]);
        let order: Vec<_> = tally.worst_first().iter().filter_map(|(flow, _)| flow.qp).collect();
        assert_eq!((order, tally.unlisted, tally.acknowledgements()), (vec![5, 4, 1, 2], 2, 7));
    }
}
