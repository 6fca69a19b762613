//! The snapshot document.

use std::{fs, sync::Arc};

use fabrictop::{
    fabric::{Direction, Value},
    health::Snapshot,
    store::document,
    wire::{Counter, Guid, Lid, PortNumber},
};
use serde_json::json;

use super::{
    faithful::random_fault,
    rig::{Rig, json_of, last_leaf_port, port_in, scratch, text_of},
};

/// Only the fields that every release has printed.
const PLAIN: &str = r#"{
  "format": 1, "taken": "2026-03-01T09:00:02.120+01:00", "simulated": false,
  "discovery": {"seconds": 1, "mads": 12}, "sweeps": [{"seconds": 0.5, "mads": 4, "unanswered": 1}],
  "nodes": [
    {"guid": "0x00000000000000a1", "kind": "switch", "name": "edge", "description": "Quantum",
     "system_guid": "0x00000000000000a1", "vendor_id": 713, "device_id": 1, "host": null, "ports": [
      {"number": 7, "lid": 3, "state": "active", "physical": "link-up", "label": null, "width": "4x", "speed": "NDR",
       "peer": {"guid": "0x00000000000000b2", "port": 1}, "reading": "ok",
       "counters": {"LinkDownedCounter": 255, "PortXmitData": 80, "FromALaterRelease": 1},
       "saturated": ["LinkDownedCounter"], "rates": {"xmit_bytes": 2e9, "rcv_bytes": 0}}]},
    {"guid": "0x00000000000000b2", "kind": "ca", "name": "gpu1 mlx5_0", "description": "gpu1 mlx5_0",
     "system_guid": "0x00000000000000b2", "vendor_id": 713, "device_id": 2, "host": "gpu1", "ports": [
      {"number": 1, "lid": 4, "state": "active", "physical": "link-up", "label": null, "width": "4x", "speed": "NDR",
       "peer": {"guid": "0x00000000000000a1", "port": 7}, "reading": "unanswered",
       "counters": {}, "saturated": [], "rates": null}]}],
  "findings": [{"id": "x", "kind": "unanswered", "severity": "warning", "first_seen": "2026-03-01T08:00:00Z",
    "last_seen": "2026-03-01T08:00:02Z", "ends": [{"guid": "0x00000000000000b2", "port": null}],
    "text": "gpu1 is silent", "advice": "Look at it"}]
}"#;

#[test]
fn a_document_with_only_the_first_fields_opens() {
    let snapshot = document::parse(PLAIN).unwrap();
    let topology = &snapshot.topology;
    let port = topology.find_port("edge", PortNumber(7)).unwrap();
    let (reading, far) = (&snapshot.readings[port], topology[port].peer.unwrap());
    assert_eq!(
        [Counter::LinkDownedCounter, Counter::PortXmitData, Counter::PortRcvErrors]
            .map(|counter| reading.value(counter)),
        [Value::Saturated(255), Value::Known(80), Value::Unread]
    );
    assert_eq!(reading.data_rate(Direction::Transmit).unwrap().0, 2e9);
    assert_eq!(snapshot.readings[far].value(Counter::PortXmitData), Value::Unanswered);
    assert_eq!(
        (topology.ports().count(), topology.node_of(topology.port_with_lid(Lid(3)).unwrap()).guid),
        (2, Guid(0xa1))
    );

    let (mut given, printed) = (serde_json::from_str::<serde_json::Value>(PLAIN).unwrap(), json_of(&snapshot));
    given["taken"] = json!("2026-03-01T08:00:02.120Z");
    given["findings"][0]["first_seen"] = json!("2026-03-01T08:00:00.000Z");
    given["findings"][0]["last_seen"] = json!("2026-03-01T08:00:02.000Z");
    given["nodes"][0]["ports"][0]["counters"].as_object_mut().unwrap().remove("FromALaterRelease");
    assert_within(&given, &printed, "");
}

/// Later releases may add fields, and must keep those that there are.
pub fn assert_within(old: &serde_json::Value, new: &serde_json::Value, place: &str) {
    use serde_json::Value::{Array, Number, Object};
    match (old, new) {
        (Object(old), Object(new)) => {
            old.iter().for_each(|(key, old)| assert_within(old, new.get(key).expect(key), &format!("{place}.{key}")));
        }
        (Array(old), Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_within(old, new, &format!("{place}[]")));
        }
        (Number(old), Number(new)) if old.is_f64() || new.is_f64() => assert_eq!(old.as_f64(), new.as_f64(), "{place}"),
        _ => assert_eq!(old, new, "{place}"),
    }
}

