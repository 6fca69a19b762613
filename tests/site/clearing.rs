//! `errors -k` and `-K`.

use std::fs;

use super::errors::{assert_alike, faulty_lab, ours, theirs};
use crate::support::{Lab, Pty};

const PORTS: [(&str, u8); 4] = [("leaf0", 0), ("leaf0", 5), ("leaf1", 2), ("node3", 1)];
const LARGE: u64 = 1 << 30;

/// Which of a counter of each kind are still set, port by port, after `clear`.
fn survivors<T>(lab: &mut Lab, clear: impl FnOnce(&Lab) -> T) -> (T, Vec<[bool; 6]>) {
    let counters = [
        ("PortCounters", "PortRcvErrors", 9, None),
        ("PortCounters", "PortXmitWait", 9, None),
        ("PortCounters", "PortXmitData", LARGE, None),
        ("PortCountersExtended", "PortXmitData", LARGE, Some("-x")),
        ("PortRcvErrorDetails", "PortLoopingErrors", 9, Some("-E")),
        ("PortXmitDiscardDetails", "PortInactiveDiscards", 9, Some("-D")),
    ];
    for ((node, port), (attribute, name, value, _)) in PORTS.iter().flat_map(|port| counters.map(|it| (*port, it))) {
        lab.set_counter(node, port, &format!("{attribute}.{name}"), value);
    }
    let outcome = clear(lab);
    let left =
        |(node, port)| counters.map(|(_, name, set, flag)| lab.perfquery(node, port, flag.as_slice())[name] >= set);
    (outcome, PORTS.map(left).into())
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn the_same_counters_are_cleared_as_by_ibqueryerrors() {
    let mut lab = Lab::small();
    for flags in ["-k", "-K", "-k --details -s PortRcvErrors", "-k -K --ca", "-k -D 0,1"] {
        let (our_run, our_left) = survivors(&mut lab, |lab| ours(lab, flags));
        let (their_run, their_left) = survivors(&mut lab, |lab| theirs(lab, flags));
        assert_eq!(our_left, their_left, "{flags}: {their_run:?}");
        assert!(our_left.concat().contains(&false), "{flags}");
        assert_alike(our_run, their_run, flags);
    }
    let log = fs::read_to_string(lab.folder().join(".local/state/fabrictop/resets.jsonl")).unwrap();
    assert!(log.contains("leaf0") && log.contains("node3"), "{log}");
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn read_only_refuses_to_clear() {
    let (finished, left) = survivors(&mut Lab::small(), |lab| ours(lab, "-k -K --read-only"));
    assert!(finished.status.code() == Some(2) && finished.stderr.contains("--read-only"), "{finished:?}");
    assert!(!left.concat().contains(&false));
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn a_terminal_is_asked_first() {
    let lab = faulty_lab();
    for (answer, status, left) in [("\r", 2, 2), ("y\r", 1, 0)] {
        let mut terminal = Pty::start(lab.fabrictop().args(["errors", "-k"]), 200, 50);
        terminal.wait_for("[y/N]");
        terminal.keys(answer);
        assert_eq!(terminal.wait().exit_code(), status);
        assert_eq!(lab.perfquery("node3", 1, &[])["LinkDownedCounter"], left);
    }
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn nothing_is_cleared_that_cannot_be_logged() {
    let lab = faulty_lab();
    fs::create_dir_all(lab.folder().join(".local/state/fabrictop/resets.jsonl")).unwrap();
    let finished = ours(&lab, "-k");
    assert!(finished.status.code() == Some(2) && finished.stderr.contains("resets.jsonl"), "{finished:?}");
    assert_eq!(lab.perfquery("node3", 1, &[])["LinkDownedCounter"], 2);
}
