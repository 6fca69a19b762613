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
mod incidents;
mod inputs;
mod links;
mod manual;
mod mute;
mod options;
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

const EXAMPLES: &str = "\
Examples:
  fabrictop                               the dashboard; ? lists keys
  fabrictop --demo                        the same, with no hardware
  fabrictop check --nodes 'gpu[01-64]'    is it these hosts' links?
  fabrictop verify leaf12/10 --for 30m    is the new cable good?
  fabrictop incidents --from 22:00        what happened last night?
  fabrictop replay fabric.rec --at 02:40  how did it look then?

Exit status:
  0  done; for check and errors, all was read and nothing is wrong
  1  something is wrong on the fabric
  2  wrong usage, a bad file, or a refused reset
  3  the fabric, or a part of it, could not be read";

/// Shows what is wrong with an InfiniBand fabric, and which cable to go to
#[derive(Parser)]
#[command(name = "fabrictop", version, after_help = EXAMPLES, disable_help_subcommand = true, max_term_width = 100)]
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
    /// Print the findings, for cron and health checks
    Check(check::Args),
    /// Print events as they happen, one a line
    Watch(watch::Args),
    /// Print the topology, counters and findings as one JSON document
    Snapshot(snapshot::Args),
    /// Reset one port's error counters
    Reset(reset::Args),
    /// One pass, with ibqueryerrors' flags and lines
    Errors(errors::Args),
    /// Watch one link, or those of --nodes, and say PASS, FAIL or INCONCLUSIVE
    Verify(verify::Args),
    /// List what went wrong in a span of time, for a handover
    Incidents(incidents::Args),
    /// Mute a finding, lift a mute, or list the mutes and repairs
    Mute(mute::Args),
    /// Mark a link as repaired, so that the evidence so far no longer counts
    Repaired(port::PortArgs),
    /// List every cable, or write them as a plan
    Links(links::Args),
    /// Print each cable's modules, light and bit error rates
    Cables(cables::Args),
    /// Serve Prometheus metrics
    Serve(serve::Args),
    /// Open a recording, a snapshot document or ibdiagnet's files in the dashboard
    Replay(replay::Args),
    /// Count ACKs and NAKs in a capture or an hfi1 trace
    Acks(acks::Args),
    /// Explain a trap number or an AETH syndrome
    #[command(subcommand)]
    Decode(decode::Subject),
    /// Say what works on this host and fabric, and what to do about the rest
    Doctor(doctor::Args),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manual(manual::Args),
}

/// Every command accepts every common flag, but one that opens no fabric lists only those that it heeds.
fn definition() -> clap::Command {
    fn listing(command: clap::Command, heeded: &[&str]) -> clap::Command {
        let is_noise = |flag: &clap::Arg| flag.is_global_set() && !heeded.contains(&flag.get_id().as_str());
        let command = command.mut_args(|flag| if is_noise(&flag) { flag.hide(true) } else { flag });
        command.mut_subcommands(|inner| listing(inner, heeded))
    }
    let mut definition = Cli::command();
    definition.build();
    definition.mut_subcommands(|command| match command.get_name() {
        "acks" | "decode" | "manual" => listing(command, &[]),
        "replay" => listing(command, &["nodes", "baseline", "plan", "config", "mutes"]),
        "incidents" => listing(command, &["config", "resume"]),
        "mute" => listing(command, &["config", "mutes"]),
        _ => command,
    })
}

fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Cli, clap::Error> {
    Cli::from_arg_matches(&definition().try_get_matches_from(arguments)?)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_with_no_fabric_takes_the_fabric_s_flags_but_does_not_list_them() {
        let answer = |line: &str| definition().try_get_matches_from(line.split(' '));
        let lists = |command: &str, flag| {
            answer(&format!("fabrictop {command} --help")).unwrap_err().to_string().contains(flag)
        };
        assert!(lists("check", "--interval") && lists("replay", "--nodes") && lists("acks", "--list"));
        assert!(["acks", "decode", "decode trap", "replay"].iter().all(|command| !lists(command, "--interval")));
        assert!(answer("fabrictop --demo decode trap 128 --interval 1").is_ok());
    }
}
