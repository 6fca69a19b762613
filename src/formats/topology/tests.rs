use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::*;
use crate::wire::{Lid, PortState, link::NodeKind};

const PLAIN: &str = r#"#
# Initiated from node 0002c90300300000 port 0002c90300300001

vendid=0x2c9
devid=0xd2f0
sysimgguid=0x2c90300100000
switchguid=0x2c90300100000(2c90300100003)
Switch	8 "S-0002c90300100000"		# "leaf "7" #1 lid 9" enhanced port 0 lid 2 lmc 0
[1]	"H-0002c90300300000"[2](2c90300300002) 		# "host0 mlx5_0" lid 4 2xHDR
[3]	"S-0002c90300100000"[4]		# "leaf "7" #1 lid 9" lid 2 4xFDR10
[4]	"S-0002c90300100000"[3]		# "leaf "7" #1 lid 9" lid 2 4xFDR10
[8]	"R-0002c90300500000"[1](2c90300500001) 		# "" lid 65535 12x???

vendid=0x2c9
devid=0x101b
caguid=0x2c90300300000
Ca	2 "H-0002c90300300000"		# "host0 mlx5_0"
[2](2c90300300002) 	"S-0002c90300100000"[1]		# lid 4 lmc 1 "leaf "7" #1 lid 9" lid 2 2xHDR

vendid=0x2c9
devid=0xc839
rtguid=0x2c90300500000
Rt	1 "R-0002c90300500000"		# ""
[1](2c90300500001) 	"S-0002c90300100000"[8]		# lid 65535 lmc 0 "leaf "7" #1 lid 9" lid 2 12x???
"#;

#[test]
fn nodes_addresses_and_rates_are_read() {
    let topology = parse(PLAIN).unwrap();
    let nodes: Vec<_> = topology.nodes().map(|(_, node)| (node.kind, node.name.as_str(), node.device_id)).collect();
    let leaf = r#"leaf "7" #1 lid 9"#;
    assert_eq!(
        nodes,
        [(NodeKind::Ca, "host0 mlx5_0", 0x101b), (NodeKind::Switch, leaf, 0xd2f0), (NodeKind::Router, "", 0xc839)]
    );
    let rates: Vec<_> = topology.links().map(|(near, _)| topology[near].link.rate_name()).collect();
    assert_eq!(rates, [Some("2xHDR".into()), Some("4xFDR10".into()), None]);

    let host = &topology[topology.find_port("host0", PortNumber(2)).unwrap()];
    assert_eq!((host.guid, host.lid, host.lmc, host.state), (Guid(0x2c90300300002), Lid(4), 1, PortState::Active));
    let empty = &topology[topology.find_port(leaf, PortNumber(2)).unwrap()];
    assert_eq!((empty.guid, empty.lid, empty.state), (Guid(0x2c90300100003), Lid(2), PortState::Down));
    assert!(topology[empty.node].enhanced_port_zero);
    assert!(topology.find_port("host0", PortNumber(1)).is_err());
}

