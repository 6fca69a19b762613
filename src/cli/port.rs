//! The argument of the commands that act on one port.

use super::Failure;
use crate::{
    fabric::{
        LookupError, Observation, PortIndex,
        location::{self, PortLookupError},
    },
    workers::CollectError,
};

#[derive(Debug, clap::Args)]
pub struct PortArgs {
    /// As fabrictop writes it, or as NODE PORT: leaf12/10, leaf12 10, gpu0042 mlx5_3. NODE is a name, a GUID or a
    /// LID. PORT is a number or a front-panel label, as in leaf12 1/5/2
    #[arg(required = true, value_name = "NODE/PORT")]
    words: Vec<String>,
}

impl PortArgs {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn name(&self) -> String {
        self.words.join(" ")
    }

    pub fn find(&self, observed: &Observation) -> Result<PortIndex, Failure> {
        location::find_port(&observed.topology, &self.name()).map_err(|error| match error {
            PortLookupError::Node(LookupError::NoNode(_)) => CollectError::of_unknown_name(error, observed).into(),
            _ => Failure::refused(error),
        })
    }
}
