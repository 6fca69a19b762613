//! The one table of counters. Decoding, tables, thresholds, reports and docs derive from it.

use std::{fmt, ops, str::FromStr};

use serde::{Deserialize, Serialize};

use super::bytes::Field;

/// The data counters count words of this many octets, whatever the link's width.
pub const OCTETS_PER_WORD: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// The twelve error counters.
    Error,
    /// PortXmitWait and QP1Dropped: kept and reset with the errors, but no errors themselves.
    Pressure,
    Traffic,
    ReceiveDetail,
    DiscardDetail,
    Fec,
}

/// Where a counter lies in an attribute, and the bit that resets it. Bits from 16 are CounterSelect2's.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub field: Field,
    pub select_bit: u8,
}

const fn at(offset: usize, bits: usize, select_bit: u8) -> Option<Layout> {
    Some(Layout { field: Field::at(offset, bits), select_bit })
}

const fn nibble(offset: usize, high: usize, select_bit: u8) -> Option<Layout> {
    Some(Layout { field: Field::bits(offset, high, high - 3), select_bit })
}

pub(super) struct Row {
    name: &'static str,
    group: Group,
    /// In PortCounters, or for a detail counter in its own attribute.
    pub narrow: Option<Layout>,
    /// In PortCountersExtended.
    pub wide: Option<Layout>,
    title: &'static str,
    metric: &'static str,
    meaning: &'static str,
}

macro_rules! counters {
    ($($name:ident $group:ident $narrow:expr, $wide:expr, $title:literal $metric:literal $meaning:literal;)+) => {
        /// Named as `perfquery` prints them. Recordings store these numbers, so new rows go at the end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Counter {
            $($name,)+
        }

        impl Counter {
            pub const ALL: &[Self] = &[$(Self::$name,)+];
        }

        const ROWS: &[Row] = &[$(Row {
            name: stringify!($name),
            group: Group::$group,
            narrow: $narrow,
            wide: $wide,
            title: $title,
            metric: $metric,
            meaning: $meaning,
        },)+];
    };
}

