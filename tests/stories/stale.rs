//! Stories of a memory that has gone stale. A look at a part of the fabric, which starts from that memory, must give
//! the verdict that it would give after discovering everything.

use std::{collections::BTreeSet, env, sync::Arc};

use fabrictop::{
    fabric::Topology,
    sim::{Builder, Simulator},
    workers::Fabric,
};
use fastrand::Rng;

use crate::rig::{Ran, Rig, steps};

const LEAVES: [&str; 4] = ["leaf1", "leaf2", "leaf3", "leaf4"];

#[derive(Debug)]
enum Act {
    /// Steps of the simulator. Earlier ones may have made them impossible.
    Change(String),
    AnotherFabric,
    Look(String),
}

/// Two pods under two cores. `gpuN` is on port 1 or 2 of a leaf, port 3 is free, and ports 4 and 5 are uplinks.
/// The other fabric has the same GUIDs and names, with its hosts in the opposite order.
fn fabric(is_other: bool) -> Topology {
    let mut fabric = Builder::default();
    let mut hosts: Vec<_> = (1..=8).map(|host| fabric.adapter(&format!("gpu{host} mlx5_0"))).collect();
    let leaves = LEAVES.map(|name| fabric.switch(name, 5));
    let spines = [1, 2, 3, 4].map(|number| fabric.switch(&format!("spine{number}"), 4));
    let cores = [1, 2].map(|number| fabric.switch(&format!("core{number}"), 4));
    if is_other {
        hosts.reverse();
    }
    for (host, place) in hosts.into_iter().zip(0u8..) {
        fabric.cable((leaves[usize::from(place / 2)], place % 2 + 1), (host, 1));
    }
    fabric.uplinks(&leaves[..2], 4, 2, &spines[..2]);
    fabric.uplinks(&leaves[2..], 4, 2, &spines[2..]);
    fabric.uplinks(&spines, 3, 2, &cores);
    fabric.topology
}

fn story(random: &mut Rng) -> Vec<Act> {
    let mut acts = vec![Act::Look("check --json".into())];
    for _ in 0..random.usize(1..=3) {
        for _ in 0..random.usize(..3) {
            acts.push(change(random));
        }
        acts.push(look(random));
    }
    acts
}

/// We look from `gpu1`, which has the SM, so that is left alone.
fn host(random: &mut Rng) -> String {
    format!("gpu{}", random.u8(2..=8))
}

fn switch(random: &mut Rng) -> &'static str {
    ["leaf2", "leaf3", "leaf4", "spine1", "spine3", "core1"][random.usize(..6)]
}

fn port(random: &mut Rng) -> String {
    format!("{}/{}", switch(random), [1, 2, 4][random.usize(..3)])
}

fn change(random: &mut Rng) -> Act {
    let (port, other_port, host, other_host) = (port(random), port(random), host(random), host(random));
    let (lid, guid) = (random.u16(100..30_000), 0xabcd_0000_0000_0000 + 16 * random.u64(1..1000));
    Act::Change(match random.u8(..16) {
        0 => return Act::AnotherFabric,
        1 => format!("fault = 'swap', port = '{port}', with = '{other_port}'"),
        2 => format!("fault = 'move', port = '{port}', to = '{}/3'", LEAVES[random.usize(..4)]),
        3 => format!("fault = 'lid', port = '{host} mlx5_0/1', lid = {lid}"),
        4 => format!("fault = 'lid', port = '{}/1', lid = {lid}", switch(random)),
        5 => format!("fault = 'impersonate', node = '{}', of = '{guid:#x}'", switch(random)),
        6 => format!("fault = 'impersonate', node = '{host}', of = '{guid:#x}'"),
        7 => format!(
            "fault = 'rename', node = '{host}', name = 'x' }}, {{ fault = 'rename', node = '{other_host}', \
             name = '{host} mlx5_0' }}, {{ fault = 'rename', node = 'x', name = '{other_host} mlx5_0'"
        ),
        8 => format!("fault = 'pull', port = '{port}'"),
        9 => format!("fault = 'kill', node = '{}'", switch(random)),
        10 => format!("fault = 'train', port = '{port}', width = '1x'"),
        11 => format!("fault = '{}', node = '{host}'", ["second-master", "start-sm", "end-sm"][random.usize(..3)]),
        12 => format!("fault = 'reboot', node = '{host}', seconds = 5"),
        _ => format!("fault = 'add', port = '{port}', counter = 'SymbolErrorCounter', amount = 60000"),
    })
}

