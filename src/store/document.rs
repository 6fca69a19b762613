//! The snapshot document: one moment of a fabric as JSON, for scripts, baselines and colleagues.

mod bounds;
mod layout;
mod physical;
mod physical_reading;
mod reading;
mod time;
mod writing;

use std::{
    io::{self, BufWriter, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use jiff::tz::TimeZone;
pub use reading::parse;
pub use writing::write;

use crate::{
    formats::{FileError, read_unpacked},
    health::Snapshot,
};

/// Adding a field keeps the number; changing what one means raises it.
pub const FORMAT: u64 = 1;
/// Holds 200,000 ports with every counter, even indented.
pub(super) const SIZE_LIMIT: u64 = 1 << 30;

pub fn read(path: &Path) -> Result<Snapshot, FileError> {
    parse(read_unpacked(path, SIZE_LIMIT)?).map_err(|fault| FileError::content(path, fault))
}

/// As [`save`], with the outcome in words for whoever asked.
pub fn save_and_tell(folder: &Path, snapshot: &Snapshot) -> Result<String, String> {
    match save(folder, snapshot) {
        Ok(path) => Ok(format!("Saved {}", path.display())),
        Err(cause) => Err(format!("Not saved: {}: {cause}", folder.display())),
    }
}

/// Writes a new file named for the snapshot's time. It appears whole or not at all, and replaces nothing.
pub fn save(folder: &Path, snapshot: &Snapshot) -> io::Result<PathBuf> {
    super::kept::create_folder(folder)?;
    let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
    let mut out = BufWriter::new(&mut file);
    write(&mut out, snapshot, snapshot.sweep.as_slice())?;
    out.flush()?;
    drop(out);
    file.as_file().sync_all()?;

    let stem =
        snapshot.taken.wall.to_zoned_datetime(TimeZone::system()).strftime("fabrictop-%Y%m%d-%H%M%S").to_string();
    let mut path = folder.join(format!("{stem}.json"));
    for copy in 2u64.. {
        match file.persist_noclobber(&path) {
            Ok(_) => break,
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => file = taken.file,
            Err(failure) => return Err(failure.error),
        }
        path = folder.join(format!("{stem}-{copy}.json"));
    }
    Ok(path)
}
