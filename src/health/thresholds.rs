//! The limits and times of the diagnosis: the config file's `[thresholds]` table.

use std::{fmt, str::FromStr, time::Duration};

use serde::Deserialize;

use super::{FindingKind, rules::weakness::PhysicalLimits};
use crate::{
    fabric::Severity,
    units,
    wire::{Counter, Speed, link::BytesPerSecond},
};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

/// A count that a counter may rise by within a sliding window. One more passes the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub count: u64,
    pub window: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub warning: Option<Limit>,
    pub critical: Option<Limit>,
}

impl Limits {
    /// The milder first.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = (Severity, Limit)> {
        [(Severity::Warning, self.warning), (Severity::Critical, self.critical)]
            .into_iter()
            .filter_map(|(severity, limit)| Some((severity, limit?)))
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn get(self, severity: Severity) -> Option<Limit> {
        if severity == Severity::Critical { self.critical } else { self.warning }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct Thresholds {
    /// A finding that rests on counters or traps closes after this long without new evidence.
    pub quiet: Duration,
    /// Errors up to this long after a link has come up arrive with its drop.
    pub training: Duration,
    /// How long a link that has come up may take to become active, and a silent node must answer again.
    pub settle: Duration,
    /// PortXmitWait ticks a second below which no port is congested. Without it, the floor is a share of the time.
    pub congestion_floor: Option<f64>,
    /// How many times the wait of a typical busy port stands out.
    pub congestion_factor: f64,
    /// The most `congested` findings at a time.
    pub congestion_listed: usize,
    /// A link that carries less is idle, and cannot be verified.
    pub verify_traffic: BytesPerSecond,
    /// How long a closed finding stays in the log of incidents.
    pub keep_incidents: Duration,
    pub(super) physical: PhysicalLimits,
    limits: [Limits; Counter::COUNT],
    /// Those of FECUncorrectableBlockCounter from HDR on: none, unless the config gives some. Many such links
    /// retransmit what FEC cannot correct, and lose nothing.
    fec_limits_from_hdr: Limits,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            quiet: 15 * MINUTE,
            training: 10 * SECOND,
            settle: 30 * SECOND,
            congestion_floor: None,
            congestion_factor: 10.0,
            congestion_listed: 3,
            verify_traffic: BytesPerSecond(10e6),
            keep_incidents: 30 * 24 * HOUR,
            physical: PhysicalLimits::default(),
            limits: std::array::from_fn(|row| default_limits(Counter::ALL[row])),
            fec_limits_from_hdr: Limits::default(),
        }
    }
}

fn default_limits(counter: Counter) -> Limits {
    use Counter::*;
    let above = |count, window| Some(Limit { count, window });
    let (warning, critical) = match counter {
        SymbolErrorCounter | FECUncorrectableBlockCounter => (above(10, HOUR), above(120, HOUR)),
        LinkErrorRecoveryCounter => (above(2, HOUR), above(5, MINUTE)),
        // A host's boot can train its link twice: once for the firmware, once for the driver.
        LinkDownedCounter => (None, above(2, HOUR)),
        PortRcvErrors => (above(10, HOUR), above(10, SECOND)),
        LocalLinkIntegrityErrors | ExcessiveBufferOverrunErrors => (None, above(0, HOUR)),
        PortXmitDiscards => (above(100, SECOND), None),
        PortVLMappingErrors => (above(100, 10 * MINUTE), None),
        PortXmitConstraintErrors
        | PortRcvConstraintErrors
        | PortMalformedPktErrors
        | PortBufferOverrunErrors
        | PortNeighborMTUDiscards
        | PortSwLifetimeLimitDiscards
        | PortSwHOQLifetimeLimitDiscards => (above(0, HOUR), None),
        _ => (None, None),
    };
    Limits { warning, critical }
}

/// The finding that a counter raises when it passes a limit. The others can have none.
pub(super) fn finding_kind(counter: Counter) -> Option<FindingKind> {
    use Counter::*;
    match counter {
        SymbolErrorCounter
        | LinkErrorRecoveryCounter
        | PortRcvErrors
        | LocalLinkIntegrityErrors
        | ExcessiveBufferOverrunErrors
        | PortLocalPhysicalErrors
        | PortMalformedPktErrors
        | PortBufferOverrunErrors
        | FECUncorrectableBlockCounter => Some(FindingKind::BadLink),
        LinkDownedCounter => Some(FindingKind::Flapping),
        PortXmitConstraintErrors | PortRcvConstraintErrors => Some(FindingKind::KeyViolation),
        PortXmitDiscards
        | PortRcvSwitchRelayErrors
        | VL15Dropped
        | QP1Dropped
        | PortDLIDMappingErrors
        | PortVLMappingErrors
        | PortLoopingErrors
        | PortInactiveDiscards
        | PortNeighborMTUDiscards
        | PortSwLifetimeLimitDiscards
        | PortSwHOQLifetimeLimitDiscards => Some(FindingKind::Discards),
        _ => None,
    }
}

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

    pub fn limits(&self, counter: Counter) -> Limits {
        self.limits[counter as usize]
    }

    /// The limits that hold on a link of this speed.
    pub fn limits_at(&self, counter: Counter, speed: Option<Speed>) -> Limits {
        if counter == Counter::FECUncorrectableBlockCounter && speed >= Some(Speed::Hdr) {
            self.fec_limits_from_hdr
        } else {
            self.limits(counter)
        }
    }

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
            "effective_ber" => self.physical.effective_ber = number(value)?,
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
        if finding_kind(counter).is_none() {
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
        Some(text) => humantime::parse_duration(text.trim()).ok(),
        None => number(value).ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    };
    parsed.ok_or_else(|| r#"give a time such as "30s" or "15m""#.into())
}

/// `120/1h`, or `120/h`.
impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (count, window) = text.split_once('/')?;
            let window = window.trim().to_lowercase();
            let one = if window.starts_with(char::is_alphabetic) { "1" } else { "" };
            let window =
                humantime::parse_duration(&format!("{one}{window}")).ok().filter(|window| !window.is_zero())?;
            Some(Self { count: count.trim().parse().ok()?, window })
        };
        parse().ok_or(r#"a limit is a count and a window, such as "120/1h", or "off""#)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.count, units::duration(self.window))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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

    #[test]
    fn any_text_is_a_limit_with_a_window_or_is_refused() {
        let mut random = fastrand::Rng::with_seed(4);
        let pieces = ["0", "1", "120", "18446744073709551615", "/", "/", "h", "s", "years", " ", "-", ".", "é"];
        for _ in 0..5000 {
            let text: String = (0..random.usize(..6)).filter_map(|_| random.choice(pieces)).collect();
            assert!(text.parse::<Limit>().ok().is_none_or(|limit| !limit.window.is_zero()), "{text}");
        }
    }
}
