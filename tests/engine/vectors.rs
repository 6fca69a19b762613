//! Attributes as literal bytes, placed by the specification's offsets and not by our own tables.

use fabrictop::wire::{
    Counter::*,
    CounterSet, Gid, Guid, Key, Lid, Mad, PortNumber, Speed, Width,
    mad::Route,
    notice::{Details, Notice, NoticeKind, Refusal},
    pma::{Block, FecLayout},
    sa::{InformInfo, PathRecord},
    smp::{self, PortInfo},
};

/// `length` bytes that are 0 but for `fields`, each an offset and its bytes.
pub fn bytes(length: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut all = vec![0; length];
    fields.iter().for_each(|&(offset, field)| all[offset..offset + field.len()].copy_from_slice(field));
    all
}

#[test]
fn a_directed_get_has_its_key_and_path() {
    let route = Route::LOCAL.then(PortNumber(1)).and_then(|route| route.then(PortNumber(35))).expect("two hops fit");
    let expected = bytes(
        256,
        &[
            (0, &[1, 0x81, 1, 1, 0, 0, 0, 2]),
            (16, &[0, 0x15]),
            (23, &[7]),
            (30, &[0xfe, 0xed, 0xff, 0xff, 0xff, 0xff]),
            (128, &[0, 1, 35]),
        ],
    );
    assert_eq!(Mad::directed_get(&route, smp::PORT_INFO, 7, Key::new(0xfeed)).bytes()[..], expected);
}

#[test]
fn resets_select_the_documented_bits() {
    let payload =
        |block: Block, counters| block.reset(PortNumber(3), counters).map(|mad| mad.view().payload()[..20].to_vec());
    let errors = CounterSet::ERRORS_AND_DETAILS;
    assert_eq!(payload(Block::Counters, errors), Some(bytes(20, &[(1, &[3, 0x0f, 0xff]), (18, &[3])])));
    assert_eq!(payload(Block::Extended, errors), Some(bytes(20, &[(1, &[3]), (6, &[0x3f, 0xff])])));
    assert_eq!(payload(Block::ReceiveDetails, errors), Some(bytes(20, &[(1, &[3, 0, 0x3f])])));
    assert_eq!(payload(Block::DiscardDetails, errors), Some(bytes(20, &[(1, &[3, 0, 0x0f])])));
    assert_eq!(payload(Block::Counters, CounterSet::TRAFFIC), Some(bytes(20, &[(1, &[3, 0xf0, 0])])));
    assert_eq!(payload(Block::Extended, CounterSet::TRAFFIC), Some(bytes(20, &[(1, &[3, 0, 0xff])])));
    assert!(Block::Counters.reset(PortNumber(255), errors).is_none());
}

#[test]
fn the_speed_is_that_of_the_highest_field_that_is_valid() {
    let link = |mask: [u8; 2], mask2: [u8; 2], extended2: u8| {
        let info = bytes(
            64,
            &[
                (22, &mask),
                (31, &[16, 0x74, 0x52]),
                (35, &[0x47, 0x50]),
                (56, &[extended2]),
                (60, &mask2),
                (62, &[0x8f, 30]),
            ],
        );
        PortInfo::parse(&info, None).expect("it is whole").link
    };
    assert_eq!(link([0, 0], [0x08, 0], 0x28).speed, Some(Speed::Qdr));
    assert_eq!(link([0x40, 0], [0x08, 0], 0x28).speed, Some(Speed::Ndr));
    assert_eq!(link([0xc0, 0], [0x08, 0], 0).speed, Some(Speed::Ndr));
    let xdr = link([0xc0, 0], [0x08, 0], 0x28);
    assert_eq!((xdr.width, xdr.speed, xdr.mtu_bytes), (Some(Width::X2), Some(Speed::Xdr), Some(4096)));
    assert_eq!((xdr.speeds_supported.best(), xdr.speeds_enabled.best()), (Some(Speed::Xdr), Some(Speed::Qdr)));
}

