//! Only what is seen closes a finding.

use super::faults::{OWN_LINK, after_a_look};
use crate::rig::Rig;

const BOTH: [&str; 2] = ["check", "check --local"];

fn with_bad_link(command: &str, port: &str) -> Rig {
    let rig = after_a_look(command);
    rig.symbol_errors(port, 900);
    rig.wait("5m");
    rig.run(command).gives(1).says("bad-link");
    rig
}

#[test]
fn an_idle_bad_link_stays_open_until_it_has_carried_traffic_cleanly() {
    for command in BOTH {
        let rig = with_bad_link(command, OWN_LINK);
        rig.load(OWN_LINK, 0.0);
        for gap in ["2days", "20m"] {
            rig.wait(gap);
            rig.run(command).gives(1).says("CRITICAL bad-link").says("900 symbol errors").says("yet to carry traffic");
        }
        rig.load(OWN_LINK, 0.5);
        rig.wait("10m");
        rig.run(command).gives(1);
        rig.wait("10m");
        rig.run(command).gives(0);
    }
}

#[test]
fn an_idle_link_whose_bits_are_counted_heals_but_resumes_no_host() {
    for (command, status) in BOTH.into_iter().zip([0, 1]) {
        let rig = with_bad_link(command, OWN_LINK);
        rig.load(OWN_LINK, 0.0);
        rig.inject("{ fault = 'registers', node = '*', how = 'modern' }");
        rig.wait("20m");
        rig.run(command).gives(status);
    }
}

#[test]
fn a_repair_closes_an_idle_bad_link() {
    for command in BOTH {
        let rig = with_bad_link(command, OWN_LINK);
        rig.load(OWN_LINK, 0.0);
        rig.wait("1h");
        rig.run("repaired leaf1 9").gives(0);
        rig.run(command).gives(0);
    }
}

#[test]
fn a_silent_bad_link_stays_open_under_its_id() {
    let cases = [
        ("check", "gpu03 mlx5_1/1", "gpu03"),
        ("check", "leaf2/3", "leaf2"),
        ("check --local", OWN_LINK, "leaf1"),
        ("check --local", "login01/1", "leaf1"),
    ];
    for ((command, port, node), to) in cases.into_iter().flat_map(|case| [(case, "counters"), (case, "everything")]) {
        let rig = with_bad_link(command, port);
        rig.load(port, 0.0);
        let id_of_first = || rig.run(&format!("{command} --json")).gives(1).json()["findings"][0]["id"].clone();
        let id = id_of_first();
        rig.inject(&format!("{{ fault = 'silence', node = '{node}', to = '{to}' }}"));
        for _ in 0..2 {
            rig.wait("2h");
            assert_eq!(id_of_first(), id, "{command}, {node} silent to {to}");
        }
        rig.inject(&format!("{{ fault = 'recover', node = '{node}' }}"));
        assert_eq!(id_of_first(), id, "{command}, {node} was silent to {to}");
    }
}

#[test]
fn a_bad_link_whose_counter_is_stuck_stays_open_even_through_its_reset() {
    for command in BOTH {
        let rig = Rig::new();
        rig.inject("{ fault = 'agent', node = 'leaf1', agent = 'mlx5' }");
        rig.run(command).gives(0);
        rig.symbol_errors(OWN_LINK, 70_000);
        rig.run(command).gives(1);
        rig.wait("2h");
        rig.run(command).gives(1).says("bad-link").says("stuck until it is reset");
        rig.inject("{ fault = 'clear', port = 'leaf1/9' }");
        rig.wait("2h");
        rig.run(command).gives(1);
        rig.wait("20m");
        rig.run(command).gives(0);
    }
}

#[test]
fn neither_a_reset_nor_a_restart_that_hides_new_errors_closes_a_bad_link() {
    let rig = with_bad_link("check", "leaf2/3");
    rig.wait("1h");
    rig.symbol_errors("leaf2/3", 900);
    rig.inject("{ fault = 'clear', port = 'leaf2/3' }");
    rig.run("check").gives(1);
    rig.wait("1h");
    rig.symbol_errors("leaf2/3", 900);
    rig.reboot("gpu03");
    rig.run("check").gives(1).says("bad-link");
}

#[test]
fn a_look_at_other_hosts_closes_nothing() {
    let rig = with_bad_link("check", "gpu03 mlx5_1/1");
    rig.load("leaf2/3", 0.0);
    rig.wait("2h");
    rig.run("check --nodes cpu02").gives(0);
    rig.run("check").gives(1).says("900 symbol errors");
}

