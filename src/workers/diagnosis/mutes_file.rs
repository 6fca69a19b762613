//! Reads and writes the mutes and repairs in the background, so that a slow disk or a held lock delays nothing else.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;

use crate::{
    background::Worker,
    fabric::FindingId,
    formats::FileError,
    store::mutes::{Change, Marks, MuteFiles},
    transport::Clock,
    workers::{Replies, Warnings},
};

/// How soon another instance's change shows.
const REREAD: Duration = Duration::from_secs(1);

pub struct MutesFile {
    follower: Worker<Follower>,
    marks: watch::Receiver<Marks>,
}

struct Follower {
    files: MuteFiles,
    marks: watch::Sender<Marks>,
    was_readable: bool,
    warnings: Warnings,
}

impl MutesFile {
    pub fn open(files: MuteFiles, clock: &Clock, warnings: Warnings) -> Result<Self, FileError> {
        let (current, marks) = watch::channel(files.read()?);
        let follower = Follower { files, marks: current, was_readable: true, warnings };
        Ok(Self { follower: Worker::with_chore(follower, clock, Follower::follow), marks })
    }

    pub fn has_news(&self) -> bool {
        self.marks.has_changed().unwrap_or(false)
    }

    /// Gives the marks if they have changed since they were last taken.
    pub fn take_news(&mut self) -> Option<Marks> {
        self.follower.keep_up();
        if self.has_news() { Some(self.take_marks()) } else { None }
    }

    pub fn take_marks(&mut self) -> Marks {
        self.marks.borrow_and_update().clone()
    }

    /// Lifts a mute with no user to reply to.
    pub fn unmute(&mut self, id: FindingId, now: Timestamp) {
        self.follower.run(move |follower| {
            if let Err(error) = follower.files.change(&Change::Unmute(id), now) {
                follower.warnings.warn(format!("The mute of a repaired link is lifted in this run only: {error}"));
            }
        });
    }

    /// The reply comes once the change is saved.
    pub fn change(&mut self, change: Change, now: Timestamp, replies: Replies) {
        self.follower.run(move |follower| {
            replies.send(match follower.files.change(&change, now).and_then(|()| follower.reread()) {
                Ok(()) => Ok(change.outcome()),
                Err(error) => Err(format!("The mutes and repairs were not changed: {error}")),
            })
        });
    }
}

impl Follower {
    fn follow(&mut self) -> Duration {
        let outcome = self.reread();
        if self.was_readable
            && let Err(error) = &outcome
        {
            self.warnings.warn(format!("The mutes stay as they were last read: {error}"));
        }
        self.was_readable = outcome.is_ok();
        REREAD
    }

    fn reread(&self) -> Result<(), FileError> {
        let marks = self.files.read()?;
        if *self.marks.borrow() != marks {
            self.marks.send_replace(marks);
        }
        Ok(())
    }
}
