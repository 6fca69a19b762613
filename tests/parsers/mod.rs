//! Seeded properties of the parsers of the wire and the model. The offsets are the specification's.

use fabrictop::{
    fabric::{
        Text,
        hosts::{HostRule, Hosts},
    },
    formats::topology,
    wire::{
        Counter, CounterSet, Guid, PhysicalState, PortState, Speed, Width,
        aeth::Aeth,
        mad::{MadView, WireError},
        notice::Notice,
        pma::{Block, ClassPortInfo, FecLayout},
        sa::{InformInfo, PathRecord},
        smp::{self, MellanoxPortInfo, NodeInfo, PortInfo, PortInfoExtended, SmInfo, SwitchInfo},
    },
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

fn bytes(length: usize) -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), length)
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// A payload cut anywhere is refused as short, or gives what the whole one does: no missing byte is read as 0.
#[track_caller]
fn whole<T: PartialEq + std::fmt::Debug>(payload: &[u8], parse: impl Fn(&[u8]) -> Result<T, WireError>) -> T {
    let parsed = parse(payload).unwrap();
    for length in 0..payload.len() {
        match parse(&payload[..length]) {
            Ok(cut) => assert_eq!(cut, parsed, "{length} bytes"),
            Err(fault) => assert!(matches!(fault, WireError::Short { .. }), "{fault}"),
        }
    }
    parsed
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(100) })]

    #[test]
    fn a_mad_needs_its_header_and_shows_only_bytes_that_came(mad in vec(any::<u8>(), 0..300)) {
        prop_assert_eq!(MadView::new(&mad).is_ok(), mad.len() >= 24);
        if let Ok(view) = MadView::new(&mad) {
            let header = [view.class().0.into(), view.transaction(), view.attribute().0.into(), view.modifier()];
            prop_assert_eq!(header.map(u64::from), [1..2, 12..16, 16..18, 20..24].map(|field| number(&mad[field])));
            let start = if mad[1] == 3 { 56 } else { 64 };
            prop_assert!(mad.get(start..).unwrap_or_default().starts_with(view.payload()) && view.hops().len() <= 63);
        }
    }

    #[test]
    fn node_info_is_read_or_refused_by_its_type_and_port(mut payload in bytes(64), kind in 0..5u8) {
        payload[..3].copy_from_slice(&[1, 1, kind]);
        let entry_ports = u8::from(kind != 2)..=payload[3].min(254);
        let is_possible = (1..=3).contains(&kind) && entry_ports.contains(&payload[36]);
        prop_assert_eq!(NodeInfo::parse(&payload).is_ok(), is_possible);
        if is_possible {
            let info = whole(&payload, NodeInfo::parse);
            let read = [info.guid.0, info.port_guid.0, info.device_id.into(), info.vendor_id.into()];
            prop_assert_eq!(read, [12..20, 20..28, 30..32, 37..40].map(|field| number(&payload[field])));
        }
    }

    #[test]
    fn port_info_ignores_the_key_and_gives_no_rate_for_a_port_that_is_down(mut payload in bytes(64)) {
        let info = whole(&payload, |payload| PortInfo::parse(payload, None));
        prop_assert_eq!([info.lid.0, info.sm_lid.0].map(u64::from), [number(&payload[16..18]), number(&payload[18..20])]);
        payload[..8].fill(0);
        prop_assert_eq!(PortInfo::parse(&payload, None), Ok(info));
        payload[32] = payload[32] & 0xf0 | 1;
        let down = PortInfo::parse(&payload, None).unwrap();
        prop_assert_eq!((down.state, down.link.width, down.link.speed), (PortState::Down, None, None));
    }

    #[test]
    fn the_small_attributes_are_read_from_their_own_bits(mut payload in bytes(64)) {
        prop_assert_eq!(whole(&payload, SwitchInfo::parse).enhanced_port_zero, payload[16] & 8 != 0);
        prop_assert_eq!(whole(&payload, MellanoxPortInfo::parse).fdr10_active, payload[15] & 1 != 0);
        prop_assert_eq!(whole(&payload, InformInfo::parse).subscribe, payload[23] != 0);
        let fec_mode = whole(&payload, PortInfoExtended::parse).fec_mode.map(u64::from);
        prop_assert_eq!(fec_mode, (payload[3] & 1 != 0).then(|| number(&payload[4..6])));
        let redirect = whole(&payload, ClassPortInfo::parse).redirect;
        prop_assert_eq!([redirect.lid.0.into(), u64::from(redirect.qp)], [number(&payload[28..30]), number(&payload[33..36])]);
        prop_assert_eq!(SmInfo::parse(&payload).is_ok(), payload[20] & 0xf < 4);
        payload[20] &= 0xf3;
        let manager = whole(&payload, SmInfo::parse);
        prop_assert_eq!((manager.guid.0, manager.priority), (number(&payload[..8]), payload[20] >> 4));
    }

    #[test]
    fn a_description_ends_at_its_first_zero(name in "[^\\x00]{0,15}", rest in bytes(64)) {
        let payload = [name.as_bytes(), &[0], &rest].concat();
        prop_assert_eq!(whole(&payload, smp::parse_description), name);
    }

    #[test]
    fn counters_are_never_read_from_bytes_that_did_not_come(
        payload in bytes(192),
        block in select(&Block::ALL[..]),
        wanted in vec(select(Counter::ALL), 0..12),
    ) {
        let wanted: CounterSet = wanted.into_iter().collect();
        let read = whole(&payload, |payload| Ok(block.parse(payload, wanted)?.collect::<Vec<_>>()));
        prop_assert_eq!(read.iter().map(|&(counter, _)| counter).collect::<CounterSet>(), wanted & block.counters());
        for (block, counter, field) in [
            (Block::Counters, Counter::SymbolErrorCounter, 4..6),
            (Block::Counters, Counter::PortXmitWait, 40..44),
            (Block::Extended, Counter::PortXmitData, 8..16),
        ] {
            let read = block.parse(&payload, CounterSet::only(counter)).unwrap().next();
            prop_assert_eq!(read, Some((counter, number(&payload[field]))));
        }
    }

    #[test]
    fn fec_counts_are_the_sum_of_their_lanes(payload in bytes(192)) {
        let [lanes, whole_port] = [FecLayout::PerLane, FecLayout::ReedSolomon]
            .map(|layout| whole(&payload, |payload| Ok(layout.parse(payload)?.collect::<Vec<_>>())));
        prop_assert_eq!(lanes[1].value, payload[92..140].chunks(4).map(number).sum::<u64>());
        prop_assert_eq!(whole_port[1].value, number(&payload[144..148]));
    }

    #[test]
    fn a_notice_keeps_its_number_and_survives_being_sent_on(
        mut payload in bytes(80),
        trap in select(&[7, 64, 66, 128, 129, 144, 145, 256, 257, 259u16][..]),
    ) {
        payload[4..6].copy_from_slice(&trap.to_be_bytes());
        let (notice, mut again) = (whole(&payload, Notice::parse), [0; 80]);
        prop_assert_eq!(notice.trap().map(|trap| trap.0), (payload[0] >= 0x80).then_some(trap));
        notice.emit(&mut again);
        prop_assert_eq!(Notice::parse(&again), Ok(notice));
    }

    #[test]
    fn a_table_of_paths_gives_its_whole_records_alone(mut table in vec(any::<u8>(), 56..500), words in 0..12u8) {
        (table[1], table[44], table[45]) = (3, 0, words);
        let lids: Vec<_> = PathRecord::parse_table(MadView::new(&table).unwrap()).map(|path| u64::from(path.lid.0)).collect();
        let records = if words < 8 { Vec::new() } else { table[56..].chunks_exact(8 * usize::from(words)).collect() };
        prop_assert_eq!(lids, records.iter().map(|record| number(&record[40..42])).collect::<Vec<_>>());
    }

    #[test]
    fn an_aeth_is_four_bytes(header in vec(any::<u8>(), 0..8)) {
        let read = Aeth::parse(&header).map(|aeth| (aeth.syndrome.0, u64::from(aeth.msn)));
        prop_assert_eq!(read, header.get(..4).map(|bytes| (bytes[0], number(&bytes[1..]))));
    }

    #[test]
    fn a_guid_comes_back_from_each_spelling(guid in any::<u64>().prop_map(Guid), more in "[1-9a-f]") {
        for text in [guid.to_string(), guid.to_string().to_uppercase(), format!("{:x}", guid.0)] {
            prop_assert_eq!(text.parse(), Ok(guid));
        }
        let too_long = format!("{more}{:016x}", guid.0);
        prop_assert!(too_long.parse::<Guid>().is_err());
    }

    #[test]
    fn names_come_back_in_any_letter_case_and_not_with_a_tail(
        counter in select(Counter::ALL),
        link in (select(Width::ALL), select(Speed::ALL), select(PhysicalState::ALL)),
        capitals: u64,
    ) {
        let typed = |name: &str| -> String {
            let letter = |(place, c): (usize, char)| if capitals >> place & 1 == 0 { c.to_ascii_lowercase() } else { c.to_ascii_uppercase() };
            name.char_indices().map(letter).collect()
        };
        prop_assert_eq!(typed(counter.name()).parse().ok(), Some(counter));
        prop_assert!((typed(counter.name()) + "z").parse::<Counter>().is_err());
        let read = (typed(link.0.name()).parse(), typed(link.1.name()).parse(), typed(link.2.name()).parse());
        prop_assert_eq!(read, (Ok(link.0), Ok(link.1), Ok(link.2)));
    }

    #[test]
    fn text_loses_its_controls_and_nothing_else(kept in "[ -~é漢]{0,9}", control in "[\\p{Cc}\\p{Bidi_Control}\\p{Zl}\\p{Zp}]") {
        prop_assert_eq!(Text::from(format!("{kept}{control}{kept}")).to_string(), format!("{kept}?{kept}"));
    }

    #[test]
    fn only_a_plain_word_becomes_a_host(host in "[a-c][a-c0-9.;$`'é-]{0,4}", adapter in "mlx5_[0-9]") {
        let topology = topology::parse(&format!("Ca 1 \"H-0000000000000001\" # \"{host} {adapter}\"")).unwrap();
        let hosts = Hosts::new(&topology, &HostRule::default());
        let found = hosts.all().first().map(|host| (host.name.to_string(), host.adapters[0].name.to_string()));
        prop_assert_eq!(found, (!host.contains([';', '$', '`', '\'', 'é'])).then_some((host, adapter)));
    }
}
