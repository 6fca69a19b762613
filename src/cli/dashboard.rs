//! The dashboard, which is what runs when no command is given.

use std::io;

use super::{Console, Failure, Outcome, Purpose, Settings, Status, signals, usage::Usage};
use crate::{
    transport::PortChoice,
    ui,
    wire::PortNumber,
    workers::{self, CollectError, Running, Source, replay},
};

pub fn run(settings: &Settings, console: &Console) -> Outcome {
    let plan = settings.plan(Purpose::Dashboard);
    // A missing fabric or a bad file is the first thing to know, with or without a terminal.
    let (running, source) = if settings.usage == Usage::HostOnly {
        workers::spawn_host_only(&plan)?
    } else {
        let collector = workers::start(&plan)?;
        need_terminal(console)?;
        plan.warnings.stop_echo();
        let (running, live) = workers::spawn(collector, plan.sweeping);
        let recording = plan.recording.as_ref().map(|recording| recording.path.as_path());
        let options = replay::Options { jobs: Some(plan.jobs.clone()), ..settings.replay_options() };
        (running, replay::with_history(live, recording, options))
    };
    plan.warnings.stop_echo();
    let mut others = Vec::new();
    let shown = show_subnets(source, settings, console, &mut |port| {
        let (running, source) = open_subnet(settings, port).map_err(|fault| fault.to_string())?;
        others.push(running);
        Ok(source)
    });
    for other in others {
        // The screen has told of a failure there.
        _ = other.stop();
    }
    running.stop()?;
    shown
}

fn open_subnet(settings: &Settings, port: &str) -> Result<(Running, Source), CollectError> {
    let (adapter, number) = port.rsplit_once('/').unwrap_or((port, ""));
    let through = PortChoice { adapter: Some(adapter.into()), port: number.parse().ok().map(PortNumber) };
    let plan = settings.plan(Purpose::FurtherSubnet(through));
    plan.warnings.stop_echo();
    Ok(workers::spawn(workers::start(&plan)?, plan.sweeping))
}

/// Runs the screen on any source until the user quits or the source ends.
pub fn show(source: Source, settings: &Settings, console: &Console) -> Outcome {
    show_subnets(source, settings, console, &mut |_| Err("a recording is of one subnet".into()))
}

fn show_subnets(source: Source, settings: &Settings, console: &Console, open: ui::OpenSubnet) -> Outcome {
    need_terminal(console)?;
    let options = ui::Options {
        nodes: settings.nodes.clone(),
        job: settings.job.clone(),
        suppressed: settings.suppressed,
        thresholds: settings.thresholds.clone(),
        ..Default::default()
    };
    let runtime = signals::runtime()?;
    let shown = runtime.block_on(ui::run(ui::Subnets::new(source, options, open)));
    runtime.shutdown_background();
    shown.map_err(|error| Failure::refused(format_args!("the terminal failed: {error}")))?;
    Ok(Status::Done)
}

fn need_terminal(console: &Console) -> Result<(), Failure> {
    if console.is_terminal(io::stdin()) && console.is_terminal(io::stdout()) {
        return Ok(());
    }
    Err(Failure::unreadable(
        "the dashboard needs a terminal; over ssh, use `ssh -t`. For a script or a pipe, use `fabrictop check`, \
         `fabrictop snapshot`, `fabrictop watch`, `fabrictop errors` or `fabrictop replay --json`",
    ))
}
