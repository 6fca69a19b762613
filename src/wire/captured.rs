//! A MAD as it stands in a capture: without its keys, inside the headers that it had on the link.

use std::time::Duration;

use rustc_hash::FxHashSet;

use super::{
    Address, Mad,
    bytes::Field,
    mad::{Class, MAD_BYTES, MadView},
    notice::Notice,
    sa, smp,
};

/// The M_Key of an SMP. The other classes, but for the SA, keep their keys in the same place.
const CLASS_KEY: Field = Field::at(24, 64);
const SA_KEY: Field = Field::at(36, 64);
const PORT_INFO_M_KEY: Field = Field::at(0, 64);
const SM_INFO_KEY: Field = Field::at(8, 64);

const ERF_BYTES: usize = 16;
const ERF_TYPE: Field = Field::at(8, 8);
const ERF_FLAGS: Field = Field::at(9, 8);
const ERF_RECORD_LENGTH: Field = Field::at(10, 16);
const ERF_WIRE_LENGTH: Field = Field::at(14, 16);
const ERF_INFINIBAND: u8 = 21;
const ERF_VARYING_LENGTH: u8 = 1 << 2;

// The local route, base transport and datagram headers, from the start of the packet.
const VIRTUAL_LANE: Field = Field::bits(0, 7, 4);
const SERVICE_LEVEL: Field = Field::bits(1, 7, 4);
const NEXT_HEADER: Field = Field::bits(1, 1, 0);
const DESTINATION_LID: Field = Field::at(2, 16);
const PACKET_WORDS: Field = Field::at(4, 16);
const SOURCE_LID: Field = Field::at(6, 16);
const OPCODE: Field = Field::at(8, 8);
const PKEY: Field = Field::at(10, 16);
const DESTINATION_QP: Field = Field::at(13, 24);
const QKEY: Field = Field::at(20, 32);
const SOURCE_QP: Field = Field::at(25, 24);
const HEADERS_BYTES: usize = 28;
const ICRC_BYTES: usize = 4;
const VCRC_BYTES: usize = 2;
const PACKET_BYTES: usize = HEADERS_BYTES + MAD_BYTES + ICRC_BYTES + VCRC_BYTES;

const THEN_TRANSPORT_HEADER: u8 = 2;
const UD_SEND_ONLY: u8 = 0x64;
const DEFAULT_PKEY: u16 = 0xffff;
const MANAGEMENT_LANE: u8 = 15;

/// An ERF record, as `ibdump` writes. The driver shows us no link headers, so these are made up from the addresses,
/// and the checksums are 0. Of an SA table it holds the first MAD.
pub fn erf_record(unix_time: Duration, from: Address, to: Address, mad: MadView<'_>) -> Vec<u8> {
    let mut record = vec![0; ERF_BYTES + PACKET_BYTES];
    let (erf, packet) = record.split_at_mut(ERF_BYTES);

    // Seconds with a binary fraction, and the one little-endian field.
    let fraction = (u64::from(unix_time.subsec_nanos()) << 32) / 1_000_000_000;
    erf[..8].copy_from_slice(&(unix_time.as_secs() << 32 | fraction).to_le_bytes());
    ERF_TYPE.set(erf, ERF_INFINIBAND);
    ERF_FLAGS.set(erf, ERF_VARYING_LENGTH);
    ERF_RECORD_LENGTH.set(erf, (ERF_BYTES + PACKET_BYTES) as u64);
    ERF_WIRE_LENGTH.set(erf, PACKET_BYTES as u64);

    if mad.class().is_smp() {
        VIRTUAL_LANE.set(packet, MANAGEMENT_LANE);
    }
    SERVICE_LEVEL.set(packet, to.sl);
    NEXT_HEADER.set(packet, THEN_TRANSPORT_HEADER);
    DESTINATION_LID.set(packet, to.lid.0);
    PACKET_WORDS.set(packet, (PACKET_BYTES - VCRC_BYTES) as u64 / 4);
    SOURCE_LID.set(packet, from.lid.0);
    OPCODE.set(packet, UD_SEND_ONLY);
    PKEY.set(packet, DEFAULT_PKEY);
    DESTINATION_QP.set(packet, to.qp);
    QKEY.set(packet, to.qkey);
    SOURCE_QP.set(packet, from.qp);
    packet[HEADERS_BYTES..][..MAD_BYTES].copy_from_slice(without_keys(mad).bytes());
    record
}

