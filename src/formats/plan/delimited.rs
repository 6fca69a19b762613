//! A plan as CSV, with whichever separator shows its headings.

use super::{
    LONGEST_ROW, PlanError,
    table::{NearestHeadings, Table, row_count},
};
use crate::fabric::plan::Plan;

const SEPARATORS: [u8; 4] = *b",;\t|";

/// Adds the rows of the file called `name` to `plan`.
pub fn parse(name: &str, text: &str, plan: &mut Plan) -> Result<(), PlanError> {
    let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    // The csv reader takes eight bytes for each separator of a row before we can count them.
    if let Some(index) = text.lines().position(|line| line.len() > LONGEST_ROW) {
        return Err(if text.contains('\0') { PlanError::NotText } else { PlanError::LongRow(index + 1) });
    }
    let rows_before = row_count(plan);
    let mut nearest = NearestHeadings::default();
    for separator in SEPARATORS {
        let mut table = Table::new(name, plan, &mut nearest);
        read_rows(&text, separator, &mut table)?;
        if table.has_headings() {
            return if row_count(plan) == rows_before { Err(PlanError::Empty) } else { Ok(()) };
        }
    }
    Err(if text.contains('\0') { PlanError::NotText } else { nearest.into_error() })
}

fn read_rows(text: &str, separator: u8, table: &mut Table) -> Result<(), PlanError> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    // Rows of any length are allowed, and the text is valid UTF-8 in memory, so reading cannot fail.
    while !table.is_no_plan() && reader.read_record(&mut record).unwrap_or(false) {
        let Some(start) = record.position() else { continue };
        // The position is that of any empty lines before the row.
        let empty_lines = text.as_bytes().iter().skip(start.byte() as usize).take_while(|&&byte| byte == b'\n').count();
        let line = start.line() as usize + empty_lines;
        if table.has_headings() && record.iter().any(|cell| holds_rows(cell, separator)) {
            let last = line + record.as_slice().trim_end().matches('\n').count();
            table.leave_out(line, &format!("a quote is not closed, and takes in all up to line {last}"))?;
        } else {
            table.add(line, record.iter())?;
        }
    }
    Ok(())
}

/// A cell may hold several lines of notes, but none of them has the four cells of a cable.
fn holds_rows(cell: &str, separator: u8) -> bool {
    cell.lines().skip(1).any(|line| line.bytes().filter(|&byte| byte == separator).count() >= 3)
}
