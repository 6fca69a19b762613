//! Routes on the simulator: how they end, what they cost, and what is said of them.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use fabrictop::{
    fabric::Severity,
    health::{
        Snapshot,
        path::{Path, Rails},
    },
    health::{
        Verdict,
        verdict::{Part, Policy, Standing},
    },
    report,
    wire::smp,
};
use serde_json::Value;

use crate::{
    rig::{Watching, steps},
    support::{fabrictop, run},
};

/// From `login01` on `leaf1` to `cpu01` on `leaf2` and back, both ways through `spine1`.
const BY_SPINE1: &str = r#"
    { fault = "route", node = "leaf1", to = "cpu01", exit = 13 },
    { fault = "route", node = "spine1", to = "cpu01", exit = 3 },
    { fault = "route", node = "leaf2", to = "login01", exit = 13 },
    { fault = "route", node = "spine1", to = "login01", exit = 1 },
"#;

struct Look {
    path: Path,
    verdict: Verdict,
    snapshot: Arc<Snapshot>,
    text: String,
}

/// As the command does it, with `later` happening once the fabric has been discovered.
fn look(before: &str, later: &str, from: &str, to: &str) -> Look {
    let mut rig = Watching::small(steps(&format!("{BY_SPINE1} {before}")), "");
    steps(later).into_iter().for_each(|step| rig.control.inject(step.fault).unwrap());
    let rails = Rails::find(&rig.collector.snapshot(), from, to).unwrap();
    rig.collector.watch_path(&rails).unwrap();
    (0..2).for_each(|_| _ = rig.collector.sweep().unwrap());
    rig.collector.follow_congestion().unwrap();
    let snapshot = rig.collector.snapshot();
    let path = Path::new(&snapshot, &rails);
    let verdict =
        Verdict::new(&snapshot, Part::Routes(&rails, &path), Policy::of_run(Severity::Warning, &snapshot, &[]));
    let mut text = Vec::new();
    report::path::write(&mut text, &snapshot, &rails, &path, &verdict).unwrap();
    Look { path, verdict, snapshot, text: String::from_utf8(text).unwrap() }
}

fn exits(snapshot: &Snapshot, path: &Path) -> Vec<String> {
    path.legs()[0].hops.iter().map(|hop| snapshot.topology.port_title(hop.from)).collect()
}

