//! A run starts from a memory file whose contents were changed under a good checksum.
#![no_main]

use std::{fs, io, path::Path, sync::LazyLock, time::Duration};

use fabrictop::{
    sim::{Builder, Fault, Simulator, Step},
    store::document,
    transport::Clock,
    wire::Counter,
    workers::{
        Collector, Setup,
        memory::{Memory, Sources},
    },
};

/// The input is a row of edits: two bytes for a place in the unpacked body and log of runs, and its new value.
const EDIT_BYTES: usize = 3;

/// The first line, the packed head, and the unpacked body and log of runs of what one run left.
static LEFT: LazyLock<[Vec<u8>; 4]> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    look(folder.path(), 0);
    let file = fs::read(folder.path().read_dir().unwrap().next().unwrap().unwrap().path()).unwrap();
    let (first_line, parts) = file.split_at(file.iter().position(|&byte| byte == b'\n').unwrap() + 1);
    let [head, body, runs]: [Vec<u8>; 3] = postcard::from_bytes(parts).unwrap();
    [first_line.to_vec(), head, zstd::decode_all(&body[..]).unwrap(), zstd::decode_all(&runs[..]).unwrap()]
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [first_line, head, body, runs] = LEFT.clone();
    let mut both = [&body[..], &runs[..]].concat();
    for &[high, low, value] in input.as_chunks::<EDIT_BYTES>().0 {
        let place = usize::from(u16::from_be_bytes([high, low])) % both.len();
        both[place] = value;
    }
    let [body, runs] = [&both[..body.len()], &both[body.len()..]].map(|part| zstd::encode_all(part, 1).unwrap());
    let file = postcard::to_extend(&(head, body, runs), first_line).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("earlier.memory"), file).unwrap();
    let has_resumed = look(folder.path(), 60);
    assert!(has_resumed || input.len() >= EDIT_BYTES);
});

/// Watches a link that has errors and a host that reboots, and says whether it began from an earlier look.
fn look(folder: &Path, start_second: i64) -> bool {
    let mut fabric = Builder::default();
    let switch = fabric.switch("leaf", 3);
    for (port, name) in [(1, "local"), (2, "host"), (3, "other")] {
        let adapter = fabric.adapter(name);
        fabric.cable((switch, port), (adapter, 1));
    }
    let clock = Clock::starting_at(jiff::Timestamp::from_second(start_second).unwrap());
    let fabric = Simulator::new(&fabric.topology, clock.clone());
    let counter = Counter::SymbolErrorCounter;
    let errors = Fault::Rate { port: "leaf/2".into(), counter, per_second: 40.0, copies: Default::default() };
    fabric.control().inject(errors).unwrap();
    fabric.control().play([Step { at: 1.0, every: None, fault: Fault::Reboot { node: "other".into(), seconds: 2.0 } }]);

    let memory =
        Memory::open(Sources { folder: Some(folder.into()), ..Sources::default() }, &clock, Default::default())
            .unwrap();
    let mut collector = Collector::new(Box::new(fabric), clock, Setup { memory: Some(memory), ..Setup::default() });
    collector.discover().unwrap();
    collector.run_for(Duration::from_secs(5)).unwrap();
    collector.remember();
    let snapshot = collector.snapshot();
    document::write(&mut io::sink(), &snapshot, &[]).unwrap();
    snapshot.earlier.is_some()
}
