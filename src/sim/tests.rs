use std::time::Duration;

use jiff::Timestamp;

use super::*;
use crate::wire::{
    Address, Counter, CounterSet, Key, Lid, Mad, PortNumber, PortState,
    mad::{Attribute, MadView, Route, Status},
    notice::Notice,
    pma::{self, Block},
    sa::InformInfo,
    smp::{self, NodeInfo, PortInfo},
};

const TIMEOUT: Duration = Duration::from_millis(200);

/// A fat tree of 40 hosts, asked one MAD at a time.
struct Bench {
    simulator: Simulator,
    control: Control,
    clock: Clock,
}

impl Bench {
    fn new() -> Self {
        let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
        let simulator = Simulator::new(&fat_tree(40).unwrap(), clock.clone());
        Self { control: simulator.control(), simulator, clock }
    }

    fn inject(&self, fault: &str) {
        self.control.inject(toml::from_str(&fault.replace(", ", "\n")).unwrap()).unwrap();
    }

    fn next(&mut self) -> Option<Mad> {
        match self.simulator.receive(2 * TIMEOUT).unwrap()? {
            Incoming::Mad { bytes, .. } => Some(Mad::from_bytes(bytes)),
            Incoming::TimedOut { .. } => None,
        }
    }

    fn ask(&mut self, to: Address, mad: Mad) -> Option<Mad> {
        self.simulator.send(&Outgoing { to, mad, timeout: TIMEOUT }).unwrap();
        self.next()
    }

    fn directed(&mut self, hops: &[u8], attribute: Attribute, modifier: u32) -> Option<Mad> {
        let route = hops.iter().fold(Route::LOCAL, |route, &hop| route.then(PortNumber(hop)).unwrap());
        self.ask(Address::subnet(Lid::PERMISSIVE), Mad::directed_get(&route, attribute, modifier, Key::default()))
    }

    fn pma(&mut self, port: &str, mad: impl FnOnce(PortNumber) -> Mad) -> Option<Mad> {
        let (id, topology) = (self.control.port_id(port).unwrap(), self.control.topology());
        self.ask(Address::general(topology[topology.port_index(id).unwrap()].lid, 0, 1), mad(id.port))
    }

    fn read(&mut self, port: &str, block: Block, counter: Counter) -> u64 {
        let answer = self.pma(port, |number| pma::get(block.attribute(), number)).unwrap();
        block.parse(answer.view().payload(), CounterSet::only(counter)).unwrap().next().unwrap().1
    }

    fn subscribe(&mut self) {
        assert!(self.simulator.claim_reports().unwrap());
        let sa = Address::general(self.simulator.local_port().sm_lid, 0, 1);
        self.ask(sa, InformInfo { generic: true, subscribe: true }.set()).unwrap();
    }

    fn traps(&mut self, acknowledge: bool) -> Vec<u16> {
        let to = Address::general(self.simulator.local_port().sm_lid, 0, 1);
        let mut traps = Vec::new();
        while let Some(report) = self.next() {
            traps.push(Notice::parse(report.view().payload()).unwrap().trap().unwrap().0);
            let mad = report.view().response(Status::OK);
            if acknowledge {
                self.simulator.send(&Outgoing { to, mad, timeout: Duration::ZERO }).unwrap();
            }
        }
        traps
    }
}

#[test]
fn directed_routes_cross_switches_and_stop_at_adapters() {
    let mut bench = Bench::new();
    let spine = NodeInfo::parse(bench.directed(&[1, 34], smp::NODE_INFO, 0).unwrap().view().payload()).unwrap();
    assert_eq!(spine.guid, bench.control.port_id("spine001/2").unwrap().guid);
    assert_eq!(spine.entry_port, PortNumber(2));
    let host = PortInfo::parse(bench.directed(&[1, 2], smp::PORT_INFO, 1).unwrap().view().payload(), None).unwrap();
    assert_eq!((host.state, host.link.rate_name()), (PortState::Active, Some("4xNDR".into())));

    let before = bench.clock.moment();
    assert_eq!(bench.directed(&[1, 2, 1], smp::NODE_INFO, 0), None);
    assert_eq!(bench.clock.moment().since(before), TIMEOUT);
}

#[test]
fn what_one_end_sends_the_other_receives_below_capacity_and_through_changes() {
    let bench = Bench::new();
    let ends = ["leaf001/2", "host0002/1"].map(|port| bench.control.port_id(port).unwrap());
    let words = |end: usize, counter| bench.control.counter(ends[end], counter, Copies::Wide).unwrap();
    let phases = [
        ("fault = 'traps', on = false", 1e8..50e9),
        ("fault = 'pull', port = 'leaf001/2'", 0.0..1.0),
        ("fault = 'plug', port = 'host0002'", 1e8..50e9),
        ("fault = 'load', port = 'host0002', share = 1", 48e9..50e9),
        ("fault = 'train', port = 'host0002', width = '1x'", 12e9..12.5e9),
        ("fault = 'load', port = 'host0002', share = 0", 0.0..1.0),
    ];
    for (fault, bytes_per_second) in phases {
        let mut last = words(0, Counter::PortXmitData);
        bench.inject(fault);
        for _ in 0..100 {
            bench.clock.sleep(Duration::from_secs(1));
            let sent = words(0, Counter::PortXmitData);
            assert_eq!(sent, words(1, Counter::PortRcvData));
            assert!(bytes_per_second.contains(&((sent - last) as f64 * 4.0)), "{fault}: {last} to {sent}");
            last = sent;
        }
    }
}

