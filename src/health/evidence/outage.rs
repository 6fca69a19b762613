//! A link that goes down, and the errors that arrive with the drop.
//!
//! Any link counts symbol errors and discards as it drops and trains, also when its host merely restarts. A restart
//! shows only once the link is back, so those errors are held until then. A drop takes back nothing counted earlier.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::signal::{Increase, Signal, restored};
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
const DROPS_OF_A_BOOT: u64 = 3;
/// A link loses its signal, and counts errors for it, up to this long before it is known to be down.
const SIGNAL_LOSS: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_hours(24);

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
    /// The link went down in a maintenance window. The drops that this explains are never entered.
    Maintenance,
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
            Self::Maintenance => "planned maintenance".into(),
            Self::Firmware => "the firmware gave a harmless reason".into(),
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
    /// The further drops that this port counted in a maintenance window.
    #[serde(default)]
    pub planned: u64,
    /// What arrived with the drop, and has not been counted against the link.
    pub held: Vec<Increase>,
    /// Set once a cause has had its chance to show.
    pub judged: bool,
    /// Whether the outage has changed since it was last told as an incident.
    pub has_news: bool,
    /// The outage is part of a restart that an earlier run has told as an incident.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_told_restart: bool,
    /// The time between two looks in which a part of the outage lies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<Span>,
    /// The outage is as an earlier run left it.
    #[serde(skip, default = "restored")]
    pub restored: bool,
}

impl Outage {
    pub fn new(down: Span) -> Self {
        let gap = if down.watched { None } else { Some(down) };
        Self {
            down,
            back: None,
            cause: None,
            seen: 0,
            counted: 0,
            planned: 0,
            held: Vec::new(),
            judged: false,
            has_news: true,
            is_of_told_restart: false,
            gap,
            restored: false,
        }
    }

    /// An outage somewhere in a gap, of which no port need have counted a drop.
    pub fn over(gap: Span, back: Option<Timestamp>) -> Self {
        Self { back, ..Self::new(gap) }
    }

    pub fn drops(&self) -> u64 {
        self.seen.max(self.counted)
    }

    /// Whether the outage was over before this run first read the port.
    pub fn ended_unwatched(&self) -> bool {
        self.gap.zip(self.back).is_some_and(|(gap, back)| back <= gap.to)
    }

    /// Whether an earlier run saw the outage end, and judged it. What has happened since is no part of it.
    pub fn is_past(&self) -> bool {
        self.restored && self.judged && self.back.is_some()
    }

    /// The time in which the link may have counted errors because it was going down.
    pub fn since_signal_loss(&self) -> Span {
        Span { from: self.down.from.checked_sub(SIGNAL_LOSS).unwrap_or(self.down.from), ..self.down }
    }

    pub fn extend_gap(&mut self, span: Span) {
        self.gap = Some(self.gap.map_or(span, |gap| gap.joined(span)));
    }

    /// The most drops that any cause could explain. Between two looks a host may have restarted more than once.
    fn drops_of_restarts(&self) -> u64 {
        let restarts = self.gap.map_or(1, |gap| 2 + gap.length().as_secs() / DAY.as_secs());
        restarts * DROPS_OF_A_BOOT
    }

    pub fn is_beyond_excuse(&self) -> bool {
        self.drops() > self.drops_of_restarts()
    }

    /// How many of the drops at a port of `node` the cause explains.
    pub fn drops_excused(&self, node: Guid, is_of_own_host: bool) -> u64 {
        let is_unwatched = self.gap.is_some();
        match self.cause {
            // An adapter has counted only since its latest start.
            Some(Cause::HostRestarted(adapter)) if adapter == node => DROPS_OF_A_BOOT,
            Some(Cause::HostRestarted(_)) => self.drops_of_restarts(),
            // Another device on the cable has booted too, and a switch's restarts must drain no host.
            Some(Cause::NewCable) if is_unwatched => self.drops_of_restarts(),
            Some(Cause::SwitchRestarted(_)) if is_of_own_host => self.drops_of_restarts(),
            // A switch that keeps restarting is flapping, and so is a module that keeps coming loose.
            Some(Cause::SwitchRestarted(_) | Cause::Firmware | Cause::Maintenance) | None => 0,
            Some(Cause::Disabled | Cause::NewCable | Cause::Repaired) => 1,
        }
    }

    /// The errors and discards that came with the outage.
    pub fn errors(&self) -> impl Iterator<Item = &Increase> {
        self.held.iter().filter(|held| !held.signal.is_drop())
    }

    /// Whether a drop at some time in `span` belongs to this outage, rather than beginning the next.
    pub fn takes_drop(&self, signal: Signal, span: Span, thresholds: &Thresholds) -> bool {
        let Some(back) = self.back else { return true };
        if !span.watched {
            return !self.is_past();
        }
        // The counter can tell of a drop a moment before discovery does.
        let is_same_drop =
            signal == Signal::SeenDown && self.seen == 0 && between(back, span.from) < thresholds.training;
        span.from < back || !self.ended_unwatched() && (!self.judged || is_same_drop)
    }

    /// Whether errors at some time in `span` may be those of the drop, or of the training after it.
    pub fn takes_errors(&self, span: Span, thresholds: &Thresholds) -> bool {
        let training = if self.ended_unwatched() { Duration::ZERO } else { thresholds.training };
        let Some(back) = self.back else { return true };
        let trained = time::after(back, training);
        if span.watched {
            return span.from < trained;
        }
        // A look that comes right after the link's return may still read the errors of its training.
        !self.is_past()
            || span.from < trained && span.to <= time::after(trained, thresholds.settle) && !training.is_zero()
    }

    pub fn seen_down(&mut self, times: u64) {
        self.seen = self.seen.saturating_add(times);
        self.back = None;
        self.judged = self.is_beyond_excuse();
    }

    pub fn hold(&mut self, increase: Increase) {
        self.has_news = true;
        if increase.signal == Signal::Counter(Counter::LinkDownedCounter) {
            self.counted = self.counted.saturating_add(increase.count);
        }
        if increase.signal.is_drop() && !increase.span.watched {
            self.extend_gap(increase.span);
        }
        // Each drop keeps its own time, for the ticket.
        let is_alike = |held: &Increase| held.signal == increase.signal && held.span.watched == increase.span.watched;
        match self.held.iter_mut().find(|held| is_alike(held) && !held.signal.is_drop()) {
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
        if let Some(gap) = &mut self.gap {
            gap.shift(step);
        }
        if let Some(back) = &mut self.back {
            time::shift(back, step);
        }
        for held in &mut self.held {
            held.span.shift(step);
        }
    }
}
