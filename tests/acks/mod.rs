//! `acks` and `decode aeth`, judged by tshark where it has an opinion.

mod captures;

use std::{
    collections::HashMap,
    fs,
    io::{Seek, SeekFrom, Write},
    path::Path,
};

use crate::support::{Finished, Pty, fabrictop, run, shared_sample, tool};
use captures::{Framing, pcap, pcap_clipped, pcapng, transport};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const ACKNOWLEDGE: u8 = 0x11;

const TRACE: &str = "# tracer: nop
  <idle>-0 [003] d.h. 51.1: input_ibhdr: [0000:81:00.0] vl 0 lver 0 sl 0 lnh 2,LRH_BTH dlid 0002 len 7 slid 0010 op 0x11,RC_ACKNOWLEDGE se 0 m 0 pad 0 tver 0 pkey 0xffff f 0 b 0 qpn 0x000012 a 0 psn 0x00000064 aeth syn 0x1f msn 0x00000004
  <idle>-0 [003] d.h. 51.2: input_ibhdr: [0000:81:00.0] vl 0 lver 0 sl 0 lnh 2,LRH_BTH dlid 0002 len 7 slid 0010 op 0x11,RC_ACKNOWLEDGE se 0 m 0 pad 0 tver 0 pkey 0xffff f 0 b 0 qpn 0x000012 a 0 psn 0x00000065 aeth syn 0x40  msn 0x00000004
  bench-77 [001] .... 51.3: sdma_output_ibhdr: [0000:81:00.0] (IB) len:9 sc:0 dlid:0x0010 slid:0x0002 lnh:2,LRH_BTH lver:0 sl:0 op:0x04,RC_SEND_ONLY se:0 m:0 pad:0 tver:0 pkey:0xffff f:0 b:0 qpn:0x000044 a:1 psn:0x00000066 hlen:0
  <idle>-0 [003] d.h. 51.4: input_ibhdr: [0000:81:00.0] (IB) len:7 sc:0 dlid:0x0002 slid:0x0011 lnh:2,LRH_BTH lver:0 sl:0 op:0x11,RC_ACKNOWLEDGE se:0 m:0 pad:0 tver:0 pkey:0xffff f:0 b:0 qpn:0x000013 a:0 psn:0x00000066 hlen:4 aeth syn:0x60 NAK msn:0x00000005
";

fn saved(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    file
}

fn acks(options: &[&str], file: impl AsRef<Path>) -> Finished {
    run(fabrictop().arg("acks").args(options).arg(file.as_ref()))
}

fn counted(file: impl AsRef<Path>) -> Value {
    serde_json::from_str(&acks(&["--json"], file).success()).unwrap()
}

fn listing(file: &Path) -> Vec<String> {
    acks(&["--list"], file).success().lines().take_while(|line| line.starts_with("aeth")).map(String::from).collect()
}

