//! The loop that answers the screen's requests from a recording.

use std::{
    mem,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use tokio::sync::watch;

use super::{options::Options, player::Player};
use crate::{
    health::{Snapshot, Timeline, Viewpoint},
    store::{
        NO_STATE_FOLDER, document,
        recording::{self, Frame, RecordingError},
    },
    workers::{JobWatch, Replies, Reply, Request, Seek, Source, diagnosis::requested_change},
};

/// How often the end of the recording is looked at.
const TICK: Duration = Duration::from_millis(250);

/// The collector that writes the recording. What it publishes is shown in place of the last frame.
pub struct Live {
    pub snapshots: watch::Receiver<Arc<Snapshot>>,
    pub requests: mpsc::Sender<Request>,
}

pub struct Server {
    pub snapshots: watch::Sender<Arc<Snapshot>>,
    pub replies: Replies,
    requests: mpsc::Receiver<Request>,
    /// `None` for a snapshot document, and for a live fabric with no recording.
    player: Option<Player>,
    live: Option<Live>,
    /// Whether to move along with the end of the recording.
    at_end: bool,
    /// The replies to the seeks that are not shown yet.
    seeks: Vec<Option<Reply>>,
    /// What goes with live snapshots, and the last frame that it covers.
    live_timeline: Option<(Arc<Timeline>, Frame)>,
    options: Options,
}

impl Server {
    pub fn new(first: Arc<Snapshot>, player: Option<Player>, live: Option<Live>, options: Options) -> (Self, Source) {
        let (snapshots, shown) = watch::channel(first);
        let (ask, requests) = mpsc::channel();
        let (replies, replied) = Replies::channel();
        let server = Self {
            snapshots,
            replies,
            requests,
            player,
            live,
            at_end: options.at.is_none(),
            seeks: Vec::new(),
            live_timeline: None,
            options,
        };
        (server, Source { snapshots: shown, requests: ask, replies: replied })
    }

    /// Until the screen or the collector has gone.
    pub fn serve(mut self) {
        while self.live.as_ref().is_none_or(|live| live.snapshots.has_changed().is_ok()) {
            // All that wait are taken together, so that a held key costs one rebuild.
            let requests = match self.requests.recv_timeout(TICK) {
                Ok(first) => std::iter::once(first).chain(self.requests.try_iter()).collect(),
                Err(RecvTimeoutError::Timeout) => Vec::new(),
                Err(RecvTimeoutError::Disconnected) => return,
            };
            for request in requests {
                if let Request::Seek(seek) = request
                    && (self.player.is_some() || self.live.is_none())
                {
                    let reply = self.seek(seek);
                    self.seeks.push(reply);
                    continue;
                }
                // It is about the moment that the seeks before it led to.
                if !self.seeks.is_empty() {
                    self.show();
                }
                self.answer(request);
            }
            self.show();
        }
    }

    fn is_live(&self) -> bool {
        self.live.is_some() && self.at_end
    }

    fn seek(&mut self, seek: Seek) -> Option<Reply> {
        let is_live = self.is_live();
        let Some(player) = &mut self.player else {
            return Some(Reply::new(Err("A snapshot document holds one moment only".into())));
        };
        if seek == Seek::Live && self.live.is_some() {
            self.at_end = true;
            return None;
        }
        if is_live {
            if is_onward(seek) {
                return Some(Reply::new(Ok("This is now".into())));
            }
            player.return_to_end();
        }
        let outcome = player.open().and_then(|recording| player.seek(&recording, seek));
        let reply = outcome.unwrap_or_else(|fault| Some(player.reply(fault)));
        // A seek that leads nowhere must not freeze the view.
        if seek == Seek::Live || reply.as_ref().is_none_or(|reply| reply.succeeded) {
            self.at_end = seek == Seek::Live;
        }
        reply
    }

    fn answer(&mut self, request: Request) {
        match (&request, &self.options.jobs) {
            (&Request::WatchJobs(is_wanted), Some(jobs)) => return jobs.set_on_screen(is_wanted),
            (Request::FindJob(id), Some(jobs)) => return jobs.find(id.clone()),
            _ => {}
        }
        if self.at_end
            && let Some(live) = &self.live
        {
            // If the collector has gone, its snapshots close, and the screen learns it from that.
            _ = live.requests.send(request);
            return;
        }
        let is_following = self.snapshots.borrow().viewpoint == Viewpoint::Following;
        let action = match request {
            Request::Focus(_)
            | Request::Trace(_)
            | Request::ReadEveryModule
            | Request::WatchJobs(_)
            | Request::FindJob(_)
            | Request::Seek(_)
            | Request::Verify(None) => {
                if let Some(live) = &self.live {
                    _ = live.requests.send(request);
                }
                return;
            }
            Request::SaveSnapshot => {
                let shown = self.snapshots.borrow().clone();
                return self.replies.send(document::save_and_tell(&self.options.save_folder, &shown));
            }
            Request::Mute { .. }
            | Request::Unmute(_)
            | Request::OpenWindow { .. }
            | Request::EndWindow(_)
            | Request::Repaired(_)
                if is_following =>
            {
                return self.replies.send(self.mark(request));
            }
            Request::Repaired(_) => "Marking a repair",
            Request::Reset(_) => "Resetting counters",
            Request::Rediscover => "Rediscovery",
            Request::Mute { .. } | Request::Unmute(_) => "Changing a mute",
            Request::OpenWindow { .. } | Request::EndWindow(_) => "Changing a maintenance window",
            Request::Verify(Some(_)) => "Verifying a link",
        };
        let when = if self.live.is_some() { "while the past is shown; L returns to now" } else { "in a replay" };
        self.replies.send(Err(format!("{action} is refused {when}")));
    }

    /// The recorder reads the same file, and its next frame shows the change.
    fn mark(&self, request: Request) -> Result<String, String> {
        let mut shown = Snapshot::clone(&self.snapshots.borrow());
        shown.taken.wall = self.options.clock.now().wall;
        // The counters are up to a sweep old, so they cannot tell what came before a repair from what comes after.
        shown.readings = Default::default();
        let files = self.options.mute_files(&shown.origin).ok_or(NO_STATE_FOLDER)?;
        let change = requested_change(request, &shown)?;
        files.change(&change, shown.taken.wall).map_err(|fault| format!("Nothing was changed: {fault}"))?;
        Ok(format!("{}, in {}", change.outcome(), files.main.display()))
    }

    /// Publishes the moment that the player is at, and then what there is to say of the seeks that led there.
    fn show(&mut self) {
        let seeks = mem::take(&mut self.seeks);
        let fault = if self.is_live() { None } else { self.show_recorded().err() };
        if fault.is_some() && self.snapshots.borrow().viewpoint == Viewpoint::Live {
            // Nothing could be rebuilt, so the view stays live.
            self.at_end = true;
        }
        if self.is_live() {
            self.show_live();
        } else {
            self.show_jobs();
        }
        // A writer that starts or stops can fail one read, so only a seek reports that.
        if !seeks.is_empty() {
            let failure = self.player.as_ref().zip(fault).map(|(player, fault)| player.reply(fault));
            seeks.into_iter().flatten().chain(failure).for_each(|reply| self.replies.pass_on(reply));
        }
    }

    fn show_recorded(&mut self) -> Result<(), RecordingError> {
        let Some(player) = &mut self.player else { return Ok(()) };
        let is_following = self.at_end && recording::is_being_written(player.path());
        let viewpoint = if is_following { Viewpoint::Following } else { Viewpoint::Past };
        let recording = player.open()?;
        if self.at_end {
            player.seek(&recording, Seek::Live)?;
        }
        let mut snapshot = Snapshot::clone(&self.snapshots.borrow());
        let changed = player.update(&recording, &mut snapshot)?;
        snapshot.jobs = self.snapshots.borrow().jobs.clone();
        if changed || snapshot.viewpoint != viewpoint {
            self.snapshots.send_replace(Arc::new(Snapshot { viewpoint, ..snapshot }));
        }
        Ok(())
    }

    /// A live snapshot has them from the publisher.
    fn show_jobs(&self) {
        let Some(jobs) = self.options.jobs.as_ref().map(JobWatch::latest) else { return };
        self.snapshots.send_if_modified(|shown| {
            let is_news = shown.jobs.revision != jobs.revision;
            if is_news {
                Arc::make_mut(shown).jobs = jobs;
            }
            is_news
        });
    }

    fn show_live(&mut self) {
        let Some(live) = &self.live else { return };
        if self.player.is_none() {
            let recording = live.snapshots.borrow().earlier.as_ref().and_then(|earlier| earlier.recording.clone());
            self.player = recording.map(|path| Player::new(&path, self.options.host_rule.clone()));
        }
        let Some(player) = &mut self.player else { return };
        player.return_to_end();
        let covered = self.live_timeline.as_ref().map(|(_, last)| *last);
        let mut has_grown = false;
        if let Ok(recording) = player.open()
            && covered != Some(recording.last)
            && let Ok(timeline) = recording.timeline()
        {
            self.live_timeline = Some((Arc::new(timeline), recording.last));
            has_grown = true;
        }
        if has_grown || self.snapshots.borrow().viewpoint != Viewpoint::Live {
            let timeline = self.live_timeline.as_ref().map(|(timeline, _)| timeline.clone());
            // Read under the lock, or a newer snapshot that is being forwarded could be overwritten.
            self.snapshots.send_modify(|shown| {
                *shown = Arc::new(Snapshot { timeline, ..Snapshot::clone(&live.snapshots.borrow()) });
            });
        }
    }
}

fn is_onward(seek: Seek) -> bool {
    match seek {
        Seek::Sweeps(sweeps) => sweeps >= 0,
        Seek::By(step) => !step.is_negative(),
        Seek::NextFinding | Seek::Live => true,
        Seek::To(_) | Seek::Opening(_) | Seek::PreviousFinding => false,
    }
}
