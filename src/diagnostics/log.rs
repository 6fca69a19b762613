//! Where the `tracing` calls go. A process has one log, so the first of these to be called wins.

use std::{io, path::Path};

use tracing::Level;
use tracing_subscriber::fmt::MakeWriter;

use super::BoundedFile;

const HEADER: &[u8] = b"# fabrictop's log\n";
const LIMIT_BYTES: u64 = 64 << 20;

pub fn log_to_file(path: &Path) -> io::Result<BoundedFile> {
    let file = BoundedFile::create(path, HEADER, LIMIT_BYTES)?;
    let lines = file.clone();
    start(move || Lines(lines.clone()));
    Ok(file)
}

pub fn log_to_stderr() {
    start(io::stderr);
}

fn start(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::DEBUG).with_target(false).with_writer(writer);
    if tracing::subscriber::set_global_default(subscriber.log_internal_errors(false).finish()).is_ok() {
        // Not the command line, which can hold a key.
        tracing::info!("fabrictop {} starts", env!("CARGO_PKG_VERSION"));
    }
}

/// The subscriber writes each line with one call.
struct Lines(BoundedFile);

impl io::Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.append(line.to_vec());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
