//! CSV whose cells stay what they are when a spreadsheet opens it.

use std::{
    borrow::Cow,
    io::{self, Write},
};

pub fn writer<W: Write>(out: W) -> csv::Writer<W> {
    // Naming `;` as the comment mark has it quoted, for the spreadsheets that split cells there.
    csv::WriterBuilder::new().comment(Some(b';')).from_writer(out)
}

/// Keeps the kind of a failure to write, by which a closed pipe is told from a full disk.
pub fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// For every cell that comes from the fabric or a file. It puts an apostrophe before what would be taken for a formula,
/// a comment, a number or a date: `=1+1`, `#7`, `0012`, `1e5`, `1/5/2`.
pub fn text(cell: &str) -> Cow<'_, str> {
    let start = cell.trim_start();
    let is_formula = start.starts_with(['=', '+', '-', '@', '#', '\'']);
    let is_numeric = start.contains(|c: char| c.is_ascii_digit())
        && start.chars().all(|c| c.is_ascii_digit() || "eE+-/.,:% ".contains(c))
        && !start.starts_with(['e', 'E']);
    let survives = cell.parse::<u32>().is_ok_and(|number| number.to_string() == cell);
    if is_formula || is_numeric && !survives { format!("'{cell}").into() } else { cell.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_spreadsheet_would_change_is_marked() {
        for cell in ["=cmd()", " +1", "-x", "@a", "#7", "'a", "0012", "1e5", "1/5/2", "3-4", "123456789012"] {
            assert_eq!(text(cell), format!("'{cell}"));
        }
        for cell in ["", "leaf1", "38", "E12", "4xNDR", "0x0002c90300100000"] {
            assert_eq!(text(cell), cell);
        }
    }
}
