//! The figures of docs/performance.md, each beside its peer from the same run.
//!
//!     cargo bench --bench speed -- [--rounds N] [SECTION...]

mod cables;
mod figures;
mod ibsim;
mod keys;
mod latency;
mod load;
mod local;
mod memory;
mod scale;
mod simulated;
#[path = "../../tests/support/mod.rs"]
mod support;
mod terminal;
mod tree;
mod trial;

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Arguments {
    /// All of them, if none is named
    sections: Vec<Section>,
    /// How often each figure is measured
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Section {
    /// `errors` against ibqueryerrors, where each answer takes 1 ms
    Latency,
    /// `errors` and sweeps against ibqueryerrors, on 32,000 ports that answer at once
    Ibsim,
    /// What the memory costs `check`, and how soon it is on screen, on 32,000 ports
    Memory,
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
    /// Starting, hanging up, and the bytes that are written
    Terminal,
}

fn main() -> Result<()> {
    if let Some(trial) = trial::assigned()? {
        return trial.perform();
    }
    let Arguments { sections, rounds, .. } = Arguments::parse();
    println!("Medians of {rounds} rounds, with the least and the most in brackets.");
    for section in if sections.is_empty() { Section::value_variants() } else { &sections } {
        print!("\n{section:?}: ");
        match section {
            Section::Latency => latency::report(rounds),
            Section::Ibsim => ibsim::report(rounds),
            Section::Memory => memory::report(rounds),
            Section::Local => local::report(rounds),
            Section::Load => load::report(),
            Section::Cables => cables::report(rounds),
            Section::Scale => scale::report(rounds),
            Section::Keys => keys::report(rounds),
            Section::Terminal => terminal::report(rounds),
        }?;
    }
    Ok(())
}
