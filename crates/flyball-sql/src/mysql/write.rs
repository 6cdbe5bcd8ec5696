//! Inserting into MySQL.

use std::ops::Range;

use mysql_async::Statement;
use mysql_async::prelude::Queryable;

use super::Driver;
use super::args::to_mysql;
use crate::table::{Batch, Insert, Row};
use crate::values::{Cell, ColumnType, IsoTime};
use crate::{Error, Kind};

/// Statements with more parameters take too much of the server's memory to stay in the cache.
const MAX_CACHED_PARAMS: u16 = 100;

/// The error of the select that guards an upsert.
const TOO_MANY_ROWS: u16 = 1242;

impl Driver {
    pub async fn insert(&mut self, batch: &Batch, rows: Range<usize>) -> Result<(), Error> {
        let rows = &batch.rows[rows];
        let Some(mode) = mode_for_zeros(batch, rows) else { return self.insert_rows(batch, rows).await };
        // Only for this, since users' own statements go by the server's rules.
        self.control(&format!("set @flyball_mode = @@sql_mode, sql_mode = {mode}")).await?;
        let result = self.insert_rows(batch, rows).await;
        if !result.as_ref().is_err_and(Error::is_fatal) {
            self.control("set sql_mode = @flyball_mode").await.map_err(Error::fatal)?;
        }
        result
    }

    async fn insert_rows(&mut self, batch: &Batch, rows: &[Row]) -> Result<(), Error> {
        let mut last = None;
        let mut result = Ok(());
        for insert in Insert::all(batch, rows) {
            result = self.execute_insert(batch, insert, &mut last).await;
            if result.is_err() {
                break;
            }
        }
        let result = self.notice_hang_up(result).await;
        if result.as_ref().is_err_and(Error::is_fatal) {
            result
        } else {
            self.release(last).await.and(result)
        }
    }

    async fn execute_insert(
        &mut self,
        batch: &Batch,
        insert: Insert,
        last: &mut Option<Statement>,
    ) -> Result<(), Error> {
        let values = insert.cells.iter().map(|&(row, column)| to_mysql(batch.cell(row, column)?));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        self.check_size(&values)?;
        let sql = self.text_to_prepare(&insert.sql, &values);
        let statement = self.conn.prep(&*sql).await?;
        let earlier = last.replace(statement.clone());
        self.release(earlier.filter(|earlier| earlier.id() != statement.id())).await?;
        self.conn.exec_drop(&statement, values).await.map_err(|error| match error {
            mysql_async::Error::Server(report)
                if report.code == TOO_MANY_ROWS && batch.layout.has_other_keys =>
            {
                Error::new(
                    Kind::Data,
                    "the row is a duplicate in another unique key than the one to upsert on",
                )
            }
            _ => match Error::from(error) {
                // The statement was prepared, so these come from a row or from a trigger.
                error if matches!(error.kind(), Kind::Query | Kind::Missing | Kind::Denied) => error.of_row(),
                error => error,
            },
        })
    }

    async fn release(&mut self, statement: Option<Statement>) -> Result<(), Error> {
        match statement {
            Some(statement) if statement.num_params() > MAX_CACHED_PARAMS => {
                Ok(self.conn.close(statement).await?)
            }
            _ => Ok(()),
        }
    }
}

/// An expression for the `sql_mode` that stores the zeros of `rows` as they are, if they have any.
fn mode_for_zeros(batch: &Batch, rows: &[Row]) -> Option<String> {
    const PRESENT: &str = "@@sql_mode";
    let mut mode = String::from(PRESENT);
    if has_zero_for_default(batch, rows) {
        mode = format!("concat({mode}, ',NO_AUTO_VALUE_ON_ZERO')");
    }
    if copies_zero_date(batch, rows) {
        // The last of these would bring back the others.
        for rule in ["NO_ZERO_DATE", "NO_ZERO_IN_DATE", "TRADITIONAL"] {
            mode = format!("replace({mode}, '{rule}', '')");
        }
    }
    (mode != PRESENT).then_some(mode)
}

/// Whether a 0 goes into a column that may be `auto_increment`, where it would stand for the next number.
fn has_zero_for_default(batch: &Batch, rows: &[Row]) -> bool {
    use ColumnType::{Boolean, Double, Single, Whole};

    let columns = batch.layout.columns.iter().enumerate();
    let mut numbered = columns.filter(|(_, column)| {
        column.has_default
            && column.not_null
            && matches!(column.data_type, Whole | Boolean | Double | Single { .. })
    });
    let is_zero = |row, column| matches!(batch.cell(row, column), Ok(Cell::Int(0) | Cell::Float(0.0)));
    numbered.any(|(column, _)| rows.iter().any(|&row| is_zero(row, column)))
}

/// Whether a row from a database has a date with 0 for its month or day. MySQL reads those, but by default writes none.
fn copies_zero_date(batch: &Batch, rows: &[Row]) -> bool {
    let columns = batch.layout.columns.iter().enumerate();
    let mut dated = columns.filter(|(_, column)| {
        matches!(column.data_type, ColumnType::Date { .. } | ColumnType::Timestamp { .. })
    });
    let is_zero = |row, column| {
        let date = batch.value(row, column).as_str().and_then(IsoTime::parse);
        date.is_some_and(|date| date.date().contains("-00"))
    };
    dated.any(|(column, _)| rows.iter().any(|&row| batch.is_copy(row) && is_zero(row, column)))
}
