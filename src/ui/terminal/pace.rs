//! How soon the next frame may go, so that a storm of events cannot fill a slow link.

use std::time::{Duration, Instant};

/// In each interval: 3,648 bytes at 80x24, which is more than a whole table takes.
const BYTES_PER_CELL: f64 = 1.9;
/// News between sweeps does not wait longer for a longer interval.
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// Frames may run this far ahead of their allowance, so that ordinary ones never wait.
const CREDIT: Duration = Duration::from_secs(1);
/// Frames are free for this long after a key, since its result may come in a later snapshot.
const ANSWER_TIME: Duration = Duration::from_secs(2);

pub struct Pace {
    free_until: Instant,
    /// When the allowance will have covered every frame so far.
    paid_at: Instant,
}

impl Pace {
    /// At the start, and afresh whenever the user does something.
    pub fn prompted(now: Instant) -> Self {
        Self { free_until: now + ANSWER_TIME, paid_at: now }
    }

    pub fn wait(&self, now: Instant) -> Duration {
        self.paid_at.saturating_duration_since(now + CREDIT)
    }

    /// `interval` is the one asked for between sweeps; 0 lifts the limit.
    pub fn spend(&mut self, now: Instant, bytes_per_cell: f64, interval: Duration) {
        if now >= self.free_until {
            let cost = interval.min(LONGEST_INTERVAL).mul_f64(bytes_per_cell / BYTES_PER_CELL);
            self.paid_at = self.paid_at.max(now) + cost;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_secs(2);

    /// How many of the frames offered in 100 sweeps at 80x24 are sent at once.
    fn frames_sent(bytes: u32, per_sweep: u32) -> u32 {
        let start = Instant::now();
        let mut pace = Pace::prompted(start);
        let mut sent = 0;
        for now in (0..100 * per_sweep).map(|frame| start + ANSWER_TIME + INTERVAL / per_sweep * frame) {
            if pace.wait(now).is_zero() {
                pace.spend(now, f64::from(bytes) / (80.0 * 24.0), INTERVAL);
                sent += 1;
            }
        }
        sent
    }

    #[test]
    fn ordinary_frames_never_wait() {
        assert_eq!([frames_sent(3500, 1), frames_sent(400, 8)], [100, 800]);
    }

    #[test]
    fn frames_of_any_size_and_number_stay_under_4_kb_a_sweep() {
        for (bytes, per_sweep) in [(700, 8), (2600, 8), (6000, 8), (20_000, 100)] {
            let mean = frames_sent(bytes, per_sweep) * bytes / 100;
            assert!((3400..4000).contains(&mean), "{mean} for {per_sweep} frames of {bytes}");
        }
    }

    #[test]
    fn the_answer_to_a_key_costs_nothing() {
        let now = Instant::now();
        let mut pace = Pace::prompted(now);
        pace.spend(now + ANSWER_TIME / 2, 10.0, INTERVAL);
        assert_eq!(pace.wait(now + ANSWER_TIME / 2), Duration::ZERO);
    }
}
