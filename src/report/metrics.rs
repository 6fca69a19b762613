//! A snapshot in Prometheus's text format 0.0.4, produced a piece at a time so that no scrape holds it all.

mod exporter;
mod own;
mod physical;
#[cfg(test)]
mod tests;

use std::{
    fmt::{self, Display, Write},
    sync::{Arc, LazyLock},
};

use jiff::Timestamp;

use crate::{
    fabric::{Node, NodeIndex, Observation, Port, PortIndex, Reading, Topology},
    health::{Finding, Snapshot},
    wire::{Counter, Guid, counter::OCTETS_PER_WORD},
};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// Large enough to make a write worth its system call.
const PIECE_BYTES: usize = 32 << 10;

static FAMILIES: LazyLock<Vec<Family>> =
    LazyLock::new(|| own::families().into_iter().chain(physical::families()).chain(exporter::families()).collect());

/// Yields the text in pieces of whole lines.
pub struct Exposition {
    scrape: Scrape,
    family: usize,
    /// The next node or finding of that family.
    item: usize,
    /// Whether the family's HELP and TYPE are out; one with no sample gets neither.
    announced: bool,
}

impl Exposition {
    pub fn new(snapshot: Arc<Snapshot>, now: Timestamp) -> Self {
        Self { scrape: Scrape { snapshot, now }, family: 0, item: 0, announced: false }
    }
}

impl Iterator for Exposition {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let mut text = String::with_capacity(2 * PIECE_BYTES);
        while text.len() < PIECE_BYTES
            && let Some(family) = FAMILIES.get(self.family)
        {
            let mut out = Samples { text: &mut text, family, announced: &mut self.announced };
            if family.source.write(&self.scrape, self.item, &mut out) {
                self.item += 1;
            } else {
                self.family += 1;
                self.item = 0;
                self.announced = false;
            }
        }
        Some(text).filter(|text| !text.is_empty())
    }
}

struct Scrape {
    snapshot: Arc<Snapshot>,
    now: Timestamp,
}

/// A counter if its name ends in `_total`, else a gauge.
struct Family {
    name: String,
    help: String,
    source: Source,
}

type Writer<T> = Box<dyn Fn(&T, &mut Samples) + Send + Sync>;
type DeviceWriter = Box<dyn Fn(&Device, &mut Samples) + Send + Sync>;

enum Source {
    Once(Writer<Scrape>),
    EachFinding(fn(&Topology, &Finding, &mut Samples)),
    /// With a class, only its devices.
    EachDevice(Option<Class>, DeviceWriter),
}

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Class {
    Switch,
    /// Adapters and routers.
    Hca,
}

/// What the `guid` label stands for: a switch, or one port of any other node.
struct Device<'a> {
    snapshot: &'a Snapshot,
    node: &'a Node,
    /// The port that holds its GUID and LID.
    address: PortIndex,
    guid: String,
}

struct Samples<'a> {
    text: &'a mut String,
    family: &'a Family,
    announced: &'a mut bool,
}

impl Family {
    fn once(name: &str, help: &str, write: impl Fn(&Scrape, &mut Samples) + Send + Sync + 'static) -> Self {
        Self { name: name.into(), help: help.into(), source: Source::Once(Box::new(write)) }
    }

    fn of_devices(
        name: &str,
        help: &str,
        class: Option<Class>,
        write: impl Fn(&Device, &mut Samples) + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), help: help.into(), source: Source::EachDevice(class, Box::new(write)) }
    }

    /// Labelled `guid` and `port`, for each port that has a value.
    fn of_ports<V: Display>(
        name: &str,
        help: &str,
        class: Option<Class>,
        value: impl Fn(&Snapshot, &Port, &Reading) -> Option<V> + Send + Sync + 'static,
    ) -> Self {
        Self::of_devices(name, help, class, move |device, out| {
            for (port, reading) in device.ports() {
                if let Some(value) = value(device.snapshot, port, reading) {
                    out.add(&[("guid", &device.guid), ("port", &port.number)], value);
                }
            }
        })
    }

    fn of_counter(prefix: &str, class: Option<Class>, counter: Counter) -> Self {
        let (scale, help) = match counter {
            Counter::PortXmitData | Counter::PortRcvData => (OCTETS_PER_WORD, format!("{counter}, in bytes.")),
            _ => (1, format!("{counter}: {}.", counter.meaning())),
        };
        Self::of_ports(&format!("{prefix}_port_{}_total", counter.metric()), &help, class, move |_, _, reading| {
            Some(u128::from(reading.current(counter)?) * u128::from(scale))
        })
    }
}

