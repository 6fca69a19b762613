//! This host, as its kernel describes it, and the programs that we run on it.

pub mod adapters;
pub mod command;
pub mod pcie;
pub mod scheduler;

use std::{fs, path::PathBuf, time::Duration};

use jiff::Timestamp;
use nix::time::{ClockId, clock_gettime};

use crate::fabric::{Boot, Text};

const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

/// The machine that we run on.
#[derive(Clone, Debug)]
pub struct Machine {
    /// Without its domain.
    pub name: Text,
    pub booted: Option<Timestamp>,
    /// Differs after each start of the kernel.
    pub boot_id: Option<Text>,
    /// The folder that holds `sys`, `dev` and `etc`.
    pub root: PathBuf,
}

impl Machine {
    pub fn this() -> Self {
        let full_name = nix::unistd::gethostname().unwrap_or_default();
        let full_name = full_name.to_string_lossy();
        let name = full_name.split(['.', ' ']).find(|part| !part.is_empty()).unwrap_or("localhost");
        let boot_id = fs::read_to_string(BOOT_ID).ok().map(|id| id.trim().into());
        Self { name: name.into(), booted: boot_time(), boot_id, root: "/".into() }
    }

    pub fn boot(&self) -> Option<Boot> {
        Some(Boot { id: self.boot_id.clone()?, time: self.booted? })
    }

    /// Where a file such as `/etc/rdma/ib-node-name-map` is on this machine.
    pub fn file(&self, absolute: &str) -> PathBuf {
        self.root.join(absolute.trim_start_matches('/'))
    }
}

fn boot_time() -> Option<Timestamp> {
    let uptime = Duration::from(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?);
    Timestamp::now().checked_sub(uptime).ok()
}
