//! Opening the SQLite file: its identity, the writer's lock, and reading without write access.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

use nix::{
    errno::Errno,
    fcntl::{FcntlArg, fcntl},
    libc,
};
use rusqlite::{Connection, OpenFlags, config::DbConfig};

use super::{FORMAT, RecordingError, Result, added};
use crate::store::kept;

pub const PAGE_BYTES: u64 = 4096;
/// "FTOP".
const APPLICATION_ID: i64 = 0x4654_4f50;
const MAGIC: &[u8; 16] = b"SQLite format 3\0";
/// Longer than a seek, which is the longest that one of our own readers holds the file.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileId(u64, u64);

impl FileId {
    fn of(file: fs::Metadata) -> Self {
        Self(file.dev(), file.ino())
    }

    pub fn of_log(path: &Path) -> io::Result<Self> {
        fs::metadata(log_path(path)).map(Self::of)
    }
}

/// The right to write a recording. The kernel takes it back when the process ends, however it ends.
///
/// Closing any descriptor of a file drops the process's SQLite locks on it, so this must outlive the connection.
pub struct WriterLock {
    file: File,
    pub path: PathBuf,
    pub created: bool,
}

impl WriterLock {
    /// Creates the file if there is none, and changes nothing in one that there is.
    pub fn take(path: &Path) -> Result<Self> {
        let created = !path.exists();
        if !created && !path.is_file() {
            return Err(RecordingError::NotARecording);
        }
        let file = kept::open(path, File::options().read(true).write(true).create(true).truncate(false))?;
        match fcntl(&file, FcntlArg::F_OFD_SETLK(&first_byte())) {
            Err(Errno::EAGAIN | Errno::EACCES) => return Err(RecordingError::SecondWriter),
            outcome => outcome.map_err(io::Error::from)?,
        };
        if file.metadata()?.len() > 0 && !starts_as_database(&file) {
            return Err(RecordingError::NotARecording);
        }
        Ok(Self { file, path: kept::resolve(path)?, created })
    }

    /// False once the file has been deleted or moved away.
    pub fn is_in_place(&self) -> bool {
        match fs::metadata(&self.path) {
            Ok(found) => self.file.metadata().is_ok_and(|held| FileId::of(held) == FileId::of(found)),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

/// Takes away a file that it created and that stayed empty.
impl Drop for WriterLock {
    fn drop(&mut self) {
        if self.created && self.is_in_place() && fs::metadata(&self.path).is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
        // Closing is not enough while a child that is being started holds a copy of the descriptor.
        let _ = fcntl(&self.file, FcntlArg::F_OFD_SETLK(&libc::flock { l_type: libc::F_UNLCK as _, ..first_byte() }));
    }
}

/// SQLite's own locks lie far from here.
fn first_byte() -> libc::flock {
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 1, l_pid: 0 }
}

/// Not for the writer's own process; see [`WriterLock`].
pub fn is_being_written(path: &Path) -> bool {
    let mut lock = first_byte();
    File::open(path).is_ok_and(|file| fcntl(&file, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok())
        && lock.l_type != libc::F_UNLCK as libc::c_short
}

/// Not for the writer's own process; see [`WriterLock`]. Takes nothing out of a pipe.
pub fn is_database(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|file| starts_as_database(&file))
}

fn starts_as_database(mut file: &File) -> bool {
    let mut start = [0; MAGIC.len()];
    file.read_exact(&mut start).is_ok() && start == *MAGIC
}

/// The write-ahead log, which exists while a writer runs and after one was killed.
pub fn log_path(path: &Path) -> PathBuf {
    beside(path, "-wal")
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// One consistent view of a recording. It needs no write access, and leaves no file behind.
pub fn open_to_read(path: &Path) -> Result<Connection> {
    let path = fs::canonicalize(path)?;
    check_side_files(&path)?;
    let escaped: String = path.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    // A writer has both the log and its index, the -shm file. Unless told that there is none, SQLite creates them.
    let (parameters, locking) = if !log_path(&path).exists() {
        ("immutable=yes", "NORMAL")
    } else if beside(&path, "-shm").exists() {
        ("", "NORMAL")
    } else {
        // In exclusive mode the index is built in memory. That lock would need write access, so none is taken.
        ("vfs=unix-none", "EXCLUSIVE")
    };
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = Connection::open_with_flags(format!("file:{escaped}?{parameters}"), flags)?;
    database.busy_timeout(PATIENCE)?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    database.execute_batch(&format!("PRAGMA locking_mode = {locking}; PRAGMA temp_store = MEMORY; BEGIN"))?;
    identify(&database)?;
    added::stand_in(&database)?;
    Ok(database)
}

/// SQLite opens these by their names, and would wait for ever on a FIFO.
fn check_side_files(path: &Path) -> io::Result<()> {
    for ending in ["-wal", "-shm", "-journal"] {
        kept::resolve(&beside(path, ending))
            .map_err(|cause| io::Error::other(format!("its {ending} file: {cause}")))?;
    }
    Ok(())
}

pub fn open_to_write(lock: &WriterLock) -> Result<Connection> {
    check_side_files(&lock.path)?;
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut database = Connection::open_with_flags(&lock.path, flags)?;
    database.busy_timeout(PATIENCE)?;
    let blank = match identify(&database) {
        Err(RecordingError::Empty) => true,
        known => known.map(|()| false)?,
    };
    if blank {
        database.execute_batch(&format!("PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL"))?;
    }
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF")?;
    if blank {
        let creation = database.transaction()?;
        creation.execute_batch(include_str!("schema.sql"))?;
        creation.execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}"))?;
        creation.commit()?;
    }
    added::create(&database)?;
    Ok(database)
}

/// A view, a trigger or a generated column can take any time and memory, and no recording has one.
fn computes(database: &Connection) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT 1 FROM sqlite_schema AS part WHERE lower(part.type) NOT IN ('table', 'index')
                 OR EXISTS (SELECT 1 FROM pragma_table_xinfo(part.name, 'main') WHERE hidden))";
    Ok(database.query_row(query, [], |row| row.get(0))?)
}

/// Every format up to ours is read. What a newer one means cannot be known, so it is refused.
fn identify(database: &Connection) -> Result<()> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match database.query_row(query, [], |row| <(i64, i64, i64)>::try_from(row))? {
        (APPLICATION_ID, 1..=FORMAT, _) if computes(database)? => Err(RecordingError::NotARecording),
        (APPLICATION_ID, 1..=FORMAT, _) => Ok(()),
        (APPLICATION_ID, format, _) => Err(RecordingError::OtherFormat(format)),
        (0, 0, 0) => Err(RecordingError::Empty),
        _ => Err(RecordingError::NotARecording),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_takes_away_its_own_empty_file_and_none_that_was_moved_onto_it() {
        let folder = tempfile::tempdir().unwrap();
        let (path, other) = (folder.path().join("fabric.rec"), folder.path().join("yesterday.rec"));
        drop(WriterLock::take(&path).unwrap());
        assert!(!path.exists());

        let lock = WriterLock::take(&path).unwrap();
        fs::write(&other, "kept").unwrap();
        fs::rename(&other, &path).unwrap();
        drop(lock);
        assert_eq!(fs::read(&path).unwrap(), b"kept");
    }
}
