//! Performance management: an agent's capabilities, and the attributes that hold counters.

use serde::{Deserialize, Serialize};

use super::{
    Counter, CounterSet, Lid, Mad, PortNumber,
    bytes::Field,
    counter::Layout,
    mad::{Attribute, Class, MadView, Method, WireError, require},
};

pub const CLASS_PORT_INFO: Attribute = Attribute(0x0001);
pub const SAMPLES_CONTROL: Attribute = Attribute(0x0010);
pub const EXTENDED_SPEEDS_COUNTERS: Attribute = Attribute(0x001f);

const PORT_SELECT: Field = Field::at(1, 8);
const COUNTER_SELECT: Field = Field::at(2, 16);
const TICK: Field = Field::at(2, 8);
const SAMPLE_WIDTH: Field = Field::bits(3, 2, 0);

pub fn attribute_name(attribute: Attribute) -> Option<&'static str> {
    match attribute {
        CLASS_PORT_INFO => Some("ClassPortInfo"),
        SAMPLES_CONTROL => Some("PortSamplesControl"),
        EXTENDED_SPEEDS_COUNTERS => Some("PortExtendedSpeedsCounters"),
        _ => Block::of(attribute).map(Block::name),
    }
}

/// A Get of `attribute` for one port.
pub fn get(attribute: Attribute, port: PortNumber) -> Mad {
    let mut mad = Mad::new(Class::PMA, Method::GET, attribute);
    if attribute != CLASS_PORT_INFO {
        PORT_SELECT.set(mad.payload_mut(), port.0);
    }
    mad
}

/// Whether a counter attribute is about some other port than `port`.
pub fn names_another_port(mad: MadView<'_>, port: PortNumber) -> bool {
    mad.class() == Class::PMA && mad.attribute() != CLASS_PORT_INFO && selected_port(mad.payload()) != port
}

/// From PortSamplesControl. `None` where it is blank, as from an agent that sends its PortCounters instead.
pub fn parse_tick(payload: &[u8]) -> Result<Option<u8>, WireError> {
    require("PortSamplesControl", payload, SAMPLE_WIDTH.end())?;
    let tick = TICK.u8(payload);
    Ok((tick > 0 || SAMPLE_WIDTH.u8(payload) > 0).then_some(tick))
}

pub fn emit_tick(tick: u8, payload: &mut [u8]) {
    const BITS_32: u8 = 4;
    TICK.set(payload, tick);
    SAMPLE_WIDTH.set(payload, BITS_32);
}

pub fn selected_port(payload: &[u8]) -> PortNumber {
    PortNumber(PORT_SELECT.u8(payload))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PmaCapabilities {
    pub mask: u16,
    /// Whether PortCountersExtended holds the error counters too.
    pub wide_errors: bool,
}

impl PmaCapabilities {
    pub const ALL_PORT_SELECT: u16 = 1 << 8;
    pub const EXTENDED: u16 = 1 << 9;
    pub const EXTENDED_WITHOUT_CASTS: u16 = 1 << 10;
    pub const XMIT_WAIT: u16 = 1 << 12;
    pub const RS_FEC: u16 = 1 << 14;
    pub const QP1_DROPPED: u16 = 1 << 15;

    pub fn has(self, bits: u16) -> bool {
        self.mask & bits != 0
    }

    /// The counters that mean something in this agent's answer to `block`.
    pub fn offered(self, block: Block) -> CounterSet {
        let mut errors = CounterSet::ERRORS;
        errors.set(Counter::PortXmitWait, self.has(Self::XMIT_WAIT));
        errors.set(Counter::QP1Dropped, self.has(Self::QP1_DROPPED));
        let plain_traffic = Block::Counters.counters() & CounterSet::TRAFFIC;
        match block {
            Block::Counters => errors | plain_traffic,
            Block::Extended if !self.has(Self::EXTENDED | Self::EXTENDED_WITHOUT_CASTS) => CounterSet::EMPTY,
            Block::Extended => {
                let traffic = if self.has(Self::EXTENDED) { CounterSet::TRAFFIC } else { plain_traffic };
                if self.wide_errors { traffic | errors } else { traffic }
            }
            Block::ReceiveDetails | Block::DiscardDetails => block.counters(),
        }
    }
}

/// Where an agent asks to be queried instead. LID 0 means by GID, which we do not follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Redirect {
    pub lid: Lid,
    pub qp: u32,
    pub qkey: u32,
    pub sl: u8,
    pub pkey: u16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassPortInfo {
    pub capabilities: PmaCapabilities,
    /// Whether the agent can be locked with a performance management key.
    pub has_pm_key: bool,
    pub redirect: Redirect,
}

impl ClassPortInfo {
    const VERSIONS: Field = Field::at(0, 16);
    const MASK: Field = Field::at(2, 16);
    const WIDE_ERRORS: Field = Field::bits(7, 6, 6);
    const PM_KEY: Field = Field::bits(7, 5, 5);
    const SL: Field = Field::bits(25, 7, 4);
    const LID: Field = Field::at(28, 16);
    const PKEY: Field = Field::at(30, 16);
    const QP: Field = Field::at(33, 24);
    const QKEY: Field = Field::at(36, 32);

    pub fn parse(payload: &[u8]) -> Result<Self, WireError> {
        require("ClassPortInfo", payload, Self::QKEY.end())?;
        Ok(Self {
            capabilities: PmaCapabilities {
                mask: Self::MASK.u16(payload),
                wide_errors: Self::WIDE_ERRORS.flag(payload),
            },
            has_pm_key: Self::PM_KEY.flag(payload),
            redirect: Redirect {
                lid: Lid(Self::LID.u16(payload)),
                qp: Self::QP.u32(payload),
                qkey: Self::QKEY.u32(payload),
                sl: Self::SL.u8(payload),
                pkey: Self::PKEY.u16(payload),
            },
        })
    }

    pub fn emit(&self, payload: &mut [u8]) {
        Self::VERSIONS.set(payload, 0x0101u16);
        Self::MASK.set(payload, self.capabilities.mask);
        Self::WIDE_ERRORS.set(payload, self.capabilities.wide_errors);
        Self::PM_KEY.set(payload, self.has_pm_key);
        Self::SL.set(payload, self.redirect.sl);
        Self::LID.set(payload, self.redirect.lid.0);
        Self::PKEY.set(payload, self.redirect.pkey);
        Self::QP.set(payload, self.redirect.qp);
        Self::QKEY.set(payload, self.redirect.qkey);
    }
}

/// An attribute whose layout stands in the counter table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    Counters,
    Extended,
    ReceiveDetails,
    DiscardDetails,
}

