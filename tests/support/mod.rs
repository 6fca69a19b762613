//! What the integration tests share. The benchmarks use a part of it.
#![allow(dead_code, unused_imports, clippy::unwrap_used)]

mod lab;
mod packet;
mod process;
mod pty;
mod relay;
mod tools;
mod wiring;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

pub use lab::{ERROR_COUNTERS, Lab};
pub use packet::Packet;
pub use process::{Finished, Process, run};
pub use pty::Pty;
pub use relay::{Fate, Relay};
pub use tools::{tool, tool_path, unpacked, with_unpacked_libraries};
pub use wiring::Wiring;

/// Long enough for a busy machine: only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// The binary, with a home folder of its own. Give it `--demo`, `--simulate` or a file, or use [`Lab::fabrictop`]:
/// no test may open a real adapter.
pub fn fabrictop() -> Command {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("homes").join(unique_name());
    let _ = fs::remove_dir_all(&home);
    fabrictop_in(&home)
}

/// The binary with `home` as its home, for a test that looks at `.config` or `.local/state` there.
pub fn fabrictop_in(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabrictop"));
    isolate(&mut command, home);
    command
}

fn isolate(command: &mut Command, home: &Path) {
    command.env("HOME", home).env("OSM_CACHE_DIR", home).env("TZ", "UTC").env("LC_ALL", "C.UTF-8");
    command.env("XDG_CONFIG_HOME", home.join(".config")).env("XDG_CACHE_HOME", home.join(".cache"));
    command.env("XDG_STATE_HOME", home.join(".local/state")).env("XDG_DATA_HOME", home.join(".local/share"));
    command.env("FABRICTOP_SERVICE_DIR", home.join("no-service"));
    command.env_remove("NO_COLOR").env_remove("COLORTERM").env_remove("TMUX");
}

fn unique_name() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!("{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// Asks until there is an answer, for at most [`PATIENCE`].
pub fn eventually<T>(probe: impl FnMut() -> Option<T>) -> Option<T> {
    within(PATIENCE, probe)
}

fn within<T>(patience: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match probe() {
            None if start.elapsed() < patience => thread::sleep((start.elapsed() / 8).min(Duration::from_millis(100))),
            answer => return answer,
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(eventually(|| condition().then_some(())).is_some(), "gave up waiting until {what}");
}

/// A file such as `topologies/small.topo` from the optional samples of other projects, which are not ours to ship.
pub fn shared_sample(name: &str) -> Option<PathBuf> {
    let beside_checkout = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/samples");
    let samples = env::var_os("FABRICTOP_SAMPLES").map_or_else(beside_checkout, PathBuf::from);
    samples.join(name).canonicalize().ok()
}
