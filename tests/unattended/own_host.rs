//! `check --local` on hosts that ibsim cannot be: many ports, bridges, virtual functions, and no umad at all.

use std::{fs, os::unix::fs::symlink, sync::Arc, time::Duration};

use fabrictop::{
    sim::{Builder, Control, Fault, Simulator},
    wire::Counter,
    workers::{Fabric, OpenPort},
};

use crate::rig::{Ran, Rig};

const HEALTHY: [&str; 0] = [];

/// A made-up sysfs tree with no umad device, and the memory of its checks, which run ten minutes apart.
struct Machine {
    rig: Rig,
    flags: &'static str,
}

impl Machine {
    fn with_adapters(count: u8) -> Self {
        let mut rig = Rig::new();
        rig.machine.name = "gpu01".into();
        rig.fabric = Fabric::Umad;
        let machine = Self { rig, flags: "" };
        (0..count).for_each(|number| machine.add(&format!("mlx5_{number}"), number + 1));
        machine
    }

    fn write(&self, adapter: &str, file: &str, text: &str) {
        let path = self.rig.file("sys/class/infiniband").join(adapter).join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }

    fn add(&self, adapter: &str, serial: u8) {
        self.write(adapter, "node_guid", &format!("0002:c903:0000:{serial:04x}"));
        self.write(adapter, "device/vpd", "ConnectX-7");
        self.write(adapter, "ports/1/gids/0", &format!("fe80:0000:0000:0000:0002:c903:0000:{serial:04x}"));
        self.write(adapter, "ports/1/rate", "400 Gb/sec (4X NDR)");
        self.write(adapter, "ports/1/link_layer", "InfiniBand");
        self.set_up(adapter, true);
        for counter in ["symbol_error", "link_downed", "port_xmit_data"] {
            self.count(adapter, counter, 0);
        }
    }

    fn remove(&self, adapter: &str) {
        fs::remove_dir_all(self.rig.file("sys/class/infiniband").join(adapter)).unwrap();
    }

    fn set_up(&self, adapter: &str, is_up: bool) {
        self.write(adapter, "ports/1/state", if is_up { "4: ACTIVE" } else { "1: DOWN" });
        self.write(adapter, "ports/1/phys_state", if is_up { "5: LinkUp" } else { "2: Polling" });
    }

    fn count(&self, adapter: &str, counter: &str, total: u64) {
        self.write(adapter, &format!("ports/1/counters/{counter}"), &total.to_string());
    }

    fn check(&self) -> Ran {
        self.rig.wait("10m");
        self.rig.run(&format!("check --local --json {}", self.flags))
    }

    /// What gives status 1, without the times.
    fn faults(&self) -> Vec<String> {
        let ran = self.check();
        let faults = ran.faults();
        assert_eq!(ran.gives(u8::from(!faults.is_empty())).stderr, "");
        faults.iter().map(|text| text.split(" between ").next().unwrap().to_owned()).collect()
    }
}

#[test]
fn a_down_port_counts_only_if_it_was_up_or_too_few_are() {
    let mut machine = Machine::with_adapters(9);
    machine.set_up("mlx5_8", false);
    assert_eq!(machine.faults(), HEALTHY);
    machine.set_up("mlx5_3", false);
    for _ in 0..3 {
        assert_eq!(machine.faults(), ["gpu01 mlx5_3: link down (polling)"]);
    }
    machine.set_up("mlx5_3", true);
    assert_eq!(machine.faults(), HEALTHY);
    machine.set_up("mlx5_3", false);
    assert_eq!(machine.faults().len(), 1);
    machine.flags = "--expect-ports 8";
    assert_eq!(
        machine.faults(),
        ["gpu01: 7 active InfiniBand ports, not 8: mlx5_3 is down (polling); mlx5_8 is down (polling)"]
    );
    machine.set_up("mlx5_3", true);
    machine.add("mlx5_0", 77);
    assert_eq!(machine.faults(), HEALTHY, "an adapter that was replaced is not gone");
    machine.flags = "";
    machine.remove("mlx5_5");
    for _ in 0..3 {
        assert_eq!(machine.faults(), ["gpu01 mlx5_5: the port is gone"]);
    }
    machine.add("mlx5_5", 78);
    assert_eq!(machine.faults(), HEALTHY);
}

