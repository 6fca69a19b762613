//! What fabrictop can tell about its own work: a log, a capture of its MADs, and how each model answers.

pub mod answers;
mod bounded_file;
mod capture;
mod log;

use answers::Answers;
pub use bounded_file::{BoundedFile, create_or_replace};
pub use capture::Capture;
pub use log::{log_to_file, log_to_stderr};

use crate::transport::{Clock, Transport};

/// Those that are switched on. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    pub log: Option<BoundedFile>,
    pub capture: Option<Capture>,
    pub answers: Option<Answers>,
}

impl Diagnostics {
    /// For the port that we look through.
    pub fn tap(&self, transport: Box<dyn Transport>, clock: &Clock) -> Box<dyn Transport> {
        match &self.answers {
            Some(answers) => answers.tap(self.capture(transport), clock.clone()),
            None => self.capture(transport),
        }
    }

    /// For a port that we only try.
    pub fn capture(&self, transport: Box<dyn Transport>) -> Box<dyn Transport> {
        match &self.capture {
            Some(capture) => capture.tap(transport),
            None => transport,
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &BoundedFile> {
        self.log.iter().chain(self.capture.iter().map(|capture| &capture.file))
    }

    /// Writes what is still waiting, and says which files are incomplete.
    pub fn flush(&self) -> Vec<String> {
        for file in self.files() {
            file.flush();
        }
        self.files().filter_map(BoundedFile::trouble).collect()
    }
}