counters! {
    SymbolErrorCounter Error at(4, 16, 0), at(72, 64, 16), "Symbol" "symbol_error" "Minor coding errors on a lane";
    LinkErrorRecoveryCounter Error at(6, 8, 1), at(80, 64, 17), "Recover" "link_error_recovery" "The link retrained and stayed up";
    LinkDownedCounter Error at(7, 8, 2), at(88, 64, 18), "Downed" "link_downed" "The link dropped, or the peer rebooted";
    PortRcvErrors Error at(8, 16, 3), at(96, 64, 19), "RcvErr" "receive_errors" "Packets that arrived damaged";
    PortRcvRemotePhysicalErrors Error at(10, 16, 4), at(104, 64, 20), "Remote" "receive_remote_physical_errors" "Packets damaged on a link upstream";
    PortRcvSwitchRelayErrors Error at(12, 16, 5), at(112, 64, 21), "Relay" "receive_switch_relay_errors" "Packets with no route; often harmless";
    PortXmitDiscards Error at(14, 16, 6), at(120, 64, 22), "Discard" "transmit_discards" "Sends dropped: port down or blocked";
    PortXmitConstraintErrors Error at(16, 8, 7), at(128, 64, 23), "TxPKey" "transmit_constraint_errors" "Sends refused by a partition filter";
    PortRcvConstraintErrors Error at(17, 8, 8), at(136, 64, 24), "RxPKey" "receive_constraint_errors" "Arrivals refused by a partition filter";
    LocalLinkIntegrityErrors Error nibble(19, 7, 9), at(144, 64, 25), "Integ" "local_link_integrity_errors" "Physical errors passed the port limit";
    ExcessiveBufferOverrunErrors Error nibble(19, 3, 10), at(152, 64, 26), "Overrun" "excessive_buffer_overrun_errors" "The peer kept sending past its credits";
    VL15Dropped Error at(22, 16, 11), at(160, 64, 27), "VL15" "vl15_dropped" "Subnet management packets dropped";
    QP1Dropped Pressure at(20, 16, 17), at(176, 64, 29), "QP1" "qp1_dropped" "General management packets dropped";
    PortXmitWait Pressure at(40, 32, 16), at(168, 64, 28), "Wait" "transmit_wait" "Ticks waited to send: congestion";
    PortXmitData Traffic at(24, 32, 12), at(8, 64, 0), "TxData" "transmit_data_bytes" "Data sent, in words of 4 bytes";
    PortRcvData Traffic at(28, 32, 13), at(16, 64, 1), "RxData" "receive_data_bytes" "Data received, in words of 4 bytes";
    PortXmitPkts Traffic at(32, 32, 14), at(24, 64, 2), "TxPkts" "transmit_packets" "Packets sent";
    PortRcvPkts Traffic at(36, 32, 15), at(32, 64, 3), "RxPkts" "receive_packets" "Packets received";
    PortUnicastXmitPkts Traffic None, at(40, 64, 4), "TxUni" "unicast_transmit_packets" "Unicast packets sent";
    PortUnicastRcvPkts Traffic None, at(48, 64, 5), "RxUni" "unicast_receive_packets" "Unicast packets received";
    PortMulticastXmitPkts Traffic None, at(56, 64, 6), "TxMulti" "multicast_transmit_packets" "Multicast packets sent";
    PortMulticastRcvPkts Traffic None, at(64, 64, 7), "RxMulti" "multicast_receive_packets" "Multicast packets received";
    PortLocalPhysicalErrors ReceiveDetail at(4, 16, 0), None, "Phys" "local_physical_errors" "CRC and other damage on this link";
    PortMalformedPktErrors ReceiveDetail at(6, 16, 1), None, "Malform" "malformed_packet_errors" "Bad length, version or lane";
    PortBufferOverrunErrors ReceiveDetail at(8, 16, 2), None, "NoBuf" "buffer_overrun_errors" "No buffer for an arrival";
    PortDLIDMappingErrors ReceiveDetail at(10, 16, 3), None, "NoRoute" "dli_mapping_errors" "No route for the destination LID";
    PortVLMappingErrors ReceiveDetail at(12, 16, 4), None, "NoVL" "vl_mapping_errors" "The service level maps to no lane";
    PortLoopingErrors ReceiveDetail at(14, 16, 5), None, "Loop" "looping_errors" "Routed back out of the port it came by";
    PortInactiveDiscards DiscardDetail at(4, 16, 0), None, "Inact" "inactive_discards" "The output port was not active";
    PortNeighborMTUDiscards DiscardDetail at(6, 16, 1), None, "MTU" "neighbor_mtu_discards" "Larger than the peer accepts";
    PortSwLifetimeLimitDiscards DiscardDetail at(8, 16, 2), None, "Life" "switch_lifetime_limit_discards" "Too long inside the switch";
    PortSwHOQLifetimeLimitDiscards DiscardDetail at(10, 16, 3), None, "HOQ" "switch_hoq_lifetime_limit_discards" "Too long at the head of the queue";
    FECCorrectableBlockCounter Fec None, None, "FecOk" "fec_correctable_blocks" "Blocks that FEC repaired; normal";
    FECUncorrectableBlockCounter Fec None, None, "FecBad" "fec_uncorrectable_blocks" "Blocks that FEC could not repair";
    FECCorrectedSymbolCounter Fec None, None, "FecSym" "fec_corrected_symbols" "Symbols that FEC repaired; normal";
}

impl Counter {
    pub const COUNT: usize = Self::ALL.len();
    const FIRST_LOG_CODE: u16 = 0x4c31;

