//! A link that runs slower than it should.

use rustc_hash::FxHashMap;

use crate::{
    fabric::{FindingKind, PortIndex, Snapshot, Topology, units},
    health::{
        candidate::{Candidate, first_end},
        facts::Facts,
        wording::Wording,
    },
    wire::link::{LinkSettings, Speed, Speeds, Width, Widths},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate(Width, Speed);

impl Rate {
    pub fn of(link: &LinkSettings) -> Option<Self> {
        Some(Self(link.width?, link.speed?))
    }

    fn gbps(self) -> u32 {
        (f64::from(self.0.lanes()) * self.1.data_gbps()) as u32
    }

    /// The best that two ends have in common, 4x at most. What is not known is taken to be as it runs.
    fn best(self, widths: [Widths; 2], speeds: [Speeds; 2]) -> Self {
        let width = widths[0].common(widths[1]).common(Widths::up_to(Width::X4)).best();
        Self(width.unwrap_or(self.0), speeds[0].common(speeds[1]).best().unwrap_or(self.1))
    }

    fn capped(self, by: Self) -> Self {
        Self(self.0.min(by.0), self.1.min(by.1))
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.0, self.1)
    }
}

type Models = [(bool, u32, u16); 2];

fn models(topology: &Topology, near: PortIndex, far: PortIndex) -> Models {
    let [a, b] =
        [near, far].map(|end| topology.node_of(end)).map(|node| (node.is_switch(), node.vendor_id, node.device_id));
    [a.min(b), a.max(b)]
}

/// A link whose far end is silent may have its rate at one end only.
fn rate(topology: &Topology, near: PortIndex, far: PortIndex) -> Option<Rate> {
    Rate::of(&topology[near].link).or(Rate::of(&topology[far].link))
}

/// How many links run at each rate between each two device models.
pub struct Likes(FxHashMap<Models, FxHashMap<Rate, usize>>);

/// A link's rate, and what it is measured against.
#[derive(Clone)]
pub struct Comparison {
    pub rate: Rate,
    /// What it should run at, if that is more.
    pub expected: Option<Rate>,
    reference: Reference,
}

#[derive(Clone, Copy)]
enum Reference {
    Likes { usual: Rate, count: usize, others: usize },
    Enabled(Rate),
    Baseline(Rate),
}

impl Comparison {
    pub fn grounds(&self) -> String {
        match self.reference {
            Reference::Likes { usual, count, others } => {
                let (count, others) = (indicatif::HumanCount(count as u64), units::plural(others, "other link"));
                format!("{usual} is the rate of {count} of {others} between these two models")
            }
            Reference::Enabled(rate) => format!("No other link joins these two models; both ends have {rate} enabled"),
            Reference::Baseline(rate) => format!("It ran at {rate} in the baseline"),
        }
    }
}

impl Likes {
    pub fn new(topology: &Topology) -> Self {
        let mut likes = FxHashMap::<_, FxHashMap<_, usize>>::default();
        for (near, far) in topology.links() {
            if let Some(rate) = rate(topology, near, far) {
                *likes.entry(models(topology, near, far)).or_default().entry(rate).or_default() += 1;
            }
        }
        Self(likes)
    }

    /// `None` for a link that is down or whose rate is not known.
    pub fn compare(&self, snapshot: &Snapshot, near: PortIndex) -> Option<Comparison> {
        let topology = &snapshot.topology;
        let far = topology[near].peer?;
        let rate = rate(topology, near, far)?;
        let judged = |better: Rate, reference| Comparison {
            rate,
            expected: (better.gbps() > rate.gbps()).then_some(better),
            reference,
        };
        let ends = [near, far].map(|end| &topology[end].link);
        let supported = rate.best(ends.map(|end| end.widths_supported), ends.map(|end| end.speeds_supported));
        let enabled = rate.best(ends.map(|end| end.widths_enabled), ends.map(|end| end.speeds_enabled));
        let counts = self.0.get(&models(topology, near, far))?;
        let others = counts.iter().map(|(&other, &count)| (count - usize::from(other == rate), other));
        let (count, usual) = others.clone().max_by_key(|&(count, other)| (count, other.gbps(), other.1))?;
        let others = others.map(|(count, _)| count).sum();
        let today = if others == 0 {
            judged(enabled, Reference::Enabled(enabled))
        } else {
            let unlike_most = others == 1 || 2 * counts.get(&rate)? <= others;
            // A port that is set to two lanes is one half of a split cable.
            let lanes = if (rate.0, enabled.0) == (Width::X2, Width::X2) { Width::X2 } else { supported.0 };
            let better = if unlike_most { usual.capped(Rate(lanes, supported.1)) } else { rate };
            judged(better, Reference::Likes { usual, count, others })
        };
        let earlier = earlier_rate(snapshot, near, far).map(|earlier| judged(earlier, Reference::Baseline(earlier)));
        Some(earlier.filter(|earlier| earlier.expected.is_some()).unwrap_or(today))
    }
}

fn earlier_rate(snapshot: &Snapshot, near: PortIndex, far: PortIndex) -> Option<Rate> {
    let baseline = &snapshot.baseline.as_ref()?.topology;
    let (near, far) =
        (baseline.port_index(snapshot.topology.id(near))?, baseline.port_index(snapshot.topology.id(far))?);
    rate(baseline, near, far).filter(|_| baseline[near].peer == Some(far))
}

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let (topology, likes) = (facts.topology(), Likes::new(facts.topology()));
    let candidate = |(a, b): (PortIndex, PortIndex)| {
        let comparison = likes.compare(facts.snapshot, a)?;
        let (rate, expected) = (comparison.rate, comparison.expected?);
        let near = first_end(topology, a, b);
        let describe = move |facts: &Facts| {
            let advice = if rate.0 < expected.0 {
                "Lanes have failed: reseat and clean both ends, then replace the cable."
            } else {
                "Reseat the cable, and check that it is rated for this speed and that both ends have the speed enabled."
            };
            Wording::at(facts.link(near), format!("runs at {rate}, not {expected}"), advice)
                .because([comparison.grounds()])
        };
        let weight = f64::from(expected.gbps()) / f64::from(rate.gbps());
        // The link to a SHARP node is inside its switch, and no cable.
        let inside = [a, b].iter().any(|&end| topology.node_of(end).is_aggregation_node());
        (!inside).then(|| Candidate { weight, ..Candidate::link(FindingKind::Degraded, topology, near, describe) })
    };
    topology.links().filter_map(candidate).collect()
}
