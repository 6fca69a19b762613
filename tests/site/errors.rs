//! `fabrictop errors` against the real ibqueryerrors, line for line.

use std::fs;

use fabrictop::wire::CounterSet;
use regex::Regex;

use crate::support::{Finished, Lab, Wiring, run};

/// Errors on switches, on adapters, on a switch's port 0, on a down port and on an adapter's second port.
pub fn faulty_lab() -> Lab {
    let wiring = Wiring::small().adapter("dual", 2).cable(("dual", 1), ("leaf1", 4), "1xQDR");
    let mut lab = Lab::start(wiring.cable(("dual", 2), ("spine0", 3), "4xFDR"));
    for (value, counter) in (1..).zip(CounterSet::ERRORS.iter()) {
        lab.set_counter("leaf0", 1, &format!("PortCounters.{counter}"), value);
    }
    for (node, port, counter, value) in [
        ("leaf0", 0, "VL15Dropped", 3),
        ("leaf0", 2, "SymbolErrorCounter", 65535),
        ("leaf0", 5, "LinkDownedCounter", 6),
        ("leaf0", 7, "PortXmitWait", 5000),
        ("leaf1", 1, "PortRcvSwitchRelayErrors", 7),
        ("leaf1", 4, "PortRcvSwitchRelayErrors", 7),
        ("node3", 1, "LinkDownedCounter", 2),
        ("dual", 1, "PortXmitDiscards", 4),
        ("dual", 2, "SymbolErrorCounter", 11),
    ] {
        lab.set_counter(node, port, &format!("PortCounters.{counter}"), value);
    }
    // Each side of the steps between units.
    let values = [256, 257, 1023, 1024, 9360, 262_144, 262_145, (1 << 30) - 1, 123_456_789_012_345, 1 << 62];
    let places = [5, 6].into_iter().flat_map(|port| CounterSet::TRAFFIC.iter().take(5).map(move |name| (port, name)));
    for ((port, counter), value) in places.zip(values) {
        lab.set_counter("leaf0", port, &format!("PortCountersExtended.{counter}"), value);
    }
    lab
}

pub fn ours(lab: &Lab, flags: &str) -> Finished {
    run(lab.fabrictop().arg("errors").args(flags.split_whitespace()))
}

pub fn theirs(lab: &Lab, flags: &str) -> Finished {
    run(lab.command("ibqueryerrors").args(flags.split_whitespace()))
}

/// Each node's lines as they stand, with the nodes sorted. The queries themselves move the traffic counters, so
/// those are compared only on ports 5 and 6, which have no cable.
pub fn comparable(output: &str) -> Vec<String> {
    let traffic = Regex::new(r"(Data|Pkts) == \d+ \(\d+\.\d{3}[KMGTPE]?(B?)\)").unwrap();
    let mut blocks: Vec<String> = Vec::new();
    for line in output.split_inclusive('\n') {
        let is_idle = line.contains(" port 5:") || line.contains(" port 6:");
        let line = if is_idle { line.into() } else { traffic.replace_all(line, "$1 == N (N$2)") };
        match blocks.last_mut() {
            Some(block) if line.starts_with([' ', '#']) => *block += &line,
            _ => blocks.push(line.into_owned()),
        }
    }
    blocks.sort();
    blocks
}

#[track_caller]
pub fn assert_alike(ours: Finished, theirs: Finished, flags: &str) {
    assert!(theirs.stdout.contains("## Summary"), "{flags}: {theirs:?}");
    let (our_lines, their_lines) = (comparable(&ours.stdout).concat(), comparable(&theirs.stdout).concat());
    assert!(our_lines == their_lines, "{flags}\nours:\n{our_lines}{}\ntheirs:\n{their_lines}", ours.stderr);
    assert_eq!(ours.status.code(), theirs.status.code(), "{flags}: {}", ours.stderr);
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn every_flag_prints_the_lines_of_ibqueryerrors() {
    let lab = faulty_lab();
    let write = |name: &str, text: &str| fs::write(lab.folder().join(name), text).unwrap();
    // leaf1's ports are each below the last limit, and their sum is above it.
    write("limits", "# ours\nPortXmitWait=5000\nSymbolErrorCounter=0xa\n\nPortRcvSwitchRelayErrors=10\n");
    write("high", &CounterSet::ERRORS.iter().map(|counter| format!("{counter}=70000\n")).collect::<String>());
    write("names", &format!("{:#x} \"rack 1\"\n{:#x} storage\n", lab.wiring.guid("leaf0"), lab.wiring.guid("node3")));
    write("ibdiag.conf", "CA=ibsim0\nPort=1\ntimeout=2000\n");
    let adapter = lab.wiring.guid("dual") + 1;
    for flags in [
        "",
        "-s SymbolErrorCounter,PortXmitWait",
        "-c",
        "-s LinkDownedCounter -c --suppress PortXmitData,VL15Dropped",
        "--threshold-file limits",
        "--threshold-file high -s PortXmitWait",
        "--thresh=limits -rr -R",
        "--details",
        "--counters",
        "--counters -r",
        "--data",
        "-r",
        "-r --node-name-map names",
        &format!("-G {:#x}", lab.wiring.guid("node3") + 1),
        &format!("-S {:#x}", lab.wiring.guid("node3") + 1),
        &format!("--switch --port-guid {adapter:#x}"),
        "-D 0,1 -r",
        "-D 0,1,7,2,1",
        "--switch",
        "--ca",
        "--router",
        "--ca --switch",
        "--skip-sl",
        "-z ibdiag.conf",
        "-C ibsim0 -P 1 -t 2000 -y 0 -o 2",
    ] {
        let our_run = ours(&lab, flags);
        let messages: Vec<_> = our_run.stderr.lines().filter(|line| line.starts_with("fabrictop")).collect();
        assert_eq!(messages, ["fabrictop: Looked through ibsim0/1."], "{our_run:?}");
        assert_alike(our_run, theirs(&lab, flags), flags);
    }
    assert_eq!(ours(&lab, "-r").stdout, ours(&lab, "-r").stdout, "the order is stable");
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn a_router_is_a_kind_of_its_own() {
    let wiring = Wiring::small();
    let (host, guid) = (wiring.id("node5"), wiring.guid("node5"));
    let router = host.replace("H-", "R-");
    let text = wiring.text().replace(&format!("caguid={guid:#x}\nCa"), &format!("rtguid={guid:#x}\nRt"));
    let mut lab = Lab::from_text(&text.replace(&host, &router));
    lab.start_sm();
    lab.console(&format!("PerformanceSet \"{router}\"[1] PortCounters.PortRcvErrors=9"));
    assert!(ours(&lab, "--router").stdout.contains("[PortRcvErrors == 9]"));
    for flags in ["--router -r", "--ca", ""] {
        assert_alike(ours(&lab, flags), theirs(&lab, flags), flags);
    }
}