fn look(random: &mut Rng) -> Act {
    let (port, host, other_host) = (port(random), host(random), host(random));
    Act::Look(match random.u8(..8) {
        0 => "check --json".into(),
        1 => format!("verify {port} --for 2s"),
        2 => format!("reset {port} --yes"),
        3 | 4 => format!("path {host} {other_host} --json"),
        5 => format!("check --json --nodes {host},{other_host}"),
        _ => format!("check --json --nodes {host}"),
    })
}

/// Gives what the last look printed. Only that one may differ, so that both ways start from the same memory.
fn play(acts: &[Act], discovers_all: bool) -> Ran {
    let mut rig = Rig::on(&fabric(false));

    let mut answers = Vec::new();
    for (position, act) in acts.iter().enumerate() {
        rig.always_discovers = discovers_all && position + 1 == acts.len();
        match act {
            Act::Change(step) => {
                for step in steps(&format!("{{ {step} }}")) {
                    _ = rig.control.inject(step.fault);
                }
            }
            Act::AnotherFabric => {
                let control = Simulator::new(&fabric(true), rig.clock.clone()).control();
                rig.control = control.clone();
                rig.fabric = Fabric::Given(vec![Arc::new(move || Box::new(Simulator::of(control.clone())))]);
            }
            Act::Look(line) => answers.push(rig.run(line)),
        }
        rig.wait("1m");
    }
    answers.pop().unwrap()
}

/// The status, and the findings that a document has.
fn verdict(ran: &Ran) -> (u8, BTreeSet<String>) {
    let mut findings = BTreeSet::new();
    if ran.stdout.starts_with('{') {
        for finding in ran.json()["findings"].as_array().into_iter().flatten() {
            // A leaf becomes uneven when other leaves gain uplinks, which only a look at those can show.
            if finding["kind"] != "uneven" {
                findings.insert(format!("{} {}", finding["severity"], finding["id"]));
            }
        }
    }
    (ran.status, findings)
}

/// `FABRICTOP_STORIES=0..20000` chooses other seeds.
#[test]
fn a_stale_memory_changes_no_verdict() {
    let seeds = env::var("FABRICTOP_STORIES").unwrap_or("0..100".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut breaches = Vec::new();
    for seed in first.parse().unwrap()..end.parse::<u64>().unwrap() {
        let acts = story(&mut Rng::with_seed(seed));
        let [quick, full] = [false, true].map(|discovers_all| play(&acts, discovers_all));
        let [given, expected] = [&quick, &full].map(verdict);
        if given != expected {
            breaches.push(format!("seed {seed}: {acts:?}\n`{}` gave {given:?}\nand not {expected:?}\n", quick.line));
        }
    }
    assert!(breaches.is_empty(), "{}", breaches.join("\n"));
}

#[test]
fn an_adapter_that_a_host_has_gained_on_another_leaf_is_found() {
    let add =
        "fault = 'add-node', name = 'gpu3 mlx5_1', to = 'leaf4/3' }, { fault = 'train', port = 'leaf4/3', width = '1x'";
    // The newcomer gets the next LID, or one that is free below the highest.
    for before in ["fault = 'traps', on = true", "fault = 'lid', port = 'gpu8 mlx5_0/1', lid = 500"] {
        let acts = [
            Act::Change(before.into()),
            Act::Look("check".into()),
            Act::Change(add.into()),
            Act::Look("check --nodes gpu3".into()),
        ];
        play(&acts, false).gives(1).says("gpu3 mlx5_1: runs at 1x");
    }
}
