//! The only way back from the screen to the workers.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use tokio::sync::{
    mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    watch,
};

use crate::{
    fabric::{FindingId, PortId, Text, hostlist::Hostlist},
    health::Snapshot,
};

/// Where snapshots come from and requests go: the live fabric, or a recording.
pub struct Source {
    /// Closes when the source has failed or stopped.
    pub snapshots: watch::Receiver<Arc<Snapshot>>,
    pub requests: mpsc::Sender<Request>,
    /// What came of the requests, each when it is known.
    pub replies: UnboundedReceiver<Reply>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// The port open on screen: both its ends are read in full, at the interval asked for. A switch's port 0 stands for
    /// the switch.
    Focus(Option<PortId>),
    /// From now on, the modules and the firmware of the whole fabric are read, and not only those of suspects.
    ReadEveryModule,
    /// The pairs of ports whose routes are on screen.
    Trace(Vec<[PortId; 2]>),
    Reset(ResetOrder),
    /// Whether the screen shows jobs, and so whether the scheduler is asked for them.
    WatchJobs(bool),
    /// Looks up the hosts of a job, which may have ended.
    FindJob(Text),
    Rediscover,
    /// Writes the snapshot document of the moment that the source is at.
    SaveSnapshot,
    /// With no `lasting`, for good.
    Mute {
        id: FindingId,
        reason: Text,
        lasting: Option<Duration>,
    },
    Unmute(FindingId),
    /// Opens a maintenance window, or gives the one that is open for these nodes a new end.
    OpenWindow {
        nodes: Hostlist,
        reason: Text,
        lasting: Duration,
    },
    EndWindow(Hostlist),
    /// Sets aside the evidence so far against the link on this port.
    Repaired(PortId),
    /// Starts watching one link for a verdict, or with `None` ends the watch.
    Verify(Option<(PortId, Duration)>),
    Seek(Seek),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResetOrder {
    pub ports: Vec<PortId>,
    /// The traffic counters too.
    pub traffic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seek {
    Sweeps(i64),
    By(SignedDuration),
    To(Timestamp),
    /// To where the finding opened that was first seen at this time.
    Opening(Timestamp),
    PreviousFinding,
    NextFinding,
    /// To the end, and follow it.
    Live,
}

/// What came of a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub succeeded: bool,
    pub text: Text,
}

impl Reply {
    pub fn new(outcome: Result<String, String>) -> Self {
        Self { succeeded: outcome.is_ok(), text: outcome.unwrap_or_else(|text| text).into() }
    }
}

/// The sending end of [`Source::replies`]. Sending never waits, and nobody need listen.
#[derive(Clone)]
pub struct Replies(UnboundedSender<Reply>);

impl Replies {
    pub fn channel() -> (Self, UnboundedReceiver<Reply>) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), receiver)
    }

    pub fn send(&self, outcome: Result<String, String>) {
        self.pass_on(Reply::new(outcome));
    }

    pub fn pass_on(&self, reply: Reply) {
        _ = self.0.send(reply);
    }
}