impl Block {
    pub const ALL: [Self; 4] = [Self::Counters, Self::Extended, Self::ReceiveDetails, Self::DiscardDetails];

    pub const fn attribute(self) -> Attribute {
        match self {
            Self::Counters => Attribute(0x0012),
            Self::Extended => Attribute(0x001d),
            Self::ReceiveDetails => Attribute(0x0015),
            Self::DiscardDetails => Attribute(0x0016),
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Counters => "PortCounters",
            Self::Extended => "PortCountersExtended",
            Self::ReceiveDetails => "PortRcvErrorDetails",
            Self::DiscardDetails => "PortXmitDiscardDetails",
        }
    }

    pub fn of(attribute: Attribute) -> Option<Self> {
        Self::ALL.into_iter().find(|block| block.attribute() == attribute)
    }

    /// Every counter that the layout has room for.
    pub const fn counters(self) -> CounterSet {
        const BOTH_WIDTHS: CounterSet = CounterSet::ERRORS.union(CounterSet::PRESSURE);
        const DATA: CounterSet = CounterSet::only(Counter::PortXmitData).union(CounterSet::only(Counter::PortRcvData));
        const PACKETS: CounterSet =
            CounterSet::only(Counter::PortXmitPkts).union(CounterSet::only(Counter::PortRcvPkts));
        match self {
            Self::Counters => BOTH_WIDTHS.union(DATA).union(PACKETS),
            Self::Extended => BOTH_WIDTHS.union(CounterSet::TRAFFIC),
            Self::ReceiveDetails => CounterSet::RECEIVE_DETAILS,
            Self::DiscardDetails => CounterSet::DISCARD_DETAILS,
        }
    }

    fn layouts(self, counters: CounterSet) -> impl Iterator<Item = (Counter, Layout)> {
        (counters & self.counters()).iter().filter_map(move |counter| {
            let layout = if self == Self::Extended { counter.row().wide } else { counter.row().narrow };
            Some((counter, layout?))
        })
    }

    fn bytes(self) -> usize {
        match self {
            Self::Counters => 44,
            Self::Extended => 184,
            Self::ReceiveDetails => 16,
            Self::DiscardDetails => 12,
        }
    }

    fn counter_select2(self) -> Option<Field> {
        match self {
            Self::Counters => Some(Field::at(18, 8)),
            Self::Extended => Some(Field::at(4, 32)),
            Self::ReceiveDetails | Self::DiscardDetails => None,
        }
    }

    /// The values of those of `wanted` that this attribute holds.
    pub fn parse(self, payload: &[u8], wanted: CounterSet) -> Result<impl Iterator<Item = (Counter, u64)>, WireError> {
        if payload.len() < self.bytes() {
            require(
                self.name(),
                payload,
                self.layouts(wanted).map(|(_, layout)| layout.field.end()).max().unwrap_or(0),
            )?;
        }
        Ok(self.layouts(wanted).map(|(counter, layout)| (counter, layout.field.get(payload))))
    }

