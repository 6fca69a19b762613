//! What the memory costs and how soon it shows, on 32,000 ports under ibsim and OpenSM.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::{
    figures::{Figures, Target, compare},
    support::{Lab, PATIENCE, Pty},
    tree::Tree,
};

const TREE: Tree = Tree::LARGE;
const BAD_LINKS: u8 = 20;

pub fn report(rounds: u32) -> Result<()> {
    println!("{} ports, with {BAD_LINKS} bad links remembered", TREE.ports());
    let mut lab = TREE.start();
    check(&lab, &[], "Checked")?;
    let mut all = Figures::default();
    for round in 1..=u64::from(rounds) {
        for leaf in 0..BAD_LINKS {
            lab.set_counter(&format!("leaf{leaf}"), 2, "PortCounters.SymbolErrorCounter", 1000 * round);
        }
        all.add("without", check(&lab, &["--no-memory"], "Checked")?);
        all.add("with", check(&lab, &[], "CRITICAL bad-link")?);
        all.add("remembered findings on screen, ms", until_on_screen(&lab.fabrictop())?);
    }
    let mut bytes = 0;
    for file in lab.folder().join(".local/state/fabrictop/memory").read_dir()? {
        bytes += file?.metadata()?.len();
    }
    all.add("bytes a port on disk", bytes as f64 / TREE.ports() as f64);
    compare("s: check / check --no-memory", all.get("with"), all.get("without"), Target::AtMost(1.1));
    all.print("remembered findings on screen, ms", Target::AtMost(1000.0));
    all.print("bytes a port on disk", Target::AtMost(200.0));
    Ok(())
}

/// Seconds from start to exit.
fn check(lab: &Lab, flags: &[&str], proof: &str) -> Result<f64> {
    let began = Instant::now();
    let output = lab.fabrictop().arg("check").args(flags).output()?;
    let seconds = began.elapsed().as_secs_f64();
    ensure!(String::from_utf8_lossy(&output.stdout).contains(proof), "check did not print {proof:?}: {output:?}");
    Ok(seconds)
}

/// Milliseconds until a finding is shown together with its age, which it has only before this run has judged.
fn until_on_screen(dashboard: &Command) -> Result<f64> {
    let began = Instant::now();
    let mut pty = Pty::start(dashboard, 80, 24);
    while !["bad-link", "as of"].iter().all(|words| pty.text().to_lowercase().contains(words)) {
        ensure!(began.elapsed() < PATIENCE, "no remembered finding was shown:\n{}", pty.text());
        thread::sleep(Duration::from_millis(5));
    }
    let milliseconds = began.elapsed().as_secs_f64() * 1000.0;
    pty.keys("q");
    pty.wait();
    Ok(milliseconds)
}
