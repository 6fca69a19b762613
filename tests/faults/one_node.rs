//! The discovery behind `errors -G` and `-D`, which every host's cron job may run at the same moment.

use std::{collections::VecDeque, sync::mpsc, time::Duration};

use fabrictop::{
    engine::{Destination, Reach, Run},
    fabric::{NodeIndex, Observation, Topology},
    sim::{Fault, Silence, fat_tree},
    wire::{
        CounterSet, Guid, Lid, Mad, PortNumber,
        mad::{MadView, Method},
        sa::PathRecord,
    },
};
use fastrand::Rng;

use super::{
    random::fabric,
    rig::{MARK, NONE, Plan, Rig, racks, start_sm},
};

fn approach(mut plan: Plan, destination: Destination) -> Rig {
    plan.setup.notices = false;
    plan.setup.engine.run = Run::Pass(Reach::WayTo(destination), CounterSet::ALL);
    let mut rig = plan.open();
    rig.discover();
    rig
}

fn route(exits: &[u8]) -> Destination {
    Destination::Route(exits.iter().copied().map(PortNumber).collect())
}

/// A shortest route to every node of a fabric that was discovered whole.
fn routes(Observation { topology, origin, .. }: &Observation) -> Vec<(NodeIndex, Vec<u8>)> {
    let local = topology.port_index(origin.local_port.unwrap()).unwrap();
    let mut found = vec![(topology[local].node, Vec::new())];
    let mut exits: VecDeque<_> = topology.node_of(local).slots().map(|port| (port, Vec::new())).collect();
    exits.retain(|&(port, _)| topology.addressed_port(port) == local);
    while let Some((exit, before)) = exits.pop_front() {
        let Some(node) = topology[exit].peer.map(|far| topology[far].node) else { continue };
        if found.iter().all(|known| known.0 != node) {
            let way = [before, vec![topology[exit].number.0]].concat();
            exits.extend(topology[node].slots().filter(|_| topology[node].is_switch()).map(|port| (port, way.clone())));
            found.push((node, way));
        }
    }
    found
}

/// All that `errors -r` can print of a node.
fn links_of(topology: &Topology, node: Guid) -> Vec<String> {
    let end = |index| {
        let (node, port) = (topology.node_of(index), &topology[index]);
        format!("{:?}", (&node.name, port.guid, port.lid, port.number, port.state, port.physical, port.link))
    };
    let ports = topology.ports_of(topology.node_index(node).unwrap());
    ports.map(|(index, port)| format!("{} {:?}", end(index), port.peer.map(end))).collect()
}

#[test]
fn any_node_of_any_fabric_is_seen_and_read_as_after_a_whole_discovery() {
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let truth = fabric(random);
        let mut whole = Plan::new(&truth).open();
        whole.discover();
        let whole = whole.collector.snapshot();
        let (node, exits) = random.choice(routes(&whole)).unwrap();
        let guid = whole.topology[node].guid;
        let port_guid = random.choice(whole.topology.ports_of(node).map(|(_, port)| port.guid).collect::<Vec<_>>());
        for destination in [route(&exits), Destination::Guid(guid), Destination::Guid(port_guid.unwrap())] {
            let plan = Plan::new(&truth).with(Fault::Latency { seconds: 0.0001, jitter: 0.02 * random.f64().powi(3) });
            let mut rig = approach(plan, destination.clone());
            let seen = rig.collector.snapshot();
            assert_eq!(links_of(&seen.topology, guid), links_of(&whole.topology, guid), "seed {seed}: {destination:?}");

            rig.collector.select(move |all| all.ports_of(all.node_index(guid).unwrap()).map(|it| it.0).collect());
            rig.sweep();
            let read = rig.collector.snapshot();
            for (port, _) in read.topology.ports_of(read.topology.node_index(guid).unwrap()) {
                assert_eq!(read.readings[port].current(MARK), Some(rig.truth(read.topology.id(port), MARK)));
            }
            assert!(read.managers.master.is_some(), "seed {seed}");
        }
    }
}

