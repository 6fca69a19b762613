//! The feed, as `fabrictop watch --json` prints it.

use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{guid_of, subscriptions};
use crate::support::{ERROR_COUNTERS, Lab, Process, run, wait_until};

struct Watch(Process);

impl Watch {
    fn start(mut command: Command, flags: &[&str]) -> Self {
        let mut watch = Self(Process::start(command.args(["watch", "--json", "--interval", "200ms"]).args(flags)));
        watch.wait_for(1, json!({"kind": "ready"}));
        watch
    }

    /// The events that have every field of `pattern`, once there are at least `count`.
    #[track_caller]
    fn wait_for(&mut self, count: usize, pattern: Value) -> Vec<Value> {
        let what = format!("{count} of {pattern}");
        matching(&self.0.wait_until(&what, |output| matching(output, &pattern).len() >= count), &pattern)
    }

    fn seen(&self, pattern: Value) -> Vec<Value> {
        matching(&self.0.stdout(), &pattern)
    }

    /// Lets whole sweeps pass, by raising a counter that only this method touches and waiting for its event.
    fn settle(&mut self, lab: &mut Lab) {
        let marker = json!({"kind": "errors", "guid": guid_of(lab, "spine0"), "port": 1});
        for _ in 0..3 {
            let count = self.seen(marker.clone()).len() + 1;
            lab.set_counter("spine0", 1, "PortCounters.PortRcvSwitchRelayErrors", count as u64);
            self.wait_for(count, marker.clone());
        }
    }

    fn stop(self, signal: Signal) {
        self.0.signal(signal);
        self.0.wait().success();
    }
}

fn matching(output: &str, pattern: &Value) -> Vec<Value> {
    let lines = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let events = lines.map(|line| serde_json::from_str::<Value>(line).expect(line));
    events.filter(|event| pattern.as_object().unwrap().iter().all(|(key, value)| event[key] == *value)).collect()
}

