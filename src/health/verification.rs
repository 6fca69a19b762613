//! The result of watching one link.

use std::{fmt, time::Duration};

use jiff::Timestamp;

use crate::{
    fabric::{PortId, Text},
    units,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum LinkResult {
    Pass,
    Fail,
    Inconclusive,
}

/// The bit error rates that a watch rules out, for each direction that carried data without an error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ErrorRateBound {
    pub sent: Option<f64>,
    pub received: Option<f64>,
}

impl fmt::Display for ErrorRateBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("below ")?;
        for (bound, verb) in [(self.sent, "sent"), (self.received, "received")] {
            if let Some(bound) = bound {
                write!(f, "{bound:.0e} {verb}, ")?;
            }
        }
        f.write_str("with 95% confidence")
    }
}

/// Why a link did not pass, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub text: Text,
    pub remedy: Text,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verification {
    /// The port that was asked for.
    pub port: PortId,
    pub peer: Option<PortId>,
    /// Both ends by name, port and label.
    pub link: Text,
    pub started: Timestamp,
    pub planned: Duration,
    pub watched: Duration,
    /// The time is up, the link has failed, or the user ended the watch.
    pub finished: bool,
    /// Until it is `finished`, the result so far.
    pub result: LinkResult,
    /// Empty for a pass.
    pub reasons: Vec<Reason>,
    pub error_rate: Option<ErrorRateBound>,
    /// What was seen, as labels and values: rate, data carried, errors, FEC, the bit error rate ruled out.
    pub report: Vec<(Text, Text)>,
}

/// One of many links that were watched at once, or something that should have been among them.
#[derive(Clone, Debug, PartialEq)]
pub struct ResultRow {
    pub result: LinkResult,
    /// Empty for what could not be watched.
    pub ends: Vec<PortId>,
    pub link: String,
    pub rate: Option<String>,
    pub reasons: Vec<Reason>,
    pub error_rate: Option<ErrorRateBound>,
}

impl Verification {
    pub const DEFAULT_DURATION: Duration = Duration::from_secs(600);

    /// A pass of the default time or longer sets earlier evidence against the link aside.
    pub fn proves_repair(&self) -> bool {
        self.finished && self.result == LinkResult::Pass && self.watched >= Self::DEFAULT_DURATION
    }

    pub fn row(&self, link: String, rate: Option<String>) -> ResultRow {
        let ends = std::iter::once(self.port).chain(self.peer).collect();
        ResultRow { result: self.result, ends, link, rate, reasons: self.reasons.clone(), error_rate: self.error_rate }
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        if self.watched >= self.planned { 1.0 } else { self.watched.div_duration_f64(self.planned) }
    }

    /// The whole result as plain text, PASS or FAIL first.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!("{}: {}", self.heading(), self.link)];
        lines.extend(self.rows().iter().map(|row| format!("  {row}")));
        lines
    }

    /// `PASS`, or `PASS so far`.
    pub fn heading(&self) -> String {
        format!("{}{}", self.result, if self.finished { "" } else { " so far" })
    }

    /// What stands under the heading, with the labels in a column.
    pub fn rows(&self) -> Vec<String> {
        let row = |label: &str, value: &str| format!("{label:<9} {value}");
        let watched = format!("{} of {}", units::duration(self.watched), units::duration(self.planned));
        let mut rows = Vec::new();
        for alike in self.reasons.chunk_by(|a, b| a.remedy == b.remedy) {
            rows.extend(alike.iter().map(|reason| row("Reason", &reason.text)));
            rows.push(row("Remedy", &alike[0].remedy));
        }
        rows.push(row("Watched", &format!("{watched}, from {}", units::utc(self.started))));
        rows.extend(self.report.iter().map(|(label, value)| row(label, value)));
        rows
    }
}
