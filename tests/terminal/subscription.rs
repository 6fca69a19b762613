//! A lost connection on ibsim, where the real OpenSM holds a subscription to be ended.

use nix::sys::signal::Signal;

use crate::support::{Lab, Pty, run, wait_until};

fn is_subscribed(lab: &Lab) -> bool {
    !run(lab.command("saquery").arg("IIR")).success().is_empty()
}

fn subscribe(lab: &Lab, sighup: bool) -> Pty {
    let pty = Pty::start_with_control(&lab.fabrictop_with_reports(), sighup);
    pty.wait_for("Watching 9 nodes and 8 links");
    wait_until("OpenSM holds a subscription", || is_subscribed(lab));
    pty
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_hangup_unsubscribes_with_sighup_or_without() {
    let lab = Lab::small();
    for sighup in [true, false] {
        subscribe(&lab, sighup).assert_ends_on_hangup();
        assert!(!is_subscribed(&lab));
    }
}

/// The wait for an answer that never comes is the longest way out, and so the one in which spinning would show.
#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_hangup_ends_the_process_without_spinning_even_if_the_sm_hangs() {
    for sighup in [true, false] {
        let lab = Lab::small();
        let pty = subscribe(&lab, sighup);
        lab.signal_sm(Signal::SIGSTOP);
        pty.assert_ends_on_hangup();
    }
}
