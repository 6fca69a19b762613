//! `doctor` and its bundle.

use std::{collections::BTreeMap, fs, io::Read, path::Path};

use super::diagnostics::tshark;
use crate::support::{Finished, Lab, Wiring, fabrictop, run};

#[track_caller]
fn assert_says(finished: &Finished, status: i32, starts: &[&str]) {
    let has = |start: &&str| finished.stdout.lines().any(|line| line.starts_with(start));
    assert!(finished.status.code() == Some(status) && starts.iter().all(has), "{}{}", finished.stdout, finished.stderr);
}

fn unpack(bundle: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(fs::File::open(bundle).unwrap()));
    let mut parts = BTreeMap::new();
    for entry in archive.entries().unwrap() {
        let mut entry = entry.unwrap();
        let name = entry.path().unwrap().strip_prefix("fabrictop-doctor").unwrap().display().to_string();
        entry.read_to_end(parts.entry(name).or_default()).unwrap();
    }
    parts
}

#[test]
#[ignore = "needs ibsim, OpenSM and tshark"]
fn a_working_fabric_passes_and_its_bundle_opens() {
    let mut lab = Lab::small();
    let finished = run(lab.fabrictop().args(["doctor", "--bundle", "bundle.tar.gz", "-y", "0x5ec2e700dead"]));
    let lines =
        ["device", "port", "keys", "discovery  9 nodes", "SM", "counters", "notices"].map(|it| format!("ok    {it}"));
    assert_says(&finished, 0, &lines.each_ref().map(String::as_str));
    assert_says(&finished, 0, &["  PortCounters ", "  NodeInfo ", "  PortRcvErrorDetails ", "bundle.tar.gz holds:"]);

    let parts = unpack(&lab.folder().join("bundle.tar.gz"));
    assert_eq!(Vec::from_iter(parts.keys()), ["doctor.txt", "fabrictop.log", "mads.pcap", "snapshot.json"]);
    assert!(finished.stdout.as_bytes().starts_with(&parts["doctor.txt"]));
    for (name, bytes) in &parts {
        let forms = [&b"5ec2e700dead"[..], b"\x5e\xc2\xe7\x00\xde\xad"];
        assert!(!forms.iter().any(|key| bytes.windows(key.len()).any(|window| window == *key)), "{name}");
        fs::write(lab.folder().join(name), bytes).unwrap();
    }
    assert!(run(lab.fabrictop().args(["replay", "--json", "snapshot.json"])).success().contains("node5"));
    assert!(!tshark(&lab.folder().join("mads.pcap"), "infiniband.portcounters", "frame.number").is_empty());

    lab.console(&format!("Error \"{}\"[1] 100 18", lab.wiring.id("node5")));
    let finished = run(lab.fabrictop().args(["doctor", "--no-notices", "--bundle", "bundle.tar.gz"]));
    assert_says(&finished, 0, &["warn  counters", "ok    notices    not asked for"]);
    assert!(finished.stdout.contains("no answer for node5"), "{}", finished.stdout);
}

#[test]
#[ignore = "needs ibsim"]
fn without_an_sm_or_a_device_it_fails_with_the_remedy_and_still_writes_a_bundle() {
    let lab = Lab::without_sm(Wiring::small());
    assert_says(&run(lab.fabrictop().arg("doctor")), 3, &["ok    discovery", "warn  SM", "FAIL  counters"]);

    let finished = run(lab.fabrictop().args(["doctor", "-C", "mlx9", "--bundle", "bundle.tar.gz"]));
    assert_says(&finished, 3, &["FAIL  device     there is no adapter named \"mlx9\"; give -C one of: ibsim0"]);
    assert!(unpack(&lab.folder().join("bundle.tar.gz")).contains_key("doctor.txt"));
}

#[test]
fn a_bundle_replaces_no_other_file() {
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().join("notes");
    fs::write(&notes, "mine").unwrap();
    let finished = run(fabrictop().args(["doctor", "--simulate", "fat-tree:4", "--bundle"]).arg(&notes));
    assert!(finished.status.code() == Some(2) && finished.stderr.contains("another kind"), "{finished:?}");
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
}
