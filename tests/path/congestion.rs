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
