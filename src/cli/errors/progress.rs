//! One line on a terminal's standard error, for a pass that takes long.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use indicatif::ProgressBar;

use crate::{
    cli::Console,
    fabric::{Event, Phase},
    health::Snapshot,
    units::plural,
    workers::Output,
};

const QUIET: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Progress {
    line: ProgressBar,
    began: Instant,
}

impl Progress {
    pub fn new(console: &Console) -> Self {
        Self { line: console.progress_bar("{wide_msg}"), began: Instant::now() }
    }

    pub fn reading(&self, read: usize, all: usize) {
        self.show(|| format!("Reading counters: {read} of {}", plural(all, "port")));
    }

    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        self.line.suspend(work)
    }

    pub fn end(&self) {
        self.line.finish_and_clear();
    }

    fn show(&self, message: impl FnOnce() -> String) {
        if !self.line.is_hidden() && self.began.elapsed() >= QUIET {
            self.line.set_message(message());
        }
    }
}

impl Output for Progress {
    fn published(&mut self, snapshot: &Arc<Snapshot>, _: &[Event]) {
        if snapshot.phase == Phase::Discovering {
            self.show(|| format!("Discovering: {}", plural(snapshot.topology.node_count(), "node")));
        }
    }
}
