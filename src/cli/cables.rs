//! The `cables` command.

use super::{Console, Failure, Job, Outcome, Settings, Status, inspection};
use crate::{engine::Registers, health::coverage::Coverage, report::cables, store::document, workers::Inspection};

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
    console.print(|out| match args {
        Args { json: true, .. } => document::write(out, &snapshot, &sweeps),
        Args { csv: true, .. } => cables::write_csv(out, &snapshot, &ends),
        _ => cables::write_text(out, &snapshot, &ends),
    })?;
    console.warn_each(&Coverage::of(&snapshot).gaps);
    if cables::count_read(&snapshot, &ends) == 0 {
        console.warn("no device gave a module or a bit error rate; `fabrictop doctor` shows what each model answers");
    }
    Ok(Status::Done)
}
