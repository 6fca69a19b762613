//! What real agents do and ibsim's do not.

use fabrictop::{
    fabric::Value,
    sim::{Agent, Builder, Copies, Fault},
    wire::{Counter, CounterSet, Key, Speed, Width, link::NodeKind},
    workers::Request,
};

use super::rig::{MARK, NONE, Plan, Rig, add, racks};

const SYMBOL: Counter = Counter::SymbolErrorCounter;

fn set(port: &str, counter: Counter, value: u64, copies: Copies) -> Fault {
    Fault::Set { port: port.into(), counter, value, copies }
}

fn agent(node: &str, agent: Agent) -> Fault {
    Fault::Agent { node: node.into(), agent }
}

#[test]
fn every_width_speed_and_kind_of_node_is_discovered() {
    let mut fabric = Builder::default();
    let switch = fabric.switch("switch", 16);
    fabric.topology[switch].device_id = 0xc738;
    for (port, (&speed, &width)) in (1..).zip(Speed::ALL.iter().zip(Width::ALL.iter().cycle())) {
        let adapter = fabric.adapter(&format!("host{port}"));
        fabric.topology[adapter].device_id = 0x1003;
        fabric.cable((switch, port), (adapter, 1));
        for slot in [fabric.topology[switch].slots().nth(port.into()), fabric.topology[adapter].slots().next()] {
            let link = &mut fabric.topology[slot.unwrap()].link;
            (link.width, link.speed) = (Some(width), Some(speed));
        }
    }
    let (router, dual) = (fabric.node(NodeKind::Router, "router", 2), fabric.node(NodeKind::Ca, "dual", 3));
    for (port, far) in [(10, (router, 2)), (11, (dual, 1)), (12, (dual, 3)), (13, (switch, 14))] {
        assert!(fabric.cable((switch, port), far));
    }
    let mut rig = Plan::new(&fabric.topology).start();
    rig.run(10);
    assert_eq!([rig.anything_amiss(), rig.lines(|_| true)].concat(), NONE);
}

#[test]
fn an_error_in_either_width_is_seen_once() {
    let mut rig = Plan::new(&racks()).start();
    for (port, copies) in [("host02", Copies::Narrow), ("host03", Copies::Wide), ("host04", Copies::Both)] {
        rig.inject(set(port, SYMBOL, 26, copies));
        rig.run(6);
        let reading = rig.reading(port);
        assert_eq!((reading.value(SYMBOL), reading.risen.get(SYMBOL)), (Value::Known(26), 26), "{copies:?}");
    }
    assert_eq!(rig.told("errors").len(), 3);
}

#[test]
fn a_full_counter_is_blind_only_without_a_usable_wider_copy() {
    let mut rig = Plan::new(&racks())
        .with(agent("host03", Agent::Mlx5))
        .with(set("host02", SYMBOL, 70_000, Copies::Both))
        .with(set("host03", SYMBOL, 70_000, Copies::Both))
        .with(set("host04", Counter::PortRcvErrors, u64::MAX - 39, Copies::Wide))
        .start();
    rig.inject(add("host02", SYMBOL, 5));
    rig.run(4);
    let [wide, narrow, absurd] = ["host02", "host03", "host04"].map(|port| rig.reading(port));
    assert_eq!(
        (wide.value(SYMBOL), wide.risen.get(SYMBOL), wide.blind()),
        (Value::Known(70_005), 5, CounterSet::EMPTY)
    );
    assert_eq!((narrow.value(SYMBOL), narrow.blind()), (Value::Saturated(65_535), CounterSet::only(SYMBOL)));
    assert_eq!(absurd.implausible, CounterSet::only(Counter::PortRcvErrors));
    assert_eq!(absurd.value(Counter::PortRcvErrors), Value::Known(0));
}

#[test]
fn traffic_in_32_bits_has_a_rate_until_it_fills() {
    let mut rig = Plan::new(&racks())
        .with(agent("host02", Agent::Narrow))
        .with(Fault::Load { port: "host02".into(), share: 0.02 })
        .with(set("host02", Counter::PortXmitData, 0, Copies::Both))
        .start();
    let rate = rig.reading("host02").rate(Counter::PortXmitData).unwrap();
    assert!((0.6..1.4).contains(&(rate / (0.02 * 12.5e9))), "{rate}");
    rig.run(30);
    let full = rig.reading("host02");
    assert_eq!(full.value(Counter::PortXmitData), Value::Saturated(u32::MAX.into()));
    assert_eq!((full.rate(Counter::PortXmitData), full.value(Counter::PortXmitWait)), (None, Value::Unsupported));
}

