//! The one rig: a simulated cluster in virtual time, looked at through the program's own entry. The program takes the
//! cluster for a real fabric, so it keeps its memory, and each run starts where the last one left the clock.
#![allow(dead_code)]

mod cluster;
mod ran;
mod watching;

use std::{
    ffi::OsString,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

pub use cluster::{WAITS, clock, cluster, steps};
use fabrictop::{
    cli::{self, Console, Environment},
    fabric::Topology,
    host::Machine,
    sim::{Control, Simulator},
    transport::Clock,
    units::parse_duration,
    workers::{self, Collector, Fabric},
};
pub use ran::Ran;
use tempfile::TempDir;
pub use watching::{Watching, brief};

/// The user whose state folder is the service's.
pub const SERVICE: &str = "service";

pub struct Rig {
    pub control: Control,
    pub clock: Clock,
    /// The host that we look from. Its root is an empty folder, so no file of the real host is read.
    pub machine: Machine,
    /// Each user has a home, and so a memory, of their own.
    pub user: String,
    pub fabric: Fabric,
    pub always_discovers: bool,
    root: TempDir,
}

impl Rig {
    /// On [`cluster`].
    pub fn new() -> Self {
        Self::on(&cluster())
    }

    pub fn on(topology: &Topology) -> Self {
        let clock = clock();
        Self::of(Simulator::new(topology, clock.clone()).control(), clock)
    }

    pub fn of(control: Control, clock: Clock) -> Self {
        let root = TempDir::new().unwrap();
        let machine = Machine { name: "login01".into(), booted: None, boot_id: None, root: root.path().into() };
        let world = control.clone();
        let fabric = Fabric::Given(vec![Arc::new(move || Box::new(Simulator::of(world.clone())))]);
        Self { control, clock, machine, user: "ops".into(), fabric, always_discovers: false, root }
    }

    /// Faults as a scenario file gives them, at once.
    #[track_caller]
    pub fn inject(&self, faults: &str) {
        for step in steps(faults) {
            self.control.inject(step.fault).unwrap();
        }
    }

    /// The same, each at its time from now on.
    pub fn play(&self, faults: &str) {
        self.control.play(steps(faults));
    }

    /// Lets a time such as `10m` pass in which nobody looks.
    pub fn wait(&self, time: &str) {
        self.clock.sleep(parse_duration(time).unwrap());
    }

    /// Runs a command line, such as `check --nodes 'gpu[01-02]'`. A word `@NAME` stands for [`Self::file`].
    pub fn run(&self, line: &str) -> Ran {
        self.run_until(line, None)
    }

    /// Runs `watch` or `serve` for a time.
    pub fn run_for(&self, time: &str, line: &str) -> Ran {
        self.run_until(line, Some(parse_duration(time).unwrap()))
    }

    /// Starts what the dashboard would start with these flags, or `watch` if they name it, for a test that looks at it while it runs.
    pub fn dashboard(&self, flags: &str) -> Collector {
        let console = Console::new(Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Vec::new())));
        let plan = cli::lasting_plan(&self.arguments(flags), self.environment(console)).unwrap();
        workers::start(&plan).unwrap()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.file(name).parent().unwrap()).unwrap();
        fs::write(self.file(name), content).unwrap();
    }

    /// The config file of every user.
    pub fn configure(&self, toml: &str) {
        self.write("config/config.toml", toml);
    }

    /// `@service/fabric.rec` is therefore a recording of the service.
    pub fn state_folder(&self) -> PathBuf {
        self.file(&self.user)
    }

    fn run_until(&self, line: &str, stop_after: Option<Duration>) -> Ran {
        let [stdout, stderr] = [(); 2].map(|()| Arc::new(Mutex::new(Vec::new())));
        let environment = Environment { stop_after, ..self.environment(Console::new(stdout.clone(), stderr.clone())) };
        let status = cli::run(&self.arguments(line), environment) as u8;
        assert_eq!(self.control.refused(), []);
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes.lock().unwrap().clone()).unwrap());
        Ran { line: line.into(), status, stdout, stderr }
    }

    fn arguments(&self, line: &str) -> Vec<OsString> {
        let mut arguments = vec![OsString::from("fabrictop")];
        // Every second piece lies between quotes, and is one word.
        for (piece, is_quoted) in line.split('\'').zip([false, true].into_iter().cycle()) {
            let words = if is_quoted { vec![piece] } else { piece.split_whitespace().collect() };
            for word in words {
                arguments.push(word.strip_prefix('@').map_or(word.into(), |name| self.file(name).into()));
            }
        }
        arguments
    }

    fn environment(&self, console: Console) -> Environment {
        fs::create_dir_all(self.file(SERVICE)).unwrap();
        Environment {
            console,
            clock: self.clock.clone(),
            machine: self.machine.clone(),
            fabric: self.fabric.clone(),
            config_folder: Some(self.file("config")),
            state_folder: Some(self.state_folder()),
            service_folder: self.file(SERVICE),
            sm_cache_folder: self.file("opensm"),
            stop_after: None,
            always_discovers: self.always_discovers,
        }
    }
}
