//! Lines out of a stream that arrives in pieces and may never end one.

use std::sync::LazyLock;

use regex::Regex;

/// What `grep --color=always` puts around a match.
static COLOURS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("the pattern is a constant"));

/// A line may end in LF, CRLF or CR.
#[derive(Debug, Default)]
pub struct LineSplitter {
    line: Vec<u8>,
    /// Inside a line that is too long, or that began before the stream did.
    skipping: bool,
    after_return: bool,
}

/// Stands for a line as soon as it has passed [`LineSplitter::LONGEST_LINE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a line is longer than the limit of {} KiB", LineSplitter::LONGEST_LINE >> 10)]
pub struct TooLong;

impl LineSplitter {
    /// OpenSM and the kernel's trace write at most 4 KiB.
    pub const LONGEST_LINE: usize = 1 << 14;

    /// For a stream that is joined just after `byte`.
    pub fn after(byte: u8) -> Self {
        Self { line: Vec::new(), skipping: !ends_line(&byte), after_return: byte == b'\r' }
    }

    /// Passes on each line that `bytes` completes, without its ending or colours.
    pub fn feed(&mut self, bytes: &[u8], each: &mut impl FnMut(Result<&str, TooLong>)) {
        for piece in bytes.split_inclusive(ends_line) {
            let end = piece.last().copied().filter(ends_line);
            let text = if end.is_some() { &piece[..piece.len() - 1] } else { piece };
            self.extend(text, each);
            if let Some(end) = end {
                let is_rest_of_ending = self.after_return && self.line.is_empty();
                if !self.skipping && !is_rest_of_ending {
                    each(Ok(&COLOURS.replace_all(&String::from_utf8_lossy(&self.line), "")));
                }
                self.line.clear();
                self.skipping = false;
                self.after_return = end == b'\r';
            }
        }
    }

    /// Passes on a last line that has no ending.
    pub fn finish(mut self, each: &mut impl FnMut(Result<&str, TooLong>)) {
        if !self.line.is_empty() {
            self.feed(b"\n", each);
        }
    }

    fn extend(&mut self, text: &[u8], each: &mut impl FnMut(Result<&str, TooLong>)) {
        // A writer that keeps its offset after a truncation leaves a hole of zeros before its next line.
        let hole = if self.line.is_empty() { text.iter().take_while(|&&byte| byte == 0).count() } else { 0 };
        let text = &text[hole..];
        if !self.skipping && self.line.len() + text.len() > Self::LONGEST_LINE {
            self.skipping = true;
            each(Err(TooLong));
        }
        if !self.skipping {
            self.line.extend_from_slice(text);
        }
    }
}

fn ends_line(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn line() -> impl Strategy<Value = String> {
        let near_the_limit = (0..3usize).prop_map(|more| "x".repeat(LineSplitter::LONGEST_LINE - 1 + more));
        prop_oneof![8 => "[a-zé ]{1,9}", 1 => near_the_limit]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(100) })]

        #[test]
        fn lines_come_back_whatever_their_ends_and_however_they_arrive(
            lines in prop::collection::vec(line(), 1..8),
            end in "\n|\r\n|\r\r\n|\r",
            is_ended: bool,
            piece in 1..40usize,
        ) {
            let text = lines.join(&end) + if is_ended { &end } else { "" };
            let (mut splitter, mut found) = (LineSplitter::default(), Vec::new());
            let mut keep = |line: Result<&str, TooLong>| found.push(line.ok().map(str::to_owned));
            text.as_bytes().chunks(piece).for_each(|bytes| splitter.feed(bytes, &mut keep));
            splitter.finish(&mut keep);
            let expected = lines.into_iter().map(|line| Some(line).filter(|line| line.len() <= 16_384));
            prop_assert_eq!(found, expected.collect::<Vec<_>>());
        }
    }
}
