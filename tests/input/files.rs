//! Files in other forms than the usual one, and a home that is broken.

use std::fs;

use nix::{sys::signal::Signal, unistd::mkfifo};
use tempfile::tempdir;

use super::{fabrictop, gzip};
use crate::support::{Process, Pty, Wiring, run};

#[test]
fn a_named_host_that_is_absent_keeps_a_check_from_passing() {
    let home = tempdir().unwrap();
    fs::write(home.path().join("now"), Wiring::small().text()).unwrap();
    fs::write(home.path().join("earlier"), Wiring::small().host("node6", ("leaf1", 4)).text()).unwrap();
    for (arguments, status) in [
        ("check --interval 0 --nodes node[4-5]", 0),
        ("check --interval 0 --nodes node[4-6]", 3),
        ("errors --nodes node[4-6]", 3),
        ("check --interval 0 --nodes node[4-6] --baseline earlier", 1),
    ] {
        let finished = run(&mut fabrictop(home.path(), &format!("{arguments} --simulate now")));
        assert_eq!(finished.status.code(), Some(status), "{arguments}: {finished:?}");
        assert_eq!(finished.stderr.contains("not on the fabric: node6"), status != 0, "{finished:?}");
    }
}

#[test]
fn either_kind_of_baseline_may_be_packed() {
    let home = tempdir().unwrap();
    let fabrictop = |arguments: &str| run(&mut fabrictop(home.path(), arguments)).success();
    fs::write(home.path().join("small.topo.GZ"), gzip(Wiring::small().text().as_bytes())).unwrap();
    let document = fabrictop("snapshot --interval 0 --simulate small.topo.GZ");
    fs::write(home.path().join("small.json.gz"), gzip(document.as_bytes())).unwrap();
    for (baseline, compared) in [("small.topo.GZ", "the baseline's cabling"), ("small.json.gz", "the snapshot of")] {
        let report = fabrictop(&format!("check --interval 0 --simulate small.topo.GZ --baseline {baseline}"));
        assert!(report.contains(compared) && report.ends_with("No findings.\n"), "{report}");
    }
    assert!(fabrictop("replay --json small.json.gz").contains("node5 mlx5_0"));
}

#[test]
fn an_sm_log_loses_no_notice_to_its_spaces_or_line_ends_and_an_overlong_line_is_reported() {
    let home = tempdir().unwrap();
    let log = home.path().join("opensm.log");
    fs::write(&log, "an old line\r").unwrap();
    let mut watch = Process::start(&mut fabrictop(home.path(), "watch --simulate fat-tree:8 --sm-log opensm.log"));
    watch.wait_for("ready");
    let notice = |port| {
        format!(
            "Mar 04 09:15:02 120344 [5A1B2700] 0x01 -> log_trap_info: Received Generic Notice type:1 num:129 \
             (Local Link integrity threshold reached) Producer:2 (Switch) from LID:1 Port {port} TID:0x2b\r"
        )
    };
    let lines = ["an old line\r".into(), notice(1), "x".repeat(20_000) + "\r", notice(2).replace(' ', "\u{a0}")];
    fs::write(&log, lines.concat()).unwrap();
    watch.wait_until("both notices and the warning", |output| {
        ["leaf001/1", "leaf001/2", "longer than the limit of 16 KiB"].iter().all(|text| output.contains(text))
    });
}

#[test]
fn a_broken_home_gives_a_message_and_stops_nothing() {
    let own_mutes = ".local/state/fabrictop/simulated-mutes.toml";
    for in_the_way in [".local", own_mutes, &format!("{own_mutes}/folder")] {
        let home = tempdir().unwrap();
        let path = home.path().join(in_the_way);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "damaged").unwrap();
        let check = run(&mut fabrictop(home.path(), "check --simulate fat-tree:8 --interval 0"));
        assert!(check.stderr.contains("Stored mutes are left out") && check.stderr.contains(own_mutes), "{check:?}");
        check.success();

        let mut dashboard = Pty::start(&fabrictop(home.path(), "--simulate fat-tree:8"), 120, 40);
        dashboard.wait_for("Overview");
        dashboard.keys("4");
        dashboard.wait_for("Stored mutes are left out");
        dashboard.keys("q");
        assert!(dashboard.wait().success());
        assert_eq!(fs::read_to_string(&path).unwrap(), "damaged");
    }
}

#[test]
fn serve_ends_on_a_signal_while_it_waits_for_a_fifo() {
    let home = tempdir().unwrap();
    let pipe = home.path().join("pipe");
    mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let serve = Process::start(&mut fabrictop(home.path(), "serve --listen 127.0.0.1:0 --simulate pipe"));
    // This returns once the other end is open.
    let _silent_writer = fs::File::create(&pipe).unwrap();
    serve.signal(Signal::SIGTERM);
    assert_eq!(serve.wait().status.code(), None);
}
