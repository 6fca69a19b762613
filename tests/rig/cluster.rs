//! The small cluster that most tests look at.

use fabrictop::{
    fabric::Topology,
    sim::{Builder, Step},
    transport::Clock,
};

/// Adapter `mlx5_R` of `gpu0N` hangs on port N of leaf R + 1. We look from `login01`, on port 9 of `leaf1`;
/// `cpu01` and `cpu02` are on port 9 of the next two. Ports 13 and 15 of each leaf lead to `spine1`, 14 and 16 to `spine2`.
/// Only `leaf2` has the 64 ports that give it front-panel labels.
pub fn cluster() -> Topology {
    let mut cluster = Builder::default();
    let singles = ["login01", "cpu01", "cpu02"].map(|host| cluster.adapter(&format!("{host} mlx5_0")));
    let leaves = [1, 2, 3, 4].map(|number| cluster.switch(&format!("leaf{number}"), if number == 2 { 64 } else { 16 }));
    let spines = [1, 2].map(|number| cluster.switch(&format!("spine{number}"), 8));
    for (rail, &leaf) in leaves.iter().enumerate() {
        for host in 1..=8 {
            let adapter = cluster.adapter(&format!("gpu{host:02} mlx5_{rail}"));
            cluster.cable((leaf, host), (adapter, 1));
        }
    }
    singles.into_iter().zip(leaves).for_each(|(adapter, leaf)| _ = cluster.cable((leaf, 9), (adapter, 1)));
    cluster.uplinks(&leaves, 13, 4, &spines);
    cluster.topology
}

/// Four cases of congestion, of which that of `gpu02` is the mildest.
pub const WAITS: &str = "{ fault = 'rate', port = 'leaf3/2', counter = 'PortXmitWait', per_second = 1e8 },
    { fault = 'rate', port = 'leaf1/6', counter = 'PortXmitWait', per_second = 1e9 },
    { fault = 'rate', port = 'leaf1/7', counter = 'PortXmitWait', per_second = 1e9 },
    { fault = 'rate', port = 'leaf1/8', counter = 'PortXmitWait', per_second = 1e9 }";

pub fn clock() -> Clock {
    Clock::starting_at("2026-12-25T10:00:00Z".parse().unwrap())
}

/// Steps as a scenario file gives them, without the brackets around the list.
pub fn steps(list: &str) -> Vec<Step> {
    format!("steps = [{list}]").parse::<toml::Table>().unwrap()["steps"].clone().try_into().unwrap()
}
