//! The real binary on a pseudo-terminal of 80x24: how soon it draws and ends, and how much it writes.

use std::{
    io::Write,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use fabrictop::{engine, ui::PANES};
use nix::sys::signal::Signal;
use tempfile::NamedTempFile;

use crate::{
    figures::{Figures, Target},
    scale::on_tree,
    simulated::HOSTS,
    support::{Lab, PATIENCE, Pty, fabrictop, run, wait_until},
};

pub const FIRST_SWEEP: &str = "first sweep on screen, ms";
/// Each with the words that show it.
const STAGES: [(&str, &str); 2] = [("first frame, ms", "Overview"), (FIRST_SWEEP, " ago")];
const SWEEPS: u32 = 4;

pub fn report(rounds: u32) -> Result<()> {
    println!("80x24");
    let mut demo = fabrictop();
    demo.arg("--demo");
    for (fabric, command) in [("--demo".to_owned(), &demo), (format!("fat-tree:{HOSTS}"), &on_tree(HOSTS))] {
        let mut all = Figures::default();
        (0..rounds).try_for_each(|_| start_up(command).map(|round| all.extend(round)))?;
        println!(" {fabric}");
        print_start_up(&all);
    }
    for (fabric, command) in [("--demo", &demo), ("fat-tree:2048", &on_tree(2048))] {
        println!(" {fabric} at the default interval, bytes a sweep");
        count_bytes(command, rounds);
    }
    println!(" fat-tree:64 in a storm of notices, bytes a sweep");
    count_bytes_in_a_storm(rounds)?;
    println!(" from a hangup to the exit");
    time_hangups(rounds);
    Ok(())
}

pub fn start_up(command: &Command) -> Result<Figures> {
    let (mut figures, began) = (Figures::default(), Instant::now());
    let mut pty = Pty::start(command, 80, 24);
    for (stage, words) in STAGES {
        while !pty.text().contains(words) {
            ensure!(began.elapsed() < PATIENCE, "never showed {words:?}:\n{}", pty.text());
            thread::sleep((began.elapsed() / 50).max(Duration::from_millis(1)));
        }
        figures.add(stage, began.elapsed().as_secs_f64() * 1000.0);
    }
    pty.keys("q");
    pty.wait();
    Ok(figures)
}

pub fn print_start_up(figures: &Figures) {
    STAGES.into_iter().for_each(|(stage, _)| figures.print(stage, Target::None));
}

/// A dashboard for each view, all at once, since bytes do not depend on who else is running.
fn count_bytes(command: &Command, rounds: u32) {
    let panes = (1..).zip(PANES).map(|(key, pane): (u8, _)| (pane.title, key.to_string()));
    let others = [("host grid by traffic", "5vv"), ("a port", "3\r"), ("paused", "3p")];
    let open = |(view, keys): (&'static str, String)| {
        let mut pty = Pty::start(command, 80, 24);
        pty.wait_for(STAGES[1].1);
        pty.keys(&keys);
        (view, pty)
    };
    let views: Vec<_> = panes.chain(others.map(|(view, keys)| (view, keys.to_owned()))).map(open).collect();
    let (mut all, interval) = (Figures::default(), engine::Settings::default().interval);
    thread::sleep(interval * 2);
    for _ in 0..rounds {
        let before: Vec<_> = views.iter().map(|(_, pty)| pty.written().len()).collect();
        thread::sleep(interval * SWEEPS);
        for ((view, pty), before) in views.iter().zip(before) {
            all.add(view, (pty.written().len() - before) as f64 / f64::from(SWEEPS));
        }
    }
    views.iter().for_each(|(view, _)| all.print(view, Target::AtMost(4000.0)));
}

fn count_bytes_in_a_storm(rounds: u32) -> Result<()> {
    let mut log = NamedTempFile::new()?;
    let mut pty = Pty::start(on_tree(64).arg("--sm-log").arg(log.path()), 80, 24);
    pty.wait_for(STAGES[1].1);
    let interval = engine::Settings::default().interval;
    let mut notices = 0..;
    let mut bytes_a_sweep = |pty: &Pty, sweeps: u32| -> Result<f64> {
        let (began, before) = (Instant::now(), pty.written().len());
        for number in notices.by_ref().take_while(|_| began.elapsed() < interval * sweeps) {
            writeln!(log, "{}", logged_notice(number))?;
            thread::sleep(Duration::from_millis(20));
        }
        Ok((pty.written().len() - before) as f64 / f64::from(sweeps))
    };
    for (view, key, most) in [("Events", "4", 4000.0), ("paused", " ", 200.0)] {
        pty.keys(key);
        // Frames are not held back just after a key.
        bytes_a_sweep(&pty, 2)?;
        let mut all = Figures::default();
        for _ in 0..rounds {
            all.add(view, bytes_a_sweep(&pty, SWEEPS)?);
        }
        all.print(view, Target::AtMost(most));
    }
    Ok(())
}

/// Neighbours differ, so that the feed cannot fold them into one row.
fn logged_notice(number: u32) -> String {
    let (trap, lid, port) = (129 + number % 7 % 3, 1 + number * 7 % 67, 1 + number * 13 % 31);
    let notice = format!("Generic Notice type:1 num:{trap} () Producer:2 (Switch) from LID:{lid} Port {port}");
    format!("Jun 11 03:20:41 004512 [7F3C1A00] 0x01 -> log_trap_info: Received {notice}")
}

/// The longest way out is to unsubscribe from an SM that never answers.
fn time_hangups(rounds: u32) {
    let cases = [("with a working SM, ms", Signal::SIGCONT), ("with an SM that hangs, ms", Signal::SIGSTOP)];
    for (case, to_sm) in cases {
        let mut all = Figures::default();
        for _ in 0..rounds {
            let lab = Lab::small();
            let mut pty = Pty::start(&lab.fabrictop_with_reports(), 80, 24);
            wait_until("it has subscribed", || !run(lab.command("saquery").arg("IIR")).success().is_empty());
            lab.signal_sm(to_sm);
            let began = Instant::now();
            pty.hang_up();
            pty.wait();
            all.add(case, began.elapsed().as_secs_f64() * 1000.0);
        }
        all.print(case, Target::AtMost(2000.0));
    }
}
