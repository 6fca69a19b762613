//! `check --local` on hosts that ibsim cannot be: many ports, bridges, virtual functions, and no umad at all.

use std::{fs, os::unix::fs::symlink, time::Duration};

use fabrictop::{
    engine,
    fabric::{Severity, plan::PlannedRate},
    health::{OwnHost, Thresholds},
    sim::{Builder, Fault, Simulator},
    transport::{Clock, Host, PortChoice},
    wire::Counter,
    workers::{
        diagnosis::Diagnosis,
        memory::{Memory, Sources},
        own_host::{self, Look, OwnPort},
    },
};
use jiff::Timestamp;
use tempfile::TempDir;

const HEALTHY: [&str; 0] = [];

/// A made-up sysfs tree with no umad device, and the memory of its checks, which run ten minutes apart.
struct Machine {
    root: TempDir,
    host: OwnHost,
    now: Timestamp,
}

impl Machine {
    fn with_adapters(count: u8) -> Self {
        let host = OwnHost { name: "gpu01".into(), ..OwnHost::default() };
        let machine = Self { root: TempDir::new().unwrap(), host, now: "2026-12-25T10:00:00Z".parse().unwrap() };
        (0..count).for_each(|number| machine.add(&format!("mlx5_{number}"), number + 1));
        machine
    }

    fn write(&self, adapter: &str, file: &str, text: &str) {
        let path = self.root.path().join("sys/class/infiniband").join(adapter).join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }

    fn add(&self, adapter: &str, serial: u8) {
        self.write(adapter, "node_guid", &format!("0002:c903:0000:{serial:04x}"));
        self.write(adapter, "device/vpd", "ConnectX-7");
        self.write(adapter, "ports/1/gids/0", &format!("fe80:0000:0000:0000:0002:c903:0000:{serial:04x}"));
        self.write(adapter, "ports/1/rate", "400 Gb/sec (4X NDR)");
        self.set_up(adapter, true);
        for counter in ["symbol_error", "link_downed", "port_xmit_data"] {
            self.count(adapter, counter, 0);
        }
    }

    fn remove(&self, adapter: &str) {
        fs::remove_dir_all(self.root.path().join("sys/class/infiniband").join(adapter)).unwrap();
    }

    fn set_up(&self, adapter: &str, is_up: bool) {
        self.write(adapter, "ports/1/state", if is_up { "4: ACTIVE" } else { "1: DOWN" });
        self.write(adapter, "ports/1/phys_state", if is_up { "5: LinkUp" } else { "2: Polling" });
    }

    fn count(&self, adapter: &str, counter: &str, total: u64) {
        self.write(adapter, &format!("ports/1/counters/{counter}"), &total.to_string());
    }

    fn look_through(&mut self, ports: impl FnOnce(&Clock) -> Vec<OwnPort>) -> Look {
        self.now += Duration::from_mins(10);
        let clock = Clock::starting_at(self.now);
        let sources =
            Sources { folder: Some(self.root.path().join("memory")), of_own_host: true, ..Sources::default() };
        let memory = Memory::open(sources, &clock).unwrap();
        let diagnosis = Diagnosis::new(Thresholds::default(), None).unwrap();
        let settings = engine::Settings::default();
        let look =
            own_host::look(self.host.clone(), ports(&clock), &settings, diagnosis, Some(memory), &clock).unwrap();
        assert!(look.warnings.is_empty(), "{:?}", look.warnings);
        look
    }

    fn look(&mut self) -> Look {
        let host = Host::read(self.root.path());
        let ports = PortChoice::default().own_ports(&host).unwrap();
        self.look_through(|_| ports.into_iter().map(|port| OwnPort::real(port, || host.open(port))).collect())
    }

    fn faults(&mut self) -> Vec<String> {
        faults(&self.look())
    }
}

/// What would give status 1, without the times.
fn faults(look: &Look) -> Vec<String> {
    let faults = look.snapshot.findings.iter().filter(|finding| finding.severity >= Severity::Warning);
    faults.map(|finding| finding.text.split(" between ").next().unwrap().to_owned()).collect()
}

#[test]
fn a_down_port_counts_only_if_it_was_up_or_too_few_are() {
    let mut machine = Machine::with_adapters(9);
    machine.set_up("mlx5_8", false);
    assert_eq!(machine.faults(), HEALTHY);
    machine.set_up("mlx5_3", false);
    assert_eq!(machine.faults(), ["gpu01 mlx5_3: link down (polling)"]);
    assert_eq!(machine.faults(), HEALTHY);
    machine.host.expected_ports = Some(8);
    assert_eq!(machine.faults(), ["gpu01: 7 active InfiniBand ports, not 8"]);
    machine.set_up("mlx5_3", true);
    machine.add("mlx5_0", 77);
    assert_eq!(machine.faults(), HEALTHY, "an adapter that was replaced is not gone");
    machine.host.expected_ports = None;
    machine.remove("mlx5_5");
    assert_eq!(machine.faults(), ["gpu01 mlx5_5: the port is gone"]);
}