#[test]
fn dialects_and_ways_of_saving_give_the_same_topology() {
    let labelled = PLAIN.replace("[1]\t", "[1](1/1/1)\t").replace("[3]\t", "[3](3)\t").replace("[2](", "[2](2)(");
    let grouped = PLAIN
        .replace("[3]\t", "[3][ext 13]\t")
        .replace("(2c90300100003)", "(2c90300100003)\t# ISR9288 Line 1 Chip 1")
        .replace("vendid=0x2c9\ndevid=0xd2f0", "Chassis 1 (guid 0x8f1)\n\n# Line Nodes\nvendid=0x2c9\ndevid=0xd2f0")
        .replace("vendid=0x2c9\ndevid=0x101b", "Non-Chassis Nodes\n\nvendid=0x2c9\ndevid=0x101b");
    let variants = [
        labelled,
        grouped,
        format!("[root@login ~]# ibnetdiscover\nSwitch dump\n{PLAIN}\r[root@login ~]# "),
        PLAIN.replace('\t', "").replace('\n', "\r\r\n"),
        PLAIN.replace('\n', "\r"),
        PLAIN.replace('\t', "    ").replace('\n', " \n\n  ").replace('=', " = "),
        PLAIN.replace("Switch", "SWITCH").replace("c903", "C903").replace("xHDR", "Xhdr").replace("devid", "DevId"),
        PLAIN.replace("xHDR", "xHDR s=4 w=16 v=4"),
    ];
    for variant in variants {
        assert_eq!(parse(&variant), parse(PLAIN), "{variant}");
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    let cut = |at: &str| PLAIN[..PLAIN.find(at).unwrap()].to_owned();
    let cases = [
        (String::new(), 1, "expected ibnetdiscover's output"),
        (cut("vendid=0x2c9\ndevid=0xc839"), 12, "0x0002c90300500000, which is never described"),
        ("$ ibnetdiscover -p\nSW     4  8 0x0002c90300100010 4x SDR    'leaf'".into(), 2, "leave out -p"),
        (PLAIN.replace("Switch", "\x1b[01;31mSwitch\x1b[m"), 8, "colour codes"),
        (cut("rtguid"), 21, "ends in the middle"),
        (PLAIN.replace("devid=0x101b", "devid=0x101bb"), 15, "right size"),
        (PLAIN.replace("Switch\t8", "Switch\t255"), 8, "from 1 to 254"),
        (PLAIN.replace("Switch\t8", "Switch\t7"), 12, "has no port 8"),
        (PLAIN.replace("\"[3]", "\"[5]"), 11, "lid 9/4 is cabled both to"),
        (PLAIN.replace("\"[4]", "\"[3]"), 10, "cabled to itself"),
        (PLAIN.replace("\"[4]", "\""), 10, "expected the far end"),
        (PLAIN.replace("lid 4 2xHDR", "li\nd 4 2xHDR"), 10, "wrapped"),
        (PLAIN.replace("host0", &"h".repeat(5000)), 9, "limit of 4096 bytes"),
        (PLAIN.repeat(2), 41, "described twice"),
        ("Hca 1 \"lonely\"".into(), 1, "no GUID"),
        ("[1] \"S-0002c90300100000\"[1]".into(), 1, "no Switch, Ca or Rt line above"),
        ("Switch 254 \"S-0002c90300100000\"\n".repeat(8000), 7875, "more than the limit"),
    ];
    for (text, line, fault) in cases {
        let error = parse(&text).unwrap_err();
        assert!(error.line == line && error.fault.contains(fault), "{error:?} is not {line}: {fault}");
    }
}

#[test]
fn a_gz_file_is_unpacked_and_a_cut_one_refused() {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(PLAIN.as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fabric.topo.gz");
    std::fs::write(&path, &packed).unwrap();
    assert_eq!(read(&path).unwrap(), parse(PLAIN).unwrap());
    std::fs::write(&path, &packed[..packed.len() - 9]).unwrap();
    assert!(matches!(read(&path), Err(FileError::Unreadable { .. })));
}

#[test]
fn any_damage_gives_an_error_or_cables_with_two_ends() {
    let mut random = fastrand::Rng::with_seed(1);
    let alphabet: Vec<char> = "[]()\"#=x019 \n\r\u{1b}é".chars().collect();
    let mut accepted = 0;
    for _ in 0..2000 {
        let mut text: Vec<char> = PLAIN.chars().collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..text.len() - 3);
            text.splice(at..at + random.usize(..3), random.choice(&alphabet).copied());
        }
        let Ok(topology) = parse(&String::from_iter(text)) else { continue };
        accepted += 1;
        assert!(topology.links().all(|(near, far)| topology[far].peer == Some(near)));
    }
    assert!((100..1900).contains(&accepted), "{accepted}");
}
