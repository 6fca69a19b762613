//! ibdiagnet's `ibdiagnet2.db_csv` and `ibdiagnet2.cables`, as a observed without findings.

mod cables;
mod fabric;
mod sections;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;

use self::sections::Sections;
use super::{FileError, LineError, file::numbered_lines, read_unpacked};
use crate::fabric::Observation;

const DATABASE: &str = "ibdiagnet2.db_csv";
const CABLES: &str = "ibdiagnet2.cables";
const SIZE_LIMIT: u64 = 2 << 30;
/// Room for ibdiagnet's own banner and another above it.
const OPENING_BYTES: u64 = 16 << 10;
const OPENING_LINES: usize = 100;

/// Whether `path` is meant as one: a folder, or a file that is named or begins like one.
pub fn is_dump(path: &Path) -> bool {
    let mut opening = Vec::new();
    // A pipe can be read only once.
    if path.is_file() {
        _ = File::open(path).and_then(|file| file.take(OPENING_BYTES).read_to_end(&mut opening));
    }
    let begins_so =
        numbered_lines(&encoding_rs::UTF_8.decode(&opening).0).any(|(_, line)| sections::start_of(line).is_some());
    path.is_dir() || begins_so || path.file_name().is_some_and(|name| name.to_string_lossy().contains(".db_csv"))
}

/// Of a folder, the modules are read too.
pub fn read(path: &Path) -> Result<Observation, FileError> {
    let database = if path.is_dir() { path.join(DATABASE) } else { PathBuf::from(path) };
    if path.is_dir() && !database.exists() {
        return Err(FileError::content(path, format!("a directory without ibdiagnet's {DATABASE}")));
    }
    let text = read_unpacked(&database, SIZE_LIMIT)?;
    let mut observed = parse(&text, time_of(&database, &text)).map_err(|fault| fault.in_file(&database))?;
    drop(text);
    let modules = path.join(CABLES);
    if modules.exists() {
        let text = read_unpacked(&modules, SIZE_LIMIT)?;
        add_modules(&mut observed, &text, time_of(&modules, &text)).map_err(|fault| fault.in_file(&modules))?;
    }
    Ok(observed)
}

/// `written` stands in for the time of the run, if the file does not give it.
pub fn parse(text: &str, written: Timestamp) -> Result<Observation, LineError> {
    fabric::observation(&Sections::split(text)?, written)
}

/// From the text of `ibdiagnet2.cables`.
pub fn add_modules(observed: &mut Observation, text: &str, written: Timestamp) -> Result<(), LineError> {
    cables::parse(text, written, &observed.topology, Arc::make_mut(&mut observed.physical))
}

/// The time in a file's banner, or else that of its last change.
fn time_of(path: &Path, text: &str) -> Timestamp {
    let stated = numbered_lines(text).take(OPENING_LINES).find_map(|(_, line)| {
        let (name, time) = line.trim().strip_prefix('#')?.split_once(':')?;
        if name.trim().eq_ignore_ascii_case("timestamp") { date(time) } else { None }
    });
    let modified = || Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok();
    stated.or_else(modified).unwrap_or_default()
}

/// `2025-06-02 08:15:00 CEST +0200`.
fn date(text: &str) -> Option<Timestamp> {
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [day, time, .., offset] => format!("{day}T{time}{offset}").parse().ok(),
        _ => None,
    }
}

/// The files spell one name in several ways: `NodeGUID` and `NodeGuid`, `RX1 Power` and `RX1Power`.
fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase()
}

/// `None` for the ways in which ibdiagnet says that it does not know.
fn known(value: &str) -> Option<&str> {
    let is_unknown = |value: &str| ["", "N/A", "NA", "-1", "ERR"].iter().any(|word| word.eq_ignore_ascii_case(value));
    Some(value.trim()).filter(|value| !is_unknown(value))
}
