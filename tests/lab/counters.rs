//! Reading and resetting counters, beside perfquery.

use std::{collections::BTreeMap, fs};

use super::{port_in, snapshot};
use crate::support::{ERROR_COUNTERS, Lab, run};

const RECEIVE_DETAILS: [&str; 6] = [
    "PortLocalPhysicalErrors",
    "PortMalformedPacketErrors",
    "PortBufferOverrunErrors",
    "PortDLIDMappingErrors",
    "PortVLMappingErrors",
    "PortLoopingErrors",
];
const DISCARD_DETAILS: [&str; 4] = [
    "PortInactiveDiscards",
    "PortNeighborMTUDiscards",
    "PortSwLifetimeLimitDiscards",
    "PortSwHOQLifetimeLimitDiscards",
];
const TRAFFIC: [&str; 8] = [
    "PortXmitData",
    "PortRcvData",
    "PortXmitPkts",
    "PortRcvPkts",
    "PortUnicastXmitPkts",
    "PortUnicastRcvPkts",
    "PortMulticastXmitPkts",
    "PortMulticastRcvPkts",
];

/// Gives every counter of a port a value of its own, with the traffic counters past 32 bits.
pub fn fill(lab: &mut Lab, node: &str, port: u8) {
    let receive = RECEIVE_DETAILS.map(|name| format!("PortRcvErrorDetails.{name}"));
    let discard = DISCARD_DETAILS.map(|name| format!("PortXmitDiscardDetails.{name}"));
    for (name, value) in receive.iter().chain(&discard).zip(301..) {
        lab.set_counter(node, port, name, value);
    }
    for (name, value) in ERROR_COUNTERS.iter().zip([1001, 202, 203, 1004, 1005, 1006, 1007, 208, 209, 10, 11, 1012]) {
        lab.set_counter(node, port, &format!("PortCounters.{name}"), value);
    }
    lab.set_counter(node, port, "PortCounters.PortXmitWait", 70_013);
    for (name, order) in TRAFFIC.iter().zip(1..) {
        lab.set_counter(node, port, &format!("PortCountersExtended.{name}"), order << 33);
    }
}

/// All but traffic, and QP1Dropped, for which perfquery prints VL15Dropped.
pub fn errors_by_perfquery(lab: &Lab, node: &str, port: u8) -> BTreeMap<String, u64> {
    let attributes = [&[][..], &["--rcverr"], &["--xmtdisc"]];
    let counters = attributes.into_iter().flat_map(|flags| lab.perfquery(node, port, flags));
    counters.filter(|(name, _)| name != "QP1Dropped" && !TRAFFIC.contains(&name.as_str())).collect()
}

/// Management packets add a little traffic all the time, and ibsim keeps the last counter at 0.
pub fn has_its_traffic(lab: &Lab, node: &str, port: u8) -> bool {
    let counters = lab.perfquery(node, port, &["--extended"]);
    TRAFFIC.iter().zip(1..8).all(|(name, order)| counters[*name] >> 33 == order)
}

pub fn is_clear(lab: &Lab, node: &str, port: u8) -> bool {
    errors_by_perfquery(lab, node, port).values().all(|&value| value == 0)
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn every_counter_reads_as_perfquery_reads_it() {
    let mut lab = Lab::small();
    for (node, port) in [("leaf1", 2), ("node5", 1), ("spine0", 8)] {
        fill(&mut lab, node, port);
        let before = lab.perfquery(node, port, &["--extended"]);
        let document = snapshot(&lab, &[]);
        let after = lab.perfquery(node, port, &["--extended"]);
        let ours = &port_in(&document, &lab, node, port)["counters"];

        let theirs = errors_by_perfquery(&lab, node, port);
        assert_eq!(theirs.values().collect::<std::collections::BTreeSet<_>>().len(), 23, "{theirs:?}");
        for (name, value) in theirs {
            assert_eq!(ours[&name], value, "{name} of {node}/{port} in {ours}");
        }
        for name in TRAFFIC {
            let value = ours[name].as_u64().unwrap_or_else(|| panic!("no {name} of {node}/{port} in {ours}"));
            assert!((before[name]..=after[name]).contains(&value), "{name} of {node}/{port} is {value}");
        }
    }
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn reset_clears_one_port_and_logs_what_was_lost() {
    let mut lab = Lab::small();
    let others = [("leaf1", 3), ("node4", 1)];
    for (node, port) in [("leaf1", 2), others[0], others[1]] {
        fill(&mut lab, node, port);
    }
    let filled = errors_by_perfquery(&lab, "leaf1", 2);

    for refused in [
        &["reset", "leaf1", "2"][..],
        &["reset", "leaf1", "2", "--yes", "--read-only"],
        &["reset", "leaf1", "255", "--yes"],
    ] {
        assert_eq!(run(lab.fabrictop().args(refused)).status.code(), Some(2), "{refused:?}");
    }
    assert_eq!(errors_by_perfquery(&lab, "leaf1", 2), filled);

    run(lab.fabrictop().args(["reset", "leaf1", "2", "--yes"])).success();
    assert!(is_clear(&lab, "leaf1", 2) && has_its_traffic(&lab, "leaf1", 2));
    let log = fs::read_to_string(lab.folder().join(".local/state/fabrictop/resets.jsonl")).unwrap();
    assert!(["SymbolErrorCounter", "1001", "leaf1"].iter().all(|part| log.contains(part)), "{log}");

    run(lab.fabrictop().args(["reset", &lab.wiring.lid("leaf1").to_string(), "2", "--all", "--yes"])).success();
    assert!(lab.perfquery("leaf1", 2, &["--extended"])["PortXmitData"] < 1 << 20);
    for (node, port) in others {
        assert_eq!(errors_by_perfquery(&lab, node, port), filled);
        assert!(has_its_traffic(&lab, node, port));
    }
}
