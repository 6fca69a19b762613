//! Our own MADs, as a pcap file.

use std::{io, path::Path, time::SystemTime};

use pcap_file::{
    DataLink, Endianness,
    pcap::{PcapHeader, PcapPacket, PcapWriter},
};
use rustc_hash::FxHashMap;

use super::BoundedFile;
use crate::{
    transport::{self, Observer, Transport},
    wire::{
        Address, Lid,
        captured::{SentKeys, erf_record},
        mad::{Attribute, Class, MadView},
    },
};

/// Some 800,000 packets: the discovery of 200,000 ports, or a minute of polling at the default rate.
const LIMIT_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub struct Capture {
    pub file: BoundedFile,
    /// Of each class and attribute.
    most_packets: u64,
}

impl Capture {
    /// How many packets of each attribute a [`Self::short`] capture keeps.
    pub const SHORT_PACKETS: u64 = 1000;

    pub fn whole(path: &Path) -> io::Result<Self> {
        let header = pcap_writer()?.into_inner();
        Ok(Self { file: BoundedFile::create(path, &header, LIMIT_BYTES)?, most_packets: u64::MAX })
    }

    /// Only the first packets of each attribute, so that discovery leaves room for polling.
    pub fn short(path: &Path) -> io::Result<Self> {
        Ok(Self { most_packets: Self::SHORT_PACKETS, ..Self::whole(path)? })
    }

    pub fn tap(&self, transport: Box<dyn Transport>) -> Box<dyn Transport> {
        let own_lid = transport.local_port().lid;
        transport::tap(
            transport,
            PortCapture { capture: self.clone(), own_lid, counts: FxHashMap::default(), keys: SentKeys::default() },
        )
    }
}

/// It has written the file's header.
fn pcap_writer() -> io::Result<PcapWriter<Vec<u8>>> {
    let header = PcapHeader { datalink: DataLink::ERF, endianness: Endianness::Little, ..PcapHeader::default() };
    PcapWriter::with_header(Vec::new(), header).map_err(io::Error::other)
}

fn pcap_record(from: Address, to: Address, mad: MadView<'_>, keys: &SentKeys) -> Option<Vec<u8>> {
    let time = SystemTime::UNIX_EPOCH.elapsed().ok()?;
    let mut erf = erf_record(time, from, to, mad);
    keys.erase_from(&mut erf);
    let mut writer = pcap_writer().ok()?;
    let length = writer.write_packet(&PcapPacket::new(time, erf.len() as u32, erf).ok()?).ok()?;
    let mut bytes = writer.into_inner();
    Some(bytes.split_off(bytes.len() - length))
}

struct PortCapture {
    capture: Capture,
    own_lid: Lid,
    counts: FxHashMap<(Class, Attribute), u64>,
    keys: SentKeys,
}

impl PortCapture {
    fn own_address(&self, peer: Address, mad: MadView<'_>) -> Address {
        match mad.class() {
            Class::DIRECTED => Address::subnet(Lid::PERMISSIVE),
            Class::LID_ROUTED => Address::subnet(self.own_lid),
            _ => Address::general(self.own_lid, peer.sl, peer.pkey_index),
        }
    }

    fn write(&mut self, from: Address, to: Address, mad: MadView<'_>) {
        let count = self.counts.entry((mad.class(), mad.attribute())).or_default();
        *count += 1;
        if *count <= self.capture.most_packets
            && !self.capture.file.is_stopped()
            && let Some(record) = pcap_record(from, to, mad, &self.keys)
        {
            self.capture.file.append(record);
        }
    }
}

impl Observer for PortCapture {
    fn sent(&mut self, to: Address, mad: MadView<'_>) {
        self.keys.note(mad);
        self.write(self.own_address(to, mad), to, mad);
    }

    fn received(&mut self, from: Address, mad: MadView<'_>) {
        self.write(from, self.own_address(from, mad), mad);
    }
}
