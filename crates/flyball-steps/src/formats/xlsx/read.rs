//! A sheet's rows as objects.

use std::sync::Arc;

use flyball_json::{Object, Projection, Reader, Value};

use crate::formats::rows::Rows;
use crate::formats::table::header::{self, MAX_ROWS, Row, Verdict, distinct_names, title_warning};
use crate::formats::table::{Column, TotalsWatch};
use crate::formats::{Cut, DecodeError, Decoder, Framer, TableInput, Warn};

/// The header, and how numbers and dates are spelled, are found in this much.
const SAMPLE_BYTES: usize = 1 << 20;

pub(in crate::formats) struct Framing {
    settings: TableInput,
    rows: Rows,
    sheet: Option<Arc<Sheet>>,
    totals: TotalsWatch,
    warn: Warn,
}

struct Sheet {
    columns: Vec<Column>,
    /// Whether each has a name in the header. The others count only in rows that have something there.
    are_named: Vec<bool>,
}

impl Framing {
    pub fn new(settings: TableInput, warn: Warn) -> Self {
        Self { settings, rows: Rows::default(), sheet: None, totals: TotalsWatch::default(), warn }
    }

    fn cut_header(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError> {
        let cells = sample(unread, self.settings.skip_rows.unwrap_or(0));
        let margin = cells
            .iter()
            .filter_map(|(_, cells)| cells.iter().position(|cell| !matches!(cell, Value::Null)))
            .min()
            .unwrap_or(0);
        let texts = |cells: &[Value]| {
            Vec::from_iter(cells.iter().map(|cell| {
                if matches!(cell, Value::Null) { String::new() } else { cell.to_text().trim().into() }
            }))
        };
        let width = cells.iter().take(MAX_ROWS).map(|(_, cells)| cells.len()).max().unwrap_or(0);
        let rows = cells.iter().take(MAX_ROWS).enumerate().map(|(at, (place, own))| {
            let (after_gap, mut texts) =
                (at > 0 && place.line_ends > cells[at - 1].0.line_ends + 1, texts(&own[margin..]));
            texts.resize(width - margin, String::new());
            Row { cells: texts, after_gap, ..Row::default() }
        });
        let Some((at, verdict)) = header::choose(&Vec::from_iter(rows), &self.settings, at_end) else {
            return Ok(None);
        };
        let (place, names) = (&cells[at].0, texts(&cells[at].1));
        match (verdict, place.line_ends + 1) {
            (Verdict::Perhaps, row) => {
                return Err(format!("row {row} and those below have more cells than the first; if it is the header, set `skip_rows: {}`, and otherwise `skip_rows: 0`", row - 1).into());
            }
            (Verdict::Yes, row) if at > 0 => (self.warn)(&title_warning(row)),
            _ => {}
        }
        let written = cells[at + 1..]
            .iter()
            .map(|(_, row)| row.iter().map(|cell| cell.as_str().unwrap_or_default().into()).collect());
        let columns = self.settings.columns(&distinct_names(&names), &Vec::from_iter(written), false)?;
        self.sheet =
            Some(Arc::new(Sheet { columns, are_named: names.iter().map(|name| !name.is_empty()).collect() }));
        Ok(Some(Cut::skip(place.bytes.end, place.line_ends)))
    }
}

/// The place and cells of each whole row that is not blank.
fn sample(text: &[u8], skipped: usize) -> Vec<(Row, Vec<Value>)> {
    let (mut start, mut rows) = (0, Vec::new());
    for (number, line) in text.split(|&byte| byte == b'\n').enumerate() {
        let bytes = start..start + line.len();
        start = bytes.end + 1;
        let cells = str::from_utf8(line)
            .ok()
            .filter(|_| number >= skipped)
            .and_then(|line| line.parse::<Value>().ok());
        rows.extend(cells.filter(|cells| !is_blank(cells)).map(|cells| {
            (Row { bytes, line_ends: number as u64, ..Row::default() }, cells.items().to_vec())
        }));
    }
    rows
}

fn is_blank(cells: &Value) -> bool {
    cells
        .items()
        .iter()
        .all(|cell| matches!(cell, Value::Null) || cell.as_str().is_some_and(|text| text.trim().is_empty()))
}

impl Framer for Framing {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError> {
        if self.sheet.is_none() {
            return if at_end || unread.trim_ascii_start().len() > SAMPLE_BYTES {
                self.cut_header(unread, at_end)
            } else {
                Ok(None)
            };
        }
        let has_cells = |&length: &usize| {
            let row = &unread[..length];
            // Most rows show it without being parsed.
            row.iter().any(|byte| !b"[]nul,\" ".contains(byte))
                || str::from_utf8(row).is_ok_and(|row| row.parse().is_ok_and(|cells| !is_blank(&cells)))
        };
        let cut =
            self.rows.cut(unread, at_end).map(|cut| Cut { record: cut.record.filter(has_cells), ..cut });
        Ok(cut.inspect(|cut| self.totals.see(cut, unread, &self.warn)))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        self.sheet.clone().expect("rows are only cut below a header")
    }
}

impl Decoder for Sheet {
    fn decode(
        &self,
        record: &str,
        _line: u64,
        _needs: &Projection,
        json: &mut Reader,
    ) -> Result<Value, DecodeError> {
        let (row, mut fields) = (
            json.read(record, &Projection::all()).map_err(|error| error.to_string())?,
            Object::with_capacity(self.columns.len()),
        );
        for position in 0..row.items().len().max(self.columns.len()) {
            match (self.columns.get(position), row.items().get(position).cloned().unwrap_or_default()) {
                (_, Value::Null) if self.are_named.get(position) != Some(&true) => {}
                (Some(column), cell) => fields.push_distinct(column.name.clone(), column.native(cell)?),
                (None, cell) => fields.insert(format!("column_{}", position + 1).into(), cell),
            }
        }
        Ok(fields.into())
    }
}
