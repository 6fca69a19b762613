//! The real binary, recording in one process and replaying in another.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::Command,
};

use fabrictop::{fabric::EventKind, health::Viewpoint, store::recording::Recording, workers::replay};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::rig::{Rig, copy_with_log, frames, last_leaf_port, port_in, query, scratch};
use crate::support::{Process, Pty, fabrictop, run, wait_until};

const WATCH: [&str; 6] = ["watch", "--simulate", "fat-tree:4", "--interval", "50ms", "--record"];

fn recorder(path: &Path) -> Process {
    let before = frame_count(path);
    let process = Process::start(fabrictop().args(WATCH).arg(path));
    wait_until("two more frames", || frame_count(path) >= before + 2);
    process
}

/// As far as they can be read: a writer that starts meanwhile may change a file that was opened as a closed one.
fn frame_count(path: &Path) -> usize {
    let Ok(recording) = Recording::open(path) else { return 0 };
    std::iter::successors(Some(recording.first), |&frame| recording.next(frame).ok()?).count()
}

pub fn replay_json(path: &Path, arguments: &[&str]) -> Value {
    serde_json::from_str(&run(fabrictop().args(["replay", "--json"]).arg(path).args(arguments)).success()).unwrap()
}

#[track_caller]
fn assert_refused(command: &mut Command, path: &Path, cause: &str) {
    let before = fs::read(path).unwrap();
    let finished = run(command.arg(path));
    assert!(finished.status.code() == Some(2) && finished.stderr.contains(cause), "{finished:?}");
    assert!(fs::read(path).unwrap() == before, "the file was changed");
}

