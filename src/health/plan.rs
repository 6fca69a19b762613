//! How the fabric compares with a cabling plan.

mod cable;
mod matching;
mod port_name;
mod resolver;
mod rows;

pub use cable::{CableCheck, CableState};
pub use matching::{PlanMatch, Tally};
pub use resolver::{Absent, Resolver, Target};
