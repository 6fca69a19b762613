//! ibdiagnet's files, opened as a recording and as a baseline.

use std::{fs, path::Path};

use fabrictop::formats::ibdiagnet;
use serde_json::{Value, json};

use crate::{
    rig::Rig,
    support::{fabrictop, run, shared_sample},
};

const DATABASE: &str = r#"# A made-up run.
START_RUN_INFO
Date
"2026-03-02 10:00:00 CET +0100"
END_RUN_INFO
START_NODES
NodeDesc,NumPorts,NodeType,NodeGUID,DeviceID,VendorID
"leaf, the first",2,2,0x10,54000,713
"gpu01 mlx5_0",1,1,0x20,4123,713
END_NODES
START_PORTS
NodeGuid,PortGuid,PortNum,MKey,LID,LinkWidthActv,LinkSpeedActv,PortPhyState,PortState
0x10,0x10,0,0x5ec2e7,1,0,0,0,0
0x10,0x10,1,0x5ec2e7,0,2,1028,5,4
0x20,0x21,1,0x5ec2e7,2,2,0x400,5,4
END_PORTS
START_OF_A_LATER_VERSION
whatever,"it holds
END_OF_A_LATER_VERSION
START_LINKS
NodeGuid1,PortNum1,NodeGuid2,PortNum2
0x10,1,0x20,1
END_LINKS
START_PM_INFO
NodeGUID,PortNumber,SymbolErrorCounter, PortRcvErrors,SymbolErrorCounterExt,PortXmitDiscards
0x10,1,65535,3,70000,-1
0x20,1,0,0,N/A,0
END_PM_INFO
"#;
const CABLES: &str = "# Running timestamp : 2026-03-01 08:00:00 UTC +0000
Port=1 Lid=0x0002 GUID=0x0000000000000021 Port Name=gpu01/U1/P1
PN: AOC-1
SN: S1
Type: 850 nm VCSEL
Temperature: 55C
RX1 Power: -999.999 mW, 0.000 dBm
RX2 Power: inf mW, 65524.000 dBm
RXPowerHighThresh: 4
RXPowerLowThresh: 65530

Port=1 Lid=0x0001 GUID=0x0000000000000010 Port Name=leaf/U1/P1
PN: DAC-1
Type: Copper cable- unequalized
RX1 Power: -999.999 mW, 0.000 dBm

";

fn document(path: &Path) -> Value {
    serde_json::from_str(&run(fabrictop().args(["replay", "--json"]).arg(path)).success()).unwrap()
}

#[test]
fn a_folder_gives_counters_modules_and_findings_each_with_the_time_of_its_file() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("ibdiagnet2.db_csv"), DATABASE).unwrap();
    fs::write(folder.path().join("ibdiagnet2.cables"), CABLES).unwrap();
    let document = document(folder.path());
    let [leaf, host] = [0, 1].map(|node| &document["nodes"][node]["ports"][0]);
    assert_eq!([&document["taken"], &host["module"]["read"]], ["2026-03-02T09:00:00.000Z", "2026-03-01T08:00:00.000Z"]);
    assert_eq!(leaf["counters"], json!({"SymbolErrorCounter": 70000, "PortRcvErrors": 3}));
    assert_eq!([&leaf["speed"], &leaf["lid"], &leaf["saturated"]], [&json!("HDR"), &json!(1), &json!([])]);
    assert_eq!([&host["module"]["rx_dbm"], &leaf["module"]["rx_dbm"]], [&json!([0.0, -12.0, null, null]), &json!([])]);
    assert_eq!(document["findings"][0]["kind"], "weak-link");
    assert!(!document.to_string().contains("5ec2e7"));
}

/// The host's module, and the findings, with these columns and cells in a table of modules that begins with `start`.
fn with_module(start: &str, columns: &str, cells: &str) -> (Value, Value) {
    let table = format!("{start}\nNodeGuid,PortNum,SN,{columns}\n0x20,1,S1,{cells}\nEND_CABLE_INFO\n");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), DATABASE.to_owned() + &table).unwrap();
    let document = document(file.path());
    (document["nodes"][1]["ports"][0]["module"].clone(), document["findings"].clone())
}

