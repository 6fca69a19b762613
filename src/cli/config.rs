//! The config file.

use std::{
    env,
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Deserializer, de::Error};

use super::options::{self, Window};
use crate::{
    fabric::hosts::HostRule,
    formats::{FileError, LineError, read_text},
    health::Thresholds,
    units,
    wire::CounterSet,
};

const FORMAT: u32 = 1;
const LIMIT_BYTES: u64 = 1 << 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "format")]
    pub format: (),
    pub adapter: Option<String>,
    pub port: Option<u8>,
    pub timeout_ms: Option<NonZeroU32>,
    #[serde(deserialize_with = "duration")]
    pub interval: Option<Duration>,
    pub max_rate: Option<NonZeroU32>,
    pub outstanding_smps: Option<Window>,
    pub max_outstanding: Option<Window>,
    pub switches_only: bool,
    pub optics: bool,
    pub vendor: Option<bool>,
    pub follow_redirects: Option<bool>,
    pub notices: Option<bool>,
    #[serde(deserialize_with = "duration")]
    pub keep_lost: Option<Duration>,
    pub log_errors: Option<bool>,
    pub read_only: bool,
    pub node_name_map: Option<PathBuf>,
    pub sm_log: Option<PathBuf>,
    pub mutes: Option<PathBuf>,
    pub resume: Option<PathBuf>,
    #[serde(deserialize_with = "paths")]
    pub plan: Vec<PathBuf>,
    #[serde(deserialize_with = "size")]
    pub record_limit: Option<u64>,
    pub host_pattern: HostRule,
    pub jobs_command: Option<String>,
    #[serde(deserialize_with = "counters")]
    pub suppress: CounterSet,
    pub thresholds: Thresholds,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let mut config = Self::parse(&read_text(path, LIMIT_BYTES)?).map_err(|error| error.in_file(path))?;
        for file in [&mut config.node_name_map, &mut config.sm_log, &mut config.mutes, &mut config.resume]
            .into_iter()
            .flatten()
            .chain(&mut config.plan)
        {
            *file = match (file.strip_prefix("~"), env::home_dir()) {
                (Ok(in_home), Some(home)) => home.join(in_home),
                _ => path.with_file_name("").join(&file),
            };
        }
        Ok(config)
    }

    /// An error gives its line's number but not its text, which could hold a key.
    pub fn parse(text: &str) -> Result<Self, LineError> {
        toml::from_str(text).map_err(|error| {
            let LineError { line, fault } = LineError::in_toml(text, &error);
            misplaced(text).unwrap_or_else(|| LineError::new(line, suggest(&fault)))
        })
    }
}

/// A setting that would be right on the other side of the `[thresholds]` heading.
fn misplaced(text: &str) -> Option<LineError> {
    let is_setting = |entry: &toml::Table| entry.clone().try_into::<Config>().is_ok();
    let is_threshold = |entry: &toml::Table| entry.clone().try_into::<Thresholds>().is_ok();
    let mut is_below_heading = false;
    for (number, line) in (1..).zip(text.lines()) {
        let Ok(entry) = line.parse::<toml::Table>() else { continue };
        let Some(name) = entry.keys().next() else { continue };
        if name == "thresholds" {
            is_below_heading = true;
        } else if is_below_heading && is_setting(&entry) {
            return Some(LineError::new(number, format!("{name} is no threshold; move it above [thresholds]")));
        } else if !is_below_heading && is_threshold(&entry) {
            return Some(LineError::new(number, format!("{name} is a threshold; move it below a line [thresholds]")));
        }
    }
    None
}

/// Turns serde's list of every known field into the one that was probably meant.
fn suggest(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let given = match quoted.next() {
        Some(given) if message.starts_with("unknown field") => given,
        _ => return message.to_owned(),
    };
    let likeness = |known: &&str| strsim::jaro_winkler(known, &given.to_lowercase());
    match quoted.max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("there is no setting {given:?}; did you mean {nearest}?"),
        None => message.to_owned(),
    }
}

