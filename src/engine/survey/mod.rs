//! Discovery by directed route, and every later look at the topology.
//!
//! Only a port's own word takes a link down, and only the links that are left make a node lost.
//! Silence proves neither, so lost MADs cannot invent a fault.
//!
//! Four files share the [`Survey`], and each calls only those after it: `schedule` decides what to ask, `answers` takes
//! in what comes back, `links` follows cables, and `state` holds what they work on.

mod agenda;
mod answers;
mod conflicts;
mod guide;
mod links;
mod patrol;
mod question;
mod reach;
mod schedule;
mod state;
mod turns;

pub use question::{Depth, Question};
pub use state::{Output, Survey};
