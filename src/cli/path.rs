//! The `path` command.

use super::{
    Console, Outcome, Purpose, Settings, Status,
    inspection::{self, inspect},
};
use crate::{
    fabric::Severity,
    health::{
        Verdict,
        path::Path,
        verdict::{Part, Policy},
    },
    report,
    workers::Inspection,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A host, or an adapter or a switch by its name, GUID or LID: gpu0042, 'gpu0042 mlx5_3'
    from: String,
    /// The other end. Two hosts have their adapters paired rail by rail
    to: String,
    /// How many times to read the counters; loads and rises need two
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    sweeps: u32,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let plan = settings.plan(Purpose::Path { from: args.from, to: args.to, sweeps: args.sweeps });
    let Inspection { snapshot, rails, sweeps, .. } = inspect(&plan, console)?;
    let rails = rails.expect("the plan asks for a path");
    inspection::need_own_link(&snapshot)?;

    let path = Path::new(&snapshot, &rails);
    let verdict =
        Verdict::new(&snapshot, Part::Routes(&rails, &path), Policy::of_run(Severity::Warning, &snapshot, &sweeps));
    let status = Status::of(&verdict);
    if args.json {
        console.print(|out| report::path::write_json(out, &snapshot, &path, &verdict, status as u8))?;
    } else {
        console.print(|out| report::path::write(out, &snapshot, &rails, &path, &verdict))?;
    }
    console.warn_each(report::verdict::gaps(&snapshot, &verdict));
    Ok(status)
}