#[test]
fn replay_prints_the_moment_asked_for_and_that_serves_as_a_baseline() {
    let (folder, path) = scratch();
    let mut rig = Rig::small(&path);
    let port = last_leaf_port(&rig.control.topology());
    rig.run(61);
    rig.inject(json!({"fault": "add", "port": port, "counter": "SymbolErrorCounter", "amount": 7}));
    rig.run(70);
    drop(rig);
    let symbols =
        |at: &str| port_in(&replay_json(&path, &["--at", at]), &port)["counters"]["SymbolErrorCounter"].clone();
    assert_eq!(["02:01", "02:02", "2026-12-25T03:01:05+01:00"].map(symbols), [0, 7, 7]);
    assert_refused(fabrictop().args(["replay", "--json", "--at", "01:30"]), &path, "runs from 2026-12-25 02:00:00");
    assert_refused(fabrictop().args(["replay", "--json", "--nodes", "nobody"]), &path, "nobody");

    let whole = replay_json(&path, &[]);
    assert_eq!(replay_json(&path, &["--at", whole["taken"].as_str().unwrap()]), whole);
    let host = whole["nodes"].as_array().unwrap().iter().find_map(|node| node["host"].as_str()).unwrap();
    let part = replay_json(&path, &["--nodes", host]);
    assert!((2..whole["nodes"].as_array().unwrap().len()).contains(&part["nodes"].as_array().unwrap().len()));

    let baseline = folder.path().join("before.json");
    fs::write(&baseline, whole.to_string()).unwrap();
    let grown =
        run(fabrictop().args(["snapshot", "--sweeps", "1", "--simulate", "fat-tree:5", "--baseline"]).arg(baseline));
    assert!(grown.success().contains(r#""kind":"added""#));
}

#[test]
fn a_reader_follows_a_writer_in_another_process() {
    let (_folder, path) = scratch();
    let writer = Process::start(fabrictop().args(["watch", "--demo", "--interval", "500ms", "--record"]).arg(&path));
    wait_until("a first frame", || frame_count(&path) > 0);
    let source = replay::open(&path, replay::Options::default()).unwrap();
    let first = source.snapshots.borrow().clone();
    assert_eq!(first.viewpoint, Viewpoint::Following);
    wait_until("a later sweep and a later trap", || {
        let now = source.snapshots.borrow().clone();
        let mut events = now.feed.entries().map(|entry| &entry.event);
        now.sweep_count > first.sweep_count
            && events.any(|event| matches!(event.kind, EventKind::Trap(_)) && event.time > first.taken.wall)
    });
    writer.signal(Signal::SIGTERM);
    writer.wait();
    wait_until("the end to count as the past", || source.snapshots.borrow().viewpoint == Viewpoint::Past);
}

#[test]
fn a_killed_writer_leaves_a_whole_recording_every_time() {
    let (_folder, path) = scratch();
    for pause in 0..8 {
        let writer = recorder(&path);
        std::thread::sleep(std::time::Duration::from_millis(7 * pause));
        let stored = frame_count(&path);
        writer.signal(Signal::SIGKILL);
        writer.wait();
        assert!(frame_count(&path) >= stored);
        assert_eq!(replay_json(&path, &[])["simulated"], true);
        let (_elsewhere, copy) = scratch();
        copy_with_log(&path, &copy);
        assert_eq!(replay_json(&copy, &[]), replay_json(&path, &[]));
    }
    assert_eq!(query(&path, "PRAGMA integrity_check"), ["ok"]);
    assert_eq!(query(&path, "SELECT text FROM events WHERE text LIKE 'Gap%'").len(), 7);
}

#[test]
fn a_full_disk_is_reported_and_recording_resumes() {
    let (_folder, path) = scratch();
    // Past the limit on a file's size, writes fail as on a full disk, and the limit can be lifted from outside.
    let (mut shell, isolated) = (Command::new("sh"), fabrictop());
    shell.envs(isolated.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.args(["-c", r#"echo $$; exec "$@""#, "sh"]).arg(isolated.get_program()).args(WATCH).arg(&path);
    let mut writer = Process::start(&mut shell);
    wait_until("a first frame", || frame_count(&path) > 0);
    let id = writer.wait_for("\n").lines().next().unwrap().to_owned();
    let limit = |size: &str| run(Command::new("prlimit").args(["--pid", &id, &format!("--fsize={size}:")])).success();

    limit("4096");
    writer.wait_for("Cannot record");
    let before = replay_json(&path, &[])["monitor"]["sweep_count"].as_u64().unwrap();
    limit("unlimited");
    writer.wait_for("has resumed");
    assert!(replay_json(&path, &[])["monitor"]["sweep_count"].as_u64().unwrap() > before + 1, "polling stood still");
    assert_eq!(query(&path, "SELECT kind FROM events WHERE text LIKE 'Cannot record%'"), ["monitor"]);
    let recording = Recording::open(&path).unwrap();
    assert_eq!(frames(&recording).into_iter().filter_map(|frame| recording.gap_after(frame).unwrap()).count(), 1);
}

#[test]
fn a_second_writer_is_refused() {
    let (_folder, path) = scratch();
    let first = recorder(&path);
    first.signal(Signal::SIGSTOP);
    wait_until("the first writer to stop", || {
        let before = fs::read(&path).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(200));
        before == fs::read(&path).unwrap()
    });
    assert_refused(fabrictop().args(WATCH), &path, "another fabrictop is recording");
}

#[test]
fn another_fabric_a_newer_format_and_other_files_are_refused_untouched() {
    let (folder, path) = scratch();
    Rig::small(&path).run(3);
    for command in [&["watch"][..], &["serve", "--listen", "127.0.0.1:0"]] {
        assert_refused(
            fabrictop().args(command).args(["--simulate", "fat-tree:64", "--record"]),
            &path,
            "another fabric",
        );
    }
    rusqlite::Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    assert_refused(fabrictop().args(WATCH), &path, "format 2");
    assert_refused(fabrictop().args(["replay", "--json"]), &path, "format 2");

    fs::remove_file(&path).unwrap();
    rusqlite::Connection::open(&path).unwrap().execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (x)").unwrap();
    assert_refused(fabrictop().args(WATCH), &path, "not a fabrictop recording");
    assert_refused(fabrictop().args(["replay", "--json"]), &path, "not a fabrictop recording");
    for notes in ["\n", "call the vendor about leaf7\n"] {
        fs::write(&path, notes).unwrap();
        assert_refused(fabrictop().args(WATCH), &path, "not a fabrictop recording");
        assert_refused(fabrictop().args(["replay", "--json"]), &path, "not a snapshot document");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_reader_needs_no_write_access() {
    let (folder, path) = scratch();
    // Where another user can run it.
    let program = folder.path().join("fabrictop");
    run(Command::new("cp").arg(fabrictop().get_program()).arg(&program)).success();
    let set_modes = |write: u32| {
        for file in fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path()).chain([folder.path().into()])
        {
            fs::set_permissions(file, Permissions::from_mode(0o555 | write)).unwrap();
        }
    };
    let assert_readable = |state: &str| {
        let mut reader = Command::new(&program);
        reader.env_clear().env("HOME", folder.path()).args(["replay", "--json"]).arg(&path);
        if nix::unistd::geteuid().is_root() {
            reader.uid(65534).gid(65534);
        }
        set_modes(0);
        let finished = run(&mut reader);
        set_modes(0o200);
        assert!(finished.stdout.contains("PortXmitData"), "{state}: {finished:?}");
    };
    for (signal, state) in [(Signal::SIGTERM, "closed"), (Signal::SIGKILL, "killed")] {
        let writer = recorder(&path);
        assert_readable("being written");
        writer.signal(signal);
        writer.wait();
        assert_readable(state);
    }
    fs::remove_file(path.with_extension("rec-shm")).unwrap();
    assert_readable("killed, and copied without the log's index");
}

#[test]
fn the_dashboard_steps_back_live_and_in_a_replay() {
    let (_folder, path) = scratch();
    let mut live = Pty::start(fabrictop().args(&WATCH[1..]).arg(&path), 120, 30);
    wait_until("some frames", || frame_count(&path) > 3);
    let mut replay = Pty::start(fabrictop().arg("replay").arg(&path), 120, 30);
    replay.wait_for("FOLLOWING A RECORDING");
    for screen in [&mut live, &mut replay] {
        screen.wait_for("[ earlier");
        screen.keys("[");
        screen.wait_for("THE PAST");
        screen.keys("L");
        screen.wait_until("now", |text| !text.contains("THE PAST"));
    }
    for screen in [&mut replay, &mut live] {
        screen.keys("q");
        assert!(screen.wait().success());
    }
}
