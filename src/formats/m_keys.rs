//! OpenSM's `guid2mkey`, `guid2vskey` and `neighbors` files. A fault gives a line's number, never its text: it may hold a key.

use std::{hash::Hash, path::Path};

use rustc_hash::FxHashMap;

use super::{FileError, LineError, file::content_lines, integer, read_text};
use crate::wire::{Guid, Key, PortNumber};

/// A port GUID and a port number. Every port of a switch has port 0's GUID.
pub type CableEnd = (Guid, PortNumber);

const LIMIT_BYTES: u64 = 64 << 20;
const KEY_LINE: &str = "0x<port GUID> 0x<key>";
const NEIGHBOR_LINE: &str = "0x<port GUID>:<port> 0x<port GUID>:<port>";

/// Each port GUID's key.
pub fn read_keys(path: &Path) -> Result<FxHashMap<Guid, Key>, FileError> {
    pairs(&read_text(path, LIMIT_BYTES)?, KEY_LINE, guid, key).map_err(|error| error.in_file(path))
}

/// The far end of each cable.
pub fn read_neighbors(path: &Path) -> Result<FxHashMap<CableEnd, CableEnd>, FileError> {
    pairs(&read_text(path, LIMIT_BYTES)?, NEIGHBOR_LINE, cable_end, cable_end).map_err(|error| error.in_file(path))
}

fn pairs<K: Eq + Hash, V>(
    text: &str,
    form: &str,
    left: fn(&str) -> Option<K>,
    right: fn(&str) -> Option<V>,
) -> Result<FxHashMap<K, V>, LineError> {
    let pair = |line: &str| {
        let (first, second) = line.split_once(char::is_whitespace)?;
        Some((left(first)?, right(second.trim_start())?))
    };
    content_lines(text)
        .map(|(number, line)| pair(line).ok_or_else(|| LineError::new(number, format!("expected {form}"))))
        .collect()
}

fn guid(word: &str) -> Option<Guid> {
    integer(word).map(Guid)
}

fn key(word: &str) -> Option<Key> {
    integer(word).map(Key::new)
}

fn cable_end(word: &str) -> Option<CableEnd> {
    let (port_guid, port) = word.split_once(':')?;
    Some((guid(port_guid)?, PortNumber(port.parse().ok()?)))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn both_files_read_as_opensm_writes_them() {
        let keys = pairs("0x0002c90300100000 0x00000000000000ab\n\n0x2\t0xCD \r\n\r\n", KEY_LINE, guid, key).unwrap();
        assert_eq!((keys.len(), keys[&Guid(0x2c90300100000)], keys[&Guid(2)]), (2, Key::new(0xab), Key::new(0xcd)));
        let cables = pairs("0x0000000000000001:10 0x0000000000000002:1\n\n", NEIGHBOR_LINE, cable_end, cable_end);
        assert_eq!(cables.unwrap()[&(Guid(1), PortNumber(10))], (Guid(2), PortNumber(1)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn written_keys_and_cables_come_back(near: (u64, u8), far: (u64, u8), gap in "[ \t]{1,3}", end in "\n\n|\r\n|") {
            let keys = pairs(&format!("{:#018x}{gap}{:#018x}{end}", near.0, far.0), KEY_LINE, guid, key).unwrap();
            prop_assert_eq!(Vec::from_iter(keys), [(Guid(near.0), Key::new(far.0))]);
            let line = format!("{:#018x}:{}{gap}{:#018x}:{}{end}", near.0, near.1, far.0, far.1);
            let [near, far] = [near, far].map(|(guid, port)| (Guid(guid), PortNumber(port)));
            prop_assert_eq!(Vec::from_iter(pairs(&line, NEIGHBOR_LINE, cable_end, cable_end).unwrap()), [(near, far)]);
        }

        #[test]
        fn a_fault_never_quotes_its_line(secret: u64, damage in "[g-w:=,]{1,3}", place in 0..22usize) {
            let mut line = format!("0x1 {secret:#018x}");
            line.insert_str(place, &damage);
            let error = pairs(&format!("0x2 0x3\n\n{line}"), KEY_LINE, guid, key).unwrap_err();
            prop_assert_eq!(error, LineError::new(3, "expected 0x<port GUID> 0x<key>"));
        }
    }
}
