//! The `reset` command.

use std::io::{self, IsTerminal, Write};

use super::{
    Failure, Outcome, Settings, Status,
    port::PortArgs,
    print,
    session::{self, Purpose},
};
use crate::{engine::ResetFault, workers::ResetOrder};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    port: PortArgs,
    /// The traffic counters too
    #[arg(long)]
    all: bool,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
}

pub fn run(args: Args, settings: &Settings) -> Outcome {
    if settings.read_only {
        return Err(Failure::refused("not reset: resets are switched off by --read-only"));
    }
    if !args.yes && !io::stdin().is_terminal() {
        return Err(Failure::refused("not reset: there is no terminal to ask on; add --yes"));
    }
    let mut collector = session::open(settings, Purpose::Counters)?;
    session::discover(&mut collector)?;
    let snapshot = collector.snapshot();
    let topology = &snapshot.topology;
    let port = args.port.find(topology)?;
    let (id, place) = (topology.id(port), topology.port_title(port));
    if !snapshot.in_scope(port) {
        return Err(Failure::refused(format_args!("not reset: {place} is outside --nodes")));
    }
    let counters = if args.all { "error, detail and traffic" } else { "error and detail" };
    if !args.yes
        && !confirm(&format!("Reset the {counters} counters of {place} ({})? Other monitors will see it.", id.guid))
    {
        return Err(Failure::refused("not reset"));
    }
    for outcome in collector.reset(ResetOrder { ports: vec![id], traffic: args.all })? {
        match outcome.result {
            Ok(_) => print(|out| writeln!(out, "{outcome}"))?,
            Err(ResetFault::NotLogged(_) | ResetFault::WrongNode) => return Err(Failure::refused(outcome)),
            Err(_) => return Err(Failure::unreadable(outcome)),
        }
    }
    Ok(Status::Done)
}

/// Asks on the terminal. Only `y` or `yes` agrees.
pub fn confirm(question: &str) -> bool {
    let mut answer = String::new();
    write!(io::stderr(), "{question} [y/N] ").and_then(|()| io::stdin().read_line(&mut answer)).is_ok()
        && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}
