//! The hosts that went together.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{fabric::Text, wire::Guid};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DepartedHost {
    pub name: Text,
    pub adapters: Vec<Guid>,
    pub lost: Timestamp,
    /// False once it is back, or forgotten.
    pub is_gone: bool,
}
