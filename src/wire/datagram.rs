//! What passes between the engine and a transport.

use std::time::Duration;

use super::{Gid, Lid, Mad, PhysicalState, PortNumber, PortState};

/// Where a MAD goes to, or came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub lid: Lid,
    pub qp: u32,
    pub qkey: u32,
    pub sl: u8,
    pub pkey_index: u16,
}

impl Address {
    pub const GENERAL_QKEY: u32 = 0x8001_0000;

    /// QP0 of `lid`; a directed route goes to [`Lid::PERMISSIVE`].
    pub const fn subnet(lid: Lid) -> Self {
        Self { lid, qp: 0, qkey: 0, sl: 0, pkey_index: 0 }
    }

    /// QP1 of `lid`, where the PMA and the SA listen.
    pub const fn general(lid: Lid, sl: u8, pkey_index: u16) -> Self {
        Self { lid, qp: 1, qkey: Self::GENERAL_QKEY, sl, pkey_index }
    }
}

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub to: Address,
    pub mad: Mad,
    /// How long to wait for the answer; zero for a response. The transport never resends.
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug)]
pub enum Incoming<'a> {
    /// A MAD of any length: answers can be short, and an SA table is longer than one MAD.
    Mad { from: Address, bytes: &'a [u8] },
    /// The request with this low half of a transaction id got no answer.
    TimedOut { transaction: u32 },
}

/// The port through which we see the fabric, as the host described it when it was opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalPort {
    pub adapter: String,
    pub number: PortNumber,
    pub gid: Gid,
    pub state: PortState,
    pub physical: PhysicalState,
    pub lid: Lid,
    pub sm_lid: Lid,
    pub sm_sl: u8,
    /// The P_Key table, by index.
    pub pkeys: Vec<u16>,
}

impl LocalPort {
    pub fn pkey_index(&self, pkey: u16) -> Option<u16> {
        self.pkeys.iter().position(|&held| held == pkey).map(|index| index as u16)
    }

    pub fn is_limited_member(&self) -> bool {
        self.pkey_index(0xffff).is_none() && self.pkey_index(0x7fff).is_some()
    }

    /// Full membership of the default partition if we have it: two limited members cannot talk.
    pub fn management_pkey_index(&self) -> u16 {
        self.pkey_index(0xffff).or_else(|| self.pkey_index(0x7fff)).unwrap_or(0)
    }
}
