//! Maintenance windows: quiet while they are open, and a comparison when they end.

use super::{hosts_220, known_cluster};
use crate::rig::Rig;

#[test]
fn only_the_other_cable_pages_and_the_host_that_stays_down_is_told_at_the_end() {
    let rig = hosts_220();
    rig.run("mute --nodes host[0011-0210] --for 6m --reason firmware")
        .gives(0)
        .says("is open for host[0011-0210] for 6m");
    rig.reboot_200(20, Some(77));
    rig.play("{ at = 30, fault = 'add', port = 'host0005/1', counter = 'SymbolErrorCounter', amount = 900 }");
    rig.play("{ at = 35, fault = 'kill', node = 'host0215' }");
    let mut dashboard = rig.dashboard(&format!("--interval 5 {}", rig.paging()));
    dashboard.run_for(std::time::Duration::from_secs(350)).unwrap();
    let pages = rig.pages();
    assert!(pages.len() == 2 && pages[0].contains("host0005") && pages[1].contains("host0215"), "{pages:#?}");
    dashboard.run_for(std::time::Duration::from_secs(20)).unwrap();
    let pages = rig.pages();
    assert!(
        pages.len() == 3 && pages[2].starts_with("link-down opened") && pages[2].contains("host0077"),
        "{pages:#?}"
    );
    drop(dashboard);
    assert_eq!(rig.by_link("").len(), 1);
}

/// Drops and their errors, of the kind that would be `flapping` at any other time.
fn work_on(rig: &Rig, port: &str) {
    rig.drop_link(port, 8);
    rig.inject(&format!("{{ fault = 'pull', port = '{port}', seconds = 5 }}"));
    rig.symbol_errors(port, 5000);
    rig.wait("1m");
}

#[test]
fn drops_in_a_window_and_their_errors_count_for_nothing_at_any_spacing_of_looks() {
    for looks_meanwhile in [true, false] {
        let rig = known_cluster("refused");
        rig.run("mute --nodes gpu03 --for 2h").gives(0);
        work_on(&rig, "leaf2/3");
        if looks_meanwhile {
            let report = rig.run("check").gives(0).never_says("flapping");
            assert!(report.stdout.starts_with("A maintenance window is open for gpu03 until "), "{report}");
            rig.run("check --brief").says("A maintenance window is open");
        }
        rig.wait("3h");
        rig.run("check").gives(0).says("(planned maintenance)").never_says("window is open");
        assert!(rig.by_link("").is_empty());
        work_on(&rig, "leaf2/3");
        rig.run("check").gives(1).says("flapping");
    }
}

#[test]
fn a_watcher_sees_no_flapping_in_a_window_and_tells_of_damaged_packets_after_it() {
    let rig = known_cluster("refused");
    rig.run("mute --nodes gpu[03-04] --for 5m").gives(0);
    for drop in 1..=8 {
        rig.play(&format!("{{ at = {}, fault = 'pull', port = 'leaf2/3', seconds = 8 }}", 15 * drop));
        rig.play(&format!(
            "{{ at = {}, fault = 'add', port = 'leaf2/3', counter = 'SymbolErrorCounter', amount = 900 }}",
            15 * drop + 8
        ));
    }
    rig.play("{ at = 60, fault = 'add', port = 'leaf2/4', counter = 'PortRcvErrors', amount = 900 }");
    rig.run_for("290s", &format!("watch {}", rig.paging())).gives(0).never_says("flapping");
    assert!(rig.pages().is_empty());
    rig.run_for("30s", &format!("watch {}", rig.paging())).gives(0);
    assert!(matches!(&rig.pages()[..], [only] if only.starts_with("bad-link opened: leaf2/4")), "{:#?}", rig.pages());
}

#[test]
fn a_short_window_in_a_long_gap_hides_no_flapping() {
    let rig = known_cluster("refused");
    rig.run("mute --nodes gpu03 --for 10m").gives(0);
    rig.wait("1h");
    rig.drop_link("leaf2/3", 30);
    rig.run("check").gives(1).says("flapping");
}

