//! An app, and the simulated fabric that it watches.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use fabrictop::{
    health::{Snapshot, path::Rails},
    host::scheduler::Scheduler,
    sim::{self, Control, Simulator, Step},
    transport::Clock,
    ui::{App, Colours, Effect, Options, Theme, keys},
    workers::{Collector, JobWatch, Request, Setup, Warnings},
};
use jiff::tz::TimeZone;
use ratatui::{Terminal, backend::TestBackend, buffer::Buffer};

pub const COLOUR: Theme = Theme { colours: Colours::Many, unicode: true };
pub const PLAIN: Theme = Theme { colours: Colours::None, unicode: false };

/// The demo in three sweeps running, once its story has been told.
pub static SWEEPS: LazyLock<[Arc<Snapshot>; 3]> = LazyLock::new(|| {
    let clock = clock();
    let jobs = JobWatch::new(Scheduler::Simulated(sim::demo_jobs(clock.now().wall)), &clock, Warnings::default());
    jobs.want_always();
    let mut collector = collector(sim::demo(clock.clone()), clock);
    collector.add_input(Box::new(jobs));
    [51, 2, 2].map(|seconds| {
        collector.run_for(Duration::from_secs(seconds)).unwrap();
        let rails = Rails::find(&collector.snapshot(), "gpu0003", "gpu0042").unwrap();
        collector.request(Request::Trace(rails.pairs));
        collector.snapshot()
    })
});
pub static DEMO: LazyLock<Arc<Snapshot>> = LazyLock::new(|| SWEEPS[2].clone());

fn clock() -> Clock {
    Clock::starting_at("2026-03-02T02:40:00Z".parse().unwrap())
}

fn collector(simulator: Simulator, clock: Clock) -> Collector {
    Collector::new(Box::new(simulator), clock, Setup { simulated: true, ..Setup::default() })
}

pub struct Stage {
    pub app: App,
    pub size: (u16, u16),
    /// Everything that keys have asked for.
    pub effects: Vec<Effect>,
    fabric: Option<(Collector, Control)>,
}

impl Stage {
    pub fn showing(snapshot: impl Into<Arc<Snapshot>>, theme: Theme) -> Self {
        let app = App::new(Options { theme, zone: TimeZone::UTC, ..Options::default() });
        let mut stage = Self { app, size: (80, 24), effects: Vec::new(), fabric: None };
        stage.show(snapshot.into());
        stage
    }

    pub fn demo(size: (u16, u16)) -> Self {
        Self { size, ..Self::showing(DEMO.clone(), COLOUR) }
    }

    /// Forty hosts on two leaves, some seconds after `faults` began.
    pub fn small(faults: &[&str]) -> Self {
        let clock = clock();
        let simulator = Simulator::new(&sim::fat_tree(40).unwrap(), clock.clone());
        let control = simulator.control();
        let fabric = Some((collector(simulator, clock), control));
        let mut stage = Self { fabric, ..Self::showing(Snapshot::default(), COLOUR) };
        stage.after(faults, 7);
        stage
    }

    /// Injects faults, written as in a scenario file, and lets time pass.
    pub fn after(&mut self, faults: &[&str], seconds: u64) -> &mut Self {
        let (collector, control) = self.fabric.as_mut().unwrap();
        for fault in faults {
            control.inject(toml::from_str::<Step>(&fault.replace(", ", "\n")).unwrap().fault).unwrap();
        }
        collector.run_for(Duration::from_secs(seconds)).unwrap();
        while let Some(reply) = collector.take_reply() {
            self.app.set_time(collector.snapshot().taken);
            self.app.reply(reply);
        }
        self.show(self.snapshot());
        self
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.fabric.as_ref().unwrap().0.snapshot()
    }

    pub fn control(&self) -> &Control {
        &self.fabric.as_ref().unwrap().1
    }

    pub fn show(&mut self, snapshot: Arc<Snapshot>) {
        self.app.set_time(snapshot.taken);
        self.app.show(snapshot);
    }

    /// Keys by their names, with a space between; any other word is typed.
    pub fn press(&mut self, words: &str) -> &mut Self {
        for word in words.split(' ') {
            let typed = || word.chars().map(|letter| keys::parse(&letter.to_string()).unwrap()).collect();
            for key in keys::parse(word).map_or_else(typed, |key| vec![key]) {
                self.buffer();
                let effects = self.app.key(key);
                for effect in &effects {
                    if let (Effect::Request(request), Some((collector, _))) = (effect, &mut self.fabric) {
                        collector.request(request.clone());
                    }
                }
                self.effects.extend(effects);
            }
        }
        self
    }

    /// Those that keys have made, but for those that say what is on screen.
    pub fn requests(&self) -> Vec<Request> {
        let request = |effect: &Effect| match effect {
            Effect::Request(request) if !matches!(request, Request::Focus(_) | Request::WatchJobs(_)) => {
                Some(request.clone())
            }
            _ => None,
        };
        self.effects.iter().filter_map(request).collect()
    }

    pub fn buffer(&mut self) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        terminal.draw(|frame| self.app.draw(frame)).unwrap().buffer.clone()
    }

    pub fn text(&mut self) -> String {
        let buffer = self.buffer();
        let row = |cells: &[ratatui::buffer::Cell]| {
            cells.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned()
        };
        buffer.content.chunks(self.size.0.max(1).into()).map(row).collect::<Vec<_>>().join("\n")
    }

    /// The first line that holds `words`, with one space between its cells.
    #[track_caller]
    pub fn line(&mut self, words: &str) -> String {
        let text = self.text();
        let mut lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        lines.find(|line| line.contains(words)).unwrap_or_else(|| panic!("no line has {words:?}:\n{text}"))
    }

    #[track_caller]
    pub fn shows(&mut self, words: &str) -> &mut Self {
        self.line(words);
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, words: &str) -> &mut Self {
        let text = self.text();
        assert!(!text.contains(words), "a line has {words:?}:\n{text}");
        self
    }
}
