//! A wall clock that is stepped while the recording goes on.

use std::path::Path;

use fabrictop::{
    store::recording::Recording,
    workers::replay::{self, Options, When},
};
use jiff::SignedDuration;

use super::rig::{Rig, after, scratch};

/// The number of the sweep that `--at` gives, and whether it warns of the clock.
fn sweep_at(path: &Path, seconds: u64) -> (u64, bool) {
    let options = Options { at: Some(When::Exactly(after(seconds))), ..Options::default() };
    let (snapshot, remark) = replay::moment(path, &options).unwrap();
    (snapshot.sweep_count, remark.is_some_and(|remark| remark.text.contains("clock was set back")))
}

#[test]
fn a_clock_that_was_a_day_wrong_for_a_moment_spoils_no_later_time() {
    for hours in [24, -24] {
        let (_folder, path) = scratch();
        let mut rig = Rig::small(&path);
        rig.run(9);
        for step in [hours, -hours] {
            rig.clock.step_wall(SignedDuration::from_hours(step));
            rig.run(2);
        }
        rig.run(16);
        drop(rig);
        assert_eq!([5, 21, 29, 3600].map(|seconds| sweep_at(&path, seconds).0), [3, 11, 15, 15]);
        assert_eq!([21, 29, 3600].map(|seconds| sweep_at(&path, seconds).1), [false; 3]);
        let timeline = Recording::open(&path).unwrap().timeline().unwrap();
        assert!(timeline.end < after(30) && timeline.marks.iter().all(|mark| mark.errors == 0));

        if hours > 0 {
            // As the first release stored it.
            rusqlite::Connection::open(&path).unwrap().execute_batch("DROP TABLE clock_behind").unwrap();
            assert_eq!([5, 21].map(|seconds| sweep_at(&path, seconds).1), [false, true]);
        }
    }
}

#[test]
fn a_time_that_was_recorded_twice_gives_the_second_and_says_so() {
    let (_folder, path) = scratch();
    let mut rig = Rig::small(&path);
    rig.run(21);
    rig.clock.step_wall(SignedDuration::from_secs(-10));
    rig.run(20);
    drop(rig);
    assert_eq!([5, 15, 29].map(|seconds| sweep_at(&path, seconds)), [(3, false), (13, true), (20, false)]);
}
