//! The rate that a link should run at, judged by its like, by what its ends have enabled, by the baseline and by the plan.

use std::fmt;

use rustc_hash::FxHashMap;

use thousands::Separable;

use crate::{
    fabric::{PortIndex, Topology},
    health::{Snapshot, plan::CableState},
    units,
    wire::link::{Speed, Speeds, Width, Widths},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rate {
    pub width: Width,
    pub speed: Speed,
}

impl Rate {
    /// A link whose far end is silent may have its rate at one end only.
    fn of(topology: &Topology, near: PortIndex, far: PortIndex) -> Option<Self> {
        let of_end =
            |end: PortIndex| Some(Self { speed: topology[end].link.speed?, width: topology.cable_width(end)? });
        of_end(near).or_else(|| of_end(far))
    }

    pub fn gbps(self) -> u32 {
        (f64::from(self.width.lanes()) * self.speed.data_gbps()) as u32
    }

    /// The best that two ends have in common, 4x at most. What is not known is taken to be as it runs.
    fn best(self, widths: [Widths; 2], speeds: [Speeds; 2]) -> Self {
        let width = widths[0].common(widths[1]).common(Widths::up_to(Width::X4)).best();
        let speed = speeds[0].common(speeds[1]).best();
        Self { width: width.unwrap_or(self.width), speed: speed.unwrap_or(self.speed) }
    }

    fn capped(self, by: Self) -> Self {
        Self { width: self.width.min(by.width), speed: self.speed.min(by.speed) }
    }

    /// The other rate, if that is faster.
    fn beaten_by(self, other: Self) -> Option<Self> {
        if other.gbps() > self.gbps() { Some(other) } else { None }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.width, self.speed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Model {
    pub is_switch: bool,
    vendor_id: u32,
    pub device_id: u16,
}

/// Links between the same two models are alike. The lesser comes first.
pub type Models = [Model; 2];

pub fn models(topology: &Topology, near: PortIndex, far: PortIndex) -> Models {
    let [a, b] = [near, far].map(|end| {
        let node = topology.node_of(end);
        Model { is_switch: node.is_switch(), vendor_id: node.vendor_id, device_id: node.device_id }
    });
    [a.min(b), a.max(b)]
}

/// A link's rate, and what it is measured against.
#[derive(Clone)]
pub struct Comparison {
    pub rate: Rate,
    /// What the link should run at, if that is more.
    pub expected: Option<Rate>,
    /// Where most of its like are as slow, a faster rate that some of them run at and that its ends have enabled.
    pub reached_by_others: Option<Rate>,
    reference: Reference,
}

#[derive(Clone, Copy)]
enum Reference {
    Likes { usual: Rate, count: usize, others: usize },
    Enabled(Rate),
    Widths { supported: Width, enabled: Width },
    Baseline(Rate),
    Plan(Rate),
}

impl Comparison {
    fn new(rate: Rate, better: Rate, reference: Reference) -> Self {
        Self { rate, expected: rate.beaten_by(better), reached_by_others: None, reference }
    }

    pub fn is_with_baseline(&self) -> bool {
        matches!(self.reference, Reference::Baseline(_))
    }

    pub fn grounds(&self) -> String {
        match self.reference {
            Reference::Likes { usual, count, others } => {
                format!(
                    "{usual} is the rate of {} of {} between these two models",
                    count.separate_with_commas(),
                    units::plural(others, "other link")
                )
            }
            Reference::Enabled(rate) => format!("No other link joins these two models; both ends have {rate} enabled"),
            Reference::Widths { supported, enabled: Width::X1 } => {
                format!("Both ends support {supported}, but one is set to 1x")
            }
            Reference::Widths { enabled, .. } => format!("Both ends have {enabled} enabled"),
            Reference::Baseline(rate) => format!("It ran at {rate} in the baseline"),
            Reference::Plan(rate) => format!("The plan has it at {rate}"),
        }
    }
}

/// How many links run at each rate between each two models.
pub struct Likes(FxHashMap<Models, FxHashMap<Rate, usize>>);

impl Likes {
    pub fn new(topology: &Topology) -> Self {
        let mut likes = FxHashMap::<_, FxHashMap<_, usize>>::default();
        for (near, far) in topology.links().filter(|&(near, _)| !topology.is_inside_switch(near)) {
            if let Some(rate) = Rate::of(topology, near, far) {
                *likes.entry(models(topology, near, far)).or_default().entry(rate).or_default() += 1;
            }
        }
        Self(likes)
    }

    pub fn count(&self, models: Models) -> usize {
        self.0.get(&models).map_or(0, |counts| counts.values().sum())
    }

    /// There is no comparison for a link that is down or whose rate is not known.
    pub fn compare(&self, snapshot: &Snapshot, near: PortIndex) -> Option<Comparison> {
        let topology = &snapshot.topology;
        let far = topology[near].peer.filter(|_| !topology.is_inside_switch(near))?;
        let rate = Rate::of(topology, near, far)?;
        if let Some(planned) = planned_rate(snapshot, near, rate).and_then(|planned| rate.beaten_by(planned)) {
            return Some(Comparison::new(rate, planned, Reference::Plan(planned)));
        }
        if let Some(earlier) = earlier_rate(snapshot, near, far).and_then(|earlier| rate.beaten_by(earlier)) {
            return Some(Comparison::new(rate, earlier, Reference::Baseline(earlier)));
        }
        let mut ends = [near, far].map(|end| topology[end].link);
        // Each plane has one lane by design.
        if topology.planes(near).is_some() {
            for end in &mut ends {
                end.widths_supported = Widths::default();
                end.widths_enabled = Widths::default();
            }
        }
        let supported = rate.best(ends.map(|end| end.widths_supported), ends.map(|end| end.speeds_supported));
        let enabled = rate.best(ends.map(|end| end.widths_enabled), ends.map(|end| end.speeds_enabled));
        let comparison = self.compare_with_like(models(topology, near, far), rate, supported, enabled)?;
        // Nobody builds a fabric of one-lane links, so those are degraded however many there are.
        if comparison.expected.is_none() && rate.width == Width::X1 && supported.width > Width::X1 {
            let width = if enabled.width > Width::X1 { enabled.width } else { supported.width };
            let reference = Reference::Widths { supported: supported.width, enabled: enabled.width };
            return Some(Comparison::new(rate, Rate { width, ..rate }, reference));
        }
        Some(comparison)
    }

    fn compare_with_like(&self, models: Models, rate: Rate, supported: Rate, enabled: Rate) -> Option<Comparison> {
        let counts = self.0.get(&models)?;
        let others = self.count(models).checked_sub(1)?;
        if others == 0 {
            return Some(Comparison::new(rate, enabled, Reference::Enabled(enabled)));
        }
        let without_this = |(&other, &count): (&Rate, &usize)| (if other == rate { count - 1 } else { count }, other);
        let (count, usual) = counts.iter().map(without_this).max_by_key(|&(count, it)| (count, it.gbps(), it.speed))?;
        let reference = Reference::Likes { usual, count, others };
        if others == 1 || 2 * counts.get(&rate)? <= others {
            // A port that is set to two lanes is one half of a split cable.
            let is_split = rate.width == Width::X2 && enabled.width == Width::X2;
            let width = if is_split { Width::X2 } else { supported.width };
            return Some(Comparison::new(rate, usual.capped(Rate { width, ..supported }), reference));
        }
        // Many two-lane links to adapters are two-lane cards.
        let has_two_lane_cards = rate.width == Width::X2 && !models[0].is_switch;
        let possible = if has_two_lane_cards { Rate { width: Width::X2, ..enabled } } else { enabled };
        let fastest = counts.keys().map(|other| other.capped(possible)).max_by_key(|it| (it.gbps(), it.speed))?;
        Some(Comparison { reached_by_others: rate.beaten_by(fastest), ..Comparison::new(rate, rate, reference) })
    }
}

/// A plan that gives only a speed is content with the width that the link has.
fn planned_rate(snapshot: &Snapshot, port: PortIndex, actual: Rate) -> Option<Rate> {
    let cable = snapshot.plan.as_ref()?.cable_at(port).filter(|cable| cable.state == CableState::Right)?;
    cable.rate.map(|planned| Rate { width: planned.width.unwrap_or(actual.width), speed: planned.speed })
}

fn earlier_rate(snapshot: &Snapshot, near: PortIndex, far: PortIndex) -> Option<Rate> {
    let baseline = &snapshot.baseline.as_ref()?.topology;
    let near = baseline.port_index(snapshot.topology.id(near))?;
    let far = baseline.port_index(snapshot.topology.id(far))?;
    if baseline[near].peer == Some(far) { Rate::of(baseline, near, far) } else { None }
}