fn errors_at(port: &str) -> String {
    format!(r#"{{ fault = "rate", port = "{port}", counter = "SymbolErrorCounter", per_second = 500 }}"#)
}

#[test]
fn a_fault_on_the_way_counts_and_one_on_another_shortest_path_is_only_named() {
    for (port, counts, is_named) in [("spine1/3", true, true), ("spine2/3", false, true), ("spine1/7", false, false)] {
        let Look { path, verdict, snapshot, text } = look(&errors_at(port), "", "login01", "cpu01");
        assert_eq!(exits(&snapshot, &path), ["login01 mlx5_0", "leaf1/13", "spine1/3", "leaf2/9"]);
        assert_eq!((verdict.standing == Standing::Faulty, text.contains("bad-link")), (counts, is_named), "{text}");
        assert_eq!(text.contains("On another shortest path: CRITICAL bad-link"), is_named && !counts, "{text}");
        assert_eq!(text.lines().any(|line| line.contains(port) && line.ends_with("<- worst")), counts, "{text}");
        assert_eq!(text.matches("adaptive routing").count(), 1);
        assert_eq!(verdict.gaps, []);
    }
}

#[test]
fn counters_that_rise_on_a_healthy_fabric_do_not_mark_a_hop() {
    let relay = r#"{ fault = "rate", port = "spine1/3", counter = "PortRcvSwitchRelayErrors", per_second = 5 }"#;
    let Look { text, .. } = look(relay, "", "login01", "cpu01");
    assert!(!text.contains("<- worst") && text.ends_with("No findings on these routes.\n"), "{text}");
}

#[test]
fn a_switch_on_the_way_that_went_and_returned_during_the_run_counts() {
    let mut rig = Watching::small(steps(BY_SPINE1), "");
    rig.control.play(steps(r#"{ at = 5, fault = "reboot", node = "leaf2", seconds = 10 }"#));
    rig.run(60);
    let rails = Rails::find(&rig.collector.snapshot(), "login01", "cpu01").unwrap();
    rig.collector.watch_path(&rails).unwrap();
    let snapshot = rig.collector.snapshot();
    let path = Path::new(&snapshot, &rails);
    let verdict =
        Verdict::new(&snapshot, Part::Routes(&rails, &path), Policy::of_run(Severity::Warning, &snapshot, &[]));
    assert!(verdict.standing == Standing::Faulty && path.findings.is_empty(), "{path:?}");
    assert_eq!(
        report::path::conclusion(&snapshot.topology, &path, &verdict),
        "Nothing is open now on these routes, after 1 incident."
    );
}

#[test]
fn old_errors_on_the_way_are_shown_and_marked() {
    let old = r#"{ fault = "set", port = "spine1/3", counter = "SymbolErrorCounter", value = 60000 }"#;
    let text = look(old, "", "login01", "cpu01").text;
    assert!(text.lines().any(|line| line.contains("60,000") && line.ends_with("old-errors <- worst")), "{text}");
}

#[test]
fn a_route_that_does_not_arrive_is_shown_as_far_as_it_goes() {
    let route = |node, exit| format!(r#"{{ fault = "route", node = "{node}", to = "cpu01", exit = {exit} }}"#);
    let silent = r#"{ fault = "silence", node = "spine1", to = "smps" }"#;
    let pulled = r#"{ fault = "pull", port = "spine1/3" }"#;
    for (before, later, links, reason, is_fault) in [
        (&*route("spine1", 255), "", 2, "spine1 has no route to LID", true),
        (&*route("spine1", 99), "", 2, "spine1 has no route to LID", true),
        (&*route("spine1", 1), "", 3, "it comes back to leaf1, in a routing loop", true),
        (&*route("leaf2", 4), "", 4, "it leads to gpu04 mlx5_1, which does not have LID", true),
        (pulled, "", 2, "it leaves by spine1/3, whose link is down", true),
        ("", silent, 2, "spine1 does not answer for its forwarding table", false),
    ] {
        let Look { path, verdict, text, .. } = look(before, later, "login01", "cpu01");
        assert!(text.contains(&format!("Ends here: {reason}")), "{text}");
        assert_eq!((path.legs()[0].hops.len(), verdict.standing == Standing::Faulty), (links, is_fault), "{text}");
        assert!(is_fault || !verdict.gaps.is_empty(), "{text}");
    }
}

#[test]
fn hosts_are_paired_rail_by_rail_and_the_rail_in_trouble_leads() {
    let Look { path, text, .. } = look(&errors_at("leaf3/2"), "", "gpu01", "GPU02");
    assert!(text.starts_with("gpu01 mlx5_2 to gpu02 mlx5_2"), "{text}");
    assert_eq!(path.legs().iter().map(|leg| leg.hops.len()).collect::<Vec<_>>(), [2; 8]);

    let lacking = look(r#"{ fault = "kill", node = "gpu02 mlx5_1" }"#, "", "gpu01", "gpu02").text;
    assert!(lacking.contains("on the other host: gpu01 mlx5_1.") && lacking.contains("Traced 3 rails"), "{lacking}");
    for (from, to, first) in [
        ("gpu01", "gpu02 mlx5_3", "gpu01 mlx5_3 to gpu02 mlx5_3"),
        ("gpu01 mlx5_0", "gpu01 mlx5_1", "gpu01 mlx5_0 to gpu01 mlx5_1"),
        ("cpu02", "leaf4", "cpu02 mlx5_0 to leaf4"),
    ] {
        let Look { path, text, .. } = look("", "", from, to);
        assert!(text.starts_with(first) && path.rails.len() == 1 && !text.contains("Ends here"), "{text}");
    }
}

#[test]
fn only_the_blocks_on_the_way_are_read_and_again_when_the_sm_has_rerouted() {
    let mut rig = Watching::small(Vec::new(), "");
    let (note, sent) = mpsc::channel();
    rig.control.tap(move |sent| note.send(sent.datagram.mad.view().attribute()).unwrap_or_default());
    let blocks = || sent.try_iter().filter(|&attribute| attribute == smp::FORWARDING_TABLE).count();
    rig.run(5);
    assert_eq!(blocks(), 0);

    let rails = Rails::find(&rig.collector.snapshot(), "cpu01", "cpu02").unwrap();
    rig.collector.watch_path(&rails).unwrap();
    // All LIDs are in one block: two leaves, and one spine or two.
    assert!((3..=4).contains(&blocks()));
    let snapshot = rig.collector.snapshot();
    let uplink = exits(&snapshot, &Path::new(&snapshot, &rails)).remove(1);
    rig.control.play(steps(&format!(r#"{{ fault = "pull", port = "{uplink}" }}"#)));
    let snapshot = rig.run(3);
    let path = Path::new(&snapshot, &rails);
    assert!(path.legs()[0].route.stop.is_none() && !exits(&snapshot, &path).contains(&uplink), "{path:?}");

    rig.collector.request(fabrictop::workers::Request::Trace(Vec::new()));
    blocks();
    rig.collector.run_for(Duration::from_secs(30)).unwrap();
    assert_eq!(blocks(), 0);
}

#[test]
fn the_command_prints_json_and_refuses_what_it_cannot_find() {
    let path = |ends: [&str; 2]| {
        run(fabrictop().args(["--simulate", "fat-tree:64", "--interval", "100ms", "path", "--json"]).args(ends))
    };
    let document: Value = serde_json::from_str(&path(["host0001", "host0064"]).success()).unwrap();
    let [there, back] = [0, 1].map(|route| &document["routes"][route]);
    assert!(document["format"] == 1 && there["complete"] == true && back["complete"] == true, "{document}");
    assert_eq!(there["links"][0]["from"], back["links"][3]["to"]);
    assert!(there["links"][1]["load"].as_f64() > Some(0.0) && there["links"][1]["findings"][0].is_null(), "{there}");
    for (ends, message) in [(["host0001", "gpu9"], "\"gpu9\""), (["host0001", "HOST0001"], "both ends")] {
        let refused = path(ends);
        assert!(refused.status.code() == Some(2) && refused.stderr.contains(message), "{refused:?}");
    }
}