#[test]
fn the_planes_of_an_xdr_port_are_one_port_at_their_joint_rate() {
    for rate in ["200 Gb/sec (1X XDR)", "800 Gb/sec (4X XDR)"] {
        let mut machine = Machine::with_adapters(1);
        machine.flags = "--expect-ports 1 --expect-rate 4xXDR";
        machine.write("mlx5_0", "ports/1/has_smi", "0");
        machine.write("mlx5_0", "ports/1/rate", rate);
        assert_eq!(machine.faults(), HEALTHY);
        machine.add("smi0", 1);
        for plane in 2..=4 {
            machine.write("smi0", &format!("ports/{plane}/gids/0"), "fe80:0000:0000:0000:0002:c903:0000:0001");
            machine.write("smi0", &format!("ports/{plane}/link_layer"), "InfiniBand");
            machine.write("smi0", &format!("ports/{plane}/state"), "4: ACTIVE");
            machine.write("smi0", &format!("ports/{plane}/phys_state"), "5: LinkUp");
        }
        assert_eq!(machine.faults(), HEALTHY);
        machine.write("smi0", "ports/3/state", "1: DOWN");
        assert_eq!(machine.faults(), ["gpu01 mlx5_0/1: plane 3 of 4 is down"]);
        machine.write("smi0", "ports/3/state", "4: ACTIVE");
        machine.write("smi0", "ports/1/state", "1: DOWN");
        assert_eq!(machine.faults(), ["gpu01 mlx5_0/1: plane 1 of 4 is down"]);
    }
}

#[test]
fn bridges_virtual_functions_ethernet_and_the_second_half_of_a_planarized_port_never_count() {
    let machine = Machine::with_adapters(4);
    machine.write("mlx5_1", "device/vpd", "SMDL=SW_MNG");
    machine.write("mlx5_2", "ports/1/link_layer", "Ethernet");
    symlink("../0000:01:00.0", machine.rig.file("sys/class/infiniband/mlx5_3/device/physfn")).unwrap();
    machine.write("mlx5_0", "ports/1/has_smi", "0");
    machine.add("smi0", 1);
    let ran = machine.check().gives(0).says("Only our end of mlx5_0/1 was judged: ");
    assert_eq!(ran.json()["device"], "mlx5_0/1");
    ["mlx5_1", "mlx5_2", "mlx5_3"].into_iter().for_each(|adapter| machine.set_up(adapter, false));
    assert_eq!(machine.faults(), HEALTHY);
}

#[test]
fn without_root_a_chip_with_four_ports_is_taken_for_a_bridge_and_that_is_said() {
    let mut machine = Machine::with_adapters(6);
    // An earlier release took them for adapters, and remembers them.
    assert_eq!(machine.faults(), HEALTHY);
    machine.set_up("mlx5_3", false);
    assert_eq!(machine.faults().len(), 1);

    for (number, function) in ["05:00.0", "05:00.1", "05:00.2", "05:00.3", "18:00.0", "18:00.1"].iter().enumerate() {
        let [device, link] = [format!("pci/0000:{function}"), format!("sys/class/infiniband/mlx5_{number}/device")]
            .map(|it| machine.rig.file(&it));
        // A folder cannot be read, as the real file cannot without root.
        fs::create_dir_all(device.join("vpd")).unwrap();
        fs::remove_dir_all(&link).unwrap();
        symlink(device, link).unwrap();
    }
    machine.write("mlx5_0", "ports/1/rate", "100 Gb/sec (4X EDR)");
    for flags in ["", "--expect-rate 4xNDR"] {
        let ran = machine.rig.run(&format!("check --local {flags}")).gives(0).says("Checked 2 ports");
        ran.says("mlx5_0/1, mlx5_1/1, mlx5_2/1, mlx5_3/1 were left out");
    }
    machine.rig.run("check --local --brief").gives(0).says("were left out");
    machine.rig.run("check --local -C mlx5_0 --expect-rate 4xNDR").gives(1);

    machine.flags = "--expect-ports 2";
    machine.set_up("mlx5_5", false);
    machine.check().gives(1).says("gpu01: 1 active InfiniBand port, not 2: mlx5_5 is down (polling)");
}

