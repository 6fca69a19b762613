//! In a folder that others can write, no link is followed and no FIFO is waited for.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use nix::{sys::stat::Mode, unistd::mkfifo};

use crate::rig::Rig;

const PRECIOUS: &str = "# Someone else's file.\n";

/// Every user can write the service's folder, its `shared` and the state folder.
fn open_house() -> Rig {
    let rig = Rig::new();
    rig.write("precious", PRECIOUS);
    for folder in ["service", "service/shared", "ops"] {
        fs::create_dir_all(rig.file(folder)).unwrap();
        fs::set_permissions(rig.file(folder), fs::Permissions::from_mode(0o770)).unwrap();
    }
    rig
}

fn fifo(path: &Path) {
    mkfifo(path, Mode::S_IRWXU).unwrap();
}

#[test]
fn no_write_follows_a_link_or_waits_for_a_fifo() {
    for (name, command) in [
        ("service/shared/mutes.toml", "mute no-sm:0x0002c90300100000 --reason planned"),
        ("service/shared/mutes.toml.lock", "mute no-sm:0x0002c90300100000 --reason planned"),
        ("ops/resets.jsonl", "reset leaf1 1 --yes"),
        ("service/fabric.rec", "watch --record @service/fabric.rec"),
        ("service/fabric.rec-wal", "watch --record @service/fabric.rec"),
    ] {
        let rig = open_house();
        symlink(rig.file("precious"), rig.file(name)).unwrap();
        let ran = rig.run_for("5s", command).says("a link in a folder that others can write");
        assert_ne!(ran.status, 0, "{ran}");
        assert_eq!(fs::read_to_string(rig.file("precious")).unwrap(), PRECIOUS);

        fs::remove_file(rig.file(name)).unwrap();
        fifo(&rig.file(name));
        assert_ne!(rig.run_for("5s", command).status, 0, "{name}");
    }
}

#[test]
fn a_fifo_holds_up_no_check() {
    let rig = open_house();
    rig.run_for("5s", "watch --record @service/fabric.rec").gives(0);
    for name in ["service/shared/mutes.toml", "service/other.rec", "service/fabric.rec-wal"] {
        fifo(&rig.file(name));
    }
    rig.run("check").gives(0).says("mutes.toml: not a plain file").says("fabric.rec: its -wal file: not a plain file");
    rig.run("check --local").gives(0);
}

#[test]
fn a_link_among_the_services_recordings_is_left_out() {
    let rig = open_house();
    rig.run_for("5s", "watch --record @elsewhere.rec").gives(0);
    symlink(rig.file("elsewhere.rec"), rig.file("service/fabric.rec")).unwrap();
    rig.run("check").gives(0).says("fabric.rec: a link in a folder that others can write");
}

#[test]
fn a_recording_that_would_compute_without_end_is_refused() {
    let rig = Rig::new();
    rig.run_for("5s", "watch --record @past.rec").gives(0);
    let endless = "ALTER TABLE frames RENAME TO real; CREATE VIEW frames AS
                   WITH RECURSIVE more(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM more) SELECT real.* FROM more, real";
    rusqlite::Connection::open(rig.file("past.rec")).unwrap().execute_batch(endless).unwrap();
    rig.run("replay --json @past.rec").gives(2).says("not a fabrictop recording");
}
