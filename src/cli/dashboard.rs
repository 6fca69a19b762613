//! The dashboard, which is what runs when no command is given.

use std::io::{self, IsTerminal};

use super::{
    Failure, Outcome, Settings, Status,
    session::{self, Purpose},
    settings::Fabric,
    signals,
};
use crate::{
    ui,
    workers::{self, Running, Source},
};

pub fn run(settings: &Settings) -> Outcome {
    // A missing fabric or a bad file is the first thing to know, with or without a terminal.
    let collector = session::open(settings, Purpose::Dashboard)?;
    need_terminal()?;
    let (running, live) = workers::spawn(collector);
    let source = workers::replay::with_history(live, settings.record.as_deref(), settings.replay_options());
    show_until_quit(running, source, settings)
}

pub fn run_host_only(settings: &Settings) -> Outcome {
    let sidecars = session::host_sidecars(settings, true)?;
    need_terminal()?;
    let (running, source) = workers::spawn_host_only(sidecars, settings.fabric != Fabric::Real);
    show_until_quit(running, source, settings)
}

fn show_until_quit(running: Running, source: Source, settings: &Settings) -> Outcome {
    let shown = show(source, settings);
    running.stop()?;
    shown
}

/// Runs the screen on any source until the user quits or the source ends.
pub fn show(source: Source, settings: &Settings) -> Outcome {
    need_terminal()?;
    let options = ui::Options { nodes: settings.nodes.clone(), suppressed: settings.suppressed, ..Default::default() };
    let runtime = signals::runtime()?;
    let shown = runtime.block_on(ui::run(source, options));
    runtime.shutdown_background();
    shown.map_err(|error| Failure::refused(format_args!("the terminal failed: {error}")))?;
    Ok(Status::Done)
}

fn need_terminal() -> Result<(), Failure> {
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        return Ok(());
    }
    Err(Failure::unreadable(
        "the dashboard needs a terminal; over ssh, use `ssh -t`. For a script or a pipe, use `fabrictop check`, \
         `fabrictop snapshot`, `fabrictop watch`, `fabrictop errors` or `fabrictop replay --json`",
    ))
}
