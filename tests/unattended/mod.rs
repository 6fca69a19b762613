//! Work with nobody watching: `check` in a job's prolog, the command of `--on-finding`, and the examples of both.

mod examples;
mod hook;
mod local;
mod own_host;
mod pager;
