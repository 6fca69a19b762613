//! The `infiniband_` metrics, with the names, labels and units of treydock/infiniband_exporter.

use super::{Class, Device, DeviceWriter, Family, Samples, Scrape, label_guid};
use crate::{
    fabric::{NodeIndex, Port, ReadStatus, SweepSummary},
    wire::{CounterSet, link::NodeKind},
};

/// The name of each kind of failure, the reading that it stands for, and what that means.
const FAILURES: [(&str, ReadStatus, &str); 2] =
    [("timeout", ReadStatus::Unanswered, "did not answer"), ("error", ReadStatus::Unrouted, "has no LID or no route")];

pub(super) fn families() -> Vec<Family> {
    let mut families = vec![
        of_sweep("collector_duration_seconds", "How long the latest sweep took.", |sweep| sweep.duration.as_secs_f64()),
        of_sweep("last_execution", "Unix time at which the latest sweep ended.", |sweep| {
            sweep.ended.wall.as_second() as f64
        }),
    ];
    families.extend(FAILURES.map(|(failure, status, meaning)| {
        let help = format!("Devices with a port that {meaning}.");
        Family::once(&format!("infiniband_exporter_collect_{failure}s"), &help, move |scrape, out| {
            count_failures(scrape, status, out);
        })
    }));
    families.extend(Class::BOTH.into_iter().flat_map(of_class));
    families
}

fn of_sweep(name: &str, help: &str, value: fn(&SweepSummary) -> f64) -> Family {
    Family::once(&format!("infiniband_exporter_{name}"), help, move |scrape, out| {
        if let Some(sweep) = &scrape.snapshot.sweep {
            Class::BOTH.iter().for_each(|class| out.add(&[("collector", &class.name())], value(sweep)));
        }
    })
}

fn count_failures(Scrape { snapshot, .. }: &Scrape, status: ReadStatus, out: &mut Samples) {
    if snapshot.sweep.is_none() {
        return;
    }
    for class in Class::BOTH {
        let nodes = (0..snapshot.topology.node_count() as u32).map(NodeIndex);
        let devices = nodes.flat_map(|node| Device::all_of(snapshot, node, Some(class)));
        out.add(&[("collector", &class.name())], devices.filter(|device| has_reading(device, status)).count());
    }
}

fn has_reading(device: &Device, status: ReadStatus) -> bool {
    device.ports().any(|(port, reading)| port.is_up() && reading.status == status)
}

fn of_class(class: Class) -> Vec<Family> {
    let prefix = format!("infiniband_{}", class.name());
    let family = |name: &str, help: &str, write: DeviceWriter| {
        Family::of_devices(&format!("{prefix}_{name}"), help, Some(class), move |device, out| {
            if device.node.lost.is_none() {
                write(device, out);
            }
        })
    };
    let mut families = vec![
        family("info", "A device's name and LID.", Box::new(move |device, out| info(class, device, out))),
        family("uplink_info", "The far end of a port.", Box::new(move |device, out| uplinks(class, device, out))),
    ];
    families.extend(FAILURES.map(|(failure, status, meaning)| {
        let write = move |device: &Device, out: &mut Samples| {
            out.add(&[("collector", &class.name()), ("guid", &device.guid)], u8::from(has_reading(device, status)));
        };
        family(&format!("collect_{failure}"), &format!("1 if a port of the device {meaning}."), Box::new(write))
    }));
    families.push(rate(class, "rate", "The data rate of a link.", |port| Some(port.link.capacity()?.0)));
    families.push(rate(class, "raw_rate", "The signalling rate of a link.", |port| {
        Some(f64::from(port.link.width?.lanes()) * port.link.speed?.signalling_gbps() * 1e9 / 8.0)
    }));
    let counters = CounterSet::ERRORS | CounterSet::PRESSURE | CounterSet::TRAFFIC | CounterSet::RECEIVE_DETAILS;
    families.extend(counters.iter().map(|counter| Family::of_counter(&prefix, Some(class), counter)));
    families
}

fn info(class: Class, device: &Device, out: &mut Samples) {
    let lid = device.snapshot.topology[device.address].lid;
    out.add(&[("guid", &device.guid), ("lid", &lid), (class.name(), &device.node.name.trim())], 1);
}

fn uplinks(class: Class, device: &Device, out: &mut Samples) {
    let topology = &device.snapshot.topology;
    for (port, peer) in device.ports().filter_map(|(port, _)| Some((port, port.peer?))) {
        let far = topology.node_of(peer);
        let kind = match far.kind {
            NodeKind::Ca => "CA",
            NodeKind::Switch => "SW",
            NodeKind::Router => "RT",
        };
        out.add(
            &[
                ("guid", &device.guid),
                ("port", &port.number),
                (class.name(), &device.node.name.trim()),
                ("uplink", &far.name.trim()),
                ("uplink_guid", &label_guid(topology, peer)),
                ("uplink_lid", &topology[topology.addressed_port(peer)].lid),
                ("uplink_port", &topology[peer].number),
                ("uplink_type", &kind),
            ],
            1,
        );
    }
}

/// A switch has a rate for each port, and an adapter's port is a device of its own.
fn rate(class: Class, name: &str, help: &str, bytes_per_second: fn(&Port) -> Option<f64>) -> Family {
    let while_up = move |port: &Port| if port.is_up() { bytes_per_second(port) } else { None };
    match class {
        Class::Switch => {
            let name = format!("infiniband_switch_port_{name}_bytes_per_second");
            Family::of_ports(&name, help, Some(class), move |_, port, _| while_up(port))
        }
        Class::Hca => {
            let name = format!("infiniband_hca_{name}_bytes_per_second");
            Family::of_devices(&name, help, Some(class), move |device, out| {
                if let Some(rate) = while_up(&device.snapshot.topology[device.address]) {
                    out.add(&[("guid", &device.guid)], rate);
                }
            })
        }
    }
}
