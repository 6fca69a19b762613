//! The M_Keys and VS_Keys in the SM's cache folder, followed while we run: NVIDIA's SM can change them at any time.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::mpsc,
    time::{Duration, SystemTime},
};

use crate::{
    background::Worker,
    engine::{Engine, Keys},
    formats::{FileError, if_there, m_keys},
    transport::Clock,
    wire::Key,
    workers::{EngineInput, Warnings},
};

const CHECK_PERIOD: Duration = Duration::from_secs(1);

/// The time and size of a file just before it was read.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let file = fs::metadata(path).ok()?;
    Some((file.modified().ok()?, file.len()))
}

/// The keys as they were last read, and the files that they came from.
pub struct KeyFiles {
    folder: PathBuf,
    m_key_stamps: [Stamp; 2],
    vs_key_stamp: Stamp,
    /// False if the user gave one M_Key for all.
    pub reads_m_keys: bool,
    pub keys: Keys,
}

/// Dropping it ends the following.
pub struct KeyFollower {
    changes: mpsc::Receiver<Keys>,
    reader: Worker<KeyReader>,
}

struct KeyReader {
    files: KeyFiles,
    changes: mpsc::Sender<Keys>,
    warnings: Warnings,
}

impl KeyFiles {
    /// `keys` is what holds until the files are read, and gives the keys that are not in them.
    pub fn new(folder: PathBuf, keys: Keys) -> Self {
        Self { folder, m_key_stamps: [None; 2], vs_key_stamp: None, reads_m_keys: true, keys }
    }

    pub fn guid2mkey(&self) -> PathBuf {
        self.folder.join("guid2mkey")
    }

    pub fn guid2vskey(&self) -> PathBuf {
        self.folder.join("guid2vskey")
    }

    fn neighbors(&self) -> PathBuf {
        self.folder.join("neighbors")
    }

    /// True if the keys are not what they were: OpenSM also rewrites the files when nothing has changed.
    /// After an error the keys stay, and the files are not read until they change again.
    pub fn refresh_m_keys(&mut self) -> Result<bool, FileError> {
        let stamps = [stamp(&self.guid2mkey()), stamp(&self.neighbors())];
        if !self.reads_m_keys || stamps == self.m_key_stamps {
            return Ok(false);
        }
        self.m_key_stamps = stamps;
        let by_port_guid = m_keys::read_keys(&self.guid2mkey())?;
        let any_key = by_port_guid.values().any(|&key| key != Key::default());
        let neighbors = if any_key { if_there(m_keys::read_neighbors(&self.neighbors()))? } else { Default::default() };
        let is_changed = by_port_guid != self.keys.by_port_guid || neighbors != self.keys.neighbors;
        self.keys.by_port_guid = by_port_guid;
        self.keys.neighbors = neighbors;
        Ok(is_changed)
    }

    /// As [`Self::refresh_m_keys`].
    pub fn refresh_vs_keys(&mut self) -> Result<bool, FileError> {
        let stamp = stamp(&self.guid2vskey());
        if stamp == self.vs_key_stamp {
            return Ok(false);
        }
        let keys = m_keys::read_keys(&self.guid2vskey());
        // Permission to read it may be given later, which changes neither its time nor its size.
        if !matches!(&keys, Err(FileError::Unreadable { cause, .. }) if cause.kind() == ErrorKind::PermissionDenied) {
            self.vs_key_stamp = stamp;
        }
        let before = std::mem::replace(&mut self.keys.vs_keys, keys?);
        Ok(before != self.keys.vs_keys)
    }

    /// On a thread of its own, since the folder may be on a slow disk.
    pub fn follow(self, clock: &Clock, warnings: Warnings) -> KeyFollower {
        let (sender, changes) = mpsc::channel();
        let reader = KeyReader { files: self, changes: sender, warnings };
        KeyFollower { changes, reader: Worker::with_chore(reader, clock, KeyReader::read) }
    }
}

impl KeyReader {
    fn read(&mut self) -> Duration {
        for (name, refreshed) in [("M_Keys", self.files.refresh_m_keys()), ("VS_Keys", self.files.refresh_vs_keys())] {
            match if_there(refreshed) {
                Ok(false) => {}
                Ok(true) => _ = self.changes.send(self.files.keys.clone()),
                Err(fault) => self.warnings.warn(format!("The {name} stay as they were: {fault}")),
            }
        }
        CHECK_PERIOD
    }
}

impl EngineInput for KeyFollower {
    fn drain_into(&mut self, engine: &mut Engine) {
        self.reader.keep_up();
        for keys in self.changes.try_iter() {
            engine.set_keys(keys);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Guid;

    #[test]
    fn only_other_keys_are_a_change_and_a_damaged_or_missing_file_keeps_the_old_ones() {
        let folder = tempfile::tempdir().unwrap();
        let mut files = KeyFiles::new(folder.path().to_owned(), Keys::default());
        assert!(!files.refresh_m_keys().unwrap());
        // Each text has a length of its own, since the clock of a file system is coarse.
        for (text, is_change, key) in [
            ("0x1 0xa\n", Some(true), 0xa),
            ("0x1 0xa\n\n", Some(false), 0xa),
            ("0x1 0x", None, 0xa),
            ("0x1 0xbbbbbb\n", Some(true), 0xbb_bbbb),
        ] {
            fs::write(files.guid2mkey(), text).unwrap();
            assert_eq!(files.refresh_m_keys().ok(), is_change, "{text:?}");
            assert_eq!(files.keys.by_port_guid[&Guid(1)], Key::new(key));
        }
        fs::remove_file(files.guid2mkey()).unwrap();
        assert!(!if_there(files.refresh_m_keys()).unwrap());
        assert_eq!(files.keys.by_port_guid[&Guid(1)], Key::new(0xbb_bbbb));
    }
}
