use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::wire::{
    Gid, Lid,
    notice::{NoticeKind, Refusal},
    trap::TrapNumber,
};

const HEADER: &str = "Mar 04 09:15:02 120344 [5A1B2700] 0x01 -> ";
const SWITCH: Guid = Guid(0x0002c90300100010);
const HOST: Gid = Gid { prefix: Gid::DEFAULT_PREFIX, guid: Guid(0x0002c90300300031) };
const RECEIVED_129: &str = "log_trap_info: Received Generic Notice type:1 num:129 (Local Link integrity threshold \
    reached) Producer:2 (Switch) from LID:4 Port 17 TID:0x000000000000002b";
const RECEIVED_257: &str =
    "Received Generic Notice type:2 num:257 (Bad P_Key) Producer:1 (Channel Adapter) from LID:6 TID:0x0000000000000001";
const REPORTING_256: &str = "log_notice: Reporting Security Notice \"Bad M_Key\" from LID 4, GUID 0x0002c90300100010, \
    Method 0x1, Attribute 0x15, AttrMod 0x2, M_Key 0x00000000075bcd15";
const RISE: &str = "perfmgr_log_errors: ERR 5431: SymbolErrorCounter : 7 : node \"leaf \"0\"\" \
    (NodeGUID: 0x2c90300100010) : port 3";
const REFUSAL: Refusal = Refusal {
    source: Lid(5),
    destination: Lid(6),
    key: 0x8001,
    sl: 2,
    source_qp: 0x48,
    destination_qp: 0x49,
    filter: None,
};

fn at(time: &str) -> ZonedDateTime {
    time.parse().unwrap()
}

fn read(messages: &[&str]) -> Vec<Logged> {
    let (mut parser, now) = (Parser::default(), at("2026-03-04T10:00[UTC]"));
    let mut entries: Vec<_> =
        messages.iter().filter_map(|text| parser.line(&format!("{HEADER}{text}"), &now)).collect();
    entries.extend(parser.flush());
    entries.into_iter().map(|entry| entry.what).collect()
}

fn notice(message: &str) -> Notice {
    match read(&[message])[..] {
        [Logged::Notice { notice, stage }] if (stage == Stage::Received) == message.contains("Received") => notice,
        ref other => panic!("{message}: {other:?}"),
    }
}

#[test]
fn a_received_trap_gives_its_port() {
    let expected = Notice {
        kind: NoticeKind::Generic { trap: TrapNumber(129), producer: Some(2) },
        notice_type: Some(1),
        issuer_lid: Some(Lid(4)),
        issuer_guid: None,
        details: Details::Port { lid: Lid(4), port: PortNumber(17) },
    };
    assert_eq!(notice(RECEIVED_129), expected);
    assert_eq!(notice(&format!("fabric A: {RECEIVED_129}\r")), expected);
}

