//! The VS_Key, and a fabric that ignores whoever lacks it.

use std::{
    collections::BTreeSet,
    fs,
    io::Read,
    sync::{Arc, Mutex},
};

use fabrictop::wire::{Guid, mad::Class};

use crate::rig::Rig;

const KEY: u64 = 0x5ec2_e75e_c2e7_1234;
const STOPPED: &str = "ignored every vendor request";

/// A cluster, and the nodes that were sent a vendor MAD.
struct Site {
    rig: Rig,
    asked: Arc<Mutex<BTreeSet<Guid>>>,
}

impl Site {
    fn new() -> Self {
        let (rig, asked) = (Rig::new(), Arc::new(Mutex::new(BTreeSet::new())));
        let kept = asked.clone();
        rig.control.tap(move |sent| {
            if sent.datagram.mad.view().class() == Class::VENDOR {
                kept.lock().unwrap().insert(sent.target.unwrap().guid);
            }
        });
        Self { rig, asked }
    }

    fn with_key() -> Self {
        let site = Self::new();
        site.rig.inject(&format!(r#"{{ fault = "vs-key", node = "*", key = {KEY} }}"#));
        site
    }

    fn write_key_file(&self, key: u64) {
        let topology = self.rig.control.topology();
        let lines: String =
            topology.addressed_ports().map(|(_, port)| format!("{} {key:#018x}\n\n", port.guid)).collect();
        self.rig.write("opensm/guid2vskey", lines);
    }

    /// Since the last call.
    fn nodes_asked(&self) -> usize {
        std::mem::take(&mut *self.asked.lock().unwrap()).len()
    }

    fn nodes(&self) -> usize {
        self.rig.control.topology().node_count()
    }
}

#[test]
fn three_nodes_that_ignore_us_stop_every_command_from_asking_for_a_day_or_until_the_keys_change() {
    let site = Site::with_key();
    let rig = &site.rig;
    rig.run("cables").says(STOPPED).says("guid2vskey");
    assert_eq!(site.nodes_asked(), 3);

    rig.run("check --optics --brief").gives(3).says("not checked: no module was read");
    rig.write("saved.json", rig.run("snapshot --optics").stdout);
    rig.run("check @saved.json").gives(3).says("no module was read");
    rig.run("check").gives(0).never_says(STOPPED);

    rig.wait("23h");
    rig.inject(r#"{ fault = "rate", port = "leaf2/3", counter = "SymbolErrorCounter", per_second = 40 }"#);
    for command in ["cables", "check", "check --optics", "snapshot --optics"] {
        rig.run(command).says(STOPPED);
    }
    assert_eq!(site.nodes_asked(), 0);

    rig.wait("2h");
    rig.run("cables").says(STOPPED);
    assert_eq!(site.nodes_asked(), 3);

    site.write_key_file(KEY + 1);
    rig.run("cables").says(STOPPED);
    rig.run("cables").says(STOPPED);
    assert_eq!(site.nodes_asked(), 3);

    site.write_key_file(KEY);
    for flags in ["", "-y 0"] {
        rig.run(&format!("cables {flags}")).gives(0).never_says(STOPPED).never_says("unsupported");
        assert_eq!(site.nodes_asked(), site.nodes());
    }
}

#[test]
fn a_stop_of_format_1_still_holds_and_a_damaged_file_is_replaced() {
    let site = Site::new();
    site.rig.run("cables").gives(0);
    site.nodes_asked();
    let file = fs::read_dir(site.rig.state_folder().join("vendor")).unwrap().next().unwrap().unwrap().path();
    fs::copy(crate::formats::sample("vendor-1.json"), &file).unwrap();
    site.rig.run("cables").says("the first 3 nodes ignored");
    assert_eq!(site.nodes_asked(), 0);
    fs::write(&file, "{").unwrap();
    site.rig.run("cables").gives(0).says("it is damaged");
    site.rig.run("cables").gives(0).never_says("it is damaged");
}

#[test]
fn a_service_asks_again_each_day_and_as_soon_as_it_has_the_key() {
    let site = Site::with_key();
    let mut dashboard = site.rig.dashboard("--optics --interval 1m");
    let mut nodes_asked_in = |seconds| {
        dashboard.run_for(std::time::Duration::from_secs(seconds)).unwrap();
        site.nodes_asked()
    };
    assert_eq!([nodes_asked_in(10), nodes_asked_in(600)], [3, 0]);
    site.rig.wait("24h");
    assert_eq!(nodes_asked_in(70), 3);
    site.write_key_file(KEY);
    assert_eq!(nodes_asked_in(70), site.nodes());
}

#[test]
fn nodes_that_ignore_us_do_not_speak_for_a_fabric_that_has_answered_or_for_another_model() {
    let silence = |site: &Site, nodes: &[&str]| {
        for node in nodes {
            site.rig.inject(&format!(r#"{{ fault = "registers", node = "{node}", how = "silent" }}"#));
        }
    };
    let site = Site::new();
    silence(&site, &["leaf1", "leaf2", "leaf3", "leaf4", "spine1", "spine2"]);
    site.rig.run("cables").never_says(STOPPED);
    assert_eq!(site.nodes_asked(), site.nodes());
    silence(&site, &["login01"]);
    site.rig.run("cables").never_says(STOPPED);
    assert_eq!(site.nodes_asked(), site.nodes());
}

#[test]
fn the_key_is_in_no_log_capture_bundle_or_stored_file() {
    let site = Site::with_key();
    site.write_key_file(KEY);
    let rig = &site.rig;
    // A node that ignores its requests gets them into the log.
    rig.inject(r#"{ fault = "registers", node = "gpu01", how = "silent" }"#);
    let ran = rig.run("cables --json --log @our.log --capture @our.pcap").says("rx_dbm");
    let doctor = rig.run("doctor --bundle @bundle.tar.gz").says("VS_Keys from").says("PDDR module");

    let mut bundle = Vec::new();
    flate2::read::GzDecoder::new(fs::File::open(rig.file("bundle.tar.gz")).unwrap()).read_to_end(&mut bundle).unwrap();
    let mut outputs = vec![bundle, ran.to_string().into_bytes(), doctor.to_string().into_bytes()];
    let stored = fs::read_dir(rig.state_folder().join("vendor")).unwrap().map(|entry| entry.unwrap().path());
    outputs
        .extend(stored.chain(["our.log", "our.pcap"].map(|name| rig.file(name))).map(|path| fs::read(path).unwrap()));
    let forms = [
        KEY.to_be_bytes().to_vec(),
        KEY.to_le_bytes().to_vec(),
        format!("{KEY:x}").into_bytes(),
        KEY.to_string().into_bytes(),
    ];
    for (position, output) in outputs.iter().enumerate() {
        assert!(!output.is_empty(), "output {position}");
        for form in &forms {
            assert!(!output.windows(form.len()).any(|window| window == form), "output {position}");
        }
    }
}
