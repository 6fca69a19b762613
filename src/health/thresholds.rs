//! The limits and times of the diagnosis, with their defaults.

mod config;
mod limit;

use std::time::Duration;

use serde::Deserialize;

pub use self::limit::{Limit, Limits};
use super::logbook::YEAR;
use crate::wire::{Counter, Speed, link::BytesPerSecond};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
/// A rise between two looks may have come all at once. Up to this many errors are no warning on that ground alone.
const HARMLESS_BURST: u64 = 100;
/// More drops than this between two looks are flapping, however far apart the looks are.
const HARMLESS_DROPS: u64 = 4;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct Thresholds {
    /// A finding that rests on counters or traps closes after this long without new evidence.
    pub quiet: Duration,
    /// Errors up to this long after a link has come up arrive with its drop.
    pub training: Duration,
    /// How long a link that has come up may take to become active, and a silent node must answer again.
    pub settle: Duration,
    /// PortXmitWait ticks a second below which no port is congested. Without it, the floor is a share of the time.
    pub congestion_floor: Option<f64>,
    /// How many times the wait of a typical busy port stands out.
    pub congestion_factor: f64,
    /// The most `congested` findings at a time.
    pub congestion_listed: usize,
    /// A link that carries less is idle, and cannot be verified.
    pub verify_traffic: BytesPerSecond,
    /// How long a closed finding stays in the log of incidents.
    pub keep_incidents: Duration,
    /// How long the logbook keeps an episode, a repair or a lost adapter.
    pub keep_history: Duration,
    /// How long a standby SM that has gone is missed. `--keep-lost` sets it.
    pub keep_lost: Duration,
    pub(super) physical: PhysicalLimits,
    limits: [Limits; Counter::COUNT],
    /// The limits of FECUncorrectableBlockCounter from HDR on: none, unless the config gives some. Many such links
    /// retransmit what FEC cannot correct, and lose nothing.
    fec_limits_from_hdr: Limits,
    /// Whether errors between two looks are judged by their even spread alone.
    spreads_bursts: bool,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            quiet: 15 * MINUTE,
            training: 10 * SECOND,
            settle: 30 * SECOND,
            congestion_floor: None,
            congestion_factor: 10.0,
            congestion_listed: 3,
            verify_traffic: BytesPerSecond(10e6),
            keep_incidents: 30 * 24 * HOUR,
            keep_history: YEAR,
            keep_lost: 24 * HOUR,
            physical: PhysicalLimits::default(),
            limits: std::array::from_fn(|row| default_limits(Counter::ALL[row])),
            fec_limits_from_hdr: Limits::default(),
            spreads_bursts: false,
        }
    }
}

/// The limits of the physical layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PhysicalLimits {
    pub raw_ber: f64,
    /// Set by hand, it holds at every speed.
    pub effective_ber: Option<f64>,
    pub symbol_ber: f64,
    /// How far one lane may be below its siblings.
    pub lane_spread_db: f64,
    /// How far a lane may be below its own first reading.
    pub lane_fade_db: f64,
}

impl PhysicalLimits {
    /// From HDR on, links may retransmit what FEC cannot correct, and so bear more of it.
    pub fn effective_ber_at(&self, speed: Option<Speed>) -> f64 {
        let is_up_to_edr = speed.is_some_and(|speed| speed < Speed::Hdr);
        self.effective_ber.unwrap_or(if is_up_to_edr { 1e-13 } else { 1e-11 })
    }
}

impl Default for PhysicalLimits {
    fn default() -> Self {
        Self { raw_ber: 1e-5, effective_ber: None, symbol_ber: 1e-14, lane_spread_db: 6.0, lane_fade_db: 3.0 }
    }
}

fn default_limits(counter: Counter) -> Limits {
    use Counter::*;
    let above = |count, window| Some(Limit { count, window });
    let (warning, critical) = match counter {
        SymbolErrorCounter | FECUncorrectableBlockCounter => (above(10, HOUR), above(120, HOUR)),
        LinkErrorRecoveryCounter => (above(2, HOUR), above(5, MINUTE)),
        // A host's boot can train its link twice: once for the firmware, once for the driver.
        LinkDownedCounter => (None, above(2, HOUR)),
        PortRcvErrors => (above(10, HOUR), above(10, SECOND)),
        LocalLinkIntegrityErrors | ExcessiveBufferOverrunErrors => (None, above(0, HOUR)),
        PortXmitDiscards => (above(100, SECOND), None),
        PortVLMappingErrors => (above(100, 10 * MINUTE), None),
        PortXmitConstraintErrors
        | PortRcvConstraintErrors
        | PortMalformedPktErrors
        | PortBufferOverrunErrors
        | PortNeighborMTUDiscards
        | PortSwLifetimeLimitDiscards
        | PortSwHOQLifetimeLimitDiscards => (above(0, HOUR), None),
        _ => (None, None),
    };
    Limits { warning, critical }
}

impl Thresholds {
    pub fn limits(&self, counter: Counter) -> Limits {
        self.limits[counter as usize]
    }

    /// The thresholds for a check of a host's own links. A finding there drains the host, so errors that may as well
    /// have trickled in are none.
    pub(super) fn for_own_host(self) -> Self {
        Self { spreads_bursts: true, ..self }
    }

    /// How long a counter's rises can bear on a finding.
    pub(super) fn rises_kept_for(&self, counter: Counter) -> Duration {
        self.limits(counter).iter().map(|(_, limit)| limit.window).fold(self.quiet, Duration::max)
    }

    /// The most that a counter may rise by between two looks without a warning, however far apart they are.
    pub(super) fn harmless_in_a_gap(&self, counter: Counter, speed: Option<Speed>) -> Option<u64> {
        let highest = self.limits_at(counter, speed).iter().map(|(_, limit)| limit.count).max()?;
        if counter == Counter::LinkDownedCounter {
            Some(highest.max(HARMLESS_DROPS))
        } else if self.spreads_bursts {
            None
        } else {
            Some(highest.max(HARMLESS_BURST))
        }
    }

    /// The limits that hold on a link of this speed.
    pub fn limits_at(&self, counter: Counter, speed: Option<Speed>) -> Limits {
        if counter == Counter::FECUncorrectableBlockCounter && speed >= Some(Speed::Hdr) {
            self.fec_limits_from_hdr
        } else {
            self.limits(counter)
        }
    }
}