#[test]
fn a_stuck_counter_stays_a_finding_while_its_port_is_silent() {
    let rig = Rig::new();
    rig.inject("{ fault = 'agent', node = 'gpu03', agent = 'mlx5' }");
    rig.symbol_errors("gpu03 mlx5_1/1", 70_000);
    rig.play("{ at = 10, fault = 'silence', node = 'gpu03', to = 'counters' }");
    rig.run_for("40s", "watch").says("saturated opened").says("unanswered opened").never_says("saturated closed");
}

#[test]
fn a_bad_link_that_begins_to_flap_is_one_story() {
    let rig = after_a_look("check");
    rig.play(
        "{ at = 5, fault = 'add', port = 'leaf2/13', counter = 'SymbolErrorCounter', amount = 50 },
         { at = 10, fault = 'add', port = 'leaf2/13', counter = 'LinkDownedCounter', amount = 3 }",
    );
    let pager = format!("--on-finding 'cat >>\"{}\"'", rig.file("pages").display());
    rig.run_for("20s", &format!("watch {pager}")).says("bad-link gave way to a worse finding").never_says("closed");
    let pages = std::fs::read_to_string(rig.file("pages")).unwrap();
    assert!(pages.contains("flapping opened") && !pages.contains("closed"), "{pages}");
    rig.wait("1h");
    rig.run_for("5s", &format!("watch {pager}"));
    let pages = std::fs::read_to_string(rig.file("pages")).unwrap();
    assert!(pages.contains("flapping closed") && pages.contains("bad-link closed"), "{pages}");
    let incidents = rig.run("incidents --json").json();
    let told = incidents.to_string();
    assert!(told.contains("warning bad-link: leaf2/13") && !told.contains("\"bad-link\""), "{told}");
}

#[test]
fn a_bad_link_whose_host_is_forgotten_is_told_as_still_gone() {
    let rig = with_bad_link("check", "leaf2/9");
    rig.inject("{ fault = 'pull', port = 'leaf2/9' }");
    rig.wait("2days");
    rig.run("check").gives(1).says("it is down");
    rig.wait("2days");
    rig.run("check").gives(0).says("bad-link").says("still gone");
    rig.run("incidents --from '1h ago'").says("bad-link").says("still gone");
}

#[test]
fn a_bad_link_ends_no_earlier_than_its_repair_or_the_last_look_that_told_of_it() {
    for is_repaired in [true, false] {
        let rig = with_bad_link("check", "leaf2/3");
        rig.load("leaf2/3", 0.0);
        rig.wait("3days");
        rig.run("check").gives(1);
        if is_repaired {
            rig.wait("2h");
            rig.run("repaired leaf2 3").gives(0);
        } else {
            rig.inject("{ fault = 'registers', node = '*', how = 'modern' }");
        }
        rig.wait("2m");
        rig.run("check").gives(0).says("900 symbol errors");
        rig.run("incidents --from '1h ago'").says("900 symbol errors");
    }
}

#[test]
fn a_flapping_link_does_not_heal_while_it_is_down() {
    let rig = after_a_look("check");
    rig.drop_link("leaf2/13", 8);
    rig.inject("{ fault = 'pull', port = 'leaf2/13', seconds = 7500 }");
    for gap in ["1m", "2h", "5m", "10m"] {
        rig.wait(gap);
        rig.run("check").gives(1).says("CRITICAL flapping");
    }
    rig.wait("10m");
    rig.run("check").gives(0);
}

#[test]
fn a_plan_that_lacks_a_dead_link_tells_no_recovery_and_hides_no_uplink() {
    for (port, status, phrase) in [("leaf2/13", 1, "WARNING link-down"), ("leaf2/3", 0, "still gone")] {
        let rig = after_a_look("check");
        rig.inject(&format!("{{ fault = 'pull', port = '{port}' }}"));
        rig.run("check").gives(1);
        rig.write("plan.csv", rig.run("links --csv").stdout);
        for line in ["check --plan @plan.csv", "check"] {
            rig.run(line).gives(status).says(phrase);
        }
    }
}

#[test]
fn an_uplink_that_was_told_as_unplanned_may_be_pulled() {
    let rig = after_a_look("check");
    let links = rig.run("links --csv").stdout;
    rig.inject("{ fault = 'pull', port = 'leaf2/13', seconds = 60 }");
    rig.write("plan.csv", rig.run("links --csv").stdout);
    rig.wait("2m");
    assert_eq!(rig.run("links --csv").stdout.lines().count(), links.lines().count());
    rig.run("check --plan @plan.csv").says("unplanned");
    rig.run("check").gives(0);
    rig.inject("{ fault = 'pull', port = 'leaf2/13' }");
    for line in ["check --plan @plan.csv", "check"] {
        rig.run(line).gives(0);
    }
}