    pub(super) const fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub const fn name(self) -> &'static str {
        self.row().name
    }

    pub const fn group(self) -> Group {
        self.row().group
    }

    /// A column heading of at most 7 characters.
    pub const fn title(self) -> &'static str {
        self.row().title
    }

    /// The middle of its Prometheus name.
    pub const fn metric(self) -> &'static str {
        self.row().metric
    }

    pub const fn meaning(self) -> &'static str {
        self.row().meaning
    }

    /// The counters that a detail breaks down. Any other counter has none.
    pub const fn parents(self) -> CounterSet {
        match self.group() {
            Group::ReceiveDetail => {
                CounterSet::only(Self::PortRcvErrors).union(CounterSet::only(Self::PortRcvSwitchRelayErrors))
            }
            Group::DiscardDetail => CounterSet::only(Self::PortXmitDiscards),
            _ => CounterSet::EMPTY,
        }
    }

    /// The value at which its classic form stops.
    pub fn narrow_max(self) -> Option<u64> {
        self.row().narrow.map(|layout| layout.field.max())
    }

    /// The performance manager's code, 0x4C31 to 0x4C3C, for the twelve error counters.
    pub fn log_code(self) -> Option<u16> {
        (self.group() == Group::Error).then_some(Self::FIRST_LOG_CODE + self as u16)
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no counter {given:?}; did you mean {nearest}?")]
pub struct UnknownCounter {
    pub given: String,
    pub nearest: Counter,
}

/// Accepts any letter case.
impl FromStr for Counter {
    type Err = UnknownCounter;

    fn from_str(text: &str) -> Result<Self, UnknownCounter> {
        let all = || Self::ALL.iter().copied();
        all().find(|counter| counter.name().eq_ignore_ascii_case(text)).ok_or_else(|| {
            let given: String = text.chars().take(64).collect();
            let likeness =
                |counter: &Self| strsim::sorensen_dice(&counter.name().to_lowercase(), &given.to_lowercase());
            let nearest = all().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or(Self::SymbolErrorCounter);
            UnknownCounter { given, nearest }
        })
    }
}

/// A bit for each row of the table. Recordings store these bits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CounterSet(u64);

impl CounterSet {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self((1 << Counter::COUNT) - 1);
    pub const ERRORS: Self = Self::group(Group::Error);
    pub const PRESSURE: Self = Self::group(Group::Pressure);
    pub const TRAFFIC: Self = Self::group(Group::Traffic);
    pub const RECEIVE_DETAILS: Self = Self::group(Group::ReceiveDetail);
    pub const DISCARD_DETAILS: Self = Self::group(Group::DiscardDetail);
    pub const DETAILS: Self = Self::RECEIVE_DETAILS.union(Self::DISCARD_DETAILS);
    pub const FEC: Self = Self::group(Group::Fec);
    /// These error counters rise all the time on a healthy fabric.
    pub const ROUTINE: Self = Self::only(Counter::PortRcvSwitchRelayErrors).union(Self::only(Counter::VL15Dropped));
    /// What a plain reset clears.
    pub const ERRORS_AND_DETAILS: Self = Self::ERRORS.union(Self::PRESSURE).union(Self::DETAILS);

    pub const fn group(group: Group) -> Self {
        let mut bits = 0;
        let mut row = 0;
        while row < ROWS.len() {
            if ROWS[row].group as u8 == group as u8 {
                bits |= 1 << row;
            }
            row += 1;
        }
        Self(bits)
    }

    pub const fn only(counter: Counter) -> Self {
        Self(1 << counter as u64)
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn contains(self, counter: Counter) -> bool {
        self.intersects(Self::only(counter))
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// What goes before "counters" where a reset is put into words.
    pub fn kinds(self) -> &'static str {
        match (self.intersects(Self::ERRORS), self.intersects(Self::TRAFFIC)) {
            (true, true) => "error and traffic",
            (true, false) => "error",
            (false, _) => "traffic",
        }
    }

    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn insert(&mut self, counter: Counter) {
        *self |= Self::only(counter);
    }

    pub fn set(&mut self, counter: Counter, member: bool) {
        *self = if member { *self | Self::only(counter) } else { *self - Self::only(counter) };
    }

    /// In the table's order.
    pub fn iter(self) -> impl Iterator<Item = Counter> + Clone {
        let mut bits = self.0;
        std::iter::from_fn(move || {
            let counter = Counter::ALL.get(bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(*counter)
        })
    }
}

impl FromIterator<Counter> for CounterSet {
    fn from_iter<I: IntoIterator<Item = Counter>>(counters: I) -> Self {
        counters.into_iter().map(Self::only).fold(Self::EMPTY, Self::union)
    }
}

impl ops::BitOr for CounterSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.union(other)
    }
}

impl ops::BitOrAssign for CounterSet {
    fn bitor_assign(&mut self, other: Self) {
        *self = self.union(other);
    }
}

impl ops::BitAnd for CounterSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl ops::Sub for CounterSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for CounterSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
