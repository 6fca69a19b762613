//! The tables that came after the format did. A release that does not know one ignores it, so a new one needs no new
//! format: add a row to [`TABLES`].

use rusqlite::Connection;

use super::{Result, queries::Queries};

struct Table {
    name: &'static str,
    columns: &'static str,
    indexed: Option<&'static str>,
}

/// One that has a column `frame` loses its rows with their frames.
const TABLES: &[Table] = &[
    Table {
        name: "parts",
        columns: "frame INTEGER NOT NULL, name TEXT NOT NULL, data BLOB NOT NULL",
        indexed: Some("frame"),
    },
    // One row: the latest findings with their evidence, for the next run to carry on from.
    Table { name: "diagnosis", columns: "frame INTEGER PRIMARY KEY, data BLOB NOT NULL", indexed: None },
    // One row, which is written when it changes and outlives every frame.
    Table { name: "logbook", columns: "written_in INTEGER PRIMARY KEY, data BLOB NOT NULL", indexed: None },
    // What the clock said where that is less than `frames.time_ms`, which never falls.
    Table {
        name: "clock_behind",
        columns: "frame INTEGER PRIMARY KEY, clock_ms INTEGER NOT NULL",
        indexed: Some("clock_ms"),
    },
];

pub fn create(database: &Connection) -> Result<()> {
    let creation = database.unchecked_transaction()?;
    for Table { name, columns, indexed } in TABLES {
        creation.run(&format!("CREATE TABLE IF NOT EXISTS {name} ({columns})"), [])?;
        if let Some(column) = indexed {
            creation.run(&format!("CREATE INDEX IF NOT EXISTS {name}_by_{column} ON {name} ({column})"), [])?;
        }
    }
    Ok(creation.commit()?)
}

/// Gives a reader an empty table in memory for each that the file lacks, so that no query need ask.
pub fn stand_in(database: &Connection) -> Result<()> {
    for Table { name, columns, .. } in TABLES {
        if database.amount("SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name = ?", [name])? == 0 {
            database.run(&format!("CREATE TEMP TABLE {name} ({columns})"), [])?;
        }
    }
    Ok(())
}

pub fn drop_before(database: &Connection, frame: i64) -> Result<()> {
    let mut of_frames = TABLES.iter().filter(|table| table.columns.starts_with("frame "));
    of_frames.try_for_each(|table| database.run(&format!("DELETE FROM {} WHERE frame < ?", table.name), [frame]))
}
