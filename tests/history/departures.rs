//! Hosts that are lost together, with no maintenance window.

use super::{hosts_220, known_cluster};

#[test]
fn two_hundred_hosts_that_reboot_are_one_page_and_one_incident() {
    let rig = hosts_220();
    rig.reboot_200(20, None);
    rig.run_for("5m", &format!("watch --interval 10 --record @day.rec {}", rig.paging())).gives(0);
    let pages = rig.pages();
    assert_eq!(
        pages,
        ["opened", "closed"].map(|verb| format!("node-lost {verb}: host[0011-0210]: 200 hosts lost together"))
    );
    for source in ["", "@day.rec"] {
        let incidents = rig.run(&format!("incidents {source}")).says("1 incident;");
        incidents.says("host[0011-0210]: 200 hosts lost together (the hosts restarted)");
    }
    assert!(rig.by_link("").is_empty());
}

#[test]
fn a_host_that_does_not_come_back_with_the_others_gets_a_finding_of_its_own() {
    let rig = hosts_220();
    rig.reboot_200(20, Some(77));
    rig.run_for("6m", &format!("watch --interval 10 {}", rig.paging())).gives(0);
    let pages = rig.pages();
    assert!(
        pages.len() == 3 && pages.iter().any(|it| it.starts_with("link-down opened") && it.contains("host0077")),
        "{pages:#?}"
    );
    assert_eq!(rig.run("check --json").gives(1).faults().len(), 1);
}

#[test]
fn a_check_names_those_that_are_still_gone_and_blames_no_other() {
    let rig = known_cluster("refused");
    for host in 1..=8 {
        rig.inject(&format!("{{ fault = 'kill', node = 'gpu0{host}' }}"));
    }
    assert_eq!(rig.run("check --json").gives(1).faults(), ["gpu[01-08]: 8 hosts lost together"]);
    rig.inject("{ fault = 'revive', node = 'gpu01' }, { fault = 'revive', node = 'gpu02' }");
    rig.wait("1m");
    assert_eq!(rig.run("check --json").gives(1).faults(), ["gpu[03-08]: 6 hosts lost, of 8 that went together"]);
    rig.run("check --nodes gpu01").gives(0);
    rig.run("check --nodes gpu03").gives(1);
    rig.run("ticket leaf1/3").says("Hosts: gpu[03-08]");
    rig.wait("2d");
    rig.run("check").gives(0).says("gpu[01-08]: 8 hosts lost together (still gone");
}

#[test]
fn hosts_that_restarted_between_two_looks_are_one_incident() {
    let rig = hosts_220();
    rig.run("check").gives(0);
    rig.reboot_200(0, None);
    rig.wait("1h");
    let report =
        rig.run("check").gives(0).says("host[0011-0210]: 200 hosts were off the fabric").says("after 1 incident");
    assert!(report.stdout.lines().count() < 20, "{report}");
}

#[test]
fn a_muted_departure_takes_in_no_later_host() {
    let rig = known_cluster("refused");
    for host in 1..=4 {
        rig.inject(&format!("{{ fault = 'kill', node = 'gpu0{host}' }}"));
    }
    rig.run("check").gives(1).says("Id: node-lost:hosts/gpu01");
    rig.run("mute node-lost:hosts/gpu01").gives(0);
    rig.run("check").gives(0);
    rig.inject("{ fault = 'kill', node = 'gpu05' }");
    assert!(rig.run("check").gives(1).contains("WARNING node-lost: gpu05"));
}

#[test]
fn the_mute_of_one_host_keeps_its_effect() {
    let rig = known_cluster("refused");
    rig.run("mute node-lost:host/gpu02").gives(0);
    for host in 1..=5 {
        rig.inject(&format!("{{ fault = 'kill', node = 'gpu0{host}' }}"));
    }
    rig.run("check")
        .says("gpu[01,03-05]: 4 hosts lost together")
        .says("muted node-lost: gpu02")
        .says("1 warning, 1 muted");
    rig.run("mute node-lost:host/gpu01 node-lost:host/gpu03 node-lost:host/gpu04 node-lost:host/gpu05").gives(0);
    rig.run("check").gives(0).says("5 muted");
}