#[test]
fn every_wording_gives_its_trap_issuer_and_details() {
    let lid = Lid(4);
    let group = Gid { prefix: 0xff12401bffff0000, guid: Guid(0xffffffff) };
    let from = "from LID 4, GUID 0x0002c90300100010";
    let refused = "SL 2, QP1 0x48, QP2 0x49, GID1 fe80::1, GID2 fe80::2";
    #[rustfmt::skip]
    let cases = [
        ("Received Generic Notice type:0x01 num:128 Producer:2 from LID:0x0004 TID:0x2a".into(), 128, None, Details::Switch(lid)),
        ("Reporting Generic Notice type:3 num:65 from LID:0x0001 GID:0xfe80000000000000,0x0002c90300300031".into(), 65, None, Details::PortGid(HOST)),
        ("Reporting Generic Notice type:3 num:65 (GID out of service) from LID:1 GID:fe80::2:c903:30:31".into(), 65, None, Details::PortGid(HOST)),
        ("Reporting Generic Notice type:1 num:999 (Unknown) from LID:4 GID:fe80::2:c903:10:10".into(), 999, Some(SWITCH), Details::None),
        ("Reporting Informational Notice \"GID in service\", GID:fe80::2:c903:30:31".into(), 64, None, Details::PortGid(HOST)),
        ("Reporting Informational Notice \"New mcast group created\", MGID:ff12:401b:ffff::ffff:ffff".into(), 66, None, Details::Group(group)),
        ("Reporting Informational Notice \"UnPath, Path no longer valid\"n".into(), 68, None, Details::None),
        ("Reporting Urgent Notice \"Link state change\" from switch LID 4, GUID 0x0002c90300100010".into(), 128, Some(SWITCH), Details::Switch(lid)),
        (format!("Reporting Urgent Notice \"Flow Control Update watchdog timer expired\" {from}, port 9"), 131, Some(SWITCH), Details::Port { lid, port: PortNumber(9) }),
        (format!("Reporting Informational Notice \"CapabilityMask, NodeDescription, Link [Width|Speed] Enabled, SM priority changed\" {from}, ChangeFlags 0x0001, CapabilityMask2 0x0000"), 144, Some(SWITCH), Details::Changed { lid, capabilities: 0, changes: 1 }),
        (format!("Reporting Informational Notice \"CapabilityMask, NodeDescriptor, Link [Width|Speed] Enabled changed\" {from}, new CapabilityMask 0x0000004a"), 144, Some(SWITCH), Details::Changed { lid, capabilities: 0x4a, changes: 0 }),
        (format!("Reporting Informational Notice \"System Image GUID changed\" {from}, new SysImageGUID 0x0000000000000007"), 145, Some(SWITCH), Details::SystemGuid { lid, guid: Guid(7) }),
        (REPORTING_256.into(), 256, Some(SWITCH), Details::BadMKey { sender: Lid(0), method: 1, attribute: 0x15, modifier: 2 }),
        (format!("Reporting Security Notice \"Bad Q_Key\" {from} : LID1 5, LID2 6, Q_Key 0x8001, {refused}"), 258, Some(SWITCH), Details::Refused(REFUSAL)),
        (format!("Reporting Security Notice \"Bad P_Key (switch external port)\" from switch LID 4, GUID 0x0002c90300100010 port 3 : data_valid 0xffff, LID1 5, LID2 6, PKey 0x8001, {refused}"), 259, Some(SWITCH), Details::Refused(Refusal { filter: Some((lid, PortNumber(3))), ..REFUSAL })),
    ];
    for (message, trap, issuer, details) in cases {
        let notice = notice(&message);
        let found = (notice.trap(), notice.issuer_guid, notice.details);
        assert_eq!(found, (Some(TrapNumber(trap)), issuer, details), "{message}");
    }
}

#[test]
fn a_vendor_is_the_same_in_hexadecimal_and_decimal() {
    let received = notice("Received Vendor Notice type:1 vend:0x0002C9 dev:4099 from LID:9 TID:0x0000000000000003");
    let reported = notice("Reporting Vendor Notice type:1 vend:713 dev:4099 from LID:9 GID:fe80::2:c903:30:31");
    assert_eq!(received.kind, NoticeKind::Vendor { vendor_id: 713, device_id: 4099 });
    assert_eq!(reported, Notice { issuer_guid: Some(HOST.guid), ..received });
}

#[test]
fn a_bad_p_key_takes_its_sender_from_the_line_after() {
    let sender = "log_trap_info: Bad P_Key:0x8001 on SL:2 from LID1:5 QP1:0x48 to LID2:6 QP2:0x49";
    let whole = Notice { details: Details::Refused(REFUSAL), ..notice(RECEIVED_257) };
    let entries = read(&[RECEIVED_257, "another thread's line", sender, sender]);
    assert_eq!(entries, [Logged::Notice { notice: whole, stage: Stage::Received }]);
}

#[test]
fn a_bad_p_key_with_no_second_line_keeps_its_place() {
    let apart: Vec<_> = [RECEIVED_257, RECEIVED_129, RISE].iter().flat_map(|line| read(&[line])).collect();
    assert_eq!(read(&[RECEIVED_257, RECEIVED_129, RISE]), apart);
    assert_eq!(apart.len(), 3);
}