#[test]
fn a_dim_lane_is_found_in_each_unit_and_under_a_damaged_marker() {
    for (start, cells) in [
        ("START_CABLE_INFO", "1000,63,3981,158"),
        ("START_CABLE_INFO", "0,65524,6,65528"),
        ("START_CABLE_INFO", "0,-12,6,-8"),
        ("START_CABLE_INFO", "1 mW,0.063 mW,3.981mW,0.158mW"),
        ("START_CABLE_INFO", "\"1.000 mW, 0.000 dBm\",\"0.063 mW, -12.000 dBm\",3981,158"),
        ("_INFO", "1000,63,3981,158"),
    ] {
        let (module, findings) = with_module(start, "RX1Power,RX2Power,RXPowerHighThresh,RXPowerLowThresh", cells);
        let dbm = |list: &str, index: usize| module[list][index].as_f64().unwrap().round();
        let read = [dbm("rx_dbm", 0), dbm("rx_dbm", 1), dbm("rx_dbm_limits", 0), dbm("rx_dbm_limits", 1)];
        assert_eq!((read, &findings[0]["kind"]), ([0.0, -12.0, -8.0, 6.0], &json!("weak-link")), "{cells}");
    }
}

#[test]
fn what_is_passed_over_is_said_and_a_value_that_could_be_a_fault_keeps_a_dump_from_passing() {
    let rig = Rig::new();
    rig.write("dump/ibdiagnet2.db_csv", DATABASE.replace(",65535,3,70000,", ",0,0,0,"));
    rig.run("check @dump").gives(0).says("line 17: passed over 1 section: OF_A_LATER_VERSION.");
    let elsewhere = "\nPort=1 GUID=0x99\nSN: S9\n\n";
    rig.write("dump/ibdiagnet2.cables", CABLES.replace("inf mW, 65524.000 dBm", "0.06") + elsewhere);
    let unread = "ibdiagnet2.cables: line 2: passed over 1 value that cannot be read, of rx2power";
    rig.run("check @dump").gives(3).says(unread).says("1 module in ports that the db_csv lacks");
    rig.run("replay --json @dump").gives(0).says(unread);
    rig.write("later.db_csv", DATABASE.replace(",65535,3,70000,", ",0,0,0,"));
    rig.run("check @later.db_csv --baseline @dump").gives(0).says(unread);
}

#[test]
fn a_dump_without_counters_says_so_and_its_modules_are_judged() {
    let rig = Rig::new();
    rig.write("dump/ibdiagnet2.db_csv", &DATABASE[..DATABASE.find("START_PM_INFO").unwrap()]);
    rig.run("check @dump").gives(3).says("this file holds no counters");
    rig.write("dump/ibdiagnet2.cables", CABLES);
    rig.run("check @dump").gives(1).says("weak-link");
}

#[test]
fn a_comparison_of_two_dumps_says_what_came_of_it() {
    let rig = Rig::new();
    rig.write("old.db_csv", DATABASE);
    let pulled = DATABASE.replace("0x10,1,0x20,1\n", "").replace(",5,4\n", ",2,1\n");
    for (newer, outcome) in [
        (DATABASE.to_owned(), "old.db_csv: no cable has changed."),
        (DATABASE.replace("gpu01", "node01"), "old.db_csv: no cable has changed; 1 adapter was renamed."),
        (pulled, "old.db_csv: 1 cable is gone."),
    ] {
        rig.write("new.db_csv", newer);
        rig.run("check @new.db_csv --baseline @old.db_csv").says("Against the 1 cable of ").says(outcome);
    }
}

