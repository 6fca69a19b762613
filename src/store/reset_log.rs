//! The reset log: one JSON line for each port, holding the values that were about to be lost.

use std::{
    collections::BTreeMap,
    fs::OpenOptions,
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::kept;
use crate::{
    fabric::{Origin, Subject, Text},
    wire::{Counter, Guid, PortNumber},
};

pub const FILE_NAME: &str = "resets.jsonl";
const FORMAT: u32 = 1;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub format: u32,
    pub time: Timestamp,
    pub user: Text,
    pub device: Text,
    pub simulated: bool,
    pub guid: Guid,
    pub node: Text,
    pub port: Option<PortNumber>,
    pub counters: BTreeMap<Counter, u64>,
}

#[derive(Debug, thiserror::Error)]
#[error("the old values cannot be logged in {}: {cause}", path.display())]
pub struct LogError {
    path: PathBuf,
    cause: io::Error,
}

/// Returns once the lines are on the disk. On failure the log is as it was.
pub fn append<'a>(
    folder: &Path,
    origin: &Origin,
    entries: impl Iterator<Item = (Timestamp, &'a Subject, &'a [(Counter, u64)])>,
) -> Result<(), LogError> {
    let (path, user) = (folder.join(FILE_NAME), super::user_name());
    let lines = entries.map(|(time, subject, values)| Line {
        format: FORMAT,
        time,
        user: user.clone(),
        device: origin.device.clone(),
        simulated: origin.simulated,
        guid: subject.guid,
        node: subject.name.clone(),
        port: subject.port,
        counters: values.iter().copied().collect(),
    });
    kept::create_folder(folder).and_then(|_| write(&path, lines)).map_err(|cause| LogError { path, cause })
}

fn write(path: &Path, lines: impl Iterator<Item = Line>) -> io::Result<()> {
    let mut file = kept::open(path, OpenOptions::new().read(true).append(true).create(true))?;
    file.lock()?;
    let length = file.metadata()?.len();
    // A crash may have left half a line.
    let mut last = [b'\n'];
    file.read_at(&mut last, length.saturating_sub(1))?;
    let mut text = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
    for line in lines {
        serde_json::to_writer(&mut text, &line)?;
        text.push(b'\n');
    }
    file.write_all(&text).and_then(|()| file.sync_data()).inspect_err(|_| drop(file.set_len(length)))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const VERSION_1: &str = r#"{"format":1,"time":"2026-03-04T09:15:02Z","user":"root","device":"mlx5_0/1","simulated":false,"guid":"0x0002c90300100000","node":"leaf0","port":3,"counters":{"SymbolErrorCounter":7,"PortXmitWait":0}}"#;

    #[test]
    fn a_version_1_log_is_kept_and_continued_in_the_same_form() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE_NAME);
        fs::write(&path, VERSION_1).unwrap();
        let old: Line = serde_json::from_str(VERSION_1).unwrap();
        let subject = Subject { guid: old.guid, name: old.node, port: old.port };
        let values = [(Counter::SymbolErrorCounter, 7), (Counter::PortXmitWait, 0)];
        let origin = Origin { device: old.device, ..Origin::default() };
        append(folder.path(), &origin, [(old.time, &subject, &values[..])].into_iter()).unwrap();
        let again = VERSION_1.replace("root", &crate::store::user_name());
        assert_eq!(fs::read_to_string(path).unwrap(), format!("{VERSION_1}\n{again}\n"));
    }
}
