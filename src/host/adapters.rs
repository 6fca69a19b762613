//! Reads the transport counters of this host's adapters from sysfs.

use std::{fs, io, path::Path};

use crate::{
    fabric::{
        adapters::{AdapterPort, HardwareCounter, Series},
        hostlist::natural_order,
    },
    wire::{PortNumber, PortState},
};

/// Where the kernel lists RDMA devices.
pub const SYSFS_FOLDER: &str = "/sys/class/infiniband";

/// One reading of every port under `root`, RoCE ones included. It can take seconds: mlx5 asks its firmware.
pub fn read_ports(root: &Path) -> Vec<AdapterPort> {
    let mut ports = Vec::new();
    for device in names_in(root) {
        let folder = root.join(&device).join("ports");
        let port = |number: String| read_port(&folder.join(&number), &device, PortNumber(number.parse().ok()?)).into();
        ports.extend(names_in(&folder).into_iter().filter_map::<AdapterPort, _>(port));
    }
    ports
}

fn read_port(folder: &Path, device: &str, number: PortNumber) -> AdapterPort {
    let text = |file: &str| fs::read_to_string(folder.join(file)).unwrap_or_default();
    let state = text("state").split(':').next().and_then(|code| code.trim().parse().ok());
    let series = |counter: &HardwareCounter| match fs::read_to_string(folder.join("hw_counters").join(counter.file)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        content => Some(Series::new(counter.file, content.ok().and_then(|total| total.trim().parse().ok()))),
    };
    AdapterPort {
        device: device.into(),
        number,
        ethernet: text("link_layer").trim() == "Ethernet",
        state: state.map_or(PortState::Unknown, PortState::from_code),
        counters: HardwareCounter::ALL.iter().filter_map(series).collect(),
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort_by(|a, b| natural_order(a, b));
    names
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn sysfs(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, content) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        root
    }

    #[test]
    fn absent_files_are_left_out_and_unreadable_ones_are_unknown() {
        let root = sysfs(&[
            ("mlx5_10/ports/1/link_layer", "Ethernet\n"),
            ("mlx5_2/ports/1/state", "4: ACTIVE\n"),
            ("mlx5_2/ports/1/hw_counters/out_of_buffer", "12\n"),
            ("mlx5_2/ports/1/hw_counters/packet_seq_err/is_a_folder", ""),
            ("mlx5_2/ports/1/hw_counters/lifespan", "10\n"),
        ]);
        let ports = read_ports(root.path());
        let seen: Vec<_> = ports.iter().map(|port| (port.title(), port.ethernet, port.state)).collect();
        assert_eq!(
            seen,
            [("mlx5_2/1".into(), false, PortState::Active), ("mlx5_10/1".into(), true, PortState::Unknown)]
        );
        assert_eq!(ports[0].counters, [Series::new("packet_seq_err", None), Series::new("out_of_buffer", Some(12))]);
        assert_eq!(read_ports(&root.path().join("nothing")), []);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn a_counter_is_its_number_or_unknown_but_never_a_part_of_it(total: u64, tail in "|[a-z.:-][0-9]?") {
            let root = sysfs(&[("mlx5_0/ports/1/hw_counters/out_of_buffer", &format!("{total}{tail}\n"))]);
            let expected = Series::new("out_of_buffer", tail.is_empty().then_some(total));
            prop_assert_eq!(&read_ports(root.path())[0].counters, &[expected]);
        }
    }
}
