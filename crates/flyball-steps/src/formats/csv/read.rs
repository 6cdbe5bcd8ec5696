use std::sync::Arc;

use flyball_json::{Needs, Object, Reader, Value};

use super::cells::Dialect;
use super::{TableInput, heading};
use crate::formats::rows::Rows;
use crate::formats::{Cut, Decoder, Framer};

/// Above this, the search for the header is repeated only when the text has doubled.
const EAGER_BYTES: usize = 1 << 20;

pub(in crate::formats) struct Framing {
    settings: TableInput,
    usual_delimiter: u8,
    rows: Rows,
    rows_to_skip: usize,
    retry_at: usize,
    table: Option<Arc<Table>>,
    warn: Box<dyn Fn(&str) + Send>,
}

struct Table {
    dialect: Dialect,
    names: Vec<String>,
    required: usize,
}

impl Framing {
    pub fn new(settings: TableInput, usual_delimiter: u8, warn: Box<dyn Fn(&str) + Send>) -> Self {
        let rows_to_skip = settings.skip_rows.unwrap_or(0);
        Self {
            settings,
            usual_delimiter,
            rows: Rows::default(),
            rows_to_skip,
            retry_at: 0,
            table: None,
            warn,
        }
    }

    fn cut_heading(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, String> {
        if self.rows_to_skip > 0 {
            let cut = self.rows.cut(unread, at_end);
            self.rows_to_skip -= usize::from(cut.as_ref().is_some_and(|cut| cut.record.is_some()));
            return Ok(cut.map(|cut| Cut { record: None, ..cut }));
        }
        if unread.len() < self.retry_at && !at_end {
            return Ok(None);
        }
        let Some(heading) = heading::find(unread, at_end, self.settings, self.usual_delimiter)? else {
            self.retry_at = if unread.len() > EAGER_BYTES { 2 * unread.len() } else { 0 };
            return Ok(None);
        };
        heading.warnings.iter().for_each(|warning| (self.warn)(warning));
        self.rows = Rows::of_table(heading.dialect.delimiter);
        self.table = Some(Arc::new(Table {
            dialect: heading.dialect,
            names: heading.names,
            required: heading.required,
        }));
        Ok(Some(Cut::skip(heading.length, heading.line_ends)))
    }
}

impl Framer for Framing {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, String> {
        let Some(table) = &self.table else { return self.cut_heading(unread, at_end) };
        let has_cells = |&length: &usize| !table.dialect.is_blank(&unread[..length]);
        Ok(self.rows.cut(unread, at_end).map(|cut| Cut { record: cut.record.filter(has_cells), ..cut }))
    }

    fn decoder(&self) -> Arc<dyn Decoder> {
        self.table.clone().expect("rows are only cut below a header")
    }
}

impl Decoder for Table {
    fn decode(&self, record: &str, _line: u64, needs: &Needs, _json: &mut Reader) -> Result<Value, String> {
        let mut fields = if needs.is_all() { Object::with_capacity(self.names.len()) } else { Object::new() };
        let (mut count, mut overflows) = (0, false);
        for cell in self.dialect.cells(record) {
            let cell = cell?;
            match self.names.get(count) {
                Some(_) if count >= self.required && cell.trim().is_empty() => {}
                Some(name) if needs.of_field(name).is_some() => {
                    fields.push_distinct(name.as_str().into(), (*cell).into())
                }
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
        ))
    }
}
