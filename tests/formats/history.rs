//! The samples with a logbook, hosts that went together, and maintenance windows. All three are of one moment.

use fabrictop::store::{LookFile, mutes::MuteFiles};

use super::sample;
use crate::rig::Rig;

const LOOKS: [&str; 2] = ["memory-1-logbook.memory", "recording-1-logbook.rec"];

#[test]
fn a_logbook_is_read_whole() {
    for name in LOOKS {
        let (rig, path) = (Rig::new(), sample(name));
        rig.wait("30d");
        let links = rig.run(&format!("incidents '{}' --by-link --json", path.display())).gives(0).json();
        let link = &links["links"][0];
        assert_eq!((&link["episodes"], &link["repairs"][0]["held"]), (&2.into(), &false.into()), "{name}");
        assert_eq!(link["modules"][0]["serial"], "NEW1");
        let (_, saved) = LookFile::open(&path).unwrap().read().unwrap();
        let stored = serde_json::to_value(&saved).unwrap();
        assert_eq!(stored["awaited"][0]["links"][0]["name"], "cpu01 mlx5_0", "{name}");
        assert_eq!(stored["logbook"]["lost_adapters"].as_object().unwrap().len(), 16);
        assert!(stored["open"].as_array().unwrap().iter().any(|open| open["departed"][3]["name"] == "gpu08"));
    }
}

#[test]
fn a_recording_has_the_window_that_was_open() {
    let check = Rig::new().run(&format!("check '{}'", sample(LOOKS[1]).display()));
    check.says("A maintenance window is open for gpu[05-08]").says("muted node-lost: gpu[05-08]");
}

#[test]
fn the_windows_of_format_4_are_read_whole() {
    let windows = MuteFiles::only(sample("mutes-4.toml")).read().unwrap().windows;
    let read: Vec<_> =
        windows.iter().map(|it| (it.nodes.to_string(), it.mute.reason.as_str(), it.links.len())).collect();
    assert_eq!(read, [("cpu01".into(), "new rack", 1), ("gpu[05-08]".into(), "firmware", 16)]);
    let link = &windows[0].links[0];
    let rate = link.rate.map(|(width, speed)| format!("{width}{speed}"));
    assert_eq!((link.name.as_str(), link.far.port.0, rate.as_deref()), ("cpu01 mlx5_0", 9, Some("4xNDR")));
    assert_eq!(windows[0].end().duration_since(windows[0].mute.since).as_mins(), 10);
}

#[test]
fn the_incidents_of_a_file_without_a_logbook_become_its_history() {
    let path = sample("memory-1-v0.2.memory");
    Rig::new()
        .run(&format!("incidents '{}' --by-link", path.display()))
        .gives(0)
        .says("link-down")
        .says(" episodes on ");
}