#[test]
fn a_file_as_a_spreadsheet_saves_it_reads_the_same() {
    let read = |text: &str| ibdiagnet::parse("db_csv".as_ref(), text).map(|it| (it.topology, it.readings, it.taken));
    let padded: String = DATABASE.lines().map(|line| format!("{line},,\r\n\r\n")).collect();
    assert!(read(&format!("Sent by support\n{padded}")).unwrap() == read(DATABASE).unwrap());
    for separator in [";", "\t"] {
        let saved = padded.replace(',', separator).replace(&format!("leaf{separator}"), "leaf,");
        assert!(read(&saved).unwrap() == read(DATABASE).unwrap());
    }
}

#[test]
fn a_file_that_is_cut_off_damaged_or_foreign_is_refused_with_its_line() {
    let fault =
        |text: &str| ibdiagnet::parse("db_csv".as_ref(), text).err().map(|it| format!("{}: {}", it.line, it.fault));
    assert_eq!(
        fault(&DATABASE[..DATABASE.find("0x20,0x21").unwrap()]).unwrap(),
        "14: the file is cut off: it has no END_PORTS"
    );
    assert_eq!(
        fault(&DATABASE.replace("0x10,1,0x20,1", "0x10,1,0x30,1")).unwrap(),
        "22: its nodeguid2 is not among the NODES"
    );
    assert!(fault("a,b\n1,2\n").unwrap().starts_with("1: no START_NODES"));
    let mut random = fastrand::Rng::with_seed(18);
    for _ in 0..300 {
        let mut bytes = DATABASE.as_bytes().to_vec();
        let place = random.usize(..bytes.len());
        bytes[place] = random.choice(*b",\"\n09x").unwrap();
        assert!(!fault(std::str::from_utf8(&bytes).unwrap()).unwrap_or_default().contains("5ec2e7"));
    }
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_of_a_real_site_opens_with_no_warning_and_serves_as_a_baseline() {
    let folder = shared_sample("ibdiagnet").unwrap();
    let document = document(&folder);
    assert!(
        document["findings"].as_array().unwrap().iter().all(|it| it["severity"] == "info"),
        "{}",
        document["findings"]
    );
    let leaf = &document["nodes"][1];
    assert_eq!([&leaf["firmware"]["version"], &leaf["celsius"]], [&json!("31.2012.1068"), &json!(61.0)]);
    let module = &leaf["ports"][0]["module"];
    assert_eq!([&module["serial"], &module["rx_dbm_limits"]], [&json!("SN00000001"), &json!([-6.0, 4.0])]);
    let compared =
        run(fabrictop().args(["--simulate", "fat-tree:4", "check", "--sweeps", "1", "--baseline"]).arg(&folder));
    assert!(compared.stdout.contains("missing"), "{}", compared.stdout);
}

#[test]
fn check_and_cables_report_on_a_folder() {
    let rig = crate::rig::Rig::new();
    rig.write("dump/ibdiagnet2.db_csv", DATABASE);
    rig.write("dump/ibdiagnet2.cables", CABLES);
    rig.run("check @dump").gives(1).says("WARNING weak-link").says("read once, at 2026-03-02 09:00:00 UTC");
    rig.run("cables @dump --csv").says("AOC-1").says("DAC-1");
    rig.write("before.db_csv", DATABASE.replace("65535,3,70000", "0,3,0").replace("10:00:00", "09:59:00"));
    rig.run("check @dump --baseline @before.db_csv --brief").gives(1).says("bad-link");
}

#[test]
fn what_could_not_be_read_of_a_dump_is_still_a_gap_once_saved() {
    let rig = Rig::new();
    rig.write("saved", DATABASE.replace("START_LINKS", "0x10,1,65535\nSTART_LINKS"));
    rig.run("check @saved --fail-on critical").gives(3).says("outside any section");
    for _ in 0..2 {
        rig.write("saved", rig.run("replay @saved --json").gives(0).stdout);
        rig.run("check @saved --fail-on critical").gives(3).says("saved with a gap (dump-unread)");
    }
}
