//! Keys and pastes from a terminal's bytes. No sequence, however it is cut off, keeps later keys from working.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const ESC: u8 = 0x1b;
const CTRL_C: u8 = 0x03;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// More than any prompt takes, so that a longer paste is refused there and not cut short.
const LONGEST_PASTE: usize = 1 << 20;
/// After a pause, no more bytes than this are someone typing. More are the rest of a paste on a slow link.
const LONGEST_KEYSTROKE: usize = 4;
const LONGEST_SEQUENCE: usize = 32;

#[derive(Debug, PartialEq)]
pub enum Input {
    Key(KeyEvent),
    Paste(String),
}

#[derive(Default)]
pub struct Decoder {
    /// The start of a sequence or of a character; in a paste, what may be the start of its end mark.
    pending: Vec<u8>,
    paste: Option<Vec<u8>>,
    /// Nothing has come for a while.
    paused: bool,
}

/// What the first bytes stand for.
enum Token {
    /// With its length in bytes.
    Key(KeyEvent, usize),
    PasteStart,
    Unknown(usize),
    Incomplete,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Input> {
        let mut inputs = Vec::new();
        let ends_paste = [&self.pending[..], bytes].concat().ends_with(PASTE_END);
        let is_typed = self.paused && bytes.len() <= LONGEST_KEYSTROKE && !ends_paste;
        self.paused = false;
        if self.paste.is_some() && is_typed {
            self.pending.clear();
            inputs.extend(self.end_paste());
        }
        self.pending.extend_from_slice(bytes);
        self.decode(false, &mut inputs);
        // Terminals keep control characters out of a paste, so this one was typed.
        if self.paste.is_some() && bytes.ends_with(&[CTRL_C]) {
            *self = Self::default();
            inputs.push(Input::Key(control(CTRL_C)));
        }
        inputs
    }

    /// Nothing has come for a while, so whatever is incomplete will stay so.
    pub fn pause(&mut self) -> Vec<Input> {
        self.paused = true;
        let mut inputs = Vec::new();
        self.decode(true, &mut inputs);
        inputs
    }

    fn end_paste(&mut self) -> Option<Input> {
        self.paste.take().map(|pasted| Input::Paste(String::from_utf8_lossy(&pasted).into_owned()))
    }

    fn decode(&mut self, is_final: bool, inputs: &mut Vec<Input>) {
        let pending = std::mem::take(&mut self.pending);
        let mut rest = &pending[..];
        while !rest.is_empty() {
            if let Some(pasted) = &mut self.paste {
                if let Some(after) = rest.strip_prefix(PASTE_END) {
                    rest = after;
                    inputs.extend(self.end_paste());
                } else if PASTE_END.starts_with(rest) {
                    break;
                } else {
                    if pasted.len() < LONGEST_PASTE {
                        pasted.push(rest[0]);
                    }
                    rest = &rest[1..];
                }
                continue;
            }
            let length = match token(rest) {
                Token::Key(key, length) => {
                    inputs.push(Input::Key(key));
                    length
                }
                Token::PasteStart => {
                    self.paste = Some(Vec::new());
                    PASTE_START.len()
                }
                Token::Unknown(length) => length,
                Token::Incomplete if !is_final => break,
                // Esc, `[` and one more key may have been typed. Anything longer was cut off.
                Token::Incomplete if rest[0] == ESC && rest.len() <= 3 => {
                    inputs.push(Input::Key(KeyCode::Esc.into()));
                    1
                }
                Token::Incomplete => rest.len(),
            };
            rest = &rest[length..];
        }
        self.pending = rest.to_vec();
    }
}

fn token(bytes: &[u8]) -> Token {
    let key = |code: KeyCode, length| Token::Key(code.into(), length);
    match *bytes {
        _ if bytes.starts_with(PASTE_START) => Token::PasteStart,
        [] | [ESC] | [ESC, b'[' | b'O'] => Token::Incomplete,
        // F1 on the Linux console.
        [ESC, b'[', b'[', b'A', ..] => key(KeyCode::F(1), 4),
        [ESC, b'[', b'[', b'B'..=b'E', ..] => Token::Unknown(4),
        [ESC, b'[' | b'O', ..] => sequence(bytes),
        [ESC, ..] => key(KeyCode::Esc, 1),
        [b'\r', ..] => key(KeyCode::Enter, 1),
        [b'\t', ..] => key(KeyCode::Tab, 1),
        [0x7f, ..] => key(KeyCode::Backspace, 1),
        [byte @ 1..=26, ..] => Token::Key(control(byte), 1),
        [0..0x20, ..] => Token::Unknown(1),
        _ => character(bytes),
    }
}

