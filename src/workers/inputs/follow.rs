//! Following a growing file, a FIFO or the kernel's `trace_pipe`, without ever blocking.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use nix::fcntl::OFlag;

use crate::formats::{LineSplitter, TooLong};

const CHUNK: usize = 1 << 16;
/// How much of what was last read is kept, to notice a file that was emptied and has grown again.
const MARK: usize = 64;

#[derive(Debug)]
pub struct Follower {
    path: PathBuf,
    file: File,
    /// `None` for a stream, which has no end to start from and is never truncated or rotated.
    position: Option<Position>,
    splitter: LineSplitter,
    behind: bool,
}

#[derive(Debug, Default)]
struct Position {
    offset: u64,
    /// The bytes just before `offset`.
    mark: Vec<u8>,
}

impl Follower {
    /// A few milliseconds of parsing, so that a flood cannot hold up the caller.
    pub const BYTES_PER_CALL: usize = 1 << 20;

    /// Only what is written from now on will be read.
    pub fn from_end(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut file = open(path.as_ref())?;
        if file.metadata()?.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let mut position = None;
        // `trace_pipe` passes for a regular file, but cannot seek.
        if let Ok(offset) = file.seek(SeekFrom::End(0)) {
            if !file.metadata()?.is_file() && file.read(&mut [0]).is_ok_and(|length| length > 0) {
                return Err(io::Error::other("a device with no end to follow from; give a file or a pipe"));
            }
            let length = offset.min(MARK as u64);
            let mut mark = vec![0; length as usize];
            file.read_exact_at(&mut mark, offset - length)?;
            position = Some(Position { offset, mark });
        }
        let last = position.as_ref().and_then(|position| position.mark.last().copied());
        let splitter = last.map(LineSplitter::after).unwrap_or_default();
        Ok(Self { path: path.as_ref().to_owned(), file, position, splitter, behind: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the last call stopped at [`Self::BYTES_PER_CALL`] rather than at the end.
    pub fn is_behind(&self) -> bool {
        self.behind
    }

    /// Passes on each line that has been completed since the last call, without its ending.
    pub fn lines(&mut self, mut each: impl FnMut(Result<&str, TooLong>)) -> io::Result<()> {
        if self.position.as_ref().is_some_and(|position| !position.is_intact(&self.file)) {
            self.file.rewind()?;
            self.start_over();
        }
        // Asked first: once the writer has moved on, the old file holds all that it ever will.
        let rotated = self.is_rotated()?;
        self.behind = !self.read_to_end(&mut each)?;
        if rotated && !self.behind {
            self.file = open(&self.path)?;
            self.start_over();
            self.behind = !self.read_to_end(&mut each)?;
        }
        Ok(())
    }

    fn start_over(&mut self) {
        self.position = Some(Position::default());
        self.splitter = LineSplitter::default();
    }

    /// logrotate creates the new file before it tells the writer, so an empty one is not yet in use.
    fn is_rotated(&self) -> io::Result<bool> {
        let (Some(_), Ok(named)) = (&self.position, fs::metadata(&self.path)) else { return Ok(false) };
        let held = self.file.metadata()?;
        Ok(named.is_file() && named.len() > 0 && (named.dev(), named.ino()) != (held.dev(), held.ino()))
    }

    /// False if it stopped short of the end.
    fn read_to_end(&mut self, each: &mut impl FnMut(Result<&str, TooLong>)) -> io::Result<bool> {
        let mut chunk = [0; CHUNK];
        let mut total = 0;
        while total < Self::BYTES_PER_CALL {
            let bytes = match self.file.read(&mut chunk) {
                Ok(0) => return Ok(true),
                Ok(length) => &chunk[..length],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(true),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            total += bytes.len();
            if let Some(position) = &mut self.position {
                position.advance(bytes);
            }
            self.splitter.feed(bytes, each);
        }
        Ok(false)
    }
}

impl Position {
    fn advance(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        self.mark.extend_from_slice(&bytes[bytes.len().saturating_sub(MARK)..]);
        self.mark.drain(..self.mark.len().saturating_sub(MARK));
    }

    fn is_intact(&self, file: &File) -> bool {
        let now = &mut [0; MARK][..self.mark.len()];
        file.read_exact_at(now, self.offset - self.mark.len() as u64).is_ok() && *now == self.mark
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits()).open(path)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn following(already: &str) -> (tempfile::TempDir, PathBuf, Follower) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        fs::write(&path, already).unwrap();
        let follower = Follower::from_end(&path).unwrap();
        (folder, path, follower)
    }

    fn append(path: &Path, text: &str) {
        File::options().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn read(follower: &mut Follower) -> Vec<String> {
        let mut lines = Vec::new();
        follower.lines(|line| lines.push(line.unwrap_or("too long").to_owned())).unwrap();
        lines
    }

    #[test]
    fn only_whole_new_lines_are_passed_on() {
        let (_folder, path, mut follower) = following("old\nhalf of an old");
        append(&path, " line\none\r\ntw");
        assert_eq!(read(&mut follower), ["one"]);
        append(&path, &format!("o\n{}\nthree\n", "x".repeat(3 * CHUNK)));
        assert_eq!(read(&mut follower), ["two", "too long", "three"]);
    }

    #[test]
    fn truncation_is_noticed_even_if_the_file_has_grown_back() {
        let (_folder, path, mut follower) = following("old\n");
        fs::write(&path, "longer than before\n").unwrap();
        assert_eq!(read(&mut follower), ["longer than before"]);
        fs::write(&path, "\0".repeat(CHUNK) + "after a hole\n").unwrap();
        assert_eq!(read(&mut follower), ["after a hole"]);
        fs::write(&path, "short\n").unwrap();
        assert_eq!(read(&mut follower), ["short"]);
    }

    #[test]
    fn rotation_loses_no_line() {
        let (folder, path, mut follower) = following("");
        let rotated = folder.path().join("log.1");
        fs::rename(&path, &rotated).unwrap();
        assert!(read(&mut follower).is_empty());
        fs::write(&path, "").unwrap();
        assert!(read(&mut follower).is_empty());
        append(&rotated, "last of the old\n");
        append(&path, "first of the new\n");
        assert_eq!(read(&mut follower), ["last of the old", "first of the new"]);
    }

    #[test]
    fn a_flood_is_read_over_several_calls() {
        let (_folder, path, mut follower) = following("");
        let line = "x".repeat(1023) + "\n";
        append(&path, &line.repeat(1500));
        assert_eq!((read(&mut follower).len(), follower.is_behind()), (1024, true));
        assert_eq!((read(&mut follower).len(), follower.is_behind()), (476, false));
    }

    #[test]
    fn a_fifo_never_blocks_and_outlives_its_writers() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("pipe");
        nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let mut follower = Follower::from_end(&path).unwrap();
        assert!(read(&mut follower).is_empty());
        append(&path, "one\n");
        let _silent_writer = File::options().write(true).open(&path).unwrap();
        assert_eq!(read(&mut follower), ["one"]);
        append(&path, "two\n");
        assert_eq!(read(&mut follower), ["two"]);
    }
}
