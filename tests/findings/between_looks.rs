//! What came while nobody watched.

use super::faults::{OWN_LINK, after_a_look};
use crate::rig::Rig;

const BOTH: [&str; 2] = ["check", "check --local"];

#[test]
fn a_drop_does_not_excuse_the_errors_of_a_gap() {
    for command in BOTH {
        let rig = after_a_look(command);
        rig.symbol_errors(OWN_LINK, 60_000);
        rig.drop_link(OWN_LINK, 1);
        rig.wait("10m");
        rig.run(command).gives(1).says("CRITICAL bad-link").says("60,000 symbol errors");
    }
}

#[test]
fn a_drop_does_not_excuse_the_errors_of_the_next_gap() {
    for command in BOTH {
        let rig = after_a_look(command);
        rig.reboot("leaf1");
        rig.run(command);
        rig.symbol_errors(OWN_LINK, 60_000);
        rig.wait("5m");
        rig.run(command).gives(1).says("CRITICAL bad-link");
    }
}

#[test]
fn a_reset_of_the_wide_data_counters_is_no_restart() {
    for (command, is_idle) in BOTH.into_iter().flat_map(|command| [(command, false), (command, true)]) {
        let rig = after_a_look(command);
        if is_idle {
            rig.load(OWN_LINK, 0.0);
        }
        rig.inject("{ fault = 'set', port = 'login01/1', counter = 'PortXmitData', value = 0, copies = 'wide' }");
        rig.symbol_errors(OWN_LINK, 60_000);
        rig.drop_link(OWN_LINK, 3);
        rig.wait("10m");
        rig.run(command).gives(1).says("went down 3 times").says("SymbolErrorCounter +60,000").never_says("restarted)");
    }
}

#[test]
fn five_drops_are_flapping_however_far_apart_the_looks_are() {
    for command in BOTH {
        let rig = after_a_look(command);
        rig.drop_link(OWN_LINK, 4);
        rig.wait("1day");
        rig.run(command).gives(0).says("went down 4 times").never_says("One drop");
        rig.drop_link(OWN_LINK, 5);
        rig.wait("30days");
        rig.run(command).gives(1).says("WARNING flapping").says("went down 5 times");
    }
}

#[test]
fn a_few_drops_do_not_make_a_warning_of_critical_errors() {
    let rig = after_a_look("check");
    rig.symbol_errors("leaf2/13", 60_000);
    rig.drop_link("leaf2/13", 5);
    rig.wait("1day");
    rig.run("check").gives(1).says("CRITICAL flapping");
}

#[test]
fn a_burst_is_a_warning_after_any_gap_but_drains_no_host() {
    for (command, status) in BOTH.into_iter().zip([1, 0]) {
        let rig = after_a_look(command);
        rig.symbol_errors(OWN_LINK, 200);
        rig.wait("7days");
        rig.run(command).gives(status);
    }
}

#[test]
fn a_detail_that_was_never_read_before_counts_too() {
    let rig = after_a_look("check");
    rig.count("leaf2/3", "PortXmitDiscards", 7);
    rig.count("leaf2/3", "PortNeighborMTUDiscards", 7);
    rig.wait("1h");
    rig.run("check").gives(1).says("larger than the far end accepts");
}

#[test]
fn a_restart_explains_six_drops_and_three_more_a_day_but_only_three_at_the_adapter() {
    let cases = [
        ("10m", "leaf2/3", 5, 0),
        ("10m", "leaf2/3", 8, 1),
        ("3days", "leaf2/3", 18, 0),
        ("3days", "leaf2/3", 19, 1),
        ("3days", "gpu03 mlx5_1/1", 7, 0),
        ("3days", "gpu03 mlx5_1/1", 8, 1),
    ];
    for (gap, port, further_drops, status) in cases {
        let rig = after_a_look("check");
        rig.reboot("gpu03");
        rig.count(port, "LinkDownedCounter", further_drops);
        rig.symbol_errors("leaf2/3", 5000);
        rig.count("leaf2/3", "PortXmitDiscards", 5000);
        rig.wait(gap);
        rig.run("check").gives(status).says("(gpu03 restarted)").never_says("bad-link");
    }
}

#[test]
fn a_host_that_is_off_at_one_look_and_back_at_the_next_blames_no_cable() {
    for (host, port) in [("gpu03", "leaf2/3"), ("cpu01", "leaf2/9")] {
        let rig = after_a_look("check");
        rig.reboot(host);
        rig.inject(&format!("{{ fault = 'kill', node = '{host}' }}"));
        rig.count(port, "LinkDownedCounter", 3);
        rig.symbol_errors(port, 5000);
        rig.wait("10m");
        rig.run("check").gives(1).never_says("flapping").never_says("bad-link");
        rig.inject(&format!("{{ fault = 'revive', node = '{host}' }}"));
        rig.symbol_errors(port, 5000);
        rig.wait("5h");
        rig.run("check").gives(0).says("restarted)");
    }
}

