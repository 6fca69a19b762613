//! What a command asks of the fabric, in MADs and in virtual time.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use fabrictop::{
    fabric::{Moment, Phase, Topology},
    sim::{Builder, fat_tree},
    wire::{Guid, smp},
};

use crate::rig::{Ran, Rig};

const ERRORS: &str = "counter = 'SymbolErrorCounter', amount = 60000";

#[derive(Default)]
struct Cost {
    mads: usize,
    time: Duration,
    most_smps: usize,
    /// Leaving aside those that ask who the node is.
    most_smps_to_a_node: usize,
    smps_out: Vec<(Moment, Option<Guid>)>,
}

fn run(rig: &Rig, line: &str) -> (Ran, Cost) {
    let cost = Arc::new(Mutex::new(Cost::default()));
    let shared = cost.clone();
    rig.control.tap(move |sent| {
        let (mut cost, mad) = (shared.lock().unwrap(), sent.datagram.mad.view());
        cost.mads += 1;
        if mad.class().is_smp() {
            let node = if mad.attribute() == smp::NODE_INFO { None } else { sent.target.map(|port| port.guid) };
            cost.smps_out.retain(|&(settled, _)| settled > sent.at);
            cost.smps_out.push((sent.settled, node));
            let to_node = cost.smps_out.iter().filter(|&&(_, other)| node.is_some() && other == node).count();
            cost.most_smps_to_a_node = cost.most_smps_to_a_node.max(to_node);
            cost.most_smps = cost.most_smps.max(cost.smps_out.len());
        }
    });
    let began = rig.clock.moment();
    let ran = rig.run(line);
    let cost = std::mem::take(&mut *cost.lock().unwrap());
    (ran, Cost { time: rig.clock.moment().since(began), ..cost })
}

/// Each leaf has eight hosts, and a link to each of four spines.
fn two_tiers(leaf_count: u8) -> Topology {
    let mut fabric = Builder::default();
    let mut leaves = Vec::new();
    for leaf in 1..=leaf_count {
        let hosts: Vec<_> = (1..=8).map(|host| fabric.adapter(&format!("node{leaf}-{host} mlx5_0"))).collect();
        let leaf = fabric.switch(&format!("leaf{leaf}"), 12);
        for (host, port) in hosts.into_iter().zip(1..) {
            fabric.cable((leaf, port), (host, 1));
        }
        leaves.push(leaf);
    }
    let spines = [1, 2, 3, 4].map(|number| fabric.switch(&format!("spine{number}"), leaf_count));
    fabric.uplinks(&leaves, 9, 4, &spines);
    fabric.topology
}

/// 4,096 ports.
fn large() -> Rig {
    let rig = Rig::on(&fat_tree(1024).unwrap());
    rig.inject("{ fault = 'latency', seconds = 0.001 }, { fault = 'rate', port = '*', counter = 'PortXmitWait', per_second = 0 }");
    rig
}

#[test]
fn a_question_about_a_few_links_costs_no_more_on_a_larger_fabric() {
    let lines = [
        ("verify leaf3/2 --for 1s", 120),
        ("reset leaf3/2 --yes", 120),
        ("repaired leaf3/2", 60),
        ("path node2-1 node3-1", 400),
        ("check --nodes node3-1", 400),
        ("verify --nodes node3-1 --for 1s", 400),
        ("cables --nodes node3-1", 400),
    ];
    let mut mads = BTreeMap::<_, Vec<usize>>::new();
    for leaves in [10, 40] {
        let rig = Rig::on(&two_tiers(leaves));
        rig.run("check").gives(0);
        for (line, most) in lines {
            let (ran, cost) = run(&rig, line);
            assert!(ran.status == 0 && cost.mads <= most, "{} MADs\n{ran}", cost.mads);
            mads.entry(line).or_default().push(cost.mads);
        }
        rig.run("check").gives(0).says(&format!("Checked {} ports", 24 * usize::from(leaves)));
    }
    // The patrol adds a few, by its pace.
    assert!(mads.values().all(|mads| mads[1] <= mads[0] + 20), "{mads:?}");
}

