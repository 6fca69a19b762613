//! Sources of the past: a recording, a single snapshot document, or a live fabric together with its recording.

mod history;
mod player;
mod when;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

pub use history::with_history;
use jiff::Timestamp;
use player::Player;
use tokio::sync::watch;
pub use when::When;

use crate::{
    fabric::{
        Reply, Request, Seek, Snapshot, Source, Viewpoint,
        hosts::{HostRule, Hosts},
    },
    formats::FileError,
    store::{
        document,
        recording::{self, Recording},
    },
};

/// How often the end of a recording is looked at.
const TICK: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where to start; `None` is the end.
    pub at: Option<When>,
    pub host_rule: HostRule,
    /// Where [`Request::SaveSnapshot`] writes.
    pub save_folder: PathBuf,
}

/// One moment of a recording or a document. Its `reply` says so if nothing was recorded at the time asked for.
pub fn moment(path: &Path, options: &Options) -> Result<Snapshot, FileError> {
    Ok(start(path, options)?.0)
}

/// Not for a file that this process is recording to; [`with_history`] is.
pub fn open(path: &Path, options: Options) -> Result<Source, FileError> {
    let (snapshot, player) = start(path, &options)?;
    let (publisher, snapshots) = watch::channel(Arc::new(snapshot));
    let (requests, inbox) = mpsc::channel();
    let replay = Replay { player, following: options.at.is_none(), publisher, save_folder: options.save_folder };
    thread::spawn(move || replay.serve(&inbox));
    Ok(Source { snapshots, requests })
}

fn start(path: &Path, options: &Options) -> Result<(Snapshot, Option<Player>), FileError> {
    if !recording::is_database(path) {
        return Ok((read_document(path, options)?, None));
    }
    let following = options.at.is_none() && recording::is_being_written(path);
    let recording = Recording::open(path).map_err(|fault| fault.in_file(path))?;
    let seek = match options.at {
        Some(when) => Seek::To(resolve(when, recording.first.time, recording.last.time, path)?),
        None => Seek::Live,
    };
    let mut player = Player::new(path, options.host_rule.clone());
    let shown = player.seek(&recording, seek).and_then(|reply| Ok(Snapshot { reply, ..player.snapshot(&recording)? }));
    let viewpoint = if following { Viewpoint::Following } else { Viewpoint::Past };
    Ok((Snapshot { viewpoint, ..shown.map_err(|fault| fault.in_file(path))? }, Some(player)))
}

fn resolve(when: When, start: Timestamp, end: Timestamp, path: &Path) -> Result<Timestamp, FileError> {
    let time = when.resolve(start, end, &jiff::ZonedDateTime::now());
    if time >= start {
        return Ok(time);
    }
    let [time, start, end] = [time, start, end].map(when::local);
    let fault = format!("{time} is before the recording, which runs from {start} to {end}");
    Err(FileError::content(path, fault))
}

fn read_document(path: &Path, options: &Options) -> Result<Snapshot, FileError> {
    let refuse = |fault: &str| Err(FileError::content(path, fault));
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0) {
        return refuse("the file is empty; a recording begins when its first sweep ends");
    }
    let mut snapshot = document::read(path)?;
    if options.at.is_some() {
        return refuse("a snapshot document holds one moment only; leave out --at");
    }
    snapshot.hosts = Arc::new(Hosts::new(&snapshot.topology, &options.host_rule));
    Ok(snapshot)
}

struct Replay {
    /// `None` for a document.
    player: Option<Player>,
    following: bool,
    publisher: watch::Sender<Arc<Snapshot>>,
    save_folder: PathBuf,
}

impl Replay {
    fn serve(mut self, inbox: &mpsc::Receiver<Request>) {
        while let Some(requests) = next_requests(inbox, TICK) {
            let shown = self.publisher.borrow().clone();
            let mut next = Snapshot::clone(&shown);
            let mut moved = false;
            for request in requests {
                let reply = match request {
                    Request::Seek(seek) => {
                        moved = true;
                        self.seek(seek)
                    }
                    other => {
                        // It is about the moment that the seeks before it led to.
                        self.show(&mut next, moved);
                        answer_in_the_past(&other, &next, &self.save_folder, "in a replay")
                    }
                };
                next.reply = reply.or(next.reply);
            }
            if self.show(&mut next, moved) || moved || next.reply != shown.reply {
                self.publisher.send_replace(Arc::new(next));
            }
        }
    }

    fn seek(&mut self, seek: Seek) -> Option<Reply> {
        let Some(player) = &mut self.player else {
            return Some(Reply::new(Err("A snapshot document holds one moment only".into())));
        };
        self.following = seek == Seek::Live;
        player
            .open()
            .and_then(|recording| player.seek(&recording, seek))
            .unwrap_or_else(|fault| Some(player.reply(fault)))
    }

    /// True if `snapshot` changed. A writer that starts or stops can fail one read, so only a seek reports that.
    fn show(&mut self, snapshot: &mut Snapshot, report: bool) -> bool {
        let Some(player) = &mut self.player else { return false };
        let viewpoint = if self.following && recording::is_being_written(player.path()) {
            Viewpoint::Following
        } else {
            Viewpoint::Past
        };
        let updated = player.open().and_then(|recording| {
            if self.following {
                player.seek(&recording, Seek::Live)?;
            }
            player.update(&recording, snapshot)
        });
        let changed = updated.unwrap_or_else(|fault| {
            if report {
                snapshot.reply = Some(player.reply(fault));
            }
            false
        });
        let viewpoint = if player.shows_its_position() { viewpoint } else { Viewpoint::Past };
        std::mem::replace(&mut snapshot.viewpoint, viewpoint) != viewpoint || changed
    }
}

/// All that wait, so that a held key costs one rebuild. `None` when nobody can send any more.
fn next_requests(inbox: &mpsc::Receiver<Request>, patience: Duration) -> Option<Vec<Request>> {
    match inbox.recv_timeout(patience) {
        Ok(first) => Some(std::iter::once(first).chain(inbox.try_iter()).collect()),
        Err(RecvTimeoutError::Timeout) => Some(Vec::new()),
        Err(RecvTimeoutError::Disconnected) => None,
    }
}

fn answer_in_the_past(request: &Request, shown: &Snapshot, save_folder: &Path, place: &str) -> Option<Reply> {
    let action = match request {
        Request::Focus(_) | Request::Seek(_) | Request::Verify(None) => return None,
        Request::SaveSnapshot => {
            return Some(Reply::new(match document::save(save_folder, shown) {
                Ok(path) => Ok(format!("Saved {}", path.display())),
                Err(fault) => Err(format!("Cannot save in {}: {fault}", save_folder.display())),
            }));
        }
        Request::Reset(_) => "Resetting counters",
        Request::Rediscover => "Rediscovery",
        Request::Mute { .. } | Request::Unmute(_) => "Changing a mute",
        Request::Verify(Some(_)) => "Verifying a link",
    };
    Some(Reply::new(Err(format!("{action} is refused {place}"))))
}
