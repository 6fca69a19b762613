//! What the dashboard writes to the disk, and what happens when it cannot.

use std::{fs, path::Path};

use super::{dashboard, shell};
use crate::support::{Pty, fabrictop, fabrictop_in, run};

/// The demo's port with a saturated counter, which makes a finding from the first sweep on.
const SATURATED: &str = "/gpu0009 mlx5_1/1\r";

/// Saves a snapshot, mutes and resets. Each must fail with `cause`, and leave the finding and the counter as they were.
fn try_every_write(pty: &mut Pty, cause: &str) {
    pty.resize(240, 24);
    pty.wait_for("saturated");
    pty.keys(SATURATED);
    for (keys, refusal) in [("w", "Not saved"), ("mon order\r", "mutes.toml"), ("Xy", "resets.jsonl")] {
        pty.keys(keys);
        pty.wait_until(refusal, |screen| screen.contains(refusal) && screen.contains(cause));
    }
    for age in ["read 1s ago", "read 0s ago"] {
        pty.wait_for(age);
    }
    pty.keys("2");
    pty.keys(SATURATED);
    let screen = pty.wait_for("1 port listed");
    assert!(screen.contains("≥65,535") && !screen.contains("muted"), "{screen}");
    pty.keys("q");
    assert!(pty.wait().success());
}

#[test]
fn a_snapshot_is_saved_and_the_screen_says_where() {
    let home = tempfile::tempdir().unwrap();
    let mut pty = dashboard(&mut fabrictop_in(home.path()));
    pty.resize(200, 24);
    pty.keys("w");
    let screen = pty.wait_for(".json");
    let path = screen.split_whitespace().find(|word| word.ends_with(".json")).unwrap();
    assert!(fabrictop::store::document::read(Path::new(path)).is_ok());
}

#[test]
fn a_home_that_cannot_be_written_gives_messages_and_the_dashboard_goes_on() {
    let home = tempfile::tempdir().unwrap();
    let mut pty = Pty::start(fabrictop_in(home.path()).arg("--demo"), 80, 24);
    pty.wait_for("Overview");
    // A file in the folder's place stops root too, which permissions do not.
    fs::write(home.path().join(".local"), "").unwrap();
    // Said once, and it would take the place of a refusal if it came later.
    pty.wait_for("The mutes stay as they were");
    try_every_write(&mut pty, "Not a directory");
}

#[test]
fn a_disk_with_no_room_gives_messages_and_every_file_stays_as_it_was() {
    let home = tempfile::tempdir().unwrap();
    let state = home.path().join(".local/state/fabrictop");
    fs::create_dir_all(&state).unwrap();
    // Each is just short of the 512 bytes that a file may have, so that a write gets part of the way.
    let mute = format!("id = 'no-sm'\nreason = '{}'\nuser = 'ops'\nsince = '2026-01-01T00:00:00Z'", "x".repeat(400));
    let files = [
        ("simulated-mutes.toml", format!("format = 1\n[[mute]]\n{mute}\n")),
        ("resets.jsonl", format!("{{\"format\":1,\"node\":\"{}\"}}\n", "x".repeat(400))),
    ];
    files.iter().for_each(|(name, text)| fs::write(state.join(name), text).unwrap());
    let mut pty = shell(home.path(), &["-c", "ulimit -f 1; exec \"$BINARY\" --demo"]);
    try_every_write(&mut pty, "File too large");
    for (name, text) in files {
        assert_eq!(fs::read_to_string(state.join(name)).unwrap(), text);
    }
    assert_eq!(fs::read_dir(state.join("snapshots")).unwrap().count(), 0);
}

#[test]
fn a_disk_that_fills_under_a_recording_gives_a_message_and_what_was_recorded_stays() {
    let home = tempfile::tempdir().unwrap();
    let mut pty = shell(home.path(), &["-c", "ulimit -f 600; exec $RUN --record fabric.rec"]);
    // A row of the feed would start with its time.
    pty.wait_for("\n Cannot record to");
    pty.keys("q");
    assert!(pty.wait().success());
    let document = run(fabrictop().args(["replay", "--json"]).arg(home.path().join("fabric.rec"))).success();
    assert!(document.contains("host0008"));
}
