//! What can be counted against a link.

use serde::{Deserialize, Serialize};

use crate::{
    health::{FindingKind, time::Span},
    wire::Counter,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Signal {
    Counter(Counter),
    /// We saw the link go down, which not every device counts.
    SeenDown,
}

impl Signal {
    /// The counter whose limits apply.
    pub fn counter(self) -> Counter {
        match self {
            Self::Counter(counter) => counter,
            Self::SeenDown => Counter::LinkDownedCounter,
        }
    }

    pub fn kind(self) -> Option<FindingKind> {
        FindingKind::of_counter(self.counter())
    }

    pub fn is_drop(self) -> bool {
        self.counter() == Counter::LinkDownedCounter
    }

    /// Whether a link counts this as it loses or finds its signal, however sound its cable is.
    pub fn is_training_error(self) -> bool {
        matches!(self.counter(), Counter::SymbolErrorCounter | Counter::FECUncorrectableBlockCounter)
    }

    /// Whether a drop can move this counter by itself. A drop damages no packets, and a recovery is a drop avoided.
    pub fn comes_with_drops(self) -> bool {
        let is_overflow =
            matches!(self.counter(), Counter::LocalLinkIntegrityErrors | Counter::ExcessiveBufferOverrunErrors);
        self.is_training_error() || is_overflow || self.kind() == Some(FindingKind::Discards)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Increase {
    pub signal: Signal,
    pub span: Span,
    pub count: u64,
}

/// The value of a `restored` field in evidence that was read from a file.
pub fn restored() -> bool {
    true
}
