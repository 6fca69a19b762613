//! Sources of the past: a recording, a single snapshot FileKind, LookFile, or a live fabric together with its recording.

mod moment;
mod options;
mod player;
mod server;
mod when;

use std::{path::Path, sync::Arc};

use moment::Opened;
pub use options::Options;
use player::Player;
use server::{Live, Server};
use tokio::sync::{mpsc::UnboundedReceiver, watch};
pub use when::When;

use super::{Replies, Reply, Source};
use crate::{
    background,
    formats::FileError,
    health::{Snapshot, Viewpoint},
};

/// One moment of a file, with a remark if that is not the time asked for.
pub fn moment(path: &Path, options: &Options) -> Result<(Snapshot, Option<Reply>), FileError> {
    let opened = Opened::of(path, options)?;
    Ok((opened.snapshot, opened.remark))
}

/// Not for a file that this process is recording to; [`with_history`] is.
pub fn open(path: &Path, options: Options) -> Result<Source, FileError> {
    let opened = Opened::of(path, &options)?;
    let (server, source) = Server::new(Arc::new(opened.snapshot), opened.player, None, options);
    if let Some(remark) = opened.remark {
        server.replies.pass_on(remark);
    }
    background::spawn("replay", move || server.serve());
    Ok(source)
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
    background::spawn("forward", move || {
        tokio::runtime::Builder::new_current_thread().build().map(|run| run.block_on(forwarding))
    });
    background::spawn("replay", move || server.serve());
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
