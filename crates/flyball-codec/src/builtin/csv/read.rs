//! The rows of delimited text as objects. No row is cut before the header is settled.

use std::sync::Arc;

use flyball_json::{Object, Value};

use super::cells::Dialect;
use super::heading::{self, Heading};
use crate::builtin::table::{Column, TotalsCheck};
use crate::error::DecodeError;
use crate::format::{DecodeContext, Decoder, Frame, Framer, LineCutter, Warn};
use crate::options::ReadOptions;

/// Above this, the search for the header is repeated only when the text has doubled.
const EAGER_BYTES: usize = 1 << 20;

pub(in crate::builtin) struct CsvFramer {
    options: ReadOptions,
    default_delimiter: u8,
    rows: LineCutter,
    rows_to_skip: usize,
    retry_at: usize,
    table: Option<Arc<CsvDecoder>>,
    totals: TotalsCheck,
    warn: Warn,
}

struct CsvDecoder {
    dialect: Dialect,
    columns: Vec<Column>,
    required: usize,
}

impl CsvFramer {
    pub fn new(options: ReadOptions, default_delimiter: u8, warn: Warn) -> Self {
        let rows_to_skip = options.skip_rows.unwrap_or(0);
        Self {
            options,
            default_delimiter,
            rows: LineCutter::default(),
            rows_to_skip,
            retry_at: 0,
            table: None,
            totals: TotalsCheck::default(),
            warn,
        }
    }

    fn cut_heading(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        if self.rows_to_skip > 0 {
            let Some(frame) = self.rows.cut(unread, at_end) else { return Ok(None) };
            if frame.record.is_some() {
                self.rows_to_skip -= 1;
            }
            return Ok(Some(Frame::skip(frame.length, frame.line_ends)));
        }
        if unread.len() < self.retry_at && !at_end {
            return Ok(None);
        }
        let Some(heading) = heading::find(unread, at_end, &self.options, self.default_delimiter)? else {
            return Ok(self.wait_for_more(unread));
        };
        let Some(columns) = self.columns(&heading, &unread[heading.length..], at_end)? else {
            return Ok(self.wait_for_more(unread));
        };
        for warning in &heading.warnings {
            (self.warn)(warning);
        }
        self.rows = LineCutter::of_table(heading.dialect.delimiter);
        self.table =
            Some(Arc::new(CsvDecoder { dialect: heading.dialect, columns, required: heading.required }));
        Ok(Some(Frame::skip(heading.length, heading.line_ends)))
    }

    fn wait_for_more(&mut self, unread: &[u8]) -> Option<Frame> {
        self.retry_at = if unread.len() > EAGER_BYTES { 2 * unread.len() } else { 0 };
        None
    }

    /// None if rows that are yet to come may show how to read those in `body`.
    fn columns(
        &self,
        Heading { dialect, names, .. }: &Heading,
        mut body: &[u8],
        at_end: bool,
    ) -> Result<Option<Vec<Column>>, DecodeError> {
        let is_all = at_end || body.len() > EAGER_BYTES;
        let mut cutter = LineCutter::of_table(dialect.delimiter);
        let mut rows = Vec::new();
        while !self.options.columns.is_empty()
            && let Some(cut) = cutter.cut(body, at_end)
        {
            let row = String::from_utf8_lossy(&body[..cut.record.unwrap_or(0)]);
            rows.push(Vec::from_iter(dialect.cells(&row).map_while(|cell| Some(cell.ok()?.into_owned()))));
            body = &body[cut.length..];
        }
        let columns = Column::all(&self.options, names, &rows, dialect.delimiter == b';')?;
        let is_in_doubt =
            || rows.iter().any(|row| columns.iter().zip(row).any(|(column, cell)| column.is_ambiguous(cell)));
        Ok((is_all || !is_in_doubt()).then_some(columns))
    }
}

impl Framer for CsvFramer {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let Some(table) = &self.table else { return self.cut_heading(unread, at_end) };
        let Some(frame) = self.rows.cut(unread, at_end) else { return Ok(None) };
        let frame = frame.skip_if(unread, |row| table.dialect.is_blank(row));
        self.totals.see(&frame, unread, &self.warn);
        Ok(Some(frame))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        self.table.clone().expect("rows are only cut below a header")
    }
}

impl Decoder for CsvDecoder {
    fn decode(&self, record: &str, context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        let projection = context.projection;
        let mut fields =
            if projection.is_all() { Object::with_capacity(self.columns.len()) } else { Object::new() };
        let mut count = 0;
        let mut overflows = false;
        for cell in self.dialect.cells(record) {
            let cell = cell?;
            match self.columns.get(count) {
                Some(_) if count >= self.required && cell.trim().is_empty() => {}
                Some(column) if projection.of_field(&column.name).is_some() => {
                    fields.push_distinct(column.name.clone(), column.value(&cell)?)
                }
                // A row fails whether or not a step reads the cell.
                Some(column) if column.kind.is_some() => drop(column.value(&cell)?),
                Some(_) => {}
                None => overflows |= !cell.trim().is_empty(),
            }
            count += 1;
        }
        let advice = if count < self.required {
            "add the missing cells, even if they are empty"
        } else if overflows {
            "quote cells that hold the delimiter, or set `skip_rows` if the header is further down"
        } else {
            return Ok(fields.into());
        };
        let cells = if count == 1 { "cell" } else { "cells" };
        let delimiter = char::from(self.dialect.delimiter);
        Err(format!(
            "split at {delimiter:?}, the row has {count} {cells} but the header names {}; {advice}",
            self.required
        )
        .into())
    }
}