#[test]
fn a_route_and_our_own_guid_cost_the_same_on_a_fabric_of_any_size() {
    let smps = [256, 1024].map(|hosts| {
        let topology = fat_tree(hosts).unwrap();
        let own = Plan::new(&topology).control.port_id("host0001").unwrap().guid;
        [Destination::Guid(own), route(&[]), route(&[1, 9])]
            .map(|destination| approach(Plan::new(&topology), destination).collector.sent().smps)
    });
    assert!(smps[0] == smps[1] && smps[0].iter().all(|&count| count <= 16), "{smps:?}");
}

#[test]
fn a_node_that_does_not_turn_up_is_sought_everywhere() {
    let silent = Plan::new(&racks()).with(Fault::Silence { node: "host02".into(), to: Silence::Everything });
    let rig = approach(silent, route(&[1, 2]));
    assert_eq!(rig.collector.snapshot().topology.node_count(), racks().node_count() - 1);
    assert_eq!(approach(Plan::new(&racks()), Destination::Guid(Guid(1))).differences(), NONE);
}

#[test]
fn a_route_is_not_followed_through_an_adapter() {
    let rig = approach(Plan::new(&racks()), route(&[1, 2, 1]));
    assert_eq!(rig.control.differences(&rig.collector.snapshot().topology), NONE);
}

#[test]
fn the_sa_is_asked_for_the_one_path_and_its_sl_is_used() {
    let mut plan = Plan::new(&racks()).with(Fault::ServiceLevel { node: "leaf1".into(), sl: 3 });
    plan.setup.notices = false;
    plan.setup.engine.run = Run::Pass(Reach::WayTo(route(&[1])), CounterSet::ALL);
    let (mut rig, (note, asked)) = (plan.open(), mpsc::channel());
    rig.control.tap(move |sent| note.send(sent.datagram.mad.clone()).unwrap_or_default());
    rig.discover();
    rig.sweep();
    let (port, index) = (rig.id("leaf1/2"), rig.index("leaf1/2"));
    assert_eq!(rig.reading("leaf1/2").current(MARK), Some(rig.truth(port, MARK)));

    let lid = rig.collector.snapshot().topology[index].lid;
    let every_path = || (1..99).map(|lid| PathRecord { lid: Lid(lid), sl: 0 });
    let matched = |query: Mad| {
        let table = PathRecord::emit_table(query.view(), every_path());
        PathRecord::parse_table(MadView::new(&table).unwrap()).map(|path| path.lid).collect::<Vec<_>>()
    };
    let queries = asked.try_iter().filter(|mad| mad.view().method() == Method::GET_TABLE);
    assert_eq!(queries.map(matched).collect::<Vec<_>>(), [[lid]]);
}

#[test]
fn an_sa_that_is_too_busy_does_not_pass_for_a_missing_sm() {
    let far_master = || Plan::new(&racks()).with(start_sm("host12")).with(Fault::StopSm {});
    for (fault, has_master) in [
        (Fault::Silence { node: "host12".into(), to: Silence::Sa }, true),
        (Fault::Silence { node: "host12".into(), to: Silence::Everything }, false),
    ] {
        let plan = far_master();
        plan.clock.sleep(Duration::from_secs(60));
        assert_eq!(approach(plan.with(fault), route(&[])).collector.snapshot().managers.master.is_some(), has_master);
    }
}

#[test]
fn lost_mads_hide_nothing_of_the_node() {
    let whole = Plan::new(&racks()).start().collector.snapshot();
    for seed in 0..30 {
        let plan = Plan::new(&racks()).with(Fault::Loss { share: 0.2 });
        plan.control.seed(seed);
        let rig = approach(plan, route(&[1, 7, 2]));
        let (seen, leaf) = (rig.collector.snapshot(), rig.id("leaf2/1").guid);
        assert_eq!(links_of(&seen.topology, leaf), links_of(&whole.topology, leaf), "seed {seed}");
        assert!(seen.managers.master.is_some(), "seed {seed}");
    }
}
