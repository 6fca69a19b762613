//! From a key to its frame's bytes, and the dashboard's memory, while sweeps run back to back on another thread.

use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fabrictop::{
    fabric::{
        History, Text,
        jobs::{JobRun, Listing},
    },
    host::scheduler::Scheduler,
    transport::Clock,
    ui::{App, Effect, Options, Prepared, keys},
    workers::{self, Collector, JobWatch, Source, Sweeping, Warnings},
};
use ratatui::{Terminal, TerminalOptions, Viewport, backend::CrosstermBackend, layout::Rect};

use crate::{
    figures::{Figures, Target, quantile},
    simulated::{HOSTS, troubled_tree},
    trial::{Trial, peak_mib},
};

const SCREEN: Rect = Rect::new(0, 0, 160, 50);
/// From one frame to the next key, as when a key is held down.
const PAUSE: Duration = Duration::from_millis(25);
const MOVING: &str = "moving";
const SORTING: &str = "sorting, filtering or changing pane";
const MOVES: (&str, &str) = (MOVING, "j j j PgDn PgDn k PgUp G k k PgUp g j j j k");
const SORTS: (&str, &str) = (SORTING, "> r > r < <");
const FILTERS: (&str, &str) = (SORTING, "/ l e a f 1 Enter Esc");
/// Through every pane that grows with the fabric, Errors with its clean ports too, and back to the start.
#[rustfmt::skip]
const TOUR: &[(&str, &str)] = &[
    (SORTING, "1"), MOVES, FILTERS,
    (SORTING, "2 a"), MOVES, SORTS, FILTERS, (SORTING, "a"),
    (SORTING, "3"), MOVES, SORTS, FILTERS, (MOVING, "Enter o o Esc"),
    (SORTING, "4"), MOVES, FILTERS,
    (SORTING, "5"), MOVES, (MOVING, "Enter l j Enter Esc Esc"), FILTERS,
    (SORTING, "v"), MOVES, (SORTING, "v"), MOVES, FILTERS, (SORTING, "v"), MOVES,
    (SORTING, "v"), MOVES, SORTS, FILTERS, (SORTING, "v"),
];

/// A fat tree of this many hosts has about 32,000 ports.
const HOSTS_OF_JOBS: usize = 5_376;
const JOBS: usize = 1_000;

/// Through the view by job, into one job's scope, and back to the start.
#[rustfmt::skip]
const JOBS_TOUR: &[(&str, &str)] = &[
    (SORTING, "3 v v"), MOVES, SORTS, MOVES, FILTERS, (SORTING, "Enter 3 n Enter v"),
];

pub fn report(rounds: u32) -> Result<()> {
    println!("fat-tree:{HOSTS} at {}x{}, until the history is full", SCREEN.width, SCREEN.height);
    report_trial(Trial::Keys, rounds)
}

pub fn report_jobs(rounds: u32) -> Result<()> {
    println!("{JOBS} jobs on fat-tree:{HOSTS_OF_JOBS} at {}x{}", SCREEN.width, SCREEN.height);
    report_trial(Trial::JobKeys, rounds)
}

fn report_trial(trial: Trial, rounds: u32) -> Result<()> {
    let mut all = Figures::default();
    for _ in 0..rounds {
        all.extend(trial.run()?);
    }
    for (kind, target) in [(MOVING, 16.0), (SORTING, 100.0)] {
        all.print(&format!("{kind}: keys"), Target::None);
        all.print(&format!("{kind}: median, ms"), Target::None);
        all.print(&format!("{kind}: 99th percentile, ms"), Target::AtMost(target));
    }
    all.print("peak resident, with the simulator, MiB", Target::AtMost(all.get("ports").median * 2.0 / 1024.0 + 20.0));
    Ok(())
}

pub fn press() -> Result<Figures> {
    take_tour(troubled_tree(HOSTS)?, TOUR)
}

