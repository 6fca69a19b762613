//! The `doctor` command: goes through what fabrictop needs of this host and its fabric.

mod bundle;
mod fabric;
mod host;
mod models;

use std::{path::PathBuf, sync::Arc};

use bundle::Bundle;

use super::{Console, Failure, Outcome, Purpose, Settings, Status, purpose::BRISK_INTERVAL};
use crate::{
    diagnostics::answers::Answers,
    fabric::Subscription,
    health::Snapshot,
    report::doctor::{Grade, Line, Report},
    workers::{self, Collector},
};

const SUBSCRIPTION_WAITS: u32 = 15;

#[derive(Debug, clap::Args)]
#[command(after_help = "The status is 0 if discovery and counters work, else 3.")]
pub struct Args {
    /// Also write a .tar.gz for a bug report: this text, a snapshot, a log and a short capture
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let mut diagnostics = settings.diagnostics.clone();
    let bundle = args.bundle.map(|path| Bundle::start(path, &mut diagnostics)).transpose()?;
    let answers = diagnostics.answers.insert(Answers::default()).clone();
    let plan = settings.plan(Purpose::Doctor(diagnostics));
    // The report lists the warnings.
    plan.warnings.stop_echo();
    let mut report = Report::default();
    let mut snapshot = None;
    let examined = match workers::start(&plan).map_err(Failure::from) {
        Ok(mut collector) => {
            host::describe(&plan, Ok(&collector.snapshot().origin), &mut report);
            if bundle.is_none() {
                collector.select(models::sample);
            }
            examine(&mut collector, settings, &answers, &mut report, &mut snapshot)
        }
        Err(failure) if failure.status == Status::Unreadable => {
            host::describe(&plan, Err(&failure.message), &mut report);
            Ok(())
        }
        Err(failure) => Err(failure),
    };
    match examined {
        Ok(()) => {}
        Err(failure) if failure.status == Status::Unreadable => {
            report.lines.push(Line::new(Grade::Failure, "discovery", failure.message));
        }
        Err(failure) => return Err(failure),
    }

    let text = report.text();
    console.print(|out| out.write_all(text.as_bytes()))?;
    if let Some(bundle) = bundle {
        let contents = bundle.write(&text, snapshot.as_deref(), &plan.diagnostics)?;
        console.print(|out| write!(out, "\n{contents}"))?;
    }
    Ok(if report.works() { Status::Done } else { Status::Unreadable })
}

/// What it learns before an error stays in `report` and `whole`.
fn examine(
    collector: &mut Collector,
    settings: &Settings,
    answers: &Answers,
    report: &mut Report,
    whole: &mut Option<Arc<Snapshot>>,
) -> Result<(), Failure> {
    collector.discover()?;
    collector.sweep()?;
    collector.check_settings()?;
    let snapshot = whole.insert(collector.snapshot());
    report.lines.extend(fabric::lines(snapshot));

    models::read_one_port_of_each(collector)?;
    for _ in 0..SUBSCRIPTION_WAITS {
        if collector.snapshot().managers.subscription == Subscription::Waiting {
            collector.run_for(BRISK_INTERVAL)?;
        }
    }
    report.lines.push(fabric::subscription(&collector.snapshot(), settings));
    report.lines.extend(fabric::warnings(&collector.take_events()));
    // Queries that are still on their way would count as silent.
    collector.close();
    report.models = models::tables(&collector.snapshot(), answers);
    Ok(())
}
