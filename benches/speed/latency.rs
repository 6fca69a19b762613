//! Whether slow agents hold up the news of the others.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::{
    figures::{Figures, Target, compare},
    support::{Lab, Process},
    tree::Tree,
};

const LATENCY: Duration = Duration::from_millis(1);
const SLOW_SWITCHES: [&str; 3] = ["leaf1", "leaf2", "leaf3"];
const SLOW_QUERY: Duration = Duration::from_millis(100);
/// The default.
const INTERVAL: Duration = Duration::from_secs(2);

/// How soon an error on a quick switch is told, beside slow switches and without them.
pub fn report(rounds: u32) {
    println!("{} switches take {SLOW_QUERY:?} a query, one at a time", SLOW_SWITCHES.len());
    let mut all = Figures::default();
    for (name, slow) in [("none slow", &SLOW_SWITCHES[..0]), ("three slow", &SLOW_SWITCHES[..])] {
        let mut lab = Tree::SMALL.start();
        lab.relay().set_latency(LATENCY);
        for switch in slow {
            let lid = lab.wiring.lid(switch);
            lab.relay().set_slow_agent(lid, SLOW_QUERY);
        }
        let mut watch = Process::start(lab.fabrictop().args(["watch", "--json"]));
        watch.wait_for(r#""kind":"ready""#);
        for round in 1..=rounds {
            // Each round's error comes at another point of the interval.
            thread::sleep(INTERVAL * (round - 1) / rounds);
            all.add(name, seconds_until_told(&mut lab, &mut watch, round));
        }
    }
    compare("s: until an error is told, three slow / none", all.get("three slow"), all.get("none slow"), Target::None);
    all.add("the longest of those, in intervals", all.get("three slow").most / INTERVAL.as_secs_f64());
    all.print("the longest of those, in intervals", Target::AtMost(2.0));
}

fn seconds_until_told(lab: &mut Lab, watch: &mut Process, round: u32) -> f64 {
    let told = |output: &str| output.matches("ERR 4C31").count();
    let before = told(&watch.stdout());
    lab.set_counter("leaf7", 2, "PortCounters.SymbolErrorCounter", round.into());
    let began = Instant::now();
    watch.wait_until("the error", |output| told(output) > before);
    began.elapsed().as_secs_f64()
}
