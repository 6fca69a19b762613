//! What we find, beside what ibnetdiscover finds.

use std::{collections::BTreeSet, fs, io::Read};

use flate2::read::GzDecoder;
use regex::Regex;
use serde_json::Value;

use super::{items, port_in, snapshot};
use crate::support::{Lab, Pty, Wiring, run, shared_sample};

/// A line for each node and for each end of each link.
#[derive(Default)]
struct Inventory {
    nodes: BTreeSet<String>,
    link_ends: BTreeSet<String>,
}

impl Inventory {
    fn ours(document: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or("?").to_owned();
        let mut found = Self::default();
        for node in items(&document["nodes"]) {
            let guid = text(&node["guid"]);
            assert!(found.nodes.insert(format!("{guid} {} {}", text(&node["kind"]), text(&node["description"]))));
            for port in items(&node["ports"]).filter(|port| !port["peer"].is_null()) {
                let (peer, rate) = (&port["peer"], text(&port["width"]) + &text(&port["speed"]));
                let (number, lid) = (&port["number"], &port["lid"]);
                found.link_ends.insert(format!(
                    "{guid}/{number} {}/{} {rate} {lid}",
                    text(&peer["guid"]),
                    peer["port"]
                ));
            }
        }
        found
    }

    fn ibnetdiscovers(lab: &Lab) -> Self {
        let node_line = Regex::new(r#"^(Switch|Ca|Rt)\t\d+ ".-(\w+)"\s+# "(.*)"(?:.* lid (\d+))?"#).unwrap();
        let port_line = Regex::new(r#"^\[(\d+)\].*?".-(\w+)"\[(\d+)\].*?# (?:lid (\d+))?.* (\d+x\w+)"#).unwrap();
        let mut found = Self::default();
        let (mut guid, mut switch_lid) = (String::new(), String::new());
        for line in run(lab.command("ibnetdiscover").args(["-o", "4"])).success().lines() {
            if let Some(node) = node_line.captures(line) {
                (guid, switch_lid) = (format!("0x{}", &node[2]), node.get(4).map_or("", |lid| lid.as_str()).into());
                found.nodes.insert(format!("{guid} {} {}", node[1].to_lowercase().replace("rt", "router"), &node[3]));
            } else if line.starts_with('[') {
                let port = port_line.captures(line).expect(line);
                let lid = port.get(4).map_or(switch_lid.as_str(), |lid| lid.as_str());
                found.link_ends.insert(format!("{guid}/{} 0x{}/{} {} {lid}", &port[1], &port[2], &port[3], &port[5]));
            }
        }
        found
    }
}

#[track_caller]
fn assert_finds_the_same(lab: &Lab, nodes: usize, links: usize) -> Value {
    let document = snapshot(lab, &[]);
    let (ours, theirs) = (Inventory::ours(&document), Inventory::ibnetdiscovers(lab));
    for (ours, theirs) in [(&ours.nodes, &theirs.nodes), (&ours.link_ends, &theirs.link_ends)] {
        let only = |one: &BTreeSet<String>, other| one.difference(other).take(5).cloned().collect::<Vec<_>>();
        assert!(ours == theirs, "only ours: {:#?}\nonly theirs: {:#?}", only(ours, theirs), only(theirs, ours));
    }
    assert_eq!((ours.nodes.len(), ours.link_ends.len()), (nodes, 2 * links));
    document
}

#[track_caller]
fn assert_every_link_was_read(document: &Value) {
    let linked =
        items(&document["nodes"]).flat_map(|node| items(&node["ports"])).filter(|port| !port["peer"].is_null());
    assert_eq!(linked.filter(|port| port["reading"] != "ok").take(3).collect::<Vec<_>>(), [&Value::Null; 0]);
    assert_eq!(document["sweeps"][0]["unanswered"], 0);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn parallel_and_loopback_cables_two_port_adapters_and_every_rate() {
    let wiring = Wiring::small()
        .cable(("leaf0", 8), ("spine0", 3), "1xSDR")
        .cable(("leaf1", 8), ("spine0", 4), "12xQDR")
        .cable(("spine0", 5), ("spine0", 6), "4xFDR")
        .cable(("leaf0", 5), ("leaf1", 5), "8xDDR")
        .adapter("storage", 2)
        .cable(("storage", 1), ("leaf0", 4), "4xEDR")
        .cable(("storage", 2), ("leaf1", 4), "2xHDR");
    let lab = Lab::start(wiring);
    let document = assert_finds_the_same(&lab, 10, 14);
    assert_every_link_was_read(&document);
    let uncabled = port_in(&document, &lab, "spine0", 8);
    assert_eq!((&uncabled["state"], &uncabled["physical"]), (&"down".into(), &"polling".into()));
}

#[test]
#[ignore = "needs ibsim"]
fn with_no_sm_the_topology_is_shown_and_the_missing_counters_are_explained() {
    let lab = Lab::without_sm(Wiring::small());
    let output = run(lab.fabrictop().args(["snapshot", "--sweeps", "1"]));
    let document: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    assert_eq!(Inventory::ours(&document).link_ends.len(), 16);
    let port = port_in(&document, &lab, "leaf1", 2);
    assert_eq!(port["state"], "init");
    assert!(port["reading"] != "ok" && port["counters"]["SymbolErrorCounter"].is_null(), "{port}");
    assert!(items(&document["findings"]).any(|finding| finding["kind"] == "no-sm"), "{}", document["findings"]);

    let mut screen = Pty::start(&lab.fabrictop(), 80, 24);
    screen.wait_until("why there are no counters", |text| text.to_lowercase().contains("no subnet manager"));
    screen.keys("5");
    screen.wait_for("leaf1");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_switch_whose_counters_do_not_answer_is_unanswered_and_hides_nothing() {
    let mut lab = Lab::small();
    lab.console(&format!("Error \"{}\"[0] 100 18", lab.wiring.id("leaf1")));
    let document: Value =
        serde_json::from_str(&run(lab.fabrictop().args(["snapshot", "--sweeps", "1"])).stdout).unwrap();
    assert_eq!(Inventory::ours(&document).nodes.len(), 9);
    let silent = port_in(&document, &lab, "leaf1", 2);
    assert!(silent["reading"] == "unanswered" && silent["counters"]["SymbolErrorCounter"].is_null(), "{silent}");
    assert_eq!(port_in(&document, &lab, "leaf0", 2)["reading"], "ok");
}

#[test]
#[ignore = "needs ibsim"]
fn a_wrong_adapter_is_answered_with_those_that_exist() {
    let lab = Lab::without_sm(Wiring::small());
    let output = run(lab.fabrictop().args(["snapshot", "-C", "mlx5_9"]));
    assert_eq!(output.status.code(), Some(3));
    assert!(output.stderr.contains("mlx5_9") && output.stderr.contains("ibsim0"), "{}", output.stderr);
}

fn lab_on(topology: &str) -> Lab {
    let mut lab = Lab::from_text(topology);
    lab.start_sm();
    lab
}

#[test]
#[ignore = "needs ibsim, OpenSM and the samples"]
fn shared_sample_small_and_ndr() {
    for (name, nodes, links) in [("topologies/small.topo", 15, 16), ("topologies/ndr.topo", 622, 1114)] {
        let lab = lab_on(&fs::read_to_string(shared_sample(name).unwrap()).unwrap());
        assert_every_link_was_read(&assert_finds_the_same(&lab, nodes, links));
    }
}

#[test]
#[ignore = "needs ibsim, OpenSM and the samples"]
fn shared_sample_selene() {
    let mut topology = String::new();
    let packed = fs::File::open(shared_sample("topologies/selene-compute.topo.gz").unwrap()).unwrap();
    GzDecoder::new(packed).read_to_string(&mut topology).unwrap();
    let lab = lab_on(&topology);
    assert_every_link_was_read(&assert_finds_the_same(&lab, 5007, 12852));

    let mut screen = Pty::start(&lab.fabrictop(), 200, 60);
    screen.wait_until("every link", |text| text.replace(',', "").contains("12852 links"));
    screen.keys("3");
    screen.wait_for("B/s");
    screen.keys("q");
    assert!(screen.wait().success());
}
