//! Amounts and times as people read them.

use std::{sync::LazyLock, time::Duration};

use humansize::{BaseUnit, DECIMAL, FormatSizeOptions, format_size};
use jiff::{Span, Timestamp, civil::Date, tz::TimeZone};
use regex::{Captures, Regex};
use thousands::Separable;

use crate::wire::{Counter, link::BytesPerSecond};

const LONGEST: Duration = Duration::from_hours(24 * 366 * 10);

/// Three significant digits.
fn scaled(amount: f64, unit: BaseUnit) -> String {
    let magnitude = |amount: f64| amount.max(1.0).log10().floor() as i32;
    let step = 10f64.powi((magnitude(amount) - 2).max(0));
    let rounded = (amount / step).round() * step;
    let decimals = if rounded < 1000.0 { 0 } else { 2 - magnitude(rounded) as usize % 3 };
    let options = FormatSizeOptions::from(DECIMAL).base_unit(unit).decimal_places(decimals).decimal_zeroes(decimals);
    format_size(rounded as u64, options)
}

/// `12.3 GB`.
pub fn bytes(amount: f64) -> String {
    scaled(amount, BaseUnit::Byte)
}

/// `12.3 GB/s`.
pub fn byte_rate(rate: BytesPerSecond) -> String {
    bytes(rate.0) + "/s"
}

/// `98.4 Gbit/s`.
pub fn bit_rate(rate: BytesPerSecond) -> String {
    scaled(rate.0 * 8.0, BaseUnit::Bit) + "/s"
}

/// In full up to `99,999`, then `123k`, `1.23M`: at most 6 characters.
pub fn count(amount: f64) -> String {
    if amount.round() < 100_000.0 {
        format!("{amount:.0}").separate_with_commas()
    } else {
        bytes(amount).replace([' ', 'B'], "")
    }
}

/// `SymbolErrorCounter +4,061`.
pub fn rise(counter: Counter, amount: u64) -> String {
    format!("{counter} +{}", amount.separate_with_commas())
}

/// `250ms`, `3.2s`, `45s`, `12m`, `3h 5m`, `2d 4h`.
pub fn duration(span: Duration) -> String {
    match span.as_secs() {
        0 => format!("{}ms", span.as_millis()),
        1..10 => format!("{:.1}s", span.as_secs_f64()).replace(".0s", "s"),
        seconds => {
            let parts =
                [(seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
            let parts = parts.iter().filter(|(amount, _)| *amount > 0).take(2);
            parts.map(|(amount, unit)| format!("{amount}{unit}")).collect::<Vec<_>>().join(" ")
        }
    }
}

/// `2s`, `500ms`, `1h 30m`, `7d`; a bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    // The library takes it for a decimal mark, and would make `1,500ms` a thousand times too short.
    if text.split(',').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
        return Err("a comma in a number is ambiguous; write 1.5h or 1500ms".into());
    }
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // A month or a year has a length only from a given day on.
        Err(_) => text.parse().and_then(|span: Span| span.to_duration(Date::ZERO)?.try_into()).ok(),
    };
    parsed
        .filter(|&span| span <= LONGEST)
        .ok_or_else(|| "give a time such as 500ms, 2s, 10m or 1h, of ten years at most".into())
}

/// `1 port`, `1,204 ports`.
pub fn plural(number: usize, noun: &str) -> String {
    let ending = match (number, noun.ends_with("ch")) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{} {noun}{ending}", number.separate_with_commas())
}

/// `2026-12-25 09:00:02 UTC`, as reports and findings give a time.
pub fn utc(time: Timestamp) -> String {
    time.strftime("%F %T UTC").to_string()
}

/// `2026-12-25 10:00:02 to 10:00:07 UTC`.
pub fn period(start: Timestamp, end: Timestamp) -> String {
    let day = |time: Timestamp| time.strftime("%F").to_string();
    let end = if day(end) == day(start) { end.strftime("%T UTC").to_string() } else { utc(end) };
    format!("{} to {end}", start.strftime("%F %T"))
}

/// `2026-12-25 10:00:02 CET`.
pub fn date_and_time(time: Timestamp, zone: &TimeZone) -> String {
    time.to_zoned_datetime(zone.clone()).strftime("%F %T %Z").to_string()
}

/// The text with each time such as `2026-12-25 09:00:02 UTC` as `write` gives it, so that a page has one time zone.
/// The same goes for a period within one day: `2026-12-25 09:00:02 to 09:00:07 UTC`.
pub fn rewrite_times(text: &str, write: impl Fn(Timestamp) -> String) -> String {
    const PATTERN: &str = r"([0-9]{4}-[0-9]{2}-[0-9]{2}) ([0-9:]{5,8}(?: to [0-9:]{5,8})?) UTC";
    static UTC_TIMES: LazyLock<Regex> = LazyLock::new(|| Regex::new(PATTERN).expect("the pattern is fixed"));
    let replace = |found: &Captures| {
        let times = found[2].split(" to ").map(|time| format!("{}T{time}Z", &found[1]).parse().map(&write));
        times.collect::<Result<Vec<_>, _>>().map_or_else(|_| found[0].to_owned(), |times| times.join(" to "))
    };
    if text.contains(" UTC") { UTC_TIMES.replace_all(text, replace).into_owned() } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_units_or_bare_seconds() {
        let texts = ["0", "2", "0.5", "500ms", "1M", " 1h 30m", "1.5h", "2 days", "1w"];
        let parsed = texts.map(|text| parse_duration(text).unwrap().as_millis());
        assert_eq!(parsed, [0, 2000, 500, 500, 60_000, 5_400_000, 5_400_000, 172_800_000, 604_800_000]);
        assert!(
            ["-1", "-1h", "nan", "inf", "1e30", "11y", "soon", ""].iter().all(|text| parse_duration(text).is_err())
        );
    }

    #[test]
    fn amounts_keep_three_digits_and_their_unit() {
        let rates = [0.0, 999.4, 999.6, 12.34e9, 999.9e6, 25e9].map(|rate| byte_rate(BytesPerSecond(rate)));
        assert_eq!(rates, ["0 B/s", "999 B/s", "1.00 kB/s", "12.3 GB/s", "1.00 GB/s", "25.0 GB/s"]);
        assert_eq!(bit_rate(BytesPerSecond(12.3e9)), "98.4 Gbit/s");
        assert_eq!([65_535.0, 123_456.0, 1.234e6].map(count), ["65,535", "123k", "1.23M"]);
        assert_eq!([2, 45, 720, 11_105].map(|s| duration(Duration::from_secs(s))), ["2s", "45s", "12m", "3h 5m"]);
        assert_eq!([plural(1, "port"), plural(1204, "switch")], ["1 port", "1,204 switches"]);
    }
}