/// What tshark calls each value of each field.
fn tshark_names() -> HashMap<(String, String), String> {
    let values = tool("tshark").args(["-G", "values"]).output().unwrap().stdout;
    let entry = |line: &str| {
        let [field, value, name] =
            line.strip_prefix("V\tinfiniband.aeth.syndrome.")?.split('\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(((field.to_owned(), value.to_owned()), name.to_owned()))
    };
    String::from_utf8_lossy(&values).lines().filter_map(entry).collect()
}

/// The lines that `acks --list` should print, made from tshark's fields and names alone.
/// tshark gives the code of a credit count but not the count, so that is `*`.
fn tshark_listing(file: &Path, names: &HashMap<(String, String), String>) -> Vec<String> {
    let fields = "frame.number ip.src ip.dst ipv6.src ipv6.dst .lrh.slid .lrh.dlid .grh.sgid .grh.dgid .bth.destqp .bth.psn \
        .aeth.msn .aeth.syndrome .aeth.syndrome.reserved .aeth.syndrome.opcode .aeth.syndrome.timer .aeth.syndrome.error_code";
    let mut tshark = tool("tshark");
    tshark.args(["-n", "-Y", "infiniband.aeth", "-T", "fields", "-r"]).arg(file);
    for field in fields.split(' ') {
        tshark.arg("-e").arg(if field.starts_with('.') { format!("infiniband{field}") } else { field.into() });
    }
    let line = |row: &str| {
        let row: HashMap<_, _> =
            fields.split(' ').zip(row.split('\t')).filter(|(_, value)| !value.is_empty()).collect();
        let name = |field: &str| names.get(&(field.into(), row[&*format!(".aeth.syndrome.{field}")].into()));
        let (class, detail) = match (row[".aeth.syndrome.reserved"], name("opcode").unwrap().as_str()) {
            ("0", "Ack") => ("ACK", "*".into()),
            ("0", "RNR Nak") => ("RNRNAK", format!("wait {}", name("timer").unwrap())),
            ("0", "Nak") => ("NAK", name("error_code").map_or("reserved code".into(), String::clone)),
            _ => ("reserved", "no defined meaning".into()),
        };
        let end = |lid, others: [&str; 3]| match row.get(lid) {
            Some(lid) => format!("LID {lid}"),
            None => others.iter().find_map(|field| row.get(field)).unwrap().to_string(),
        };
        let source = end(".lrh.slid", ["ip.src", "ipv6.src", ".grh.sgid"]);
        let destination = end(".lrh.dlid", ["ip.dst", "ipv6.dst", ".grh.dgid"]);
        let [syndrome, msn] = [".aeth.syndrome", ".aeth.msn"].map(|field| row[field].parse::<u32>().unwrap());
        let [packet, qp, psn] = ["frame.number", ".bth.destqp", ".bth.psn"].map(|field| row[field]);
        format!(
            "aeth syn {syndrome:#04x} {class} msn {msn:#010x} {detail} (packet {packet}, {source} > {destination}, QP {qp}, PSN {psn})"
        )
    };
    run(&mut tshark).success().lines().map(line).collect()
}

#[track_caller]
fn assert_agree(ours: &[String], tsharks: &[String], what: impl std::fmt::Debug) {
    let credits = regex::Regex::new(r"\d+ credits?|no credit count").unwrap();
    for (ours, tsharks) in ours.iter().zip(tsharks) {
        assert_eq!(credits.replace(ours, "*").to_lowercase(), tsharks.to_lowercase(), "{what:?}");
    }
    assert_eq!(ours.len(), tsharks.len(), "{what:?}");
}

fn every_syndrome() -> Vec<Vec<u8>> {
    (0..=255).map(|syndrome| transport(ACKNOWLEDGE, 0x100 + u32::from(syndrome % 3), syndrome)).collect()
}

#[test]
#[ignore = "needs tshark"]
fn every_syndrome_in_every_framing_decodes_as_tshark_decodes_it() {
    let names = tshark_names();
    for &framing in Framing::ALL {
        let files = [pcap, pcapng].map(|container| saved(container(framing, &every_syndrome())));
        // tshark 4.0 cannot open link type 247, so it is shown the same packets in ERF records.
        let judged = if matches!(framing, Framing::RawInfiniBand) { Framing::Erf } else { framing };
        let expected = tshark_listing(saved(pcap(judged, &every_syndrome())).path(), &names);
        assert_eq!(expected.len(), 256, "{framing:?}");
        files.iter().for_each(|file| assert_agree(&listing(file.path()), &expected, framing));
    }
}

#[test]
#[ignore = "needs tshark"]
fn the_opcodes_with_an_aeth_are_those_in_which_tshark_finds_one() {
    let opcodes = (0..=255).filter(|&opcode| !is_rd_or_xrc(opcode));
    let packets: Vec<_> = opcodes.map(|opcode| transport(opcode, 0x100, 0x2c)).collect();
    let file = saved(pcapng(Framing::Erf, &packets));
    assert_agree(&listing(file.path()), &tshark_listing(file.path(), &tshark_names()), "opcodes");
}

/// tshark 4.0 finds no AETH in XRC, and in RD looks for it further on than the kernel's rxe_opcode.c places it.
fn is_rd_or_xrc(opcode: u8) -> bool {
    matches!(opcode >> 5, 2 | 5)
}

#[test]
fn rd_and_xrc_responses_carry_an_aeth_too() {
    let opcodes: Vec<u8> = (0..=255).filter(|&opcode| is_rd_or_xrc(opcode)).collect();
    let packets: Vec<_> = opcodes.iter().map(|&opcode| transport(opcode, opcode.into(), 0x2c)).collect();
    let counts = counted(saved(pcap(Framing::Erf, &packets)));
    let found: Vec<_> = counts["flows"].as_array().unwrap().iter().map(|flow| flow["qp"].clone()).collect();
    assert_eq!(found, [0x4d, 0x4f, 0x50, 0x51, 0x52, 0xad, 0xaf, 0xb0, 0xb1, 0xb2]);
    assert_eq!(counts["rnr_nak"], 10);
}

#[test]
#[ignore = "needs tshark and the shared samples"]
fn the_shared_sample_gives_tsharks_counts_before_and_after_tshark_rewrites_it() {
    let sample = shared_sample("captures/infiniband-erf.pcap").unwrap();
    let rewritten = saved("");
    run(tool("tshark").arg("-r").arg(&sample).args(["-F", "pcapng", "-w"]).arg(rewritten.path())).success();
    let expected = tshark_listing(&sample, &tshark_names());
    for file in [&sample, rewritten.path()] {
        assert_agree(&listing(file), &expected, file);
        let counts = counted(file);
        assert_eq!(["ack", "rnr_nak", "nak", "reserved", "skipped"].map(|key| counts[key].clone()), [9, 0, 0, 0, 34]);
    }
}

#[test]
fn json_gives_each_flow_with_its_naks_by_reason() {
    let counts = counted(saved(pcapng(Framing::Ipv4Vlan, &every_syndrome())));
    assert_eq!(["ack", "rnr_nak", "nak", "reserved"].map(|key| counts[key].clone()), [32, 32, 32, 160]);
    let reasons = json!({"psn_sequence_error": 0, "invalid_request": 1, "remote_access_error": 0,
        "remote_operational_error": 0, "invalid_rd_request": 1, "reserved_code": 9});
    let worst = json!({"source": "192.0.2.1", "destination": "192.0.2.2", "qp": 0x101,
        "ack": 11, "rnr_nak": 10, "nak": 11, "reserved": 53, "nak_reasons": reasons});
    assert_eq!((&counts["flows"][0], &counts["complete"]), (&worst, &json!(true)));
}

#[test]
fn a_trace_on_standard_input_is_listed_counted_and_judged() {
    let trace = saved(TRACE);
    let output = fabrictop().args(["acks", "--list", "-"]).stdin(trace.reopen().unwrap()).output().unwrap();
    let expected = "\
aeth syn 0x1f ACK msn 0x00000004 no credit count (line 2, LID 16 > LID 2, QP 0x000012, PSN 100)
aeth syn 0x40 reserved msn 0x00000004 no defined meaning (line 3, LID 16 > LID 2, QP 0x000012, PSN 101)
aeth syn 0x60 NAK msn 0x00000005 PSN sequence error (line 5, LID 17 > LID 2, QP 0x000013, PSN 102)
SOURCE  DESTINATION  QP        ACK  RNRNAK  NAK  RESERVED  NAK REASONS
LID 17  LID 2        0x000013    0       0    1         0  1 PSN sequence error
LID 16  LID 2        0x000012    1       0    0         1
total                            1       0    1         1  1 PSN sequence error

3 acknowledgements in 2 flows; 2 other lines skipped.
The fabric: 1 sequence NAK (packets lost on the way), 1 reserved syndrome (a damaged capture or a faulty adapter).
";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn a_trace_with_other_line_endings_or_in_utf_16_gives_the_same_counts() {
    let text = format!("\u{feff}{}", TRACE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.into_bytes(), utf16, TRACE.replace('\n', "\r").into(), TRACE.replace('\n', "\n \n").into()] {
        assert_eq!(counted(saved(content)), counted(saved(TRACE)));
    }
}

#[test]
fn counts_that_fall_short_come_with_a_warning() {
    let cut = |file: Vec<u8>| file[..file.len() - 10].to_vec();
    for (content, reserved, warning) in [
        (cut(pcap(Framing::Erf, &every_syndrome())), 159, "cut short; the counts cover its first 255 packets"),
        (cut(pcapng(Framing::Erf, &every_syndrome())), 159, "cut short; the counts cover its first 255 packets"),
        (pcap_clipped(Framing::Ipv4, &every_syndrome(), 54), 0, "256 packets ended too early"),
        (format!("{TRACE}CPU:3 [LOST 120 EVENTS]\n").into_bytes(), 1, "the kernel dropped 120 events"),
    ] {
        let finished = acks(&["--json"], saved(content));
        assert!(finished.stderr.contains(warning), "{}", finished.stderr);
        let counts: Value = serde_json::from_str(&finished.success()).unwrap();
        assert_eq!((&counts["reserved"], &counts["complete"]), (&json!(reserved), &json!(false)));
    }
}

#[test]
fn a_capture_with_no_packets_says_so_and_does_not_blame_the_interface() {
    let finished = acks(&[], saved(pcap(Framing::Erf, &[])));
    assert!(finished.stderr.contains("holds no packets") && !finished.stderr.contains("interface"), "{finished:?}");
}

#[test]
fn a_file_of_neither_kind_is_an_error_and_not_a_row_of_zeros() {
    for (content, cause) in [
        (&b""[..], "it is empty"),
        (b"# tracer: nop\nsome notes on qpn 12\n", "neither a pcap"),
        (b"\x1f\x8b\x08\0\0\0", "if it is compressed"),
        (b"\xd4\xc3\xb2\xa1\x02\0", "cut short"),
    ] {
        let finished = acks(&[], saved(content));
        assert_eq!((finished.status.code(), finished.stdout.as_str()), (Some(2), ""));
        assert!(finished.stderr.contains(cause), "{}", finished.stderr);
    }
}

#[test]
fn no_damage_to_a_capture_causes_a_panic_or_invents_packets() {
    use fabrictop::formats::capture::{self, Container};
    let mut random = fastrand::Rng::with_seed(6);
    for round in 0..40 * Framing::ALL.len() {
        let (framing, packets) = (Framing::ALL[round / 40], &every_syndrome()[..2]);
        let (container, mut file) = match round % 2 {
            0 => (Container::Pcap, pcap(framing, packets)),
            _ => (Container::PcapNg, pcapng(framing, packets)),
        };
        for _ in 0..3 {
            let place = random.usize(..file.len());
            file[place] = random.u8(..);
        }
        let mut acknowledgements = 0;
        let _ = capture::read(container, &file[..], |packet| {
            acknowledgements += usize::from(matches!(packet, fabrictop::wire::rdma_packet::Packet::Acknowledgement(_)));
            std::ops::ControlFlow::Continue(())
        });
        assert!(acknowledgements <= packets.len(), "round {round}");
    }
}

#[test]
fn a_terminal_sees_progress_and_then_only_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut pty = Pty::start(fabrictop().arg("acks").arg(&pipe), 120, 24);
    let mut writer = fs::File::options().write(true).open(&pipe).unwrap();
    pty.wait_until("progress is shown", |screen| {
        writer.write_all(TRACE.as_bytes()).unwrap();
        screen.contains("B read")
    });
    drop(writer);
    assert!(pty.wait_for("The fabric:").starts_with("SOURCE"));
    assert!(pty.wait().success());
}

