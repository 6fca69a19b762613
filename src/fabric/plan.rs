//! A cabling plan: cables between named ports, as they were written.

mod rate;

use std::fmt;

pub use rate::PlannedRate;

pub use super::omission::Row;
use super::{Omissions, Text, location::RackPosition};

/// What `links --csv` writes.
pub const OWN_HEADINGS: [&str; 10] =
    ["a_node", "a_port", "b_node", "b_port", "rate", "label", "a_rack", "a_unit", "b_rack", "b_unit"];

/// The rows of one or more files. It goes by names, since it is written before the hardware arrives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub cables: Vec<Cable>,
    /// The rows that are no cable on any fabric.
    pub left_out: Vec<LeftOut>,
    pub omissions: Omissions,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cable {
    pub row: Row,
    pub ends: [PlannedEnd; 2],
    pub rate: Option<PlannedRate>,
    pub label: Option<Text>,
}

/// As the plan writes it.
#[derive(Clone, Debug, PartialEq)]
pub struct PlannedEnd {
    pub node: Text,
    /// It may be empty, where `node` is an adapter.
    pub port: Text,
    /// Whether a number in `port` counts a host's adapters from 1, and not an adapter's ports.
    pub counts_adapters: bool,
    pub position: RackPosition,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeftOut {
    pub row: Row,
    pub reason: Text,
}

impl LeftOut {
    /// The reason may quote a cell, so it is cut to a few lines of a screen.
    pub fn new(row: Row, reason: &str) -> Self {
        Self { row, reason: format!("{reason:.300}").into() }
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.row, self.reason)
    }
}
