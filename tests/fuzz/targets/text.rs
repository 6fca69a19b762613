//! The small text files, and a scheduler's lines. The first byte chooses the parser.
#![no_main]

use std::{fs, io, path::PathBuf, sync::LazyLock};

use fabrictop::{
    cli::Config,
    fabric::{FindingId, hostlist::Hostlist},
    formats::{ibdiag_conf, m_keys, name_map, thresholds},
    health::Verdict,
    host::scheduler::lines,
    report::{check, links, metrics::Exposition},
    store::{
        document,
        mutes::{Change, MuteFiles},
        paged,
    },
};
use jiff::Timestamp;
use tempfile::TempDir;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((parser, bytes)) = input.split_first() else { return };
    let text = String::from_utf8_lossy(bytes);
    match parser {
        b'c' => _ = Config::parse(&text),
        b'd' => snapshot_document(&text),
        b'h' => hostlist(&text),
        b'i' => _ = ibdiag_conf::parse(&text),
        b'j' => _ = lines::of_command(&text, now(), None),
        b'k' => _ = (m_keys::read_keys(&file(bytes)), m_keys::read_neighbors(&file(bytes))),
        b'm' => mutes(bytes),
        b'n' => _ = name_map::parse(&text),
        b'p' => what_was_paged(bytes),
        b's' => _ = (lines::of_slurm(&text, "sacct"), lines::of_slurm(&text, "squeue")),
        b't' => _ = thresholds::parse(&text),
        _ => {}
    }
});

fn now() -> Timestamp {
    Timestamp::from_second(1_800_000_000).unwrap()
}

fn file(bytes: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    let path = FOLDER.path().join("input");
    fs::write(&path, bytes).unwrap();
    path
}

/// What opens can be reported, and opens again once we have written it.
fn snapshot_document(text: &str) {
    let Ok(snapshot) = document::parse(text) else { return };
    check::write(&mut io::sink(), &snapshot, &Verdict::of_present(&snapshot), None).unwrap();
    links::write_text(&mut io::sink(), &snapshot, &links::list(&snapshot)).unwrap();
    let mut written = Vec::new();
    document::write(&mut written, &snapshot, &[]).unwrap();
    document::parse(str::from_utf8(&written).unwrap()).unwrap();
    Exposition::new(snapshot.into(), now()).for_each(drop);
}

/// A window is stored with its hostlist as that is printed.
fn hostlist(text: &str) {
    let Ok(list) = text.parse::<Hostlist>() else { return };
    assert_eq!(list.to_string().parse::<Hostlist>().unwrap().names(), list.names());
}

/// A change never leaves a file that cannot be read.
fn mutes(bytes: &[u8]) {
    let files = MuteFiles::only(file(bytes));
    if files.read().is_ok() {
        files.change(&Change::Unmute(FindingId("none".into())), now()).unwrap();
        files.read().unwrap();
    }
}

fn what_was_paged(bytes: &[u8]) {
    let path = file(bytes);
    let Ok(told) = paged::read(&path) else { return };
    paged::write(&path, &told).unwrap();
    paged::read(&path).unwrap();
}
