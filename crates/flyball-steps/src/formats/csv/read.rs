use std::sync::Arc;

use flyball_json::{Object, Projection, Reader, Value};

use super::cells::Dialect;
use super::heading::{self, Heading};
use crate::formats::rows::Rows;
use crate::formats::table::{Column, TotalsWatch};
use crate::formats::{Cut, DecodeError, Decoder, Framer, TableInput, Warn};

/// Above this, the search for the header is repeated only when the text has doubled.
const EAGER_BYTES: usize = 1 << 20;

pub(in crate::formats) struct Framing {
    settings: TableInput,
    usual_delimiter: u8,
    rows: Rows,
    rows_to_skip: usize,
    retry_at: usize,
    table: Option<Arc<Table>>,
    totals: TotalsWatch,
    warn: Warn,
}

struct Table {
    dialect: Dialect,
    columns: Vec<Column>,
    required: usize,
}

impl Framing {
    pub fn new(settings: TableInput, usual_delimiter: u8, warn: Warn) -> Self {
        let rows_to_skip = settings.skip_rows.unwrap_or(0);
        Self {
            settings,
            usual_delimiter,
            rows: Rows::default(),
            rows_to_skip,
            retry_at: 0,
            table: None,
            totals: TotalsWatch::default(),
            warn,
        }
    }

    fn cut_heading(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError> {
        if self.rows_to_skip > 0 {
            let cut = self.rows.cut(unread, at_end);
            self.rows_to_skip -= usize::from(cut.as_ref().is_some_and(|cut| cut.record.is_some()));
            return Ok(cut.map(|cut| Cut { record: None, ..cut }));
        }
        if unread.len() < self.retry_at && !at_end {
            return Ok(None);
        }
        let heading = heading::find(unread, at_end, &self.settings, self.usual_delimiter)?;
        let columns = heading
            .as_ref()
            .map(|heading| self.columns(heading, &unread[heading.length..], at_end))
            .transpose()?;
        let Some((heading, columns)) = heading.zip(columns.flatten()) else {
            self.retry_at = if unread.len() > EAGER_BYTES { 2 * unread.len() } else { 0 };
            return Ok(None);
        };
        heading.warnings.iter().for_each(|warning| (self.warn)(warning));
        self.rows = Rows::of_table(heading.dialect.delimiter);
        self.table = Some(Arc::new(Table { dialect: heading.dialect, columns, required: heading.required }));
        Ok(Some(Cut::skip(heading.length, heading.line_ends)))
    }

    /// None if rows that are yet to come may show how to read those in `body`.
    fn columns(
        &self,
        Heading { dialect, names, .. }: &Heading,
        mut body: &[u8],
        at_end: bool,
    ) -> Result<Option<Vec<Column>>, String> {
        let (mut cutter, mut rows, is_all) =
            (Rows::of_table(dialect.delimiter), Vec::new(), at_end || body.len() > EAGER_BYTES);
        while !self.settings.columns.is_empty()
            && let Some(cut) = cutter.cut(body, at_end)
        {
            let row = String::from_utf8_lossy(&body[..cut.record.unwrap_or(0)]);
            rows.push(Vec::from_iter(dialect.cells(&row).map_while(|cell| Some(cell.ok()?.into_owned()))));
            body = &body[cut.length..];
        }
        let columns = self.settings.columns(names, &rows, dialect.delimiter == b';')?;
        let is_in_doubt =
            || rows.iter().any(|row| columns.iter().zip(row).any(|(column, cell)| column.is_ambiguous(cell)));
        Ok((is_all || !is_in_doubt()).then_some(columns))
    }
}

impl Framer for Framing {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError> {
        let Some(table) = &self.table else { return self.cut_heading(unread, at_end) };
        let has_cells = |&length: &usize| !table.dialect.is_blank(&unread[..length]);
        let cut =
            self.rows.cut(unread, at_end).map(|cut| Cut { record: cut.record.filter(has_cells), ..cut });
        Ok(cut.inspect(|cut| self.totals.see(cut, unread, &self.warn)))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        self.table.clone().expect("rows are only cut below a header")
    }
}

impl Decoder for Table {
    fn decode(
        &self,
        record: &str,
        _line: u64,
        needs: &Projection,
        _json: &mut Reader,
    ) -> Result<Value, DecodeError> {
        let mut fields =
            if needs.is_all() { Object::with_capacity(self.columns.len()) } else { Object::new() };
        let (mut count, mut overflows) = (0, false);
        for cell in self.dialect.cells(record) {
            let cell = cell?;
            match self.columns.get(count) {
                Some(_) if count >= self.required && cell.trim().is_empty() => {}
                Some(column) if needs.of_field(&column.name).is_some() => {
                    fields.push_distinct(column.name.clone(), column.value(&cell)?)
                }
                // A row fails whether or not a step reads the cell.
                Some(column) if column.kind.is_some() => drop(column.value(&cell)?),
                Some(_) => {}
                None => overflows |= !cell.trim().is_empty(),
            }
            count += 1;
        }
        let advice = match count < self.required {
            true => "add the missing cells, even if they are empty",
            false if overflows => {
                "quote cells that hold the delimiter, or set `skip_rows` if the header is further down"
            }
            false => return Ok(fields.into()),
        };
        let (cells, delimiter) =
            (if count == 1 { "cell" } else { "cells" }, char::from(self.dialect.delimiter));
        Err(format!(
            "split at {delimiter:?}, the row has {count} {cells} but the header names {}; {advice}",
            self.required
        )
        .into())
    }
}
