//! The tables of a `db_csv` file. No message quotes a cell, since some cells are keys.

use rustc_hash::FxHashMap;

use super::{known, plain};
use crate::formats::{LineError, file::numbered_lines};

/// Newer versions write about a hundred more, which are passed over.
const WANTED: [&str; 10] = [
    "RUN_INFO",
    "NODES",
    "PORTS",
    "SWITCHES",
    "LINKS",
    "SM_INFO",
    "PM_INFO",
    "NODES_INFO",
    "TEMP_SENSING",
    "CABLE_INFO",
];
const REQUIRED: [&str; 3] = ["NODES", "PORTS", "LINKS"];

/// The lines of each, with their numbers. The first is the header.
pub struct Sections<'a>(FxHashMap<String, Vec<(usize, &'a str)>>);

pub struct Row<'a> {
    line: usize,
    columns: &'a FxHashMap<String, usize>,
    cells: &'a csv::StringRecord,
}

/// A spreadsheet pads each line with commas.
fn bare(line: &str) -> &str {
    line.trim_matches(|c: char| c == ',' || c.is_whitespace())
}

fn marked(line: &str, mark: &str) -> Option<String> {
    let (start, name) = bare(line).trim_matches('"').split_at_checked(mark.len())?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (start.eq_ignore_ascii_case(mark) && is_name).then(|| name.to_uppercase())
}

pub fn start_of(line: &str) -> Option<String> {
    marked(line, "START_")
}

impl<'a> Sections<'a> {
    pub fn split(text: &'a str) -> Result<Self, LineError> {
        let mut sections = FxHashMap::default();
        let mut open: Option<(usize, String)> = None;
        let mut last_line = 1;
        for (number, line) in numbered_lines(text).filter(|(_, line)| !bare(line).is_empty()) {
            last_line = number;
            match (&open, start_of(line)) {
                (None, Some(name)) => {
                    if WANTED.contains(&name.as_str()) && sections.insert(name.clone(), Vec::new()).is_some() {
                        return Err(LineError::new(number, format!("a second START_{name}; give the file of one run")));
                    }
                    open = Some((number, name));
                }
                (None, None) => {}
                (Some((start, name)), Some(_)) => {
                    return Err(LineError::new(number, format!("START_{name} of line {start} has no END_{name}")));
                }
                (Some((_, name)), None) if marked(line, "END_").as_ref() == Some(name) => open = None,
                (Some(_), None) if line.trim_start().starts_with('#') => {}
                (Some((_, name)), None) => {
                    if let Some(lines) = sections.get_mut(name) {
                        lines.push((number, line.trim()));
                    }
                }
            }
        }
        match (open, REQUIRED.into_iter().find(|&name| !sections.contains_key(name))) {
            (Some((_, name)), _) => {
                Err(LineError::new(last_line, format!("the file is cut off: it has no END_{name}")))
            }
            (None, Some(_)) if sections.is_empty() => {
                Err(LineError::new(1, "no START_NODES follows; expected ibdiagnet's ibdiagnet2.db_csv"))
            }
            (None, Some(name)) => {
                Err(LineError::new(last_line, format!("the file is cut off: it has no START_{name}")))
            }
            (None, None) => Ok(Self(sections)),
        }
    }

    /// A section that is absent has no rows.
    pub fn each_row(
        &self,
        name: &str,
        mut take: impl FnMut(&Row<'_>) -> Result<(), LineError>,
    ) -> Result<(), LineError> {
        let Some(lines) = self.0.get(name) else { return Ok(()) };
        let text = lines.iter().map(|&(_, line)| line).collect::<Vec<_>>().join("\n");
        let mut table = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
        let mut cells = csv::StringRecord::new();
        let mut header = None;
        for &(line, _) in lines {
            let is_read = table.read_record(&mut cells).unwrap_or(false);
            if !is_read || cells.as_slice().contains('\n') {
                return Err(LineError::new(line, "a quotation mark is not closed"));
            }
            let Some((columns, width)) = &header else {
                let names = cells.iter().map(plain).zip(0..).filter(|(name, _)| !name.is_empty());
                let columns: FxHashMap<_, usize> = names.collect();
                let width = columns.values().max().map_or(0, |last| last + 1);
                header = Some((columns, width));
                continue;
            };
            if cells.len() < *width {
                return Err(LineError::new(
                    line,
                    format!("this row of {name} has {} of its {width} cells", cells.len()),
                ));
            }
            take(&Row { line, columns, cells: &cells })?;
        }
        Ok(())
    }
}

impl Row<'_> {
    /// `column` is in lower case, with nothing but letters and digits.
    pub fn text(&self, column: &str) -> Option<&str> {
        known(self.cells.get(*self.columns.get(column)?)?)
    }

    pub fn number<T: TryFrom<u64>>(&self, column: &str) -> Result<Option<T>, LineError> {
        let Some(text) = self.text(column) else { return Ok(None) };
        let number = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        let number = number.ok().and_then(|number| T::try_from(number).ok());
        number.map(Some).ok_or_else(|| self.fault(format!("the column {column} does not hold a number that fits")))
    }

    /// From the first of these columns that has a value.
    pub fn required<T: TryFrom<u64>>(&self, columns: &[&str]) -> Result<T, LineError> {
        let number = columns.iter().find_map(|column| self.number(column).transpose());
        number.unwrap_or_else(|| Err(self.fault(format!("this row has no {}", columns.join(" or ")))))
    }

    pub fn fault(&self, fault: String) -> LineError {
        LineError::new(self.line, fault)
    }
}
