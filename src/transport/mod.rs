//! Carries MADs to a fabric and back.

mod choice;
mod clock;
mod error;
mod port;
mod sysfs;
mod tap;
pub mod umad;

use std::{path::Path, time::Duration};

pub use choice::{Entrance, PortChoice};
pub use clock::Clock;
pub use error::TransportError;
pub use sysfs::{Bridge, HostPort, HostPorts};
pub use tap::{Observer, tap};

use crate::wire::{Incoming, LocalPort, Outgoing};

pub trait Transport: Send {
    fn local_port(&self) -> &LocalPort;

    /// Sends once and never waits. A MAD that could not leave is not an error: it just gets no answer.
    fn send(&mut self, datagram: &Outgoing) -> Result<(), TransportError>;

    /// The next record, or `None` if none comes within `wait`. A signal can end the wait early.
    fn receive(&mut self, wait: Duration) -> Result<Option<Incoming<'_>>, TransportError>;

    /// Asks to be the one program on this port that receives the SA's Reports. False if another is.
    /// The kernel logs each refusal, so ask again sparingly.
    fn claim_reports(&mut self) -> Result<bool, TransportError>;

    /// The port's P_Key table, if the SM has moved the key that we use since the last call.
    fn changed_pkeys(&mut self) -> Option<Vec<u16>> {
        None
    }
}

/// Opens the best port of this host that `choice` allows.
pub fn open(choice: &PortChoice) -> Result<Box<dyn Transport>, TransportError> {
    open_under(Path::new("/"), choice)
}

/// As [`open`], with `sys` and `dev` looked for in `root`.
pub fn open_under(root: &Path, choice: &PortChoice) -> Result<Box<dyn Transport>, TransportError> {
    open_first(&choice.entrances(&HostPorts::read(root))?)
}

/// A container often sees every adapter in sysfs but is given only some of the devices. If none opens, the error
/// is the first one's.
pub fn open_first(entrances: &[Entrance<'_>]) -> Result<Box<dyn Transport>, TransportError> {
    let (best, others) = entrances.split_first().ok_or(TransportError::NoAdapter)?;
    best.open().or_else(|error| others.iter().find_map(|other| other.open().ok()).ok_or(error))
}
