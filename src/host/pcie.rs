//! Reads an adapter's PCIe links from sysfs, up through the bridges.

use std::{fs, path::Path};

use crate::{
    fabric::{Text, physical::Pcie},
    wire::vendor::{PcieLink, PcieRate},
};

/// GT/s of each generation, from the first.
const SPEEDS: [f32; 7] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0];

/// `adapter` is its folder in `/sys/class/infiniband`. A virtual function has no link of its own.
pub fn read(adapter: &Path) -> Option<Pcie> {
    let device = adapter.join("device").canonicalize().ok()?;
    if device.join("physfn").is_symlink() {
        return None;
    }
    let mut pcie = Pcie { link: link_above(&device)?, bridges: Vec::new() };
    // A bridge is two folders: the port that faces us, in the port that faces the processor. No link joins the two.
    for bridge in device.ancestors().step_by(2).skip(1) {
        let (Some(address), Some(link)) = (bridge.file_name(), link_above(bridge)) else { break };
        pcie.bridges.push((Text::from(address.to_string_lossy().into_owned()), link));
    }
    Some(pcie)
}

fn link_above(device: &Path) -> Option<PcieLink> {
    let slot = rate(device.parent()?, "max");
    Some(PcieLink {
        active: rate(device, "current")?,
        card: rate(device, "max")?,
        slot_generation: slot.map(|slot| slot.generation),
        slot_lanes: slot.map(|slot| slot.lanes),
        lacks_power: false,
    })
}

/// A speed reads `8 GT/s` on old kernels, `32.0 GT/s PCIe` on new ones, or `Unknown`.
fn rate(device: &Path, which: &str) -> Option<PcieRate> {
    let text = |what: &str| fs::read_to_string(device.join(format!("{which}_link_{what}"))).ok();
    let speed: f32 = text("speed")?.split_whitespace().next()?.parse().ok()?;
    let generation = SPEEDS.iter().position(|&known| known == speed)? as u8 + 1;
    PcieRate::new(generation, text("width")?.trim().parse().ok()?)
}
