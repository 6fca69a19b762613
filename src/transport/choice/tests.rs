use std::fs;

use proptest::{prelude::*, test_runner::RngSeed};
use tempfile::TempDir;

use super::*;
use crate::wire::{Guid, Lid};

const ETHERNET: (&str, &str) = ("link_layer", "Ethernet\n");
const NO_QP0: (&str, &str) = ("cap_mask", "0xa751ec48\n");
const INIT: (&str, &str) = ("state", "2: INIT\n");
const DOWN: [(&str, &str); 2] = [("state", "1: DOWN\n"), ("phys_state", "2: Polling\n")];
const SHARED_GID: (&str, &str) = ("gids/0", "fe80:0000:0000:0000:0002:c903:00aa:0001\n");

/// A sysfs tree in a temporary folder.
struct Tree {
    root: TempDir,
    ports: usize,
}

impl Tree {
    fn new() -> Self {
        Self { root: TempDir::new().unwrap(), ports: 0 }
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// An active InfiniBand port, but for `changes`. Its device is numbered from 0 in the order of these calls.
    fn port(mut self, adapter: &str, number: u8, changes: &[(&str, &str)]) -> Self {
        let gid = format!("fe80:0000:0000:0000:0002:c903:0000:{:04x}\n", self.ports + 1);
        let active = [
            ("link_layer", "InfiniBand\n"),
            ("state", "4: ACTIVE\n"),
            ("phys_state", "5: LinkUp\n"),
            ("cap_mask", "0xa751e848\n"),
            ("gids/0", &gid),
        ];
        for (name, text) in active.iter().chain(changes) {
            self.write(&format!("sys/class/infiniband/{adapter}/ports/{number}/{name}"), text);
        }
        for node in ["issm", "umad"] {
            self.write(&format!("sys/class/infiniband_mad/{node}{}/ibdev", self.ports), &format!("{adapter}\n"));
            self.write(&format!("sys/class/infiniband_mad/{node}{}/port", self.ports), &format!("{number}\n"));
        }
        self.ports += 1;
        self
    }

    fn without(self, folder: &str) -> Self {
        fs::remove_dir_all(self.root.path().join(folder)).unwrap();
        self
    }

    /// The devices for SMPs and for the rest, or the message.
    fn choose(&self, adapter: Option<&str>, port: Option<u8>) -> String {
        let choice = PortChoice { adapter: adapter.map(str::to_owned), port: port.map(PortNumber) };
        let node = |half: Half<'_>| half.device.file_name().unwrap().display().to_string();
        match choice.entrances(&HostPorts::read(self.root.path())) {
            Ok(best) => format!("{} {}", node(best[0].subnet), node(best[0].general)),
            Err(error) => error.to_string(),
        }
    }
}

#[track_caller]
fn assert_says(message: String, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

fn mixed_host() -> Tree {
    let tree = Tree::new()
        .port("irdma0", 1, &[ETHERNET])
        .without("sys/class/infiniband_mad")
        .port("mlx5_0", 1, &[ETHERNET])
        .port("mlx5_1", 1, &[("state", "")])
        .port("mlx5_2", 1, &DOWN)
        .port("mlx5_3", 1, &[INIT])
        .port("mlx5_4", 1, &[("has_smi", "0\n")])
        .port("mlx5_5", 2, &[])
        .port("mlx5_5", 1, &[]);
    tree.write("sys/class/infiniband/broken0/node_type", "");
    tree
}

#[test]
fn the_first_active_infiniband_port_wins() {
    assert_eq!(mixed_host().choose(None, None), "umad7 umad7");
}

#[test]
fn flags_narrow_the_choice() {
    let host = mixed_host();
    assert_eq!(host.choose(None, Some(2)), "umad6 umad6");
    assert_eq!(host.choose(Some("mlx5_5"), Some(0)), "umad7 umad7");
    assert_eq!(host.choose(Some("mlx5_3"), None), "umad4 umad4", "a link that no SM has activated is usable");
}

#[test]
fn a_choice_that_cannot_work_is_explained() {
    let host = mixed_host();
    assert_says(host.choose(Some("mlx9"), None), &["no adapter named \"mlx9\"", "irdma0, mlx5_0, mlx5_1"]);
    assert_says(host.choose(Some("mlx5_5"), Some(3)), &["no port 3", "mlx5_5/1, mlx5_5/2"]);
    assert_says(host.choose(Some("mlx5_0"), None), &["not an InfiniBand port: mlx5_0/1", "mlx5_5/1"]);
    assert_says(host.choose(Some("mlx5_1"), None), &["cannot read the ports of mlx5_1"]);
    assert_says(host.choose(Some("mlx5_2"), None), &["down: mlx5_2/1 (polling)", "cable"]);
}

#[test]
fn a_host_that_cannot_work_is_explained() {
    assert_says(Tree::new().choose(None, None), &["no RDMA adapter", "--demo"]);
    let without_module = |tree: Tree| tree.without("sys/class/infiniband_mad").choose(None, None);
    assert_says(without_module(Tree::new().port("mlx5_0", 1, &[])), &["modprobe ib_umad"]);
    assert_says(without_module(Tree::new().port("rxe0", 1, &[ETHERNET])), &["only Ethernet ports", "rxe0/1"]);
}

#[test]
fn the_two_devices_of_a_planarized_port_are_paired() {
    let host = Tree::new()
        .port("mlx5_0", 1, &[SHARED_GID, NO_QP0])
        .port("smi0", 1, &[SHARED_GID, DOWN[0], DOWN[1]])
        .port("smi0", 2, &[SHARED_GID])
        .port("smi0", 3, &[SHARED_GID])
        .port("smi1", 1, &[]);
    assert_eq!(host.choose(None, None), "umad2 umad0");
    assert_eq!(host.choose(Some("mlx5_0"), Some(1)), "umad2 umad0");
    assert_eq!(host.choose(Some("smi0"), Some(3)), "umad3 umad0");
}

#[test]
fn bridges_to_the_gpu_board_are_passed_over_unless_named() {
    let host = |cluster_port: &[(&str, &str)]| {
        let tree = Tree::new().port("mlx5_0", 1, &[]).port("mlx5_1", 1, &[]).port("mlx5_4", 1, cluster_port);
        for (adapter, function, vpd) in [
            ("mlx5_0", "0000:05:00.0", "PN\x07MCX7500"),
            ("mlx5_1", "0000:05:00.1", "PN\x07MCX7500VA\x20MLX:MN=MLNX:SMDL=SW_MNG:MODL=C7010Z"),
            ("mlx5_4", "0000:18:00.0", "PN\x07MCX7531"),
        ] {
            tree.write(&format!("sys/devices/{function}/vpd"), vpd);
            let link = tree.root.path().join(format!("sys/class/infiniband/{adapter}/device"));
            std::os::unix::fs::symlink(format!("../../../devices/{function}"), link).unwrap();
        }
        tree
    };
    assert_eq!(host(&[]).choose(None, None), "umad2 umad2");
    assert_eq!(host(&[]).choose(Some("mlx5_1"), None), "umad1 umad1");
    assert_says(host(&DOWN).choose(None, None), &["down: mlx5_4/1 (polling);"]);
    assert_says(host(&[ETHERNET]).choose(None, None), &["bridges to the GPU board: mlx5_0/1, mlx5_1/1;"]);
}

#[test]
fn a_port_without_qp0_is_the_last_resort() {
    assert_eq!(Tree::new().port("a", 1, &[NO_QP0]).port("b", 1, &[INIT]).choose(None, None), "umad1 umad1");
}

#[test]
fn the_chosen_port_is_described() {
    let files = [("lid", "0x1f"), ("sm_lid", "0x1\n"), ("sm_sl", "10"), ("pkeys/0", "0x7fff"), ("pkeys/1", "0xffff")];
    let tree = Tree::new().port("mlx5_0", 1, &files);
    let port = HostPorts::read(tree.root.path()).ports[0].describe();
    assert_eq!((port.lid, port.sm_lid, port.sm_sl), (Lid(31), Lid(1), 10));
    assert_eq!((port.gid.guid, port.pkeys), (Guid(0x0002_c903_0000_0001), vec![0x7fff, 0xffff]));
}

#[test]
fn when_no_device_opens_the_best_one_is_named() {
    let tree = Tree::new().port("mlx5_0", 1, &[INIT]).port("mlx5_1", 1, &[]);
    let open = || crate::transport::open_under(tree.root.path(), &PortChoice::default()).err().unwrap().to_string();
    assert_says(open(), &["umad1 does not exist", "container"]);
    tree.write("dev/infiniband/umad1", "");
    assert_says(open(), &["cannot register with", "umad1"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

    #[test]
    fn sysfs_gives_back_what_the_kernel_prints(lid: u16, sl in 0..16u8, mask: u32, gid: u128, pkeys: [u16; 2], code in 1..5u8) {
        let (state, name) = (format!("{code}: WHATEVER\n"), ["down", "init", "armed", "active"][usize::from(code) - 1]);
        let gid_text = std::net::Ipv6Addr::from(gid).segments().map(|group| format!("{group:04x}")).join(":") + "\n";
        let [first, second] = pkeys.map(|pkey| format!("{pkey:#06x}\n"));
        let files = [
            ("state", &*state),
            ("lid", &format!("{lid:#x}\n")),
            ("sm_sl", &format!("{sl}\n")),
            ("cap_mask", &format!("{mask:#010x}\n")),
            ("gids/0", &gid_text),
            ("pkeys/0", &first),
            ("pkeys/1", &second),
        ];
        let tree = Tree::new().port("mlx5_0", 1, &files);
        let host = HostPorts::read(tree.root.path());
        prop_assert_eq!((host.ports[0].sm_disabled, host.ports[0].state.name()), (mask & 0x400 != 0, name));
        let port = host.ports[0].describe();
        prop_assert_eq!((port.lid, port.sm_sl, port.pkeys), (Lid(lid), sl, pkeys.to_vec()));
        prop_assert_eq!((port.gid.prefix, port.gid.guid), ((gid >> 64) as u64, Guid(gid as u64)));
    }

    #[test]
    fn rubbish_in_one_ports_files_never_hides_another_port(
        file in "state|phys_state|cap_mask|gids/0|link_layer|has_smi",
        rubbish in "(0x|[0-9]{1,12}|[-:é \n\x00]){0,4}",
    ) {
        let tree = Tree::new().port("mlx5_0", 1, &[(&file, &rubbish)]).port("mlx5_1", 1, &[]);
        let host = HostPorts::read(tree.root.path());
        let entrances = PortChoice::default().entrances(&host).unwrap();
        prop_assert!(entrances.iter().any(|entrance| entrance.subnet.device.ends_with("umad1")));
    }
}