#[test]
fn a_switch_that_restarted_is_a_critical_incident_and_drains_no_host() {
    for (command, status) in BOTH.into_iter().zip([1, 0]) {
        let rig = after_a_look(command);
        rig.reboot("leaf1");
        rig.symbol_errors("login01/1", 5000);
        rig.symbol_errors("spine1/1", 5000);
        rig.wait("10m");
        let ran = rig.run(command).gives(status).says("leaf1 restarted").never_says("bad-link").never_says("link-down");
        assert_eq!(ran.contains("node-lost (critical): leaf1"), status == 1, "{ran}");
        rig.wait("10m");
        rig.run(command).gives(0);
    }
}

#[test]
fn a_restart_that_a_narrow_look_saw_first_excuses_the_other_cables_once() {
    for scope in ["cpu02", "spine1"] {
        let rig = after_a_look("check");
        rig.reboot("leaf3");
        for port in ["cpu02/1", "gpu03 mlx5_2/1", "gpu04 mlx5_2/1", "spine1/5", "spine2/5"] {
            rig.symbol_errors(port, 5000);
        }
        rig.wait("10m");
        rig.run(&format!("check --nodes {scope}")).never_says("bad-link");
        rig.wait("1m");
        let ran = rig.run("check").gives(1).never_says("bad-link").never_says("link-down");
        assert_eq!(ran.stdout.matches("leaf3 restarted").count(), 1, "{ran}");
        rig.run("check").gives(0);
        rig.symbol_errors("gpu03 mlx5_2/1", 5000);
        rig.drop_link("leaf3/3", 1);
        rig.run("check").gives(1).says("bad-link");
    }
}

#[test]
fn a_switch_that_restarted_is_found_although_every_counter_was_reset_before() {
    let rig = after_a_look("check");
    rig.inject("{ fault = 'clear', port = '*', traffic = true }");
    rig.reboot("leaf3");
    rig.symbol_errors("spine1/5", 5000);
    rig.wait("10m");
    rig.run("check").gives(1).says("node-lost (critical): leaf3").never_says("bad-link");
}

#[test]
fn a_reset_of_a_whole_switch_is_no_restart_and_excuses_nothing() {
    let rig = after_a_look("check");
    rig.inject("{ fault = 'clear', port = 'leaf2', traffic = true }");
    rig.wait("10m");
    rig.run("check").gives(0).says("No findings.");
    rig.inject("{ fault = 'clear', port = 'leaf2', traffic = true }");
    rig.symbol_errors("spine1/3", 60_000);
    rig.drop_link("leaf2/13", 1);
    rig.wait("5m");
    rig.run("check").gives(1).says("CRITICAL bad-link").never_says("restarted");
}

#[test]
fn our_own_reset_of_an_adapter_is_no_restart() {
    let rig = after_a_look("check");
    rig.symbol_errors("leaf3/9", 5000);
    rig.drop_link("leaf3/9", 5);
    rig.wait("10m");
    rig.run("reset cpu02 1 --all --yes").gives(0);
    rig.run("check").gives(1).says("flapping").never_says("cpu02 restarted");
}

#[test]
fn an_uptime_shows_a_restart_that_no_neighbour_has_counted() {
    let rig = Rig::new();
    rig.wait("1h");
    rig.run("check").gives(0);
    rig.wait("1m");
    rig.reboot("leaf3");
    rig.inject("{ fault = 'clear', port = '*' }");
    rig.symbol_errors("spine1/5", 5000);
    rig.wait("10m");
    rig.run("check").gives(1).says("node-lost (critical): leaf3").never_says("CRITICAL bad-link");
    rig.run("check").gives(0);
}

#[test]
fn a_host_that_restarts_soon_after_all_counters_were_reset_blames_no_cable() {
    // The counters show the first restart. Only the uptime shows the second.
    for (pause, has_uptime) in [("2m", false), ("0s", true)] {
        let rig = if has_uptime { Rig::new() } else { after_a_look("check") };
        rig.wait("1h");
        rig.run("check").gives(0);
        rig.inject("{ fault = 'clear', port = '*', traffic = true }");
        rig.wait(pause);
        rig.reboot("cpu02");
        rig.symbol_errors("leaf3/9", 700);
        rig.wait("8h");
        rig.run("check").gives(0).says("cpu02 restarted");
    }
}

#[test]
fn a_reset_of_the_whole_fabric_is_no_restart_of_a_host_whose_link_then_drops() {
    let rig = after_a_look("check");
    rig.inject("{ fault = 'clear', port = '*', traffic = true }");
    rig.symbol_errors("leaf3/9", 40_000);
    rig.drop_link("leaf3/9", 3);
    rig.run("check").gives(1).says("flapping").never_says("restarted)");
}

#[test]
fn another_device_or_another_port_blames_no_cable() {
    let rig = after_a_look("check --local");
    rig.inject("{ fault = 'move', port = 'leaf1/9', to = 'leaf4/9' }");
    rig.count("login01/1", "LinkDownedCounter", 3);
    rig.symbol_errors("login01/1", 5000);
    rig.wait("10m");
    rig.run("check --local").gives(0);
}

