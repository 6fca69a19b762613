//! The `watch` command.

use std::{
    io,
    os::fd::AsFd,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    time::Duration,
};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::{Console, Failure, Outcome, Purpose, Settings, Status, options, signals};
use crate::{
    background,
    fabric::{Event, EventKind, Severity},
    health::Snapshot,
    report::events,
    workers::{self, Output},
};

/// Events that a slow reader may fall behind by; beyond it they are counted and dropped.
const BACKLOG: usize = 65_536;
/// On stopping, how long the backlog may take to print.
const LONGEST_FLUSH: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// One JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Debug, clap::Args)]
struct Filter {
    /// Print only events of at least this severity; a finding's closing is info
    #[arg(long, value_name = "SEVERITY", default_value = "info", value_parser = options::severity())]
    min_severity: Severity,
    /// Print only these kinds of event; those about findings are finding,changed
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = Vec::from_iter(EventKind::names()))]
    kinds: Vec<String>,
}

impl Filter {
    fn admits(&self, event: &Event) -> bool {
        let is_of_kind = self.kinds.is_empty() || self.kinds.iter().any(|kind| kind == event.kind.name());
        is_of_kind && event.severity >= self.min_severity
    }
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let plan = settings.plan(Purpose::Watch);
    let mut collector = workers::start(&plan)?;
    collector.select_between_hosts(&plan);
    let runtime = signals::runtime()?;
    let stop = signals::stop_signal(&runtime, console)?;
    let (sender, backlog) = mpsc::sync_channel(BACKLOG);
    collector.add_output(Box::new(Forwarder { filter: args.filter, sender, dropped: 0 }));
    let (running, _) = workers::spawn(collector, plan.sweeping);

    // A thread that is never joined, since a reader that has stopped would hold it for ever.
    let (done, mut printed) = tokio::sync::oneshot::channel();
    let output = console.clone();
    background::spawn("events", move || _ = done.send(print_events(&backlog, args.json, &output)));
    let early = runtime.block_on(async {
        tokio::select! {
            () = stop => None,
            outcome = &mut printed => outcome.ok(),
        }
    });
    let stopped = running.stop();
    let outcome =
        early.or_else(|| runtime.block_on(async { tokio::time::timeout(LONGEST_FLUSH, printed).await.ok()?.ok() }));
    stopped?;
    match outcome {
        Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::refused(format_args!("cannot write to standard output: {error}")))
        }
        _ => Ok(Status::Done),
    }
}

struct Forwarder {
    filter: Filter,
    sender: SyncSender<Event>,
    dropped: u64,
}

impl Output for Forwarder {
    fn published(&mut self, snapshot: &Arc<Snapshot>, events: &[Event]) {
        if self.dropped > 0 {
            let text = "Events were dropped because the reader fell behind";
            let note = Event::new(snapshot.taken.wall, Severity::Warning, EventKind::Monitor, None, text);
            if self.sender.try_send(Event { count: self.dropped, ..note }).is_ok() {
                self.dropped = 0;
            }
        }
        let wanted = events.iter().filter(|event| self.filter.admits(event));
        let unsent = wanted.filter(|&event| self.sender.try_send(event.clone()).is_err());
        self.dropped += unsent.map(|event| event.count).sum::<u64>();
    }
}

/// Ends when the collector has, or the reader.
fn print_events(backlog: &Receiver<Event>, json: bool, console: &Console) -> io::Result<()> {
    loop {
        match backlog.recv_timeout(Duration::from_millis(250)) {
            Ok(event) if json => console.write(|mut out| events::write_json(&mut out, &event))?,
            Ok(event) => console.write(|mut out| events::write_text(&mut out, &event))?,
            // On a quiet fabric no write would ever tell us.
            Err(RecvTimeoutError::Timeout) if console.is_standard() && reader_has_gone() => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

fn reader_has_gone() -> bool {
    poll(&mut [PollFd::new(io::stdout().as_fd(), PollFlags::empty())], PollTimeout::ZERO).is_ok_and(|ready| ready > 0)
}
