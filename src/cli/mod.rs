//! The command line: definitions, settings, and one file for each command.

mod acks;
mod all_subnets;
mod cables;
mod check;
mod config;
mod console;
mod dashboard;
mod decode;
mod doctor;
mod environment;
mod errors;
mod help;
mod incidents;
mod inspection;
mod job;
mod links;
mod manual;
mod mute;
mod options;
mod path;
mod port;
mod purpose;
mod repaired;
mod replay;
mod reset;
mod serve;
mod settings;
mod signals;
mod snapshot;
mod status;
mod ticket;
mod usage;
mod verify;
mod watch;

use std::{env, ffi::OsString, process::ExitCode};

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
pub use config::Config;
pub use console::Console;
pub use environment::Environment;
pub use purpose::Purpose;
pub use settings::Settings;
pub use status::{Failure, Outcome, Status};
use usage::Usage;

use crate::{fabric::Text, workers::RunPlan};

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
    /// Say whether the fabric failed or slowed a job
    Job(job::Args),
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
    /// Print a link's ticket: its ends, modules, findings and history
    Ticket(port::PortArgs),
    /// Mute a finding, or open a maintenance window for some hosts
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
    /// Explain a trap number, an AETH syndrome or a completion's status
    #[command(subcommand)]
    Decode(decode::Subject),
    /// Say what works on this host and fabric, and what does not
    Doctor(doctor::Args),
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manual(manual::Args),
}

impl Cli {
    fn usage(&self) -> Result<Usage, Failure> {
        let Some(command) = &self.command else {
            return Ok(if self.host_only { Usage::HostOnly } else { Usage::Dashboard });
        };
        if self.host_only {
            return Err(Failure::refused("--host-only is for the dashboard, and takes no command"));
        }
        Ok(match command {
            Command::Check(args) => args.usage(),
            Command::Job(_) => Usage::Job,
            Command::Path(_) => Usage::Path,
            Command::Watch(_) => Usage::Watch,
            Command::Snapshot(_) => Usage::Snapshot,
            Command::Reset(_) => Usage::Reset,
            Command::Errors(_) => Usage::Errors,
            Command::Verify(_) => Usage::Verify,
            Command::Incidents(args) => args.usage(),
            Command::Ticket(_) => Usage::Ticket,
            Command::Mute(_) if self.options.nodes.is_some() || self.options.job.is_some() => Usage::MuteNodes,
            Command::Mute(_) => Usage::Mute,
            Command::Repaired(_) => Usage::Repaired,
            Command::Links(args) => args.usage(),
            Command::Cables(args) => args.usage(),
            Command::Serve(_) => Usage::Serve,
            Command::Replay(_) => Usage::Replay,
            Command::Acks(_) => Usage::Acks,
            Command::Decode(_) => Usage::Decode,
            Command::Doctor(_) => Usage::Doctor,
            Command::Manual(_) => Usage::Manual,
        })
    }
}

pub fn main() -> ExitCode {
    signals::survive_file_size_limit();
    ExitCode::from(run(&env::args_os().collect::<Vec<_>>(), Environment::of_process()) as u8)
}

/// The whole program: from its arguments, the first of which is its name, to its exit status.
pub fn run(arguments: &[OsString], environment: Environment) -> Status {
    let console = environment.console.clone();
    let matches = match parse(arguments) {
        Ok(matches) => matches,
        Err(error) => return explain(&error, &console),
    };
    let outcome = resolve(&matches, environment).and_then(|(command, settings)| {
        let outcome = run_command(command, &settings, &console);
        if let Err(failure) = &outcome {
            tracing::error!("{}", Text::from(failure.message.as_str()));
        }
        console.warn_each(settings.diagnostics.flush());
        outcome
    });
    outcome.unwrap_or_else(|failure| {
        console.warn(failure.message);
        failure.status
    })
}

/// The plan of the dashboard, of `watch` or of `serve`, for a caller that looks at the run while it goes on.
pub fn lasting_plan(arguments: &[OsString], environment: Environment) -> Result<RunPlan, Failure> {
    let (_, settings) = resolve(&parse(arguments).map_err(Failure::refused)?, environment)?;
    match settings.usage {
        Usage::Dashboard => Ok(settings.plan(Purpose::Dashboard)),
        Usage::Watch => Ok(settings.plan(Purpose::Watch)),
        Usage::Serve => Ok(settings.plan(Purpose::Serve)),
        other => Err(Failure::refused(format_args!("{other} ends by itself"))),
    }
}

fn definition() -> clap::Command {
    help::with_flags_that_apply(Cli::command())
}

fn parse(arguments: &[OsString]) -> Result<ArgMatches, clap::Error> {
    help::by_job(definition()).try_get_matches_from(arguments).map_err(|misuse| {
        // The complaint quotes an argument, which a script may have taken from a node's description.
        let inert = arguments.iter().map(|argument| Text::from(&*argument.to_string_lossy()).to_string());
        help::by_job(definition()).try_get_matches_from(inert).err().unwrap_or(misuse)
    })
}

/// clap gives the help and the version as errors too.
fn explain(error: &clap::Error, console: &Console) -> Status {
    if console.is_standard() {
        _ = error.print();
    } else if error.use_stderr() {
        console.write_error(&error.to_string());
    } else {
        _ = console.print(|out| write!(out, "{error}"));
    }
    if error.use_stderr() { Status::Refused } else { Status::Done }
}

fn resolve(matches: &ArgMatches, environment: Environment) -> Result<(Option<Command>, Settings), Failure> {
    let cli = Cli::from_arg_matches(matches).map_err(Failure::refused)?;
    let usage = cli.usage()?;
    usage.refuse_other_flags(&Cli::command(), matches)?;
    Ok((cli.command, Settings::load(cli.options, usage, environment)?))
}

fn run_command(command: Option<Command>, settings: &Settings, console: &Console) -> Outcome {
    let Some(command) = command else { return dashboard::run(settings, console) };
    match command {
        Command::Watch(args) => watch::run(args, settings, console),
        Command::Snapshot(args) => snapshot::run(args, settings, console),
        Command::Reset(args) => reset::run(args, settings, console),
        Command::Check(args) => check::run(args, settings, console),
        Command::Job(args) => job::run(args, settings, console),
        Command::Path(args) => path::run(args, settings, console),
        Command::Errors(args) => errors::run(args, settings, console),
        Command::Verify(args) => verify::run(args, settings, console),
        Command::Incidents(args) => incidents::run(args, settings, console),
        Command::Ticket(port) => ticket::run(port, settings, console),
        Command::Mute(args) => mute::run(args, settings, console),
        Command::Repaired(port) => repaired::run(port, settings, console),
        Command::Links(args) => links::run(args, settings, console),
        Command::Cables(args) => cables::run(args, settings, console),
        Command::Serve(args) => serve::run(args, settings, console),
        Command::Replay(args) => replay::run(args, settings, console),
        Command::Acks(args) => acks::run(args, console),
        Command::Decode(subject) => decode::run(subject, console),
        Command::Doctor(args) => doctor::run(args, settings, console),
        Command::Manual(args) => manual::run(args),
    }
}
