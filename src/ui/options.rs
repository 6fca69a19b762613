//! How the dashboard starts.

use jiff::tz::TimeZone;

use super::theme::Theme;
use crate::{
    fabric::{Text, hostlist::Hostlist},
    health::Thresholds,
    wire::CounterSet,
};

#[derive(Clone, Debug)]
pub struct Options {
    /// The scope to start with.
    pub nodes: Option<Hostlist>,
    /// The job whose hosts those are.
    pub job: Option<Text>,
    /// Counters that the tables leave out.
    pub suppressed: CounterSet,
    /// For the congestion of a scope.
    pub thresholds: Thresholds,
    pub theme: Theme,
    /// The zone in which times are shown.
    pub zone: TimeZone,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            nodes: None,
            job: None,
            suppressed: CounterSet::EMPTY,
            thresholds: Thresholds::default(),
            theme: Theme::from_environment(),
            zone: TimeZone::system(),
        }
    }
}
