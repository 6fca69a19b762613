//! PortXmitWait as an estimated share of the time.

pub use super::model::{Model, Ticks};
use super::{Observation, PortIndex};
use crate::{units, wire::Counter};

/// The Tick of current devices.
const USUAL_TICK: u8 = 7;

/// That of 4x HDR in bytes a second, for a link whose rate is not known.
const USUAL_CAPACITY: f64 = 25e9;

/// How long a port waits to send.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    pub ticks_per_second: f64,
    /// From 0 to 1, and an estimate. `None` where the model has not told its tick.
    pub share: Option<f64>,
    /// As `share`, with the usual tick for such a model: good for ranking, and never shown.
    pub weight: f64,
}

impl Wait {
    /// Between the port's last two readings.
    pub fn latest(observed: &Observation, port: PortIndex) -> Option<Self> {
        Some(Self::new(observed, port, observed.readings[port].rate(Counter::PortXmitWait)?))
    }

    /// NVIDIA's rule: in one tick, the link could have sent Tick + 1 bytes.
    pub fn new(observed: &Observation, port: PortIndex, ticks_per_second: f64) -> Self {
        let capacity = observed.topology[port].link.capacity();
        let tick = observed.ticks.of(observed.topology.node_of(port));
        let bytes_per_tick = f64::from(tick.unwrap_or(USUAL_TICK)) + 1.0;
        let weight = ticks_per_second * bytes_per_tick / capacity.map_or(USUAL_CAPACITY, |capacity| capacity.0);
        Self { ticks_per_second, share: tick.and(capacity).map(|_| weight.min(1.0)), weight }
    }

    /// For a column: `0`, `~0.3%`, or ticks as `17.0M/s`.
    pub fn brief(self) -> String {
        match self.share {
            _ if self.ticks_per_second == 0.0 => "0".into(),
            Some(..0.001) => "<0.1%".into(),
            Some(share) => format!("~{}", percent(share)),
            None => format!("{}/s", units::count(self.ticks_per_second)),
        }
    }

    /// `an estimated 0.3% of the time`, or `17.0M ticks/s`.
    pub fn in_words(self) -> String {
        match self.share {
            Some(..0.000_1) => "under 0.01% of the time".into(),
            Some(share) => format!("an estimated {} of the time", percent(share)),
            None => format!("{} ticks/s", units::count(self.ticks_per_second)),
        }
    }
}

fn percent(share: f64) -> String {
    let decimals = match share {
        0.0995.. => 0,
        0.000_995.. => 1,
        _ => 2,
    };
    format!("{:.decimals$}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fabric::hosts::fixture::two_leaves,
        wire::{Speed, Width},
    };

    #[test]
    fn a_share_needs_the_models_own_tick() {
        let mut observed = Observation { topology: two_leaves(), ..Observation::default() };
        let port = PortIndex(1);
        observed.topology[port].link.width = Some(Width::X4);
        observed.topology[port].link.speed = Some(Speed::Hdr);
        assert_eq!(Wait::new(&observed, port, 125e6).in_words(), "125M ticks/s");
        for (tick, share) in [(7, "~4.0%"), (31, "~16%"), (255, "~100%")] {
            observed.ticks.0.insert(Ticks::model(observed.topology.node_of(port)), tick);
            assert_eq!(Wait::new(&observed, port, 125e6).brief(), share);
        }
    }
}
