//! What one `read` or `write` carries: a `struct ib_user_mad_hdr`, then a MAD.

use std::time::Duration;

use crate::wire::{
    Address, Gid, Incoming, Lid, Outgoing,
    mad::{MAD_BYTES, MadView},
};

/// The longest record that holds one MAD.
pub const LONGEST_SINGLE: usize = HeaderForm::Long as usize + MAD_BYTES;

// In host byte order, but for the QP, Q_Key, LID and GID. Retries, at 12, stay 0: the engine resends.
const AGENT: usize = 0;
const STATUS: usize = 4;
const TIMEOUT_MS: usize = 8;
const LENGTH: usize = 16;
const QP: usize = 20;
const QKEY: usize = 24;
const LID: usize = 28;
const SL: usize = 30;
const GRH_PRESENT: usize = 32;
const GID_INDEX: usize = 33;
const HOP_LIMIT: usize = 34;
const GID_PREFIX: usize = 36;
const GID_GUID: usize = 44;
const PKEY_INDEX: usize = 56;

/// The header's length in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderForm {
    /// ibsim's, and that of kernels before 3.17. It always uses P_Key index 0.
    Short = 56,
    Long = 64,
}

/// A global route header, without which a RoCE port sends nothing. No MAD within a subnet needs one.
#[derive(Clone, Copy, Debug)]
pub struct GlobalRoute {
    pub destination: Gid,
    pub source_index: u8,
    pub hop_limit: u8,
}

impl HeaderForm {
    /// Fills `zeroed` and returns the part to write.
    pub(super) fn emit<'a>(
        self,
        zeroed: &'a mut [u8; LONGEST_SINGLE],
        agent: u32,
        datagram: &Outgoing,
        route: Option<GlobalRoute>,
    ) -> &'a [u8] {
        let mut put = |offset: usize, bytes: &[u8]| zeroed[offset..offset + bytes.len()].copy_from_slice(bytes);
        put(AGENT, &agent.to_ne_bytes());
        put(TIMEOUT_MS, &whole_millis(datagram.timeout).to_ne_bytes());
        put(QP, &datagram.to.qp.to_be_bytes());
        put(QKEY, &datagram.to.qkey.to_be_bytes());
        put(LID, &datagram.to.lid.0.to_be_bytes());
        put(SL, &[datagram.to.sl]);
        if let Some(route) = route {
            put(GRH_PRESENT, &[1]);
            put(GID_INDEX, &[route.source_index]);
            put(HOP_LIMIT, &[route.hop_limit]);
            put(GID_PREFIX, &route.destination.prefix.to_be_bytes());
            put(GID_GUID, &route.destination.guid.0.to_be_bytes());
        }
        if self == Self::Long {
            put(PKEY_INDEX, &datagram.to.pkey_index.to_ne_bytes());
        }
        put(self as usize, datagram.mad.bytes());
        &zeroed[..self as usize + MAD_BYTES]
    }

    pub(super) fn parse(self, record: &[u8]) -> Option<Incoming<'_>> {
        let (header, bytes) = record.split_at_checked(self as usize)?;
        if u32::from_ne_bytes(field(header, STATUS)) != 0 {
            return Some(Incoming::TimedOut { transaction: MadView::new(bytes).ok()?.transaction() });
        }
        let qp = u32::from_be_bytes(field(header, QP));
        let from = Address {
            lid: Lid(u16::from_be_bytes(field(header, LID))),
            qp,
            // The kernel does not pass the sender's Q_Key on, and a reply needs one.
            qkey: if qp == 0 { 0 } else { Address::GENERAL_QKEY },
            sl: header[SL],
            pkey_index: u16::from_ne_bytes(field(header, PKEY_INDEX)),
        };
        Some(Incoming::Mad { from, bytes })
    }
}

/// The length of the record that begins with `header`.
pub fn whole_length(header: &[u8]) -> usize {
    u32::from_ne_bytes(field(header, LENGTH)) as usize
}

/// Rounded up, because 0 means "do not wait"; the kernel takes it as signed.
pub fn whole_millis(duration: Duration) -> i32 {
    let millis = duration.as_secs().saturating_mul(1000);
    millis.saturating_add(duration.subsec_nanos().div_ceil(1_000_000).into()).try_into().unwrap_or(i32::MAX)
}

/// Zero past the end of the short form.
fn field<const N: usize>(header: &[u8], offset: usize) -> [u8; N] {
    header.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::wire::Mad;

    const TO: Address = Address::general(Lid(0x1234), 5, 2);

    fn emitted(form: HeaderForm) -> Vec<u8> {
        let datagram = Outgoing { to: TO, mad: Mad::from_bytes(&[0xab; 256]), timeout: Duration::from_micros(299_001) };
        form.emit(&mut [0; LONGEST_SINGLE], 3, &datagram, None).to_vec()
    }

    #[test]
    fn both_header_forms_are_laid_out_as_the_kernel_reads_them() {
        let start = b"\x03\0\0\0\0\0\0\0\x2c\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\x80\x01\0\0\x12\x34\x05\0";
        assert_eq!(emitted(HeaderForm::Short), [&start[..], &[0; 24], &[0xab; 256]].concat());
        assert_eq!(emitted(HeaderForm::Long), [&start[..], &[0; 24], &[2, 0, 0, 0, 0, 0, 0, 0], &[0xab; 256]].concat());
    }

    #[test]
    fn a_sender_can_be_answered_at_the_address_given() {
        for (form, pkey_index) in [(HeaderForm::Long, 2), (HeaderForm::Short, 0)] {
            let mut record = emitted(form);
            record[24..28].fill(0);
            let Some(Incoming::Mad { from, bytes }) = form.parse(&record) else { panic!("not a MAD") };
            assert_eq!((from, bytes), (Address { pkey_index, ..TO }, &[0xab; 256][..]));
        }
    }

    #[test]
    fn a_timeout_names_its_transaction_and_a_cut_one_is_dropped() {
        let mut record = [0; 88];
        record[4] = 110;
        record[72..80].copy_from_slice(&[9, 9, 9, 9, 0, 0, 1, 2]);
        assert!(matches!(HeaderForm::Long.parse(&record), Some(Incoming::TimedOut { transaction: 0x102 })));
        assert!((0..88).all(|length| HeaderForm::Long.parse(&record[..length]).is_none()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        /// The offsets are those of `struct ib_user_mad_hdr`.
        #[test]
        fn any_record_is_read_at_the_kernels_offsets(
            mut record in prop::collection::vec(any::<u8>(), 0..160),
            form in prop::sample::select(&[HeaderForm::Short, HeaderForm::Long][..]),
            failed: bool,
        ) {
            record.iter_mut().skip(4).take(4).for_each(|byte| *byte = if failed { *byte | 1 } else { 0 });
            let start = form as usize;
            match form.parse(&record) {
                None => prop_assert!(record.len() < start || failed && record.len() < start + 24),
                Some(Incoming::TimedOut { transaction }) => {
                    prop_assert!(failed && transaction.to_be_bytes() == record[start + 12..start + 16]);
                }
                Some(Incoming::Mad { from, bytes }) => {
                    prop_assert!(!failed && bytes == &record[start..]);
                    prop_assert!(from.qp.to_be_bytes() == record[20..24] && from.lid.0.to_be_bytes() == record[28..30]);
                    let pkey_index = if form == HeaderForm::Long { [record[56], record[57]] } else { [0; 2] };
                    prop_assert_eq!((from.sl, from.pkey_index.to_le_bytes()), (record[30], pkey_index));
                }
            }
        }
    }
}
