//! Every form of an answer tells the same verdict, and admits what was not seen.

use std::sync::Arc;

use fabrictop::{
    fabric::Topology,
    sim::{Builder, Simulator},
    wire::{Guid, PortNumber},
    workers::Fabric,
};

use crate::rig::Rig;

/// We look from `login01` on `near`. `gpu01` and `gpu02` hang on `far`, which only `bridge` joins to `near`.
fn two_pods() -> Topology {
    let mut pods = Builder::default();
    let [login, cpu, gpu1, gpu2] =
        ["login01", "cpu01", "gpu01", "gpu02"].map(|host| pods.adapter(&format!("{host} mlx5_0")));
    let [near, bridge, far] = ["near", "bridge", "far"].map(|name| pods.switch(name, 4));
    for (switch, port, adapter) in [(near, 1, login), (near, 2, cpu), (far, 1, gpu1), (far, 2, gpu2)] {
        pods.cable((switch, port), (adapter, 1));
    }
    pods.cable((near, 3), (bridge, 1));
    pods.cable((far, 3), (bridge, 2));
    pods.topology
}

#[test]
fn hosts_in_a_dead_pod_are_never_ok_although_none_of_their_ports_can_be_read() {
    let rig = Rig::on(&two_pods());
    rig.run("check").gives(0);
    rig.inject(r#"{ fault = "kill", node = "bridge" }"#);
    rig.wait("1m");
    let brief = rig.run("check --nodes 'gpu[01-02]' --brief").gives(1).says("; not checked: no port");
    assert!(brief.stdout.starts_with("node-lost: "), "{brief}");
    let document = rig.run("check --nodes 'gpu[01-02]' --json").gives(1).json();
    assert_eq!(document["standing"], "faulty");

    // A mute takes the fault away, but still nothing was read.
    rig.run(&format!("mute {} --for 1h --reason known", document["findings"][0]["id"].as_str().unwrap())).gives(0);
    rig.run("check --nodes 'gpu[01-02]' --brief").gives(3).never_says("ok:");
}

#[test]
fn a_quiet_moment_is_no_all_clear_once_saved() {
    let rig = Rig::new();
    assert_eq!(rig.run("snapshot").gives(0).json()["verdict"]["standing"], "clear");
    rig.play(r#"{ at = 3, fault = "pull", port = "leaf1/13", seconds = 6 }"#);
    let saved = rig.run("snapshot --sweeps 30 --interval 2s").gives(0);
    assert_eq!(saved.json()["verdict"]["standing"], "quiet");

    rig.write("saved.json", &saved.stdout);
    let reopened = rig.run("replay @saved.json --json").gives(0).json();
    assert_eq!(reopened["verdict"]["standing"], "quiet");
    assert_eq!(reopened["incidents"], saved.json()["incidents"]);
}

#[test]
fn a_gap_in_the_plan_is_no_all_clear_once_saved() {
    let rig = Rig::new();
    let plan = rig.run("links --csv").gives(0).stdout;
    rig.write("plan.csv", plan + "leaf1,no such port,spine1,1\n");
    let mut saved = rig.run("snapshot --plan @plan.csv").gives(0);
    for _ in 0..2 {
        assert_eq!(saved.json()["verdict"]["standing"], "partly-read");
        rig.write("saved.json", &saved.stdout);
        saved = rig.run("replay @saved.json --json").gives(0);
    }
    assert_eq!(saved.json()["verdict"]["standing"], "partly-read");
}

#[test]
fn one_sweep_with_no_earlier_look_says_that_it_saw_no_rise() {
    const CAVEAT: &str = "no rise could be seen";
    let rig = Rig::new();
    rig.run("check --sweeps 1 --no-memory --brief").gives(0).says(CAVEAT);
    let first = rig.run("check --sweeps 1 --json").gives(0).says(CAVEAT);
    assert_eq!(first.json()["standing"], "first-look");
    rig.wait("1m");
    let second = rig.run("check --sweeps 1 --json").gives(0).never_says(CAVEAT);
    assert_eq!(second.json()["standing"], "clear");
}

#[test]
fn a_local_check_needs_the_counters_of_one_end() {
    let rig = Rig::new();
    rig.inject(r#"{ fault = "silence", node = "leaf1" }"#);
    rig.run("check --local --brief").gives(0).says("Only our end of");
    rig.inject(r#"{ fault = "silence", node = "login01 mlx5_0" }"#);
    rig.run("check --local --brief").gives(3).says("not checked: 1 port gave no counters at either end");
}

#[test]
fn the_shortest_form_of_a_fault_also_says_what_was_not_seen() {
    let rig = Rig::new();
    rig.inject(r#"{ fault = "train", port = "leaf1/13", width = "1x" }"#);
    let brief = rig.run("check --switches-only --brief").gives(1).says("; not checked: 35 ports went unpolled");
    assert!(brief.stdout.starts_with("degraded: ") && brief.stdout.len() <= 201, "{brief}");
}

#[test]
fn every_answer_says_that_this_host_has_other_subnets() {
    let mut rig = Rig::new();
    let mut elsewhere = two_pods();
    let own = elsewhere.find_port("login01", PortNumber(1)).unwrap();
    elsewhere[own].guid = Guid(7);
    let other = Simulator::new(&elsewhere, rig.clock.clone()).control();
    let Fabric::Given(ports) = &mut rig.fabric else { unreachable!() };
    ports.push(Arc::new(move || Box::new(Simulator::of(other.clone()))));
    for command in ["check --brief", "check --json", "path gpu01 gpu02", "path gpu01 gpu02 --json"] {
        rig.run(command).gives(0).says("other subnets");
    }
    for command in ["path gpu01 store9", "verify store9/1", "reset store9/1 --yes", "check --nodes store9"] {
        rig.run(command).gives(2).says("store9").says("other subnets");
    }
    rig.inject(r#"{ fault = "train", port = "leaf1/13", width = "1x" }"#);
    let brief = rig.run("check --brief --switches-only").gives(1).says("degraded: ").says("other subnets");
    assert!(brief.stdout.len() <= 201, "{brief}");
}

#[test]
fn a_check_of_the_optics_says_whose_modules_it_could_not_read() {
    let rig = Rig::new();
    rig.run("check --optics").gives(0).never_says("could not be read");
    rig.inject(r#"{ fault = "registers", node = "gpu03", how = "refused" }"#);
    rig.run("check --optics --brief").gives(0).says("The modules of 4 ports could not be read, on gpu03.");
}

#[test]
fn a_wrong_expectation_leaves_no_incident() {
    let rig = Rig::new();
    for flag in ["--expect-ports 8", "--expect-rate 4xXDR"] {
        rig.run(&format!("check --local {flag}")).gives(1);
        rig.wait("1m");
        rig.run("check --local").gives(0).says("No findings.");
    }
}

#[test]
fn with_no_memory_every_incident_is_listed_at_once() {
    let rig = Rig::new();
    let ports = (1..=3).flat_map(|leaf| (1..=8).map(move |port| format!("leaf{leaf}/{port}")));
    let drops = ports
        .zip(1..)
        .map(|(port, turn)| format!("{{ at = {}, fault = 'pull', port = '{port}', seconds = 1 }},", 10 * turn));
    rig.play(&drops.collect::<String>());
    let ran = rig.run("check --no-memory --sweeps 130").never_says("fabrictop incidents");
    assert_eq!(ran.stdout.lines().filter(|line| line.starts_with("ended ")).count(), 24, "{ran}");
}

#[test]
fn a_check_of_all_subnets_says_that_it_leaves_the_usual_plan_out() {
    let rig = Rig::new();
    rig.write("config/plan.csv", rig.run("links --csv").gives(0).stdout);
    rig.configure("plan = 'plan.csv'");
    rig.run("check --all-subnets").gives(0).says("plan is left out");
}

#[test]
fn a_rack_of_idle_links_gives_its_sentence_once_and_claims_no_error_rate() {
    for (how, status, sentence) in [("refused", 3, "The link was idle"), ("modern", 0, "too little was carried")] {
        let rig = Rig::new();
        rig.inject(&format!("{{ fault = 'registers', node = '*', how = '{how}' }}"));
        rig.inject("{ fault = 'load', port = '*', share = 1e-7 }");
        let ran = rig.run("verify --nodes leaf4 --for 5s").gives(status).never_says("BER below");
        assert!(ran.stdout.matches(sentence).count() == 1 && ran.stdout.matches("[1]").count() > 10, "{ran}");
    }
}
