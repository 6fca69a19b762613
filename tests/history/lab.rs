//! A maintenance window on ibsim with the real OpenSM.

use std::fs;

use super::texts;
use crate::support::{Lab, Process, Wiring, run, wait_until};

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn hosts_in_a_window_page_nobody_and_the_one_that_stays_down_is_told_at_its_end() {
    let mut wiring = Wiring::small();
    let hosts: Vec<_> = (4..=6).flat_map(|port| [("leaf0", port), ("leaf1", port)]).collect();
    for (number, &(leaf, port)) in hosts.iter().enumerate() {
        let name = format!("gpu{number}");
        wiring = wiring.adapter(&name, 1).cable((&name, 1), (leaf, port), "4xHDR");
    }
    let mut lab = Lab::start(wiring);
    let mute =
        |lab: &Lab, flags: &[&str]| run(lab.fabrictop().args(["mute", "--nodes", "gpu[0-5]"]).args(flags)).success();
    mute(&lab, &["--for", "1h"]);
    let mut watch =
        Process::start(lab.fabrictop().args(["watch", "--interval", "200ms", "--on-finding", "cat >>pages"]));
    watch.wait_for("ready");
    let file = lab.folder().join("pages");
    let pages = || texts(&fs::read_to_string(&file).unwrap_or_default());
    for &(leaf, port) in &hosts {
        lab.unplug(leaf, port);
    }
    watch.wait_for("node-lost opened (muted): gpu[0-5]");
    lab.set_counter("leaf1", 2, "PortCounters.SymbolErrorCounter", 900);
    for &(leaf, port) in &hosts[1..] {
        lab.replug(leaf, port);
    }
    watch.wait_until("the hosts are back", |events| events.matches(" link-up ").count() >= 5);
    wait_until("the bad cable pages", || !pages().is_empty());
    mute(&lab, &["--remove"]);
    wait_until("the host pages", || pages().len() > 1);
    let pages = pages();
    assert!(
        pages.len() == 2 && pages[0].starts_with("bad-link opened: leaf1/2") && pages[1].contains("gpu0"),
        "{pages:#?}"
    );
}
