//! Which of a port's bit error rates are above their limits, and whether that is so today.

use std::{fmt, time::Duration};

use super::facts::Facts;
use crate::{
    fabric::{
        PortIndex,
        physical::{RECENT, STRAY_ERRORS, rate_text},
    },
    health::{Thresholds, time::between},
    units,
    wire::{
        Speed,
        vendor::{ErrorCounts, ErrorRates},
    },
};

/// What is known of the errors that one port receives.
#[derive(Clone, Copy, Default)]
pub struct ErrorRecord {
    /// The device's averages since its last clear, with the counts behind them.
    pub averages: ErrorRates,
    pub totals: ErrorCounts,
    /// What was counted between readings of ours.
    pub recent: Option<ErrorCounts>,
}

/// Displays as `symbol BER 3e-12 in the last 10m, above the limit of 1e-14`.
pub struct HighRate {
    name: &'static str,
    rate: f64,
    limit: f64,
    basis: Basis,
}

enum Basis {
    /// What was counted in this time between our readings.
    Recent(Duration),
    /// The device's average, which speaks of today.
    Average,
    /// The average since a clear this long ago, with no sign that the errors go on. It may be one old burst.
    OldAverage(Duration),
}

type Count = fn(ErrorCounts) -> u64;

impl ErrorRecord {
    /// `None` unless the port is up, and has been read since it came up.
    pub fn of(facts: &Facts, port: PortIndex) -> Option<Self> {
        let (id, read) = (facts.topology().id(port), facts.snapshot.physical_port(port)?);
        let errors = facts.snapshot.if_current(port, &read.bit_errors)?;
        if !facts.topology()[port].is_up() {
            return None;
        }
        // What was counted in part before a repair says nothing of the link as it is now.
        let since_repair = facts.repairs.of(id).map_or(Duration::MAX, |repair| between(repair.time, errors.read));
        let averages = if errors.counts.span > since_repair { ErrorRates::default() } else { errors.rates };
        let mut windows = vec![read.recent_errors];
        // The errors that come with a drop are the business of that drop.
        if facts.outage(port).is_none() {
            let kept = facts.evidence.ports.get(&id).and_then(|kept| kept.bit_counts.as_deref());
            windows.push(kept.and_then(|&[first, latest]| latest.since(first)));
        }
        let windows = windows.into_iter().flatten().filter(|window| window.span <= since_repair);
        Some(Self { averages, totals: errors.counts, recent: windows.max_by_key(|window| window.span) })
    }

    pub fn high_rates(self, speed: Option<Speed>, thresholds: &Thresholds) -> Vec<HighRate> {
        let limits = thresholds.physical;
        let kinds: [(&str, f64, Option<f64>, Count); 3] = [
            ("symbol", limits.symbol_ber, self.averages.symbol, |counts| counts.symbol),
            ("raw", limits.raw_ber, self.averages.raw, |counts| counts.raw),
            ("effective", limits.effective_ber_at(speed), self.averages.effective, |counts| counts.effective),
        ];
        let mut rates = Vec::new();
        for (name, limit, average, count) in kinds {
            if let Some((rate, mut basis)) = self.rate(limit, average, count)
                && rate > limit
            {
                // Raw errors come all the time, so their average is no one burst.
                if name == "raw" && matches!(basis, Basis::OldAverage(_)) {
                    basis = Basis::Average;
                }
                let rate = HighRate { name, rate, limit, basis };
                // Each symbol error is an effective error too.
                let repeats_symbol = |told: &HighRate| told.name == "symbol" && told.is_old() == rate.is_old();
                if name != "effective" || !rates.iter().any(repeats_symbol) {
                    rates.push(rate);
                }
            }
        }
        rates
    }

    /// The recent errors decide where they are enough to, and else the average since the last clear.
    fn rate(self, limit: f64, average: Option<f64>, count: Count) -> Option<(f64, Basis)> {
        let recent = self.recent.unwrap_or_default();
        let recent_rate = count(recent) as f64 / recent.bits.max(1) as f64;
        if count(recent) > STRAY_ERRORS {
            return Some((recent_rate, Basis::Recent(recent.span)));
        }
        // A device may give a rate and keep no count behind it.
        let is_counted = count(self.totals) > 0;
        let is_ruled_out = recent.bits as f64 * limit > STRAY_ERRORS as f64;
        if is_counted && (is_ruled_out || count(self.totals) <= STRAY_ERRORS) {
            return None;
        }
        let is_old = self.totals.span > RECENT && recent_rate <= limit;
        Some((average?, if is_old { Basis::OldAverage(self.totals.span) } else { Basis::Average }))
    }
}

impl HighRate {
    pub fn is_old(&self) -> bool {
        matches!(self.basis, Basis::OldAverage(_))
    }

    pub fn excess_db(&self) -> f64 {
        10.0 * (self.rate / self.limit).log10()
    }
}

impl fmt::Display for HighRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let when = match self.basis {
            Basis::Recent(span) => format!("in the last {}", units::duration(span)),
            Basis::Average => "since its last clear".into(),
            Basis::OldAverage(span) => format!("on average since its last clear {} ago", units::duration(span)),
        };
        write!(f, "{} BER {} {when}, above the limit of {}", self.name, rate_text(self.rate), rate_text(self.limit))
    }
}