#[test]
fn details_are_read_where_an_agent_has_them_and_unsupported_where_not() {
    let (detail, fec) = (Counter::PortLocalPhysicalErrors, Counter::FECUncorrectableBlockCounter);
    let cases = [
        (Agent::Modern, Value::Known(3), Value::Known(2)),
        (Agent::Ibsim, Value::Known(3), Value::Unsupported),
        (Agent::Narrow, Value::Unsupported, Value::Unsupported),
        (Agent::Mlx5, Value::Unsupported, Value::Unsupported),
    ];
    for (kind, expected_detail, expected_fec) in cases {
        let plan = Plan::new(&racks()).with(agent("host02", kind)).with(add("host02", SYMBOL, 11));
        let mut rig = plan.with(add("host02", Counter::PortRcvErrors, 3)).with(add("host02", detail, 3)).start();
        assert_eq!(rig.reading("host02").value(detail), expected_detail, "{kind:?}");
        rig.inject(add("host02", fec, 2));
        rig.collector.request(Request::Focus(Some(rig.id("leaf1/2"))));
        rig.run(8);
        assert_eq!((rig.reading("host02").value(fec), rig.unread()), (expected_fec, vec![]), "{kind:?}");
    }
}

#[test]
fn redirects_busy_agents_and_service_levels_are_no_obstacle() {
    let mut rig = Plan::new(&racks())
        .with(Fault::Redirect { node: "leaf2".into(), endless: false })
        .with(Fault::Busy { node: "leaf3".into(), share: 0.3 })
        .with(Fault::ServiceLevel { node: "spine1".into(), sl: 5 })
        .start();
    rig.within(4, Rig::anything_amiss);
    rig.inject(Fault::Recover { node: "leaf2".into() });
    rig.within(15, |rig| if rig.reading("leaf2/1").at > rig.reading("leaf1/1").at { vec![] } else { rig.unread() });
    rig.run(15);
    assert_eq!(rig.anything_amiss(), NONE);
}

#[test]
fn protected_nodes_are_found_with_their_keys_and_no_trap_is_raised() {
    let mut plan = Plan::new(&racks());
    let truth = plan.control.topology();
    for (index, port) in truth.addressed_ports() {
        let key = 0x5ec0_0000 + u64::from(index.0);
        plan.setup.engine.keys.by_port_guid.insert(port.guid, Key::new(key));
        plan = plan.with(Fault::MKey { node: truth[port.node].guid.to_string(), key, level: 2 });
    }
    let ends = truth.ports().filter_map(|(_, near)| Some((near, &truth[near.peer?])));
    plan.setup.engine.keys.neighbors =
        ends.map(|(near, far)| ((near.guid, near.number), (far.guid, far.number))).collect();
    let mut rig = plan.start();
    rig.run(15);
    assert_eq!((rig.anything_amiss(), rig.traps(256)), (vec![], 0));
}

#[test]
fn a_reset_clears_one_port_in_both_widths_and_its_traffic_only_on_request() {
    let detail = Counter::PortInactiveDiscards;
    for (kind, traffic) in [(Agent::Modern, false), (Agent::Modern, true), (Agent::Ibsim, true), (Agent::Narrow, false)]
    {
        let plan = Plan::new(&racks()).with(agent("leaf2", kind)).with(add("leaf2", SYMBOL, 9));
        let mut rig = plan.with(add("leaf2", detail, 4)).start();
        let (port, neighbour) = (rig.id("leaf2/2"), rig.id("leaf2/3"));
        let sent_before = rig.truth(port, Counter::PortXmitData);
        assert!(rig.reset(port, traffic), "{kind:?}");
        rig.run(6);
        assert_eq!(rig.reading("leaf2/2").value(SYMBOL), Value::Known(0));
        assert_eq!(rig.truth(port, SYMBOL), 0);
        assert_eq!(rig.truth(port, detail), if kind == Agent::Narrow { 4 } else { 0 });
        assert_eq!(rig.truth(port, Counter::PortXmitData) < sent_before, traffic);
        assert!(rig.truth(neighbour, SYMBOL) == 9 && rig.truth(neighbour, MARK) != 0);
        assert_eq!((rig.told("reset").len(), rig.told("cleared").len(), rig.told("errors").len()), (1, 0, 0));
    }
}
