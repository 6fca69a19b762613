//! The dashboard on a real pseudo-terminal.

use nix::sys::signal::Signal;
use regex::Regex;

use super::{
    counters::{errors_by_perfquery, fill, has_its_traffic, is_clear},
    subscriptions,
};
use crate::support::{Lab, Pty, wait_until};

fn open(lab: &Lab) -> Pty {
    let screen = Pty::start(lab.fabrictop_with_reports().args(["--interval", "300ms"]), 80, 24);
    screen.wait_for("Watching 9 nodes and 8 links");
    screen
}

fn quit(mut screen: Pty) {
    screen.keys("q");
    assert!(screen.wait().success() && screen.is_restored(), "{}", screen.text());
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_rising_counter_is_shown_with_its_rate() {
    let mut lab = Lab::small();
    lab.set_counter("leaf1", 3, "PortCounters.SymbolErrorCounter", 9000);
    let mut screen = open(&lab);
    screen.keys("2");
    screen.wait_for("1 port listed");
    for total in [120, 345] {
        lab.set_counter("leaf1", 2, "PortCounters.SymbolErrorCounter", total);
        let above_the_old_total =
            Regex::new(&format!(r"leaf1/2 +node4 .* [0-9.]+k?/s +Symbol {total}.*\n.leaf1/3 ")).unwrap();
        screen.wait_until(above_the_old_total.as_str(), |text| above_the_old_total.is_match(text));
    }
    quit(screen);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_pulled_cable_brings_its_notices() {
    let mut lab = Lab::small();
    let mut screen = open(&lab);
    screen.keys("4");
    screen.wait_for("subscribed");
    lab.unplug("leaf1", 2);
    for text in ["leaf1/2 ↔ node4", "went down", "Link state change", "GID out of service", "8 nodes"] {
        screen.wait_for(text);
    }
    quit(screen);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn x_then_y_resets_the_errors_of_one_port_alone() {
    let mut lab = Lab::small();
    let others = [("leaf1", 3), ("node4", 1)];
    for (node, port) in [("leaf1", 2), others[0], others[1]] {
        fill(&mut lab, node, port);
    }
    let filled = errors_by_perfquery(&lab, "leaf1", 2);
    let mut screen = open(&lab);
    screen.keys("2/leaf1/2\r");
    screen.wait_for("1 port listed");

    screen.keys("X");
    screen.wait_for("Reset counters?");
    screen.keys("\rn");
    screen.wait_until("no dialog", |text| !text.contains("Reset counters?"));
    assert_eq!(errors_by_perfquery(&lab, "leaf1", 2), filled);

    screen.keys("Xy");
    screen.wait_for("read back as 0");
    assert!(is_clear(&lab, "leaf1", 2) && has_its_traffic(&lab, "leaf1", 2));
    for (node, port) in others {
        assert_eq!(errors_by_perfquery(&lab, node, port), filled);
        assert!(has_its_traffic(&lab, node, port));
    }
    quit(screen);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_lost_connection_or_a_signal_leaves_no_subscription_behind() {
    let lab = Lab::small();
    for end in [Pty::hang_up, |screen: &mut Pty| screen.signal(Signal::SIGTERM)] {
        let mut screen = open(&lab);
        wait_until("OpenSM holds a subscription", || !subscriptions(&lab).is_empty());
        end(&mut screen);
        screen.wait();
        assert_eq!(subscriptions(&lab), "");
    }
}
