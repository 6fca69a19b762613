//! What every text file that we read has in common: a size limit, and faults that name their line.

use std::{
    fmt::Display,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use flate2::read::MultiGzDecoder;

use crate::fabric::Text;

/// Of a name or a label from any file. It stands in each row and finding of its node, so a long one would multiply.
pub const LONGEST_NAME: usize = 1024;
/// What is no text shows within this much, so the rest of it, which may never end, is not read.
const OPENING_BYTES: u64 = 1 << 20;
/// A quarter of what random bytes would have there.
const MOST_ZEROS: usize = 1024;
/// Real files shrink to a hundredth at the very most. Only what repeats itself without end does better.
const MOST_SHRINKING: u64 = 200;
/// Up to this size it does no harm how well a file packs.
pub const HARMLESS_BYTES: u64 = 32 << 20;

/// A fault may quote the file, so it is cut to a few lines of a screen.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{}: {cause}", name(path))]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}: larger than the limit of {} MiB", name(path), limit >> 20)]
    TooLarge { path: PathBuf, limit: u64 },
    #[error("{}: line {line}: {fault:.1000}", name(path))]
    Line { path: PathBuf, line: usize, fault: Text },
    #[error("{}: {fault:.1000}", name(path))]
    Content { path: PathBuf, fault: Text },
}

/// Something packed has passed [`most_unpacked`].
#[derive(Debug, thiserror::Error)]
#[error("it unpacks to more than the limit of {} MiB plus {MOST_SHRINKING} times its size", HARMLESS_BYTES >> 20)]
pub struct Inflated;

/// How many bytes may come out of so many packed ones. The limit keeps a small file from taking much memory or time.
pub fn most_unpacked(packed_bytes: u64) -> u64 {
    HARMLESS_BYTES + packed_bytes.saturating_mul(MOST_SHRINKING)
}

impl FileError {
    pub fn unreadable(path: &Path, cause: io::Error) -> Self {
        Self::Unreadable { path: path.to_owned(), cause }
    }

    pub fn content(path: &Path, fault: impl Display) -> Self {
        Self::Content { path: path.to_owned(), fault: fault.to_string().into() }
    }
}

fn name(path: &Path) -> Text {
    path.display().to_string().into()
}

/// A parser's complaint, before the file's name is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineError {
    /// From 1.
    pub line: usize,
    pub fault: Text,
}

impl LineError {
    pub fn new(line: usize, fault: impl Into<Text>) -> Self {
        Self { line, fault: fault.into() }
    }

    /// On the line of `text` where the TOML parser stopped.
    pub fn in_toml(text: &str, error: &toml::de::Error) -> Self {
        let before = text.bytes().take(error.span().unwrap_or_default().start);
        let index = before.filter(|&byte| byte == b'\n').count();
        // These come with text that was copied from a web page, and are hard to see.
        let hint = match text.lines().nth(index) {
            Some(line) if line.contains('\u{a0}') => "; this line holds a no-break space",
            Some(line) if line.contains(['“', '”', '‘', '’']) => "; this line holds curly quotes",
            _ => "",
        };
        Self::new(index + 1, format!("{}{hint}", error.message()))
    }

    pub fn in_file(self, path: &Path) -> FileError {
        FileError::Line { path: path.to_owned(), line: self.line, fault: self.fault }
    }
}

/// The whole of a file of at most `limit` bytes, as UTF-8 or as its byte-order mark says.
pub fn read_text(path: &Path, limit: u64) -> Result<String, FileError> {
    decode(path, open(path, limit)?, limit)
}

/// As [`read_text`], of the `file` that was opened at `path`.
pub fn read_opened(path: &Path, file: File, limit: u64) -> Result<String, FileError> {
    decode(path, within(path, file, limit)?, limit)
}

/// As [`read_text`], but a file whose name ends in `.gz` is unpacked, and `limit` is on what comes out.
pub fn read_unpacked(path: &Path, limit: u64) -> Result<String, FileError> {
    if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz")) {
        return read_text(path, limit);
    }
    let unpacker = Gunzip { decoder: MultiGzDecoder::new(open(path, limit)?.take(limit)), limit, unpacked: 0 };
    decode(path, unpacker, limit)
}

