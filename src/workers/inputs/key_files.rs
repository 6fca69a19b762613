//! The M_Keys in the SM's cache folder, followed while we run: NVIDIA's SM can change them at any time.

use std::{
    fs,
    path::PathBuf,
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

/// The keys as they were last read, and the files that they came from.
pub struct KeyFiles {
    folder: PathBuf,
    /// The time and size of each file just before it was read.
    stamps: [Option<(SystemTime, u64)>; 2],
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
        Self { folder, stamps: [None; 2], keys }
    }

    pub fn guid2mkey(&self) -> PathBuf {
        self.folder.join("guid2mkey")
    }

    fn neighbors(&self) -> PathBuf {
        self.folder.join("neighbors")
    }

    /// True if the keys are not what they were: OpenSM also rewrites the files when nothing has changed.
    /// After an error the keys stay, and the files are not read until they change again.
    pub fn refresh(&mut self) -> Result<bool, FileError> {
        let stamp = |path| fs::metadata(path).and_then(|file| Ok((file.modified()?, file.len()))).ok();
        let stamps = [stamp(self.guid2mkey()), stamp(self.neighbors())];
        if stamps == self.stamps {
            return Ok(false);
        }
        self.stamps = stamps;
        let by_port_guid = m_keys::read_guid2mkey(&self.guid2mkey())?;
        let any_key = by_port_guid.values().any(|&key| key != Key::default());
        let neighbors = if any_key { if_there(m_keys::read_neighbors(&self.neighbors()))? } else { Default::default() };
        let is_changed = by_port_guid != self.keys.by_port_guid || neighbors != self.keys.neighbors;
        self.keys.by_port_guid = by_port_guid;
        self.keys.neighbors = neighbors;
        Ok(is_changed)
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
        match if_there(self.files.refresh()) {
            Ok(false) => {}
            Ok(true) => _ = self.changes.send(self.files.keys.clone()),
            Err(fault) => self.warnings.warn(format!("The M_Keys stay as they were: {fault}")),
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
        assert!(!files.refresh().unwrap());
        // Each text has a length of its own, since the clock of a file system is coarse.
        for (text, is_change, key) in [
            ("0x1 0xa\n", Some(true), 0xa),
            ("0x1 0xa\n\n", Some(false), 0xa),
            ("0x1 0x", None, 0xa),
            ("0x1 0xbbbbbb\n", Some(true), 0xbb_bbbb),
        ] {
            fs::write(files.guid2mkey(), text).unwrap();
            assert_eq!(files.refresh().ok(), is_change, "{text:?}");
            assert_eq!(files.keys.by_port_guid[&Guid(1)], Key::new(key));
        }
        fs::remove_file(files.guid2mkey()).unwrap();
        assert!(!if_there(files.refresh()).unwrap());
        assert_eq!(files.keys.by_port_guid[&Guid(1)], Key::new(0xbb_bbbb));
    }
}
