//! A terminal that is left, lost, stalled, suspended or pasted into.

use std::{
    fs::{self, OpenOptions},
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    process::Stdio,
};

use nix::{
    fcntl::OFlag,
    pty::{Winsize, openpty},
    sys::signal::{Signal, kill},
    unistd::{Pid, ttyname},
};

use super::{READY, SMALL, dashboard, shell};
use crate::support::{Pty, eventually, fabrictop, run, wait_until};

#[test]
fn each_way_out_restores_the_terminal() {
    let keys = ["q", "/\x03"].map(Ok);
    for way in keys.into_iter().chain([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].map(Err)) {
        let mut pty = dashboard(&mut fabrictop());
        assert!(!pty.is_restored());
        match way {
            Ok(keys) => pty.keys(keys),
            Err(signal) => pty.signal(signal),
        }
        assert!(pty.wait().success() && pty.is_restored() && !pty.screen().bracketed_paste(), "{way:?}");
    }
}

#[test]
fn a_hangup_ends_the_process_with_sighup_or_without() {
    for sighup in [true, false] {
        let pty = Pty::start_with_control(fabrictop().args(SMALL), sighup);
        pty.wait_for(READY);
        pty.assert_ends_on_hangup();
    }
}

#[test]
fn a_hangup_that_brings_no_sighup_ends_even_a_paused_process() {
    // The signal goes to the session's leader alone, and this one stays.
    let home = tempfile::tempdir().unwrap();
    let mut pty = shell(home.path(), &["-c", "trap '' HUP; $RUN; echo $? > status"]);
    pty.wait_for(READY);
    pty.keys(" ");
    pty.wait_for("PAUSED");
    pty.hang_up();
    pty.wait();
    assert_eq!(fs::read_to_string(home.path().join("status")).unwrap(), "0\n");
}

#[test]
fn a_hangup_while_the_process_is_stopped_ends_it_cleanly_when_it_goes_on() {
    let mut pty = Pty::start_with_control(fabrictop().args(SMALL), false);
    pty.wait_for(READY);
    pty.signal(Signal::SIGSTOP);
    pty.hang_up();
    pty.signal(Signal::SIGCONT);
    assert!(pty.wait().success());
}

#[test]
fn a_terminal_that_stops_reading_stops_neither_polling_nor_sigterm() {
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("recording");
    let line = openpty(&Winsize { ws_row: 60, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    let mut options = OpenOptions::new();
    options.write(true).custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits());
    let mut filler = options.open(ttyname(&line.slave).unwrap()).unwrap();
    let end = || Stdio::from(line.slave.try_clone().unwrap());
    let mut child = fabrictop()
        .args(SMALL)
        .arg("--record")
        .arg(&recording)
        .stdin(end())
        .stdout(end())
        .stderr(end())
        .spawn()
        .unwrap();

    let moment = || {
        let document = run(fabrictop().args(["replay", "--json"]).arg(&recording)).stdout;
        Some(serde_json::from_str::<serde_json::Value>(&document).ok()?["taken"].to_string())
    };
    let mut last = eventually(moment);
    let mut sweeps = 0;
    while sweeps < 10 && last.is_some() {
        wait_until("the terminal is full", || {
            filler.write(&[b' '; 1024]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        });
        last = eventually(|| moment().filter(|now| Some(now) != last.as_ref()));
        sweeps += usize::from(last.is_some());
    }
    kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    let status = eventually(|| child.try_wait().unwrap());
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!((sweeps, status.and_then(|status| status.code())), (10, Some(0)));
}

#[test]
fn ctrl_z_gives_the_shell_back_and_fg_repaints() {
    let home = tempfile::tempdir().unwrap();
    let mut pty = shell(home.path(), &["-i"]);
    pty.wait_for("ready$");
    pty.keys("\"$BINARY\" $SMALL\r");
    for _ in 0..2 {
        pty.wait_for(READY);
        pty.keys("\x1a");
        pty.wait_until("a stopped job", |screen| screen.contains("Stopped") && screen.trim_end().ends_with("ready$"));
        assert!(pty.is_restored());
        pty.keys("fg\r");
    }
    pty.wait_for(READY);
    pty.keys("2");
    pty.wait_for("No errors on");
    pty.keys("q");
    wait_until("the terminal is restored", || pty.is_restored());
}

#[test]
fn with_no_shell_to_return_to_ctrl_z_is_refused() {
    let mut pty = dashboard(&mut fabrictop());
    pty.keys("\x1a");
    pty.wait_for("no shell here");
}

#[test]
fn a_pasted_y_does_not_confirm_a_reset_and_a_copy_is_sent_as_osc_52() {
    let mut pty = dashboard(&mut fabrictop());
    pty.keys("/leaf001/2\r\rX");
    pty.wait_for("Reset counters?");
    pty.keys("\x1b[200~y\x1b[201~a");
    pty.wait_for("[x] a");
    pty.keys("\rnc");
    pty.wait_for("Copied: leaf001/2");
    assert!(String::from_utf8_lossy(&pty.written()).contains("\x1b]52;c;bGVhZjAwMS8y"));
}

#[test]
fn no_broken_sequence_locks_the_keyboard() {
    for (broken, quit) in [("\x1b[200~leaf", "q"), ("\x1b[200~leaf", "\x03"), ("\x1b[1;", "q"), ("\x1b[", "q")] {
        let mut pty = dashboard(&mut fabrictop());
        pty.keys(broken);
        // The pause before someone reaches for a key is part of the case.
        std::thread::sleep(std::time::Duration::from_millis(500));
        pty.keys(quit);
        assert!(pty.wait().success(), "{broken:?} then {quit:?}");
    }
}
