//! From the rows of one table, however it was stored, to cables.

use super::{
    LONGEST_ROW, MOST_ROWS, PlanError,
    columns::{self, Columns, EndColumns},
};
use crate::fabric::{
    Omissions, Omitted, Text,
    location::RackPosition,
    plan::{Cable, LeftOut, Plan, PlannedEnd, PlannedRate, Row},
};
use crate::formats::LONGEST_NAME;

/// Stands for a cell that a spreadsheet has made a date, as it does with a typed `1/3`.
pub const DATE: &str = "(a date)";
/// The headings must be among this many first rows that are not empty.
const OPENING_ROWS: usize = 1000;
/// What a spreadsheet leaves in a cell whose formula has failed.
const FORMULA_ERRORS: [&str; 9] =
    ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"];

/// The row that looks most like headings, for a message that none was accepted.
#[derive(Default)]
pub struct NearestHeadings {
    /// Its known headings, and its cells that are not empty.
    likeness: (usize, usize),
    cells: String,
}

impl NearestHeadings {
    fn consider(&mut self, cells: &[&str]) {
        let filled: Vec<_> = cells.iter().filter(|cell| !cell.is_empty()).collect();
        // Rows of data are as wide as the headings, or wider; a title is narrower.
        let likeness = (filled.iter().filter(|cell| columns::is_essential(cell)).count(), filled.len().min(4));
        if likeness > self.likeness {
            self.likeness = likeness;
            self.cells = filled.iter().take(20).map(|cell| format!("\"{cell:.30}\"")).collect::<Vec<_>>().join(", ");
        }
    }

    pub fn into_error(self) -> PlanError {
        PlanError::NoHeadings { found: if self.cells.is_empty() { "nothing".into() } else { self.cells } }
    }
}

pub struct Table<'a> {
    file: Text,
    plan: &'a mut Plan,
    nearest: &'a mut NearestHeadings,
    columns: Option<Columns>,
    rows_above_headings: usize,
}

impl<'a> Table<'a> {
    pub fn new(file: &str, plan: &'a mut Plan, nearest: &'a mut NearestHeadings) -> Self {
        Self { file: file.into(), plan, nearest, columns: None, rows_above_headings: 0 }
    }

    pub fn has_headings(&self) -> bool {
        self.columns.is_some()
    }

    /// Whether there is no use in reading on.
    pub fn is_no_plan(&self) -> bool {
        self.rows_above_headings > OPENING_ROWS
    }

    pub fn add<'c>(&mut self, line: usize, cells: impl Iterator<Item = &'c str> + Clone) -> Result<(), PlanError> {
        if cells.clone().map(|cell| cell.len() + 1).sum::<usize>() > LONGEST_ROW {
            return Err(PlanError::LongRow(line));
        }
        let cells: Vec<_> = cells.map(tidy).collect();
        if cells.iter().all(|cell| cell.is_empty()) {
            return Ok(());
        }
        let Some(columns) = &self.columns else {
            self.columns = Columns::find(&cells);
            self.nearest.consider(&cells);
            self.rows_above_headings += 1;
            return Ok(());
        };
        let cell = |column: usize| cells.get(column).copied().unwrap_or_default();
        // Files that were joined repeat their headings, perhaps in another order.
        if columns.ends.iter().any(|end| columns::is_essential(cell(end.node)))
            && let Some(columns) = Columns::find(&cells)
        {
            self.columns = Some(columns);
            return Ok(());
        }
        let is_blank = columns.ends.iter().all(|end| cell(end.node).is_empty() && cell(end.port).is_empty());
        // A first column of labels may well start with `#`.
        let starts_with_node = columns.ends.iter().any(|end| end.node == 0);
        let is_marked = cells[0].starts_with('#') && !FORMULA_ERRORS.contains(&cells[0]);
        let is_comment = is_marked && (starts_with_node || cells[0].starts_with("# "));
        let is_total = cells[0].trim_end_matches(':').eq_ignore_ascii_case("total");
        // A table that was copied out of a chat or a wiki ends in a fence.
        if is_blank || is_comment || is_total || cells[0] == "```" {
            return Ok(());
        }
        if columns.all().any(|column| cell(column).len() > LONGEST_NAME) {
            return Err(PlanError::LongCell(line));
        }
        let row = Row { file: self.file.clone(), line };
        let protocol = columns.protocol.map_or("", cell);
        if ["eth", "roce", "nvl"].iter().any(|other| protocol.to_lowercase().starts_with(other)) {
            self.plan.omissions.add(Omitted::RowsOfOtherNetworks, row, protocol);
            return Ok(());
        }
        match (Cells { row, cells: &cells, omissions: &mut self.plan.omissions }).cable(columns) {
            Ok(cable) => self.plan.cables.push(cable),
            Err(reason) => return self.leave_out(line, &reason),
        }
        self.check_row_count()
    }

    pub fn leave_out(&mut self, line: usize, reason: &str) -> Result<(), PlanError> {
        self.plan.left_out.push(LeftOut::new(Row { file: self.file.clone(), line }, reason));
        self.check_row_count()
    }

    fn check_row_count(&self) -> Result<(), PlanError> {
        if row_count(self.plan) > MOST_ROWS { Err(PlanError::TooManyRows) } else { Ok(()) }
    }
}