#[test]
fn a_port_whose_link_layer_cannot_be_read_stands_in_for_no_dead_port_and_is_not_gone_afterwards() {
    let mut machine = Machine::with_adapters(3);
    machine.flags = "--expect-ports 2";
    machine.write("mlx5_2", "ports/1/link_layer", "Ethernet");
    assert_eq!(machine.faults(), HEALTHY);
    machine.set_up("mlx5_1", false);
    machine.write("mlx5_2", "ports/1/link_layer", "");
    machine.check().gives(1).says("1 active InfiniBand port, not 2: mlx5_1 is down");
    machine.set_up("mlx5_1", true);
    machine.write("mlx5_2", "ports/1/link_layer", "Ethernet");
    assert_eq!(machine.faults(), HEALTHY);
}

#[test]
fn one_failed_read_of_a_good_port_is_a_gap_and_drains_no_host() {
    for (adapters, file) in [(2, "link_layer"), (2, "state"), (1, "link_layer")] {
        let mut machine = Machine::with_adapters(adapters);
        machine.flags = if adapters == 2 { "--expect-ports 2" } else { "--expect-ports 1" };
        let path = machine.rig.file("sys/class/infiniband/mlx5_0/ports/1").join(file);
        // The first time, there is no earlier run to go by.
        for _ in 0..2 {
            // A folder can be opened but not read, as the file of a driver that fails.
            fs::remove_file(&path).unwrap();
            fs::create_dir(&path).unwrap();
            machine.check().gives(3).says("no link layer or no state for mlx5_0/1");
            fs::remove_dir(&path).unwrap();
            machine.add("mlx5_0", 1);
            assert_eq!(machine.faults(), HEALTHY);
        }
    }
}

#[test]
fn the_reason_for_a_port_that_is_stuck_in_init_names_the_port_its_state_and_the_sm() {
    let machine = Machine::with_adapters(2);
    machine.check();
    machine.write("mlx5_1", "ports/1/state", "2: INIT");
    machine.write("mlx5_1", "ports/1/sm_lid", "0x7");
    let check = |flags: &str| machine.rig.run(&format!("check --local {flags}"));
    check("--brief").gives(1).says("mlx5_1: cabled, but stuck in init, waiting for the subnet manager at LID 7");
    check("--brief --expect-ports 2").gives(1).says("mlx5_1 is stuck in init, waiting for the subnet manager at LID 7");
    check("--expect-ports 2").gives(1).says("check that the subnet manager runs").never_says("Check the cables");
    check("-C mlx5_1").gives(3).says("mlx5_1 is stuck in init; check the subnet manager");
}

#[test]
fn sysfs_alone_shows_errors_and_drops_but_those_across_a_reboot_are_excused() {
    let mut machine = Machine::with_adapters(3);
    machine.count("mlx5_0", "symbol_error", 65535);
    assert_eq!(machine.faults(), HEALTHY);
    machine.rig.machine.booted = Some(machine.rig.clock.now().wall + Duration::from_mins(5));
    machine.count("mlx5_1", "link_downed", 3);
    machine.count("mlx5_1", "symbol_error", 4000);
    assert_eq!(machine.faults(), HEALTHY);
    machine.count("mlx5_1", "link_downed", 6);
    machine.count("mlx5_2", "symbol_error", 500);
    assert_eq!(machine.faults(), ["gpu01 mlx5_2: 500 symbol errors", "gpu01 mlx5_1: went down 3 times"]);
    machine.check();
    assert_eq!(machine.faults(), ["gpu01 mlx5_2: 500 symbol errors"], "an idle link is not seen to heal");
    for terabytes in [1, 2] {
        machine.count("mlx5_2", "port_rcv_data", terabytes << 38);
        machine.check();
    }
    assert_eq!(machine.faults(), ["gpu01 mlx5_2: 500 symbol errors"]);
    machine.count("mlx5_2", "port_rcv_data", 3 << 38);
    assert_eq!(machine.faults(), HEALTHY, "after the quiet time under traffic");
}

