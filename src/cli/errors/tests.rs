//! What a pass asks of the engine, and a host that turns up during one.

use clap::Parser;

use super::*;
use crate::{
    sim::{Control, Copies, Fault, Silence, Simulator, Step, fat_tree},
    transport::Clock,
    workers::{Collector, Setup},
};

const LATE_HOST: &str = "host0005";
/// It keeps the sweep going until the other has been found.
const SLOW_HOST: &str = "host0002";

#[derive(Parser)]
#[command(version)]
struct Line {
    #[command(flatten)]
    args: Args,
}

/// Discovered without [`LATE_HOST`], which answers from now on.
fn discovered() -> (Collector, Control) {
    let clock = Clock::starting_at(jiff::Timestamp::UNIX_EPOCH);
    let simulator = Simulator::new(&fat_tree(8).unwrap(), clock.clone());
    let control = simulator.control();
    control.inject(Fault::Silence { node: LATE_HOST.into(), to: Silence::Everything }).unwrap();
    let mut collector = Collector::new(Box::new(simulator), clock, Setup::default());
    collector.discover().unwrap();
    let slow = Fault::Slow { node: SLOW_HOST.into(), seconds: 0.25 };
    control.play([Fault::Recover { node: LATE_HOST.into() }, slow].map(|fault| Step { at: 0.0, every: None, fault }));
    (collector, control)
}

#[test]
fn a_host_that_answers_only_during_the_sweep_is_read() {
    let ((mut collector, _control), args) = (discovered(), Line::parse_from(["errors"]).args);
    let first = targets::choose(&args, &collector.snapshot()).unwrap();
    let found_at_first = first.len();

    let all =
        pass::read(&mut collector, &args, &Options::default(), first, &Progress::new(&Console::standard())).unwrap();
    assert_eq!(all.len(), found_at_first + 1);
    let ports: Vec<_> = all.iter().flat_map(|target| target.ports.clone()).collect();
    let part = Part::Totals { ports: &ports, over_threshold: 0, is_one_node: false };
    assert_eq!(Verdict::new(&collector.snapshot(), part, Policy::PRESENT).gaps, []);
}

#[test]
fn it_is_cleared_only_if_no_question_left_it_out() {
    const COUNTER: Counter = Counter::SymbolErrorCounter;
    for (was_asked, left) in [(true, [Some(0), Some(7)]), (false, [Some(0), Some(0)])] {
        let ((mut collector, control), args) = (discovered(), Line::parse_from(["errors", "-k"]).args);
        let hosts = ["host0004", LATE_HOST];
        for host in hosts {
            control.inject(Fault::Set { port: host.into(), counter: COUNTER, value: 7, copies: Copies::Both }).unwrap();
        }
        let (mut clearing, first) = (Clearing::new(&args), targets::choose(&args, &collector.snapshot()).unwrap());
        if was_asked {
            assert!(clearing.propose(&collector.snapshot(), &first).starts_with("Clear the error counters of"));
        }
        let all = pass::read(&mut collector, &args, &Options::default(), first, &Progress::new(&Console::standard()))
            .unwrap();
        control.inject(Fault::Recover { node: SLOW_HOST.into() }).unwrap();
        assert_eq!(clearing.carry_out(&mut collector, &all, &Console::standard()).unwrap(), !was_asked);

        collector.sweep().unwrap();
        let snapshot = collector.snapshot();
        let index = |host| snapshot.topology.port_index(control.port_id(host).unwrap()).unwrap();
        assert_eq!(hosts.map(|host| snapshot.readings[index(host)].current(COUNTER)), left);
    }
}

#[test]
fn discovery_is_narrowed_to_a_named_node_unless_a_hostlist_must_be_matched() {
    let is_narrowed = |flags: &str, nodes: Option<&str>| {
        let args = Line::parse_from(flags.split(' ')).args;
        let run = kind_of_pass(&args, &Options::default(), &Clearing::new(&args), nodes.is_some());
        matches!(run, Run::Pass(Reach::WayTo(_), _))
    };
    assert!(is_narrowed("errors -G 0x1", None) && is_narrowed("errors -D 0,1", None));
    assert!(!is_narrowed("errors", None) && !is_narrowed("errors -D 0,1", Some("gpu01")));
}
