//! Past each limit of docs/limits.md there is a refusal that names the file and the cause.

use std::{fs, path::Path};

use tempfile::tempdir;

use super::{fabrictop, gzip};
use crate::{plan::workbook::workbook, support::run};

/// Each way to name a file that is read whole, and its limit in MiB.
const READERS: [(&str, u64); 9] = [
    ("check --demo --plan", 256),
    ("check --simulate", 128),
    ("check --demo --baseline", 1024),
    ("replay --json", 1024),
    ("check --demo --node-name-map", 64),
    ("check --demo --mutes", 4),
    ("check --demo --config", 1),
    ("errors --demo --threshold-file", 1),
    ("errors --demo -z", 1),
];

#[track_caller]
fn assert_refused(folder: &Path, reader: &str, file: &str, cause: &str) {
    let finished = run(fabrictop(folder, reader).arg(file));
    let is_clear = finished.stderr.starts_with(&format!("fabrictop: {file}: ")) && finished.stderr.contains(cause);
    assert!(finished.status.code() == Some(2) && is_clear && finished.stderr.len() < 1200, "{reader}: {finished:?}");
}

#[test]
fn a_file_one_byte_too_large_is_refused() {
    let folder = tempdir().unwrap();
    for (reader, limit) in READERS {
        fs::File::create(folder.path().join("large")).unwrap().set_len((limit << 20) + 1).unwrap();
        assert_refused(folder.path(), reader, "large", &format!("larger than the limit of {limit} MiB"));
    }
}

#[test]
fn what_never_ends_is_refused() {
    let folder = tempdir().unwrap();
    for (reader, _) in READERS {
        assert_refused(folder.path(), reader, "/dev/zero", "not a text file");
    }
    assert_refused(folder.path(), "acks", "/dev/zero", "neither a pcap");
    assert_refused(folder.path(), "watch --demo --sm-log", "/dev/zero", "no end");
    assert_refused(folder.path(), "watch --demo --trace", "/dev/zero", "no end");
    assert_refused(folder.path(), "watch --demo --record", "/dev/zero", "not a fabrictop recording");
    fs::write(folder.path().join("bomb.gz"), gzip(&vec![b' '; 1 << 20]).repeat(10_000)).unwrap();
    for reader in ["check --simulate", "check --demo --baseline", "replay --json", "check --demo --plan"] {
        assert_refused(folder.path(), reader, "bomb.gz", "limit of 32 MiB plus 200 times its size");
    }
}

#[test]
fn a_small_plan_cannot_take_much_memory() {
    let folder = tempdir().unwrap();
    let sheet = |string: usize, row: &str, rows: usize| {
        let rows = format!("a_node,a_port,b_node,b_port,label\n{}", format!("{row}\n").repeat(rows));
        workbook(&[&"x".repeat(string)], &[("name='Plan'", &rows)])
    };
    for (file, bytes, cause) in [
        ("row.xlsx", sheet(1 << 20, &"$,".repeat(1000), 1), "line 2: the row is longer than the limit of 128 KiB"),
        ("label.xlsx", sheet(1025, "a,1,b,1,$", 1), "line 2: a cell is longer than the limit of 1024 bytes"),
        ("notes.xlsx", sheet(100_000, "a,1,b,1,,$", 500), "200 times its size"),
        ("commas.csv.gz", gzip(&vec![b','; 1 << 20]), "line 1: the row is longer than the limit of 128 KiB"),
    ] {
        fs::write(folder.path().join(file), bytes).unwrap();
        assert_refused(folder.path(), "check --demo --plan", file, cause);
    }
}

#[test]
fn a_long_row_or_name_is_refused_in_a_dump_and_a_name_map() {
    let folder = tempdir().unwrap();
    let dump = |row: String| {
        let others = "START_PORTS\nEND_PORTS\nSTART_LINKS\nEND_LINKS";
        format!("START_NODES\nNodeGUID,NodeType,NumPorts,NodeDesc\n1,1,1,{row}\nEND_NODES\n{others}")
    };
    for (reader, text, cause) in [
        ("replay --json", dump("x,".repeat(40_000)), "line 3: longer than the limit of 64 KiB"),
        ("replay --json", dump("x".repeat(1025)), "limit of 1024 bytes"),
        ("check --demo --node-name-map", format!("0x1 {}", "x".repeat(1025)), "limit of 1024 bytes"),
    ] {
        fs::write(folder.path().join("long"), text).unwrap();
        assert_refused(folder.path(), reader, "long", cause);
    }
}

#[test]
fn a_folder_is_refused() {
    let folder = tempdir().unwrap();
    for reader in READERS.map(|(reader, _)| reader).iter().chain(&["acks", "watch --demo --sm-log"]) {
        assert_refused(folder.path(), reader, ".", "a directory");
    }
}

#[test]
fn a_document_is_refused_where_it_passes_a_limit_and_is_never_quoted_at_length() {
    let folder = tempdir().unwrap();
    let node = |rest: &str| format!(r#"{{"guid": "0x1", "kind": "switch", {rest}"#);
    for (nodes, cause) in [
        (node(r#""port_count": 254, "ports": []},"#).repeat(8000) + "0", "more than the limit of 2000000 ports"),
        (node(r#""ports": ["#) + &r#"{"number": 1, "state": "down"},"#.repeat(300) + "0]}", "ports on one node"),
        (node(&format!(r#""name": "{}"}}"#, "x".repeat(5000))), "a name is longer than the limit of 4096 bytes"),
        (format!(r#"{{"guid": "{}"}}"#, "z".repeat(1 << 20)), "zzz"),
    ] {
        let text = format!(r#"{{"format": 1, "taken": "2026-03-01T08:00:00Z", "nodes": [{nodes}]}}"#);
        fs::write(folder.path().join("many.json"), text).unwrap();
        assert_refused(folder.path(), "replay --json", "many.json", cause);
    }
}