pub fn row_count(plan: &Plan) -> usize {
    plan.cables.len() + plan.left_out.len()
}

/// Quotes are still there if a space stood before them.
fn tidy(cell: &str) -> &str {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{200b}' | '\u{feff}' | '\u{1a}'));
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).map_or(cell, str::trim)
}

/// One row below the headings.
struct Cells<'a> {
    row: Row,
    cells: &'a [&'a str],
    omissions: &'a mut Omissions,
}

impl Cells<'_> {
    /// An error is the reason to leave the row out.
    fn cable(mut self, columns: &Columns) -> Result<Cable, String> {
        let ends = [self.end(&columns.ends[0])?, self.end(&columns.ends[1])?];
        let rate = self.rate(columns.rate);
        let label = self.optional(columns.label, "label");
        Ok(Cable { row: self.row, ends, rate, label })
    }

    fn end(&mut self, columns: &EndColumns) -> Result<PlannedEnd, String> {
        let node = self.text(columns.node).ok_or("an end has no node")?;
        let port = self.text(columns.port).unwrap_or_default();
        for (cell, name) in [(&node, "node"), (&port, "port")] {
            if cell.as_str() == DATE {
                return Err(format!(
                    "the spreadsheet has made a date of a {name}; format that column as text, and type it again"
                ));
            }
            if FORMULA_ERRORS.contains(&cell.as_str()) {
                return Err(format!("the formula for a {name} has failed with {cell}"));
            }
        }
        let rack = self.optional(columns.rack, "rack");
        let unit = self.optional(columns.unit, "unit");
        let unit = unit.map(|unit| unit.trim_start_matches(['U', 'u']).trim().trim_end_matches(".0").into());
        Ok(PlannedEnd { node, port, counts_adapters: columns.counts_adapters, position: RackPosition { rack, unit } })
    }

    fn rate(&mut self, column: Option<usize>) -> Option<PlannedRate> {
        let text = self.optional(column, "rate")?;
        let rate = PlannedRate::parse(&text);
        if rate.is_none() && !["-", "n/a", "auto"].contains(&text.to_lowercase().as_str()) {
            self.omissions.add(Omitted::Cells("rate"), self.row.clone(), &text);
        }
        rate
    }

    /// A cell that the wiring can do without costs only itself.
    fn optional(&mut self, column: Option<usize>, name: &'static str) -> Option<Text> {
        let text = self.text(column?)?;
        if text.as_str() == DATE || FORMULA_ERRORS.contains(&text.as_str()) {
            self.omissions.add(Omitted::Cells(name), self.row.clone(), &text);
            return None;
        }
        Some(text)
    }

    /// `None` for an empty cell.
    fn text(&self, column: usize) -> Option<Text> {
        let cell = *self.cells.get(column)?;
        // An apostrophe before it keeps a cell from becoming a formula or a number.
        let cell = cell.strip_prefix('\'').unwrap_or(cell);
        if cell.is_empty() { None } else { Some(cell.replace(['\u{a0}', '\n'], " ").into()) }
    }
}
