//! The metrics of the physical layer. Each has a sample only where the value has been read.

use super::{Class, Device, Family, Samples};
use crate::{
    fabric::{
        Direction,
        physical::{self, Module, PhysicalPort},
    },
    wire::{
        CounterSet,
        vendor::{ErrorRates, Fans},
    },
};

pub(super) fn families() -> Vec<Family> {
    let mut families = vec![
        Family::of_devices("fabrictop_firmware_info", "A device's firmware and the type of its board.", None, firmware),
        Family::of_devices(
            "fabrictop_switch_fans_failing",
            "Fan tachometers that read too slow or too fast.",
            Some(Class::Switch),
            fans,
        ),
        of_ports("module_info", "The module in a port.", module_info),
        of_ports("module_temperature_celsius", "The module's temperature.", |labels, port, out| {
            port.module.iter().filter_map(|module| module.celsius).for_each(|celsius| out.add(labels, celsius));
        }),
        of_ports("module_read_timestamp_seconds", "Unix time at which the module was read.", |labels, port, out| {
            port.module.iter().for_each(|module| out.add(labels, module.read.as_second()));
        }),
        of_ports("module_receive_power_dbm", "The light that a lane receives.", |labels, port, out| {
            port.module.iter().for_each(|module| light(labels, module, Direction::Receive, out));
        }),
        of_ports("module_transmit_power_dbm", "The light that a lane sends.", |labels, port, out| {
            port.module.iter().for_each(|module| light(labels, module, Direction::Transmit, out));
        }),
        of_ports("port_bit_error_ratio", "Errors a bit since the device's last clear.", bit_errors),
        of_ports("port_diagnosis_info", "The fault that the firmware names.", |labels, port, out| {
            if let Some(said) = port.diagnosis.as_ref().filter(|said| said.is_complaint) {
                out.add(&[labels, &[("message", &said.message)]].concat(), 1);
            }
        }),
        of_ports("port_last_down_info", "Why the link last went down.", |labels, port, out| {
            if let Some(last) = &port.last_down {
                out.add(&[labels, &[("reason", &last.reason)]].concat(), 1);
            }
        }),
    ];
    families.extend(CounterSet::FEC.iter().map(|counter| Family::of_counter("fabrictop", None, counter)));
    for class in Class::BOTH {
        families.push(of_node(class, "temperature_celsius", "The chip's temperature.", |device, _| {
            Some(device.temperature.as_ref()?.celsius.into())
        }));
        families.push(of_node(class, "uptime_seconds", "The time since the firmware started.", |device, now| {
            Some(now.duration_since(device.firmware.as_ref()?.started()?).as_secs() as f64)
        }));
    }
    families
}

type Labels<'a> = [(&'a str, &'a dyn std::fmt::Display)];

fn read<'a>(device: &Device<'a>) -> Option<&'a physical::Device> {
    if device.node.lost.is_some() { None } else { device.snapshot.physical.device(device.node.guid) }
}

/// Under the exporter's prefix, since it has these two for switches.
fn of_node(
    class: Class,
    name: &str,
    help: &str,
    value: fn(&physical::Device, jiff::Timestamp) -> Option<f64>,
) -> Family {
    Family::of_devices(&format!("infiniband_{}_{name}", class.name()), help, Some(class), move |device, out| {
        if let Some(value) = read(device).and_then(|read| value(read, device.snapshot.taken.wall)) {
            out.add(&[("guid", &device.guid)], value);
        }
    })
}

fn of_ports(name: &str, help: &str, write: fn(&Labels, &PhysicalPort, &mut Samples)) -> Family {
    Family::of_devices(&format!("fabrictop_{name}"), help, None, move |device, out| {
        let Some(read) = read(device) else { return };
        for (port, _) in device.ports() {
            if let Some(physical) = read.ports.get(&port.number) {
                write(&[("guid", &device.guid), ("port", &port.number)], physical, out);
            }
        }
    })
}

fn firmware(device: &Device, out: &mut Samples) {
    if let Some(firmware) = read(device).and_then(|read| read.firmware.as_ref()) {
        out.add(&[("guid", &device.guid), ("psid", &firmware.psid), ("version", &firmware.version)], 1);
    }
}

fn fans(device: &Device, out: &mut Samples) {
    if let Some(fans) = read(device).and_then(|read| read.fans.as_ref()) {
        out.add(&[("guid", &device.guid)], Fans::numbers(fans.too_slow | fans.too_fast).count());
    }
}

fn module_info(labels: &Labels, port: &PhysicalPort, out: &mut Samples) {
    if let Some(module) = &port.module {
        let named: &Labels =
            &[("kind", &module.kind), ("vendor", &module.vendor), ("part", &module.part), ("serial", &module.serial)];
        out.add(&[labels, named].concat(), 1);
    }
}

fn light(labels: &Labels, module: &Module, direction: Direction, out: &mut Samples) {
    for (lane, dbm) in module.judged_lanes(direction) {
        out.add(&[labels, &[("lane", &lane.number)]].concat(), dbm);
    }
}

fn bit_errors(labels: &Labels, port: &PhysicalPort, out: &mut Samples) {
    let ErrorRates { raw, effective, symbol } = port.bit_errors.as_ref().map(|errors| errors.rates).unwrap_or_default();
    for (kind, rate) in [("raw", raw), ("effective", effective), ("symbol", symbol)] {
        if let Some(rate) = rate {
            out.add(&[labels, &[("kind", &kind)]].concat(), format_args!("{rate:e}"));
        }
    }
}
