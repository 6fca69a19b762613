//! This host's adapters and their transport counters, and the trace being followed.

mod counters;
mod flows;

use std::{collections::VecDeque, time::Duration};

pub use counters::{Group, HardwareCounter};
pub use flows::{AckCounts, AckTally};
use serde::{Deserialize, Serialize};

use super::{History, Now, Text};
use crate::wire::{PortNumber, PortState, rdma_packet::Flow};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LocalAdapters {
    pub host: Text,
    /// `None` until the first reading, and where nothing reads them.
    pub read: Option<Now>,
    /// The time before each of the latest readings, oldest first.
    pub spans: VecDeque<Duration>,
    pub ports: Vec<AdapterPort>,
    pub trace: Option<Trace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AdapterPort {
    pub device: Text,
    pub number: PortNumber,
    /// RoCE rather than InfiniBand or Omni-Path.
    pub ethernet: bool,
    pub state: PortState,
    /// Those that the driver has, in the order of [`HardwareCounter::ALL`].
    pub counters: Vec<Series>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The name of its file.
    pub name: Text,
    /// `None` if the file could not be read.
    pub total: Option<u64>,
    /// The increase in each of the latest spans, oldest first; `None` where it is not known.
    pub rises: VecDeque<Option<u64>>,
}

/// What a followed trace has shown since we began to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub path: Text,
    pub totals: AckCounts,
    /// The worst, worst first.
    pub flows: Vec<(Flow, AckCounts)>,
    /// Lines with no acknowledgement.
    pub skipped: u64,
    /// Events that the kernel dropped.
    pub lost: u64,
    /// Why it cannot be read just now.
    pub fault: Option<Text>,
}

impl LocalAdapters {
    /// Takes in a reading, made `span` after the one before, whose series have no history yet.
    pub fn record(&mut self, now: Now, span: Duration, mut ports: Vec<AdapterPort>) {
        if self.read.replace(now).is_some() {
            push_bounded(&mut self.spans, span);
        }
        for port in &mut ports {
            let same = |earlier: &&mut AdapterPort| (&earlier.device, earlier.number) == (&port.device, port.number);
            let Some(earlier) = self.ports.iter_mut().find(same) else { continue };
            for series in &mut port.counters {
                if let Some(earlier) = earlier.counters.iter_mut().find(|earlier| earlier.name == series.name) {
                    series.continue_from(earlier, span);
                }
            }
        }
        self.ports = ports;
    }

    /// How far back the history goes.
    pub fn window(&self) -> Duration {
        self.spans.iter().copied().fold(Duration::ZERO, Duration::saturating_add)
    }

    /// The sum of these counters' rates a second in each span, oldest first; `None` where none is known.
    pub fn rates<'a>(&self, counters: impl Iterator<Item = &'a Series>) -> Vec<Option<f64>> {
        let mut rates = vec![None; self.spans.len()];
        for series in counters {
            let newest_first = rates.iter_mut().zip(&self.spans).rev().zip(series.rises.iter().rev());
            for ((rate, span), rise) in newest_first.filter(|((_, span), _)| !span.is_zero()) {
                if let Some(rise) = *rise {
                    *rate.get_or_insert(0.0) += rise as f64 / span.as_secs_f64();
                }
            }
        }
        rates
    }
}

impl AdapterPort {
    /// `mlx5_0/1`.
    pub fn title(&self) -> String {
        format!("{}/{}", self.device, self.number)
    }

    pub fn counters_in(&self, group: Group) -> impl Iterator<Item = &Series> + Clone {
        self.counters.iter().filter(move |series| series.counter().is_some_and(|counter| counter.group == group))
    }

