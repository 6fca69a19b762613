//! Everything that one run is to do. `cli` resolves the flags and the config into it once, and nothing alters it later.

use std::{path::PathBuf, sync::Arc, time::Duration};

use super::{JobWatch, Warnings, memory::Sources};
use crate::{
    diagnostics::Diagnostics,
    engine,
    fabric::{Origin, hostlist::Hostlist, hosts::HostRule, plan::PlannedRate},
    health::{FindingChange, Thresholds},
    host::Machine,
    store::mutes::MuteFiles,
    transport::{Clock, PortChoice, Transport},
    wire::Key,
};

#[derive(Clone)]
pub struct RunPlan {
    pub clock: Clock,
    pub machine: Machine,
    pub fabric: Fabric,
    pub port: PortChoice,
    /// Without the names and the keys, which are read from `site` when the run starts.
    pub engine: engine::Settings,
    pub site: SiteFiles,
    pub read_only: bool,
    /// Whether to subscribe to the SA's notices.
    pub notices: bool,

    pub breadth: Breadth,
    /// Whether a run about a part of the fabric may confirm that part alone, and take the rest from the earlier look.
    pub starts_from_memory: bool,
    /// The hosts that were asked for. It is an error if none of them is on the fabric.
    pub nodes: Option<Hostlist>,
    pub host_rule: HostRule,
    pub sweeping: Sweeping,

    /// `None` for a run that only reads counters, and has no findings.
    pub judging: Option<Judging>,
    /// The files of the cabling plan.
    pub cabling: Vec<PathBuf>,

    pub sm_log: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    /// Whether to follow the transport counters of this host's adapters.
    pub follows_adapters: bool,
    pub recording: Option<RecordingPlan>,
    pub pager: Option<PagerPlan>,
    pub jobs: JobWatch,
    /// Where the reset log and saved snapshots go. With none, both are refused on a real fabric.
    pub state_folder: Option<PathBuf>,
    /// Where it is kept whether the fabric takes vendor requests.
    pub reception_folder: Option<PathBuf>,
    pub diagnostics: Diagnostics,
    pub warnings: Warnings,
}

/// Where the MADs go.
#[derive(Clone)]
pub enum Fabric {
    /// Through the umad devices of the machine.
    Umad,
    /// Through ports that the caller of the library opens. They count as real ones, and discovery takes the first.
    Given(Vec<OpenPort>),
    Demo,
    /// A healthy fabric from an ibnetdiscover file, or `fat-tree:HOSTS`.
    Simulated(PathBuf),
}

pub type OpenPort = Arc<dyn Fn() -> Box<dyn Transport> + Send + Sync>;

impl Fabric {
    pub fn is_real(&self) -> bool {
        matches!(self, Self::Umad | Self::Given(_))
    }
}

/// The names and keys of the site.
#[derive(Clone, Default)]
pub struct SiteFiles {
    /// `None` is the usual file, if there is one.
    pub node_name_map: Option<PathBuf>,
    /// One key for every node, in place of those in `sm_cache`.
    pub m_key: Option<Key>,
    /// `None` is that of the usual `ibdiag.conf`.
    pub sa_key: Option<Key>,
    /// OpenSM's cache folder.
    pub sm_cache: PathBuf,
}

/// Which ports are read.
#[derive(Clone, Debug)]
pub enum Breadth {
    /// Every port, whatever `nodes` says: the dashboard narrows its own view, and can widen it again.
    Everything,
    /// The ports that serve `nodes`, or all if no node was named.
    Scope,
    /// The same, and the links between those hosts.
    ScopeAndBetween,
    /// The link in the port of this name. The command selects it, once it is found.
    Link(String),
    /// The ports on the ways between two hosts.
    Path { from: String, to: String },
    /// Both ends of this host's own links, with no discovery.
    OwnHost { expected_ports: Option<usize>, expected_rate: Option<PlannedRate> },
}

/// How long a run reads.
#[derive(Clone, Copy, Debug)]
pub enum Sweeping {
    /// So many sweeps. With none, the run ends after discovery.
    Sweeps(u32),
    /// So many sweeps, and more where the last one saw something that cannot be judged yet.
    UntilSettled(u32),
    /// As two sweeps until settled, but on a large fabric the second reads only the ports where it can show something.
    AsNeeded,
    /// Sweep after sweep, until it is stopped or the time is over.
    Continuous(Option<Duration>),
}

/// What the findings rest on.
#[derive(Clone, Default)]
pub struct Judging {
    pub thresholds: Thresholds,
    /// With none, mutes and repairs last for this run only.
    pub mutes: Option<MuteFiles>,
    /// Whether the user named the mutes file, so that a fault in it stops the run.
    pub are_mutes_named: bool,
    pub baseline: Option<PathBuf>,
    pub earlier_looks: Sources,
    /// False for a run that reads the memory and leaves it as it is.
    pub remembers: bool,
    /// True for a `check` of the whole fabric, which tells once of each critical incident since the last one.
    pub tells_unreported: bool,
}

#[derive(Clone)]
pub struct RecordingPlan {
    pub path: PathBuf,
    pub limit_bytes: u64,
}

/// Writes the input of the pager's command, for one change or for several.
pub type Render = fn(&[FindingChange], &Origin) -> String;

#[derive(Clone)]
pub struct PagerPlan {
    /// For `sh -c`.
    pub command: String,
    pub render: Render,
    /// Where what the command has been told outlasts this run.
    pub folder: Option<PathBuf>,
}
