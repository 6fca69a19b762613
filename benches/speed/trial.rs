//! Measurements that need a process of their own: to load ibsim's shim, or to have a peak of memory that is theirs.

use std::{env, process::Command};

use anyhow::{Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use serde::{Deserialize, Serialize};

use crate::{commands, figures::Figures, ibsim, keys, scale};

const VARIABLE: &str = "FABRICTOP_TRIAL";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Trial {
    Command,
    IbsimSweeps,
    Sweeps { hosts: usize },
    Snapshot { hosts: usize },
    Scrape { hosts: usize },
    Keys,
    JobKeys,
}

/// The trial that this process was started for.
pub fn assigned() -> Result<Option<Trial>> {
    Ok(env::var(VARIABLE).ok().map(|text| serde_json::from_str(&text)).transpose()?)
}

impl Trial {
    pub fn run(self) -> Result<Figures> {
        self.run_as(Command::new(env::current_exe()?))
    }

    /// `command` must start this benchmark.
    pub fn run_as(self, mut command: Command) -> Result<Figures> {
        let output = command.env(VARIABLE, serde_json::to_string(&self)?).output()?;
        ensure!(output.status.success(), "{self:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    pub fn perform(self) -> Result<()> {
        let figures = match self {
            Self::Command => commands::run_one(),
            Self::IbsimSweeps => ibsim::sweeps(),
            Self::Sweeps { hosts } => scale::sweeps(hosts),
            Self::Snapshot { hosts } => scale::snapshot(hosts),
            Self::Scrape { hosts } => scale::scrape(hosts),
            Self::Keys => keys::press(),
            Self::JobKeys => keys::press_among_jobs(),
        }?;
        println!("{}", serde_json::to_string(&figures)?);
        Ok(())
    }
}

/// The most that this process has had resident. `getrusage` would count what its parent held before `exec`.
pub fn peak_mib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(kib.unwrap_or_default().trim().parse::<f64>()? / 1024.0)
}

/// The same, of the largest child that has ended.
pub fn peak_mib_of_child() -> Result<f64> {
    Ok(getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() as f64 / 1024.0)
}