#[test]
fn a_weak_link_with_a_stuck_counter_is_one_finding() {
    let rig = Rig::new();
    rig.inject(
        "{ fault = 'agent', node = 'gpu03', agent = 'mlx5' }, { fault = 'registers', node = '*', how = 'modern' }",
    );
    rig.inject("{ fault = 'dim', port = 'leaf2/3', lane = 2, db = 12 }");
    rig.symbol_errors("gpu03 mlx5_1/1", 70_000);
    for line in ["check --optics", "check"] {
        rig.run(line).gives(1).says("WARNING weak-link").says("SymbolErrorCounter stuck").says("Findings: 1 warning.");
    }
}

#[test]
fn a_gap_in_which_the_counter_rose_heals_nothing() {
    for (counter, first, then) in [("LinkDownedCounter", 8, 4), ("SymbolErrorCounter", 900, 15)] {
        let rig = after_a_look("check");
        rig.count("leaf2/13", counter, first);
        rig.run("check").gives(1);
        rig.wait("140m");
        rig.count("leaf2/13", counter, then);
        rig.run("check").gives(1).says("CRITICAL");
        rig.wait("20m");
        rig.run("check").gives(0);
    }
}

#[test]
fn the_brief_answer_about_our_own_link_admits_a_stuck_counter() {
    let rig = Rig::new();
    rig.inject("{ fault = 'agent', node = 'leaf1', agent = 'mlx5' }");
    rig.symbol_errors(OWN_LINK, 70_000);
    for _ in 0..2 {
        rig.run("check --local --brief").gives(0).says("An error counter is stuck on 1 port (leaf1/9)");
    }
}

#[test]
fn a_bad_link_goes_with_its_cable_when_a_plug_is_moved() {
    for (command, erring) in BOTH.into_iter().flat_map(|command| [(command, OWN_LINK), (command, "login01/1")]) {
        let rig = with_bad_link(command, erring);
        rig.load("*", 0.0);
        for (from, to) in [(9, 10), (10, 9)] {
            rig.inject(&format!("{{ fault = 'move', port = 'leaf1/{from}', to = 'leaf1/{to}' }}"));
            rig.wait("5m");
            rig.run(command).gives(1).says("CRITICAL bad-link").says("moving a plug").never_says("bad-link, ");
        }
        rig.run("repaired leaf1 9").gives(0);
        rig.run(command).gives(0);
    }
}

#[test]
fn a_gap_with_a_drop_or_other_errors_at_either_end_heals_nothing() {
    for has_dropped in [true, false] {
        let rig = with_bad_link("check", "leaf2/3");
        rig.load("leaf2/3", 0.5);
        if has_dropped {
            rig.drop_link("leaf2/3", 1)
        } else {
            rig.count("gpu03 mlx5_1/1", "PortRcvErrors", 3)
        }
        rig.wait("30m");
        rig.run("check").gives(1).says("CRITICAL bad-link");
        rig.wait("30m");
        rig.run("check").gives(0);
    }
}

#[test]
fn a_muted_bad_link_hides_neither_its_discards_nor_its_death() {
    let rig = with_bad_link("check", "leaf2/13");
    rig.load("leaf2/13", 0.0);
    let id = rig.run("check --json").json()["findings"][0]["id"].clone();
    rig.run(&format!("mute {} --for 7d", id.as_str().unwrap())).gives(0);
    rig.drop_link("leaf2/13", 1);
    rig.run("check").gives(0).says("LinkDownedCounter +1");
    rig.count("leaf2/13", "PortXmitDiscards", 60_000);
    rig.wait("1m");
    rig.run("check").gives(1).says("discards:");
    rig.inject("{ fault = 'pull', port = 'leaf2/13' }");
    rig.wait("1m");
    rig.run("check").gives(1).says("WARNING link-down").says("; the link is down");
}

#[test]
fn a_node_that_answers_again_is_not_silent_to_the_next_check() {
    let rig = after_a_look("check");
    rig.inject("{ fault = 'silence', node = 'cpu02', to = 'counters' }");
    rig.run("check").says("unanswered");
    rig.inject("{ fault = 'recover', node = 'cpu02' }");
    rig.run("check").gives(0).never_says("WARNING unanswered");
}
