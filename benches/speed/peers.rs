//! `check`, `errors` and the questions about a few links, each beside its peer, as one table.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::{
    figures::{Figures, Target, rounded},
    scale::on_tree,
    simulated::HOSTS,
    support::{Lab, PATIENCE, Pty},
    terminal,
    tree::{MadCount, Tree, WAITING},
};

const MILLISECOND: Duration = Duration::from_millis(1);

pub fn report(rounds: u32, large: &Tree) -> Result<()> {
    println!("PortXmitWait is above 0 on each switch\n");
    println!("| work | fabrictop | peer | ratio | target |\n|---|---|---|---|---|");
    let mut lab = large.start();
    against_ibqueryerrors(&lab, large, rounds, Duration::ZERO, [Target::AtLeast(2.0), Target::AtLeast(3.0)])?;
    few_links(&mut lab, large)?;
    for (latency, targets) in
        [(MILLISECOND / 10, [Target::None; 2]), (MILLISECOND, [Target::AtLeast(10.0), Target::AtLeast(15.0)])]
    {
        lab.relay().set_latency(latency);
        against_ibqueryerrors(&lab, large, rounds, latency, targets)?;
    }
    new_fault(&mut lab, large, rounds)?;
    drop(lab);

    let medium = Tree { leaves: large.leaves.min(48), ..*large };
    let mut lab = medium.start();
    lab.relay().set_latency(MILLISECOND);
    against_ibqueryerrors(&lab, &medium, rounds, MILLISECOND, [Target::AtLeast(7.0), Target::AtLeast(15.0)])?;
    drop(lab);

    for (command, proof) in [("check", "Checked"), ("doctor", "linked ports read")] {
        let mut all = Figures::default();
        for _ in 0..rounds {
            all.add(command, seconds(on_tree(HOSTS).arg(command), proof)?);
        }
        let time = all.get(command).median;
        let target = Target::AtMost(10.0).cell(time);
        println!("| `{command}` of 196,608 simulated ports | {} s | | | {target} |", rounded(time));
    }
    Ok(())
}

/// `targets` are those of `check` and of `errors`. Under latency the peer runs once, since it waits for minutes.
fn against_ibqueryerrors(lab: &Lab, tree: &Tree, rounds: u32, latency: Duration, targets: [Target; 2]) -> Result<()> {
    let checked = format!("Checked {} ports", thousands::Separable::separate_with_commas(&tree.ports()));
    let mut commands = vec![("check", targets[0]), ("errors", targets[1])];
    if latency.is_zero() {
        commands.splice(1..1, [("check --no-memory", targets[0]), ("check --sweeps 2", Target::None)]);
    }
    let mut all = Figures::default();
    for round in 0..rounds {
        if round == 0 || latency.is_zero() {
            all.add("peer", tree.seconds(&mut lab.command("ibqueryerrors"), WAITING)?);
        }
        for &(line, _) in &commands {
            let mut command = lab.fabrictop();
            command.args(line.split(' '));
            let time =
                if line == "errors" { tree.seconds(&mut command, WAITING) } else { seconds(&mut command, &checked) };
            all.add(line, time?);
        }
    }
    let latency = if latency.is_zero() { "no latency".into() } else { format!("{} ms", latency.as_secs_f64() * 1e3) };
    for (line, target) in commands {
        let work = format!("`{line}`, {}, {latency}", tree.size());
        let (ours, peer) = (all.get(line).median, all.get("peer").median);
        row(&work, ours, peer, "s", target.cell(peer / ours));
    }
    Ok(())
}

/// The peer is the same command with no memory.
fn few_links(lab: &mut Lab, tree: &Tree) -> Result<()> {
    let count = MadCount::start(lab);
    let of_one_link = Target::AtMost(300.0);
    for (line, proof, target) in [
        ("verify leaf5/7 --for 1s", "leaf5/7", of_one_link),
        ("reset leaf5/7 --yes", "Reset the", of_one_link),
        ("repaired leaf5/7", "leaf5/7", of_one_link),
        ("path node3-1 node6-1", "node6-1", Target::None),
        ("check --nodes node3-1", "Checked", Target::None),
    ] {
        seconds(lab.fabrictop().args(line.split(' ')), proof)?;
        let ours = count.take();
        seconds(lab.fabrictop().args(line.split(' ')).arg("--no-memory"), proof)?;
        row(&format!("`{line}`, {}", tree.size()), ours, count.take(), "MADs", target.cell(ours));
    }
    Ok(())
}

/// The peer is the dashboard's first sweep, which follows discovery.
fn new_fault(lab: &mut Lab, tree: &Tree, rounds: u32) -> Result<()> {
    let mut all = terminal::start_up(lab.fabrictop().arg("--no-memory"))?;
    for round in 1..=rounds {
        // Adapters are read after switches, and those of the last leaf last.
        let host = format!("node{}-{round}", tree.leaves);
        lab.set_counter(&host, 1, "PortCounters.SymbolErrorCounter", 60_000);
        let began = Instant::now();
        let mut pty = Pty::start(&lab.fabrictop(), 160, 50);
        while !pty.text().lines().any(|line| line.contains("bad-link") && line.contains(&host)) {
            ensure!(began.elapsed() < PATIENCE, "the fault was not shown:\n{}", pty.text());
            thread::sleep(Duration::from_millis(10));
        }
        all.add("fault", began.elapsed().as_secs_f64());
        pty.keys("q");
        pty.wait();
    }
    let (ours, peer) = (all.get("fault").median, all.get(terminal::FIRST_SWEEP).median / 1000.0);
    row(&format!("new errors on screen, {}, 1 ms", tree.size()), ours, peer, "s", Target::AtMost(2.0).cell(ours));
    Ok(())
}

fn row(work: &str, ours: f64, peer: f64, unit: &str, target: String) {
    println!("| {work} | {} {unit} | {} {unit} | {} | {target} |", rounded(ours), rounded(peer), rounded(peer / ours));
}

/// From start to exit, of a command that has done its job only if it printed `proof`.
fn seconds(command: &mut Command, proof: &str) -> Result<f64> {
    let began = Instant::now();
    let output = command.output()?;
    let seconds = began.elapsed().as_secs_f64();
    ensure!(String::from_utf8_lossy(&output.stdout).contains(proof), "{proof:?} was not printed: {output:?}");
    Ok(seconds)
}
