//! From the rows of one table, however it was stored, to cables.

use super::{
    MOST_ROWS, PlanError,
    columns::{self, Columns, EndColumns},
};
use crate::fabric::{
    Text,
    location::RackPosition,
    plan::{Cable, LeftOut, Plan, PlannedEnd, PlannedRate, Row},
};

/// Stands for a cell that a spreadsheet has made a date, as it does with a typed `1/3`.
pub const DATE: &str = "(a date)";
/// The headings must be among this many first rows that are not empty.
const OPENING_ROWS: usize = 1000;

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

    pub fn add<'c>(&mut self, line: usize, cells: impl Iterator<Item = &'c str>) -> Result<(), PlanError> {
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
        let is_comment = cells[0].starts_with('#') && (starts_with_node || cells[0].starts_with("# "));
        let is_total = cells[0].trim_end_matches(':').eq_ignore_ascii_case("total");
        if is_blank || is_comment || is_total {
            return Ok(());
        }
        match cable(Row { file: self.file.clone(), line }, columns, &cells) {
            Ok(cable) => self.plan.cables.push(cable),
            Err(reason) => self.leave_out(line, &reason),
        }
        if row_count(self.plan) > MOST_ROWS { Err(PlanError::TooManyRows) } else { Ok(()) }
    }

    pub fn leave_out(&mut self, line: usize, reason: &str) {
        self.plan.left_out.push(LeftOut::new(Row { file: self.file.clone(), line }, reason));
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

fn cable(row: Row, columns: &Columns, cells: &[&str]) -> Result<Cable, String> {
    let text = |column: Option<usize>| {
        let cell = *cells.get(column?)?;
        // An apostrophe before it keeps a cell from becoming a formula or a number.
        let cell = cell.strip_prefix('\'').unwrap_or(cell);
        (!cell.is_empty()).then(|| Text::from(cell.replace(['\u{a0}', '\n'], " ")))
    };
    let end = |columns: &EndColumns| {
        let node = text(Some(columns.node)).ok_or("an end has no node")?;
        let port = text(Some(columns.port)).unwrap_or_default();
        if *port == *DATE {
            return Err("the spreadsheet has made a date of a port; format that column as text, and type it again");
        }
        let unit =
            text(columns.unit).map(|unit| unit.trim_start_matches(['U', 'u']).trim().trim_end_matches(".0").into());
        Ok(PlannedEnd { node, port, position: RackPosition { rack: text(columns.rack), unit } })
    };
    let ends = [end(&columns.ends[0])?, end(&columns.ends[1])?];
    let rate = match text(columns.rate) {
        Some(rate) if !["-", "n/a", "auto"].contains(&rate.to_lowercase().as_str()) => Some(
            PlannedRate::parse(&rate).ok_or_else(|| format!("\"{rate:.40}\" is no rate like 4xNDR, NDR or 400G"))?,
        ),
        _ => None,
    };
    Ok(Cable { row, ends, rate, label: text(columns.label) })
}
