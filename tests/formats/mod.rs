//! The files in this folder were written once, by the release that brought their format, and are never made again.
//! A failure here means that users' files would stop working.
//! Those with a release in their name, such as `v0.2`, have the tables and fields that it added to the same format.

mod history;
mod looks;

use std::{
    fs,
    path::{Path, PathBuf},
};

use fabrictop::{fabric::FindingId, store::mutes::MuteFiles};
use serde_json::Value;

use crate::support::{fabrictop, fabrictop_in, run};

const TREE: [&str; 4] = ["--simulate", "fat-tree:4", "--interval", "0"];
const MUTED_FOR_GOOD: &str = "degraded:0x0002c90300100000/1-0x0002c90300100100/1";
const MUTED_FOR_A_DAY: &str = "degraded:0x0002c90300100000/2-0x0002c90300100200/1";

pub fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name)
}

#[test]
fn mutes_of_format_1_are_read_whole() {
    let mutes = MuteFiles::only(sample("mutes-1.toml")).read().unwrap().mutes;
    assert_eq!(mutes.len(), 2);
    assert_eq!(mutes[&FindingId(MUTED_FOR_GOOD.into())].until, None);
    let mute = &mutes[&FindingId(MUTED_FOR_A_DAY.into())];
    assert_eq!((mute.reason.as_str(), mute.user.as_str()), ("ticket 4411", "root"));
    assert_eq!(mute.since, "2026-12-29T05:52:51.295329472Z".parse().unwrap());
    assert_eq!(mute.until, "2026-12-30T05:52:51.295329472Z".parse().ok());
}

/// The same fault must also keep its id.
#[test]
fn a_mute_of_format_1_still_mutes_its_finding() {
    let folder = tempfile::tempdir().unwrap();
    let faster = run(fabrictop().args(TREE).arg("snapshot")).success().replace("\"NDR\"", "\"XDR\"");
    fs::write(folder.path().join("baseline.json"), faster).unwrap();
    fs::copy(sample("mutes-1.toml"), folder.path().join("mutes.toml")).unwrap();
    let arguments = ["snapshot", "--baseline", "baseline.json", "--mutes", "mutes.toml"];
    let document = run(fabrictop().args(TREE).args(arguments).current_dir(folder.path())).success();
    let document: Value = serde_json::from_str(&document).unwrap();
    let finding = document["findings"].as_array().unwrap().iter().find(|finding| finding["id"] == MUTED_FOR_GOOD);
    assert_eq!(finding.unwrap()["mute"]["reason"], "cable \"B7\" on order, Zürich");
}

#[test]
fn a_reset_log_of_format_1_is_kept_and_continued_with_the_same_fields() {
    let home = tempfile::tempdir().unwrap();
    let log = home.path().join(".local/state/fabrictop/resets.jsonl");
    fs::create_dir_all(log.parent().unwrap()).unwrap();
    fs::copy(sample("resets-1.jsonl"), &log).unwrap();
    run(fabrictop_in(home.path()).args(&TREE[..2]).args(["reset", "leaf001", "1", "--yes"])).success();

    let before = fs::read_to_string(sample("resets-1.jsonl")).unwrap();
    let after = fs::read_to_string(log).unwrap();
    let added: Value = serde_json::from_str(after.strip_prefix(&before).expect("old lines were changed")).unwrap();
    // The sample's first line is of the same reset.
    let first: Value = serde_json::from_str(before.lines().next().unwrap()).unwrap();
    for (field, value) in first.as_object().unwrap() {
        match field.as_str() {
            "time" | "user" => assert!(added[field].is_string(), "{field}"),
            _ => assert_eq!(&added[field], value, "{field}"),
        }
    }
}

#[test]
fn repairs_of_format_2_are_read_whole() {
    let repairs = MuteFiles::only(sample("mutes-2.toml")).read().unwrap().repairs;
    let first = &repairs[0];
    assert_eq!((repairs.len(), first.link.as_str(), first.repair.user.as_str()), (2, "leaf0/7 ↔ spine0/1", "root"));
    assert_eq!(first.repair.time, "2026-12-29T06:44:02.639607821Z".parse().unwrap());
    let totals: Vec<_> = first.repair.ends.iter().map(|end| end.totals.clone().unwrap()).collect();
    assert_eq!(totals, [vec![(fabrictop::wire::Counter::SymbolErrorCounter, 60000)], vec![]]);
}

#[test]
fn a_mute_of_format_3_keeps_its_severity_and_an_older_one_covers_all() {
    let severities = |name| {
        let mutes = MuteFiles::only(sample(name)).read().unwrap().mutes;
        mutes.values().map(|mute| mute.up_to).collect::<Vec<_>>()
    };
    assert_eq!(severities("mutes-3.toml"), [Some(fabrictop::fabric::Severity::Warning), None]);
    assert_eq!(severities("mutes-1.toml"), [None, None]);
}
