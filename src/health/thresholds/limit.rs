//! How much a counter may rise, and in what time.

use std::{fmt, str::FromStr, time::Duration};

use crate::{fabric::Severity, units};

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
    /// The limits that are set, the milder first.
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

/// A limit is written `120/1h`, or `120/h`.
impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (count, window) = text.split_once('/')?;
            let window = window.trim();
            // A bare number would be seconds, where most mean hours.
            if !window.ends_with(char::is_alphabetic) {
                return None;
            }
            let one = if window.starts_with(char::is_alphabetic) { "1" } else { "" };
            let window = units::parse_duration(&format!("{one}{window}")).ok().filter(|window| !window.is_zero())?;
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
