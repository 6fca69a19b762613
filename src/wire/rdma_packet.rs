//! Finding the acknowledgement in a captured packet of InfiniBand or RoCE.

use std::{fmt, net::IpAddr};

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TransportSlice};
use serde::{Deserialize, Serialize};

use super::{
    aeth::Aeth,
    bytes::{Field, GidField},
};

const ERF_TYPE: usize = 8;
const ERF_END: usize = 16;
const ERF_EXTENSION_END: usize = 8;
/// In the type of an ERF record or extension: another extension follows.
const ERF_MORE: u8 = 0x80;
const ERF_ETHERNET_PADDING: usize = 2;

const COOKED_PROTOCOL: Field = Field::at(14, 16);
const COOKED_END: usize = 16;
const COOKED_2_PROTOCOL: Field = Field::at(0, 16);
const COOKED_2_END: usize = 20;

const LRH_NEXT_HEADER: Field = Field::bits(1, 1, 0);
const LRH_DLID: Field = Field::at(2, 16);
const LRH_SLID: Field = Field::at(6, 16);
const LRH_END: usize = 8;

const GRH_NEXT_HEADER: Field = Field::at(6, 8);
const GRH_SGID: GidField = GidField(8);
const GRH_DGID: GidField = GidField(24);
const GRH_END: usize = 40;

const BTH_SERVICE: Field = Field::bits(0, 7, 5);
const BTH_OPERATION: Field = Field::bits(0, 4, 0);
const BTH_DESTINATION_QP: Field = Field::at(5, 24);
const BTH_PSN: Field = Field::at(9, 24);
const BTH_END: usize = 12;
const RDETH_END: usize = 4;

const ERF_ETHERNET: u8 = 2;
const ERF_INFINIBAND: u8 = 21;
const ROCE_V1: EtherType = EtherType(0x8915);
const ROCE_V2_PORT: u16 = 4791;
const LRH_THEN_BTH: u8 = 2;
const LRH_THEN_GRH: u8 = 3;
const GRH_THEN_BTH: u8 = 0x1b;
const RELIABLE_CONNECTION: u8 = 0;
const RELIABLE_DATAGRAM: u8 = 2;
const EXTENDED_RELIABLE_CONNECTION: u8 = 5;
/// RDMA READ response first, last and only (not middle), acknowledge, and atomic acknowledge.
const OPERATIONS_WITH_AETH: [u8; 5] = [0x0d, 0x0f, 0x10, 0x11, 0x12];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Endpoint {
    /// Omni-Path's have 24 bits.
    Lid(u32),
    /// An address of RoCE v2, or a GID of RoCE v1.
    Ip(IpAddr),
    /// A trace line that was cut down to its transport headers.
    Unknown,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lid(lid) => f.pad(&format!("LID {lid}")),
            Self::Ip(address) => address.fmt(f),
            Self::Unknown => f.pad("unknown"),
        }
    }
}

/// The way that acknowledgements take: from the responder to the requester's QP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Flow {
    pub source: Endpoint,
    pub destination: Endpoint,
    pub qp: Option<u32>,
}