#[test]
fn decode_gives_the_class_and_then_the_detail() {
    for (syndrome, first_line) in [
        ("0x05", "ACK: 6 credits (syndrome 0x05)"),
        ("44", "RNRNAK: wait 0.64 ms (syndrome 0x2c)"),
        ("0x60", "NAK: PSN sequence error (syndrome 0x60)"),
        ("0XFF", "reserved: no defined meaning (syndrome 0xff)"),
    ] {
        assert_eq!(run(fabrictop().args(["decode", "aeth", syndrome])).success().lines().next(), Some(first_line));
    }
    assert_eq!(run(fabrictop().args(["decode", "aeth", "256"])).status.code(), Some(2));
}

#[test]
fn the_pane_blames_each_side_in_the_demo_and_filters_by_adapter() {
    let mut pty = Pty::start(fabrictop().args(["--demo", "--host-only"]), 80, 24);
    let screen = pty.wait_for("Sequence NAK blames the fabric");
    for expected in [
        "SIMULATED",
        "This host alone",
        "The fabric: packets are lost on the way (mlx5_2/1)",
        "The application: requests wait for a buffer or are refused (mlx5_1/1)",
        "mlx5_4/1 RoCE",
    ] {
        assert!(screen.contains(expected), "{expected} is missing from\n{screen}");
    }
    pty.keys("/mlx5_0\r");
    pty.wait_for("No NAK or timeout was counted on 1 port.");
    pty.keys("q");
    assert!(pty.wait().success());
}

#[test]
fn a_growing_trace_shows_in_the_pane_and_its_naks_in_the_feed() {
    let mut trace = saved(TRACE);
    let mut pty = Pty::start(fabrictop().args(["--simulate", "fat-tree:4", "--trace"]).arg(trace.path()), 100, 30);
    pty.wait_for("Transport");
    pty.keys("6");
    pty.wait_for("No acknowledgements, so nothing to judge.");
    trace.seek(SeekFrom::End(0)).unwrap();
    trace.write_all(TRACE.repeat(3).as_bytes()).unwrap();
    pty.wait_for("The fabric: 3 sequence NAKs");
    pty.keys("4");
    pty.wait_until("the NAKs fold into one row", |screen| {
        screen.lines().any(|row| row.contains("x3") && row.contains("NAK 0x60 (PSN sequence error) from LID 17"))
    });
}
