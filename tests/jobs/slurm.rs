//! Jobs as Debian's slurmctld and slurmdbd tell of them.

use std::{fs, path::Path, process::Command, time::Duration};

use serde_json::Value;

use crate::support::{Process, fabrictop_in};

#[test]
#[ignore = "needs apt, to fetch Slurm"]
fn long_running_a_running_an_ended_an_array_and_a_requeued_job_are_found() {
    let folder = tempfile::tempdir().unwrap();
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/jobs");
    let binary = fabrictop_in(folder.path());
    let mut command = Command::new(scripts.join("with-slurm"));
    command.envs(binary.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("slurm")).arg(folder.path());
    let mut cluster = Process::start(command.arg(scripts.join("submit-and-ask")).arg(binary.get_program()));
    cluster.patience = Duration::from_mins(10);
    cluster.wait().success();

    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    let runs = |name: &str| -> Vec<String> {
        let document: Value = serde_json::from_str(&read(name)).unwrap_or_else(|_| panic!("{name}: {}", read(name)));
        let brief = |run: &Value| {
            let time = if run["end"].is_null() { "runs" } else { "ended" };
            format!("{} {} {} {time}", run["id"], run["hosts"], run["state"]).replace('"', "")
        };
        let mut runs: Vec<_> = document["runs"].as_array().unwrap().iter().map(brief).collect();
        runs.sort();
        runs
    };
    assert_eq!(runs("running"), ["1 gpu[01-02] RUNNING runs"]);
    assert_eq!(runs("ended"), ["2 gpu03 FAILED ended"]);
    assert_eq!(runs("array"), ["3_1 gpu04 COMPLETED ended", "3_2 gpu04 COMPLETED ended"]);
    assert_eq!(runs("task"), ["3_2 gpu04 COMPLETED ended"]);
    assert_eq!(runs("requeued"), ["5 gpu03 REQUEUED ended", "5 gpu03 RUNNING runs"]);
    for name in ["pending", "unknown"] {
        assert!(read(name).contains("knows no job") && read(name).ends_with("status 2\n"), "{}", read(name));
    }
    assert!(read("scope").contains("that serve gpu[01-02]"), "{}", read("scope"));
    assert!(read("ticket").contains("\nJobs: 1 ("), "{}", read("ticket"));
    assert!(!read("running").contains("secret"));
}
