//! Properties of the values that people type, as flags and in the config file.

use clap::Parser;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::{
    cli::{Cli, Command, decode, errors, options},
    units,
    wire::Guid,
};

const CONFIG: &str = include_str!("../../../tests/formats/config-1.toml");

fn flags(arguments: &[&str]) -> Option<Cli> {
    Cli::try_parse_from(["fabrictop"].iter().chain(arguments)).ok()
}

fn errors_args(flag: &str, value: &str) -> Option<errors::Args> {
    match flags(&["errors", flag, value])?.command {
        Some(Command::Errors(args)) => Some(args),
        _ => None,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(100) })]

    #[test]
    fn a_duration_is_the_same_as_a_flag_and_in_the_file(
        count in 0..100_000u64,
        (unit, millis) in select(&[("", 1000), ("ms", 1), ("s", 1000), ("m", 60_000), ("M", 60_000), (" min", 60_000)][..]),
    ) {
        let (text, expected) = (format!("{count}{unit}"), Some(Duration::from_millis(count * millis)));
        prop_assert_eq!(flags(&["--interval", &text]).unwrap().options.interval, expected);
        prop_assert_eq!(Config::parse(&format!("interval = '{text}'")).unwrap().interval, expected);
    }

    #[test]
    fn no_duration_passes_ten_years(text in "([0-9]{1,20}|[-.e]|inf|ns|h|years| ){1,5}") {
        prop_assert!(units::parse_duration(&text).ok().is_none_or(|span| span.as_secs() <= 10 * 366 * 86_400));
    }

    #[test]
    fn a_size_is_the_same_as_a_flag_and_in_the_file(
        count in 0..100_000u64,
        (unit, bytes) in select(&[("", 1), ("kB", 1000), ("MB", 1_000_000), (" MiB", 1 << 20), ("gib", 1 << 30)][..]),
    ) {
        let (text, expected) = (format!("{count}{unit}"), Some(count * bytes));
        prop_assert_eq!(flags(&["--record-limit", &text]).unwrap().options.record_limit, expected);
        prop_assert_eq!(Config::parse(&format!("record_limit = '{text}'")).unwrap().record_limit, expected);
    }

    #[test]
    fn a_window_is_from_1_to_500(count in -100..700i32) {
        let expected = (1..=500).contains(&count).then_some(options::Window(count as usize));
        prop_assert_eq!(count.to_string().parse().ok(), expected);
        prop_assert_eq!(Config::parse(&format!("max_outstanding = {count}")).ok().and_then(|it| it.max_outstanding), expected);
    }

    #[test]
    fn a_number_to_decode_is_never_cut_to_fit(number in 0..600u64) {
        for text in [format!("{number:04}"), format!("{number:#x}"), format!("0X{number:X}")] {
            prop_assert_eq!(decode::number::<u8>(&text).ok(), u8::try_from(number).ok());
        }
    }

    #[test]
    fn a_route_starts_at_0_and_keeps_its_hops(first in 0..2u16, hops in prop::collection::vec(0..280u16, 0..8), comma in ", ?") {
        let text = [first].iter().chain(&hops).map(u16::to_string).collect::<Vec<_>>().join(&comma);
        let expected: Option<Vec<_>> = hops.iter().map(|&hop| hop.try_into().ok().map(PortNumber)).collect();
        prop_assert_eq!(errors_args("-D", &text).map(|args| args.route.unwrap().0), expected.filter(|_| first == 0));
    }

    #[test]
    fn a_guid_and_a_list_of_counters_come_back(guid: u64, names in prop::collection::vec("[A-Za-z]{1,9}", 1..4), comma in " ?,,? ?") {
        prop_assert_eq!(errors_args("-G", &format!("{guid:#018x}")).unwrap().port_guid, Some(Guid(guid)));
        prop_assert_eq!(errors_args("-s", &names.join(&comma)).unwrap().suppressed.0, names);
    }

    #[test]
    fn a_fault_in_the_config_names_the_line_that_holds_it(place in 0..CONFIG.lines().count(), fault in "[a-z]{1,6}(zz = 1| =| 1)") {
        let mut lines: Vec<_> = CONFIG.lines().collect();
        lines.insert(place, &fault);
        let error = Config::parse(&lines.join("\n")).unwrap_err();
        // A fault among the thresholds may be laid at their heading.
        let heading = lines[..place].iter().position(|line| line.starts_with('['));
        prop_assert!((heading.unwrap_or(place)..=place).contains(&(error.line - 1)), "{:?}", error);
    }
}
