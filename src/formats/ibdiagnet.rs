//! ibdiagnet's `ibdiagnet2.db_csv` and `ibdiagnet2.cables`, as an observation.

mod cables;
mod fabric;
mod module;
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
use crate::fabric::{Observation, Omissions, Omitted, Text, plan::Row};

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
    let database = if path.is_dir() { plain_or_packed(path, DATABASE) } else { Some(path.to_owned()) };
    let Some(database) = database else {
        return Err(FileError::content(path, format!("a directory without ibdiagnet's {DATABASE}")));
    };
    let text = read_unpacked(&database, SIZE_LIMIT)?;
    let mut observed = parse(&database, &text).map_err(|fault| fault.in_file(&database))?;
    drop(text);
    if let Some(modules) = plain_or_packed(path, CABLES) {
        let text = read_unpacked(&modules, SIZE_LIMIT)?;
        add_modules(&mut observed, &modules, &text).map_err(|fault| fault.in_file(&modules))?;
    }
    Ok(observed)
}

fn plain_or_packed(folder: &Path, name: &str) -> Option<PathBuf> {
    [folder.join(name), folder.join(format!("{name}.gz"))].into_iter().find(|path| path.exists())
}

/// From the text of the `db_csv` file at `path`.
pub fn parse(path: &Path, text: &str) -> Result<Observation, LineError> {
    let mut omissions = Omissions::default();
    let mut source = Source::new(path, text, &mut omissions);
    let sections = Sections::split(text, &mut source)?;
    let observed = fabric::observation(&sections, &mut source)?;
    Ok(Observation { omissions, ..observed })
}

/// From the text of the `ibdiagnet2.cables` at `path`.
pub fn add_modules(observed: &mut Observation, path: &Path, text: &str) -> Result<(), LineError> {
    let mut source = Source::new(path, text, &mut observed.omissions);
    cables::parse(text, &mut source, &observed.topology, Arc::make_mut(&mut observed.physical))
}

/// The file that is being read.
struct Source<'a> {
    name: Text,
    /// When ibdiagnet ran.
    time: Timestamp,
    omissions: &'a mut Omissions,
}

impl<'a> Source<'a> {
    fn new(path: &Path, text: &str, omissions: &'a mut Omissions) -> Self {
        Self { name: path.display().to_string().into(), time: time_of(path, text), omissions }
    }

    /// `name` is that of a section or a column, never a cell: some cells are keys.
    fn pass_over(&mut self, what: Omitted, line: usize, name: &str) {
        self.omissions.add(what, Row { file: self.name.clone(), line }, name);
    }
}

/// The time in a file's banner, as in `# Running timestamp : ...`, or else that of its last change.
fn time_of(path: &Path, text: &str) -> Timestamp {
    let stated = numbered_lines(text).take(OPENING_LINES).find_map(|(_, line)| {
        let (name, time) = line.trim().strip_prefix('#')?.split_once(':')?;
        if plain(name).ends_with("timestamp") { date(time) } else { None }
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
