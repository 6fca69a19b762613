//! Sources of the past: a recording, a single snapshot FileKind, LookFile, or a live fabric together with its recording.

mod options;
mod player;
mod server;
mod when;

use std::{path::Path, sync::Arc, thread};

use jiff::Timestamp;
pub use options::Options;
use player::Player;
use server::{Live, Server};
use tokio::sync::{mpsc::UnboundedReceiver, watch};
pub use when::When;

use super::{Replies, Reply, Seek, Source};
use crate::{
    fabric::hosts::Hosts,
    formats::FileError,
    health::{Health, Snapshot, Viewpoint},
    store::{
        FileKind, LookFile,
        recording::{self, Recording},
    },
};

/// The first moment that is shown of a file.
struct Opened {
    snapshot: Snapshot,
    remark: Option<Reply>,
    /// `None` for a document.
    player: Option<Player>,
}

/// One moment of a recording or a document, with a remark if that is not the time asked for.
pub fn moment(path: &Path, options: &Options) -> Result<(Snapshot, Option<Reply>), FileError> {
    let opened = open_file(path, options)?;
    Ok((opened.snapshot, opened.remark))
}

/// Not for a file that this process is recording to; [`with_history`] is.
pub fn open(path: &Path, options: Options) -> Result<Source, FileError> {
    let opened = open_file(path, &options)?;
    let (server, source) = Server::new(Arc::new(opened.snapshot), opened.player, None, options);
    if let Some(remark) = opened.remark {
        server.replies.pass_on(remark);
    }
    thread::spawn(move || server.serve());
    Ok(source)
}

/// A source that shows one moment, as a document does.
pub fn of_moment(snapshot: Snapshot, options: Options) -> Source {
    let snapshot = Snapshot { viewpoint: Viewpoint::Past, timeline: None, ..snapshot };
    let (server, source) = Server::new(Arc::new(snapshot), None, None, options);
    thread::spawn(move || server.serve());
    source
}

/// A live source that can step back while collection goes on: through `path`, which it records to, or else through
/// the recording that its earlier look names.
pub fn with_history(live: Source, path: Option<&Path>, options: Options) -> Source {
    let Source { mut snapshots, requests, replies } = live;
    let first = snapshots.borrow_and_update().clone();
    let player = path.map(|path| Player::new(path, options.host_rule.clone()));
    let live = Live { snapshots: snapshots.clone(), requests };
    let (server, source) = Server::new(first, player, Some(live), options);
    let forwarding = forward(snapshots, replies, server.snapshots.clone(), server.replies.clone());
    // On a thread of their own, so that reading the recording never holds live snapshots up.
    thread::spawn(move || tokio::runtime::Builder::new_current_thread().build().map(|run| run.block_on(forwarding)));
    thread::spawn(move || server.serve());
    source
}

/// Passes on the collector's replies, and its snapshots unless the past is shown.
async fn forward(
    mut live: watch::Receiver<Arc<Snapshot>>,
    mut replied: UnboundedReceiver<Reply>,
    snapshots: watch::Sender<Arc<Snapshot>>,
    replies: Replies,
) {
    loop {
        tokio::select! {
            Some(reply) = replied.recv() => replies.pass_on(reply),
            changed = live.changed() => {
                if changed.is_err() || snapshots.is_closed() {
                    return;
                }
                snapshots.send_if_modified(|shown| {
                    let is_live = shown.viewpoint == Viewpoint::Live;
                    if is_live {
                        let timeline = shown.timeline.clone();
                        *shown = Arc::new(Snapshot { timeline, ..Snapshot::clone(&live.borrow()) });
                    }
                    is_live
                });
            }
        }
    }
}

fn open_file(path: &Path, options: &Options) -> Result<Opened, FileError> {
    let file = LookFile::open(path)?;
    if file.kind != FileKind::Recording {
        return Ok(Opened { snapshot: only_moment(&file, options)?, remark: None, player: None });
    }
    let is_following = options.at.is_none() && recording::is_being_written(path);
    let recording = Recording::open(path).map_err(|fault| fault.in_file(path))?;
    let seek = match options.at {
        Some(when) => Seek::To(resolve(when, recording.first.time, recording.last.time, path)?),
        None => Seek::Live,
    };
    let mut player = Player::new(path, options.host_rule.clone());
    let remark = player.seek(&recording, seek).map_err(|fault| fault.in_file(path))?;
    let mut snapshot = player.snapshot(&recording).map_err(|fault| fault.in_file(path))?;
    snapshot.viewpoint = if is_following { Viewpoint::Following } else { Viewpoint::Past };
    Ok(Opened { snapshot, remark, player: Some(player) })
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

fn only_moment(file: &LookFile, options: &Options) -> Result<Snapshot, FileError> {
    if options.at.is_some() {
        return Err(FileError::content(&file.path, "it is no recording, and holds one moment only; leave out --at"));
    }
    let mut snapshot = file.last_moment()?;
    snapshot.hosts = Arc::new(Hosts::new(&snapshot.topology, &options.host_rule));
    if !file.kind.holds_findings() {
        let mut health = Health::new(options.thresholds.clone());
        health.observe(&snapshot, &[], &mut Vec::new(), &Default::default());
        snapshot.findings = Arc::new(health.findings(&snapshot, &Default::default()));
    }
    Ok(snapshot)
}
