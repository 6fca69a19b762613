//! The `snapshot` command.

use super::{
    Console, Outcome, Purpose, Settings, Status,
    inspection::{self, inspect},
};
use crate::{
    health::{
        Verdict,
        verdict::{Part, Policy},
    },
    report,
    store::document,
    workers::Inspection,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many times to read the counters; rates need two
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    sweeps: u32,
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let Inspection { snapshot, sweeps, .. } =
        inspect(&settings.plan(Purpose::Snapshot { sweeps: args.sweeps }), console)?;
    inspection::need_own_link(&snapshot)?;
    if snapshot.managers.master.is_none() {
        console.warn("no subnet manager answers; ports that none has configured have no counters");
    }
    if let Some(scope) = &snapshot.scope {
        console.warn(format_args!("this snapshot is partial: it holds only what serves {}", scope.hostlist()));
    }
    for gap in report::verdict::gaps(&snapshot, &Verdict::of_present(&snapshot)) {
        console.warn(format_args!("this snapshot is partial: {gap}"));
    }
    console.print(|out| document::write(out, &snapshot, &sweeps))?;
    // A document with no counters is still a record of the wiring.
    Ok(Status::of(&Verdict::new(&snapshot, Part::Wiring, Policy::LISTING)))
}
