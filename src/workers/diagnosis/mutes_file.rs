//! The thread that reads and writes the mutes file, so that a slow disk or a held lock delays nothing else.

use std::{
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    time::Duration,
};

use jiff::Timestamp;
use tokio::sync::watch;

use crate::{
    fabric::{FindingId, Mute, Replies},
    formats::FileError,
    store::mutes::{self, Mutes},
};

/// How soon another instance's change shows.
const REREAD: Duration = Duration::from_secs(1);

pub struct Change {
    pub id: FindingId,
    pub mute: Option<Mute>,
    pub now: Timestamp,
    /// The reply once it is saved.
    pub done: String,
}

pub struct MutesFile {
    changes: Sender<(Change, Replies)>,
    pub mutes: watch::Receiver<Mutes>,
    /// Why the file could not be read again.
    pub troubles: Receiver<String>,
}

impl MutesFile {
    pub fn open(path: PathBuf) -> Result<Self, FileError> {
        let (current, mutes) = watch::channel(mutes::read(&path)?);
        let (changes, inbox) = mpsc::channel();
        let (report, troubles) = mpsc::channel();
        std::thread::spawn(move || follow(&path, &inbox, &current, &report));
        Ok(Self { changes, mutes, troubles })
    }

    pub fn change(&self, change: Change, replies: &Replies) {
        _ = self.changes.send((change, replies.clone()));
    }
}

fn follow(path: &Path, inbox: &Receiver<(Change, Replies)>, current: &watch::Sender<Mutes>, report: &Sender<String>) {
    let publish = |mutes: Mutes| {
        if *current.borrow() != mutes {
            current.send_replace(mutes);
        }
    };
    let mut was_readable = true;
    loop {
        match inbox.recv_timeout(REREAD) {
            Ok((Change { id, mute, now, done }, replies)) => match mutes::change(path, id, mute, now) {
                Ok(mutes) => {
                    publish(mutes);
                    replies.send(Ok(done));
                }
                Err(error) => replies.send(Err(format!("The mutes were not changed: {error}"))),
            },
            Err(RecvTimeoutError::Timeout) => {
                let outcome = mutes::read(path).map(publish);
                if was_readable && let Err(error) = &outcome {
                    _ = report.send(format!("The mutes stay as they were last read: {error}"));
                }
                was_readable = outcome.is_ok();
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