#[test]
fn bridges_virtual_functions_ethernet_and_the_second_half_of_a_planarized_port_never_count() {
    let mut machine = Machine::with_adapters(4);
    machine.write("mlx5_1", "device/vpd", "SMDL=SW_MNG");
    machine.write("mlx5_2", "ports/1/link_layer", "Ethernet");
    symlink("../0000:01:00.0", machine.root.path().join("sys/class/infiniband/mlx5_3/device/physfn")).unwrap();
    machine.write("mlx5_0", "ports/1/has_smi", "0");
    machine.add("smi0", 1);
    let look = machine.look();
    assert_eq!(look.snapshot.origin.device.as_str(), "mlx5_0/1");
    assert!(look.notes[0].starts_with("Only our end of mlx5_0/1 was judged: "), "{:?}", look.notes);
    ["mlx5_1", "mlx5_2", "mlx5_3"].into_iter().for_each(|adapter| machine.set_up(adapter, false));
    assert_eq!(machine.faults(), HEALTHY);
}

#[test]
fn sysfs_alone_shows_errors_and_drops_but_those_across_a_reboot_are_excused() {
    let mut machine = Machine::with_adapters(3);
    machine.count("mlx5_0", "symbol_error", 65535);
    assert_eq!(machine.faults(), HEALTHY);
    machine.host.booted = Some(machine.now + Duration::from_mins(5));
    machine.count("mlx5_1", "link_downed", 9);
    machine.count("mlx5_1", "symbol_error", 4000);
    assert_eq!(machine.faults(), HEALTHY);
    machine.count("mlx5_1", "link_downed", 12);
    machine.count("mlx5_2", "symbol_error", 500);
    assert_eq!(machine.faults(), ["gpu01 mlx5_2: 500 symbol errors", "gpu01 mlx5_1: went down 3 times"]);
    machine.look();
    assert_eq!(machine.faults(), HEALTHY, "after the quiet time");
}

#[test]
fn a_slower_port_is_a_fault_unless_enough_others_have_the_expected_rate() {
    let mut machine = Machine::with_adapters(3);
    machine.look();
    machine.write("mlx5_2", "ports/1/rate", "200 Gb/sec (4X HDR)");
    let slow = ["gpu01 mlx5_2: runs at 4xHDR, not 4xNDR"];
    assert_eq!(machine.faults(), slow);
    machine.host.expected_rate = PlannedRate::parse("4xNDR");
    assert_eq!(machine.faults(), slow);
    machine.host.expected_ports = Some(3);
    assert_eq!(machine.faults(), slow);
    machine.host.expected_ports = Some(2);
    assert_eq!(machine.faults(), HEALTHY);
}

#[test]
fn eight_ports_on_four_leaves_are_each_read_at_both_ends() {
    let mut machine = Machine::with_adapters(0);
    // A simulator looks from its first cabled adapter, so each has the same nodes and one of the cables.
    let rail = |rail: u8, errors: u64, clock: &Clock| {
        let mut fabric = Builder::default();
        let leaves = [0, 1, 2, 3].map(|leaf| fabric.switch(&format!("leaf{leaf}"), 8));
        let adapters: Vec<_> = (0..8).map(|number| fabric.adapter(&format!("gpu01 mlx5_{number}"))).collect();
        fabric.cable((leaves[usize::from(rail / 2)], rail % 2 + 1), (adapters[usize::from(rail)], 1));
        let simulator = Simulator::new(&fabric.topology, clock.clone());
        let (port, counter) = (format!("leaf{}/{}", rail / 2, rail % 2 + 1), Counter::SymbolErrorCounter);
        simulator.control().inject(Fault::Add { port, counter, amount: errors, copies: Default::default() }).unwrap();
        OwnPort::simulated(Box::new(simulator))
    };
    let rails =
        |errors| move |clock: &Clock| (0..8).map(|it| rail(it, if it == 5 { errors } else { 0 }, clock)).collect();
    let look = machine.look_through(rails(0));
    assert_eq!((look.snapshot.topology.links().count(), faults(&look), look.notes), (8, vec![], vec![]));
    assert_eq!(faults(&machine.look_through(rails(500))), ["leaf2/2 ↔ gpu01 sim0: 500 symbol errors"]);
}
