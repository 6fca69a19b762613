//! The engine against the simulator's faults, in seeded virtual time.

mod advice;
mod agents;
mod changes;
mod demo;
pub mod harm;
mod key_files;
mod managers;
mod misbehaviour;
mod one_node;
mod one_pass;
mod partitions;
mod random;
mod real_agents;
pub mod rig;
mod schedule;
mod silence;
mod thrift;
mod week;
