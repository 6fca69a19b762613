//! A link's states, widths and speeds.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// Declares an enum that is printed, parsed and serialised by its variants' names in the given letter case.
macro_rules! named {
    ($(#[$meta:meta])* $name:ident in $case:literal $variants:tt) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(Display, EnumString, IntoStaticStr, VariantArray)]
        #[serde(rename_all = $case)]
        #[strum(serialize_all = $case, ascii_case_insensitive)]
        pub enum $name $variants

        impl $name {
            pub const ALL: &[Self] = Self::VARIANTS;

            pub fn name(self) -> &'static str {
                self.into()
            }
        }
    };
}

named! {
    /// In the order of the wire codes.
    #[derive(Default)]
    PortState in "kebab-case" {
        /// Not read, or a code that we do not know.
        #[default]
        Unknown,
        Down,
        Init,
        Armed,
        Active,
    }
}

named! {
    /// In the order of the wire codes.
    #[derive(Default)]
    PhysicalState in "kebab-case" { #[default] Unknown, Sleep, Polling, Disabled, Training, LinkUp, ErrorRecovery, PhyTest }
}

named! {
    /// Narrowest first.
    Width in "lowercase" {
        #[serde(rename = "1x")] #[strum(serialize = "1x")] X1,
        #[serde(rename = "2x")] #[strum(serialize = "2x")] X2,
        #[serde(rename = "4x")] #[strum(serialize = "4x")] X4,
        #[serde(rename = "8x")] #[strum(serialize = "8x")] X8,
        #[serde(rename = "12x")] #[strum(serialize = "12x")] X12,
    }
}

named! {
    /// Slowest first.
    Speed in "UPPERCASE" { Sdr, Ddr, Qdr, Fdr10, Fdr, Edr, Hdr, Ndr, Xdr }
}

named! {
    /// In the order of the wire codes, from 1.
    NodeKind in "kebab-case" { Ca, Switch, Router }
}

named! {
    /// In the order of the wire codes.
    SmState in "kebab-case" { NotActive, Discovering, Standby, Master }
}

impl NodeKind {
    /// Only a switch has a port 0.
    pub const fn first_port(self) -> u8 {
        if matches!(self, Self::Switch) { 0 } else { 1 }
    }
}

impl PortState {
    pub fn from_code(code: u8) -> Self {
        Self::ALL.get(usize::from(code)).copied().unwrap_or_default()
    }
}

impl PhysicalState {
    pub fn from_code(code: u8) -> Self {
        Self::ALL.get(usize::from(code)).copied().unwrap_or_default()
    }
}

impl Width {
    pub const fn lanes(self) -> u8 {
        [1, 2, 4, 8, 12][self as usize]
    }

    /// Its bit in PortInfo, where bit order is not size order.
    pub const fn wire_bit(self) -> u8 {
        [1, 16, 2, 4, 8][self as usize]
    }
}

impl Speed {
    /// Gb/s on one lane's wire.
    pub const fn signalling_gbps(self) -> f64 {
        [2.5, 5.0, 10.0, 10.3125, 14.0625, 25.78125, 53.125, 106.25, 212.5][self as usize]
    }

    /// Gb/s of data on one lane, after the line code.
    pub const fn data_gbps(self) -> f64 {
        [2.0, 4.0, 8.0, 10.0, 14.0625 * 64.0 / 66.0, 25.0, 50.0, 100.0, 200.0][self as usize]
    }
}

macro_rules! set_of {
    ($set:ident, $item:ident) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $set(u16);

        impl $set {
            pub fn up_to(best: $item) -> Self {
                $item::ALL.iter().copied().filter(|&item| item <= best).collect()
            }

            pub fn contains(self, item: $item) -> bool {
                self.0 >> item as u16 & 1 != 0
            }

            pub fn iter(self) -> impl DoubleEndedIterator<Item = $item> {
                $item::ALL.iter().copied().filter(move |&item| self.contains(item))
            }

            pub fn common(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }

            pub fn best(self) -> Option<$item> {
                self.iter().next_back()
            }
        }

        impl FromIterator<$item> for $set {
            fn from_iter<I: IntoIterator<Item = $item>>(items: I) -> Self {
                Self(items.into_iter().fold(0, |bits, item| bits | 1 << item as u16))
            }
        }
    };
}

set_of!(Widths, Width);
set_of!(Speeds, Speed);

/// What a port runs at and could run at. Empty sets and `None` mean "not known".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkSettings {
    pub width: Option<Width>,
    pub speed: Option<Speed>,
    pub widths_supported: Widths,
    pub widths_enabled: Widths,
    pub speeds_supported: Speeds,
    pub speeds_enabled: Speeds,
    pub mtu_bytes: Option<u16>,
    pub mtu_cap_bytes: Option<u16>,
    /// How many virtual lanes carry data.
    pub data_vls: Option<u8>,
}

/// From the code in NeighborMTU or MTUCap.
pub fn mtu_bytes(code: u8) -> Option<u16> {
    if (1..=5).contains(&code) { Some(128 << code) } else { None }
}

/// From the code in OperationalVLs.
pub fn data_vls(code: u8) -> Option<u8> {
    [1, 2, 4, 8, 15].get(usize::from(code).wrapping_sub(1)).copied()
}

impl LinkSettings {
    /// The most data that one direction can carry.
    pub fn capacity(&self) -> Option<BytesPerSecond> {
        Some(BytesPerSecond(f64::from(self.width?.lanes()) * self.speed?.data_gbps() * 1e9 / 8.0))
    }

    /// As ibnetdiscover writes it: `4xHDR`.
    pub fn rate_name(&self) -> Option<String> {
        Some(format!("{}{}", self.width?, self.speed?))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct BytesPerSecond(pub f64);
