//! The samples of recordings, snapshot documents, memories and what was paged.
#![allow(clippy::unwrap_used)]

use std::{collections::BTreeSet, fs};

use fabrictop::{
    formats::read_unpacked,
    sim,
    store::{LookFile, paged, recording::DEFAULT_LIMIT},
};
use serde_json::Value;

use super::sample;
use crate::recording::{
    documents::assert_within,
    rig::{Rig, after, json_of, replayed_at, scratch},
};

fn json_in(name: &str) -> Value {
    serde_json::from_str(&read_unpacked(&sample(name), 16 << 20).unwrap()).unwrap()
}

fn reopened(name: &str) -> Value {
    json_of(&LookFile::open(&sample(name)).unwrap().last_moment().unwrap())
}

/// The files of 0.2.0 are all of this moment. The plan's tally is only ever written.
fn moment_of_0_2() -> Value {
    let mut document = json_in("snapshot-1-v0.2.json");
    document.as_object_mut().unwrap().remove("plan").unwrap();
    document
}

#[test]
fn a_snapshot_document_of_format_1_opens() {
    assert_within(&json_in("snapshot-1.json"), &reopened("snapshot-1.json"), "");
    assert_within(&moment_of_0_2(), &reopened("snapshot-1-v0.2.json"), "");
    assert_within(&json_in("snapshot-1-v0.3.json.gz"), &reopened("snapshot-1-v0.3.json.gz"), "");
}

#[test]
fn a_recording_of_0_2_opens_with_its_modules_racks_incidents_and_clock() {
    assert_within(&moment_of_0_2(), &reopened("recording-1-v0.2.rec"), "");
    let last = LookFile::open(&sample("recording-1-v0.2.rec")).unwrap().last_moment().unwrap();
    assert!(matches!(&last.incidents[..], [outage] if outage.line().ends_with("spine0/1: link down")));
    // Its second run began with the clock set back.
    let early = "2026-12-25T10:00:05Z".parse().unwrap();
    assert!(replayed_at(&sample("recording-1-v0.2.rec"), early).taken.wall <= early);
}

/// Whatever 0.2.0 wrote of its findings and their evidence must be there when it is written again.
#[test]
fn the_diagnosis_in_a_memory_and_a_recording_of_0_2_is_read_whole() {
    let file = fs::read(sample("memory-1-v0.2.memory")).unwrap();
    let (_, body): (Vec<u8>, Vec<u8>) = postcard::from_bytes(&file["fabrictop memory 1\n".len()..]).unwrap();
    let body = zstd::decode_all(&body[..]).unwrap();
    let start = body.windows(9).position(|text| text == b"{\"taken\":").unwrap();
    let written: Value = serde_json::from_slice(&body[start..]).unwrap();
    assert_eq!([&written["open"], &written["incidents"]].map(|list| list.as_array().unwrap().len()), [8, 2]);

    let (document_look, _) = LookFile::open(&sample("snapshot-1-v0.2.json")).unwrap().read().unwrap();
    for name in ["memory-1-v0.2.memory", "recording-1-v0.2.rec"] {
        let (look, saved) = LookFile::open(&sample(name)).unwrap().read().unwrap();
        assert_within(&written, &serde_json::to_value(saved).unwrap(), name);
        for (port, _) in document_look.topology.ports() {
            let id = document_look.topology.id(port);
            assert_eq!(look.reading(id).unwrap().totals, document_look.reading(id).unwrap().totals, "{name}");
        }
    }
}

#[test]
fn what_was_paged_or_is_owed_is_read_whole() {
    for name in ["paged-1-v0.2.json", "paged-1-v0.3.json"] {
        let (_folder, path) = scratch();
        paged::write(&path, &paged::read(&sample(name)).unwrap()).unwrap();
        let again: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        assert_within(&json_in(name), &again, name);
    }
}

/// The document was saved from the live run, at the recording's last sweep.
#[test]
fn a_recording_of_format_1_opens() {
    let last = replayed_at(&sample("recording-1.rec"), after(3600));
    assert_within(&json_in("snapshot-1.json"), &json_of(&last), "");
    let kinds: BTreeSet<_> = last.feed.entries().map(|entry| entry.event.kind.name()).collect();
    assert_eq!(
        Vec::from_iter(kinds).join(" "),
        "changed cleared errors finding link-down link-up monitor nak node-found node-lost ready reset sm trap"
    );
    assert!(!last.adapters.ports.is_empty() && !last.conflicts.is_empty() && !last.trap_counts.is_empty());
}

#[test]
fn a_recording_of_format_1_can_be_appended_to() {
    let (_folder, path) = scratch();
    fs::write(&path, fs::read(sample("recording-1.rec")).unwrap()).unwrap();
    Rig::new(&path, &sim::fat_tree(4).unwrap(), after(7200), DEFAULT_LIMIT).run(5);
    assert_eq!(replayed_at(&path, after(7205)).sweep_count, 3);
    assert_within(&json_in("snapshot-1.json"), &json_of(&replayed_at(&path, after(3600))), "");
}

#[test]
fn a_memory_with_a_log_of_runs_is_read_whole() {
    let (look, saved) = LookFile::open(&sample("memory-1-runs.memory")).unwrap().read().unwrap();
    let runs = &look.runs;
    let boot = runs.boot.as_ref().unwrap();
    assert_eq!((boot.id.as_str(), boot.time), ("one", "2026-12-25T09:00:00Z".parse().unwrap()));
    let starts: Vec<_> = runs.watched.0.iter().map(|span| span.start.strftime("%R").to_string()).collect();
    assert_eq!(starts, ["10:00", "10:00", "11:00"]);
    assert_eq!(runs.taken_in.len(), 1);
    let [(reported, _)] = runs.reported.as_deref().unwrap() else { panic!("{runs:?}") };
    assert_eq!(*reported, saved.findings()[0].id);
    assert!(!look.first_lights.is_empty() && look.first_lights.values().all(|light| !light.lanes.is_empty()));
}