    /// Writes each of `counters`, stopping at all ones as hardware does.
    pub fn emit(self, payload: &mut [u8], counters: CounterSet, mut value: impl FnMut(Counter) -> u64) {
        for (counter, layout) in self.layouts(counters) {
            layout.field.set(payload, value(counter).min(layout.field.max()));
        }
    }

    /// Whether an adapter answered a detail attribute with its PortCounters, as mlx5's driver does.
    /// `port_counters` is what it gave for those just before.
    pub fn is_port_counters_in_disguise(self, payload: &[u8], port_counters: &[u8]) -> bool {
        let beyond = payload.get(self.bytes()..Self::Counters.bytes()).unwrap_or_default();
        // Hardware counts at least the query that it is answering; that driver leaves these fields empty.
        let synthesised =
            Self::Counters.layouts(CounterSet::TRAFFIC).all(|(_, layout)| !layout.field.flag(port_counters));
        let none_fell = Self::Counters
            .layouts(CounterSet::ERRORS)
            .all(|(_, layout)| layout.field.get(payload) >= layout.field.get(port_counters));
        beyond.iter().any(|&byte| byte != 0) || synthesised && none_fell
    }

    /// A Set that zeroes `counters` on one port; `None` if it would select nothing, or every port.
    pub fn reset(self, port: PortNumber, counters: CounterSet) -> Option<Mad> {
        let select = self.layouts(counters).fold(0u64, |bits, (_, layout)| bits | 1 << layout.select_bit);
        if select == 0 || port == PortNumber::ALL {
            return None;
        }
        let mut mad = Mad::new(Class::PMA, Method::SET, self.attribute());
        PORT_SELECT.set(mad.payload_mut(), port.0);
        COUNTER_SELECT.set(mad.payload_mut(), select);
        if let Some(field) = self.counter_select2() {
            field.set(mad.payload_mut(), select >> 16);
        }
        Some(mad)
    }

    /// The counters that a Set with this payload zeroes.
    pub fn selected(self, payload: &[u8]) -> CounterSet {
        let select = COUNTER_SELECT.get(payload) | self.counter_select2().map_or(0, |field| field.get(payload) << 16);
        self.layouts(CounterSet::ALL)
            .filter(|(_, layout)| select >> layout.select_bit & 1 != 0)
            .map(|(counter, _)| counter)
            .collect()
    }
}

/// Which of its two layouts PortExtendedSpeedsCounters has on a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FecLayout {
    PerLane,
    ReedSolomon,
}

/// One FEC counter of a port, summed over its lanes where it is kept for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FecCount {
    pub counter: Counter,
    pub value: u64,
    pub saturated: bool,
}

impl FecLayout {
    /// The layout for an active FEC mode. Mode 0 has no FEC, and 3 is low-latency Reed-Solomon.
    pub fn of(fec_mode: u16, capabilities: PmaCapabilities) -> Option<Self> {
        match fec_mode {
            1 => Some(Self::PerLane),
            2..=4 if capabilities.has(PmaCapabilities::RS_FEC) => Some(Self::ReedSolomon),
            _ => None,
        }
    }

    /// Each counter's offset and number of 32-bit lanes.
    fn fields(self) -> &'static [(Counter, usize, usize)] {
        use Counter::{FECCorrectableBlockCounter as Correctable, FECUncorrectableBlockCounter as Uncorrectable};
        match self {
            Self::PerLane => &[(Correctable, 44, 12), (Uncorrectable, 92, 12)],
            Self::ReedSolomon => {
                &[(Correctable, 140, 1), (Uncorrectable, 144, 1), (Counter::FECCorrectedSymbolCounter, 148, 1)]
            }
        }
    }

    pub fn parse(self, payload: &[u8]) -> Result<impl Iterator<Item = FecCount>, WireError> {
        require("PortExtendedSpeedsCounters", payload, 152)?;
        Ok(self.fields().iter().map(|&(counter, offset, lanes)| {
            let mut values = (0..lanes).map(|lane| Field::at(offset + 4 * lane, 32).get(payload));
            FecCount {
                counter,
                value: values.clone().sum(),
                saturated: values.any(|value| value == u64::from(u32::MAX)),
            }
        }))
    }

    /// Writes each total on the first lane.
    pub fn emit(self, payload: &mut [u8], mut value: impl FnMut(Counter) -> u64) {
        for &(counter, offset, _) in self.fields() {
            Field::at(offset, 32).set(payload, value(counter).min(u32::MAX.into()));
        }
    }
}
