//! One simulated cluster, looked at by one run after another, in virtual time.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use fabrictop::{
    fabric::Event,
    health::{Incident, Snapshot},
    sim::{Control, Simulator},
    store::recording::DEFAULT_LIMIT,
    transport::Clock,
    workers::{
        Collector, Setup,
        memory::{self, Memory, Sources},
        outputs::recorder::Recorder,
    },
};
use tempfile::TempDir;

use crate::findings::rig::{brief, clock, cluster, steps};

pub const BURST: &str = r#"{ fault = "add", port = "leaf2/3", counter = "SymbolErrorCounter", amount = 60000 }"#;
pub const BAD_LINK: &str = "critical bad-link leaf2/3 gpu03 mlx5_1/1";
pub const NONE: [&str; 0] = [];

pub struct Site {
    pub control: Control,
    pub clock: Clock,
    home: TempDir,
}

impl Site {
    pub fn new() -> Self {
        let clock = clock();
        let control = Simulator::new(&cluster(), clock.clone()).control();
        Self { control, clock, home: tempfile::tempdir().unwrap() }
    }

    pub fn folder(&self) -> PathBuf {
        self.home.path().join("memory")
    }

    pub fn recording(&self) -> PathBuf {
        self.home.path().join("fabric.rec")
    }

    /// As for a plain `check`.
    pub fn sources(&self) -> Sources {
        Sources { folder: Some(self.folder()), service_folder: Some(self.home.path().into()), ..Sources::default() }
    }

    /// Faults as a scenario file gives them, and then time in which nobody looks.
    pub fn unwatched(&self, faults: &str, time: &str) {
        steps(faults).into_iter().for_each(|step| self.control.inject(step.fault).unwrap());
        self.clock.sleep(humantime::parse_duration(time).unwrap());
    }

    pub fn start(&self, sources: Sources, setup: Setup) -> Collector {
        let memory = Some(Memory::open(sources, &self.clock).unwrap());
        // Simulated fabrics are told apart more strictly than real ones.
        let setup = Setup { memory, simulated: false, notices: false, ..setup };
        Collector::new(Box::new(Simulator::of(self.control.clone())), self.clock.clone(), setup)
    }

    pub fn start_recorder(&self) -> Collector {
        let recorder = Recorder::start(&self.recording(), DEFAULT_LIMIT, &self.clock, Default::default()).unwrap();
        let sources = Sources { own_recording: Some(self.recording()), ..Sources::default() };
        let mut collector = self.start(sources, Setup::default());
        collector.attach(Box::new(recorder));
        collector
    }

    /// Two sweeps, as `check` makes, and the run's warning.
    pub fn check_with(&self, setup: Setup) -> (Arc<Snapshot>, Option<String>) {
        let mut collector = self.start(self.sources(), setup);
        collector.discover().unwrap();
        (0..2).for_each(|_| _ = collector.sweep().unwrap());
        let events = collector.take_events().into_iter().filter(Event::is_monitor_warning);
        let mut warnings: Vec<_> = events.map(|event| event.text.to_string()).chain(collector.remember()).collect();
        assert!(warnings.len() <= 1, "{warnings:?}");
        (collector.snapshot(), warnings.pop())
    }

    #[track_caller]
    pub fn check(&self) -> Arc<Snapshot> {
        let (snapshot, warning) = self.check_with(Setup::default());
        assert_eq!(warning, None);
        snapshot
    }

    pub fn incidents(&self) -> Vec<Incident> {
        memory::history(&self.sources()).unwrap().incidents
    }
}

pub fn run(collector: &mut Collector, seconds: u64) -> Arc<Snapshot> {
    collector.run_for(Duration::from_secs(seconds)).unwrap();
    collector.snapshot()
}

/// Those that set a status.
pub fn findings(snapshot: &Snapshot) -> Vec<String> {
    let all = snapshot.findings.iter().map(|finding| brief(finding, &snapshot.topology));
    all.filter(|finding| !finding.starts_with("info")).collect()
}

pub fn only_file(folder: &Path) -> PathBuf {
    let files: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files[0].clone()
}
