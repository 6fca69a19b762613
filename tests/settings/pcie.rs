//! `pcie`, from sysfs and over the fabric.

use std::{fs, os::unix::fs::symlink, time::Duration};

use fabrictop::{
    fabric::PortId,
    wire::{
        PortNumber,
        vendor::{PcieLink, VendorGet},
    },
    workers::{Fabric, Request},
};

use super::{NONE, findings, tap};
use crate::rig::Rig;

const MPEIN: (u16, u32) = (0x51, 0x9050);
const NARROW: &str = r#"{ fault = "pcie", node = "gpu03 mlx5_1", lanes = 8 }"#;
const BEST: &str = "32.0 GT/s PCIe, 16";

/// A host with one adapter. From the root port down to the adapter, each device has its current and its greatest rate.
fn host(devices: &[[&str; 2]]) -> Rig {
    let mut rig = Rig::new();
    rig.machine.name = "gpu01".into();
    rig.fabric = Fabric::Umad;
    let mut folder = "sys/devices/pci0000:00".to_owned();
    for (bus, rates) in devices.iter().enumerate() {
        folder += &format!("/0000:{bus:02}:00.0");
        for (which, rate) in ["current", "max"].into_iter().zip(rates) {
            let (speed, width) = rate.split_once(", ").unwrap();
            rig.write(&format!("{folder}/{which}_link_speed"), format!("{speed}\n"));
            rig.write(&format!("{folder}/{which}_link_width"), format!("{width}\n"));
        }
    }
    let port = [
        ("state", "4: ACTIVE"),
        ("phys_state", "5: LinkUp"),
        ("link_layer", "InfiniBand"),
        ("rate", "400 Gb/sec (4X NDR)"),
        ("gids/0", "fe80:0000:0000:0000:0002:c903:0000:0001"),
        ("counters/symbol_error", "0"),
    ];
    for (file, text) in port {
        rig.write(&format!("sys/class/infiniband/mlx5_0/ports/1/{file}"), text);
    }
    symlink(rig.file(&folder), rig.file("sys/class/infiniband/mlx5_0/device")).unwrap();
    rig
}

#[test]
fn a_local_check_fails_for_a_link_below_what_both_its_ends_can_do() {
    let check = |devices: &[[&str; 2]]| findings(host(devices).run("check --local --json").gives(1));
    let narrow = ["32.0 GT/s PCIe, 8", BEST];
    assert_eq!(check(&[narrow, narrow]), ["pcie: gpu01 mlx5_0: its PCIe link runs at x8, not x16"]);
    let old_kernel = [["2.5 GT/s, 16", "8 GT/s, 16"], ["2.5 GT/s, 16", "16 GT/s, 16"]];
    assert_eq!(check(&old_kernel), ["pcie: gpu01 mlx5_0: its PCIe link runs at Gen1, not Gen3"]);
    assert_eq!(
        check(&[narrow, narrow, [BEST; 2], [BEST; 2], [BEST; 2], [BEST; 2]]),
        ["pcie: gpu01 mlx5_0: the PCIe link above its bridge 0000:01:00.0 runs at x8, not x16"]
    );
}

#[test]
fn a_slot_that_is_slow_by_design_is_only_shown_and_what_is_unknown_drains_no_host() {
    let slow = "16.0 GT/s PCIe, 8";
    host(&[[slow, slow], [slow, BEST]]).run("check --local").gives(0).says("PCIe Gen4 x8 (the card can do Gen5 x16)");
    host(&[[slow, BEST]]).run("check --local").gives(0);
    host(&[[BEST; 2], ["Unknown, 0", BEST]]).run("check --local").gives(0).never_says("PCIe");

    let rig = host(&[[slow, BEST], [slow, BEST]]);
    let parent = rig.file("sys/class/infiniband/mlx5_0/device/physfn");
    rig.run("check --local").gives(1);
    symlink("../0000:01:00.1", &parent).unwrap();
    rig.run("check --local -C mlx5_0").never_says("pcie");
    fs::remove_file(parent).unwrap();
}

