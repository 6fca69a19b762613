//! The `reset` command.

use std::io;

use super::{Console, Failure, Outcome, Purpose, Settings, Status, inspection, port::PortArgs};
use crate::{
    engine::ResetFault,
    workers::{self, ResetOrder},
};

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

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    if settings.read_only {
        return Err(Failure::refused("not reset: resets are switched off by --read-only"));
    }
    if !args.yes && !console.is_terminal(io::stdin()) {
        return Err(Failure::refused("not reset: there is no terminal to ask on; add --yes"));
    }
    let mut collector = inspection::discover(&settings.plan(Purpose::Reset { link: args.port.name() }), console)?;
    let snapshot = collector.snapshot();
    let topology = &snapshot.topology;
    let port = args.port.find(&snapshot)?;
    let (id, place) = (topology.id(port), topology.port_title(port));
    if !snapshot.in_scope(port) {
        return Err(Failure::refused(format_args!("not reset: {place} is outside --nodes")));
    }
    if topology.node_of(port).lost.is_some() {
        return Err(Failure::unreadable(format_args!("not reset: the node of {place} is lost")));
    }
    let counters = if args.all { "error, detail and traffic" } else { "error and detail" };
    if !args.yes
        && !console
            .confirm(&format!("Reset the {counters} counters of {place} ({})? Other monitors will see it.", id.guid))
    {
        return Err(Failure::refused("not reset"));
    }
    // What the link has counted is judged and remembered, or the reset would hide it from the next look.
    collector.select_link(id);
    collector.sweep()?;
    workers::settle(&mut collector)?;
    let outcomes = collector.reset(ResetOrder { ports: vec![id], traffic: args.all })?;
    collector.sweep()?;
    collector.remember();
    for outcome in outcomes {
        match outcome.result {
            Ok(_) => console.print(|out| writeln!(out, "{outcome}"))?,
            Err(ResetFault::NotLogged(_) | ResetFault::WrongNode) => return Err(Failure::refused(outcome)),
            Err(_) => return Err(Failure::unreadable(outcome)),
        }
    }
    Ok(Status::Done)
}
