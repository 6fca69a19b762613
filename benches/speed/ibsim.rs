//! Against ibqueryerrors and a bare loop, on 32,000 ports under ibsim and OpenSM.

use std::{
    env,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fabrictop::{
    engine,
    fabric::Topology,
    transport::{self, Clock, PortChoice},
    wire::{
        Address, Incoming, Outgoing,
        pma::{self, Block},
    },
    workers::Collector,
};

use crate::{
    figures::{Figures, Target, compare},
    simulated::back_to_back,
    support::PATIENCE,
    terminal,
    tree::Tree,
    trial::Trial,
};

const TREE: Tree = Tree::LARGE;
/// One whole cycle of what is read only every so often.
const STEADY_SWEEPS: u32 = 16;
/// In each round. A sweep's rate and the bare loop's each swing by a sixth from one trial to the next.
const SWEEP_TRIALS: u32 = 3;

pub fn report(rounds: u32) -> Result<()> {
    println!("{} ports, PortXmitWait above 0 on each of {} switches", TREE.ports(), TREE.switches());
    let lab = TREE.start();
    let mut all = Figures::default();
    for _ in 0..rounds {
        all.add("--counters", TREE.seconds(lab.command("ibqueryerrors").arg("--counters"), "PortXmitData ==")?);
        for _ in 0..SWEEP_TRIALS {
            all.extend(Trial::IbsimSweeps.run_as(lab.command(env::current_exe()?))?);
        }
        all.extend(terminal::start_up(lab.fabrictop().arg("--no-memory"))?);
    }
    let pair = |what, ours, theirs, target| compare(what, all.get(ours), all.get(theirs), target);
    pair("s: ibqueryerrors --counters / a steady sweep", "--counters", "steady", Target::AtLeast(6.0));
    pair("s: ibqueryerrors --counters / a sweep of everything", "--counters", "whole", Target::None);
    pair("MADs a second: steady sweeps / a bare loop", "sweep rate", "bare rate", Target::AtLeast(0.75));
    all.print("MADs a port in a steady sweep", Target::None);
    all.print("discovery, s", Target::None);
    terminal::print_start_up(&all);
    Ok(())
}

/// Runs under the shim. The times include findings and publication.
pub fn sweeps() -> Result<Figures> {
    ensure!(env::var_os("IBSIM_SOCKNAME").is_some(), "this would open a real adapter");
    let mut figures = Figures::default();
    let mut collector = Collector::new(transport::open(&PortChoice::default())?, Clock::system(), back_to_back());
    collector.discover()?;
    figures.add("discovery, s", collector.snapshot().discovery.duration.as_secs_f64());
    let mut sweep = |count: u32| {
        let (began, sent) = (Instant::now(), collector.sent().all);
        for _ in 0..count {
            ensure!(collector.sweep()?.unanswered == 0, "some ports did not answer");
        }
        Ok([began.elapsed().as_secs_f64(), (collector.sent().all - sent) as f64].map(|sum| sum / f64::from(count)))
    };
    // The first also asks each agent what it can do, and the second is the last to read everything.
    let (_, [whole, _]) = (sweep(1)?, sweep(1)?);
    let [steady, mads] = sweep(STEADY_SWEEPS)?;
    figures.add("whole", whole);
    figures.add("steady", steady);
    figures.add("sweep rate", mads / steady);
    figures.add("MADs a port in a steady sweep", mads / TREE.ports() as f64);
    let topology = collector.snapshot().topology.clone();
    ensure!(topology.ports().count() == TREE.ports(), "discovery missed some ports");
    drop(collector);
    figures.add("bare rate", bare_loop(&topology)?);
    Ok(figures)
}

/// Answers a second to a sweep's two kinds of query, built beforehand, with as many outstanding and none looked into.
fn bare_loop(topology: &Topology) -> Result<f64> {
    let mut port = transport::open(&PortChoice::default())?;
    let mut queries = Vec::new();
    for (index, target) in topology.ports() {
        let to = Address::general(target.lid, 0, port.local_port().management_pkey_index());
        for block in [Block::Extended, Block::Counters].into_iter().take(1 + index.get() % 2) {
            let mut mad = pma::get(block.attribute(), target.number);
            mad.set_transaction(queries.len() as u64);
            queries.push(Outgoing { to, mad, timeout: Duration::from_secs(1) });
        }
    }
    let total = queries.len() * STEADY_SWEEPS as usize / 2;
    let (mut unsent, began) = (queries.iter().cycle().take(total), Instant::now());
    unsent.by_ref().take(engine::Settings::default().outstanding_queries).try_for_each(|query| port.send(query))?;
    for _ in 0..total {
        let answer = port.receive(PATIENCE)?.context("ibsim stopped answering")?;
        ensure!(matches!(answer, Incoming::Mad { .. }), "ibsim dropped a query");
        unsent.next().map(|query| port.send(query)).transpose()?;
    }
    Ok(total as f64 / began.elapsed().as_secs_f64())
}
