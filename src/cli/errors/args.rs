//! The flags of ibqueryerrors.

use std::{net::Ipv6Addr, path::PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::{
    engine::Destination,
    formats::integer,
    wire::{Counter, Gid, Guid, PortNumber},
};

#[derive(Debug, clap::Args)]
// As with getopt, a flag may be repeated and a long one shortened.
#[command(args_override_self = true, infer_long_args = true, version, after_help = EXAMPLES)]
pub struct Args {
    /// Only the node that has this port GUID
    #[arg(short = 'G', short_alias = 'S', long, value_name = "GUID", value_parser = guid, help_heading = "Which nodes")]
    pub port_guid: Option<Guid>,
    /// Only the node at the end of this directed route, such as 0,1,3
    #[arg(short = 'D', long = "Direct", value_name = "PATH", value_parser = route, help_heading = "Which nodes")]
    #[arg(conflicts_with = "port_guid")]
    pub route: Option<Route>,
    /// Only switches
    #[arg(long, help_heading = "Which nodes")]
    pub switch: bool,
    /// Only adapters
    #[arg(long, help_heading = "Which nodes")]
    pub ca: bool,
    /// Only routers
    #[arg(long, help_heading = "Which nodes")]
    pub router: bool,

    #[command(flatten)]
    pub suppressed: Suppressed,
    /// Report only values above these [default: /etc/infiniband-diags/error_thresholds]
    #[arg(long, value_name = "FILE", help_heading = SHOWN)]
    pub threshold_file: Option<PathBuf>,
    /// Add each port's link and far end
    #[arg(short, long, help_heading = SHOWN)]
    pub report_port: bool,
    /// Add the details of PortRcvErrors and PortXmitDiscards
    #[arg(long, help_heading = SHOWN)]
    pub details: bool,
    /// Add the traffic counters of the ports that have errors
    #[arg(long, help_heading = SHOWN)]
    pub data: bool,
    /// Print every port's traffic counters, and check nothing
    #[arg(long, help_heading = SHOWN)]
    pub counters: bool,

    /// Then clear the error counters of every port read; with --details, those too
    #[arg(short = 'k', long, help_heading = "Clearing")]
    pub clear_errors: bool,
    /// Then clear the traffic counters of every port read
    #[arg(short = 'K', long, help_heading = "Clearing")]
    pub clear_counts: bool,
    /// Do not ask first on a terminal
    #[arg(long, help_heading = "Clearing")]
    pub yes: bool,

    /// Defaults for -C, -P, -t and -y, over those of /etc/infiniband-diags/ibdiag.conf
    #[arg(short = 'z', value_name = "FILE")]
    pub ibdiag_conf: Option<PathBuf>,
    /// Use service level 0 for every query
    #[arg(long)]
    pub skip_sl: bool,
    /// Write the log to standard error, unless --log names a file
    #[arg(short, long)]
    pub debug: bool,

    /// Does nothing, here as there.
    #[arg(short = 'R', long = "GNDN", hide = true)]
    obsolete: bool,
    #[arg(long, hide = true)]
    load_cache: Option<PathBuf>,
    #[arg(short = 'Y', long, hide = true)]
    pkey_idx: Option<String>,
    #[arg(short, long, hide = true)]
    errors: bool,
    /// Accepted, because exporters pass it.
    #[arg(short, long, hide = true)]
    verbose: bool,
}

const SHOWN: &str = "What to show";
const EXAMPLES: &str = "\
Examples:
  fabrictop errors -r -s PortXmitWait    errors alone, with both ends of each link
  fabrictop errors --switch -k           report the switches, then clear their errors";

impl Args {
    pub fn names_one_node(&self) -> bool {
        self.destination().is_some()
    }

    pub fn destination(&self) -> Option<Destination> {
        self.port_guid.map(Destination::Guid).or_else(|| Some(Destination::Route(self.route.clone()?.0)))
    }

    /// A flag of ibqueryerrors that was given and that we lack, and why it is not needed.
    pub fn unsupported(&self) -> Option<(&'static str, &'static str)> {
        let flags = [
            (self.load_cache.is_some(), "--load-cache", "every run discovers the fabric"),
            (self.pkey_idx.is_some(), "-Y (--pkey-idx)", "the default partition is always used"),
            (self.errors, "-e (--errors)", "ports that do not answer are always named"),
        ];
        flags.into_iter().find_map(|(given, flag, reason)| given.then_some((flag, reason)))
    }
}

/// The ports by which a directed route leaves each node, starting at ours.
#[derive(Clone, Debug)]
pub struct Route(pub Vec<PortNumber>);

fn route(text: &str) -> Result<Route, &'static str> {
    let hops: Result<Vec<_>, _> = text.split(',').map(|hop| hop.trim().parse().map(PortNumber)).collect();
    match hops.as_deref() {
        Ok([PortNumber(0), exits @ ..]) => Ok(Route(exits.to_vec())),
        _ => Err("give 0 and then the exit port of each hop, such as 0,1,3"),
    }
}

fn guid(text: &str) -> Result<Guid, &'static str> {
    if let Ok(address) = text.parse::<Ipv6Addr>() {
        return Ok(Gid::from(address).guid);
    }
    integer(text).map(Guid).ok_or("give a GUID with its 0x, such as 0x0002c90300100000")
}

/// The names given to `-s` and by `-c`, in the command line's order, which the report repeats.
#[derive(Debug)]
pub struct Suppressed(pub Vec<String>);

impl clap::FromArgMatches for Suppressed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |id| matches.indices_of(id).into_iter().flatten().zip(matches.get_many(id).into_iter().flatten());
        let mut names: Vec<(usize, &String)> = given("suppress").chain(given("suppress_common")).collect();
        names.sort();
        let names = names.into_iter().map(|(_, name)| name.trim().to_owned());
        Ok(Self(names.filter(|name| !name.is_empty()).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| self.0.extend(given.0))
    }
}

impl clap::Args for Suppressed {
    fn augment_args(command: Command) -> Command {
        let listed = Arg::new("suppress").short('s').long("suppress").value_name("COUNTERS").value_delimiter(',');
        let common = Arg::new("suppress_common").short('c').long("suppress-common").num_args(0);
        let common = common.default_missing_value(Counter::PortRcvSwitchRelayErrors.name());
        let args = [listed.help("Hide these counters: A,B"), common.help("Hide PortRcvSwitchRelayErrors")];
        command.args(args.map(|arg| arg.action(ArgAction::Append).help_heading(SHOWN)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
