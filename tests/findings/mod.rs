//! The diagnosis, from faults in a simulated fabric and in the lab to `check` and `verify`.

mod all_clear;
mod between_looks;
mod closing;
mod commands;
mod faults;
mod lab;
mod mutes;
mod partial_looks;
mod random;
mod resuming;
mod same_answer;
mod samples;
mod scenarios;
mod scope;
mod unknown;
mod verdict;
mod verify;
