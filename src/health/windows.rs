//! The maintenance windows that are known, and what they cover while the topology changes.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    maintenance::{Maintenance, WorkAreas},
    time::between,
};
use crate::fabric::{Look, Moment, Observation, Phase};

/// What came in a window may be read up to this long after its end, or after the start of a later run.
const READ_LATE: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Windows {
    all: Vec<Maintenance>,
    /// The oldest reading that this run compares with, once it has been needed.
    unwatched_since: Option<Timestamp>,
    areas: Arc<WorkAreas>,
    /// The revision of the topology and the positions of the windows that `areas` was made from.
    made_from: Option<(u64, Vec<usize>)>,
}

impl Windows {
    pub fn all(&self) -> &[Maintenance] {
        &self.all
    }

    /// True if they differ from those before.
    pub fn set(&mut self, all: &[Maintenance]) -> bool {
        if self.all == all {
            return false;
        }
        self.all = all.to_vec();
        self.made_from = None;
        true
    }

    /// It is the same `Arc` until they change.
    pub fn areas(&self) -> &Arc<WorkAreas> {
        &self.areas
    }

    /// `earlier` is the look that this run compares with.
    pub fn follow(&mut self, observed: &Observation, earlier: Option<&Look>) {
        if let Some(earlier) = earlier
            && self.unwatched_since.is_none()
            && !self.all.is_empty()
        {
            self.unwatched_since = Some(earlier.read_at.iter().copied().fold(earlier.taken, Ord::min));
        }
        let now = observed.taken.wall;
        let is_young = observed.phase != Phase::Discovering && observed.taken.moment < Moment::START + READ_LATE;
        let matters = |window: &Maintenance| {
            between(window.end(), now) < READ_LATE
                || is_young && self.unwatched_since.is_some_and(|it| it < window.end())
        };
        let wanted: Vec<_> = (0..self.all.len()).filter(|&at| matters(&self.all[at])).collect();
        let key = (observed.topology.revision(), wanted);
        if self.made_from.as_ref() != Some(&key) {
            let areas = WorkAreas::new(key.1.iter().map(|&at| &self.all[at]), observed);
            if areas != *self.areas {
                self.areas = Arc::new(areas);
            }
            self.made_from = Some(key);
        }
    }
}
