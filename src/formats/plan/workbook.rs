//! A plan as an xlsx workbook: every visible sheet that has the headings.

use std::io::{Read, Seek};

use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx};

use super::{
    LIMIT_XML_BYTES, PlanError,
    table::{DATE, NearestHeadings, Table, row_count},
};
use crate::fabric::plan::Plan;

/// A stray cell far to the right must not make each row as wide as a sheet can be.
const MOST_COLUMNS: usize = 1024;

/// Adds the rows of the file called `name` to `plan`.
pub fn parse(name: &str, mut file: impl Read + Seek, plan: &mut Plan) -> Result<(), PlanError> {
    let unpacked = zip::ZipArchive::new(&mut file).map_err(PlanError::damaged)?.decompressed_size();
    if unpacked > Some(LIMIT_XML_BYTES.into()) {
        return Err(PlanError::TooLarge);
    }
    file.rewind().map_err(PlanError::damaged)?;
    let mut workbook = Xlsx::new(file).map_err(PlanError::damaged)?;
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);

    let rows_before = row_count(plan);
    let mut nearest = NearestHeadings::default();
    let mut has_headings = false;
    for sheet in &sheets {
        let title = if sheets.len() == 1 { name.to_owned() } else { format!("{name}, sheet {}", sheet.name) };
        let mut table = Table::new(&title, plan, &mut nearest);
        read_rows(&mut workbook, &sheet.name, &mut table)?;
        has_headings |= table.has_headings();
    }
    if !has_headings {
        return Err(nearest.into_error());
    }
    if row_count(plan) == rows_before { Err(PlanError::Empty) } else { Ok(()) }
}

fn read_rows(workbook: &mut Xlsx<impl Read + Seek>, sheet: &str, table: &mut Table) -> Result<(), PlanError> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(PlanError::damaged)?;
    let mut cells = Vec::<String>::new();
    let mut line = 0;
    while !table.is_no_plan()
        && let Some(cell) = reader.next_cell().map_err(PlanError::damaged)?
    {
        let (row, column) = cell.get_position();
        let column = column as usize;
        if row as usize + 1 != line {
            table.add(line, cells.iter().map(String::as_str))?;
            cells.clear();
            line = row as usize + 1;
        }
        if column < MOST_COLUMNS {
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column] = match Data::from(cell.get_value().clone()) {
                Data::DateTime(_) | Data::DateTimeIso(_) => DATE.into(),
                other => other.to_string(),
            };
        }
    }
    table.add(line, cells.iter().map(String::as_str))
}