/// Fails as soon as what has come out is too much for what has gone in.
struct Gunzip {
    decoder: MultiGzDecoder<io::Take<File>>,
    /// What the `Take` began with.
    limit: u64,
    unpacked: u64,
}

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.unpacked += count as u64;
        if self.unpacked > most_unpacked(self.limit - self.decoder.get_ref().limit()) {
            return Err(io::Error::other(Inflated));
        }
        Ok(count)
    }
}

fn open(path: &Path, limit: u64) -> Result<File, FileError> {
    within(path, File::open(path).map_err(|cause| FileError::unreadable(path, cause))?, limit)
}

fn within(path: &Path, file: File, limit: u64) -> Result<File, FileError> {
    check_size(path, file.metadata().map_err(|cause| FileError::unreadable(path, cause))?.len(), limit)?;
    Ok(file)
}

fn decode(path: &Path, input: impl Read, limit: u64) -> Result<String, FileError> {
    let mut bytes = Vec::new();
    let mut input = input.take(limit + 1);
    let unreadable = |cause| FileError::unreadable(path, cause);
    input.by_ref().take(OPENING_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
    let zeros = bytes.iter().filter(|&&byte| byte == 0).count();
    if zeros > MOST_ZEROS && encoding_rs::Encoding::for_bom(&bytes).is_none() && bytes.len() as u64 == OPENING_BYTES {
        return Err(FileError::content(path, "not a text file: it is full of zero bytes"));
    }
    input.read_to_end(&mut bytes).map_err(unreadable)?;
    check_size(path, bytes.len() as u64, limit)?;
    if encoding_rs::Encoding::for_bom(&bytes).is_none() && str::from_utf8(&bytes).is_ok() {
        // Decoding would copy it, and it may take a gibibyte.
        return Ok(String::from_utf8(bytes).unwrap_or_default());
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub fn check_size(path: &Path, bytes: u64, limit: u64) -> Result<(), FileError> {
    if bytes > limit { Err(FileError::TooLarge { path: path.to_owned(), limit }) } else { Ok(()) }
}

/// A file in its usual place need not exist, or be ours to read.
pub fn if_there<T: Default>(read: Result<T, FileError>) -> Result<T, FileError> {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    match read {
        Err(FileError::Unreadable { cause, .. })
            if matches!(cause.kind(), NotFound | NotADirectory | PermissionDenied) =>
        {
            Ok(T::default())
        }
        other => other,
    }
}

/// A number in any C base, as the standard tools' files allow: `0x1f`, `037` or `31`.
pub fn integer(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

/// The two sides of `name = "value"`, without spaces or quotes.
pub(super) fn assignment(line: &str) -> Option<(&str, &str)> {
    line.split_once('=').map(|(name, value)| (name.trim(), value.trim().trim_matches('"')))
}

/// Each line with its number, whether it ends in LF, CRLF or CR.
pub(super) fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')))
}

/// The lines that hold more than a `#` comment, trimmed, with their numbers.
pub(super) fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = numbered_lines(text).map(|(number, line)| (number, line.split('#').next().unwrap_or_default().trim()));
    lines.filter(|(_, line)| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_number_reads_the_same_in_each_base_and_not_with_a_tail(number: u64, tail in "[g-z,. ]") {
            for text in [format!("{number}"), format!("{number:#x}"), format!("0X{number:X}"), format!("0{number:o}")] {
                prop_assert_eq!((integer(&text), integer(&(text + &tail))), (Some(number), None));
            }
        }

        #[test]
        fn line_ends_change_no_line_number(lines in prop::collection::vec("[a-z]{0,2}", 0..9), end in "\n|\r\n|\r\r\n|\r") {
            let expected = (1..).zip(lines.iter().map(String::as_str)).filter(|(_, line)| !line.is_empty());
            let text = lines.join(&end);
            prop_assert_eq!(content_lines(&text).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        }
    }
}
