//! The physical layer is too large to store whole whenever it changes, so a frame holds the devices and ports that did.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    fabric::physical::{Device, Extent, Physical},
    wire::Guid,
};

/// Stored as JSON. In a full frame it is the change from nothing.
#[derive(Serialize, Deserialize)]
pub struct PhysicalChange {
    extent: Extent,
    /// Each with only those of its ports that changed.
    devices: Vec<(Guid, Device)>,
    forgotten: Vec<Guid>,
}

impl PhysicalChange {
    pub fn between(earlier: &Physical, now: &Physical) -> Option<Self> {
        let mut devices = Vec::new();
        for (&guid, device) in &now.devices {
            let before = earlier.devices.get(&guid);
            if before.is_none_or(|before| !Arc::ptr_eq(before, device)) {
                let mut changed = Device::clone(device);
                let old_port = |number: &_| before.and_then(|before| before.ports.get(number));
                changed.ports.retain(|number, port| old_port(number).is_none_or(|old| !Arc::ptr_eq(old, port)));
                devices.push((guid, changed));
            }
        }
        let forgotten: Vec<_> =
            earlier.devices.keys().copied().filter(|guid| !now.devices.contains_key(guid)).collect();
        let is_change = now.extent != earlier.extent || !devices.is_empty() || !forgotten.is_empty();
        is_change.then_some(Self { extent: now.extent, devices, forgotten })
    }

    pub fn apply(self, physical: &mut Physical) {
        physical.extent = self.extent;
        physical.revision += 1;
        for guid in self.forgotten {
            physical.devices.remove(&guid);
        }
        for (guid, changed) in self.devices {
            let device = physical.device_mut(guid);
            let mut ports = std::mem::take(&mut device.ports);
            ports.extend(changed.ports);
            *device = Device { ports, ..changed };
        }
    }
}
