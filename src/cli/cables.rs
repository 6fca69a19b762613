//! The `cables` command.

use std::sync::Arc;

use super::{Console, Failure, Outcome, Purpose, Settings, Status, inspection, replay::FileArgs, usage::Usage};
use crate::{
    engine::Registers,
    health::{
        Snapshot, Verdict,
        verdict::{Part, Policy},
    },
    report::{self, cables},
    store::document,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    stored: FileArgs,
    /// Print the snapshot document
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print a row for each port, with every lane
    #[arg(long)]
    csv: bool,
}

impl Args {
    pub fn usage(&self) -> Usage {
        if self.stored.file.is_some() { Usage::CablesFile } else { Usage::Cables }
    }
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let snapshot = match args.stored.moment(settings, console)? {
        Some(snapshot) => Arc::new(snapshot),
        None => read_modules(settings, console)?,
    };
    let ends = cables::ends(&snapshot);
    let verdict = Verdict::new(&snapshot, Part::Modules(&ends), Policy::LISTING);
    console.print(|out| match args {
        Args { json: true, .. } => document::write(out, &snapshot, snapshot.sweep.as_slice()),
        Args { csv: true, .. } => cables::write_csv(out, &snapshot, &ends),
        _ => cables::write_text(out, &snapshot, &ends, &verdict),
    })?;
    console.warn_each(report::verdict::gaps(&snapshot, &verdict));
    Ok(Status::of(&verdict))
}

fn read_modules(settings: &Settings, console: &Console) -> Result<Arc<Snapshot>, Failure> {
    if settings.engine.registers == Registers::Never {
        return Err(Failure::refused(
            "`cables` needs vendor MADs, which --no-vendor or the config file has switched off",
        ));
    }
    let snapshot = inspection::inspect(&settings.plan(Purpose::Cables), console)?.snapshot;
    inspection::warn_of_unmatched_names(&snapshot, console);
    Ok(snapshot)
}
