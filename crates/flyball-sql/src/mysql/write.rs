//! Inserting into MySQL.

use std::ops::Range;

use mysql_async::Statement;
use mysql_async::prelude::Queryable;

use super::Driver;
use super::args::to_mysql;
use crate::table::{Batch, Insert, Row};
use crate::values::{Cell, ColumnType};
use crate::{Error, Kind};

/// Statements with more parameters take too much of the server's memory to stay in the cache.
const MAX_CACHED_PARAMS: u16 = 100;

/// The error of the select that guards an upsert.
const TOO_MANY_ROWS: u16 = 1242;

impl Driver {
    pub async fn insert(&mut self, batch: &Batch, rows: Range<usize>) -> Result<(), Error> {
        let rows = &batch.rows[rows];
        if !has_zero_for_default(batch, rows) {
            return self.insert_rows(batch, rows).await;
        }
        // Only for this, since users' own statements may ask for the next number with a 0.
        let keep_zeros =
            "set @flyball_mode = @@sql_mode, sql_mode = concat(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO')";
        self.control(keep_zeros).await?;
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
        let statement = self.conn.prep(insert.sql).await?;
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

/// Whether a 0 goes into a column that may be `auto_increment`, where it would stand for the next number.
fn has_zero_for_default(batch: &Batch, rows: &[Row]) -> bool {
    let columns = batch.layout.columns.iter().enumerate();
    let mut numbered = columns
        .filter(|(_, column)| column.has_default && column.not_null && column.data_type == ColumnType::Whole);
    numbered.any(|(column, _)| rows.iter().any(|&row| matches!(batch.cell(row, column), Ok(Cell::Int(0)))))
}