#[test]
fn a_switch_takes_along_what_hangs_only_on_it_and_nothing_else() {
    let rig = known_cluster("refused");
    rig.run("mute --nodes leaf3 --for 1h").gives(0);
    rig.inject("{ fault = 'kill', node = 'leaf3' }");
    rig.wait("1m");
    rig.run("check").gives(0).says("muted node-lost: leaf3");
    rig.run("check --nodes cpu02").gives(0);
    rig.inject("{ fault = 'revive', node = 'leaf3' }, { fault = 'silence', node = 'cpu02' }");
    rig.wait("1m");
    rig.run("check").gives(0);
    rig.inject("{ fault = 'recover', node = 'cpu02' }, { fault = 'pull', port = 'leaf2/3' }");
    assert_eq!(rig.run("check --json").gives(1).faults().len(), 1);
    rig.inject("{ fault = 'plug', port = 'leaf2/3' }");
    rig.reboot("leaf3");
    rig.wait("2h");
    rig.run("check").gives(0);
    rig.reboot("leaf3");
    rig.run("check").gives(1);
}

#[test]
fn what_has_not_come_back_as_it_was_is_a_finding_until_it_is_mended_or_accepted() {
    let rig = known_cluster("refused");
    rig.run("mute --nodes gpu[01-04] --for 2h").gives(0);
    rig.inject(
        "{ fault = 'kill', node = 'gpu01' }, { fault = 'pull', port = 'leaf3/2' }, { fault = 'move', port = 'leaf2/3', to = 'leaf2/20' },
        { fault = 'train', port = 'leaf4/4', width = '1x' }",
    );
    rig.wait("1m");
    rig.run("check").gives(0);
    // More time for the same hosts keeps what was noted before the work began.
    rig.run("mute --nodes GPU[01-04] --for 3h").gives(0);
    rig.run("mute --remove --nodes gpu[01-04]").gives(0).says("has ended");
    let report = rig.run("check").gives(1).says("gpu01: host lost").says("leaf3/2 ↔ gpu02 mlx5_2: link down");
    report.says("cable moved from leaf2/3 in maintenance").says("runs at 1x").says("Findings: 4 warning");
    rig.inject("{ fault = 'revive', node = 'gpu01' }, { fault = 'plug', port = 'leaf3/2' }, { fault = 'train', port = 'leaf4/4', width = '4x' }");
    rig.wait("10d");
    // A cable that came back as it was may be moved later.
    rig.inject("{ fault = 'move', port = 'leaf2/4', to = 'leaf2/21' }");
    rig.wait("1m");
    assert_eq!(rig.run("check --json").gives(1).faults().len(), 1);
    rig.run("mute --accept --nodes gpu[01-04]").gives(0);
    rig.run("check").gives(0);
}

#[test]
fn links_that_are_all_slower_and_a_host_that_nobody_saw_go_are_told() {
    let rig = Rig::new();
    rig.run("mute --nodes gpu[01-08],cpu[01-02],login01 --for 3d").gives(0);
    for host in ["gpu01", "gpu02", "gpu03", "gpu04", "gpu05", "gpu06", "gpu07", "gpu08", "cpu02", "login01"] {
        rig.inject(&format!("{{ fault = 'train', port = '{host}', speed = 'EDR' }}"));
    }
    rig.inject("{ fault = 'kill', node = 'cpu01' }");
    rig.wait("4d");
    let report = rig.run("check").gives(1).says("leaf2/9: cpu01 mlx5_0 is not back from maintenance");
    report.says("cpu02,gpu[01-08],login01: 34 links are slower than before maintenance").says("Findings: 2 warning");
}

