//! OpenSM's routes under ibsim, beside what ibtracert makes of them.

use std::fs;

use regex::Regex;
use serde_json::Value;

use super::scope::two_pods;
use crate::support::{Fate, Lab, Wiring, run, shared_sample, wait_until};

const PAIRS: usize = 100;
const QUICK: [&str; 3] = ["--no-memory", "--interval", "100ms"];

/// Two pods, each of three leaves of four hosts under two spines, and two cores with two links to each of theirs.
fn tree() -> Wiring {
    let mut tree = Wiring::default().switch("core0", 8).switch("core1", 8);
    for pod in 0..2 {
        for side in 0..2 {
            let (spine, core) = (format!("spine{pod}{side}"), format!("core{side}"));
            tree = tree.switch(&spine, 8).cable((&spine, 7), (&core, 1 + pod), "4xHDR");
            tree = tree.cable((&spine, 8), (&core, 3 + pod), "4xHDR");
        }
        for number in 1..=3 {
            let leaf = format!("leaf{pod}{number}");
            tree = tree.switch(&leaf, 8).cable((&leaf, 7), (&format!("spine{pod}0"), number), "4xHDR");
            tree = tree.cable((&leaf, 8), (&format!("spine{pod}1"), number), "4xHDR");
            tree = (1..=4).fold(tree, |tree, port| tree.host(&format!("node{pod}{number}{port}"), (&leaf, port)));
        }
    }
    tree
}

/// Of the adapters, with a fixed seed.
fn pairs_of_lids(lab: &Lab, count: usize) -> Vec<[String; 2]> {
    let listing = run(lab.command("ibnetdiscover").args(["-o", "4"])).success();
    let own_lid = Regex::new(r"# lid (\d+) lmc").unwrap();
    let mut lids: Vec<_> = own_lid.captures_iter(&listing).map(|found| found[1].to_owned()).collect();
    let mut random = fastrand::Rng::with_seed(20);
    let mut pair = |_| {
        random.shuffle(&mut lids);
        [lids[0].clone(), lids[1].clone()]
    };
    (0..count).map(&mut pair).collect()
}

/// Each link as `EXIT>GUID/ENTRY`. For an adapter ibtracert gives the port's GUID, so the last link has the node's
/// from the closing line.
fn ibtracert(lab: &Lab, from: &str, to: &str) -> Option<Vec<String>> {
    let output = run(lab.command("ibtracert").args(["-n", from, to]));
    let mut node = Regex::new(r"To \{(\w+)\}").unwrap().captures(&output.stdout).map(|found| found[1].to_owned());
    node.as_ref()?;
    let hop = Regex::new(r"\[(\d+)\] -> \{(\w+)\}\[(\d+)\]").unwrap();
    let hops: Vec<_> = hop.captures_iter(&output.stdout).collect();
    let backwards =
        hops.iter().rev().map(|hop| format!("{}>{}/{}", &hop[1], node.take().unwrap_or(hop[2].into()), &hop[3]));
    let mut links: Vec<_> = backwards.collect();
    links.reverse();
    Some(links)
}

fn routes(lab: &Lab, [from, to]: &[String; 2]) -> [Vec<String>; 2] {
    let output = run(lab.fabrictop().args(QUICK).args(["path", "--json", "--sweeps", "1", from, to]));
    let document: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    [0, 1].map(|direction| {
        let route = &document["routes"][direction];
        assert_eq!(route["complete"], true, "{route}");
        let link = |link: &Value| {
            format!("{}>{}/{}", link["from"]["port"], link["to"]["guid"].as_str().unwrap(), link["to"]["port"])
        };
        route["links"].as_array().unwrap().iter().map(link).collect()
    })
}

#[track_caller]
fn assert_same_routes(lab: &Lab, pairs: &[[String; 2]]) {
    for pair @ [from, to] in pairs {
        let theirs = [ibtracert(lab, from, to).unwrap(), ibtracert(lab, to, from).unwrap()];
        assert_eq!(routes(lab, pair), theirs, "LIDs {from} and {to}");
    }
}

/// Pulls the second link of a route between two leaves, and waits until OpenSM has routed round it.
fn pull_a_link(lab: &mut Lab, pairs: &[[String; 2]]) {
    let long =
        pairs.iter().find_map(|pair| Some((pair, ibtracert(lab, &pair[0], &pair[1]).filter(|it| it.len() > 3)?)));
    let ([from, to], before) = long.unwrap();
    let (switch, port) = before[1].split_once(">0x").unwrap().1.split_once('/').unwrap();
    let sweeps = |lab: &Lab| fs::read_to_string(lab.sm_log()).unwrap().matches("SUBNET UP").count();
    let sweeps_before = sweeps(lab);
    lab.console(&format!("Unlink \"S-{switch}\"[{port}]"));
    lab.signal_sm(nix::sys::signal::Signal::SIGHUP);
    wait_until("OpenSM has rerouted", || sweeps(lab) > sweeps_before);
    assert_ne!(ibtracert(lab, from, to).unwrap(), before);
}

fn compare_before_and_after_a_pull(mut lab: Lab, count: usize) {
    let pairs = pairs_of_lids(&lab, count);
    assert_same_routes(&lab, &pairs);
    pull_a_link(&mut lab, &pairs);
    assert_same_routes(&lab, &pairs);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn routes_are_ibtracerts_on_three_tiers() {
    compare_before_and_after_a_pull(Lab::start(tree()), PAIRS);
}

#[test]
#[ignore = "needs ibsim, OpenSM and the samples"]
fn long_running_routes_are_ibtracerts_on_a_shared_sample() {
    let mut lab = Lab::from_text(&fs::read_to_string(shared_sample("topologies/ndr.topo").unwrap()).unwrap());
    lab.start_sm();
    compare_before_and_after_a_pull(lab, PAIRS);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_fault_on_the_way_gives_status_1_and_one_elsewhere_0() {
    let mut lab = Lab::start(two_pods(["4xHDR"; 2]));
    let before = lab.folder().join("before.json");
    fs::write(&before, run(lab.fabrictop().args(["snapshot", "--sweeps", "1"])).success()).unwrap();
    lab.set_counter("core", 2, "PortCounters.SymbolErrorCounter", 60_000);
    let command = |words: &str| run(lab.fabrictop().args(QUICK).args(words.split(' ')).arg("--baseline").arg(&before));
    let crossing = command("path node11 node21");
    assert!(crossing.status.code() == Some(1) && crossing.stdout.contains("bad-link <- worst"), "{crossing:?}");
    assert!(command("path node11 node12").success().ends_with("No findings on these routes.\n"));
    let check = command("check --nodes node11,node21").success();
    assert!(check.contains("Between these hosts: CRITICAL bad-link: core/2"), "{check}");

    lab.relay().on_query(|query| {
        let is_table = query.view().attribute() == fabrictop::wire::smp::FORWARDING_TABLE;
        if is_table && query.view().hops().len() > 2 { Fate::TimeOut } else { Fate::Forward }
    });
    let unread = run(lab.fabrictop().args(QUICK).args(["path", "node11", "node21"]));
    assert!(unread.status.code() == Some(3) && unread.stdout.contains("core does not answer"), "{unread:?}");
}
