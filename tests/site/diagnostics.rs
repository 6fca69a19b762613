//! `--log`, `--capture` and `errors -d`, judged by tshark.

use std::{fs, path::Path, process::Command};

use crate::support::{Lab, Process, Wiring, fabrictop, run, tool};

const M_KEY: u64 = 0x5ec2_e700_dead_0001;
const SM_KEY: u64 = 0x5ec2_e700_dead_0002;
const SA_KEY: u64 = 0x5ec2_e700_dead_0003;

/// One field of each packet that passes the filter.
pub fn tshark(capture: &Path, filter: &str, field: &str) -> Vec<String> {
    let output = run(tool("tshark").arg("-r").arg(capture).args(["-Y", filter, "-T", "fields", "-e", field])).success();
    output.lines().map(str::to_owned).collect()
}

#[track_caller]
fn assert_no_key(path: &Path) {
    let bytes = fs::read(path).unwrap();
    let holds = |part: &[u8]| bytes.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part));
    assert!(bytes.len() > 100, "{path:?} is empty");
    for key in [M_KEY, SM_KEY, SA_KEY] {
        let forms = [
            key.to_be_bytes().into(),
            key.to_le_bytes().into(),
            format!("{key:x}").into_bytes(),
            key.to_string().into(),
        ];
        assert!(!forms.iter().any(|form: &Vec<u8>| holds(form)), "{path:?} holds {key:#x}");
    }
}

#[test]
#[ignore = "needs ibsim, OpenSM and tshark"]
fn tshark_decodes_discovery_polling_and_notices_and_no_file_holds_a_key() {
    let mut lab = Lab::without_sm(Wiring::small());
    lab.start_sm_with(&["--smkey", &format!("{SM_KEY:#x}")]);
    lab.set_counter("leaf1", 2, "PortCounters.PortRcvErrors", 4321);
    let flags = format!("watch --capture mads.pcap --log log -y {M_KEY:#x}");
    let mut watch = Process::start(lab.fabrictop_with_reports().args(flags.split(' ')));
    watch.wait_for("ready");
    lab.unplug("node5", 1);
    watch.wait_for("Link state change");
    watch.signal(nix::sys::signal::Signal::SIGTERM);
    watch.wait().success();

    let capture = lab.folder().join("mads.pcap");
    assert_eq!(tshark(&capture, "_ws.malformed || _ws.expert || !infiniband.mad", "frame.number"), [""; 0]);
    let fields = "infiniband.nodedescription.nodestring infiniband.portcounters.portrcverrors \
        infiniband.notice.trapnumberdeviceid infiniband.sminfo.smstate";
    let mut decode = tool("tshark");
    decode.arg("-r").arg(&capture).args(["-T", "fields"]).args(fields.split(' ').flat_map(|field| ["-e", field]));
    let decoded = run(&mut decode).success();
    for line in ["leaf1\t\t\t", "\t4321\t\t", "\t\t0x0080\t", "\t\t\t0x03"] {
        assert!(decoded.lines().any(|decoded| decoded == line), "{line:?} is not in\n{decoded}");
    }
    assert_no_key(&capture);
    assert_no_key(&lab.folder().join("log"));
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn errors_takes_v_and_d_and_sends_the_sa_key_without_showing_it() {
    let lab = Lab::small();
    let errors = |flags: &str| run(lab.fabrictop().args(flags.split(' ')));
    let plain = errors("errors").success();
    assert_eq!(errors("errors --verbose -v").success(), plain);
    let debugged = errors("errors -d");
    assert!(debugged.stdout == plain && debugged.stderr.contains("INFO looking through ibsim0/1"), "{debugged:?}");

    fs::write(lab.folder().join("ibdiag.conf"), format!("sa_key={SA_KEY:#x}\nm_key={M_KEY:#x}\n")).unwrap();
    errors("errors -z ibdiag.conf -t 50 --capture mads.pcap --log log");
    let sm_log = fs::read_to_string(lab.sm_log()).unwrap();
    assert!(sm_log.contains("ERR 1A04") && sm_log.contains(&format!("{SA_KEY:x}")), "OpenSM saw no key:\n{sm_log}");
    assert_no_key(&lab.folder().join("mads.pcap"));
    assert_no_key(&lab.folder().join("log"));
}

#[test]
fn a_full_disk_or_a_limit_on_file_size_does_not_stop_polling() {
    const CHECK: [&str; 5] = ["check", "--simulate", "fat-tree:4", "--sweeps", "1"];
    let full = run(fabrictop().args(CHECK).args(["--log", "/dev/full", "--capture", "/dev/full"]));
    assert_eq!(full.stderr.matches("/dev/full ends early: No space left").count(), 2, "{full:?}");
    assert!(full.success().contains("Checked 132 ports"));

    let folder = tempfile::tempdir().unwrap();
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -f 8; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_fabrictop")]).args(CHECK);
    limited.env_clear().env("HOME", folder.path()).current_dir(folder.path());
    let limited = run(limited.args(["--capture", "mads.pcap"]));
    assert!(limited.stderr.contains("mads.pcap ends early: File too large"), "{limited:?}");
    limited.success();
    let read_back = run(fabrictop().args(["acks", "--json"]).arg(folder.path().join("mads.pcap"))).success();
    assert!(read_back.contains("\"complete\":true"), "{read_back}");
}
