//! The light that each lane had when it was first read, handed from run to run so that a slow fade shows.

use rustc_hash::FxHashMap;

use super::Physical;
use crate::{
    fabric::{PortId, Readings, Text, Topology},
    wire::Counter,
};

pub type FirstLights = FxHashMap<PortId, FirstLight>;

/// It holds while the same module is in the port and its link has not dropped, since the fibre may be changed then.
#[derive(Clone, Debug, PartialEq)]
pub struct FirstLight {
    pub serial: Text,
    /// The port's LinkDownedCounter.
    pub drops: u64,
    /// Each lane's number, and what it sent and received in dBm.
    pub lanes: Vec<(u8, [Option<f32>; 2])>,
}

impl FirstLight {
    /// `None` until both the port's module and its counters have been read.
    fn of(port: PortId, physical: &Physical, topology: &Topology, readings: &Readings) -> Option<Self> {
        let module = physical.port(port)?.module.as_ref()?;
        let drops = readings[topology.port_index(port)?].current(Counter::LinkDownedCounter)?;
        let lanes = module.lanes.iter().map(|lane| (lane.number, lane.first_light)).collect();
        Some(Self { serial: module.serial.clone(), drops, lanes })
    }
}

impl Physical {
    pub fn first_lights(&self, topology: &Topology, readings: &Readings) -> FirstLights {
        let mut lights = FirstLights::default();
        for (&guid, device) in &self.devices {
            for &port in device.ports.keys() {
                let id = PortId { guid, port };
                if let Some(light) = FirstLight::of(id, self, topology, readings).filter(|it| !it.lanes.is_empty()) {
                    lights.insert(id, light);
                }
            }
        }
        lights
    }

    /// Takes out of `earlier` the ports that have been read, and gives those whose light still holds.
    pub fn take_first_lights(
        &self,
        earlier: &mut FirstLights,
        topology: &Topology,
        readings: &Readings,
    ) -> FirstLights {
        let mut holding = FirstLights::default();
        earlier.retain(|&id, then| {
            let Some(now) = FirstLight::of(id, self, topology, readings) else { return true };
            // Someone's reset lowers the count of drops, and changes no fibre.
            if now.serial == then.serial && (now.drops == then.drops || now.drops == 0) {
                holding.insert(id, then.clone());
            }
            false
        });
        holding
    }

    pub fn set_first_light(&mut self, port: PortId, first: &FirstLight) {
        let Some(module) = &mut self.port_mut(port).module else { return };
        for lane in &mut module.value.lanes {
            if let Some((_, light)) = first.lanes.iter().find(|(number, _)| *number == lane.number) {
                lane.first_light = [0, 1].map(|direction| light[direction].or(lane.first_light[direction]));
            }
        }
    }
}
