//! The figures of docs/performance.md, each beside its peer from the same run.
//!
//!     cargo bench --bench speed -- [--rounds N] [SECTION...]

mod cables;
mod commands;
mod figures;
mod history;
mod ibsim;
mod keys;
mod latency;
mod load;
mod local;
mod month;
mod peers;
mod scale;
mod simulated;
#[path = "../../tests/support/mod.rs"]
mod support;
mod terminal;
mod tree;
mod trial;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use tree::Tree;

#[derive(Parser)]
struct Arguments {
    /// All of them, if none is named
    sections: Vec<Section>,
    /// How often each figure is measured
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The leaves of the large fabric under ibsim. A few make a quick trial of the benchmark itself
    #[arg(long, default_value_t = Tree::LARGE.leaves, value_parser = clap::value_parser!(u8).range(8..=250))]
    leaves: u8,
    /// For `commands`: ibnetdiscover's output, in place of the two fat trees; give it once for each fabric
    #[arg(long, value_name = "FILE")]
    topology: Vec<PathBuf>,
    /// For `commands`: what is added to each answer
    #[arg(long, value_name = "MICROSECONDS", default_value_t = 1000)]
    latency: u64,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Section {
    /// The service's memory over a simulated month
    Month,
    /// `check` and `errors` against ibqueryerrors, and what starting from the memory saves
    Peers,
    /// The time, MADs and memory of every command, at two sizes
    Commands,
    /// How soon an error is told beside slow switches
    Latency,
    /// Sweeps against ibqueryerrors and a bare loop, on 32,000 ports that answer at once
    Ibsim,
    /// `incidents --by-link` on a year of 10,000 incidents, on 48,000 ports
    History,
    /// `check --local` against `check --nodes`, where each answer takes 1 ms
    Local,
    /// What a quiet fabric is asked
    Load,
    /// Reading every module, on 32,000 ports whose firmware takes 20 ms for each register
    Cables,
    /// Time and memory at 200,000 ports
    Scale,
    /// From a key to its frame, at 200,000 ports
    Keys,
    /// The same in the view by job, with 1,000 jobs on 32,000 ports
    Jobs,
    /// Starting, hanging up, and the bytes that are written
    Terminal,
}

fn main() -> Result<()> {
    if let Some(trial) = trial::assigned()? {
        return trial.perform();
    }
    let Arguments { sections, rounds, leaves, topology, latency, .. } = Arguments::parse();
    let large = Tree { leaves, ..Tree::LARGE };
    println!("Medians of {rounds} rounds, with the least and the most in brackets.");
    for section in if sections.is_empty() { Section::value_variants() } else { &sections } {
        print!("\n{section:?}: ");
        match section {
            Section::Month => month::report(),
            Section::Peers => peers::report(rounds, &large),
            Section::Commands => commands::report(&topology, &large, Duration::from_micros(latency)),
            Section::Latency => {
                latency::report(rounds);
                Ok(())
            }
            Section::Ibsim => ibsim::report(rounds),
            Section::History => history::report(rounds),
            Section::Local => local::report(rounds),
            Section::Load => load::report(),
            Section::Cables => cables::report(rounds),
            Section::Scale => scale::report(rounds),
            Section::Keys => keys::report(rounds),
            Section::Jobs => keys::report_jobs(rounds),
            Section::Terminal => terminal::report(rounds),
        }?;
    }
    Ok(())
}
