//! What a reader passed over in a plan or a dump, so that a report can say so.

use std::fmt;

use super::Text;
use crate::units;

/// Of how many sections a sentence gives the names.
const MOST_NAMED: usize = 4;

/// A place in a plan or a dump.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    /// With the sheet, for a workbook.
    pub file: Text,
    pub line: usize,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: line {}", self.file, self.line)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Omitted {
    /// The cells of this optional column of a plan that make no sense.
    Cells(&'static str),
    /// A plan's rows for Ethernet or NVLink.
    RowsOfOtherNetworks,
    /// A dump's readings or limits that make no sense, or lack their unit.
    Values,
    /// A dump's modules in ports that its tables do not have.
    ModulesOfUnknownPorts,
    /// A dump's lines between its sections.
    StrayLines,
    /// A dump's sections of which we read nothing.
    Sections,
}

/// All that was passed over for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Omission {
    pub what: Omitted,
    pub first: Row,
    pub count: usize,
    /// The first few different ones.
    examples: Vec<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Omissions(Vec<Omission>);

impl Omissions {
    /// `example` must be no key.
    pub fn add(&mut self, what: Omitted, row: Row, example: &str) {
        let index = self.0.iter().position(|known| known.what == what).unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push(Omission { what, first: row, count: 0, examples: Vec::new() });
        }
        let omission = &mut self.0[index];
        omission.count += 1;
        if omission.examples.len() < MOST_NAMED {
            let example = Text::from(format!("{example:.40}"));
            if !omission.examples.contains(&example) {
                omission.examples.push(example);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Omission> {
        self.0.iter()
    }
}

impl Omission {
    /// Whether a fault could hide in what was passed over, although we read its like.
    pub fn may_hide_a_fault(&self) -> bool {
        matches!(self.what, Omitted::Values | Omitted::StrayLines)
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let examples = self.examples.iter().map(Text::as_str).collect::<Vec<_>>().join(", ");
        let count = |noun| units::plural(self.count, noun);
        write!(f, "{}: passed over ", self.first)?;
        match self.what {
            Omitted::Cells("rate") => write!(f, "{} unlike 4xNDR, NDR, 400G or 400000: {examples}", count("rate")),
            Omitted::Cells(column) => write!(f, "{} that cannot be read: {examples}", count(column)),
            Omitted::RowsOfOtherNetworks => write!(f, "{} for other networks: {examples}", count("row")),
            Omitted::Values => write!(f, "{} that cannot be read, of {examples}", count("value")),
            Omitted::ModulesOfUnknownPorts => write!(f, "{} in ports that the db_csv lacks", count("module")),
            Omitted::StrayLines => write!(f, "{} outside any section", count("line")),
            Omitted::Sections if self.count > MOST_NAMED => write!(f, "{}, such as {examples}", count("section")),
            Omitted::Sections => write!(f, "{}: {examples}", count("section")),
        }
    }
}
