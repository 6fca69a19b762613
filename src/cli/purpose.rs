//! From the settings and a command's purpose to the plan of its run. Whatever differs between commands stands here.

use std::{path::PathBuf, time::Duration};

use super::Settings;
use crate::{
    diagnostics::Diagnostics,
    engine::{self, Registers, Run},
    fabric::{hostlist::Hostlist, plan::PlannedRate},
    formats::ibdiag_conf::IbdiagConf,
    report::hook,
    transport::PortChoice,
    workers::{Breadth, Judging, PagerPlan, RunPlan, SiteFiles, Sweeping, Warnings, memory::Sources},
};

const SERVE_INTERVAL: Duration = Duration::from_secs(30);
/// The few ports that `verify` watches can be read often, and a failure then shows at once.
pub const VERIFY_INTERVAL: Duration = Duration::from_secs(1);
/// For `doctor` and `reset`, which make few sweeps of few ports.
pub const BRISK_INTERVAL: Duration = Duration::from_millis(200);

/// What a command wants of the fabric.
pub enum Purpose {
    Dashboard,
    /// Another subnet of this host, in a dashboard that is running.
    FurtherSubnet(PortChoice),
    Watch,
    Serve,
    /// `through` is set for one of several subnets.
    Check {
        sweeps: Option<u32>,
        through: Option<PortChoice>,
    },
    /// The hosts of a job that runs.
    Job(Hostlist),
    CheckOwnHost {
        expected_ports: Option<usize>,
        expected_rate: Option<PlannedRate>,
    },
    Path {
        from: String,
        to: String,
        sweeps: u32,
    },
    Snapshot {
        sweeps: u32,
    },
    Cables,
    Ticket,
    VerifyLink {
        link: String,
        planned: Duration,
    },
    VerifyScope {
        planned: Duration,
    },
    Reset {
        link: String,
    },
    Repaired {
        link: String,
    },
    Doctor(Diagnostics),
    Errors(ErrorsPass),
    /// The topology, and whichever counters the command then asks for.
    Discover,
}

/// What the flags of ibqueryerrors ask of the engine.
pub struct ErrorsPass {
    pub run: Run,
    pub reads_early: bool,
    pub path_records: bool,
    pub switches_only: bool,
    /// From `ibdiag.conf`, for what our own flags and config leave unset.
    pub defaults: IbdiagConf,
}

impl Settings {
    pub fn plan(&self, purpose: Purpose) -> RunPlan {
        let mut plan = self.common_plan();
        if let Purpose::VerifyLink { link, .. } | Purpose::Reset { link } | Purpose::Repaired { link } = &purpose {
            plan.breadth = Breadth::Link(link.clone());
        }
        match purpose {
            Purpose::Dashboard => {
                plan.breadth = Breadth::Everything;
                plan.follows_adapters = true;
                plan.judging = Some(self.judging(self.earlier_looks()));
            }
            Purpose::FurtherSubnet(port) => {
                plan = self.plan(Purpose::Dashboard);
                plan.port = port;
                // These files are of the subnet that the dashboard started with, and so may the names be.
                (plan.recording, plan.sm_log, plan.nodes) = (None, None, None);
                plan.cabling.clear();
                let looks = Sources { named: None, own_recording: None, ..self.earlier_looks() };
                plan.judging = Some(Judging { baseline: None, ..self.judging(looks) });
            }
            Purpose::Watch => plan.judging = Some(self.judging(self.earlier_looks())),
            Purpose::Serve => {
                plan.read_only = true;
                plan.engine.interval = self.interval.unwrap_or(SERVE_INTERVAL);
                // A counter that skipped every second sweep would make its rate jump.
                plan.engine.run = Run::Audit;
                plan.judging = Some(self.judging(self.earlier_looks()));
            }
            Purpose::Check { sweeps, through } => {
                plan.breadth = Breadth::ScopeAndBetween;
                plan.sweeping = match sweeps {
                    None if self.interval.is_none() && self.nodes.is_none() => Sweeping::AsNeeded,
                    _ => Sweeping::UntilSettled(sweeps.unwrap_or(2)),
                };
                plan.engine.reads_early = self.nodes.is_none();
                // There may be only two sweeps, so each reads the errors of every port.
                plan.engine.run = Run::Audit;
                let mut looks = Sources { names_rises: true, ..self.earlier_looks() };
                if let Some(port) = through {
                    plan.port = port;
                    // A plan and a recording are of one subnet, so it is no error that the others do not fit them.
                    plan.cabling.clear();
                    looks.must_use_named = false;
                }
                plan.judging = Some(Judging { tells_unreported: self.nodes.is_none(), ..self.judging(looks) });
            }
            Purpose::Job(hosts) => {
                plan.nodes = Some(hosts);
                plan.breadth = Breadth::ScopeAndBetween;
                plan.sweeping = Sweeping::UntilSettled(2);
                plan.engine.run = Run::Audit;
                plan.judging = Some(self.judging(self.earlier_looks()));
            }
            Purpose::CheckOwnHost { expected_ports, expected_rate } => {
                plan.breadth = Breadth::OwnHost { expected_ports, expected_rate };
                plan.sweeping = Sweeping::Sweeps(1);
                plan.judging = Some(self.judging(self.earlier_looks_of_own_host()));
            }
            Purpose::Path { from, to, sweeps } => {
                plan.breadth = Breadth::Path { from, to };
                plan.sweeping = Sweeping::UntilSettled(sweeps);
                plan.engine.run = Run::Audit;
                let mut judging = self.judging_of_few_links();
                // Only the worst few congested links are findings, and others must not crowd out the path's own.
                judging.thresholds.congestion_listed = judging.thresholds.congestion_listed.saturating_mul(10);
                plan.judging = Some(judging);
            }
            Purpose::Snapshot { sweeps } => {
                plan.breadth = Breadth::ScopeAndBetween;
                plan.sweeping = Sweeping::Sweeps(sweeps);
                plan.judging = Some(self.judging(Sources::default()));
            }
            Purpose::Ticket => {
                plan.sweeping = Sweeping::UntilSettled(2);
                plan.engine.run = Run::Audit;
                plan.judging = Some(self.judging(self.earlier_looks()));
            }
            Purpose::Cables => {
                plan.sweeping = Sweeping::UntilSettled(1);
                plan.engine.registers = Registers::Everything;
                plan.judging = Some(self.judging(self.earlier_looks()));
            }
            Purpose::VerifyLink { planned, .. } | Purpose::VerifyScope { planned } => {
                plan.engine.interval = self.interval.unwrap_or(VERIFY_INTERVAL).min(planned);
                if matches!(purpose, Purpose::VerifyScope { .. }) {
                    plan.engine.run = Run::Audit;
                }
                plan.judging = Some(self.judging_of_few_links());
            }
            Purpose::Reset { .. } => {
                plan.engine.interval = BRISK_INTERVAL;
                plan.judging = Some(self.judging_of_few_links());
            }
            Purpose::Doctor(diagnostics) => {
                plan.read_only = true;
                plan.engine.interval = BRISK_INTERVAL;
                plan.engine.run = Run::Audit;
                plan.diagnostics = diagnostics;
                plan.judging = Some(self.judging(Sources::default()));
            }
            Purpose::Errors(ErrorsPass { run, reads_early, path_records, switches_only, defaults }) => {
                plan.engine = engine::Settings { run, reads_early, path_records, switches_only, ..plan.engine };
                plan.engine.timeout = self.timeout.or(defaults.timeout).unwrap_or(plan.engine.timeout);
                plan.port.adapter = plan.port.adapter.or(defaults.adapter);
                plan.port.port = plan.port.port.or(defaults.port);
                plan.site.m_key = self.m_key.or(defaults.m_key);
                plan.site.sa_key = defaults.sa_key;
            }
            Purpose::Discover | Purpose::Repaired { .. } => {
                plan.sweeping = Sweeping::Sweeps(0);
                // The earlier look has the nodes that are lost and the links that are down.
                plan.judging = Some(Judging { mutes: None, remembers: false, ..self.judging(self.earlier_looks()) });
            }
        }
        plan
    }

