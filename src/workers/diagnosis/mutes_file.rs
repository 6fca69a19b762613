//! The thread that reads and writes the mutes and repairs, so that a slow disk or a held lock delays nothing else.

use std::{
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    time::Duration,
};

use jiff::Timestamp;
use tokio::sync::watch;

use crate::{
    formats::FileError,
    store::mutes::{Change, Marks, MuteFiles},
    workers::Replies,
};

/// How soon another instance's change shows.
const REREAD: Duration = Duration::from_secs(1);
/// How long quitting waits for a change that is still being saved.
const LAST_CHANGE: Duration = Duration::from_secs(5);

enum Job {
    Change(Change, Timestamp, Replies),
    /// It closes the channel once the changes before it are saved.
    End(Sender<()>),
}

pub struct MutesFile {
    jobs: Sender<Job>,
    has_changed_any: bool,
    pub marks: watch::Receiver<Marks>,
    /// Why the file could not be read again.
    pub troubles: Receiver<String>,
}

impl MutesFile {
    pub fn open(files: MuteFiles) -> Result<Self, FileError> {
        let (current, marks) = watch::channel(files.read()?);
        let (jobs, inbox) = mpsc::channel();
        let (report, troubles) = mpsc::channel();
        std::thread::spawn(move || follow(&files, &inbox, &current, &report));
        Ok(Self { jobs, has_changed_any: false, marks, troubles })
    }

    /// The reply comes once it is saved.
    pub fn change(&mut self, change: Change, now: Timestamp, replies: &Replies) {
        self.has_changed_any = true;
        _ = self.jobs.send(Job::Change(change, now, replies.clone()));
    }
}

impl Drop for MutesFile {
    fn drop(&mut self) {
        let (alive, ended) = mpsc::channel();
        if self.has_changed_any && self.jobs.send(Job::End(alive)).is_ok() {
            _ = ended.recv_timeout(LAST_CHANGE);
        }
    }
}

fn follow(files: &MuteFiles, inbox: &Receiver<Job>, current: &watch::Sender<Marks>, report: &Sender<String>) {
    let reread = || {
        let marks = files.read()?;
        if *current.borrow() != marks {
            current.send_replace(marks);
        }
        Ok::<(), FileError>(())
    };
    let mut was_readable = true;
    loop {
        match inbox.recv_timeout(REREAD) {
            Ok(Job::Change(change, now, replies)) => {
                replies.send(match files.change(&change, now).and_then(|()| reread()) {
                    Ok(()) => Ok(change.outcome()),
                    Err(error) => Err(format!("The mutes and repairs were not changed: {error}")),
                })
            }
            Err(RecvTimeoutError::Timeout) => {
                let outcome = reread();
                if was_readable && let Err(error) = &outcome {
                    _ = report.send(format!("The mutes stay as they were last read: {error}"));
                }
                was_readable = outcome.is_ok();
            }
            Ok(Job::End(_alive)) => return,
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
