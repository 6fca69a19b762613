//! SQL statements in one call each.

use rusqlite::{Connection, Params, Row, types::FromSql};

use super::Result;

pub trait Queries {
    fn run(&self, sql: &str, params: impl Params) -> Result<()>;

    /// The first row.
    fn row<T>(&self, sql: &str, params: impl Params) -> Result<Option<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>;

    fn rows<T>(&self, sql: &str, params: impl Params) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>;

    /// The first value, unless it is NULL.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.row::<(Option<T>,)>(sql, params)?.and_then(|(value,)| value))
    }

    /// A size or a count.
    fn amount(&self, sql: &str, params: impl Params) -> Result<u64> {
        Ok(self.value::<i64>(sql, params)?.unwrap_or_default().unsigned_abs())
    }
}

impl Queries for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        let mut statement = self.prepare(sql)?;
        let mut rows = statement.query(params)?;
        while rows.next()?.is_some() {}
        Ok(())
    }

    fn row<T>(&self, sql: &str, params: impl Params) -> Result<Option<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        Ok(self.prepare(sql)?.query_map(params, |row| T::try_from(row))?.next().transpose()?)
    }

    fn rows<T>(&self, sql: &str, params: impl Params) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        Ok(self.prepare(sql)?.query_map(params, |row| T::try_from(row))?.collect::<Result<_, _>>()?)
    }
}
