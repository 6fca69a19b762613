//! Sums over the whole fabric, for each sweep.

use std::time::Duration;

use crate::fabric::{Direction, History, Now, PortIndex, SweepRecord};

/// Of the ports in scope, in one sweep.
#[derive(Clone, Copy)]
pub struct SweepTotals {
    ended: Now,
    pub span: Duration,
    /// Bytes a second that all ports send; `None` if none had a rate.
    pub sent: Option<f64>,
}

/// One for each sweep of the history. Those in `earlier` are not added up again.
pub(super) fn of_history(history: &History, ports: &[PortIndex], earlier: &[SweepTotals]) -> Vec<SweepTotals> {
    let totals = |sweep: &SweepRecord| {
        let known = earlier.iter().find(|known| known.ended == sweep.ended).copied();
        known.unwrap_or_else(|| {
            let rates = ports.iter().filter_map(|&port| sweep.load(port).data_rate(Direction::Transmit));
            SweepTotals { ended: sweep.ended, span: sweep.span, sent: rates.map(|rate| rate.0).reduce(|a, b| a + b) }
        })
    };
    history.sweeps().map(totals).collect()
}
