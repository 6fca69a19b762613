//! The management datagram and its headers.

use std::fmt;

use super::{Key, Lid, PortNumber, bytes::Field};

pub const MAD_BYTES: usize = 256;
pub const HEADER_BYTES: usize = 24;

const BASE_VERSION: Field = Field::at(0, 8);
const CLASS: Field = Field::at(1, 8);
const CLASS_VERSION: Field = Field::at(2, 8);
const METHOD: Field = Field::at(3, 8);
const STATUS: Field = Field::at(4, 16);
const DIRECTION: Field = Field::bits(4, 7, 7);
const HOP_COUNT: Field = Field::at(7, 8);
const TRANSACTION: Field = Field::at(8, 64);
const ATTRIBUTE: Field = Field::at(16, 16);
const MODIFIER: Field = Field::at(20, 32);
const M_KEY: Field = Field::at(24, 64);
const VS_KEY: Field = Field::at(24, 64);
const SA_KEY: Field = Field::at(36, 64);
const DR_SLID: Field = Field::at(32, 16);
const DR_DLID: Field = Field::at(34, 16);
const FIRST_HOP: usize = 129;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class(pub u8);

impl Class {
    pub const LID_ROUTED: Self = Self(0x01);
    pub const SA: Self = Self(0x03);
    pub const PMA: Self = Self(0x04);
    /// NVIDIA's.
    pub const VENDOR: Self = Self(0x0a);
    pub const DIRECTED: Self = Self(0x81);

    pub const fn version(self) -> u8 {
        if self.0 == Self::SA.0 { 2 } else { 1 }
    }

    /// Whether it travels on QP0 and VL15.
    pub const fn is_smp(self) -> bool {
        matches!(self, Self::LID_ROUTED | Self::DIRECTED)
    }

    fn payload(self) -> std::ops::Range<usize> {
        match self {
            Self::SA => 56..usize::MAX,
            Self::PMA => 64..MAD_BYTES,
            Self::VENDOR => 32..MAD_BYTES,
            _ => 64..128,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method(pub u8);

impl Method {
    pub const GET: Self = Self(0x01);
    pub const SET: Self = Self(0x02);
    pub const REPORT: Self = Self(0x06);
    pub const GET_TABLE: Self = Self(0x12);

    pub const fn is_response(self) -> bool {
        self.0 & 0x80 != 0
    }

    /// The method that answers this one; GetResp answers a Set too.
    pub const fn response(self) -> Self {
        Self(if self.0 == Self::SET.0 { Self::GET.0 } else { self.0 } | 0x80)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u16);

impl Status {
    pub const OK: Self = Self(0);
    pub const BUSY: Self = Self(0x0001);
    pub const REDIRECT: Self = Self(0x0002);
    pub const UNSUPPORTED: Self = Self(0x000c);
    pub const INVALID_FIELD: Self = Self(0x001c);
    pub const SA_INVALID_REQUEST: Self = Self(0x0200);

    pub const fn is_busy(self) -> bool {
        self.0 & Self::BUSY.0 != 0
    }

    /// The agent does not have the method, or the attribute.
    pub const fn is_unsupported(self) -> bool {
        matches!(self.0, 0x08 | 0x0c)
    }

    pub const fn is_redirect(self) -> bool {
        self.0 & Self::REDIRECT.0 != 0
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#06x}", self.0)
    }
}

/// An attribute's number, which has a meaning only within its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attribute(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("{what} needs {needed} bytes but has {found}")]
    Short { what: &'static str, needed: usize, found: usize },
    #[error("{what} has an impossible {field}")]
    Invalid { what: &'static str, field: &'static str },
}

pub(super) fn require(what: &'static str, bytes: &[u8], needed: usize) -> Result<(), WireError> {
    if bytes.len() < needed { Err(WireError::Short { what, needed, found: bytes.len() }) } else { Ok(()) }
}

/// The exit port at each hop of a directed route; empty for the local node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    hops: [u8; Self::MAX_HOPS],
    length: u8,
}

impl Route {
    pub const MAX_HOPS: usize = 63;
    pub const LOCAL: Self = Self { hops: [0; Self::MAX_HOPS], length: 0 };

    /// One hop further, unless that passes the protocol's limit.
    pub fn then(mut self, exit: PortNumber) -> Option<Self> {
        *self.hops.get_mut(usize::from(self.length))? = exit.0;
        self.length += 1;
        Some(self)
    }

    pub fn hops(&self) -> &[u8] {
        &self.hops[..usize::from(self.length)]
    }
}

/// A received MAD whose common header is whole.
#[derive(Clone, Copy)]
pub struct MadView<'a>(&'a [u8]);

impl<'a> MadView<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, WireError> {
        require("a MAD", bytes, HEADER_BYTES).map(|()| Self(bytes))
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    pub fn class(self) -> Class {
        Class(CLASS.u8(self.0))
    }

    pub fn method(self) -> Method {
        Method(METHOD.u8(self.0))
    }

    /// Without the direction bit, which every directed-route answer sets.
    pub fn status(self) -> Status {
        let mask = if self.class() == Class::DIRECTED { 0x7fff } else { 0xffff };
        Status(STATUS.u16(self.0) & mask)
    }

    pub fn full_transaction(self) -> u64 {
        TRANSACTION.get(self.0)
    }

    /// The low half of the transaction id: the kernel rewrites the other.
    pub fn transaction(self) -> u32 {
        TRANSACTION.u32(self.0)
    }

    pub fn attribute(self) -> Attribute {
        Attribute(ATTRIBUTE.u16(self.0))
    }

    pub fn modifier(self) -> u32 {
        MODIFIER.u32(self.0)
    }

    pub fn vs_key(self) -> Key {
        Key(VS_KEY.get(self.0))
    }

    pub fn m_key(self) -> Key {
        Key(M_KEY.get(self.0))
    }

    /// The exit ports of a directed-route SMP.
    pub fn hops(self) -> &'a [u8] {
        let count = usize::from(HOP_COUNT.u8(self.0)).min(Route::MAX_HOPS);
        self.0.get(FIRST_HOP..FIRST_HOP + count).unwrap_or_default()
    }

