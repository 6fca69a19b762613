//! The common flags, which may stand before or after a command's name. `usage` says which apply to which command.

use std::{path::PathBuf, str::FromStr, time::Duration};

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::{
    fabric::{Severity, hostlist::Hostlist},
    units::parse_duration,
};

const ADAPTER: &str = "Adapter";
const POLLING: &str = "Polling";
const FILES: &str = "Files";
const DIAGNOSIS: &str = "When it misbehaves";
const SIMULATION: &str = "Without hardware";

#[derive(Clone, Default, clap::Args)]
pub struct Options {
    /// Only these hosts and switches, and their links: gpu[0100-0163],leaf7
    #[arg(long, global = true, value_name = "HOSTLIST")]
    pub nodes: Option<Hostlist>,
    /// As --nodes, with the hosts of this job
    #[arg(long, global = true, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    pub job: Option<String>,
    /// Refuse every reset
    #[arg(long, global = true)]
    pub read_only: bool,
    /// Keep rising counters out of the Events pane and of `watch`
    #[arg(long, global = true)]
    pub no_log_errors: bool,
    /// Run this when a finding opens, changes severity or closes, with a line of JSON as its input
    #[arg(long, global = true, value_name = "COMMAND", value_parser = NonEmptyStringValueParser::new())]
    pub on_finding: Option<String>,

    /// The adapter to use [default: the first active one that is no GPU bridge]
    #[arg(short = 'C', long = "Ca", global = true, value_name = "NAME", help_heading = ADAPTER)]
    pub adapter: Option<String>,
    /// Its port
    #[arg(short = 'P', long = "Port", alias = "port", id = "adapter_port", global = true, value_name = "N", help_heading = ADAPTER)]
    pub port: Option<u8>,
    /// How long to wait for each answer [default: 300]
    #[arg(short, long, global = true, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..), help_heading = ADAPTER)]
    pub timeout: Option<u32>,
    /// The M_Key [default: each node's, from OpenSM's guid2mkey]
    // Parsed later, since clap would echo a mistyped key.
    #[arg(short = 'y', long = "m_key", alias = "m-key", global = true, value_name = "KEY", help_heading = ADAPTER)]
    pub m_key: Option<String>,

    /// Between readings of the counters: 500ms, 2s, 1m; 0 is back to back [default: 2s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_duration, help_heading = POLLING)]
    pub interval: Option<Duration>,
    /// The most queries a second, on average [default: 10000]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = POLLING)]
    pub max_rate: Option<u32>,
    /// The most SMPs outstanding [default: 8]
    #[arg(short, long = "outstanding_smps", alias = "outstanding-smps", global = true, value_name = "N", help_heading = POLLING)]
    pub outstanding_smps: Option<Window>,
    /// The most counter queries outstanding [default: 96]
    #[arg(long, global = true, value_name = "N", help_heading = POLLING)]
    pub max_outstanding: Option<Window>,
    /// Read the counters of switches only
    #[arg(long, global = true, help_heading = POLLING)]
    pub switches_only: bool,
    /// Read the firmware and modules of every port, not only of those with a finding
    #[arg(long, global = true, help_heading = POLLING)]
    pub optics: bool,
    /// Send no vendor MAD, and so read no firmware or module
    #[arg(long, global = true, help_heading = POLLING)]
    pub no_vendor: bool,
    /// Count a node that redirects counter queries as unanswered
    #[arg(long, global = true, help_heading = POLLING)]
    pub no_redirects: bool,
    /// Do not subscribe to the SA's notices, so that another program on this port can
    #[arg(long, global = true, help_heading = POLLING)]
    pub no_notices: bool,
    /// How long a lost host is remembered [default: as the service has it, or 24h]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_duration, help_heading = POLLING)]
    pub keep_lost: Option<Duration>,

    /// Compare with a snapshot document, a recording, an ibnetdiscover file or ibdiagnet's files
    #[arg(long, global = true, value_name = "FILE", help_heading = FILES)]
    pub baseline: Option<PathBuf>,
    /// Start from what this file knows, beside the service's recording and the last run
    #[arg(long, global = true, value_name = "FILE", help_heading = FILES)]
    pub resume: Option<PathBuf>,
    /// Do not start from the last run, and leave nothing for the next
    #[arg(long, global = true, help_heading = FILES)]
    pub no_memory: bool,
    /// Compare with a cabling plan, as CSV or xlsx; may be given more than once
    #[arg(long, global = true, value_name = "FILE", help_heading = FILES)]
    pub plan: Vec<PathBuf>,
    /// Keep a recording while the dashboard, `watch` or `serve` runs
    #[arg(long, global = true, value_name = "FILE", help_heading = FILES)]
    pub record: Option<PathBuf>,
    /// The size at which a recording drops its oldest part [default: 1GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size, help_heading = FILES)]
    pub record_limit: Option<u64>,
    /// Follow an OpenSM log, for the notices that the SM does not forward
    #[arg(long, global = true, value_name = "FILE", help_heading = FILES)]
    pub sm_log: Option<PathBuf>,
    /// Follow an hfi1 trace in the Transport pane
    #[arg(long, global = true, value_name = "FILE", help_heading = FILES)]
    pub trace: Option<PathBuf>,
    /// Names for nodes, as in infiniband-diags
    #[arg(long, global = true, value_name = "FILE", help_heading = FILES)]
    pub node_name_map: Option<PathBuf>,
    /// Keep mutes and repairs in a file that a team shares
    #[arg(long, global = true, value_name = "FILE", help_heading = FILES)]
    pub mutes: Option<PathBuf>,
    /// Settings in TOML; flags win [default: ~/.config/fabrictop/config.toml]
    #[arg(long, global = true, value_name = "FILE", help_heading = FILES)]
    pub config: Option<PathBuf>,

    /// Write down what was asked, and why a node is unanswered
    #[arg(long, global = true, value_name = "FILE", help_heading = DIAGNOSIS)]
    pub log: Option<PathBuf>,
    /// Write our own MADs, without their keys, as a pcap for Wireshark
    #[arg(long, global = true, value_name = "FILE", help_heading = DIAGNOSIS)]
    pub capture: Option<PathBuf>,

    /// A simulated cluster with traffic and faults
    #[arg(long, global = true, help_heading = SIMULATION)]
    pub demo: bool,
    /// A healthy simulated fabric, from an ibnetdiscover file or fat-tree:HOSTS
    #[arg(long, global = true, value_name = "FILE", help_heading = SIMULATION)]
    pub simulate: Option<PathBuf>,
}

/// A number of queries outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "u64")]
pub struct Window(pub usize);

impl TryFrom<u64> for Window {
    type Error = &'static str;

    /// The kernel's receive queue holds 512, and drops what overflows it.
    fn try_from(count: u64) -> Result<Self, Self::Error> {
        (1..=500).contains(&count).then_some(Self(count as usize)).ok_or("give a number from 1 to 500")
    }
}

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().unwrap_or(0u64).try_into()
    }
}

/// `500MB`, `2GiB`; a bare number is bytes.
pub fn size(text: &str) -> Result<u64, String> {
    parse_size::parse_size(text.trim()).map_err(|_| "give a size such as 500MB or 2GiB".into())
}

pub fn severity() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(Severity::VARIANTS).try_map(|name| name.parse::<Severity>())
}
