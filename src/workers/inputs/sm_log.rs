//! Follows OpenSM's log from a thread of its own, since it may lie on a slow file system.

use std::{
    path::Path,
    sync::{
        Arc, Weak,
        mpsc::{self, Receiver, SyncSender},
    },
    time::Duration,
};

use jiff::{Timestamp, ZonedDateTime};

use super::follow::Follower;
use crate::{
    engine::{Channel, Engine},
    fabric::{Event, EventKind, Severity, Subject},
    formats::{
        FileError,
        sm_log::{Entry, Logged, Parser, Stage},
    },
};

const PAUSE: Duration = Duration::from_millis(100);
/// More than a storm brings between two publications. When it is full the reader waits, and nothing is lost.
const BACKLOG: usize = 16_384;

pub struct SmLog {
    entries: Receiver<Result<Entry, String>>,
    /// The thread ends when this is dropped.
    _alive: Arc<()>,
}

impl SmLog {
    pub fn follow(path: &Path) -> Result<Self, FileError> {
        let follower = Follower::from_end(path).map_err(|cause| FileError::unreadable(path, cause))?;
        let (sender, entries) = mpsc::sync_channel(BACKLOG);
        let alive = Arc::new(());
        let wanted = Arc::downgrade(&alive);
        std::thread::spawn(move || read(follower, &sender, &wanted));
        Ok(Self { entries, _alive: alive })
    }

    pub fn drain_into(&mut self, engine: &mut Engine, events: &mut Vec<Event>) {
        for entry in self.entries.try_iter().take(BACKLOG) {
            match entry {
                Ok(Entry { time, what: Logged::Notice { notice, stage } }) => {
                    let channel = if stage == Stage::Received { Channel::ReceivedLine } else { Channel::ReportingLine };
                    engine.handle_logged_notice(notice, channel, time);
                }
                Ok(Entry { what: Logged::Errors { guid, name, port, counter, delta }, .. })
                    if counter.log_code().is_some() =>
                {
                    engine.handle_logged_errors(Subject { guid, name, port: Some(port) }, counter, delta);
                }
                // We see clears, waits and the SM's states for ourselves.
                Ok(_) => {}
                Err(text) => {
                    events.push(Event::new(Timestamp::now(), Severity::Warning, EventKind::Monitor, None, text))
                }
            }
        }
    }
}

fn read(mut follower: Follower, sender: &SyncSender<Result<Entry, String>>, wanted: &Weak<()>) {
    let mut parser = Parser::default();
    let (mut failing, mut has_skipped) = (false, false);
    let path = follower.path().display().to_string();
    let send = |entry: Option<Entry>| drop(entry.map(|entry| sender.send(Ok(entry))));
    let report = |trouble: String| drop(sender.send(Err(trouble)));
    while wanted.strong_count() > 0 {
        let (now, mut any) = (ZonedDateTime::now(), false);
        let outcome = follower.lines(|line| {
            any = true;
            match line {
                Ok(line) => send(parser.line(line, &now)),
                Err(_) if has_skipped => {}
                Err(fault) => {
                    has_skipped = true;
                    report(format!("In {path} {fault}; such lines are skipped"));
                }
            }
        });
        if !failing && let Err(error) = &outcome {
            report(format!("Cannot read {path}: {error}"));
        }
        failing = outcome.is_err();
        if !any {
            send(parser.flush());
        }
        if failing || !follower.is_behind() {
            std::thread::sleep(PAUSE);
        }
    }
}
