//! The `cables` command.

use super::{Console, Failure, Job, Outcome, Settings, Status, inspection};
use crate::{
    engine::Registers,
    health::{
        Verdict,
        verdict::{Part, Policy},
    },
    report::{self, cables},
    store::document,
    workers::Inspection,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the snapshot document
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print a row for each port, with every lane
    #[arg(long)]
    csv: bool,
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    if settings.engine.registers == Registers::Never {
        return Err(Failure::refused(
            "`cables` needs vendor MADs, which --no-vendor or the config file has switched off",
        ));
    }
    let Inspection { snapshot, sweeps, .. } = inspection::inspect(&settings.plan(Job::Cables), console)?;
    inspection::warn_of_unmatched_names(&snapshot, console);
    let ends = cables::ends(&snapshot);
    let verdict = Verdict::new(&snapshot, Part::Modules(&ends), Policy::LISTING);
    console.print(|out| match args {
        Args { json: true, .. } => document::write(out, &snapshot, &sweeps),
        Args { csv: true, .. } => cables::write_csv(out, &snapshot, &ends),
        _ => cables::write_text(out, &snapshot, &ends, &verdict),
    })?;
    console.warn_each(&report::verdict::gaps(&snapshot, &verdict));
    Ok(Status::of(&verdict))
}