#[test]
fn a_finding_elsewhere_neither_closes_nor_counts_as_seen_in_a_run_that_only_remembers_its_place() {
    let rig = Rig::on(&two_tiers(6));
    rig.inject("{ fault = 'train', port = 'leaf5/2', width = '1x' }, { fault = 'start-sm', node = 'node6-1' }");
    rig.run("check").gives(1);
    let before = rig.run("incidents --json").json()["incidents"].clone();
    rig.inject("{ fault = 'train', port = 'leaf5/2', width = '4x' }, { fault = 'end-sm', node = 'node6-1' }");
    rig.wait("1h");
    rig.run("reset leaf3/2 --yes").gives(0);
    assert_eq!(rig.run("incidents --json").json()["incidents"], before);
    rig.run("check").says("no-standby").never_says("WARNING degraded");
}

#[test]
fn a_route_that_takes_a_detour_has_it_discovered() {
    let rig = Rig::on(&two_tiers(6));
    rig.run("check").gives(0);
    rig.inject("{ fault = 'train', port = 'leaf5/10', width = '1x' }");
    for (node, exit) in [("leaf2", 9), ("spine1", 5), ("leaf5", 10)] {
        rig.inject(&format!("{{ fault = 'route', node = '{node}', to = 'node3-1 mlx5_0/1', exit = {exit} }}"));
    }
    rig.run("path node2-1 node3-1").gives(1).says("leaf5/10").says("degraded");
}

#[test]
fn a_check_of_a_large_fabric_reads_again_only_what_could_be_rising() {
    let rig = large();
    let (first, cost) = run(&rig, "check");
    first.gives(0).says("No port needed a second reading");
    assert_eq!((cost.most_smps, cost.most_smps_to_a_node), (8, 2));
    assert!(cost.time < Duration::from_millis(1300) && cost.mads < 18_500, "{:?}, {} MADs", cost.time, cost.mads);

    rig.inject("{ fault = 'rate', port = 'leaf007/3', counter = 'SymbolErrorCounter', per_second = 500 }");
    rig.wait("10s");
    rig.run("check").gives(1).says("of watching").says("The second sweep read 2 ports");

    rig.inject("{ fault = 'rate', port = 'leaf009/3', counter = 'PortXmitWait', per_second = 1e9 }");
    rig.wait("10s");
    rig.run("check").says("congested: leaf009/3").never_says("The second sweep read");
}

#[test]
fn only_a_rate_that_the_user_has_set_holds_back_a_second_reading() {
    let rig = Rig::on(&fat_tree(2048).unwrap());
    assert!(run(&rig, "check --sweeps 2 --interval 0.2").1.time < Duration::from_secs(1));
    let rig = Rig::new();
    assert!(run(&rig, "check --max-rate 20").1.time > Duration::from_secs(15));
}

#[test]
fn doctor_reads_a_sample_of_a_large_fabric() {
    let (ran, cost) = run(&large(), "doctor");
    ran.gives(0).says("a sample of each model");
    assert!(cost.time < Duration::from_secs(4), "{:?}", cost.time);
    Rig::new().run("doctor").gives(0).never_says("a sample");
}

#[test]
fn the_dashboard_shows_new_errors_before_discovery_has_ended_and_blames_no_reboot() {
    let rig = large();
    rig.run("check").gives(0);
    rig.inject(&format!(
        "{{ fault = 'add', port = 'host1000/1', {ERRORS} }}, {{ fault = 'reboot', node = 'host0040', seconds = 5 }},
         {{ fault = 'add', port = 'leaf002/8', {ERRORS} }}"
    ));
    rig.wait("10m");
    let mut dashboard = rig.dashboard("");
    dashboard.run_for(Duration::from_millis(600)).unwrap();
    let early = dashboard.snapshot();
    assert_eq!(early.phase, Phase::Discovering);
    assert!(matches!(&early.findings[..], [only] if only.text.contains("host1000")), "{:?}", early.findings);
    dashboard.run_for(Duration::from_secs(2)).unwrap();
    let ids = |findings: &[fabrictop::health::Finding]| findings.iter().map(|it| it.id.clone()).collect::<Vec<_>>();
    assert_eq!(ids(&dashboard.snapshot().findings), ids(&early.findings));
}

#[test]
fn the_first_sweep_of_a_watch_goes_on_without_a_slow_switch() {
    let rig = Rig::new();
    rig.inject("{ fault = 'slow', node = 'leaf2', seconds = 0.09 }");
    let mut rig = rig.watching("");
    let last = rig.control.port_id("leaf2/64").unwrap();
    let [early, late] = [7, 30].map(|seconds| rig.run(seconds));
    let port = early.topology.port_index(last).unwrap();
    assert!(early.sweep_count > 0 && early.readings[port].known.is_empty());
    assert!(!late.readings[port].known.is_empty());
}
