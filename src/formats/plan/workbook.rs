//! A plan as an xlsx workbook: every visible sheet that has the headings.

use std::io::{self, Read, Seek, SeekFrom};

use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::{
    LIMIT_BYTES, LIMIT_XML_BYTES, LONGEST_ROW, PlanError,
    table::{DATE, NearestHeadings, Table, row_count},
};
use crate::{
    fabric::plan::Plan,
    formats::{Inflated, most_unpacked},
};

/// A stray cell far to the right must not make each row as wide as a sheet can be.
const MOST_COLUMNS: usize = 1024;
/// Each style takes far more room in memory than in the file.
pub const LIMIT_STYLES_BYTES: u64 = 16 << 20;
/// How often the file may be read over. Sheets can all name one part of it, which is then unpacked for each.
const MOST_PASSES: u64 = 4;

/// Adds the rows of the file called `name` to `plan`.
pub fn parse(name: &str, mut file: impl Read + Seek, plan: &mut Plan) -> Result<(), PlanError> {
    let size = file.seek(SeekFrom::End(0)).map_err(PlanError::damaged)?;
    check_parts(&mut file, size)?;
    file.rewind().map_err(PlanError::damaged)?;
    let file = Metered { file, bytes_left: MOST_PASSES * size + (64 << 10) };
    let mut workbook = Xlsx::new(file).map_err(PlanError::damaged)?;
    // A string is stored once, however many cells have it.
    let mut text_left = most_unpacked(size).min(LIMIT_BYTES);
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);

    let rows_before = row_count(plan);
    let mut nearest = NearestHeadings::default();
    let mut has_headings = false;
    for sheet in &sheets {
        let title = if sheets.len() == 1 { name.to_owned() } else { format!("{name}, sheet {:.40}", sheet.name) };
        let mut table = Table::new(&title, plan, &mut nearest);
        read_rows(&mut workbook, &sheet.name, &mut table, &mut text_left)?;
        has_headings |= table.has_headings();
    }
    if !has_headings {
        return Err(nearest.into_error());
    }
    if row_count(plan) == rows_before { Err(PlanError::Empty) } else { Ok(()) }
}

/// Unpacks each part to measure it, since the size that an archive states may be false.
fn check_parts(file: impl Read + Seek, size: u64) -> Result<(), PlanError> {
    let mut archive = zip::ZipArchive::new(file).map_err(PlanError::damaged)?;
    if archive.decompressed_size() > Some(LIMIT_XML_BYTES.into()) {
        return Err(PlanError::TooLarge);
    }
    let mut bytes_left = most_unpacked(size).min(LIMIT_XML_BYTES);
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(PlanError::damaged)?;
        let is_styles = part.name_raw().to_ascii_lowercase().ends_with(b"styles.xml");
        let unpacked = io::copy(&mut part.take(bytes_left + 1), &mut io::sink()).map_err(PlanError::damaged)?;
        bytes_left = bytes_left.checked_sub(unpacked).ok_or(Inflated)?;
        if is_styles && unpacked > LIMIT_STYLES_BYTES {
            return Err(PlanError::TooManyStyles);
        }
    }
    Ok(())
}

struct Metered<F> {
    file: F,
    bytes_left: u64,
}

impl<F: Read> Read for Metered<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        let bytes_left = self.bytes_left.checked_sub(count as u64);
        self.bytes_left = bytes_left.ok_or_else(|| io::Error::other("its sheets are all one part of the file"))?;
        Ok(count)
    }
}

impl<F: Seek> Seek for Metered<F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// `text_left` is how many more bytes the workbook may take as CSV.
fn read_rows(
    workbook: &mut Xlsx<impl Read + Seek>,
    sheet: &str,
    table: &mut Table,
    text_left: &mut u64,
) -> Result<(), PlanError> {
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
        let text = match cell.get_value() {
            _ if column >= MOST_COLUMNS => continue,
            DataRef::Empty => continue,
            DataRef::DateTime(_) | DataRef::DateTimeIso(_) => DATE.into(),
            other => Data::from(other.clone()).to_string(),
        };
        if text.len() > LONGEST_ROW {
            return Err(PlanError::LongRow(line));
        }
        let separators = (column + 1).saturating_sub(cells.len());
        *text_left = text_left.checked_sub((separators + text.len()) as u64).ok_or(Inflated)?;
        cells.resize(cells.len() + separators, String::new());
        cells[column] = text;
    }
    table.add(line, cells.iter().map(String::as_str))
}
