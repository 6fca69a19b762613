//! The world outside the program. `main` passes the real one, and a test passes one of its own.

use std::{env, path::PathBuf, time::Duration};

use directories::ProjectDirs;

use super::Console;
use crate::{host::Machine, transport::Clock, workers::Fabric};

const SERVICE_FOLDER: &str = "/var/lib/fabrictop";
const SM_CACHE_FOLDER: &str = "/var/cache/opensm";

#[derive(Clone)]
pub struct Environment {
    pub console: Console,
    pub clock: Clock,
    pub machine: Machine,
    /// What is looked at unless a flag names a simulated fabric.
    pub fabric: Fabric,
    pub config_folder: Option<PathBuf>,
    pub state_folder: Option<PathBuf>,
    /// The state folder of the service, whether or not one runs here.
    pub service_folder: PathBuf,
    /// Where OpenSM keeps its keys.
    pub sm_cache_folder: PathBuf,
    /// When a command that runs until it is stopped ends without a signal.
    pub stop_after: Option<Duration>,
    /// Has every run discover the whole fabric, as the standard for those that start from memory.
    pub always_discovers: bool,
}

impl Environment {
    pub fn of_process() -> Self {
        let folders = ProjectDirs::from("", "", "fabrictop");
        let folder = |variable, usual: &str| env::var_os(variable).map_or(usual.into(), PathBuf::from);
        Self {
            console: Console::standard(),
            clock: Clock::system(),
            machine: Machine::this(),
            fabric: Fabric::Umad,
            config_folder: folders.as_ref().map(|folders| folders.config_dir().into()),
            state_folder: folders.as_ref().and_then(|folders| folders.state_dir()).map(PathBuf::from),
            service_folder: folder("FABRICTOP_SERVICE_DIR", SERVICE_FOLDER),
            sm_cache_folder: folder("OSM_CACHE_DIR", SM_CACHE_FOLDER),
            stop_after: None,
            always_discovers: false,
        }
    }
}