    /// What the flags and the config say, whatever the purpose.
    fn common_plan(&self) -> RunPlan {
        let environment = &self.environment;
        let console = environment.console.clone();
        let warnings = Warnings::echoed_by(move |warning| console.warn(warning));
        let engine = engine::Settings {
            interval: self.interval.unwrap_or(self.engine.interval),
            timeout: self.timeout.unwrap_or(self.engine.timeout),
            ..self.engine.clone()
        };
        let site = SiteFiles {
            node_name_map: self.node_name_map.clone(),
            m_key: self.m_key,
            sa_key: None,
            sm_cache: environment.sm_cache_folder.clone(),
        };
        let pager =
            |command: &String| PagerPlan { command: command.clone(), render: hook::line, folder: self.kept("paged") };
        RunPlan {
            clock: environment.clock.restarted(),
            machine: environment.machine.clone(),
            fabric: self.fabric.clone(),
            port: self.port.clone(),
            engine,
            site,
            read_only: self.read_only,
            notices: self.notices && self.usage.takes("no_notices"),
            breadth: Breadth::Scope,
            starts_from_memory: !environment.always_discovers,
            nodes: self.nodes.clone(),
            host_rule: self.host_rule.clone(),
            sweeping: Sweeping::Continuous(environment.stop_after),
            judging: None,
            cabling: if self.named_plans.is_empty() { &self.usual_plans } else { &self.named_plans }.clone(),
            sm_log: self.sm_log.clone(),
            trace: self.trace.clone(),
            follows_adapters: self.recording.is_some(),
            recording: self.recording.clone(),
            pager: self.on_finding.as_ref().map(pager),
            state_folder: environment.state_folder.clone(),
            reception_folder: self.kept("vendor"),
            diagnostics: self.diagnostics.clone(),
            jobs: self.job_watch(warnings.clone()),
            warnings,
        }
    }

    fn judging(&self, earlier_looks: Sources) -> Judging {
        Judging {
            thresholds: self.thresholds.clone(),
            mutes: self.mute_files(),
            are_mutes_named: self.mutes.is_some(),
            baseline: self.baseline.clone(),
            earlier_looks,
            remembers: true,
            tells_unreported: false,
        }
    }

    /// For a look at a few links, which says nothing of all the others.
    fn judging_of_few_links(&self) -> Judging {
        self.judging(Sources { of_few_links: true, ..self.earlier_looks() })
    }

    /// A folder for what outlasts this run. A simulated fabric leaves nothing behind.
    fn kept(&self, name: &str) -> Option<PathBuf> {
        if !self.fabric.is_real() || self.no_memory {
            return None;
        }
        Some(self.environment.state_folder.as_ref()?.join(name))
    }

    /// Each host has a folder of its own, since many may share a home; and so has each choice of its ports.
    pub(super) fn earlier_looks_of_own_host(&self) -> Sources {
        let Some(folder) = self.kept("local") else { return Sources::default() };
        let host = Some(self.environment.machine.name.to_string());
        let parts = [host, self.port.adapter.clone(), self.port.port.map(|port| port.to_string())];
        let name = parts.into_iter().flatten().collect::<Vec<_>>().join("-").replace('/', "-");
        Sources { folder: Some(folder.join(name)), of_own_host: true, names_rises: true, ..Sources::default() }
    }
}