pub fn press_among_jobs() -> Result<Figures> {
    let clock = Clock::system();
    let mut runs = Vec::new();
    for job in 0..JOBS {
        let [first, last] = [job * HOSTS_OF_JOBS / JOBS + 1, (job + 1) * HOSTS_OF_JOBS / JOBS];
        let (id, user) = (Text::from((4000 + job).to_string()), format!("team{}", job % 40).into());
        let (start, hosts) = (clock.now().wall, format!("host[{first:04}-{last:04}]").parse()?);
        runs.push(JobRun { number: id.clone(), id, user, state: None, start, end: None, hosts });
    }
    let jobs = JobWatch::new(Scheduler::Simulated(runs), &clock, Warnings::default());
    jobs.want_always();
    let mut collector = troubled_tree(HOSTS_OF_JOBS)?;
    collector.add_input(Box::new(jobs));
    collector.sweep()?;
    ensure!(matches!(collector.snapshot().jobs.listing, Listing::Known(_)), "the jobs are not listed");
    take_tour(collector, JOBS_TOUR)
}

fn take_tour(mut collector: Collector, tour: &[(&str, &str)]) -> Result<Figures> {
    collector.sweep()?;
    let (running, source) = workers::spawn(collector, Sweeping::Continuous(None));
    let mut dashboard = Dashboard::new(source)?;
    let mut times = Vec::new();
    while dashboard.source.snapshots.borrow().history.sweeps().len() < History::SWEEPS {
        for &(kind, names) in tour {
            for name in names.split(' ') {
                times.push((kind, dashboard.press(name)?.as_secs_f64() * 1000.0));
            }
        }
    }
    let mut figures = Figures::default();
    for kind in [MOVING, SORTING] {
        let times: Vec<_> = times.iter().filter(|&&(of, _)| of == kind).map(|&(_, time)| time).collect();
        figures.add(&format!("{kind}: keys"), times.len() as f64);
        figures.add(&format!("{kind}: median, ms"), quantile(&times, 0.5));
        figures.add(&format!("{kind}: 99th percentile, ms"), quantile(&times, 0.99));
    }
    figures.add("ports", dashboard.source.snapshots.borrow().topology.ports().count() as f64);
    figures.add("peak resident, with the simulator, MiB", peak_mib()?);
    running.stop()?;
    Ok(figures)
}

/// The loop of `ui::run`, with a clock for its keyboard.
struct Dashboard {
    app: App,
    source: Source,
    terminal: Terminal<CrosstermBackend<std::io::Sink>>,
    preparing: Option<mpsc::Receiver<Prepared>>,
}

impl Dashboard {
    fn new(mut source: Source) -> Result<Self> {
        let mut app = App::new(Options::default());
        app.show(source.snapshots.borrow_and_update().clone());
        let options = TerminalOptions { viewport: Viewport::Fixed(SCREEN) };
        let terminal = Terminal::with_options(CrosstermBackend::new(std::io::sink()), options)?;
        Ok(Self { app, source, terminal, preparing: None })
    }

    /// The time counts from when the key was due, so it includes any wait for a snapshot to be taken in and drawn.
    fn press(&mut self, name: &str) -> Result<Duration> {
        let (key, due) = (keys::parse(name).context("no such key")?, Instant::now() + PAUSE);
        while let Some(left) = due.checked_duration_since(Instant::now()) {
            self.follow_source(left)?;
        }
        for effect in self.app.key(key) {
            if let Effect::Request(request) = effect {
                self.source.requests.send(request)?;
            }
        }
        self.terminal.draw(|frame| self.app.draw(frame))?;
        Ok(due.elapsed())
    }

    fn follow_source(&mut self, at_most: Duration) -> Result<()> {
        if let Some(preparing) = &self.preparing {
            if let Ok(prepared) = preparing.recv_timeout(at_most) {
                self.preparing = None;
                self.app.accept(prepared);
                self.terminal.draw(|frame| self.app.draw(frame))?;
            }
        } else if self.source.snapshots.has_changed()? {
            let preparation = self.app.prepare(self.source.snapshots.borrow_and_update().clone());
            let (done, preparing) = mpsc::channel();
            thread::spawn(move || done.send(preparation.run()).is_ok());
            self.preparing = Some(preparing);
        } else {
            thread::sleep(at_most.min(Duration::from_millis(2)));
        }
        Ok(())
    }
}
