//! Mutes, as two instances that share a file see them.

use std::{fs, path::Path, time::Duration};

use fabrictop::{
    fabric::FindingId,
    health::{FaultSite, Mute},
    sim::Simulator,
    transport::Clock,
    workers::Request,
};
use jiff::SignedDuration;

use super::faults::after_a_look;
use crate::rig::{Rig, Watching, cluster, steps};
use crate::support::wait_until;

fn instance(mutes: &Path) -> Watching {
    let slow = steps(r#"{ fault = "train", port = "leaf2/3", width = "1x" }"#);
    Watching::small(slow, &format!("--mutes '{}'", mutes.display()))
}

fn mute(rig: &mut Watching) -> Option<Mute> {
    rig.run(2).findings[0].mute.clone()
}

fn order(rig: &mut Watching, lasting: Option<Duration>) {
    let id = rig.run(2).findings[0].id.clone();
    rig.collector.request(Request::Mute { id, reason: "on order".into(), lasting });
}

#[test]
fn a_mute_reaches_the_other_instance_and_either_can_lift_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state/mutes.toml");
    let (mut ours, mut theirs) = (instance(&path), instance(&path));
    order(&mut ours, None);
    wait_until("they see it", || {
        mute(&mut theirs).is_some_and(|mute| &*mute.reason == "on order" && !mute.user.is_empty())
    });
    let id = theirs.collector.snapshot().findings[0].id.clone();
    theirs.collector.request(Request::Unmute(id));
    wait_until("it is lifted for both", || mute(&mut ours).is_none() && mute(&mut theirs).is_none());
}

#[test]
fn a_mute_for_a_day_runs_out() {
    let folder = tempfile::tempdir().unwrap();
    let mut rig = instance(&folder.path().join("mutes.toml"));
    order(&mut rig, Some(Duration::from_hours(24)));
    wait_until("it is muted", || mute(&mut rig).is_some());
    rig.clock.step_wall(SignedDuration::from_hours(24));
    assert_eq!(mute(&mut rig), None);
}

#[test]
fn polling_goes_on_while_another_instance_holds_the_lock() {
    let folder = tempfile::tempdir().unwrap();
    // In virtual time the mutes file has no thread of its own.
    let clock = Clock::system();
    let rig = Rig::of(Simulator::new(&cluster(), clock.clone()).control(), clock);
    rig.inject("{ fault = 'train', port = 'leaf2/3', width = '1x' }");
    let mut rig = rig.watching(&format!("--mutes '{}'", folder.path().join("mutes.toml").display()));
    wait_until("the link is found", || !rig.run(1).findings.is_empty());
    let lock = fs::File::create(folder.path().join("mutes.toml.lock")).unwrap();
    lock.lock().unwrap();
    order(&mut rig, None);
    assert_eq!(mute(&mut rig), None);
    assert_eq!(rig.collector.take_reply(), None);
    drop(lock);
    wait_until("it is saved", || rig.collector.take_reply().is_some_and(|reply| reply.succeeded));
    assert!(mute(&mut rig).is_some());
}