#[test]
fn a_document_of_a_troubled_fabric_reopens_as_it_was() {
    for seed in 0..4 {
        let (_folder, path) = scratch();
        let (mut rig, mut random) = (Rig::small(&path), fastrand::Rng::with_seed(seed));
        let topology = rig.control.topology();
        rig.run(1);
        for _ in 0..12 {
            let _ = rig.control.inject(serde_json::from_value(random_fault(&mut random, &topology)).unwrap());
            rig.run(3);
            let written = json_of(&rig.collector.snapshot());
            assert_within(&written, &json_of(&document::parse(written.to_string()).unwrap()), "");
        }
    }
}

fn with_a_silent_switch() -> (Arc<Snapshot>, String) {
    let (_folder, path) = scratch();
    let mut rig = Rig::small(&path);
    let port = last_leaf_port(&rig.control.topology());
    rig.inject(json!({"fault": "set", "port": port, "counter": "PortRcvErrors", "value": 3}));
    rig.run(5);
    rig.inject(json!({"fault": "silence", "node": port.split_once('/').unwrap().0, "to": "counters"}));
    rig.run(20);
    (rig.collector.snapshot(), port)
}

#[test]
fn a_port_that_does_not_answer_shows_no_counters_and_no_rates() {
    let (snapshot, port) = with_a_silent_switch();
    let document = json_of(&snapshot);
    let port = port_in(&document, &port);
    assert_eq!([&port["reading"], &port["counters"], &port["rates"]], [&json!("unanswered"), &json!({}), &json!(null)]);
    assert_eq!(port["last_known"]["counters"]["PortRcvErrors"], 3);
}

#[test]
fn what_is_no_document_of_this_format_is_refused_with_the_cause() {
    let edited = |from: &str, to: &str| PLAIN.replacen(from, to, 1);
    for (text, cause) in [
        (String::new(), "not a snapshot document"),
        ("Switch 36 \"S-01\"".into(), "not a snapshot document"),
        (r#"{"time": "2026-03-01T08:00:00Z"}"#.into(), "not a snapshot document"),
        (r#"{"format": 2, "nodes": 7}"#.into(), "format 2"),
        (edited("\"format\": 1", "\"format\": 2"), "upgrade fabrictop"),
        (PLAIN[..400].into(), "damaged"),
        (edited("\"active\"", "\"busy\""), "line 7"),
        (edited("\"0x00000000000000b2\", \"kind\"", "\"0x00000000000000a1\", \"kind\""), "listed twice"),
        (edited("\"number\": 1", "\"number\": 0"), "cannot have a port 0"),
        (edited("\"port\": 7", "\"port\": 6"), "cabled to another port"),
    ] {
        let refusal = document::parse(&text).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn no_edit_of_a_document_causes_a_panic() {
    let (text, mut random) = (text_of(&with_a_silent_switch().0), fastrand::Rng::with_seed(8));
    let numbers: Vec<_> = regex::Regex::new(r":[0-9.]+").unwrap().find_iter(&text).map(|found| found.range()).collect();
    let mut opened = 0;
    for _ in 0..200 {
        let mut text = text.clone();
        let odd = random.choice([":0", ":255", ":65535", ":-1", ":1e300", ":18446744073709551615", ":null"]).unwrap();
        text.replace_range(numbers[random.usize(..numbers.len())].clone(), odd);
        opened += document::parse(&text).map_or(0, |snapshot| text_of(&snapshot).lines().count());
    }
    assert!((20..200).contains(&opened), "{opened}");
}

#[test]
fn saving_twice_in_one_second_keeps_both_and_leaves_nothing_else() {
    let (folder, _) = scratch();
    let snapshot = document::parse(PLAIN).unwrap();
    let paths = [(); 2].map(|()| document::save(folder.path(), &snapshot).unwrap());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    assert!(paths.iter().all(|path| document::read(path).unwrap().topology == snapshot.topology));
}