#[test]
fn an_uplink_that_nobody_saw_go_is_told_as_that_link_and_stays_an_incident() {
    let rig = Rig::new();
    rig.run("mute --nodes leaf1 --for 2h").gives(0);
    rig.inject("{ fault = 'pull', port = 'leaf1/13', seconds = 14400 }");
    rig.wait("3h");
    rig.run("check").gives(1).says("missing: leaf1/13 ↔ spine1/").says("the link is not back from maintenance");
    rig.run("ticket leaf1/13").gives(0).says("the link is not back from maintenance");
    rig.wait("2h");
    rig.run("check").gives(0);
    rig.run("incidents").gives(0).says("the link is not back from maintenance").never_says("(still open)");
}

#[test]
fn a_host_that_is_late_is_still_compared_and_one_that_never_returns_is_forgotten() {
    let rig = known_cluster("refused");
    rig.run("mute --nodes cpu[01-02] --for 1h").gives(0);
    rig.inject("{ fault = 'kill', node = 'cpu01' }, { fault = 'kill', node = 'cpu02' }");
    rig.wait("2h");
    assert_eq!(rig.run("check --json").gives(1).faults().len(), 2);
    rig.inject("{ fault = 'revive', node = 'cpu01' }, { fault = 'move', port = 'leaf2/9', to = 'leaf2/20' }");
    rig.wait("2d");
    rig.run("check").gives(1).says("cable moved from leaf2/9").says("still gone").says("Findings: 1 warning");
}

#[test]
fn an_adapter_that_was_replaced_is_no_difference() {
    let rig = known_cluster("refused");
    rig.run("mute --nodes cpu01 --for 1h").gives(0);
    rig.inject("{ fault = 'impersonate', node = 'cpu01', of = '0x0002c903007f0000' }, { fault = 'pull', port = 'leaf2/9', seconds = 5 }");
    rig.wait("2h");
    rig.run("check").gives(0);
}

#[test]
fn a_window_needs_an_end_and_names_that_match() {
    let rig = known_cluster("refused");
    rig.run("mute --nodes gpu[07-10] --for 1h").gives(2).says("no host or switch is named gpu[09-10]");
    for wrong in ["", "--for good", "--remove", "--accept", "--list", "--for 1h bad-link:x"] {
        rig.run(&format!("mute --nodes gpu01 {wrong}")).gives(2);
    }
    for wrong in ["", "--remove", "--accept"] {
        rig.run(&format!("mute {wrong}")).gives(2);
    }
    rig.run("mute --list").says("Nothing is muted.");
    rig.run("mute --nodes gpu01 --for 1h --reason BIOS").gives(0);
    rig.run("mute --list").says("gpu01\n    Maintenance window by ").says(": BIOS").never_says("Nothing");
}

#[test]
fn without_access_to_the_fabric_a_window_is_opened_from_the_last_look() {
    let mut rig = known_cluster("refused");
    let fabric = std::mem::replace(&mut rig.fabric, fabrictop::workers::Fabric::Umad);
    rig.run("mute --nodes gpu99 --for 1h").gives(2);
    rig.run("mute --nodes gpu01 --for 1h").gives(0).says("the links are noted as they were at");
    rig.fabric = fabric;
    rig.inject("{ fault = 'kill', node = 'gpu01' }");
    rig.run("check").gives(0);
}

#[test]
fn the_drops_that_a_restart_or_a_window_excuses_are_counted_aloud() {
    let rig = known_cluster("refused");
    for _ in 0..4 {
        rig.reboot("gpu03");
    }
    rig.run("check").gives(0).says("gpu03 restarted").says("A link went down 4 times");

    rig.run("mute --nodes gpu04,spine2 --for 1h --reason work").gives(0);
    rig.drop_link("leaf2/4", 9);
    rig.drop_link("leaf2/14", 7);
    rig.run("check").gives(0).says("A link went down 9 times").says("went down 7 times");

    rig.wait("2h");
    rig.run("check").gives(0);
    for host in ["gpu05", "gpu06", "gpu07", "gpu08", "gpu08"] {
        rig.reboot(host);
    }
    rig.run("check").gives(0).says("4 hosts were off the fabric").says("A link went down 2 times");
}
