//! The command line: definitions, settings, and one file for each command.

mod acks;
mod all_subnets;
mod cables;
mod check;
mod config;
mod connect;
mod dashboard;
mod decode;
mod decode_aeth;
mod doctor;
mod errors;
mod help;
mod incidents;
mod inputs;
mod links;
mod manual;
mod mute;
mod options;
mod path;
mod port;
mod repaired;
mod replay;
mod reset;
mod serve;
mod session;
mod settings;
mod signals;
mod snapshot;
mod status;
mod verify;
mod watch;

use std::{env, ffi::OsString, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser};
pub use settings::Settings;
pub use status::{Failure, Outcome, Status, print, warn};

use crate::fabric::Text;

/// Shows what is wrong with an InfiniBand fabric, and which cable to go to
#[derive(Parser)]
#[command(name = "fabrictop", version, disable_help_subcommand = true, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Open only the Transport pane, which needs no InfiniBand fabric
    #[arg(long)]
    host_only: bool,
    #[command(flatten)]
    options: options::Options,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Say what is wrong, where, and what to do
    Check(check::Args),
    /// Show the routes between two hosts, and their worst link
    Path(path::Args),
    /// Print events as they happen, one a line
    Watch(watch::Args),
    /// Print the topology, counters and findings as JSON
    Snapshot(snapshot::Args),
    /// Reset one port's error counters
    Reset(reset::Args),
    /// Print the error totals, with ibqueryerrors' flags and lines
    Errors(errors::Args),
    /// Watch a link or a rack, and say PASS, FAIL or INCONCLUSIVE
    Verify(verify::Args),
    /// List what went wrong in a span of time, for a handover
    Incidents(incidents::Args),
    /// Mute a finding, lift a mute, or list the mutes and repairs
    Mute(mute::Args),
    /// Mark a link as repaired, so that its old errors no longer count
    Repaired(port::PortArgs),
    /// List every cable, or write them as a plan
    Links(links::Args),
    /// Print each cable's modules, light and bit error rates
    Cables(cables::Args),
    /// Serve Prometheus metrics
    Serve(serve::Args),
    /// Open a recording, a snapshot or ibdiagnet's files in the dashboard
    Replay(replay::Args),
    /// Count ACKs and NAKs in a capture or an hfi1 trace
    Acks(acks::Args),
    /// Explain a trap number or an AETH syndrome
    #[command(subcommand)]
    Decode(decode::Subject),
    /// Say what works on this host and fabric, and what does not
    Doctor(doctor::Args),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manual(manual::Args),
}

fn definition() -> clap::Command {
    help::with_heeded_flags(Cli::command())
}

fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Cli, clap::Error> {
    Cli::from_arg_matches(&help::by_job(definition()).try_get_matches_from(arguments)?)
}

pub fn main() -> ExitCode {
    signals::survive_file_size_limit();
    let cli = parse(env::args_os()).unwrap_or_else(|misuse| {
        // The complaint quotes an argument, which a script may have taken from a node's description.
        let inert = env::args_os().map(|argument| Text::from(&*argument.to_string_lossy()).to_string().into());
        parse(inert).err().unwrap_or(misuse).exit()
    });
    let status = run(cli).unwrap_or_else(|failure| {
        warn(failure.message);
        failure.status
    });
    ExitCode::from(status as u8)
}

fn run(cli: Cli) -> Outcome {
    let settings = Settings::load(cli.options)?;
    let outcome = run_command(cli.command, cli.host_only, &settings);
    if let Err(failure) = &outcome {
        tracing::error!("{}", Text::from(failure.message.as_str()));
    }
    settings.diagnostics.flush().iter().for_each(warn);
    outcome
}

fn run_command(command: Option<Command>, host_only: bool, settings: &Settings) -> Outcome {
    let command = match (command, host_only) {
        (None, false) => return dashboard::run(settings),
        (None, true) => return dashboard::run_host_only(settings),
        (Some(_), true) => return Err(Failure::refused("--host-only is for the dashboard, and takes no command")),
        (Some(command), false) => command,
    };
    match command {
        Command::Watch(args) => watch::run(args, settings),
        Command::Snapshot(args) => snapshot::run(args, settings),
        Command::Reset(args) => reset::run(args, settings),
        Command::Check(args) => check::run(args, settings),
        Command::Path(args) => path::run(args, settings),
        Command::Errors(args) => errors::run(args, settings),
        Command::Verify(args) => verify::run(args, settings),
        Command::Incidents(args) => incidents::run(args, settings),
        Command::Mute(args) => mute::run(args, settings),
        Command::Repaired(port) => repaired::run(port, settings),
        Command::Links(args) => links::run(args, settings),
        Command::Cables(args) => cables::run(args, settings),
        Command::Serve(args) => serve::run(args, settings),
        Command::Replay(args) => replay::run(args, settings),
        Command::Acks(args) => acks::run(args, settings),
        Command::Decode(subject) => decode::run(subject, settings),
        Command::Doctor(args) => doctor::run(args, settings),
        Command::Manual(args) => manual::run(args, settings),
    }
}
