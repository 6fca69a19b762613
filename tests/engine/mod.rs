//! The engine through the collector, in virtual time: against literal bytes, and against the simulator.

mod agents;
mod changes;
mod commands;
mod cost;
mod counters;
mod literal;
mod notices;
mod resets;
mod rig;
mod vectors;
