//! A recording that is copied or moved while it is written, and so is parted from its log.

use std::{fs, path::Path};

use fabrictop::{store::recording::Recording, workers::replay};

use super::rig::{Rig, after, copy_with_log, replayed_at, scratch};

/// Five sweeps, of which readers have kept the last two from reaching the file whole.
fn held_back_by_readers(path: &Path) -> Rig {
    held_back_after(path, 3)
}

fn held_back_after(path: &Path, sweeps: u64) -> Rig {
    let mut rig = Rig::small(path);
    rig.run(2 * sweeps - 1);
    for _ in 0..2 {
        let _reader = Recording::open(path).unwrap();
        rig.run(2);
    }
    rig
}

#[test]
fn between_sweeps_the_one_file_holds_them_all_and_reading_it_leaves_nothing_behind() {
    let ((_folder, path), (elsewhere, copy)) = (scratch(), scratch());
    let mut rig = Rig::small(&path);
    rig.run(9);
    fs::copy(&path, &copy).unwrap();
    assert_eq!(replayed_at(&copy, after(9)).sweep_count, 5);
    assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 1);
}

#[test]
fn a_copy_that_needs_its_log_says_so_and_is_whole_with_it() {
    // Whether it does depends on how the last sweeps fall on the file's pages.
    for sweeps in 3..30 {
        let ((_folder, path), (_elsewhere, copy)) = (scratch(), scratch());
        let _rig = held_back_after(&path, sweeps);
        fs::copy(&path, &copy).unwrap();
        let Err(refusal) = replay::moment(&copy, &replay::Options::default()) else { continue };
        assert!(refusal.to_string().contains("copied without the -wal file"), "{refusal}");
        copy_with_log(&path, &copy);
        assert_eq!(replay::moment(&copy, &replay::Options::default()).unwrap().0.sweep_count, sweeps + 2);
        return;
    }
    panic!("no copy needed its log");
}

#[test]
fn a_recording_that_is_moved_away_is_whole_whether_the_writer_goes_on_or_ends() {
    for seconds_more in [10, 0] {
        let (folder, path) = scratch();
        let mut rig = held_back_by_readers(&path);
        let moved = folder.path().join("yesterday.rec");
        fs::rename(&path, &moved).unwrap();
        rig.run(seconds_more);
        drop(rig);
        assert_eq!(replayed_at(&moved, after(9)).sweep_count, 5);
        assert_eq!(Recording::open(&path).is_ok_and(|begun| begun.first.time >= after(9)), seconds_more > 0);
    }
}

#[test]
fn a_second_writer_on_the_old_name_spoils_neither_recording() {
    for has_ended in [false, true] {
        let (folder, path) = scratch();
        let mut first = Rig::small(&path);
        first.run(3);
        let moved = folder.path().join("yesterday.rec");
        fs::rename(&path, &moved).unwrap();
        let before = fs::read(&moved).unwrap();
        let second = Some(held_back_by_readers(&path)).filter(|_| !has_ended);
        drop(first);
        drop(second);
        assert!(fs::read(&moved).unwrap() == before, "the moved file was changed");
        assert_eq!([&moved, &path].map(|file| replayed_at(file, after(9)).sweep_count), [2, 5]);
    }
}

#[test]
fn a_copy_with_its_log_but_not_the_index_is_read_with_nothing_written_beside_it() {
    let ((_folder, path), (elsewhere, copy)) = (scratch(), scratch());
    let _rig = held_back_by_readers(&path);
    copy_with_log(&path, &copy);
    let contents = || ["rec", "rec-wal"].map(|ending| fs::read(copy.with_extension(ending)).unwrap());
    let before = contents();
    assert_eq!(replayed_at(&copy, after(9)).sweep_count, 5);
    assert!(fs::read_dir(elsewhere.path()).unwrap().count() == 2 && contents() == before);
}
