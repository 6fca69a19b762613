//! Writes the values that a reset is about to destroy, while polling goes on.

use std::path::PathBuf;

use crate::{
    background::{Pending, Worker},
    engine::{Engine, ResetRecord},
    fabric::Origin,
    store::reset_log,
    transport::Clock,
};

pub struct ResetLogger {
    log: Worker<Log>,
    writing: Option<Pending<Result<(), String>>>,
}

struct Log {
    folder: Option<PathBuf>,
    origin: Origin,
}

impl ResetLogger {
    pub fn new(folder: Option<PathBuf>, origin: Origin, clock: &Clock) -> Self {
        Self { log: Worker::new(Log { folder, origin }, clock), writing: None }
    }

    /// Starts writing the records that the engine has ready, and tells it of those that are on the disk.
    pub fn serve(&mut self, engine: &mut Engine) {
        if self.writing.is_none() {
            let records = engine.take_reset_records();
            if !records.is_empty() {
                self.writing = Some(self.log.run(move |log| log.append(&records)));
            }
        }
        if let Some(outcome) = Pending::take_if_done(&mut self.writing) {
            engine.on_reset_logged(outcome);
        }
    }
}

impl Log {
    fn append(&self, records: &[ResetRecord]) -> Result<(), String> {
        match &self.folder {
            Some(folder) => {
                let entries = records.iter().map(|record| (record.time, &record.subject, &record.values[..]));
                reset_log::append(folder, &self.origin, entries).map_err(|error| error.to_string())
            }
            None if self.origin.simulated => Ok(()),
            None => Err("there is no state folder to log the old values in; set HOME or XDG_STATE_HOME".into()),
        }
    }
}
