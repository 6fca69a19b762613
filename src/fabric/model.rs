//! Models of chips: their names, and what all devices of one model share.

use std::collections::BTreeMap;

use super::Node;

/// NVIDIA's devices still carry Mellanox's vendor id.
pub(super) const MELLANOX: u32 = 0x0002c9;
pub(super) const QUANTUM: u16 = 0xd2f0;
pub(super) const QUANTUM_2: u16 = 0xd2f2;

const MELLANOX_MODELS: &[(u16, &str)] = &[
    (0x1003, "ConnectX-3"),
    (0x1007, "ConnectX-3 Pro"),
    (0x1011, "Connect-IB"),
    (0x1013, "ConnectX-4"),
    (0x1017, "ConnectX-5"),
    (0x1019, "ConnectX-5 Ex"),
    (0x101b, "ConnectX-6"),
    (0x1021, "ConnectX-7"),
    (0x1023, "ConnectX-8"),
    (0xa2d2, "BlueField"),
    (0xa2d6, "BlueField-2"),
    (0xa2dc, "BlueField-3"),
    (0xc738, "SwitchX"),
    (0xcb20, "Switch-IB"),
    (0xcf08, "Switch-IB 2"),
    (0xcf09, "SHARP"),
    (QUANTUM, "Quantum"),
    (QUANTUM_2, "Quantum-2"),
    (0xd2f4, "Quantum-3"),
];

impl Node {
    /// `Quantum-2`, where its vendor and device ids are known.
    pub fn model(&self) -> Option<&'static str> {
        let models = if self.vendor_id == MELLANOX { MELLANOX_MODELS } else { &[] };
        models.iter().find(|(device_id, _)| *device_id == self.device_id).map(|(_, name)| *name)
    }

    pub fn is_from_nvidia(&self) -> bool {
        self.vendor_id == MELLANOX
    }

    /// Whether it is one of NVIDIA's chips up to EDR, whatever speed its links run at.
    pub fn is_older_than_hdr(&self) -> bool {
        self.is_from_nvidia() && matches!(self.device_id, 0x1003..=0x1019 | 0xa2d2 | 0xc738 | 0xcb20 | 0xcf08)
    }

    /// In the chip's own numbering of a switch's ports.
    pub fn highest_chip_port(&self) -> u8 {
        match self.device_id {
            0xcb20 | 0xcf08 => 36,
            QUANTUM => 82,
            QUANTUM_2 => 130,
            _ => 148,
        }
    }
}

/// Vendor id and device id.
pub type Model = (u32, u16);

/// The Tick field of PortSamplesControl.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ticks(pub BTreeMap<Model, u8>);

impl Ticks {
    pub fn model(node: &Node) -> Model {
        (node.vendor_id, node.device_id)
    }

    pub fn of(&self, node: &Node) -> Option<u8> {
        self.0.get(&Self::model(node)).copied()
    }
}
