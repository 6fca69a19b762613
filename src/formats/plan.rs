//! Cabling plans as CSV or xlsx: UFM's NDT files, NVIDIA's cable validation sheets, NetBox's, and our own.

mod columns;
mod delimited;
mod table;
mod workbook;

use std::path::{Path, PathBuf};

pub use delimited::parse as parse_csv;
pub use workbook::parse as parse_xlsx;

use super::{FileError, Inflated, LONGEST_NAME, check_size, read_unpacked};
use crate::fabric::plan::Plan;

/// In all of a plan's files together.
pub const MOST_ROWS: usize = 1_000_000;
const LIMIT_BYTES: u64 = 256 << 20;
/// A workbook's XML takes several times the room of the same rows as CSV.
const LIMIT_XML_BYTES: u64 = 1 << 30;
/// Room for the longest note that a spreadsheet's cell can hold, and for a separator after each of its columns.
const LONGEST_ROW: usize = 128 << 10;

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("no row has the headings of a cabling plan. Found: {found}. Accepted: {}", columns::ACCEPTED)]
    NoHeadings { found: String },
    #[error("the plan has no cable below its headings")]
    Empty,
    #[error("the plan has more than the limit of 1,000,000 rows")]
    TooManyRows,
    #[error("it unpacks to more than the limit of {} MiB", LIMIT_XML_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Inflated(#[from] Inflated),
    #[error("its styles take more than the limit of {} MiB", workbook::LIMIT_STYLES_BYTES >> 20)]
    TooManyStyles,
    #[error("line {0}: the row is longer than the limit of {limit} KiB", limit = LONGEST_ROW >> 10)]
    LongRow(usize),
    #[error("line {0}: a cell is longer than the limit of {LONGEST_NAME} bytes")]
    LongCell(usize),
    #[error("not text; save the plan as CSV, or as a workbook whose name ends in .xlsx")]
    NotText,
    #[error("not a readable xlsx workbook: {0}")]
    Damaged(String),
}

impl PlanError {
    fn damaged(fault: impl std::fmt::Display) -> Self {
        Self::Damaged(fault.to_string())
    }
}

/// The files together are one plan.
pub fn read(paths: &[PathBuf]) -> Result<Plan, FileError> {
    let mut plan = Plan::default();
    for path in paths {
        let name = path.display().to_string();
        let parsed = if is_workbook(path) {
            let unreadable = |cause| FileError::unreadable(path, cause);
            let file = std::fs::File::open(path).map_err(unreadable)?;
            check_size(path, file.metadata().map_err(unreadable)?.len(), LIMIT_BYTES)?;
            parse_xlsx(&name, std::io::BufReader::new(file), &mut plan)
        } else {
            parse_csv(&name, &read_unpacked(path, LIMIT_BYTES)?, &mut plan)
        };
        parsed.map_err(|fault| FileError::content(path, fault))?;
    }
    Ok(plan)
}

fn is_workbook(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("xlsx") || ending.eq_ignore_ascii_case("xlsm"))
}
