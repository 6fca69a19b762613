//! What is replayed equals what was live.

use std::{sync::Arc, time::Duration};

use fabrictop::{
    fabric::{Event, EventKind, History, ReadStatus, Reading, Rise, SweepRecord, Topology},
    health::Snapshot,
    sim,
    store::recording::{DEFAULT_LIMIT, Rebuilder, Recording},
    wire::{Counter, CounterSet},
    workers::{Request, ResetOrder, inputs::adapters},
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::rig::{Rig, START, after, frames, json_of, last_leaf_port, port_in, query, replayed_at, scratch};

pub fn random_fault(random: &mut Rng, topology: &Topology) -> Value {
    let links: Vec<_> = topology.links().collect();
    let (near, far) = links[random.usize(..links.len())];
    let id = topology.id(if random.bool() { near } else { far });
    let (node, port) = (id.guid.to_string(), format!("{}/{}", id.guid, id.port));
    let counter = Counter::ALL[random.usize(..Counter::COUNT)].name();
    let seconds = random.f64() * 12.0;
    match random.u8(..19) {
        0 | 1 => json!({"fault": "add", "port": port, "counter": counter, "amount": random.u64(1..100_000)}),
        2 => json!({"fault": "rate", "port": port, "counter": counter, "per_second": seconds}),
        3 => json!({"fault": "clear", "port": port, "traffic": random.bool()}),
        4 | 5 => json!({"fault": "pull", "port": port, "seconds": seconds}),
        6 => json!({"fault": "train", "port": port, "width": "1x"}),
        7 => json!({"fault": "reboot", "node": node, "seconds": seconds}),
        8 => json!({"fault": "rename", "node": node, "name": format!("n{} \"é\u{1b}", random.u8(..))}),
        9 => json!({"fault": "silence", "node": node, "to": "counters"}),
        10 => json!({"fault": "recover", "node": "*"}),
        11 => json!({"fault": "trap", "port": port, "number": random.choice([129, 144, 256, 257, 999])}),
        12 => json!({"fault": "add-node", "name": "new mlx5_0", "to": format!("{node}/{}", random.u8(1..40))}),
        13 => json!({"fault": "lid", "port": port, "lid": random.u16(1..40)}),
        14 => json!({"fault": "stop-sm"}),
        15 => json!({"fault": "start-sm", "node": node}),
        16 => json!({"fault": "loss", "share": random.f64() / 10.0}),
        17 => json!({"fault": "pull", "port": port}),
        _ => json!({"fault": "load", "port": port, "share": random.f64()}),
    }
}

fn live_through_random_faults(rig: &mut Rig, seed: u64) {
    let (mut random, topology) = (Rng::with_seed(seed), rig.control.topology());
    rig.control.seed(seed);
    rig.collector.add_input(Box::new(adapters::Demo::default()));
    rig.collector.sweep().unwrap();
    for _ in 0..30 {
        // A fault may not apply to the fabric as the earlier ones left it.
        let _ = rig.control.inject(serde_json::from_value(random_fault(&mut random, &topology)).unwrap());
        let port = topology.id(topology.links().nth(random.usize(..4)).unwrap().1);
        match random.u8(..12) {
            0 => rig.collector.request(Request::Reset(ResetOrder { ports: vec![port], traffic: random.bool() })),
            1 => rig.collector.request(Request::Focus(Some(port))),
            _ => {}
        }
        rig.collector.run_for(Duration::from_millis(random.u64(..6000))).unwrap();
    }
}

fn events(snapshot: &Snapshot) -> Vec<(jiff::Timestamp, &Event)> {
    snapshot.feed.entries().map(|entry| (entry.first, &entry.event)).collect()
}

/// Traffic is stored at the end of each sweep, and everything else at every frame.
fn assert_same(replayed: &Snapshot, live: &Snapshot, with_traffic: bool) {
    assert!(replayed.topology == live.topology, "topology at {:?}", live.taken);
    assert_eq!(
        (replayed.phase, replayed.sweep, &replayed.origin, &replayed.managers, &replayed.conflicts),
        (live.phase, live.sweep, &live.origin, &live.managers, &live.conflicts)
    );
    assert_eq!((&replayed.findings, &replayed.trap_counts), (&live.findings, &live.trap_counts));
    assert_eq!((&replayed.adapters, replayed.discovery), (&live.adapters, live.discovery));
    assert_eq!(events(replayed), events(live));
    assert_eq!(replayed.incidents, live.incidents);
    assert!(replayed.physical.devices == live.physical.devices, "modules at {:?}", live.taken);
    let mut charted = replayed.history.sweeps().rev().zip(live.history.sweeps().rev());
    // A recording keeps the span of each sweep, not that of each rise, which only live judging uses.
    let as_stored = |live: &SweepRecord| {
        let rises = live.rises.iter().map(|&rise| Rise { span: live.span, ..rise }).collect();
        SweepRecord { rises, ..live.clone() }
    };
    assert!(charted.all(|(replayed, live)| *replayed == as_stored(live)), "history at {:?}", live.taken);
    let traffic = CounterSet::TRAFFIC | CounterSet::only(Counter::PortXmitWait);
    let compared = if with_traffic { CounterSet::ALL } else { CounterSet::ALL - traffic };
    let view = |reading: &Reading| {
        let each = |counter| (counter, reading.value(counter), reading.risen.get(counter), reading.rate(counter));
        let at = (with_traffic || reading.status != ReadStatus::Ok).then_some(reading.at);
        (reading.status, at, reading.agent, reading.implausible, compared.iter().map(each).collect::<Vec<_>>())
    };
    for (port, _) in live.topology.ports() {
        assert_eq!(view(&replayed.readings[port]), view(&live.readings[port]), "{}", live.topology.port_title(port));
    }
}

#[test]
fn replay_equals_live_for_random_fault_schedules() {
    let seeds = std::env::var("FABRICTOP_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let (_folder, path) = scratch();
        let mut rig = Rig::new(&path, &sim::fat_tree(6).unwrap(), START, DEFAULT_LIMIT);
        live_through_random_faults(&mut rig, seed);
        let published: Vec<Arc<Snapshot>> = rig.finish();
        let moment = |snapshot: &Snapshot| (snapshot.taken, snapshot.sweep_count, snapshot.feed.pushed());
        let ends_sweep = |place: usize| published[place].sweep_count > published[place.saturating_sub(1)].sweep_count;

        let recording = Recording::open(&path).unwrap();
        let (mut forwards, mut stored) = (Rebuilder::default(), Vec::new());
        for frame in frames(&recording) {
            let replayed = forwards.snapshot(&recording, frame).unwrap();
            let from = stored.last().map_or(0, |&(_, place)| place + 1);
            let place = (from..published.len()).find(|&place| moment(&published[place]) == moment(&replayed)).unwrap();
            assert_same(&replayed, &published[place], ends_sweep(place));
            // Charts start afresh where the ports were renumbered.
            let numbering = published[place].topology.numbering();
            let charted = (0..=place).filter(|&n| ends_sweep(n) && published[n].topology.numbering() == numbering);
            assert_eq!(replayed.history.sweeps().len(), charted.count().min(History::SWEEPS));
            stored.push((frame, place));
        }
        for place in (1..published.len()).filter(|&place| published[place].sweep_count > 0) {
            let (before, now) = (&published[place - 1], &published[place]);
            let is_news = ends_sweep(place) || before.topology != now.topology || events(before) != events(now);
            assert!(!is_news || stored.iter().any(|stored| stored.1 == place), "nothing stored at {:?}", now.taken);
        }
        Rng::with_seed(seed).shuffle(&mut stored);
        for &(frame, place) in &stored[..10] {
            assert_same(&forwards.snapshot(&recording, frame).unwrap(), &published[place], ends_sweep(place));
        }
    }
}

#[test]
fn a_restart_appends_and_the_gap_shows_with_the_errors_counted_meanwhile() {
    let (_folder, path) = scratch();
    let topology = sim::fat_tree(4).unwrap();
    let port = last_leaf_port(&topology);
    let set = |counter: &str, value: u64| json!({"fault": "set", "port": port, "counter": counter, "value": value});
    for (start, symbols, discards) in [(0, 5, 9), (600, 47, 2)] {
        let mut rig = Rig::new(&path, &topology, after(start), DEFAULT_LIMIT);
        rig.inject(set("SymbolErrorCounter", symbols));
        rig.inject(set("PortXmitDiscards", discards));
        rig.run(20);
    }

    let in_gap = replayed_at(&path, after(300));
    assert!(in_gap.taken.wall <= after(20));
    assert_eq!(port_in(&json_of(&in_gap), &port)["counters"]["SymbolErrorCounter"], 5);
    let resumed = replayed_at(&path, after(620));
    let rises = events(&resumed).into_iter().filter_map(|(_, event)| match event.kind {
        EventKind::Errors { counter, delta } => Some((counter, delta)),
        _ => None,
    });
    assert_eq!(rises.collect::<Vec<_>>(), [(Counter::SymbolErrorCounter, 42), (Counter::PortXmitDiscards, 2)]);
    assert_eq!(query(&path, "SELECT kind FROM events WHERE text LIKE '%gap%'"), ["monitor", "cleared"]);
    let marks = &resumed.timeline.unwrap().marks;
    assert_eq!([0, marks.len() / 2, marks.len() - 1].map(|place| marks[place].recorded), [true, false, true]);
    assert_eq!(marks.iter().map(|mark| mark.errors).sum::<u64>(), 44);
}

#[test]
fn a_clock_that_is_set_back_loses_no_frame() {
    let (_folder, path) = scratch();
    let mut rig = Rig::small(&path);
    rig.run(10);
    rig.clock.step_wall(jiff::SignedDuration::from_hours(-1));
    rig.run(10);
    let live = rig.finish();
    assert_eq!(replayed_at(&path, after(10)).sweep_count, 5);
    let last = replayed_at(&path, after(20) - Duration::from_hours(1));
    assert_eq!(last.sweep, live.last().unwrap().sweep);
    assert_eq!(last.history.sweeps().len() as u64, last.sweep_count);
}

#[test]
fn findings_are_rows_with_their_opening_and_closing() {
    let (_folder, path) = scratch();
    let mut rig = Rig::small(&path);
    rig.run(5);
    let port = last_leaf_port(&rig.control.topology());
    rig.inject(json!({"fault": "train", "port": port, "width": "1x"}));
    rig.run(30);
    let spells = "SELECT severity || ' ' || (closed IS NULL) FROM findings WHERE kind = 'degraded'";
    assert_eq!(query(&path, spells), ["warning 1"]);
    rig.inject(json!({"fault": "train", "port": port, "width": "4x"}));
    rig.run(120);
    assert_eq!(query(&path, spells), ["warning 0"]);
    assert_eq!(query(&path, "SELECT date(min(time)) FROM events"), ["2026-12-25"]);
}
