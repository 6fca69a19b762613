//! The size limit, a disk that fails, and files that are refused.

use std::{fs, path::Path, sync::Arc, time::Duration};

use fabrictop::{
    fabric::{Direction, Event, EventKind, Observation, Severity},
    health::Snapshot,
    sim,
    store::recording::{DEFAULT_LIMIT, Rebuilder, Recording, SMALLEST_LIMIT, Writer},
    transport::Clock,
    wire::Counter,
    workers::{Output, Warnings, outputs::recorder::Recorder, replay},
};
use serde_json::json;

use super::rig::{Rig, START, after, frames, last_leaf_port, query, replayed_at, scratch};

fn folder_size(folder: &Path) -> u64 {
    fs::read_dir(folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

fn recorded(seconds: u64, path: &Path) -> Vec<Arc<Snapshot>> {
    let mut rig = Rig::small(path);
    rig.run(seconds);
    rig.finish()
}

#[test]
fn traffic_is_thinned_and_then_the_oldest_is_dropped_within_the_limit() {
    let (folder, path) = scratch();
    let mut rig = Rig::new(&path, &sim::fat_tree(48).unwrap(), START, SMALLEST_LIMIT);
    let port = last_leaf_port(&rig.control.topology());
    let errors_on = |port: &str| json!({"fault": "rate", "port": port, "counter": "PortRcvErrors", "per_second": 3});
    let run_until = |rig: &mut Rig, condition: &str| {
        let reached = (0..200).any(|_| {
            rig.run(10);
            assert!(folder_size(folder.path()) <= SMALLEST_LIMIT);
            query(&path, &format!("SELECT 'yes' WHERE {condition}")) == ["yes"]
        });
        assert!(reached, "{condition}");
    };
    rig.inject(errors_on(&port));
    run_until(&mut rig, "(SELECT min(frame) FROM rates) > 20");
    let old = replayed_at(&path, after(21));
    assert_eq!(replayed_at(&path, after(9999)).timeline.unwrap().traffic_step, None);

    rig.inject(errors_on(port.split_once('/').unwrap().0));
    run_until(&mut rig, "(SELECT min(id) FROM frames) > 1");
    let live = rig.finish();
    assert_eq!(query(&path, "SELECT text FROM events WHERE kind = 'monitor' OR frame = 1"), [""; 0]);
    let recording = Recording::open(&path).unwrap();
    assert!(Rebuilder::default().snapshot(&recording, recording.first).unwrap().taken.wall > after(21));

    let step = old.timeline.as_ref().unwrap().traffic_step.unwrap();
    let start = live.iter().find(|snapshot| snapshot.sweep_count == 1).unwrap();
    let live_at = |time| live.iter().rfind(|snapshot| snapshot.taken.wall <= time).unwrap();
    let (then, end) = (live_at(old.taken.wall), live_at(start.taken.wall + step + Duration::from_millis(1)));
    for (port, _) in then.topology.links() {
        assert_eq!(old.readings[port].value(Counter::PortRcvErrors), then.readings[port].value(Counter::PortRcvErrors));
        let [before, later] = [start, end].map(|snapshot| snapshot.readings[port].totals.get(Counter::PortXmitData));
        let average = (later - before) as f64 * 4.0 / step.as_secs_f64();
        let shown = old.readings[port].data_rate(Direction::Transmit).unwrap().0;
        assert!((shown - average).abs() <= average / 100.0, "{shown} is not {average}");
    }
}

#[test]
fn a_storm_of_events_stays_within_the_limit_and_a_lower_limit_shrinks_the_file() {
    let (folder, path) = scratch();
    let snapshot = recorded(2, &path).pop().unwrap();
    for (limit, at_least) in [(4 * SMALLEST_LIMIT, SMALLEST_LIMIT), (SMALLEST_LIMIT, 0)] {
        let mut writer = Writer::open(&path, limit).unwrap();
        let event = |n| Event::new(START, Severity::Info, EventKind::Sm, None, format!("{limit} {n:0200}"));
        writer.append(&snapshot, &mut (0..12_000).map(event).collect()).unwrap();
        assert!((at_least..=limit).contains(&folder_size(folder.path())));
        assert_eq!(replayed_at(&path, after(9)).feed.entries().last().unwrap().event, event(11_999));
    }
}

#[test]
fn a_disk_that_hangs_delays_nothing_and_is_reported() {
    let (_folder, path) = scratch();
    let live = recorded(60, &path);
    let (warn, warnings) = std::sync::mpsc::channel();
    let echo = Warnings::echoed_by(move |warning| _ = warn.send(warning.to_owned()));
    let mut recorder = Recorder::start(&path, DEFAULT_LIMIT, &Clock::system(), echo).unwrap();
    let obstacle = rusqlite::Connection::open(&path).unwrap();
    obstacle.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let (last, earlier) = live.split_last().unwrap();
    let event = Event::new(START, Severity::Info, EventKind::Sm, None, "kept");
    earlier.iter().for_each(|snapshot| recorder.published(snapshot, std::slice::from_ref(&event)));
    assert!(warnings.try_iter().any(|warning| warning.contains("cannot keep up")));

    drop(obstacle);
    recorder.published(last, std::slice::from_ref(&event));
    drop(recorder);
    assert_eq!(query(&path, "SELECT text FROM events WHERE text = 'kept'").len(), live.len());
}

#[test]
fn another_fabric_is_refused_with_the_file_untouched() {
    let (folder, path) = scratch();
    recorded(5, &path);
    let before = fs::read(&path).unwrap();
    let mut rig = Rig::new(&path, &sim::fat_tree(64).unwrap(), after(60), DEFAULT_LIMIT);
    let refusal = rig.collector.run_for(Duration::from_secs(5)).unwrap_err();
    assert!(refusal.to_string().contains("another fabric"), "{refusal}");
    drop(rig);
    assert!(fs::read(&path).unwrap() == before);
    assert_eq!(folder_size(folder.path()), before.len() as u64);
}

#[test]
fn real_fabrics_are_told_apart_by_their_switches() {
    let (_folder, path) = scratch();
    let real = |hosts: usize, guid_offset: u64| {
        let mut snapshot =
            Snapshot::from(Observation { phase: fabrictop::fabric::Phase::Polling, ..Observation::default() });
        for (_, node) in sim::fat_tree(hosts).unwrap().nodes() {
            let mut node = node.clone();
            node.guid.0 += if node.is_switch() { guid_offset } else { 0 };
            snapshot.topology.add_node(node);
        }
        Writer::open(&path, DEFAULT_LIMIT).unwrap().append(&snapshot, &mut Vec::new()).map_err(|e| e.to_string())
    };
    assert_eq!([real(64, 0), real(256, 0), real(64, 0)], [Ok(()), Ok(()), Ok(())]);
    assert!(real(64, 1 << 40).unwrap_err().contains("0 are in both"));
}

#[test]
fn a_damaged_frame_does_not_stop_later_runs_from_recording() {
    let (_folder, path) = scratch();
    recorded(5, &path);
    rusqlite::Connection::open(&path).unwrap().execute_batch("UPDATE frames SET changes = x'00'").unwrap();
    Rig::new(&path, &sim::fat_tree(4).unwrap(), after(60), DEFAULT_LIMIT).run(5);
    assert_eq!(replayed_at(&path, after(65)).sweep_count, 3);
}

#[test]
fn damage_anywhere_is_an_error_and_never_a_panic() {
    let (_folder, path) = scratch();
    recorded(9, &path);
    let (whole, mut random) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(8));
    let used: Vec<_> = (0..whole.len()).filter(|&place| whole[place] != 0).collect();
    let mut refused = 0;
    for round in 0..300 {
        let mut bytes = whole.clone();
        bytes[used[random.usize(..used.len())]] = random.u8(..);
        bytes.truncate(if round % 10 == 0 { random.usize(..whole.len()) } else { whole.len() });
        fs::write(&path, bytes).unwrap();
        refused += usize::from(replay::moment(&path, &replay::Options::default()).is_err());
    }
    assert!(refused > 30, "{refused}");
    fs::write(&path, whole).unwrap();
    assert!(frames(&Recording::open(&path).unwrap()).len() >= 5);
}
