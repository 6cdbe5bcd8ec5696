//! The rows of delimited text as objects. No row is cut before the header is settled.

use std::borrow::Cow;
use std::sync::Arc;

use flyball_json::{Object, Value};

use super::cells::Dialect;
use super::checks::RowChecks;
use super::heading::{self, Heading};
use super::rows::RowCutter;
use crate::builtin::table::{Column, Doubt, Doubts, TotalsCheck};
use crate::error::DecodeError;
use crate::format::{DecodeContext, Decoder, Frame, Framer, LineCutter, Warn};
use crate::options::{ColumnType, ReadOptions, ShortRows};

/// Above this, the search for the header is repeated only when the text has doubled.
const EAGER_BYTES: usize = 1 << 20;

pub(in crate::builtin) struct CsvFramer {
    options: ReadOptions,
    default_delimiter: u8,
    title: LineCutter,
    rows_to_skip: usize,
    retry_at: usize,
    /// The line that the unread text starts on.
    line: u64,
    body: Option<Body>,
    totals: TotalsCheck,
    doubts: Doubts,
    warn: Warn,
}

/// What reads the rows below the header.
struct Body {
    rows: RowCutter,
    checks: RowChecks,
    decoder: Arc<CsvDecoder>,
}

struct CsvDecoder {
    dialect: Dialect,
    columns: Vec<Column>,
    required: usize,
    /// A row with more cells may have had one split, even if the last are empty.
    max_width: usize,
    doubts: Doubts,
    has_nulls: bool,
    has_header: bool,
    short_rows: ShortRows,
}

impl CsvFramer {
    pub fn new(options: ReadOptions, default_delimiter: u8, warn: Warn) -> Self {
        let rows_to_skip = options.skip_rows.unwrap_or(0);
        Self {
            options,
            default_delimiter,
            title: LineCutter::default(),
            rows_to_skip,
            retry_at: 0,
            line: 1,
            body: None,
            doubts: Doubts::new(warn.clone()),
            totals: TotalsCheck::default(),
            warn,
        }
    }

    fn cut_heading(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        if self.rows_to_skip > 0 {
            let Some(frame) = self.title.cut(unread, at_end) else { return Ok(None) };
            if frame.record.is_some() {
                self.rows_to_skip -= 1;
            }
            return Ok(Some(Frame::skip(frame.length, frame.line_ends)));
        }
        if unread.first().is_some_and(|&first| self.title.starts_with_rest_of_line_end(first)) {
            return Ok(Some(Frame::skip(1, 0)));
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
        let Heading { dialect, required, .. } = heading;
        let header = &unread[heading.start..heading.length];
        self.body = Some(Body {
            rows: RowCutter::new(dialect),
            checks: RowChecks::new(dialect, header, required, &self.options, self.doubts.clone()),
            decoder: Arc::new(CsvDecoder {
                dialect,
                max_width: heading.usual_width.max(columns.len()),
                doubts: self.doubts.clone(),
                columns,
                required,
                has_nulls: !self.options.nulls.is_empty(),
                has_header: self.options.has_header(),
                short_rows: self.options.short_rows,
            }),
        });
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
        let mut cutter = RowCutter::new(*dialect);
        let mut rows = Vec::new();
        while !self.options.columns.is_empty()
            && let Some(cut) = cutter.cut(body, at_end)
        {
            let row = String::from_utf8_lossy(&body[..cut.record.unwrap_or(0)]);
            rows.push(Vec::from_iter(dialect.cells(&row).map_while(|cell| Some(cell.ok()?.into_owned()))));
            body = &body[cut.length..];
        }
        let may_have_commas = dialect.delimiter.as_byte() == Some(b';');
        let with_commas: &[_] =
            if may_have_commas { &[ColumnType::Integer, ColumnType::Decimal] } else { &[] };
        let columns = Column::all(&self.options, names, &rows, with_commas, &self.doubts)?;
        let is_in_doubt =
            || rows.iter().any(|row| columns.iter().zip(row).any(|(column, cell)| column.is_ambiguous(cell)));
        Ok((is_all || !is_in_doubt()).then_some(columns))
    }
}

impl Framer for CsvFramer {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let Some(body) = &mut self.body else {
            let frame = self.cut_heading(unread, at_end)?;
            self.line += frame.map_or(0, |frame| frame.line_ends);
            return Ok(frame);
        };
        let Some(frame) = body.rows.cut(unread, at_end) else { return Ok(None) };
        let frame = frame.skip_if(unread, |row| body.decoder.dialect.is_blank(row));
        if let Some(length) = frame.record {
            body.checks.see(&unread[..length], self.line, body.rows.had_odd_quote, frame.line_ends > 1);
        }
        self.totals.see(&frame, unread, self.line, &self.warn);
        self.line += frame.line_ends;
        Ok(Some(frame))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        self.body.as_ref().expect("rows are only cut below a header").decoder.clone()
    }
}

impl Decoder for CsvDecoder {
    fn decode(&self, record: &str, context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        // Files that were joined each keep their byte order mark.
        let record = record.strip_prefix('\u{FEFF}').unwrap_or(record);
        let projection = context.projection;
        let mut fields =
            if projection.is_all() { Object::with_capacity(self.columns.len()) } else { Object::new() };
        let mut count = 0;
        let mut overflows = false;
        for cell in self.dialect.cells(record) {
            let cell = cell?;
            match self.columns.get(count) {
                Some(_) if count >= self.required && cell.trim().is_empty() => {}
                // What has been escaped, as in `\\N`, is text.
                Some(column)
                    if self.has_nulls && matches!(cell, Cow::Borrowed(text) if column.is_null(text)) =>
                {
                    fields.push_distinct(column.name.clone(), Value::Null)
                }
                Some(column) if projection.of_field(&column.name).is_some() => {
                    fields.push_distinct(column.name.clone(), column.value_in(record, &cell)?)
                }
                // A row fails whether or not a step reads the cell.
                Some(column) if column.kind.is_some() => drop(column.value_in(record, &cell)?),
                Some(_) => {}
                None => overflows |= !cell.trim().is_empty(),
            }
            count += 1;
        }
        if count < self.required && self.short_rows == ShortRows::Pad {
            for column in &self.columns[count..self.required] {
                fields.push_distinct(column.name.clone(), Value::Null);
            }
        } else if count < self.required || overflows {
            return Err(self.wrong_width(count));
        } else if count > self.max_width {
            self.warn_of_extra_cell(context.line);
        }
        Ok(fields.into())
    }
}

impl CsvDecoder {
    #[cold]
    fn warn_of_extra_cell(&self, line: u64) {
        self.doubts.warn(Doubt::ExtraCell, || format!(
            "line {line} has more cells than other rows, and the last is empty and left out; if a cell holds {:?}, as an amount may, put it in quotes",
            self.dialect.delimiter
        ));
    }

    #[cold]
    fn wrong_width(&self, count: usize) -> DecodeError {
        let advice = if count < self.required {
            "add the missing cells, even if they are empty, or set `short_rows: pad`"
        } else if self.has_header {
            "quote cells that hold the delimiter, or set `skip_rows` if the header is further down"
        } else {
            "quote cells that hold the delimiter, or name all cells in `columns`"
        };
        let cells = if count == 1 { "cell" } else { "cells" };
        let expected = if self.has_header { "the header names" } else { "the table has" };
        let delimiter = self.dialect.delimiter;
        format!(
            "split at {delimiter:?}, the row has {count} {cells} but {expected} {}; {advice}",
            self.required
        )
        .into()
    }
}
