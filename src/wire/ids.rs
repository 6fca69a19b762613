//! Identifiers and keys.

use std::{fmt, net::Ipv6Addr, num::ParseIntError, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Prints, and serialises, as `0x` and 16 lower-case digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(pub u64);

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

impl fmt::Debug for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Hexadecimal, with or without `0x`.
impl FromStr for Guid {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text);
        u64::from_str_radix(digits, 16).map(Self)
    }
}

impl Serialize for Guid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_u64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Guid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return u64::deserialize(deserializer).map(Self);
        }
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(|_| de::Error::custom(format_args!("{text:?} is not a GUID")))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lid(pub u16);

impl Lid {
    /// The destination of every directed-route SMP.
    pub const PERMISSIVE: Self = Self(0xffff);

    /// Whether packets can be routed to it: 0 and 65535 both mean "not assigned".
    pub const fn is_unicast(self) -> bool {
        self.0 >= 1 && self.0 < 0xc000
    }
}

impl fmt::Display for Lid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PortNumber(pub u8);

impl PortNumber {
    /// A switch's own port, which holds its LID and has no cable.
    pub const MANAGEMENT: Self = Self(0);
    /// As a PortSelect this means every port of the node, so no real port may have it.
    pub const ALL: Self = Self(0xff);
}

impl fmt::Display for PortNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Prints as an IPv6 address, as OpenSM does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gid {
    pub prefix: u64,
    /// The port GUID, unless this is a multicast GID.
    pub guid: Guid,
}

impl Gid {
    pub const DEFAULT_PREFIX: u64 = 0xfe80 << 48;
}

impl From<Ipv6Addr> for Gid {
    fn from(address: Ipv6Addr) -> Self {
        let bits = address.to_bits();
        Self { prefix: (bits >> 64) as u64, guid: Guid(bits as u64) }
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ipv6Addr::from_bits(u128::from(self.prefix) << 64 | u128::from(self.guid.0)).fmt(f)
    }
}

/// An M_Key, an SA key or a VS_Key. It cannot be printed or serialised, and only `wire` can read it back.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Key(pub(super) u64);

impl Key {
    pub const fn new(secret: u64) -> Self {
        Self(secret)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(hidden)")
    }
}
