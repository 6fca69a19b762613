//! Jobs on ibsim with the real OpenSM.

use std::fs;

use jiff::Timestamp;
use nix::sys::signal::Signal;

use crate::support::{Lab, Process, fabrictop_in, run, wait_until};

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn the_job_whose_link_dropped_gives_1_its_neighbour_0_and_one_from_before_the_recording_3() {
    let mut lab = Lab::small();
    let mut recorder =
        Process::start(lab.fabrictop_with_reports().args(["watch", "--interval", "200ms", "--record", "lab.rec"]));
    let home = lab.folder().to_owned();
    let offline = |line: &str| run(fabrictop_in(&home).current_dir(&home).args(line.split(' ')));
    wait_until("the recording has begun", || offline("incidents lab.rec").status.success());
    let start = Timestamp::now().as_second() + 1;
    wait_until("the jobs have started", || Timestamp::now().as_second() >= start);
    lab.unplug("leaf1", 2);
    recorder.wait_for("link-down opened");
    let end = Timestamp::now().as_second() + 1;

    let jobs = format!(
        "1|ops|{start}|{end}|node4\n2|ops|{start}|{end}|node[3,5]\n3|ops|{}|{}|node4\n",
        start - 900,
        start - 60
    );
    fs::write(home.join("jobs"), jobs).unwrap();
    fs::write(home.join("jobs.toml"), "jobs_command = 'cat jobs'").unwrap();
    let job = |id: u8| offline(&format!("job {id} lab.rec --config jobs.toml"));
    wait_until("their end is recorded", || job(2).status.code() != Some(3));
    recorder.signal(Signal::SIGTERM);
    recorder.wait();

    let [hurt, neighbour, early] = [1, 2, 3].map(job);
    assert!(hurt.status.code() == Some(1) && hurt.stdout.contains("leaf1/2 ↔ node4 mlx5_0"), "{hurt:?}");
    assert!(neighbour.status.code() == Some(0) && !neighbour.stdout.contains("node4"), "{neighbour:?}");
    assert_eq!(early.status.code(), Some(3), "{early:?}");
}
