//! The real binary on a pseudo-terminal of 80x24: how soon it draws, and how much it writes.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use fabrictop::{engine, ui::Pane};

use crate::{
    figures::{Figures, ROUNDS, Target},
    scale::on_tree,
    simulated::HOSTS,
    support::{PATIENCE, Pty, fabrictop},
};

/// Each with the words that show it.
const STAGES: [(&str, &str); 2] = [("first frame, ms", "Overview"), ("first sweep on screen, ms", " ago")];
const SWEEPS: u32 = 4;

pub fn report() -> Result<()> {
    println!("80x24");
    let mut demo = fabrictop();
    demo.arg("--demo");
    for (fabric, command) in [("--demo".to_owned(), &demo), (format!("fat-tree:{HOSTS}"), &on_tree(HOSTS))] {
        let mut all = Figures::default();
        (0..ROUNDS).try_for_each(|_| start_up(command).map(|round| all.extend(round)))?;
        println!(" {fabric}");
        print_start_up(&all);
    }
    for (fabric, command) in [("--demo", &demo), ("fat-tree:2048", &on_tree(2048))] {
        println!(" {fabric} at the default interval, bytes a sweep");
        count_bytes(command);
    }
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
fn count_bytes(command: &Command) {
    let panes = (1..).zip(Pane::ALL).map(|(key, pane): (u8, _)| (pane.title(), key.to_string()));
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
    for _ in 0..ROUNDS {
        let before: Vec<_> = views.iter().map(|(_, pty)| pty.written().len()).collect();
        thread::sleep(interval * SWEEPS);
        for ((view, pty), before) in views.iter().zip(before) {
            all.add(view, (pty.written().len() - before) as f64 / f64::from(SWEEPS));
        }
    }
    views.iter().for_each(|(view, _)| all.print(view, Target::AtMost(4000.0)));
}
