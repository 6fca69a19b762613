//! A link that goes down, and the errors that arrive with the drop.
//!
//! Any link counts symbol errors and discards as it drops and trains, also when its host merely restarts. A restart
//! shows only once the link is back, so those errors are held until then. A drop takes back nothing counted earlier.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::signal::{Increase, Signal};
use crate::{
    fabric::PortIndex,
    health::{
        Snapshot, Thresholds,
        time::{self, Span, between},
        wording::device_name,
    },
    wire::{Counter, Guid},
};

/// A host's restart can drop its link as it shuts down, as its firmware starts, and as its driver loads.
pub const DROPS_OF_A_BOOT: u64 = 3;

/// A benign cause of a drop, which we saw.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    HostRestarted(Guid),
    SwitchRestarted(Guid),
    Disabled,
    NewCable,
    Repaired,
    /// The firmware kept a benign reason.
    Firmware,
}

impl Cause {
    pub fn restart_of(snapshot: &Snapshot, port: PortIndex) -> Self {
        let node = snapshot.topology.node_of(port);
        if node.is_switch() { Self::SwitchRestarted(node.guid) } else { Self::HostRestarted(node.guid) }
    }

    /// `gpu08 restarted`.
    pub fn describe(self, snapshot: &Snapshot) -> String {
        match self {
            Self::HostRestarted(guid) | Self::SwitchRestarted(guid) => {
                let node = snapshot.topology.node_index(guid);
                format!("{} restarted", node.map_or(guid.to_string().into(), |node| device_name(snapshot, node)))
            }
            Self::Disabled => "the port was disabled".into(),
            Self::NewCable => "the link is new".into(),
            Self::Repaired => "the link was repaired".into(),
            Self::Firmware => "the firmware gave a harmless reason".into(),
        }
    }

    pub fn drops_excused(self) -> u64 {
        match self {
            Self::HostRestarted(_) => DROPS_OF_A_BOOT,
            // A switch that keeps restarting is flapping, and so is a module that keeps coming loose.
            Self::SwitchRestarted(_) | Self::Firmware => 0,
            Self::Disabled | Self::NewCable | Self::Repaired => 1,
        }
    }
}

/// An outage as one end of the link saw it. Drops that follow each other before a cause can show are one outage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    /// When the link first went down.
    pub down: Span,
    pub back: Option<Timestamp>,
    pub cause: Option<Cause>,
    /// The drops that we saw, and those that this port counted.
    seen: u64,
    counted: u64,
    /// What arrived with the drop, and has not been counted against the link.
    pub held: Vec<Increase>,
    /// Set once a cause has had its chance to show.
    pub judged: bool,
    /// Whether the outage has changed since it was last told as an incident.
    pub has_news: bool,
}

impl Outage {
    pub fn new(down: Span) -> Self {
        Self { down, back: None, cause: None, seen: 0, counted: 0, held: Vec::new(), judged: false, has_news: true }
    }

    pub fn drops(&self) -> u64 {
        self.seen.max(self.counted)
    }

    /// Whether the outage was over before this run first read the port.
    pub fn ended_unwatched(&self) -> bool {
        !self.down.watched && self.back == Some(self.down.to)
    }

    /// The errors and discards that came with the outage.
    pub fn errors(&self) -> impl Iterator<Item = &Increase> {
        self.held.iter().filter(|held| !held.signal.is_drop())
    }

    /// Whether a drop at some time in `span` belongs to this outage, rather than beginning the next.
    pub fn takes_drop(&self, signal: Signal, span: Span, thresholds: &Thresholds) -> bool {
        let Some(back) = self.back else { return true };
        // The counter can tell of a drop a moment before discovery does.
        let is_same_drop =
            signal == Signal::SeenDown && self.seen == 0 && between(back, span.from) < thresholds.training;
        span.from < back || !self.ended_unwatched() && (!self.judged || is_same_drop)
    }

    /// Whether errors at some time in `span` may be those of the drop, or of the training after it.
    pub fn takes_errors(&self, span: Span, thresholds: &Thresholds) -> bool {
        let training = if self.ended_unwatched() { Duration::ZERO } else { thresholds.training };
        self.back.is_none_or(|back| span.from < time::after(back, training))
    }

    pub fn seen_down(&mut self, times: u64) {
        self.seen = self.seen.saturating_add(times);
        self.back = None;
        self.judged = self.drops() > DROPS_OF_A_BOOT;
    }

    pub fn hold(&mut self, increase: Increase) {
        self.has_news = true;
        if increase.signal == Signal::Counter(Counter::LinkDownedCounter) {
            self.counted = self.counted.saturating_add(increase.count);
        }
        // Each drop keeps its own time, for the ticket.
        match self.held.iter_mut().find(|held| held.signal == increase.signal && !held.signal.is_drop()) {
            Some(held) => {
                held.span = held.span.joined(increase.span);
                held.count = held.count.saturating_add(increase.count);
            }
            None => self.held.push(increase),
        }
    }

    /// An outage is kept well past its end, since a port's next reading may come long after its link trained.
    pub fn is_stale(&self, now: Timestamp, thresholds: &Thresholds) -> bool {
        let kept = thresholds.quiet.max(thresholds.training);
        self.judged && self.back.is_some_and(|back| between(back, now) >= kept)
    }

    pub fn shift(&mut self, step: SignedDuration) {
        self.down.shift(step);
        if let Some(back) = &mut self.back {
            time::shift(back, step);
        }
        for held in &mut self.held {
            held.span.shift(step);
        }
    }
}
