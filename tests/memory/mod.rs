//! Every look starts from what is known.
#![allow(clippy::unwrap_used)]

mod clocks;
mod files;
mod incidents;
mod lab;
mod looks;
mod losses;
mod observers;
mod stored;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::rig::{Rig, SERVICE};

const BURST: &str = r#"{ fault = "add", port = "leaf2/3", counter = "SymbolErrorCounter", amount = 60000 }"#;
const TRAFFIC: &str = r#"{ fault = "load", port = "leaf2/3", share = 0.5 }"#;
const KILL_LEAF: &str = r#"{ fault = "kill", node = "leaf3" }"#;
const REVIVE_LEAF: &str = r#"{ fault = "revive", node = "leaf3" }"#;
const KILL_HOST: &str = r#"{ fault = "kill", node = "cpu01" }"#;

/// A cluster that the user has checked once, and found healthy.
fn checked() -> Rig {
    let rig = Rig::new();
    rig.run("check").gives(0);
    rig
}

impl Rig {
    /// Faults, and then time in which nobody looks.
    fn unwatched(&self, faults: &str, time: &str) {
        self.inject(faults);
        self.wait(time);
    }

    /// Runs the service for a time. It knows nothing of any user's memory.
    fn record_for(&mut self, time: &str) {
        let user = std::mem::replace(&mut self.user, SERVICE.into());
        self.run_for(time, "watch --interval 10s --record @service/fabric.rec").gives(0);
        self.user = user;
    }

    fn incidents_of_kind(&self, kind: &str, flags: &str) -> Vec<Value> {
        let document = self.run(&format!("incidents --json {flags}")).gives(0).json();
        document["incidents"].as_array().unwrap().iter().filter(|incident| incident["kind"] == kind).cloned().collect()
    }

    fn worst_finding(&self) -> Value {
        self.run("check --json").json()["findings"][0].clone()
    }

    fn memory_folder(&self) -> PathBuf {
        self.state_folder().join("memory")
    }
}

fn only_file(folder: &Path) -> PathBuf {
    let files: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files[0].clone()
}
