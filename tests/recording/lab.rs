//! Recording a fabric that we did not write: ibsim under OpenSM.

use jiff::Timestamp;
use nix::sys::signal::Signal;

use super::{
    commands::replay_json,
    rig::{port_in, query, replayed_at},
};
use crate::support::{Lab, Process, wait_until};

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_killed_recorder_keeps_the_counter_the_pulled_cable_and_the_traps() {
    let mut lab = Lab::small();
    let path = lab.folder().join("night.rec");
    let mut watch = Process::start(
        lab.fabrictop_with_reports().args(["watch", "--json", "--interval", "300ms", "--record"]).arg(&path),
    );
    // A time by which `kind` has been seen, and a later sweep has been stored.
    let mut seen = |kind: &str| {
        watch.wait_for(&format!(r#""kind":"{kind}""#));
        let now = Timestamp::now();
        let stored = || fabrictop::store::recording::Recording::open(&path).is_ok_and(|found| found.last.time > now);
        wait_until("a later frame", stored);
        Timestamp::now()
    };
    let clean = seen("ready");
    lab.set_counter("leaf1", 1, "PortCounters.SymbolErrorCounter", 41);
    let raised = seen("errors");
    let cable = lab.wiring.guid("node4");
    lab.unplug("node4", 1);
    seen("trap");
    let pulled = seen("link-down");
    lab.replug("node4", 1);
    let replugged = seen("link-up");
    watch.signal(Signal::SIGKILL);
    watch.wait();

    let at = |time: Timestamp| replay_json(&path, &["--at", &time.to_string()]);
    let counted = format!("{:#018x}/1", lab.wiring.guid("leaf1"));
    let symbols = |time| port_in(&at(time), &counted)["counters"]["SymbolErrorCounter"].clone();
    assert_eq!([clean, raised, replugged].map(symbols), [0, 41, 41]);
    let is_down = |time| port_in(&at(time), &format!("{cable:#018x}/1"))["state"] == "down";
    assert_eq!([raised, pulled, replugged].map(is_down), [false, true, false]);
    let link_traps =
        |time| replayed_at(&path, time).feed.entries().any(|row| row.event.text.contains("Link state change"));
    assert_eq!([raised, replugged].map(link_traps), [false, true]);
    assert_eq!(query(&path, "SELECT kind FROM events WHERE kind LIKE 'link-%' ORDER BY id"), ["link-down", "link-up"]);
}
