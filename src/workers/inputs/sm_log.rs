//! Follows OpenSM's log from a thread of its own, since it may lie on a slow file system.

use std::{
    collections::VecDeque,
    path::Path,
    sync::mpsc::{self, Receiver, SyncSender, TrySendError},
    time::Duration,
};

use jiff::tz::TimeZone;

use super::follow::Follower;
use crate::{
    background::Worker,
    engine::{Channel, Engine},
    fabric::Subject,
    formats::{
        FileError,
        sm_log::{Entry, Logged, Parser, Stage},
    },
    transport::Clock,
    workers::{EngineInput, Warnings},
};

const PAUSE: Duration = Duration::from_millis(100);
/// More entries than a storm brings between two publications. When so many wait, the reader pauses and loses none.
const BACKLOG: usize = 16_384;

pub struct SmLog {
    entries: Receiver<Entry>,
    reader: Worker<LogReader>,
}

struct LogReader {
    follower: Follower,
    parser: Parser,
    unsent: VecDeque<Entry>,
    entries: SyncSender<Entry>,
    is_failing: bool,
    has_skipped: bool,
    clock: Clock,
    warnings: Warnings,
}

impl SmLog {
    /// Only what is written from now on is read.
    pub fn open(path: &Path) -> Result<Follower, FileError> {
        Follower::from_end(path).map_err(|cause| FileError::unreadable(path, cause))
    }

    pub fn follow(follower: Follower, clock: &Clock, warnings: Warnings) -> Self {
        let (sender, entries) = mpsc::sync_channel(BACKLOG);
        let reader = LogReader {
            follower,
            parser: Parser::default(),
            unsent: VecDeque::new(),
            entries: sender,
            is_failing: false,
            has_skipped: false,
            clock: clock.clone(),
            warnings,
        };
        Self { entries, reader: Worker::with_chore(reader, clock, LogReader::turn) }
    }
}

impl EngineInput for SmLog {
    fn drain_into(&mut self, engine: &mut Engine) {
        engine.expect_logged_notices();
        self.reader.keep_up();
        for Entry { time, what } in self.entries.try_iter().take(BACKLOG) {
            match what {
                Logged::Notice { notice, stage } => {
                    let channel = if stage == Stage::Received { Channel::ReceivedLine } else { Channel::ReportingLine };
                    engine.handle_logged_notice(notice, channel, time);
                }
                Logged::Errors { guid, name, port, counter, delta } if counter.log_code().is_some() => {
                    engine.handle_logged_errors(Subject { guid, name, port: Some(port) }, counter, delta);
                }
                // We see clears, waits and the SM's states for ourselves.
                _ => {}
            }
        }
    }
}

impl LogReader {
    fn turn(&mut self) -> Duration {
        if self.unsent.is_empty() {
            self.read();
        }
        while let Some(entry) = self.unsent.pop_front() {
            if let Err(TrySendError::Full(entry)) = self.entries.try_send(entry) {
                self.unsent.push_front(entry);
                return PAUSE;
            }
        }
        if self.follower.is_behind() && !self.is_failing { Duration::ZERO } else { PAUSE }
    }

    fn read(&mut self) {
        let path = self.follower.path().display().to_string();
        let now = self.clock.now().wall.to_zoned_datetime(TimeZone::system());
        let mut has_read = false;
        let outcome = self.follower.lines(|line| {
            has_read = true;
            match line {
                Ok(line) => self.unsent.extend(self.parser.line(line, &now)),
                Err(_) if self.has_skipped => {}
                Err(fault) => {
                    self.has_skipped = true;
                    self.warnings.warn(format!("In {path} {fault}; such lines are skipped"));
                }
            }
        });
        if !self.is_failing
            && let Err(error) = &outcome
        {
            self.warnings.warn(format!("Cannot read {path}: {error}"));
        }
        self.is_failing = outcome.is_err();
        if !has_read {
            self.unsent.extend(self.parser.flush());
        }
    }
}
