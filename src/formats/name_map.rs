//! The node name map of infiniband-diags: `0x<node GUID> "name"` on each line.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::{FileError, LONGEST_NAME, LineError, file::content_lines, integer, read_text};
use crate::{fabric::Text, wire::Guid};

pub const DEFAULT_PATH: &str = "/etc/rdma/ib-node-name-map";
const LIMIT_BYTES: u64 = 64 << 20;

/// A word processor turns the first into the others.
const QUOTES: [char; 3] = ['"', '“', '”'];

#[derive(Debug, Default)]
pub struct NameMap {
    pub names: FxHashMap<Guid, Text>,
    /// The first line that was left out, and how many were.
    pub faults: Option<(LineError, usize)>,
}

pub fn read(path: &Path) -> Result<NameMap, FileError> {
    Ok(parse(&read_text(path, LIMIT_BYTES)?))
}

/// As in the standard tools, a bad line is left out, the first name for a GUID wins, and `#` ends a name even
/// inside quotes.
pub fn parse(text: &str) -> NameMap {
    let mut map = NameMap::default();
    for (number, line) in content_lines(text) {
        let (word, rest) = split_guid(line);
        let name = rest.split(QUOTES).find(|name| !name.is_empty());
        match (integer(word), name) {
            (None, _) => map.leave_out(number, || {
                format!("\"{word:.40}\" is not a GUID; write 0x<node GUID> \"name\", or # before a comment")
            }),
            (_, Some(name)) if name.len() > LONGEST_NAME => {
                map.leave_out(number, || format!("the name is longer than the limit of {LONGEST_NAME} bytes"));
            }
            (Some(guid), Some(name)) => _ = map.names.entry(Guid(guid)).or_insert_with(|| name.into()),
            (Some(_), None) => {}
        }
    }
    map
}

/// The word that should be a GUID, and what follows its separator.
fn split_guid(line: &str) -> (&str, &str) {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, '=' | ',' | ';');
    // A spreadsheet's CSV may have the GUID in quotes too.
    let (word, rest) = match line.strip_prefix('"').and_then(|line| line.split_once('"')) {
        Some(parts) => parts,
        None => line.split_at(line.find(|c| is_separator(c) || QUOTES.contains(&c)).unwrap_or(line.len())),
    };
    // A colon within the word stays, or sysfs's `0002:c903:0010:0000` would pass for the GUID 2.
    (word.trim_end_matches(':'), rest.trim_start_matches(|c| is_separator(c) || c == ':'))
}

impl NameMap {
    fn leave_out(&mut self, line: usize, fault: impl Fn() -> String) {
        let (_, count) = self.faults.get_or_insert_with(|| (LineError::new(line, fault()), 0));
        *count += 1;
    }

    pub fn warning(&self, path: &Path) -> Option<String> {
        let (first, count) = self.faults.clone()?;
        let left_out = if count == 1 { "That line is".to_owned() } else { format!("It and {} more are", count - 1) };
        Some(format!("{}. {left_out} left out", first.in_file(path)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn names(text: &str) -> Vec<(u64, String)> {
        let mut all: Vec<_> = parse(text).names.into_iter().map(|(guid, name)| (guid.0, name.to_string())).collect();
        all.sort();
        all
    }

    #[test]
    fn names_read_as_in_the_standard_tools() {
        let text =
            "# rack 1\n\n  0X1A\t\"leaf 1\" # top\r\n27 bare name  \r034 \"cut#here\"\n0x1a \"second\"\n0x5 \"\"\n0x6";
        assert_eq!(names(text), [(26, "leaf 1".into()), (27, "bare name".into()), (28, "cut".into())]);
    }

    #[test]
    fn a_bad_line_is_named_and_the_others_are_kept() {
        let text = "0x1 \"a\"\n\n0002c903 \"b\"\n<guid> \"c\"\n0x4 \"d\"";
        assert_eq!(names(text), [(1, "a".into()), (4, "d".into())]);
        let warning = parse(text).warning(Path::new("map")).unwrap();
        assert!(warning.starts_with("map: line 3: \"0002c903\" is not a GUID"), "{warning}");
        assert!(warning.ends_with("It and 1 more are left out"), "{warning}");
    }

    #[test]
    fn a_separator_is_no_part_of_the_name() {
        for line in ["0x1 = \"a b\"", "0x1=\"a b\"", "0x1: a b", "0x1,\"a b\"", "0x1 ; a b"] {
            assert_eq!(names(line), [(1, "a b".into())], "{line}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_written_name_comes_back(guid: u64, name in "[a-zé0-9;:/][a-zé0-9;:/ ]{0,40}", gap in "[ \t]{1,3}") {
            prop_assert_eq!(names(&format!("{guid:#018x}{gap}\"{name}\"\r\n")), [(guid, name)]);
        }

        #[test]
        fn no_name_holds_a_control_character(text in "(0x[0-9] [\"#a\x1b\x07 é]{0,9}[\r\n]){0,5}") {
            prop_assert!(names(&text).iter().all(|(_, name)| !name.contains(char::is_control)));
        }
    }
}