/// The keys that we have sent. An answer's unused bytes can be stale memory, so a copy may turn up anywhere.
#[derive(Default)]
pub struct SentKeys(FxHashSet<[u8; 8]>);

impl SentKeys {
    pub fn note(&mut self, sent: MadView<'_>) {
        let key = header_key(sent.class()).get(sent.bytes());
        // A smaller one, such as OpenSM's default of 1, cannot be told from a count.
        if key > u16::MAX.into() {
            self.0.extend([key.to_be_bytes(), key.to_le_bytes()]);
        }
    }

    pub fn erase_from(&self, bytes: &mut [u8]) {
        for end in 8..=bytes.len() {
            let word = &mut bytes[end - 8..end];
            if self.0.contains(&*word) {
                word.fill(0);
            }
        }
    }
}

fn header_key(class: Class) -> Field {
    if class == Class::SA { SA_KEY } else { CLASS_KEY }
}

fn without_keys(original: MadView<'_>) -> Mad {
    let mut mad = Mad::from_bytes(original.bytes());
    let class = original.class();
    header_key(class).set(&mut mad.0, 0u8);

    let payload = mad.payload_mut();
    match original.attribute() {
        smp::PORT_INFO if class.is_smp() => PORT_INFO_M_KEY.set(payload, 0u8),
        smp::SM_INFO if class.is_smp() => SM_INFO_KEY.set(payload, 0u8),
        // Each record has room for an SM's key.
        sa::SM_INFO_RECORD if class == Class::SA => payload.fill(0),
        // Trap 256 quotes a key, and OpenSM leaves unused bytes uninitialised, so only what we decode is kept.
        sa::NOTICE if class.is_smp() || class == Class::SA => {
            payload.fill(0);
            if let Ok(notice) = Notice::parse(original.payload()) {
                notice.emit(payload);
            }
        }
        _ => {}
    }
    mad
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: [u8; 8] = *b"TOPSECRT";

    /// The offsets are the specification's, from the start of the MAD.
    #[test]
    fn every_place_that_holds_a_key_is_zeroed_and_the_rest_is_kept() {
        let trap_256 = [(56, 0x82), (60, 0x01)];
        for (class, attribute, offset, more) in [
            (0x81, 0x11, 24, &[][..]),
            (0x01, 0x11, 24, &[]),
            (0x81, 0x15, 64, &[]),
            (0x01, 0x20, 72, &[]),
            (0x03, 0x35, 36, &[]),
            (0x03, 0x02, 80, &trap_256),
            (0x04, 0x12, 24, &[]),
            (0x0a, 0x51, 24, &[]),
        ] {
            let mut clean = [0; MAD_BYTES];
            for &(at, byte) in [(0, 1), (1, class), (15, 7), (17, attribute)].iter().chain(more) {
                clean[at] = byte;
            }
            let mut keyed = clean;
            keyed[offset..offset + 8].copy_from_slice(&SECRET);
            let [clean, keyed] = [clean, keyed].map(|bytes| without_keys(MadView::new(&bytes).unwrap()));
            assert_eq!(keyed.bytes(), clean.bytes(), "class {class:#x}, attribute {attribute:#x}");
            assert_eq!(keyed.view().transaction(), 7);
        }
    }

    #[test]
    fn a_stray_copy_of_a_key_that_was_sent_is_erased_unless_it_could_be_a_count() {
        for (key, is_erased) in [(SECRET, true), (1u64.to_be_bytes(), false)] {
            let mut sent = [0; MAD_BYTES];
            sent[1] = 0x81;
            sent[24..32].copy_from_slice(&key);
            let mut keys = SentKeys::default();
            keys.note(MadView::new(&sent).unwrap());
            let around = |middle: [u8; 8]| [&b"abc"[..], &middle, b"z", &middle].concat();
            let mut answer = around(key);
            keys.erase_from(&mut answer);
            assert_eq!(answer, around(if is_erased { [0; 8] } else { key }));
        }
    }

    #[test]
    fn a_counter_where_port_info_has_its_key_is_kept() {
        let mut details = [0; MAD_BYTES];
        details[1] = 0x04;
        details[17] = 0x15;
        details[69] = 3;
        assert_eq!(without_keys(MadView::new(&details).unwrap()).bytes(), &details);
    }
}
