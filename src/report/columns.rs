//! Rows of text in aligned columns.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

/// A column with nothing in it is left out.
pub fn write<const N: usize>(out: &mut dyn Write, headings: [&str; N], rows: &[[String; N]]) -> io::Result<()> {
    let widths: [Option<usize>; N] = std::array::from_fn(|column| {
        let widest = rows.iter().map(|row| row[column].width()).max().filter(|&widest| widest > 0)?;
        Some(widest.max(headings[column].width()))
    });
    for row in std::iter::once(&headings.map(str::to_owned)).chain(rows) {
        let padded = |(cell, width): (&String, Option<usize>)| Some(format!("{cell}{:1$}", "", width? - cell.width()));
        let cells: Vec<_> = row.iter().zip(widths).filter_map(padded).collect();
        if !cells.is_empty() {
            writeln!(out, "{}", cells.join("  ").trim_end())?;
        }
    }
    Ok(())
}
