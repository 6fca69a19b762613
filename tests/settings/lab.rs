//! The settings under ibsim, with real OpenSMs.

use std::fs;

use nix::sys::signal::Signal;

use super::{NONE, findings_in};
use crate::support::{Lab, Process, Wiring, run, wait_until};

fn check(lab: &Lab, flags: &[&str]) -> Vec<String> {
    let checked = run(lab.fabrictop().args(["check", "--json", "--interval", "100ms"]).args(flags));
    findings_in(&serde_json::from_str(&checked.stdout).unwrap_or_else(|_| panic!("{checked:?}")))
}

/// Until `sminfo` says so of the SM on a host.
fn wait_for_state(lab: &Lab, host: &str, state: &str) {
    let lid = lab.wiring.lid(host).to_string();
    wait_until(&format!("{host} is {state}"), || run(lab.command("sminfo").arg(&lid)).stdout.contains(state));
}

/// Unlike the lab's usual SM, this one heeds others.
fn lab_with_master(priority: &str) -> (Lab, Process) {
    let lab = Lab::without_sm(Wiring::small());
    let mut master = lab.start_sm_on(0, &["-p", priority]);
    master.wait_for("Entering MASTER state");
    wait_until("the subnet is up", || check(&lab, &["--no-memory"]).is_empty());
    (lab, master)
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn two_opensms_that_are_both_master_are_one_finding() {
    let lab = Lab::small();
    // With -d0 it takes no notice of the first.
    let _second = lab.start_sm_on(2, &["-d0", "-p", "3"]);
    wait_for_state(&lab, "node2", "SMINFO_MASTER");
    let found = check(&lab, &[]);
    let names_both = |text: &str| {
        text.contains("node0 mlx5_0 (LID 4, priority 0)") && text.contains("node2 mlx5_0 (LID 6, priority 3)")
    };
    assert!(found.len() == 1 && found[0].starts_with("sm-conflict") && names_both(&found[0]), "{found:?}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_standby_opensm_that_goes_is_one_finding() {
    let (lab, _master) = lab_with_master("9");
    let standby = lab.start_sm_on(2, &["-p", "3"]);
    wait_for_state(&lab, "node2", "SMINFO_STANDBY");
    assert_eq!(check(&lab, &[]), NONE);
    standby.signal(Signal::SIGTERM);
    standby.wait();
    assert_eq!(check(&lab, &[]), ["no-standby: node2 mlx5_0: its subnet manager was the last standby, and has gone"]);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_handover_between_opensms_is_no_conflict() {
    let (lab, master) = lab_with_master("1");
    let mut watch = Process::start(lab.fabrictop().args(["watch", "--interval", "200ms"]));
    watch.wait_for("Watching");
    // ibsim loses a query to an SM that is still starting, and the master would wait for its answer for ever.
    master.signal(Signal::SIGSTOP);
    let _heir = lab.start_sm_on(2, &["-p", "9"]);
    wait_for_state(&lab, "node2", "SMINFO_DISCOVER");
    master.signal(Signal::SIGCONT);
    let during = check(&lab, &[]);
    wait_for_state(&lab, "node2", "SMINFO_MASTER");
    wait_for_state(&lab, "node0", "SMINFO_STANDBY");
    let found = [during, check(&lab, &[])].concat();
    // Under ibsim the new master often stalls before it has configured a port, so there may be a `no-sm`.
    assert!(found.iter().all(|finding| !finding.starts_with("sm-conflict")), "{found:?}");
    assert!(!watch.stdout().contains("sm-conflict"), "{}", watch.stdout());
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_port_that_partitions_conf_leaves_out_is_one_finding() {
    let mut lab = Lab::without_sm(Wiring::small());
    let members = [0, 1, 2, 3, 5].map(|host| format!("{:#x}=full", lab.wiring.guid(&format!("node{host}")) + 1));
    let partitions = format!("Default=0x7fff : ALL=full ;\nJob=0x12 : {} ;\n", members.join(", "));
    fs::write(lab.folder().join("partitions.conf"), partitions).unwrap();
    lab.start_sm_with(&["-P", "partitions.conf"]);
    assert_eq!(check(&lab, &["--nodes", "node[0-5]"]), ["partition: node4 mlx5_0: lacks P_Key 0x0012"]);
    assert_eq!(check(&lab, &[]), NONE);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn two_exchanged_cables_under_ibsim_are_one_finding() {
    let mut wiring = Wiring::default().switch("spine", 4);
    for leaf in 0..4 {
        let name = format!("leaf{leaf}");
        wiring = wiring.switch(&name, 8).cable((&name, 8), ("spine", leaf + 1), "4xHDR");
    }
    for host in 1..=4 {
        let leaves = if host == 3 { [0, 2, 1, 3] } else { [0, 1, 2, 3] };
        for (rail, leaf) in leaves.into_iter().enumerate() {
            wiring = wiring.host(&format!("gpu{host} mlx5_{rail}!"), (&format!("leaf{leaf}"), host));
        }
    }
    let mut lab = Lab::from_text(&wiring.text().replace("! mlx5_0", "").replace('!', ""));
    lab.start_sm();
    assert_eq!(check(&lab, &[]), ["rail: gpu3: mlx5_1 and mlx5_2 are exchanged, each on the other's rail"]);
}
