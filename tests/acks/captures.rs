//! Writes packets and capture files byte by byte, sharing nothing with the code that reads them.

/// Declares the list with the type, so that no framing can go untested.
macro_rules! framings {
    ($($name:ident),*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Framing { $($name),* }

        impl Framing {
            pub const ALL: &[Self] = &[$($name),*];
        }
    };
}

framings! {
    Erf, ErfWithGrhAndExtensions, RawInfiniBand,
    RoceV1, RoceV1Vlan, RoceV1Cooked,
    Ipv4, Ipv4Vlan, Ipv4Erf, Ipv4Cooked, Ipv4Raw,
    Ipv6, Ipv6TwoVlans, Ipv6Cooked2
}

use Framing::*;

impl Framing {
    pub fn link_type(self) -> u16 {
        match self {
            Erf | ErfWithGrhAndExtensions | Ipv4Erf => 197,
            RawInfiniBand => 247,
            RoceV1Cooked | Ipv4Cooked => 113,
            Ipv6Cooked2 => 276,
            Ipv4Raw => 101,
            _ => 1,
        }
    }

    pub fn frame(self, transport: &[u8]) -> Vec<u8> {
        let grh = || ipv6(0x1b, transport);
        match self {
            Erf => erf(&[21], &lrh(2, transport)),
            ErfWithGrhAndExtensions => erf(&[0x80 | 21, 0x80 | 16, 17], &lrh(3, &grh())),
            RawInfiniBand => lrh(2, transport),
            RoceV1 => ethernet(&[0x8915], &grh()),
            RoceV1Vlan => ethernet(&[0x8100, 7, 0x8915], &grh()),
            RoceV1Cooked => cooked(0x8915, &grh()),
            Ipv4 => ethernet(&[0x0800], &ipv4(&udp(transport))),
            Ipv4Vlan => ethernet(&[0x8100, 7, 0x0800], &ipv4(&udp(transport))),
            Ipv4Erf => erf(&[2], &[vec![0, 0], Ipv4.frame(transport), vec![0; 4]].concat()),
            Ipv4Cooked => cooked(0x0800, &ipv4(&udp(transport))),
            Ipv4Raw => ipv4(&udp(transport)),
            Ipv6 => ethernet(&[0x86dd], &ipv6(17, &udp(transport))),
            Ipv6TwoVlans => ethernet(&[0x88a8, 5, 0x8100, 7, 0x86dd], &ipv6(17, &udp(transport))),
            Ipv6Cooked2 => [words(&[0x86dd, 0, 0, 2, 1, 6, 1, 2, 3, 0]), ipv6(17, &udp(transport))].concat(),
        }
    }
}

/// A BTH, then bytes that are an AETH wherever the opcode puts one, then room for any other header and the ICRC.
pub fn transport(opcode: u8, qp: u32, syndrome: u8) -> Vec<u8> {
    let rdeth = if opcode >> 5 == 2 { vec![0, 0, 0, 9] } else { vec![] };
    let bth = [[opcode, 0, 0xff, 0xff], qp.to_be_bytes(), [0, 0, 1, opcode]].concat();
    [bth, rdeth, vec![syndrome, 1, syndrome, 5], vec![0; 48]].concat()
}

fn words(words: &[u16]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

/// From LID 26 to LID 2, with the VCRC.
fn lrh(next_header: u16, payload: &[u8]) -> Vec<u8> {
    [&words(&[next_header, 2, (8 + payload.len() as u16) / 4, 26]), payload, &[0, 0]].concat()
}

/// `types` are the record's and its extensions'.
fn erf(types: &[u8], payload: &[u8]) -> Vec<u8> {
    let extensions: Vec<u8> = types[1..].iter().flat_map(|&kind| [kind, 0, 0, 0, 0, 0, 0, 0]).collect();
    let (record, wire) = (16 + extensions.len() + payload.len(), payload.len() - if types[0] == 2 { 2 } else { 0 });
    [&[0; 8][..], &[types[0], 4], &words(&[record as u16, 0, wire as u16]), &extensions, payload].concat()
}

fn ethernet(types_and_tags: &[u16], payload: &[u8]) -> Vec<u8> {
    [&words(&[0x200, 0, 2, 0x200, 0, 1]), &words(types_and_tags), payload].concat()
}

fn cooked(protocol: u16, payload: &[u8]) -> Vec<u8> {
    [&words(&[0, 1, 6, 1, 2, 3, 0, protocol]), payload].concat()
}

/// From 192.0.2.1 to 192.0.2.2.
fn ipv4(payload: &[u8]) -> Vec<u8> {
    [&words(&[0x4500, 20 + payload.len() as u16, 0, 0x4000, 0x4011, 0, 0xc000, 0x201, 0xc000, 0x202]), payload].concat()
}

/// From 2001:db8::1 to 2001:db8::2. A GRH has the same shape.
fn ipv6(next_header: u16, payload: &[u8]) -> Vec<u8> {
    let address = |last| words(&[0x2001, 0xdb8, 0, 0, 0, 0, 0, last]);
    [&words(&[0x6000, 0, payload.len() as u16, next_header << 8 | 64]), &address(1), &address(2), payload].concat()
}

fn udp(payload: &[u8]) -> Vec<u8> {
    [&words(&[50_000, 4791, 8 + payload.len() as u16, 0]), payload].concat()
}

fn little_endian(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

pub fn pcap(framing: Framing, packets: &[Vec<u8>]) -> Vec<u8> {
    pcap_clipped(framing, packets, 0xffff)
}

pub fn pcap_clipped(framing: Framing, packets: &[Vec<u8>], snap_length: u32) -> Vec<u8> {
    let mut file = little_endian(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, snap_length, framing.link_type().into()]);
    for frame in packets.iter().map(|packet| framing.frame(packet)) {
        let kept = snap_length.min(frame.len() as u32);
        file.extend(little_endian(&[0, 0, kept, frame.len() as u32]));
        file.extend(&frame[..kept as usize]);
    }
    file
}

/// With the packets on the second of two interfaces.
pub fn pcapng(framing: Framing, packets: &[Vec<u8>]) -> Vec<u8> {
    let block = |kind: u32, mut body: Vec<u8>| {
        body.resize(body.len().next_multiple_of(4), 0);
        let length = body.len() as u32 + 12;
        [little_endian(&[kind, length]), body, little_endian(&[length])].concat()
    };
    let mut file = block(0x0a0d_0d0a, little_endian(&[0x1a2b_3c4d, 1, u32::MAX, u32::MAX]));
    for link_type in [0, framing.link_type()] {
        file.extend(block(1, little_endian(&[link_type.into(), 0])));
    }
    for frame in packets.iter().map(|packet| framing.frame(packet)) {
        let length = frame.len() as u32;
        file.extend(block(6, [little_endian(&[1, 0, 0, length, length]), frame].concat()));
    }
    file
}
