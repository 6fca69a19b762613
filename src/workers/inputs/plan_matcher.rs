//! Keeps a live snapshot's comparison with the cabling plan up to date.

use std::sync::Arc;

use crate::{
    fabric::{Event, EventKind, Phase, Severity, plan::Plan},
    health::{Snapshot, plan::PlanMatch},
    units,
    workers::Input,
};

/// `check` lists more.
const MOST_ROWS_TOLD: usize = 20;

pub struct PlanMatcher {
    plan: Arc<Plan>,
    latest: Option<Arc<PlanMatch>>,
}

impl PlanMatcher {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self { plan, latest: None }
    }
}

impl Input for PlanMatcher {
    fn add_to(&mut self, snapshot: &mut Snapshot, events: &mut Vec<Event>) -> bool {
        let now = snapshot.taken;
        if snapshot.phase == Phase::Discovering {
            return false;
        }
        let is_first = self.latest.is_none();
        self.latest.take_if(|latest| !latest.fits(&snapshot.topology));
        let compare = || Arc::new(PlanMatch::new(self.plan.clone(), &snapshot.topology, &snapshot.hosts));
        let latest = self.latest.get_or_insert_with(compare).clone();
        if is_first {
            let warning = |text| Event::new(now.wall, Severity::Warning, EventKind::Monitor, None, text);
            events.extend(left_out_warnings(&latest).into_iter().map(warning));
        }
        snapshot.set_plan(latest);
        is_first
    }
}

pub fn left_out_warnings(plan: &PlanMatch) -> Vec<String> {
    let told = plan.left_out.iter().take(MOST_ROWS_TOLD);
    let mut warnings: Vec<_> = told.map(|row| format!("Left out of the plan: {row}")).collect();
    let untold = plan.left_out.len() - warnings.len();
    if untold > 0 {
        warnings
            .push(format!("Left out of the plan: {}; fabrictop check says more", units::plural(untold, "more row")));
    }
    warnings.extend(plan.omissions().iter().map(ToString::to_string));
    warnings
}
