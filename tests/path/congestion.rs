//! Congestion's victims are told its cause, as a share of the time.

use fabrictop::{
    health::{Finding, FindingKind, Snapshot},
    sim,
    ui::{App, Options},
    wire::{Mad, mad::Class, pma},
};

use crate::{
    rig::{Rig, WAITS, clock, steps},
    screens::stage::{DEMO, PLAIN, Stage},
};

const VICTIMS: &str = "gpu[0001-0032]";

fn congestion(snapshot: &Snapshot) -> Vec<Finding> {
    snapshot.findings.iter().filter(|finding| finding.kind == FindingKind::Congested).cloned().collect()
}

#[track_caller]
fn assert_names_the_cause(snapshot: &Snapshot, cause: &str) {
    let [finding] = &congestion(snapshot)[..] else { panic!("{:#?}", snapshot.findings) };
    assert!(finding.summary.starts_with(&format!("held up by {cause} waits an estimated 1.0% of")), "{finding:#?}");
    let chain = "The chain: gpu0003 mlx5_0 -> leaf01/39 -> spine07/33 -> leaf33/22 -> gpu0150 mlx5_0";
    assert_eq!(finding.evidence[..2], ["Hosts that wait: gpu[0003-0004]".into(), chain.into()]);
    assert_eq!(finding.waiting.len(), 5);
}

#[test]
fn the_dashboards_scope_keeps_what_holds_its_hosts_up() {
    assert_names_the_cause(
        &DEMO.scoped(&VICTIMS.parse().unwrap()),
        "gpu0150 mlx5_0, whose PCIe link runs at x8, not x16;",
    );
    assert_eq!(congestion(&DEMO.scoped(&"gpu[0033-0064]".parse().unwrap())), []);
}

#[test]
fn the_dashboards_scope_has_its_own_worst_congestion() {
    let whole = Rig::new().after(steps(WAITS)).watching("").run(7);
    for (nodes, is_shown) in [(None, false), (Some("gpu[01-02]"), true), (Some("gpu03"), false)] {
        let mut stage = Stage::showing(Snapshot::default(), PLAIN);
        stage.size = (160, 50);
        stage.app = App::new(Options { nodes: nodes.map(|nodes| nodes.parse().unwrap()), ..Options::default() });
        stage.show(whole.clone());
        let screen = stage.text();
        assert_eq!(screen.contains("held up by gpu02"), is_shown, "{screen}");
        assert_eq!(screen.contains("held up by gpu08"), nodes.is_none(), "{screen}");
    }
}

#[test]
fn a_scoped_run_says_that_it_has_not_read_the_rest_and_then_follows_it() {
    let clock = clock();
    let simulator = sim::demo(clock.clone());
    clock.sleep(std::time::Duration::from_secs(13));
    let mut rig = Rig::of(simulator.control(), clock).watching(&format!("watch --nodes {VICTIMS}"));
    (0..2).for_each(|_| _ = rig.collector.sweep().unwrap());
    let first = congestion(&rig.collector.snapshot()).remove(0);
    assert!(first.summary.ends_with("to spine07; the rest of the chain was not read"), "{first:#?}");
    assert!(!first.advice.contains("routing"));

    rig.collector.follow_congestion().unwrap();
    assert_names_the_cause(&rig.collector.snapshot(), "gpu0150 mlx5_0,");
    assert_eq!(rig.collector.snapshot().sweep_count, 6);
    assert!(rig.collector.take_events().iter().any(|event| event.text.contains("held up by gpu0150")));
}

#[test]
fn watch_tells_of_a_fault_between_its_hosts_as_info() {
    let mut fabric = sim::Builder::default();
    let core = fabric.switch("core", 3);
    for pod in 1..=3 {
        let host = fabric.adapter(&format!("host{pod} mlx5_0"));
        let [leaf, spine] = ["leaf", "spine"].map(|tier| fabric.switch(&format!("{tier}{pod}"), 2));
        for (lower, upper) in [((host, 1), (leaf, 1)), ((leaf, 2), (spine, 1)), ((spine, 2), (core, pod))] {
            fabric.cable(upper, lower);
        }
    }
    for (nodes, is_between) in [("host1,host2", true), ("host1,host3", false)] {
        let rig = Rig::on(&fabric.topology);
        rig.play("{ at = 5, fault = 'add', port = 'core/2', counter = 'SymbolErrorCounter', amount = 5000 }");
        let ran = rig.run_for("10s", &format!("watch --nodes {nodes}")).never_says("critical").never_says("CRITICAL");
        assert_eq!(ran.contains("Between these hosts: bad-link opened: core/2"), is_between, "{ran}");
    }
}