fn format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    match u32::deserialize(deserializer)? {
        FORMAT => Ok(()),
        other => Err(Error::custom(format_args!("this is format {other}, and this fabrictop reads format {FORMAT}"))),
    }
}

/// A string or a bare number, read as the flag of the same name is.
fn like_flag<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    parse(&value.as_str().map_or_else(|| value.to_string(), str::to_owned)).map(Some).map_err(Error::custom)
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    like_flag(deserializer, units::parse_duration)
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    like_flag(deserializer, options::size)
}

fn paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(only) => Ok(vec![only.into()]),
        other => other.try_into().map_err(|_| Error::custom("give a file's name in quotes, or a list of them")),
    }
}

fn counters<'de, D: Deserializer<'de>>(deserializer: D) -> Result<CounterSet, D::Error> {
    Vec::<String>::deserialize(deserializer)?.iter().map(|name| name.trim().parse().map_err(Error::custom)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Counter;

    const VERSION_1: &str = include_str!("../../tests/formats/config-1.toml");

    fn fault(text: &str) -> (usize, String) {
        let error = Config::parse(text).unwrap_err();
        (error.line, error.fault.to_string())
    }

    #[test]
    fn a_version_1_file_opens_whole() {
        for text in [VERSION_1.to_owned(), VERSION_1.replace('\n', "\r\n")] {
            let config = Config::parse(&text).unwrap();
            assert_eq!((config.adapter.as_deref(), config.port), (Some("mlx5_1"), Some(2)));
            assert_eq!(
                (config.interval, config.keep_lost),
                (Some(Duration::from_secs(5)), Some(Duration::from_hours(2)))
            );
            assert_eq!((config.outstanding_smps, config.max_outstanding), (Some(Window(2)), Some(Window(64))));
            assert_eq!((config.follow_redirects, config.log_errors), (Some(false), Some(false)));
            assert_eq!(config.record_limit, Some(2 << 30));
            assert_eq!(config.suppress, CounterSet::only(Counter::PortRcvSwitchRelayErrors));
            assert!(config.read_only && config.switches_only);
        }
    }

    #[test]
    fn a_misspelt_name_gets_the_right_one() {
        assert_eq!(fault("\nIntreval = 2"), (2, "there is no setting \"Intreval\"; did you mean interval?".into()));
        assert_eq!(
            fault("suppress = ['SymbolErrors']").1,
            "there is no counter \"SymbolErrors\"; did you mean SymbolErrorCounter?"
        );
    }

    #[test]
    fn a_setting_on_the_wrong_side_of_the_heading_is_told_where_to_go() {
        let below = fault("[thresholds]\r\nquiet = '5m'\r\ninterval = 5\r\n");
        assert_eq!(below, (3, "interval is no threshold; move it above [thresholds]".into()));
        let above = fault("interval = 5\nquiet = '5m'");
        assert_eq!(above, (2, "quiet is a threshold; move it below a line [thresholds]".into()));
    }

    #[test]
    fn a_path_starts_from_the_home_folder_or_from_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.toml");
        std::fs::write(&path, "mutes = '~/team/mutes.toml'\nsm_log = '~old.log'").unwrap();
        let config = Config::read(&path).unwrap();
        assert_eq!(config.mutes, Some(env::home_dir().unwrap().join("team/mutes.toml")));
        assert_eq!(config.sm_log, Some(folder.path().join("~old.log")));
    }

    #[test]
    fn a_no_break_space_is_named() {
        assert!(fault("\nport =\u{a0}1").1.ends_with("this line holds a no-break space"));
    }

    #[test]
    fn a_newer_format_is_refused_and_no_line_is_quoted() {
        assert_eq!(fault("format = 2").1, "this is format 2, and this fabrictop reads format 1");
        assert!(!fault("m_key = 0xfeed").1.contains("feed"));
    }
}