impl Flow {
    pub fn qp_name(&self) -> String {
        self.qp.map_or_else(|| "unknown".into(), |qp| format!("{qp:#08x}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Acknowledgement {
    pub flow: Flow,
    pub psn: Option<u32>,
    pub aeth: Aeth,
}

/// What one packet, or one line of a trace, turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    Acknowledgement(Acknowledgement),
    /// An RDMA packet that ends before the header which would tell.
    Clipped,
    /// An RDMA packet with no AETH.
    OtherRdma,
    NotRdma,
}

/// What a captured packet begins with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Erf,
    InfiniBand,
    Ethernet,
    LinuxCooked,
    LinuxCooked2,
    Ip,
}

impl Packet {
    pub fn parse(framing: Framing, bytes: &[u8]) -> Self {
        let cooked = |protocol: Field, end| {
            roce(LaxSlicedPacket::from_ether_type(EtherType(protocol.u16(bytes)), bytes.get(end..)?))
        };
        let packet = match framing {
            Framing::Erf => erf(bytes),
            Framing::InfiniBand => infiniband(bytes),
            Framing::Ethernet => LaxSlicedPacket::from_ethernet(bytes).ok().and_then(roce),
            Framing::LinuxCooked => cooked(COOKED_PROTOCOL, COOKED_END),
            Framing::LinuxCooked2 => cooked(COOKED_2_PROTOCOL, COOKED_2_END),
            Framing::Ip => LaxSlicedPacket::from_ip(bytes).ok().and_then(roce),
        };
        packet.unwrap_or(Self::NotRdma)
    }
}

fn erf(record: &[u8]) -> Option<Packet> {
    let record_type = *record.get(ERF_TYPE)?;
    let mut rest = record.get(ERF_END..)?;
    let mut extension_follows = record_type & ERF_MORE != 0;
    while extension_follows {
        extension_follows = rest.first()? & ERF_MORE != 0;
        rest = rest.get(ERF_EXTENSION_END..)?;
    }
    match record_type & !ERF_MORE {
        ERF_INFINIBAND => infiniband(rest),
        ERF_ETHERNET => Some(Packet::parse(Framing::Ethernet, rest.get(ERF_ETHERNET_PADDING..)?)),
        _ => None,
    }
}

fn infiniband(lrh: &[u8]) -> Option<Packet> {
    let Some(rest) = lrh.get(LRH_END..) else { return Some(Packet::Clipped) };
    let ends = [LRH_SLID, LRH_DLID].map(|lid| Endpoint::Lid(lid.u32(lrh)));
    match LRH_NEXT_HEADER.u8(lrh) {
        LRH_THEN_BTH => Some(transport(ends, rest)),
        LRH_THEN_GRH => global(ends, rest),
        _ => None,
    }
}

fn global(ends: [Endpoint; 2], grh: &[u8]) -> Option<Packet> {
    let Some(bth) = grh.get(GRH_END..) else { return Some(Packet::Clipped) };
    (GRH_NEXT_HEADER.u8(grh) == GRH_THEN_BTH).then(|| transport(ends, bth))
}

fn roce(frame: LaxSlicedPacket<'_>) -> Option<Packet> {
    let ends: [IpAddr; 2] = match &frame.net {
        Some(LaxNetSlice::Ipv4(ip)) => [ip.header().source_addr().into(), ip.header().destination_addr().into()],
        Some(LaxNetSlice::Ipv6(ip)) => [ip.header().source_addr().into(), ip.header().destination_addr().into()],
        _ => {
            let grh = frame.ether_payload().filter(|payload| payload.ether_type == ROCE_V1)?.payload;
            let gids = [GRH_SGID, GRH_DGID].map(|gid| gid.get(grh));
            let address = |gid: super::Gid| (u128::from(gid.prefix) << 64 | u128::from(gid.guid.0)).to_be_bytes();
            return global(gids.map(|gid| Endpoint::Ip(address(gid).into())), grh);
        }
    };
    let Some(TransportSlice::Udp(udp)) = frame.transport else { return None };
    (udp.destination_port() == ROCE_V2_PORT).then(|| transport(ends.map(Endpoint::Ip), udp.payload()))
}

fn transport([source, destination]: [Endpoint; 2], bth: &[u8]) -> Packet {
    let aeth_at = match BTH_SERVICE.u8(bth) {
        _ if bth.is_empty() => return Packet::Clipped,
        _ if !OPERATIONS_WITH_AETH.contains(&BTH_OPERATION.u8(bth)) => return Packet::OtherRdma,
        RELIABLE_CONNECTION | EXTENDED_RELIABLE_CONNECTION => BTH_END,
        RELIABLE_DATAGRAM => BTH_END + RDETH_END,
        _ => return Packet::OtherRdma,
    };
    let Some(aeth) = bth.get(aeth_at..).and_then(Aeth::parse) else { return Packet::Clipped };
    let flow = Flow { source, destination, qp: Some(BTH_DESTINATION_QP.u32(bth)) };
    Packet::Acknowledgement(Acknowledgement { flow, psn: Some(BTH_PSN.u32(bth)), aeth })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// LID 1 to LID 2, QP 0x12, PSN 100, a sequence NAK with MSN 5.
    const NAK: [u8; 24] = [0, 2, 0, 2, 0, 7, 0, 1, 0x11, 0, 0xff, 0xff, 0, 0, 0, 0x12, 0, 0, 0, 100, 0x60, 0, 0, 5];

    #[test]
    fn a_packet_cut_anywhere_before_its_end_is_clipped() {
        let Packet::Acknowledgement(whole) = Packet::parse(Framing::InfiniBand, &NAK) else { panic!("no AETH") };
        assert_eq!(whole.flow, Flow { source: Endpoint::Lid(1), destination: Endpoint::Lid(2), qp: Some(0x12) });
        assert_eq!((whole.psn, whole.aeth.syndrome.0, whole.aeth.msn), (Some(100), 0x60, 5));
        for length in 0..NAK.len() {
            assert_eq!(Packet::parse(Framing::InfiniBand, &NAK[..length]), Packet::Clipped);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::with_cases(500) })]

        #[test]
        fn what_follows_an_acknowledgement_never_changes_it(bytes in prop::collection::vec(any::<u8>(), 0..120)) {
            use Framing::*;
            for framing in [Erf, InfiniBand, Ethernet, LinuxCooked, LinuxCooked2, Ip] {
                if let found @ Packet::Acknowledgement(_) = Packet::parse(framing, &bytes) {
                    prop_assert_eq!(Packet::parse(framing, &[&bytes[..], &NAK].concat()), found);
                }
            }
        }
    }
}