#[test]
fn the_errors_of_a_single_drop_are_only_named_where_the_far_end_cannot_be_read() {
    let rig = after_a_look("check --local");
    rig.drop_link(OWN_LINK, 1);
    rig.symbol_errors("login01/1", 5000);
    rig.inject("{ fault = 'silence', node = 'leaf1' }");
    rig.wait("10m");
    rig.run("check --local").gives(0).says("SymbolErrorCounter +5,000");
}

#[test]
fn a_steady_fault_stays_open_at_any_spacing() {
    for (command, minutes) in BOTH.into_iter().flat_map(|command| [15, 20, 61, 1440].map(|minutes| (command, minutes)))
    {
        let rig = after_a_look(command);
        rig.inject("{ fault = 'rate', port = 'leaf1/9', counter = 'SymbolErrorCounter', per_second = 0.005 }");
        rig.wait("1h");
        for _ in 0..5 {
            rig.run(command).gives(1);
            rig.wait(&format!("{minutes}m"));
        }
    }
}

#[test]
fn on_a_first_look_one_cable_is_one_finding_and_the_worst_comes_first() {
    let rig = Rig::new();
    for host in 1..=5 {
        let stuck = "counter = 'SymbolErrorCounter', value = 65535, copies = 'narrow'";
        rig.inject(&format!("{{ fault = 'set', port = 'gpu0{host} mlx5_1/1', {stuck} }}"));
    }
    for (port, damaged) in [("gpu05 mlx5_1/1", 1_400_000), ("leaf3/1", 35_549), ("leaf3/2", 9000), ("leaf3/3", 14)] {
        rig.count(port, "PortRcvErrors", damaged);
    }
    let document = rig.run("check --json").gives(1).json();
    let findings = document["findings"].as_array().unwrap();
    let summaries: Vec<_> = findings.iter().map(|finding| finding["summary"].as_str().unwrap()).collect();
    let others = "where all but 2 of the other host links have at most 14";
    assert_eq!(summaries[0], format!("1,400,000 damaged packets, {others}; SymbolErrorCounter stuck"));
    assert!(findings[0]["advice"].as_str().unwrap().starts_with("Suspect the cable"));
    assert_eq!((&summaries[1..5], summaries.len()), (&["SymbolErrorCounter stuck"; 4][..], 7));
    assert!(summaries[5].starts_with(&format!("35,549 damaged packets, {others}")), "{summaries:?}");
}

/// An agent with narrow error counters gives what sysfs gives when a port misses an answer.
#[test]
fn a_narrow_counter_is_never_compared_with_a_wide_one() {
    let rig = Rig::new();
    rig.inject("{ fault = 'set', port = 'login01/1', counter = 'PortRcvErrors', value = 90000, copies = 'wide' }");
    rig.inject("{ fault = 'set', port = 'login01/1', counter = 'PortRcvErrors', value = 700, copies = 'narrow' }");
    let check = |agent: &str| {
        rig.inject(&format!("{{ fault = 'agent', node = 'login01', agent = '{agent}' }}"));
        rig.wait("10m");
        rig.run("check --local")
    };
    for agent in ["mlx5", "modern", "mlx5", "mlx5", "modern", "mlx5"] {
        check(agent).gives(0).never_says("rose");
    }
    rig.count("login01/1", "PortRcvErrors", 300);
    check("modern").gives(1).says(": 300 damaged packets");
}

#[test]
fn what_rose_within_the_limits_is_named_also_on_a_link_whose_host_restarted() {
    for command in BOTH {
        let rig = after_a_look(command);
        rig.count(OWN_LINK, "PortRcvErrors", 80);
        rig.wait("12h");
        rig.run(command).gives(0).says("leaf1/9 (PortRcvErrors +80)");
    }
    let rig = after_a_look("check");
    rig.reboot("gpu03");
    rig.symbol_errors("leaf2/3", 5000);
    rig.count("leaf2/3", "PortRcvErrors", 80);
    rig.wait("12h");
    rig.run("check").gives(0).says("rose on leaf2/3 (PortRcvErrors +80).");
}

#[test]
fn a_first_look_says_that_it_is_one_and_names_the_ports_that_hold_errors() {
    let rig = Rig::new();
    assert_eq!(rig.run("check --json --no-memory").json()["standing"], "clear");
    rig.symbol_errors("leaf2/13", 900);
    rig.count("leaf2/13", "LinkDownedCounter", 6);
    assert_eq!(rig.run("check --json --no-memory").gives(0).json()["standing"], "first-look");
    rig.write("first.json", rig.run("snapshot").gives(0).stdout);
    for command in ["check @first.json", "check --brief --no-memory", "check"] {
        rig.run(command).gives(0).says("first look").says("leaf2/13 (SymbolErrorCounter 900, LinkDownedCounter 6)");
    }
    rig.run("check").gives(0).never_says("first look");
}
