//! A file of whole records that has a size limit, and for which nobody waits.

use std::{
    fmt::Display,
    fs::File,
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, Receiver, SyncSender, TrySendError},
    },
};

use crate::{
    background::{self, LAST_WORK},
    units,
};

/// About 20 MB of captured MADs.
const MOST_WAITING: usize = 65_536;
const BATCH_BYTES: usize = 64 << 10;

/// Clones write to the same file, through one thread.
#[derive(Clone, Debug)]
pub struct BoundedFile {
    queue: SyncSender<Message>,
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    path: PathBuf,
    /// Why nothing more is written.
    stopped: OnceLock<String>,
    dropped: AtomicU64,
}

enum Message {
    Record(Vec<u8>),
    /// Dropped once all before it is written.
    Flush(SyncSender<()>),
}

/// Replaces only a file that begins with `signature`, so that a mistyped name destroys nothing.
pub fn create_or_replace(path: &Path, signature: &[u8]) -> io::Result<File> {
    if path.is_file() {
        let mut start = Vec::new();
        File::open(path)?.take(signature.len() as u64).read_to_end(&mut start)?;
        if !signature.starts_with(&start) {
            return Err(io::Error::other("this is a file of another kind; remove it, or give another name"));
        }
    }
    File::create(path)
}

impl BoundedFile {
    /// A full disk is no error here: it shows in [`Self::trouble`].
    pub fn create(path: &Path, header: &[u8], limit: u64) -> io::Result<Self> {
        let (queue, waiting) = mpsc::sync_channel(MOST_WAITING);
        let shared = Arc::new(Shared { path: path.to_owned(), stopped: OnceLock::new(), dropped: AtomicU64::new(0) });
        match create_or_replace(path, header) {
            Ok(file) => {
                let mut writer = Writer { file, length: 0, limit, shared: shared.clone() };
                // Before the thread starts, since ibsim's shim cannot set itself up from two threads at once.
                writer.append(header);
                background::spawn("diagnostics", move || writer.run(&waiting));
            }
            Err(full) if matches!(full.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => shared.stop(full),
            Err(error) => return Err(error),
        }
        Ok(Self { queue, shared })
    }

    pub fn is_stopped(&self) -> bool {
        self.shared.stopped.get().is_some()
    }

    pub fn append(&self, record: Vec<u8>) {
        if !self.is_stopped()
            && let Err(TrySendError::Full(_)) = self.queue.try_send(Message::Record(record))
        {
            self.shared.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Waits, for a bounded time, until all is written.
    pub fn flush(&self) {
        let (done, flushed) = mpsc::sync_channel(1);
        let queue = self.queue.clone();
        background::spawn("flush", move || queue.send(Message::Flush(done)).is_ok());
        if flushed.recv_timeout(LAST_WORK) == Err(mpsc::RecvTimeoutError::Timeout) {
            self.shared.stop("the disk is too slow");
        }
    }

    /// Why the file does not hold all that it was given.
    pub fn trouble(&self) -> Option<String> {
        let path = self.shared.path.display();
        match (self.shared.stopped.get(), self.shared.dropped.load(Ordering::Relaxed)) {
            (Some(why), _) => Some(format!("{path} ends early: {why}")),
            (None, 0) => None,
            (None, dropped) => {
                Some(format!("{path} lacks {}: the disk is too slow", units::plural(dropped as usize, "record")))
            }
        }
    }
}

impl Shared {
    fn stop(&self, why: impl Display) {
        self.stopped.get_or_init(|| why.to_string());
    }
}

struct Writer {
    file: File,
    length: u64,
    limit: u64,
    shared: Arc<Shared>,
}

impl Writer {
    fn run(mut self, waiting: &Receiver<Message>) {
        while self.shared.stopped.get().is_none()
            && let Ok(first) = waiting.recv()
        {
            let mut batch = Vec::new();
            let mut flush = None;
            let mut is_at_limit = false;
            for message in [first].into_iter().chain(waiting.try_iter()) {
                match message {
                    Message::Record(record) if self.length + (batch.len() + record.len()) as u64 > self.limit => {
                        is_at_limit = true;
                    }
                    Message::Record(record) => batch.extend(record),
                    Message::Flush(done) => flush = Some(done),
                }
                if is_at_limit || flush.is_some() || batch.len() >= BATCH_BYTES {
                    break;
                }
            }
            self.append(&batch);
            if is_at_limit {
                self.shared.stop(format_args!("it has reached its limit of {} MiB", self.limit >> 20));
            }
        }
    }

    fn append(&mut self, records: &[u8]) {
        match self.file.write_all(records) {
            Ok(()) => self.length += records.len() as u64,
            Err(error) => {
                // Half a record would make the whole capture look damaged.
                let _ = self.file.set_len(self.length);
                self.shared.stop(error);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_ends_with_the_last_whole_record_that_fits() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let file = BoundedFile::create(&path, b"head\n", 14).unwrap();
        for record in ["one\n", "two\n", "three\n", "\n"] {
            file.append(record.into());
        }
        file.flush();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "head\none\ntwo\n");
        assert!(file.trouble().unwrap().contains("ends early: it has reached its limit"));
    }

    #[test]
    fn only_a_file_of_the_same_kind_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        for (earlier, later) in [("head\nold\n", "head\n"), ("", "head\n"), ("my notes", "my notes")] {
            std::fs::write(&path, earlier).unwrap();
            assert_eq!(BoundedFile::create(&path, b"head\n", 99).is_ok(), later == "head\n");
            assert_eq!(std::fs::read_to_string(&path).unwrap(), later);
        }
    }
}