#[test]
fn the_performance_managers_lines_are_known_by_their_shape() {
    let (guid, port, counter) = (SWITCH, PortNumber(3), Counter::SymbolErrorCounter);
    let rise = [Logged::Errors { guid, name: "leaf \"0\"".into(), port, counter, delta: 7 }];
    assert_eq!(read(&[RISE]), rise);
    assert_eq!(read(&[&RISE.replace("5431", "4C31")]), rise);
    assert_eq!(read(&[&format!("{RISE} connected to \"host2\" (NodeGUID: 0x2000300003c90200) : port 1")]), rise);
    let clear = "oob_clear: PerfMgr: ERR 540A: Detected an out of band error clear on leaf0 (0x2c90300100010) port 3";
    assert_eq!(read(&[clear]), [Logged::Cleared { guid, name: "leaf0".into(), port, traffic: false }]);
    assert_eq!(read(&["Entering MASTER state", "SUBNET UP"]), [Logged::State(SmState::Master), Logged::SubnetUp]);
}

#[test]
fn lookalikes_are_not_taken_for_entries() {
    let lookalikes = [
        "osm_vendor_set_sm: ERR 5431: setting IS_SM capmask: cannot open file '/dev/infiniband/issm0': No such file",
        "state_mgr_report_new_ports: Discovered new port with GUID:0x1 LID range [7,7] of node: SUBNET UP",
        "drop_mgr: Removed port with GUID:0x1 of node:x: Received Generic Notice num:129 from LID:4 Port 7",
        "sa_mad_ctrl_rcv_callback: ERR 1A04: Non-Zero MAD SM_Key: 0x2 != SM_Key: 0x1; SA MAD ignored",
        "log_trap_info: Received Generic Notice type:1 num:12",
    ];
    assert_eq!(read(&lookalikes), []);
}

#[test]
fn a_time_takes_the_readers_zone_and_the_latest_year_that_fits() {
    for (header, now, expected) in [
        (HEADER, "2026-03-04T10:00[+01:00]", "2026-03-04T08:15:02.120344Z"),
        (HEADER, "2026-03-04T09:15[UTC]", "2026-03-04T09:15:02.120344Z"),
        ("Dec 31 23:59:59 000001 [1] -> ", "2027-01-01T00:00[UTC]", "2026-12-31T23:59:59.000001Z"),
        ("Jan  1 00:00:01 000000 [1] -> ", "2026-12-31T23:59[UTC]", "2027-01-01T00:00:01Z"),
        ("Feb 29 12:00:00 000000 [1] -> ", "2026-03-04T10:00[UTC]", "2024-02-29T12:00:00Z"),
    ] {
        let entry = Parser::default().line(&format!("{header}{RISE}"), &at(now)).unwrap();
        assert_eq!(entry.time, Some(expected.parse().unwrap()), "{header}");
    }
    assert_eq!(Parser::default().line(RISE, &ZonedDateTime::now()).unwrap().time, None);
}

#[test]
fn the_hour_that_autumn_repeats_is_read_as_the_nearer_one() {
    let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    for now in ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"] {
        let now: Timestamp = now.parse().unwrap();
        assert_eq!(time("Oct 25 02:30:00 000000 [1]", &now.to_zoned_datetime(zone.clone())), Some(now));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_kind_of_space_changes_nothing(
        message in select(&[RECEIVED_129, REPORTING_256, RISE][..]),
        space in "[\t\u{a0}\u{202f}]",
    ) {
        let entry = |line: &str| Parser::default().line(line, &at("2026-03-04T10:00[UTC]"));
        let line = format!("{HEADER}{message}");
        prop_assert_eq!(entry(&line.replace(' ', &space)), Some(entry(&line).unwrap()));
    }

    #[test]
    fn damage_causes_no_panic_and_frees_no_key(
        message in select(&[RECEIVED_129, RECEIVED_257, REPORTING_256, RISE][..]),
        start in 0..200usize,
        length in 0..12usize,
        damage in "[0-9x:,\" é]{0,6}",
    ) {
        let mut line = format!("{HEADER}{message}");
        line.replace_range(start.min(line.len())..(start + length).min(line.len()), &damage);
        let mut parser = Parser::default();
        let entry = parser.line(&line, &at("2026-03-04T10:00[UTC]"));
        let kept = format!("{entry:?}{parser:?}");
        prop_assert!(!kept.contains("75bcd15") && !kept.contains("123456789"), "{}", kept);
    }
}
