//! How the fabric compares with a cabling plan.

mod matching;
mod port_name;
mod resolver;
mod rows;

pub use matching::{CableCheck, CableState, PlanMatch, Tally};
pub use resolver::{Absent, Resolver, Target};