fn control(byte: u8) -> KeyEvent {
    KeyEvent::new(KeyCode::Char(char::from(b'a' + byte - 1)), KeyModifiers::CONTROL)
}

/// `ESC [` or `ESC O`, then parameters, then the byte that names the key.
fn sequence(bytes: &[u8]) -> Token {
    let parameters = bytes[2..].iter().take(LONGEST_SEQUENCE).take_while(|byte| matches!(byte, b'0'..=b'?')).count();
    let length = 2 + parameters + 1;
    let Some(&last) = bytes.get(length - 1) else { return Token::Incomplete };
    let number = bytes[2..length - 1].split(|&byte| byte == b';').next().unwrap_or_default();
    let code = match (last, number) {
        (b'A', _) => KeyCode::Up,
        (b'B', _) => KeyCode::Down,
        (b'C', _) => KeyCode::Right,
        (b'D', _) => KeyCode::Left,
        (b'H', _) | (b'~', b"1" | b"7") => KeyCode::Home,
        (b'F', _) | (b'~', b"4" | b"8") => KeyCode::End,
        (b'Z', _) => KeyCode::BackTab,
        (b'P', _) | (b'~', b"11") => KeyCode::F(1),
        (b'~', b"3") => KeyCode::Delete,
        (b'~', b"5") => KeyCode::PageUp,
        (b'~', b"6") => KeyCode::PageDown,
        (b'~' | b'E' | b'I' | b'O' | b'Q' | b'R' | b'S', _) => return Token::Unknown(length),
        // No key sends this, so Esc was typed, and the rest after it.
        _ if parameters == 0 => return Token::Key(KeyCode::Esc.into(), 1),
        // The sequence was cut off, and this is the next key.
        (b'q' | 0..0x20, _) => return Token::Unknown(length - 1),
        _ => return Token::Unknown(length),
    };
    Token::Key(code.into(), length)
}

fn character(bytes: &[u8]) -> Token {
    let first = &bytes[..bytes.len().min(4)];
    match first.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
        Some(character) => Token::Key(KeyCode::Char(character).into(), character.len_utf8()),
        None if str::from_utf8(first).is_err_and(|error| error.error_len().is_none()) => Token::Incomplete,
        None => Token::Unknown(1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ui::keys;

    /// `|` parts reads, and an empty read is a pause. Keys come back by their names, and pastes in quotes.
    fn decoded(reads: &[u8]) -> String {
        let mut decoder = Decoder::default();
        let reads = reads.split(|&byte| byte == b'|');
        let inputs = reads.flat_map(|read| if read.is_empty() { decoder.pause() } else { decoder.feed(read) });
        let name = |input| match input {
            Input::Key(key) => keys::name(key).unwrap(),
            Input::Paste(text) => format!("{text:?}"),
        };
        inputs.map(name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn keys_are_read_however_their_bytes_are_split() {
        assert_eq!(
            decoded(b"j\x1b[A\x1bOB\x1b[1;5C\x1b[6~\x1b[Z\x1b[[A\r\x7f\x02"),
            "j Up Down Right PgDn Shift-Tab F1 Enter Backspace Ctrl-B"
        );
        assert_eq!(decoded(b"\x1b|[|5|~\xc3|\xa9\xff\x1b[15~q"), "PgUp \u{e9} q");
        assert_eq!(decoded(b"\x1b[200~X|y\x1b[2|01~j"), "\"Xy\" j");
    }

    #[test]
    fn esc_and_a_bracket_swallow_no_key() {
        for reads in [&b"\x1b[||q"[..], b"\x1b[q", b"\x1b[|q"] {
            assert_eq!(decoded(reads), "Esc [ q");
        }
        assert_eq!(decoded(b"\x1b[2|"), "Esc [ 2");
        assert_eq!(decoded(b"\x1by"), "Esc y");
    }

    #[test]
    fn a_sequence_that_is_cut_off_is_dropped() {
        assert_eq!(decoded(b"\x1b[1;5||j"), "j");
        assert_eq!(decoded(b"\x1b[1;q\x1b[20\x03\xe2\x94q"), "q Ctrl-C q");
    }

    #[test]
    fn a_paste_with_no_end_gives_way_to_the_next_key() {
        assert_eq!(decoded(b"\x1b[200~leaf||q"), "\"leaf\" q");
        assert_eq!(decoded(b"\x1b[200~leaf\x03"), "Ctrl-C");
    }

    #[test]
    fn a_paste_that_stalls_is_still_no_keys() {
        assert_eq!(decoded(b"\x1b[200~a||Xy and more||y\x1b[201~"), "\"aXy and morey\"");
        assert_eq!(decoded(b"\x1b[200~a\x1b[20||1~"), "\"a\"");
    }
}
