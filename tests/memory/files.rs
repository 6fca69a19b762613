//! The memory's files: their size, their versions, and what goes wrong with them.

use std::fs;

use fabrictop::{
    fabric::{Look, SubnetId},
    health::Saved,
    store::memory,
    wire::Guid,
};

use super::{BURST, KILL_LEAF, checked, only_file};
use crate::{formats::sample, rig::Rig};

#[test]
fn a_damaged_file_costs_one_warning_and_the_memory() {
    let rig = checked();
    let path = only_file(&rig.memory_folder());
    let whole = fs::read(&path).unwrap();
    let mut random = fastrand::Rng::with_seed(15);
    for round in 0..200 {
        let mut bytes = whole.clone();
        bytes[random.usize(..whole.len())] ^= random.u8(1..);
        bytes.truncate(if round % 4 == 0 { random.usize(..whole.len()) } else { whole.len() });
        fs::write(&path, bytes).unwrap();
        if let Ok((look, _)) = memory::read(&path) {
            assert!(look.topology.ports().count() > 100, "damage passed for data");
        }
    }
    fs::write(&path, &whole[..whole.len() / 2]).unwrap();
    assert_eq!(rig.run("check").gives(0).says("it is damaged").never_says("Continues").stderr.lines().count(), 1);
    rig.unwatched(BURST, "1m");
    rig.run("check").gives(1).never_says("it is damaged");
}

#[test]
fn a_newer_format_is_named_and_left_alone() {
    let rig = checked();
    let path = only_file(&rig.memory_folder());
    fs::write(&path, "fabrictop memory 2\nmore").unwrap();
    rig.run("check").gives(0).says("format 2");
    assert_eq!(fs::read_to_string(path).unwrap(), "fabrictop memory 2\nmore");
}

#[test]
fn a_folder_that_cannot_be_written_costs_one_warning_and_never_the_result() {
    let rig = Rig::new();
    rig.write("ops/memory", "a file in its place");
    rig.unwatched(r#"{ fault = "train", port = "leaf2/3", width = "1x" }"#, "10s");
    let ran = rig.run("check").gives(1).says("degraded").says("This look is not remembered");
    assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
}

#[test]
fn each_subnet_has_a_small_file_and_the_oldest_give_way() {
    let rig = checked();
    let ours = only_file(&rig.memory_folder());
    assert!(ours.metadata().unwrap().len() < 200 * rig.control.topology().ports().count() as u64);
    let write_other = |number| {
        let subnet = SubnetId { switches: vec![Guid(number)], ..SubnetId::default() };
        let look = Look { taken: rig.clock.now().wall, counters: Some(Default::default()), ..Look::default() };
        memory::write(&memory::path_for(&rig.memory_folder(), &subnet), subnet, &look, &Saved::default()).unwrap();
    };
    rig.unwatched(BURST, "1m");
    (1..10).for_each(write_other);
    rig.run("check").gives(1);
    rig.wait("1m");
    (10..30).for_each(write_other);
    assert!(rig.memory_folder().read_dir().unwrap().count() == 16 && !ours.exists());
    rig.run("check").gives(0);
}

/// The sample is of a run that ended with a bad link, a lost leaf, and one incident behind it.
#[test]
fn a_memory_of_format_1_is_carried_on_from() {
    let rig = Rig::new();
    rig.write("ops/memory/sample.memory", fs::read(sample("memory-1.memory")).unwrap());
    let before = rig.run("incidents --json").json()["incidents"].as_array().unwrap().clone();
    assert_eq!(before.iter().filter(|incident| incident["closed"].is_string()).count(), 1);
    rig.unwatched(&[BURST, KILL_LEAF].join(", "), "5m");
    rig.unwatched(&BURST.replace("leaf2/3", "leaf4/5").replace("60000", "500"), "1m");
    let ran = rig.run("check --json").gives(1);
    let faults = ran.faults();
    assert!(faults.len() == 3 && faults[0].starts_with("leaf3") && faults[2].starts_with("leaf4/5"), "{ran}");
    for finding in &ran.json()["findings"].as_array().unwrap()[..2] {
        assert!(before.iter().any(|old| old["id"] == finding["id"] && old["first_seen"] == finding["first_seen"]));
    }
}