#[test]
fn a_mute_of_no_sm_is_for_one_subnet_and_one_under_its_former_id_still_holds() {
    let mut rig = Watching::small(steps(r#"{ fault = "no-sm" }"#), "");
    let snapshot = rig.run(10);
    let least = snapshot.topology.nodes().filter(|(_, node)| node.is_switch()).map(|(_, node)| node.guid).min();
    assert_eq!(*snapshot.findings[0].id.0, format!("no-sm:{}", least.unwrap()));
    for (id, holds) in [("no-sm:0x0000000000000001", false), ("no-sm:fabric", true)] {
        rig.collector.request(Request::Mute { id: FindingId(id.into()), reason: "lab".into(), lasting: None });
        assert_eq!(mute(&mut rig).is_some(), holds, "{id}");
    }
}

#[test]
fn a_slow_link_with_a_mute_of_its_own_is_not_one_of_many() {
    let mut rig = Watching::small(steps(r#"{ fault = "train", port = "spine2", width = "1x" }"#), "");
    let ends = rig.run(2).findings[0].ends.clone();
    let [a, b] = [ends[0], ends[1]].map(|end| format!("{}/{}", end.guid, end.port.unwrap()));
    let id = FindingId(format!("degraded:{a}-{b}").into());
    rig.collector.request(Request::Mute { id, reason: "on order".into(), lasting: None });
    let findings: Vec<_> = rig.run(2).findings.iter().map(|it| (it.ends.len() / 2, it.mute.is_some())).collect();
    assert_eq!(findings, [(7, false), (1, true)]);
}

fn ids(rig: &crate::rig::Rig) -> Vec<String> {
    let findings = rig.run("check --json").json()["findings"].as_array().unwrap().clone();
    findings.iter().map(|finding| finding["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_mute_covers_the_severity_that_its_finding_had() {
    let rig = after_a_look("check");
    rig.symbol_errors("leaf2/3", 15);
    rig.run(&format!("mute {}", ids(&rig)[0])).gives(0);
    rig.run("check").gives(0);
    rig.run("mute --list").says("worse than warning");
    rig.symbol_errors("leaf2/3", 60_000);
    rig.run("check").gives(1).says("CRITICAL bad-link").never_says("matches no");
}

#[test]
fn a_mute_knows_a_finding_that_only_a_local_check_has_seen() {
    let rig = after_a_look("check --local");
    rig.symbol_errors("leaf1/9", 15);
    let id = rig.run("check --local --json").gives(1).json()["findings"][0]["id"].as_str().unwrap().to_owned();
    rig.run(&format!("mute {id}")).gives(0).never_says("matches no");
    rig.symbol_errors("leaf1/9", 60_000);
    rig.run("check --local").gives(1);
}

#[test]
fn a_mute_made_before_its_finding_covers_every_severity_until_a_repair() {
    let rig = after_a_look("check");
    let [a, b] = ["leaf2/13", "spine1/3"].map(|port| rig.control.port_id(port).unwrap());
    rig.run(&format!("mute bad-link:{}", FaultSite::between(a, Some(b)))).gives(0);
    rig.symbol_errors("leaf2/13", 60_000);
    rig.run("check").gives(0).says("1 muted");
    rig.run("repaired spine1 3").gives(0);
    rig.run("mute --list").says("Nothing is muted.");
    rig.symbol_errors("leaf2/13", 60_000);
    rig.run("check").gives(1);
}

#[test]
fn each_of_several_ids_is_muted_and_a_wildcard_is_refused() {
    let rig = after_a_look("check");
    rig.symbol_errors("leaf2/3", 900);
    rig.symbol_errors("leaf3/3", 900);
    let ids = ids(&rig);
    for wrong in ["bad-link:*", "bad-link:0x0002c9*/3", "leaf2", &ids.join(",")] {
        rig.run(&format!("mute {} '{wrong}'", ids[0])).gives(2);
    }
    rig.run("mute --list").says("Nothing is muted.");
    rig.run(&format!("mute Id: {} Id: {}", ids[0], ids[1].to_uppercase())).gives(0);
    rig.run("check").gives(0).says("2 muted");
    rig.run(&format!("mute --remove {}", ids.join(" "))).gives(0);
    rig.run("check").gives(1).says("2 critical");
}

#[test]
fn a_new_module_lifts_the_mute_of_its_link() {
    let rig = Rig::new();
    rig.inject("{ fault = 'registers', node = '*', how = 'modern' }");
    rig.run("check").gives(0);
    rig.symbol_errors("leaf1/3", 900);
    rig.run(&format!("mute {}", ids(&rig)[0])).gives(0);
    rig.play(
        "{ at = 10, fault = 'pull', port = 'leaf1/3', seconds = 20 },
         { at = 15, fault = 'module', port = 'leaf1/3', serial = 'NEW1' }",
    );
    rig.run_for("60s", "watch").says("by NEW1");
    rig.wait("5m");
    rig.symbol_errors("leaf1/3", 900);
    rig.run("check").gives(1).says("bad-link");
}