#[test]
fn a_slower_port_is_a_fault_unless_enough_others_have_the_expected_rate() {
    let mut machine = Machine::with_adapters(3);
    machine.check();
    machine.write("mlx5_2", "ports/1/rate", "200 Gb/sec (4X HDR)");
    let slow = ["gpu01 mlx5_2: runs at 4xHDR, not 4xNDR"];
    for _ in 0..2 {
        assert_eq!(machine.faults(), slow);
    }
    machine.flags = "--expect-rate 4xNDR";
    assert_eq!(machine.faults(), slow);
    machine.flags = "--expect-rate 4xNDR --expect-ports 3";
    assert_eq!(machine.faults(), slow);
    machine.flags = "--expect-rate 4xNDR --expect-ports 2";
    assert_eq!(machine.faults(), HEALTHY);
}

#[test]
fn a_lone_slow_link_has_the_verdict_of_the_fabric_s_check_unless_that_rate_is_expected() {
    let train = |rig: &Rig, how: &str| {
        rig.inject(&format!("{{ fault = 'train', port = 'login01', {how} }}"));
        rig.wait("10m");
    };
    for how in ["width = '1x'", "width = '2x'", "width = '2x', speed = 'EDR'", "speed = 'SDR'", "speed = 'HDR'"] {
        let rig = Rig::new();
        train(&rig, how);
        for command in ["check --local", "check --local", "check"] {
            rig.run(command).gives(1).says("WARNING degraded");
        }
    }

    let rig = Rig::new();
    train(&rig, "speed = 'HDR'");
    rig.run("check --local --expect-rate 4xHDR").gives(0);
    rig.run("check --local --expect-rate 4xNDR").gives(1);
}

#[test]
fn an_unknown_rate_is_not_the_expected_one() {
    let mut machine = Machine::with_adapters(2);
    machine.write("mlx5_1", "ports/1/rate", "fast");
    machine.check().gives(0).says("The rate of mlx5_1/1 could not be read");
    machine.flags = "--expect-rate 4xNDR";
    machine.check().gives(3).says("--expect-rate could not be judged");
    machine.flags = "--expect-rate 4xNDR --expect-ports 1";
    machine.check().gives(0);
}

#[test]
fn eight_ports_on_four_leaves_are_each_read_at_both_ends() {
    let mut machine = Machine::with_adapters(0);
    // A simulator looks from its first cabled adapter, so each has the same nodes and one of the cables.
    let rail = |rail: u8| {
        let mut fabric = Builder::default();
        let leaves = [0, 1, 2, 3].map(|leaf| fabric.switch(&format!("leaf{leaf}"), 8));
        let adapters: Vec<_> = (0..8).map(|number| fabric.adapter(&format!("gpu01 mlx5_{number}"))).collect();
        fabric.cable((leaves[usize::from(rail / 2)], rail % 2 + 1), (adapters[usize::from(rail)], 1));
        Simulator::new(&fabric.topology, machine.rig.clock.clone()).control()
    };
    let rails: Vec<_> = (0..8).map(rail).collect();
    let port = |rail: Control| -> OpenPort { Arc::new(move || Box::new(Simulator::of(rail.clone()))) };
    machine.rig.fabric = Fabric::Given(rails.iter().cloned().map(port).collect());
    machine.rig.run("check --local").gives(0).says("Checked 8 ports of this host, 8 at both ends");
    let counter = Counter::SymbolErrorCounter;
    rails[5].inject(Fault::Add { port: "leaf2/2".into(), counter, amount: 500, copies: Default::default() }).unwrap();
    assert_eq!(machine.faults(), ["leaf2/2 ↔ gpu01 sim0: 500 symbol errors"]);
}

#[test]
fn the_far_end_is_not_ours_although_its_host_has_our_name() {
    let mut fabric = Builder::default();
    let [near, far] = ["ubuntu mlx5_0"; 2].map(|name| fabric.adapter(name));
    fabric.cable((near, 1), (far, 1));
    let mut rig = Rig::on(&fabric.topology);
    rig.machine.name = "ubuntu".into();
    rig.run("check --local").gives(0).says("Checked 1 port of this host, 1 at both ends");
    rig.run("check --local --expect-ports 2").gives(1).says("1 active InfiniBand port, not 2");
}
