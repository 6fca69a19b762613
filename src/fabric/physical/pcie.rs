//! The PCIe links between an adapter and its host's processor.

use serde::{Deserialize, Serialize};

use crate::{fabric::Text, wire::vendor::PcieLink};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pcie {
    /// The adapter's own.
    pub link: PcieLink,
    /// The link above each bridge on the way, with that bridge's PCI address. Only the host knows these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bridges: Vec<(Text, PcieLink)>,
}