    /// Whom the rises in the history blame.
    pub fn blame(&self) -> Blame {
        let rose = |group| self.counters_in(group).any(|series| series.recent_rise() > Some(0));
        match (rose(Group::Sequence), rose(Group::NotReady) || rose(Group::Fatal)) {
            (true, true) => Blame::Both,
            (true, false) => Blame::Fabric,
            // A receiver that stalls or ends its QP also causes timeouts, so timeouts do not blame the fabric here.
            (false, true) => Blame::Application,
            _ if rose(Group::Timeout) => Blame::FabricOrPeer,
            _ if self.counters.iter().any(|series| matches!(series.rises.back(), Some(Some(_)))) => Blame::Quiet,
            _ => Blame::Unknown,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Blame {
    #[strum(serialize = "nobody")]
    Quiet,
    /// No counter has two readings.
    Unknown,
    Application,
    #[strum(serialize = "fabric or peer")]
    FabricOrPeer,
    Fabric,
    Both,
}

impl Blame {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Series {
    /// No adapter counts errors faster, so a fall that would need more is a reload of the driver, not a wrap.
    const FASTEST_RISE_PER_SECOND: f64 = 50e6;

    pub fn new(name: &str, total: Option<u64>) -> Self {
        Self { name: name.into(), total, rises: VecDeque::new() }
    }

    pub fn counter(&self) -> Option<&'static HardwareCounter> {
        HardwareCounter::named(&self.name)
    }

    /// Over the whole history.
    pub fn recent_rise(&self) -> Option<u64> {
        self.rises.iter().flatten().copied().reduce(u64::saturating_add)
    }

    fn continue_from(&mut self, earlier: &mut Self, span: Duration) {
        let wrapped = |before: u64, now: u64| {
            let rise = u32::try_from(now).ok()?.wrapping_sub(before.try_into().ok()?);
            let plausible = rise < 1 << 31 && f64::from(rise) <= Self::FASTEST_RISE_PER_SECOND * span.as_secs_f64();
            (plausible && self.counter()?.wraps).then_some(rise.into())
        };
        let totals = earlier.total.zip(self.total);
        let rise = totals.and_then(|(before, now)| now.checked_sub(before).or_else(|| wrapped(before, now)));
        self.rises = std::mem::take(&mut earlier.rises);
        push_bounded(&mut self.rises, rise);
    }
}

fn push_bounded<T>(history: &mut VecDeque<T>, latest: T) {
    if history.len() >= History::SWEEPS {
        history.pop_front();
    }
    history.push_back(latest);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(name: &str, totals: &[Option<u64>]) -> LocalAdapters {
        let mut adapters = LocalAdapters::default();
        for &total in totals {
            let (number, state, counters) = (PortNumber(1), PortState::Active, vec![Series::new(name, total)]);
            let port = AdapterPort { device: "mlx5_0".into(), number, ethernet: false, state, counters };
            adapters.record(Now::default(), Duration::from_secs(2), vec![port]);
        }
        adapters
    }

    fn rates(name: &str, totals: &[Option<u64>]) -> Vec<Option<f64>> {
        let adapters = after(name, totals);
        adapters.rates(adapters.ports[0].counters.iter())
    }

    #[test]
    fn a_wrap_is_a_rise_and_a_reload_or_a_failed_read_is_unknown() {
        let near_the_top = Some(u64::from(u32::MAX) - 3);
        assert_eq!(rates("packet_seq_err", &[near_the_top, Some(6), Some(6)]), [Some(5.0), Some(0.0)]);
        assert_eq!(rates("rcvd_seq_err", &[near_the_top, Some(6)]), [None]);
        assert_eq!(rates("packet_seq_err", &[Some(3_000_000_000), Some(0), Some(2)]), [None, Some(1.0)]);
        assert_eq!(rates("packet_seq_err", &[Some(1), None, Some(9), Some(9)]), [None, None, Some(0.0)]);
    }

    #[test]
    fn a_rise_blames_until_it_leaves_the_history() {
        let blame = |name, quiet_readings| {
            let totals: Vec<_> = [Some(7)].into_iter().chain(vec![Some(8); quiet_readings]).collect();
            after(name, &totals).ports[0].blame()
        };
        assert_eq!(blame("out_of_sequence", 0), Blame::Unknown);
        assert_eq!(blame("out_of_sequence", History::SWEEPS), Blame::Fabric);
        assert_eq!(blame("out_of_sequence", History::SWEEPS + 1), Blame::Quiet);
        assert_eq!(blame("RnrNak", 1), Blame::Application);
        assert_eq!(blame("RcTimeOut", 1), Blame::FabricOrPeer);
    }
}
