//! The two clocks. Rates, windows and deadlines use [`Moment`]; wall time is only ever shown or stored.

use std::{ops, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Monotonic time, in nanoseconds since the run began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Moment(u64);

impl Moment {
    pub const START: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl ops::Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}

/// One instant on both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Now {
    pub moment: Moment,
    pub wall: Timestamp,
}

impl Now {
    /// How long ago `then` was. What is from before the run has [`Moment::START`], so only the wall clock can tell.
    pub fn since(self, then: Self) -> Duration {
        if then.moment == Moment::START {
            return self.wall.duration_since(then.wall).try_into().unwrap_or_default();
        }
        self.moment.since(then.moment)
    }

    /// What the wall clock, as it now stands, would have read at an earlier moment.
    pub fn wall_at(self, moment: Moment) -> Timestamp {
        self.wall.checked_sub(self.moment.since(moment)).unwrap_or(self.wall)
    }
}
