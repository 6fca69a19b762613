//! The shipped prolog and NHC check, and the hooks of docs/unattended.md, as they are written. What they call is a
//! stand-in on the PATH, or a server of the test's own.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

use crate::support::{Lab, Process, eventually, fabrictop, run, unpacked, wait_until, with_unpacked_libraries};

const ASSETS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets");

/// Each stand-in adds its arguments and its input to a file of its name. `fabrictop` is ours, with more
/// `flags`, and in the environment that keeps `isolated` from this host's adapters and home.
struct StandIns(PathBuf);

impl StandIns {
    fn new(folder: &Path, isolated: &Command, flags: &str) -> Self {
        let mut own = String::new();
        for (name, value) in isolated.get_envs() {
            if let Some(value) = value {
                own += &format!("export {}='{}'\n", name.display(), value.display());
            }
        }
        own += &format!("exec '{}' {flags} \"$@\"", env!("CARGO_BIN_EXE_fabrictop"));
        let logging = "{ printf '[%s]' \"$@\"; [ -n \"$FABRICTOP_SEVERITY\" ] && cat; echo; } >\"$0.part\"\ncat \"$0.part\" >>\"$0.log\"";
        for (name, script) in
            [("fabrictop", own.as_str()), ("scontrol", logging), ("logger", logging), ("mail", logging)]
        {
            // A file that we held open for writing while another test forked could not be run.
            fs::write(folder.join("script"), format!("#!/bin/sh\n{script}\n")).unwrap();
            run(Command::new("cp").args(["script", name]).current_dir(folder)).success();
            fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        Self(folder.to_owned())
    }

    fn path(&self) -> String {
        format!("{}:{}:{}", self.0.display(), unpacked().join("usr/bin").display(), env::var("PATH").unwrap())
    }

    fn calls(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(format!("{name}.log"))).unwrap_or_default()
    }
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn the_prolog_and_the_nhc_check_drain_a_bad_host_and_no_other() {
    let lab = Lab::small();
    let stand_ins = StandIns::new(lab.folder(), &lab.command("/bin/sh"), "");
    run(Command::new("cp").arg(format!("{ASSETS}/slurm-prolog")).arg(lab.folder())).success();
    // Slurm and NHC pass on no environment of the caller's.
    let prolog = |expect: &str| {
        let mut prolog = Command::new(lab.folder().join("slurm-prolog"));
        prolog.env_clear().env("SLURMD_NODENAME", "node2").env("FABRICTOP_EXPECT", expect);
        run(prolog.current_dir(lab.folder())).status.code().unwrap()
    };
    assert_eq!(["", "--expect-ports 1 --expect-rate 4xHDR", "--misspelt"].map(prolog), [0, 0, 0]);
    assert_eq!(stand_ins.calls("scontrol"), "");
    assert_eq!(stand_ins.calls("logger"), "[-t][fabrictop][--][check --local gave status 2. ]\n");
    assert_eq!(prolog("--expect-ports 8"), 1);
    let drain = stand_ins.calls("scontrol");
    assert!(drain.starts_with("[update][NodeName=node2][State=DRAIN][Reason=fabrictop: missing: "), "{drain}");
    assert!(drain.ends_with(": 1 active InfiniBand port, not 8]\n"), "{drain}");

    let nhc = |line: &str| {
        let script = format!("die() {{ echo \"die $*\"; }}; log() {{ echo \"log $*\"; }}; . \"$0\"; {line}");
        let mut bash = Command::new("/bin/bash");
        bash.env_clear().env("PATH", "/sbin:/usr/sbin:/bin:/usr/bin").env("FABRICTOP_BIN", lab.folder());
        let finished = run(bash.args(["-c", &script, &format!("{ASSETS}/fabrictop.nhc")]).current_dir(lab.folder()));
        (finished.status.code().unwrap(), finished.stdout)
    };
    assert_eq!(nhc("check_fabrictop --expect-ports 1"), (0, String::new()));
    assert_eq!(nhc("check_fabrictop --misspelt"), (0, "log check_fabrictop: fabrictop gave status 2. \n".into()));
    let example = include_str!("../../assets/fabrictop.nhc").lines().find_map(|line| line.split_once(" || ")).unwrap();
    let (status, words) = nhc(example.1);
    assert!(status == 1 && words.starts_with("die 1 check_fabrictop: degraded: "), "{words}");
    assert!(words.ends_with("runs at 4xHDR, not 4xNDR (and 1 more)\n"), "{words}");
}

#[test]
#[ignore = "needs jq and curl"]
fn the_manual_s_hooks_reach_a_webhook_mail_and_syslog() {
    let folder = tempfile::tempdir().unwrap();
    let stand_ins = StandIns::new(folder.path(), &fabrictop(), "--demo --interval 200ms");
    let webhook = TcpListener::bind("127.0.0.1:0").unwrap();
    webhook.set_nonblocking(true).unwrap();
    let manual = fs::read_to_string(format!("{ASSETS}/../docs/unattended.md")).unwrap();
    let blocks = manual.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    let examples: Vec<_> = blocks.filter(|block| block.starts_with("fabrictop watch --on-finding")).collect();
    assert_eq!(examples.len(), 3);
    let start = |example: &&str| {
        let mut shell = with_unpacked_libraries(Path::new("/bin/sh"));
        shell.envs(fabrictop().get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("WEBHOOK_URL", format!("http://{}/hook", webhook.local_addr().unwrap())).env("no_proxy", "*");
        Process::start(shell.args(["-c", &format!("exec {example}")]).env("PATH", stand_ins.path()))
    };
    let _watching: Vec<_> = examples.iter().map(start).collect();

    let (stream, _) = eventually(|| webhook.accept().ok()).unwrap();
    let mut request = BufReader::new(stream);
    let head: Vec<_> = request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert!(head[0].starts_with("POST /hook") && head.contains(&"Content-Type: application/json".into()), "{head:?}");
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap().parse().unwrap();
    let message: Value = serde_json::from_reader(request.by_ref().take(length)).unwrap();
    assert!(message["text"].as_str().unwrap().contains(" opened: "), "{message}");
    request.into_inner().write_all(b"HTTP/1.0 200 OK\r\n\r\n").unwrap();

    wait_until("mail is sent", || stand_ins.calls("mail").contains("[-s][InfiniBand: critical][root]{\n"));
    wait_until("it is logged", || stand_ins.calls("logger").contains("[-t][fabrictop][--size][8KiB]{\"format\":1,"));
}
