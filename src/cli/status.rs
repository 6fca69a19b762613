//! How a command ends.

use std::{fmt::Display, io};

use crate::{
    fabric::{LookupError, Text},
    formats::FileError,
    transport::TransportError,
    workers::CollectError,
};

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    /// Something is wrong on ports that answered.
    Found = 1,
    /// Wrong usage, a bad input file, or a refused reset.
    Refused = 2,
    /// The fabric, or a part of it, could not be read.
    Unreadable = 3,
}

pub type Outcome = Result<Status, Failure>;

/// A status, and the message for standard error that gives its cause and cure.
#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    pub fn refused(message: impl Display) -> Self {
        Self { status: Status::Refused, message: message.to_string() }
    }

    pub fn unreadable(message: impl Display) -> Self {
        Self { status: Status::Unreadable, message: message.to_string() }
    }
}

impl From<TransportError> for Failure {
    fn from(error: TransportError) -> Self {
        Self::unreadable(error)
    }
}

impl From<CollectError> for Failure {
    fn from(error: CollectError) -> Self {
        match error {
            CollectError::Refused(_) => Self::refused(error),
            CollectError::Transport(_) | CollectError::Blind(_) | CollectError::Unseen(_) => Self::unreadable(error),
        }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::refused(error)
    }
}

impl From<LookupError> for Failure {
    fn from(error: LookupError) -> Self {
        Self::refused(error)
    }
}

/// Prints a report through a buffer. A reader that has gone, as `head` does, is no failure.
pub fn print(report: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match report(&mut out).and_then(|()| io::Write::flush(&mut out)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::refused(format_args!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// A message on standard error. Unlike `eprintln!`, it does not panic on a terminal that has gone.
/// It may quote a path or an argument, so it is made inert, and no later line of it can pass for a message.
pub fn warn(message: impl Display) {
    let lines: Vec<_> = message.to_string().lines().map(|line| Text::from(line.trim_start()).to_string()).collect();
    let _ = io::Write::write_all(&mut io::stderr(), format!("fabrictop: {}\n", lines.join("\n  ")).as_bytes());
}
