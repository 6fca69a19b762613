//! The protocol's vocabulary, with no I/O. No byte offset appears outside this module.

mod bytes;
pub mod captured;
pub mod completion;
pub mod counter;
mod datagram;
mod ids;
pub mod link;
pub mod mad;
pub mod notice;
pub mod pkey;
pub mod pma;
pub mod sa;
pub mod smp;
pub mod trap;
pub mod vendor;

pub use counter::{Counter, CounterSet};
pub use datagram::{Address, Incoming, LocalPort, Outgoing};
pub use ids::{Gid, Guid, Key, Lid, PortNumber};
pub use link::{PhysicalState, PortState, Speed, Width};
pub use mad::Mad;

pub mod aeth;
pub mod rdma_packet;
