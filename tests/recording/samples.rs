//! Files of each format version, which every later release must open. They were made once, from our simulator, and
//! are never made again: a failure here means that users' files would stop opening.

use std::{collections::BTreeSet, fs, path::PathBuf};

use fabrictop::{
    sim,
    store::{document, recording::DEFAULT_LIMIT},
};

use super::{
    documents::assert_within,
    rig::{Rig, after, json_of, replayed_at, scratch},
};

fn sample(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/formats", name].iter().collect()
}

fn stored_document() -> serde_json::Value {
    serde_json::from_slice(&fs::read(sample("snapshot-1.json")).unwrap()).unwrap()
}

#[test]
fn a_snapshot_document_of_format_1_opens() {
    assert_within(&stored_document(), &json_of(&document::read(&sample("snapshot-1.json")).unwrap()), "");
}

/// The document was saved from the live run, at the recording's last sweep.
#[test]
fn a_recording_of_format_1_opens() {
    let last = replayed_at(&sample("recording-1.rec"), after(3600));
    assert_within(&stored_document(), &json_of(&last), "");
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
    assert_within(&stored_document(), &json_of(&replayed_at(&path, after(3600))), "");
}
