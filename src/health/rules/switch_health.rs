//! A switch that is too hot, or whose fans are out of range.

use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::physical::Device,
    health::{FindingKind, wording::Wording},
    wire::vendor::Fans,
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let candidate = |(&guid, device): (_, &std::sync::Arc<Device>)| {
        let node =
            topology.node_index(guid).filter(|&node| topology[node].is_switch() && topology[node].lost.is_none())?;
        let troubles = troubles(device);
        if troubles.is_empty() {
            return None;
        }
        let weight = troubles.len() as f64;
        let describe = move |facts: &Facts| {
            let advice = "Check its fans, its air intake and the room's cooling. A switch that overheats shuts down.";
            Wording::at(facts.node(node), troubles.join("; "), advice)
        };
        Some(Candidate { weight, ..Candidate::node(FindingKind::SwitchHealth, guid, describe) })
    };
    facts.snapshot.physical.devices.iter().filter_map(candidate).collect()
}

fn troubles(device: &Device) -> Vec<String> {
    let mut troubles = Vec::new();
    if let Some(chip) = &device.temperature
        && let Some(limit) = chip.limit.filter(|&limit| chip.celsius > limit)
    {
        troubles.push(format!("the chip is at {:.0} °C, above its limit of {limit:.0}", chip.celsius));
    }
    if let Some(fans) = &device.fans {
        for (mask, how) in [(fans.too_slow, "slow"), (fans.too_fast, "fast")] {
            troubles.extend(Fans::numbers(mask).map(|number| format!("fan tachometer {number} reads too {how}")));
        }
    }
    troubles
}