#[test]
fn each_width_saturates_and_is_cleared_by_itself() {
    let (mut bench, symbol) = (Bench::new(), Counter::SymbolErrorCounter);
    bench.inject("fault = 'set', port = 'leaf002', counter = 'SymbolErrorCounter', value = 70000");
    let both =
        |bench: &mut Bench, port| [Block::Counters, Block::Extended].map(|block| bench.read(port, block, symbol));
    assert_eq!(both(&mut bench, "leaf002/3"), [65535, 70000]);
    bench.pma("leaf002/3", |number| Block::Counters.reset(number, CounterSet::ERRORS).unwrap()).unwrap();
    assert_eq!([both(&mut bench, "leaf002/3"), both(&mut bench, "leaf002/4")], [[0, 70000], [65535, 70000]]);

    let sum = bench.pma("leaf002/1", |_| pma::get(Block::Extended.attribute(), PortNumber::ALL)).unwrap();
    assert!(Block::Extended.parse(sum.view().payload(), CounterSet::only(symbol)).unwrap().eq([(symbol, 64 * 70000)]));
}

#[test]
fn agents_differ_in_how_they_lack_an_attribute() {
    let mut bench = Bench::new();
    let statuses = ["modern", "ibsim", "narrow", "mlx5"].map(|agent| {
        bench.inject(&format!("fault = 'agent', node = 'host0002', agent = '{agent}'"));
        bench.pma("host0002", |number| pma::get(Attribute(0x00fe), number)).as_ref().map(Mad::view).map(MadView::status)
    });
    assert_eq!(statuses, [Some(Status::UNSUPPORTED), None, Some(Status::UNSUPPORTED), Some(Status::OK)]);
}

#[test]
fn a_cable_brings_its_traps_until_they_are_acknowledged_or_the_sm_restarts() {
    let mut bench = Bench::new();
    bench.subscribe();
    bench.inject("fault = 'pull', port = 'leaf002/1'");
    assert_eq!(bench.traps(false), [128, 65]);
    bench.clock.sleep(Duration::from_secs(1));
    assert_eq!(bench.traps(true), [128, 65]);
    bench.clock.sleep(Duration::from_secs(1));
    bench.inject("fault = 'plug', port = 'leaf002/1'");
    assert_eq!(bench.traps(true), [128, 64]);
    assert_eq!(bench.read("host0033", Block::Counters, Counter::LinkDownedCounter), 1);

    bench.inject("fault = 'start-sm', node = 'host0001'");
    bench.inject("fault = 'pull', port = 'leaf002/1'");
    assert_eq!((bench.traps(true), bench.control.subscriptions()), (vec![], 0));
}

#[test]
fn without_an_sm_only_directed_routes_work() {
    let mut bench = Bench::new();
    let healthy = bench.control.topology();
    bench.inject("fault = 'no-sm'");
    assert_eq!((bench.simulator.local_port().state, bench.simulator.local_port().lid), (PortState::Init, Lid(0)));
    assert!(bench.directed(&[1, 33], smp::NODE_INFO, 0).is_some());
    assert_eq!(bench.ask(Address::general(Lid(1), 0, 1), pma::get(pma::CLASS_PORT_INFO, PortNumber(0))), None);
    bench.inject("fault = 'start-sm', node = 'leaf001'");
    assert_eq!(bench.control.differences(&healthy), [""; 0]);
}

#[test]
fn a_misspelt_fault_is_refused() {
    assert!(toml::from_str::<Step>("fault = 'pull'\nport = 'leaf001/1'\nsecond = 3").is_err());
    let bench = Bench::new();
    bench.control.schedule(Duration::ZERO, Fault::Kill { node: "leaf9".into() });
    assert_eq!(bench.control.refused()[0].to_string(), "no node has the name, GUID or LID \"leaf9\"");
}

#[test]
fn the_demo_plays_for_an_hour_on_ports_that_exist() {
    let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
    let control = demo(clock.clone()).control();
    let cluster = control.topology();
    let far_end = |port| cluster[cluster.port_index(control.port_id(port).unwrap()).unwrap()].peer.unwrap();
    assert_eq!(
        ["leaf12/10", "leaf33/22", "spine07/33", "leaf01/39"].map(|port| cluster.port_title(far_end(port))),
        ["gpu0042 mlx5_3", "gpu0150 mlx5_0", "leaf33/39", "spine07/1"]
    );
    clock.sleep(Duration::from_secs(3600));
    assert_eq!(control.refused(), []);
}
