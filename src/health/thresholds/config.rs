//! Reads the config file's `[thresholds]` table, and names the cure for each mistake in it.

use std::time::Duration;

use super::{Limits, Thresholds};
use crate::{
    health::FindingKind,
    units,
    wire::{Counter, link::BytesPerSecond},
};

impl Thresholds {
    const SETTINGS: [&str; 12] = [
        "quiet",
        "training",
        "settle",
        "congestion_floor",
        "congestion_factor",
        "congestion_listed",
        "verify_traffic",
        "raw_ber",
        "effective_ber",
        "symbol_ber",
        "lane_spread_db",
        "lane_fade_db",
    ];

    fn set(&mut self, name: &str, value: &toml::Value) -> Result<(), String> {
        match name {
            "quiet" => self.quiet = duration(value)?,
            "training" => self.training = duration(value)?,
            "settle" => self.settle = duration(value)?,
            "congestion_floor" => self.congestion_floor = Some(number(value)?),
            "congestion_factor" => self.congestion_factor = number(value)?,
            "congestion_listed" => self.congestion_listed = number(value)? as usize,
            "verify_traffic" => self.verify_traffic = BytesPerSecond(number(value)?),
            "raw_ber" => self.physical.raw_ber = number(value)?,
            "effective_ber" => self.physical.effective_ber = Some(number(value)?),
            "symbol_ber" => self.physical.symbol_ber = number(value)?,
            "lane_spread_db" => self.physical.lane_spread_db = number(value)?,
            "lane_fade_db" => self.physical.lane_fade_db = number(value)?,
            _ => {
                let counters = Counter::ALL.iter().map(|counter| counter.name());
                let counter = name.parse().map_err(|_| misspelt(name, Self::SETTINGS.into_iter().chain(counters)))?;
                self.set_limits(counter, value)?;
            }
        }
        if self.quiet.is_zero() { Err("must be longer than 0".into()) } else { Ok(()) }
    }

    fn set_limits(&mut self, counter: Counter, value: &toml::Value) -> Result<(), String> {
        if FindingKind::of_counter(counter).is_none() {
            return Err("this counter is no evidence against the port that counts it, so it takes no limit".into());
        }
        let levels = value.as_table().ok_or(r#"give its limits as { warning = "10/1h", critical = "120/1h" }"#)?;
        let limits = &mut self.limits[counter as usize];
        for (level, value) in levels {
            let limit = match level.as_str() {
                "warning" => &mut limits.warning,
                "critical" => &mut limits.critical,
                _ => return Err(format!("{level:?}: {}", misspelt(level, ["warning", "critical"].into_iter()))),
            };
            let text = value.as_str().unwrap_or_default().trim();
            *limit = if text.eq_ignore_ascii_case("off") { None } else { Some(text.parse()?) };
        }
        if counter == Counter::FECUncorrectableBlockCounter {
            let given = |level: &str, limit| if levels.contains_key(level) { limit } else { None };
            self.fec_limits_from_hdr =
                Limits { warning: given("warning", limits.warning), critical: given("critical", limits.critical) };
        }
        Ok(())
    }
}

impl TryFrom<toml::Table> for Thresholds {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        let mut thresholds = Self::default();
        for (name, value) in &table {
            thresholds.set(name, value).map_err(|fault| format!("thresholds.{}: {fault}", name.escape_debug()))?;
        }
        Ok(thresholds)
    }
}

fn misspelt<'a>(given: &str, known: impl Iterator<Item = &'a str>) -> String {
    let given = given.chars().take(64).collect::<String>().to_lowercase();
    let likeness =
        |name: &&str| strsim::sorensen_dice(&name.to_lowercase(), &given) + strsim::jaro(&name.to_lowercase(), &given);
    let nearest = known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
    format!("there is no such name; did you mean {nearest}?")
}

fn number(value: &toml::Value) -> Result<f64, String> {
    let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
    number.filter(|number| number.is_finite() && *number >= 0.0).ok_or_else(|| "give a number, 0 or more".into())
}

fn duration(value: &toml::Value) -> Result<Duration, String> {
    let parsed = match value.as_str() {
        Some(text) => units::parse_duration(text).ok(),
        None => number(value).ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    };
    parsed.ok_or_else(|| r#"give a time such as "30s" or "15m""#.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::thresholds::{MINUTE, SECOND};

    fn parse(text: &str) -> Result<Thresholds, String> {
        toml::from_str(text).map_err(|error| error.message().to_owned())
    }

    #[test]
    fn settings_replace_only_what_they_name() {
        let text =
            "quiet = '5m'\nsettle = 3\nsymbolerrorcounter = { warning = ' 3 / H ' }\nPortRcvErrors.critical = 'off'";
        let thresholds = parse(text).unwrap();
        assert_eq!([thresholds.quiet, thresholds.settle, thresholds.training], [5 * MINUTE, 3 * SECOND, 10 * SECOND]);
        let counts = |counter| thresholds.limits(counter).iter().map(|(_, limit)| limit.count).collect::<Vec<_>>();
        assert_eq!([counts(Counter::SymbolErrorCounter), counts(Counter::PortRcvErrors)], [vec![3, 120], vec![10]]);
    }

    #[test]
    fn a_mistake_is_named_with_its_cure() {
        for (text, cure) in [
            ("quite = '5m'", "did you mean quiet?"),
            ("SymbolErrors = { warning = '1/1h' }", "did you mean SymbolErrorCounter?"),
            ("PortRcvErrors = { warn = '1/1h' }", "did you mean warning?"),
            ("PortRcvErrors = 10", "give its limits as"),
            ("PortRcvErrors.warning = 10", "a count and a window"),
            ("PortRcvErrors.warning = '10/0s'", "a count and a window"),
            ("PortRcvRemotePhysicalErrors.warning = '1/1h'", "takes no limit"),
            ("congestion_floor = -1", "0 or more"),
            ("quiet = 0", "longer than 0"),
        ] {
            let message = parse(text).unwrap_err();
            assert!(message.contains(cure), "{text}: {message}");
        }
    }
}