#[test]
fn optics_finds_the_adapter_that_is_slower_than_its_like_and_a_later_check_sees_it_heal() {
    let rig = Rig::new();
    rig.inject(NARROW);
    rig.inject(r#"{ fault = "pcie", node = "gpu05 mlx5_0", generation = 3 }, { fault = "pcie", node = "gpu06 mlx5_0", lacks_power = true }"#);
    rig.inject(r#"{ fault = "pcie", node = "gpu07", slot_generation = 4 }"#);
    for host in 1..=8 {
        rig.inject(&format!(r#"{{ fault = "pcie", node = "gpu0{host} mlx5_3", lanes = 8 }}"#));
    }
    assert_eq!(findings(rig.run("check --json")), NONE);
    let expected = [
        "pcie: gpu05 mlx5_0: its PCIe link runs at Gen3, not Gen5",
        "pcie: gpu06 mlx5_0: its PCIe slot gives too little power",
        "pcie: gpu03 mlx5_1: its PCIe link runs at x8, not x16",
    ];
    let sent = tap(&rig);
    assert_eq!(findings(rig.run("check --json --optics").gives(1)), expected);
    assert_eq!(sent.lock().unwrap().iter().filter(|&&mad| mad == MPEIN).count(), 35);
    assert!(!sent.lock().unwrap().contains(&(0x51, 0x9051)), "MPCNT clears even in a Get");

    assert_eq!(findings(rig.run("check --json").gives(1)), expected);
    rig.inject(r#"{ fault = "pcie", node = "*" }"#);
    assert_eq!(findings(rig.run("check --json").gives(0)), NONE);
}

#[test]
fn congestion_names_the_slow_link_of_its_receiver_and_asks_no_other_adapter() {
    let rig = Rig::new();
    rig.inject(NARROW);
    rig.inject(r#"{ fault = "rate", port = "leaf2/3", counter = "PortXmitWait", per_second = 6e7 }"#);
    rig.inject(r#"{ fault = "train", port = "leaf1/5", speed = "EDR" }"#);
    let sent = tap(&rig);
    rig.run("check").says("held up by gpu03 mlx5_1, whose PCIe link runs at x8, not x16").never_says("WARNING pcie");
    assert_eq!(sent.lock().unwrap().iter().filter(|&&mad| mad == MPEIN).count(), 1);

    rig.inject(r#"{ fault = "rate", port = "gpu07 mlx5_1", counter = "PortXmitWait", per_second = 3e7 }"#);
    rig.run("check --no-memory --nodes gpu07 --sweeps 3").says("held up by gpu03 mlx5_1, whose PCIe link runs at x8");
}

#[test]
fn the_host_on_screen_has_the_link_of_each_adapter_read() {
    let rig = Rig::new();
    let mut dashboard = rig.dashboard("");
    let page = PortId { port: PortNumber::MANAGEMENT, ..rig.control.port_id("gpu03 mlx5_1").unwrap() };
    dashboard.request(Request::Focus(Some(page)));
    dashboard.run_for(Duration::from_secs(3)).unwrap();
    let snapshot = dashboard.snapshot();
    let read = snapshot.topology.nodes().filter(|(_, node)| snapshot.pcie(node.guid).is_some());
    let names: Vec<_> = read.map(|(_, node)| node.name.as_str()).collect();
    assert!(names.len() == 4 && names.iter().all(|name| name.starts_with("gpu03 ")), "{names:?}");
}

#[test]
fn the_register_is_asked_for_and_read_as_its_layout_says() {
    let request = VendorGet::Pcie.mad();
    assert_eq!((request.view().attribute().0, request.view().modifier()), MPEIN);
    assert!(request.view().payload().iter().all(|&byte| byte == 0));

    let words: [u32; 9] = [0, 0, 0, 0x0010_0037, 0x0008_0010, 0, 0, 0x2102_0000, 0x0020_004b];
    let link = PcieLink::parse(&words.map(u32::to_be_bytes).concat()).unwrap();
    assert_eq!(link.to_string(), "Gen4 x8 (the card can do Gen5 x16)");
    assert_eq!((link.slot_generation, link.lacks_power), (Some(5), true));
    assert!(PcieLink::parse(&[0; 64]).is_err());
}
