//! The one table of which common flags apply to which form of a command. The help shows those, any other is refused,
//! and a setting of the config file that stands for another is left unused.

use clap::{Arg, ArgMatches, parser::ValueSource};
use strum::VariantArray;

use super::Failure;

/// A command, or a form of one that takes other flags. It displays as the user types it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Usage {
    #[strum(serialize = "the dashboard")]
    Dashboard,
    #[strum(serialize = "--host-only")]
    HostOnly,
    Check,
    #[strum(serialize = "check --local")]
    CheckLocal,
    #[strum(serialize = "check FILE")]
    CheckFile,
    Job,
    Path,
    Cables,
    #[strum(serialize = "cables FILE")]
    CablesFile,
    Errors,
    Ticket,
    Verify,
    Repaired,
    Mute,
    #[strum(serialize = "mute --nodes")]
    MuteNodes,
    Reset,
    Incidents,
    #[strum(serialize = "incidents --by-link")]
    IncidentsByLink,
    Replay,
    Watch,
    Serve,
    Links,
    #[strum(serialize = "links FILE")]
    LinksFile,
    Snapshot,
    Doctor,
    Decode,
    Acks,
    Manual,
}

// Flags that go together, by their ids in `Options`.
const ADAPTER: &str = "adapter adapter_port timeout m_key outstanding_smps node_name_map read_only";
const RUN: &str = "config log capture demo simulate";
const COUNTERS: &str = "max_outstanding no_redirects";
const SWEEPS: &str = "interval max_rate";
const FINDINGS: &str = "no_vendor optics baseline plan mutes";
const MEMORY: &str = "resume no_memory keep_lost";
const PART: &str = "nodes switches_only";
const LASTING: &str = "on_finding no_log_errors no_notices record record_limit sm_log trace";
const STORED: &str = "nodes baseline plan mutes config";

impl Usage {
    fn flag_groups(self) -> &'static [&'static str] {
        match self {
            Self::Dashboard | Self::Watch | Self::Serve => {
                &[ADAPTER, RUN, COUNTERS, SWEEPS, FINDINGS, MEMORY, PART, LASTING]
            }
            Self::HostOnly => &["trace demo config log read_only"],
            Self::Check => &[ADAPTER, RUN, COUNTERS, SWEEPS, FINDINGS, MEMORY, PART],
            Self::CheckLocal => &[ADAPTER, RUN, COUNTERS, "mutes no_memory no_vendor"],
            Self::Job => &[ADAPTER, RUN, COUNTERS, SWEEPS, MEMORY, "no_vendor"],
            Self::Snapshot => &[ADAPTER, RUN, COUNTERS, SWEEPS, FINDINGS, PART],
            Self::Path | Self::Ticket => &[ADAPTER, RUN, COUNTERS, SWEEPS, FINDINGS, MEMORY],
            Self::Verify => &[ADAPTER, RUN, COUNTERS, SWEEPS, FINDINGS, MEMORY, "nodes"],
            Self::Cables => &[ADAPTER, RUN, COUNTERS, MEMORY, "max_rate nodes optics baseline plan mutes"],
            Self::Errors => &[ADAPTER, RUN, COUNTERS, PART],
            Self::Doctor => &[ADAPTER, RUN, COUNTERS, "max_rate no_vendor no_notices"],
            Self::Reset => &[ADAPTER, RUN, COUNTERS, MEMORY, "nodes"],
            Self::Repaired => &[ADAPTER, RUN, COUNTERS, MEMORY, "mutes"],
            Self::Links => &[ADAPTER, RUN, MEMORY, "nodes plan"],
            Self::Replay => &[STORED, "read_only"],
            Self::CheckFile | Self::CablesFile | Self::LinksFile => &[STORED],
            Self::Incidents => &["nodes resume config"],
            Self::IncidentsByLink => &["nodes resume mutes config"],
            Self::Mute => &["nodes mutes resume config demo simulate"],
            Self::MuteNodes => &[ADAPTER, RUN, MEMORY, "nodes mutes"],
            Self::Decode | Self::Acks | Self::Manual => &[],
        }
    }

    /// `flag` is an id in `Options`.
    pub fn takes(self, flag: &str) -> bool {
        // `--job` is another way to give `--nodes`.
        let flag = if flag == "job" { "nodes" } else { flag };
        self.flags().any(|taken| taken == flag)
    }

    pub fn flags(self) -> impl Iterator<Item = &'static str> {
        self.flag_groups().iter().flat_map(|group| group.split(' '))
    }

    /// Every command parses all common flags, so that they can stand before its name. This refuses the first that was
    /// given and does not apply.
    pub fn refuse_other_flags(self, program: &clap::Command, given: &ArgMatches) -> Result<(), Failure> {
        for flag in program.get_arguments().filter(|flag| flag.is_global_set()) {
            let id = flag.get_id().as_str();
            if given.value_source(id) == Some(ValueSource::CommandLine) && !self.takes(id) {
                let others = Self::VARIANTS.iter().filter(|usage| usage.takes(id));
                let others: Vec<_> = others.map(ToString::to_string).collect();
                let name = spelling(flag);
                return Err(Failure::refused(format_args!(
                    "{name} does not apply to {self}. It applies to {}",
                    others.join(", ")
                )));
            }
        }
        Ok(())
    }
}

fn spelling(flag: &Arg) -> String {
    let long = flag.get_long().unwrap_or_default();
    match flag.get_short() {
        Some(short) => format!("-{short} (--{long})"),
        None => format!("--{long}"),
    }
}