fn deltas(events: &[Value]) -> Vec<u64> {
    events.iter().map(|event| event["delta"].as_u64().unwrap()).collect()
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn twelve_raised_counters_give_twelve_events() {
    let mut lab = Lab::small();
    for name in ERROR_COUNTERS {
        lab.set_counter("leaf1", 2, &format!("PortCounters.{name}"), 2);
    }
    let mut watch = Watch::start(lab.fabrictop(), &[]);
    for (name, delta) in ERROR_COUNTERS.iter().zip(1..) {
        lab.set_counter("leaf1", 2, &format!("PortCounters.{name}"), 2 + delta);
    }
    watch.settle(&mut lab);

    let events = watch.seen(json!({"kind": "errors", "guid": guid_of(&lab, "leaf1"), "port": 2}));
    assert_eq!(events.len(), 12, "totals found at the start are not increases: {events:#?}");
    for (name, delta) in ERROR_COUNTERS.iter().zip(1..) {
        let event = events.iter().find(|event| event["counter"] == *name).expect(name);
        let (code, guid) = (format!("{:X}", 0x4c30 + delta), lab.wiring.guid("leaf1"));
        assert_eq!((&event["code"], &event["delta"]), (&json!(code), &json!(delta)));
        assert_eq!(
            event["text"],
            format!("ERR {code}: {name} : {delta} : node \"leaf1\" (NodeGUID: {guid:#x}) : port 2")
        );
    }
    watch.stop(Signal::SIGINT);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_reset_by_perfquery_is_cleared_and_errors_then_count_from_zero() {
    let mut lab = Lab::small();
    lab.set_counter("leaf1", 2, "PortCounters.SymbolErrorCounter", 50);
    let mut watch = Watch::start(lab.fabrictop(), &[]);
    run(lab.command("perfquery").args(["-R", &lab.wiring.lid("leaf1").to_string(), "2"])).success();
    let cleared = json!({"kind": "cleared", "guid": guid_of(&lab, "leaf1"), "port": 2});
    watch.wait_for(1, cleared.clone());
    lab.set_counter("leaf1", 2, "PortCounters.SymbolErrorCounter", 3);
    watch.settle(&mut lab);
    assert_eq!(deltas(&watch.seen(json!({"kind": "errors", "counter": "SymbolErrorCounter"}))), [3]);
    assert_eq!(watch.seen(cleared).len(), 1);
    watch.stop(Signal::SIGTERM);
}

/// Returns the watch, for a look at its notices.
fn pull_and_replug(lab: &mut Lab, command: Command) -> Watch {
    let mut watch = Watch::start(command, &[]);
    lab.unplug("leaf1", 2);
    watch.wait_for(1, json!({"kind": "link-down"}));
    watch.settle(lab);
    lab.replug("leaf1", 2);
    watch.wait_for(1, json!({"kind": "link-up"}));
    watch.settle(lab);

    for kind in ["link-down", "link-up"] {
        let events = watch.seen(json!({"kind": kind}));
        let [event] = events.as_slice() else { panic!("not one {kind}: {events:#?}") };
        let mut ends = [event, &event["peer"]].map(|end| json!([end["guid"], end["port"]]));
        ends.sort_by_key(Value::to_string);
        assert_eq!(ends, [json!([guid_of(lab, "leaf1"), 2]), json!([guid_of(lab, "node4"), 1])]);
        assert!(["leaf1", "node4"].iter().all(|name| event["text"].as_str().unwrap().contains(name)), "{event}");
    }
    watch
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_pulled_cable_is_one_event_each_way_with_reports() {
    let mut lab = Lab::small();
    let command = lab.fabrictop_with_reports();
    let mut watch = pull_and_replug(&mut lab, command);
    for (trap, name) in [(128, "Link state change"), (65, "GID out of service"), (64, "GID in service")] {
        watch.wait_for(1, json!({"kind": "trap", "trap": trap, "name": name, "via": "sa"}));
    }
    assert_eq!(watch.seen(json!({"trap": 65}))[0]["guid"], guid_of(&lab, "node4"));
    watch.stop(Signal::SIGINT);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_pulled_cable_is_one_event_each_way_without_reports() {
    let mut lab = Lab::small();
    let command = lab.fabrictop();
    let watch = pull_and_replug(&mut lab, command);
    assert_eq!(watch.seen(json!({"kind": "trap"})), [Value::Null; 0]);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn traps_arrive_once_after_opensm_is_killed_and_started_again() {
    let mut lab = Lab::small();
    let mut watch = Watch::start(lab.fabrictop_with_reports(), &[]);
    // At once, with no absence to notice, and then after its loss was reported.
    for (round, port) in [(1, 2), (2, 3)] {
        let before = watch.seen(json!({"kind": "sm"})).len();
        lab.stop_sm();
        if round == 2 {
            watch.wait_for(before + 1, json!({"kind": "sm"}));
        }
        lab.start_sm();
        wait_until("OpenSM holds a subscription", || !subscriptions(&lab).is_empty());
        watch.settle(&mut lab);
        lab.unplug("leaf1", port);
        let gone = json!({"trap": 65, "guid": guid_of(&lab, &format!("node{}", port + 2))});
        watch.wait_for(1, gone.clone());
        watch.settle(&mut lab);
        let events = watch.seen(gone);
        assert!(events.len() == 1 && events[0]["count"].as_u64().unwrap_or(1) == 1, "{events:#?}");
    }
    watch.stop(Signal::SIGTERM);
    assert_eq!(subscriptions(&lab), "", "it must unsubscribe as it ends");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn opensms_live_log_yields_its_notices() {
    let mut lab = Lab::small();
    let mut watch = Watch::start(lab.fabrictop(), &["--sm-log", "opensm.log"]);
    lab.unplug("leaf1", 2);
    let changed = json!({"kind": "trap", "trap": 128, "via": "sm-log", "guid": guid_of(&lab, "leaf1")});
    watch.wait_for(1, changed.clone());
    watch.wait_for(1, json!({"kind": "trap", "trap": 65, "via": "sm-log", "guid": guid_of(&lab, "node4")}));
    watch.settle(&mut lab);
    assert_eq!(watch.seen(changed).len(), 1, "its Received and Reporting lines are one event");
    assert_eq!(watch.seen(json!({"trap": 64})), [Value::Null; 0], "the log is followed from its end");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_notice_that_comes_by_both_routes_is_one_event() {
    let mut lab = Lab::small();
    let mut watch = Watch::start(lab.fabrictop_with_reports(), &["--sm-log", "opensm.log"]);
    lab.unplug("leaf1", 2);
    watch.wait_for(1, json!({"trap": 65}));
    watch.settle(&mut lab);
    for trap in [128, 65] {
        let events = watch.seen(json!({"trap": trap}));
        assert!(events.len() == 1 && events[0]["count"].as_u64().unwrap_or(1) == 1, "{events:#?}");
    }
}
