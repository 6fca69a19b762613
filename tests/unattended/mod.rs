//! Work with nobody watching: `check` in a job's prolog, the command of `--on-finding`, and the examples of both.

mod hook;
mod pager;