#[test]
fn fec_counters_are_read_in_both_layouts() {
    let payload =
        bytes(192, &[(47, &[1]), (51, &[2]), (95, &[4]), (139, &[8]), (143, &[10]), (147, &[20]), (151, &[30])]);
    let counts = |layout: FecLayout| {
        layout.parse(&payload).expect("it is whole").map(|count| (count.counter, count.value)).collect::<Vec<_>>()
    };
    assert_eq!(counts(FecLayout::PerLane), [(FECCorrectableBlockCounter, 3), (FECUncorrectableBlockCounter, 12)]);
    assert_eq!(
        counts(FecLayout::ReedSolomon),
        [(FECCorrectableBlockCounter, 10), (FECUncorrectableBlockCounter, 20), (FECCorrectedSymbolCounter, 30)]
    );
}

#[test]
fn subscriptions_and_path_queries_are_as_the_sa_expects() {
    let everything =
        bytes(36, &[(16, &[0xff, 0xff, 0, 0, 0, 0, 1, 1, 0xff, 0xff, 0xff, 0xff, 0, 0, 1, 18, 0, 0xff, 0xff, 0xff])]);
    assert_eq!(InformInfo { generic: true, subscribe: true }.set().bytes()[56..92], everything);
    let mut expected = bytes(
        256,
        &[(0, &[1, 3, 2, 0x12]), (17, &[0x35]), (54, &[0x18, 0x08]), (80, &[0xfe, 0x80]), (95, &[9]), (105, &[0x81])],
    );
    let source = Gid { prefix: Gid::DEFAULT_PREFIX, guid: Guid(9) };
    assert_eq!(PathRecord::query(source, None).bytes()[..], expected);
    (expected[55], expected[96], expected[97]) = (0x18, 0x12, 0x34);
    assert_eq!(PathRecord::query(source, Some(Lid(0x1234))).bytes()[..], expected);
}

#[test]
fn each_trap_gives_its_details() {
    let details = |trap: u16, fields: &[(usize, &[u8])]| {
        let number = trap.to_be_bytes();
        let notice = bytes(80, &[&[(0, &[0x81, 0, 0, 2][..]), (4, &number)], fields].concat());
        Notice::parse(&notice).expect("it is whole").details
    };
    let gid = Gid { prefix: Gid::DEFAULT_PREFIX, guid: Guid(0x31) };
    assert_eq!(details(65, &[(8, &[0xaa; 8]), (16, &[0xfe, 0x80]), (31, &[0x31])]), Details::PortGid(gid));
    assert_eq!(details(128, &[(11, &[4])]), Details::Switch(Lid(4)));
    assert_eq!(details(131, &[(13, &[4, 7])]), Details::Port { lid: Lid(4), port: PortNumber(7) });
    assert_eq!(
        details(144, &[(13, &[4]), (19, &[2]), (21, &[1])]),
        Details::Changed { lid: Lid(4), capabilities: 2, changes: 1 }
    );
    assert_eq!(details(145, &[(13, &[4]), (23, &[9])]), Details::SystemGuid { lid: Lid(4), guid: Guid(9) });
    let bad_key = details(256, &[(13, &[4]), (16, &[1]), (19, &[0x15]), (23, &[3]), (24, &[0x55; 8])]);
    assert_eq!(bad_key, Details::BadMKey { sender: Lid(4), method: 1, attribute: 0x15, modifier: 3 });
    let refusal = Refusal {
        source: Lid(5),
        destination: Lid(6),
        key: 0x8001,
        sl: 3,
        source_qp: 0x48,
        destination_qp: 0x49,
        filter: None,
    };
    assert_eq!(
        details(257, &[(13, &[5, 0, 6]), (18, &[0x80, 1, 0x30]), (23, &[0x48]), (27, &[0x49])]),
        Details::Refused(refusal)
    );
    let at_switch = details(259, &[(13, &[5, 0, 6, 0x80, 1, 0x30]), (21, &[0x48]), (25, &[0x49]), (59, &[4, 7])]);
    assert_eq!(at_switch, Details::Refused(Refusal { filter: Some((Lid(4), PortNumber(7))), ..refusal }));
    let vendor = Notice::parse(&bytes(80, &[(0, &[1, 0, 0x02, 0xc9, 0x10, 0x03])])).expect("it is whole");
    assert_eq!(vendor.kind, NoticeKind::Vendor { vendor_id: 0x2c9, device_id: 4099 });
}