    /// As much of the attribute as arrived.
    pub fn payload(self) -> &'a [u8] {
        let range = self.class().payload();
        self.0.get(range.start..range.end.min(self.0.len())).unwrap_or_default()
    }

    /// The same MAD as its own answer, ready for a payload.
    pub fn response(self, status: Status) -> Mad {
        let mut mad = Mad::from_bytes(self.0);
        METHOD.set(&mut mad.0, self.method().response().0);
        STATUS.set(&mut mad.0, status.0);
        if self.class() == Class::DIRECTED {
            DIRECTION.set(&mut mad.0, true);
        }
        mad
    }
}

/// A MAD to send.
#[derive(Clone, PartialEq, Eq)]
pub struct Mad(pub(super) [u8; MAD_BYTES]);

impl Mad {
    pub(super) fn new(class: Class, method: Method, attribute: Attribute) -> Self {
        let mut bytes = [0; MAD_BYTES];
        BASE_VERSION.set(&mut bytes, 1u8);
        CLASS.set(&mut bytes, class.0);
        CLASS_VERSION.set(&mut bytes, class.version());
        METHOD.set(&mut bytes, method.0);
        ATTRIBUTE.set(&mut bytes, attribute.0);
        Self(bytes)
    }

    /// Pads or cuts `bytes` to one MAD.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut mad = [0; MAD_BYTES];
        let length = bytes.len().min(MAD_BYTES);
        mad[..length].copy_from_slice(&bytes[..length]);
        Self(mad)
    }

    /// An SMP Get by directed route. There is deliberately no way to build an SMP Set.
    pub fn directed_get(route: &Route, attribute: Attribute, modifier: u32, key: Key) -> Self {
        let mut mad = Self::smp_get(Class::DIRECTED, attribute, modifier, key);
        HOP_COUNT.set(&mut mad.0, route.length);
        DR_SLID.set(&mut mad.0, Lid::PERMISSIVE.0);
        DR_DLID.set(&mut mad.0, Lid::PERMISSIVE.0);
        mad.0[FIRST_HOP..FIRST_HOP + Route::MAX_HOPS].copy_from_slice(&route.hops);
        mad
    }

    pub fn lid_routed_get(attribute: Attribute, modifier: u32, key: Key) -> Self {
        Self::smp_get(Class::LID_ROUTED, attribute, modifier, key)
    }

    pub(super) fn get(class: Class, attribute: Attribute, modifier: u32) -> Self {
        let mut mad = Self::new(class, Method::GET, attribute);
        MODIFIER.set(&mut mad.0, modifier);
        mad
    }

    fn smp_get(class: Class, attribute: Attribute, modifier: u32, key: Key) -> Self {
        let mut mad = Self::get(class, attribute, modifier);
        M_KEY.set(&mut mad.0, key.0);
        mad
    }

    pub fn view(&self) -> MadView<'_> {
        MadView(&self.0)
    }

    pub fn bytes(&self) -> &[u8; MAD_BYTES] {
        &self.0
    }

    /// For an SA MAD.
    pub fn set_sa_key(&mut self, key: Key) {
        SA_KEY.set(&mut self.0, key.0);
    }

    /// For a MAD of the vendor class.
    pub fn set_vs_key(&mut self, key: Key) {
        VS_KEY.set(&mut self.0, key.0);
    }

    pub fn set_transaction(&mut self, transaction: u64) {
        TRANSACTION.set(&mut self.0, transaction);
    }

    pub fn payload_mut(&mut self) -> &mut [u8] {
        let range = self.view().class().payload();
        &mut self.0[range.start..range.end.min(MAD_BYTES)]
    }
}

/// Shows the header alone, since the rest can hold a key.
impl fmt::Debug for MadView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mad({:x?} {:x?} {:x?} {})", self.class(), self.method(), self.attribute(), self.modifier())
    }
}

impl fmt::Debug for Mad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
