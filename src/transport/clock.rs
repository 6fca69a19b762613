//! Real time, or virtual time that passes only when someone waits.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};

use crate::fabric::{Moment, Now};

/// Clones tell the same time.
#[derive(Clone, Debug)]
pub enum Clock {
    System(Instant),
    Virtual(VirtualTime),
}

#[derive(Clone, Debug)]
pub struct VirtualTime {
    now: Arc<Mutex<Now>>,
    /// The moment of `now` that this clock counts from.
    start: Moment,
}

impl Clock {
    pub fn system() -> Self {
        Self::System(Instant::now())
    }

    pub fn starting_at(wall: Timestamp) -> Self {
        let now = Arc::new(Mutex::new(Now { moment: Moment::START, wall }));
        Self::Virtual(VirtualTime { now, start: Moment::START })
    }

    /// The clock of a program that starts now: it tells the same wall time, and its moments begin anew.
    pub fn restarted(&self) -> Self {
        match self {
            Self::System(_) => Self::system(),
            Self::Virtual(time) => Self::Virtual(VirtualTime { now: time.now.clone(), start: time.lock().moment }),
        }
    }

    pub fn is_virtual(&self) -> bool {
        matches!(self, Self::Virtual(_))
    }

    pub fn moment(&self) -> Moment {
        match self {
            Self::System(start) => Moment::START + start.elapsed(),
            Self::Virtual(time) => Moment::START + time.lock().moment.since(time.start),
        }
    }

    pub fn now(&self) -> Now {
        let wall = match self {
            Self::System(_) => Timestamp::now(),
            Self::Virtual(time) => time.lock().wall,
        };
        Now { moment: self.moment(), wall }
    }

    pub fn sleep(&self, duration: Duration) {
        match self {
            Self::System(_) => std::thread::sleep(duration),
            Self::Virtual(time) => {
                let mut now = time.lock();
                *now = Now { moment: now.moment + duration, wall: now.wall.checked_add(duration).unwrap_or(now.wall) };
            }
        }
    }

    /// Steps a virtual wall clock, as NTP or an operator might.
    pub fn step_wall(&self, step: SignedDuration) {
        if let Self::Virtual(time) = self {
            let mut now = time.lock();
            now.wall = now.wall.checked_add(step).unwrap_or(now.wall);
        }
    }
}

impl VirtualTime {
    fn lock(&self) -> MutexGuard<'_, Now> {
        self.now.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
