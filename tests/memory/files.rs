//! The memory's files: their size, their versions, and what goes wrong with them.

use std::fs;

use fabrictop::{
    fabric::{Look, SubnetId},
    health::Saved,
    store::memory,
    wire::Guid,
    workers::Setup,
};

use super::rig::{BAD_LINK, BURST, NONE, Site, findings, only_file};
use crate::formats::sample;

#[test]
fn a_damaged_file_costs_one_warning_and_the_memory() {
    let site = Site::new();
    site.check();
    let path = only_file(&site.folder());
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
    let (snapshot, warning) = site.check_with(Setup::default());
    assert!(warning.unwrap().ends_with("it is damaged") && snapshot.earlier.is_none());
    site.unwatched(BURST, "1m");
    assert_eq!(findings(&site.check()), [BAD_LINK]);
}

#[test]
fn a_newer_format_is_named_and_left_alone() {
    let site = Site::new();
    site.check();
    let path = only_file(&site.folder());
    fs::write(&path, "fabrictop memory 2\nmore").unwrap();
    assert!(site.check_with(Setup::default()).1.unwrap().contains("format 2"));
    assert_eq!(fs::read_to_string(path).unwrap(), "fabrictop memory 2\nmore");
}

#[test]
fn a_folder_that_cannot_be_written_costs_one_warning_and_never_the_result() {
    let site = Site::new();
    fs::write(site.folder(), "a file in its place").unwrap();
    site.unwatched(r#"{ fault = "train", port = "leaf2/3", width = "1x" }"#, "10s");
    let (snapshot, warning) = site.check_with(Setup::default());
    assert!(warning.unwrap().starts_with("This look is not remembered"));
    assert!(findings(&snapshot)[0].contains("degraded"));
}

#[test]
fn each_subnet_has_a_small_file_and_the_oldest_give_way() {
    let site = Site::new();
    let snapshot = site.check();
    let ours = only_file(&site.folder());
    assert!(ours.metadata().unwrap().len() < 200 * snapshot.topology.ports().count() as u64);
    let write_other = |number| {
        let subnet = SubnetId { switches: vec![Guid(number)], ..SubnetId::default() };
        let look = Look { counters: Some((site.clock.now().wall, Default::default())), ..Look::default() };
        memory::write(&memory::path_for(&site.folder(), &subnet), subnet, &look, &Saved::default()).unwrap();
    };
    site.unwatched(BURST, "1m");
    (1..10).for_each(write_other);
    assert_eq!(findings(&site.check()), [BAD_LINK]);
    site.unwatched("", "1m");
    (10..30).for_each(write_other);
    assert!(site.folder().read_dir().unwrap().count() == 16 && !ours.exists());
    assert_eq!(findings(&site.check()), NONE);
}

/// The sample is of a run that ended with a bad link, a lost leaf, and one incident behind it.
#[test]
fn a_memory_of_format_1_opens_whole() {
    let site = Site::new();
    fs::create_dir(site.folder()).unwrap();
    fs::copy(sample("memory-1.memory"), site.folder().join("sample.memory")).unwrap();
    assert_eq!(site.incidents().iter().filter(|incident| incident.closed.is_some()).count(), 1);
    site.unwatched(&format!(r#"{BURST}, {{ fault = "kill", node = "leaf3" }}"#), "5m");
    site.unwatched(&BURST.replace("leaf2/3", "leaf4/5").replace("60000", "500"), "1m");
    let snapshot = site.check();
    assert_eq!(findings(&snapshot), ["critical node-lost leaf3", BAD_LINK, "critical bad-link leaf4/5 gpu05 mlx5_3/1"]);
    assert!(
        snapshot.findings[..2].iter().all(|finding| finding.first_seen <= snapshot.earlier.as_ref().unwrap().taken)
    );
}
