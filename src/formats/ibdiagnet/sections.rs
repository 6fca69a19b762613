//! The tables of a `db_csv` file. No message quotes a cell, since some cells are keys.

use rustc_hash::FxHashMap;

use super::{Source, known, plain};
use crate::{
    fabric::Omitted,
    formats::{LONGEST_NAME, LineError, file::numbered_lines, topology::MAX_PORTS},
};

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
/// ibdiagnet writes the first, and a spreadsheet may save with another.
const SEPARATORS: [char; 3] = [',', ';', '\t'];
const REQUIRED: [&str; 3] = ["NODES", "PORTS", "LINKS"];
/// Many times the header of the widest table.
const LONGEST_ROW: usize = 64 << 10;

/// The lines of each, with their numbers. The first is the header.
pub struct Sections<'a>(FxHashMap<String, Lines<'a>>);

type Lines<'a> = Vec<(usize, &'a str)>;

pub struct Row<'a> {
    pub line: usize,
    columns: &'a FxHashMap<String, usize>,
    cells: &'a csv::StringRecord,
}

/// A spreadsheet pads each line with separators.
fn bare(line: &str) -> &str {
    line.trim_matches(|c: char| SEPARATORS.contains(&c) || c.is_whitespace())
}

/// A spreadsheet puts a comment in quotes. Within a section that may be a node's description.
fn is_comment(line: &str, is_in_section: bool) -> bool {
    let line = line.trim_start();
    line.starts_with('#') || !is_in_section && line.starts_with("\"#")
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
    pub fn split(text: &'a str, source: &mut Source<'_>) -> Result<Self, LineError> {
        let mut sections = Self(FxHashMap::default());
        let mut open: Option<(usize, String)> = None;
        // Those of the open section if it is wanted, and otherwise those since the last section.
        let mut lines = Lines::new();
        let mut last_line = 1;
        for (number, line) in numbered_lines(text).filter(|(_, line)| !bare(line).is_empty()) {
            last_line = number;
            match (&open, start_of(line), marked(line, "END_")) {
                (Some((start, name)), Some(_), _) => {
                    return Err(LineError::new(number, format!("START_{name} of line {start} has no END_{name}")));
                }
                (None, Some(name), _) => {
                    sections.pass_over_strays(&lines, source);
                    lines.clear();
                    open = Some((number, name));
                }
                (Some((start, name)), _, Some(ended)) if ended == *name => {
                    sections.add(ended, *start, std::mem::take(&mut lines), source)?;
                    open = None;
                }
                // A section whose first line is damaged is known by its last, and begins with its header.
                (None, _, Some(ended)) => {
                    let header =
                        lines.iter().position(|(_, line)| bare(line).contains(SEPARATORS)).unwrap_or(lines.len());
                    let start = lines.first().map_or(number, |&(start, _)| start);
                    sections.add(ended, start, std::mem::take(&mut lines).split_off(header), source)?;
                }
                _ if is_comment(line, open.is_some()) => {}
                (Some((_, name)), ..) if !WANTED.contains(&name.as_str()) => {}
                _ if line.len() > LONGEST_ROW => {
                    return Err(LineError::new(number, format!("longer than the limit of {} KiB", LONGEST_ROW >> 10)));
                }
                _ if lines.len() > MAX_PORTS => {
                    return Err(LineError::new(
                        number,
                        format!("more than the limit of {MAX_PORTS} rows in a section"),
                    ));
                }
                _ => lines.push((number, line.trim_matches(' '))),
            }
        }
        if open.is_none() {
            sections.pass_over_strays(&lines, source);
        }
        match (open, REQUIRED.into_iter().find(|&name| !sections.0.contains_key(name))) {
            (Some((_, name)), _) => {
                Err(LineError::new(last_line, format!("the file is cut off: it has no END_{name}")))
            }
            (None, Some(_)) if sections.0.is_empty() => {
                Err(LineError::new(1, "no START_NODES follows; expected ibdiagnet's ibdiagnet2.db_csv"))
            }
            (None, Some(name)) => {
                Err(LineError::new(last_line, format!("the file is cut off: it has no START_{name}")))
            }
            (None, None) => Ok(sections),
        }
    }

    fn add(&mut self, name: String, start: usize, lines: Lines<'a>, source: &mut Source<'_>) -> Result<(), LineError> {
        if !WANTED.contains(&name.as_str()) {
            source.pass_over(Omitted::Sections, start, &name);
        } else if self.0.insert(name.clone(), lines).is_some() {
            return Err(LineError::new(start, format!("a second START_{name}; give the file of one run")));
        }
        Ok(())
    }

    /// A banner above the first section and a prompt below the last are no loss. Rows have separators.
    fn pass_over_strays(&self, lines: &Lines<'_>, source: &mut Source<'_>) {
        if self.0.is_empty() {
            return;
        }
        for &(number, _) in lines.iter().filter(|(_, line)| bare(line).contains(SEPARATORS)) {
            source.pass_over(Omitted::StrayLines, number, "");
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
        let header = lines.first().map_or("", |&(_, header)| header);
        let separator = SEPARATORS.into_iter().find(|&separator| header.contains(separator)).unwrap_or(',');
        let mut builder = csv::ReaderBuilder::new();
        let mut table =
            builder.delimiter(separator as u8).has_headers(false).flexible(true).from_reader(text.as_bytes());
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

    /// Empty where it is not known.
    pub fn name(&self, column: &str) -> Result<&str, LineError> {
        let name = self.text(column).unwrap_or_default();
        if name.len() > LONGEST_NAME {
            return Err(self.fault(format!("its {column} is longer than the limit of {LONGEST_NAME} bytes")));
        }
        Ok(name)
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