/// From `login01` to `cpu02`. Each port waits a little less than the one before it.
fn rig_with_a_chain() -> Rig {
    let rig = Rig::new();
    let ports = ["login01 mlx5_0/1", "leaf1/13", "spine1/5", "leaf3/9"];
    for (port, ticks) in ports.into_iter().zip((0..100).rev()) {
        rig.inject(&format!("{{ fault = 'rate', port = '{port}', counter = 'PortXmitWait', per_second = {ticks}e7 }}"));
    }
    rig
}

#[test]
fn the_worst_link_of_a_path_is_the_end_of_the_chain_and_none_of_its_victims() {
    rig_with_a_chain().run("path login01 cpu02").gives(0).says("Worst: leaf3/9 ↔ cpu02");
}

#[test]
fn a_chain_that_is_followed_or_seen_again_stays_one_congestion() {
    let rig = rig_with_a_chain();
    let mut spells = Vec::new();
    for line in ["check --nodes login01", "check --nodes login01", "check"] {
        rig.run(line).gives(0).says("held up by cpu02");
        let told = rig.run("incidents").never_says("was not read").stdout;
        spells.extend(told.lines().filter(|line| line.contains("congested,")).map(str::to_owned));
        rig.wait("1m");
    }
    assert!(spells.len() == 3 && spells.iter().all(|spell| *spell == spells[0]), "{spells:#?}");

    rig.inject("{ fault = 'rate', port = '*', counter = 'PortXmitWait', per_second = 0 }");
    rig.run("check --nodes login01").gives(0).never_says("INFO congested");
}

#[test]
fn the_floor_is_a_share_of_the_time_unless_it_is_set_in_ticks() {
    for (agent, ticks, thresholds, summary) in [
        ("modern", 1e6, "", None),
        ("modern", 1e6, "congestion_floor = 100000", Some("an estimated 0.02% of the time")),
        ("modern", 1e9, "", Some("an estimated 16% of the time")),
        ("modern", 1e9, "congestion_floor = 2e9", None),
        // One gives no answer to PortSamplesControl, and the other a wrong one.
        ("ibsim", 1e8, "", Some("100M ticks/s")),
        ("mlx5", 1e8, "", Some("100M ticks/s")),
    ] {
        let faults = format!(
            r#"{{ fault = "agent", node = "*", agent = "{agent}" }},
               {{ fault = "rate", port = "leaf3/2", counter = "PortXmitWait", per_second = {ticks:e} }}"#
        );
        let rig = Rig::new().after(steps(&faults));
        rig.configure(&format!("[thresholds]\n{thresholds}"));
        let mut rig = rig.watching("");
        let (note, sent) = std::sync::mpsc::channel();
        rig.control.tap(move |sent| note.send(sent.datagram.mad.clone()).unwrap_or_default());
        let found = congestion(&rig.run(15)).pop().map(|finding| finding.summary.to_string());
        assert_eq!(found, summary.map(|wait| format!("held up by gpu02 mlx5_2, waits {wait}")), "{agent} {ticks}");
        let is_for_the_tick =
            |mad: &Mad| (mad.view().class(), mad.view().attribute()) == (Class::PMA, pma::SAMPLES_CONTROL);
        let asked = sent.try_iter().filter(is_for_the_tick).count();
        assert_eq!(asked, if agent == "modern" { 1 } else { 3 });
    }
}

#[test]
fn the_tick_is_the_third_byte_of_port_samples_control() {
    assert_eq!(pma::parse_tick(&[0xff, 1, 31, 4]).unwrap(), Some(31));
    assert_eq!(pma::parse_tick(&[0xff, 1, 0, 4]).unwrap(), Some(0));
    assert_eq!(pma::parse_tick(&[0, 1, 0, 0]).unwrap(), None);
}