impl Source {
    /// Writes the samples of one item; false if `item` is past the last.
    fn write(&self, scrape: &Scrape, item: usize, out: &mut Samples) -> bool {
        let snapshot = &*scrape.snapshot;
        match self {
            Self::Once(write) if item == 0 => write(scrape, out),
            // Until a sweep has ended, the topology may be partial.
            _ if snapshot.sweep.is_none() => return false,
            Self::EachFinding(write) if item < snapshot.findings.len() => {
                write(&snapshot.topology, &snapshot.findings[item], out);
            }
            Self::EachDevice(class, write) if item < snapshot.topology.node_count() => {
                Device::all_of(snapshot, NodeIndex(item as u32), *class).for_each(|device| write(&device, out));
            }
            _ => return false,
        }
        true
    }
}

impl Class {
    const BOTH: [Self; 2] = [Self::Switch, Self::Hca];

    fn name(self) -> &'static str {
        self.into()
    }
}

impl<'a> Device<'a> {
    fn all_of(snapshot: &'a Snapshot, index: NodeIndex, class: Option<Class>) -> impl Iterator<Item = Self> {
        let topology = &snapshot.topology;
        let node = &topology[index];
        let wanted = class.is_none_or(|class| (class == Class::Switch) == node.is_switch());
        let addresses = node.slots().take(if node.is_switch() { 1 } else { usize::MAX });
        addresses
            // Of two that claim one GUID only one is exported, since a repeated series fails the scrape.
            .filter(move |&address| wanted && topology.port_with_guid(topology[address].guid) == Some(address))
            .map(move |address| Self { snapshot, node, address, guid: topology[address].guid.to_string() })
            .filter(|device| device.ports().next().is_some())
    }

    /// Those that have counters and are in scope. The planes of an XDR port share its GUID.
    fn ports(&self) -> impl Iterator<Item = (&'a Port, &'a Reading)> {
        let Snapshot { observed: Observation { topology, readings, .. }, scope, .. } = self.snapshot;
        self.node
            .slots()
            .filter(move |&port| self.node.is_switch() || topology[port].guid == topology[self.address].guid)
            .filter(move |&port| topology.has_counters(port) && scope.as_ref().is_none_or(|scope| scope.contains(port)))
            .map(move |port| (&topology[port], &readings[port]))
    }
}

/// The `guid` label of a port's series.
fn label_guid(topology: &Topology, port: PortIndex) -> Guid {
    topology[topology.addressed_port(port)].guid
}

impl Samples<'_> {
    fn add(&mut self, labels: &[(&str, &dyn Display)], value: impl Display) {
        self.write(labels, &value).expect("a String takes any text");
    }

    fn write(&mut self, labels: &[(&str, &dyn Display)], value: &dyn Display) -> fmt::Result {
        let Family { name, help, .. } = self.family;
        if !std::mem::replace(self.announced, true) {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
        }
        self.text.push_str(name);
        for (position, (label, content)) in labels.iter().enumerate() {
            self.text.extend([if position == 0 { "{" } else { "," }, label, "=\""]);
            let start = self.text.len();
            write!(self.text, "{content}")?;
            if self.text[start..].bytes().any(|byte| matches!(byte, b'\\' | b'"' | b'\n')) {
                let raw = self.text.split_off(start);
                self.text.push_str(&raw.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
            }
            self.text.push_str(if position + 1 == labels.len() { "\"}" } else { "\"" });
        }
        writeln!(self.text, " {value}")
    }
}
