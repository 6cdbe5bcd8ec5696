//! A sheet's rows as objects.

use std::sync::Arc;

use flyball_json::{Object, Projection, Value};

use crate::builtin::table::header::{self, Confidence, MAX_ROWS, Row, distinct_names, title_warning};
use crate::builtin::table::{Column, TotalsCheck};
use crate::error::DecodeError;
use crate::format::{DecodeContext, Decoder, Frame, Framer, LineCutter, Warn};
use crate::options::ReadOptions;

/// The header, and how numbers and dates are spelled, are found in this much.
const SAMPLE_BYTES: usize = 1 << 20;

pub(in crate::builtin) struct XlsxFramer {
    options: ReadOptions,
    rows: LineCutter,
    sheet: Option<Arc<SheetDecoder>>,
    totals: TotalsCheck,
    warn: Warn,
}

struct SheetDecoder {
    columns: Vec<Column>,
    /// Whether each has a name in the header. The others count only in rows that have something there.
    are_named: Vec<bool>,
}

impl XlsxFramer {
    pub fn new(options: ReadOptions, warn: Warn) -> Self {
        Self { options, rows: LineCutter::default(), sheet: None, totals: TotalsCheck::default(), warn }
    }

    fn cut_header(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let rows = sample(unread, self.options.skip_rows.unwrap_or(0));
        let Some((at, confidence)) = header::choose(&header_candidates(&rows), &self.options, at_end) else {
            return Ok(None);
        };
        let header = &rows[at];
        let number = header.line_ends + 1;
        match confidence {
            Confidence::Perhaps => {
                let above = number - 1;
                return Err(DecodeError::new(format_args!(
                    "row {number} and those below have more cells than the first; if it is the header, set `skip_rows: {above}`, and otherwise `skip_rows: 0`"
                )));
            }
            Confidence::Yes if at > 0 => (self.warn)(&title_warning(number)),
            _ => {}
        }
        let names = trimmed_texts(&header.cells);
        let strings =
            |row: &SampleRow| row.cells.iter().map(|cell| cell.as_str().unwrap_or_default().into()).collect();
        let body: Vec<_> = rows[at + 1..].iter().map(strings).collect();
        let columns = Column::all(&self.options, &distinct_names(&names), &body, false)?;
        let are_named = names.iter().map(|name| !name.is_empty()).collect();
        self.sheet = Some(Arc::new(SheetDecoder { columns, are_named }));
        Ok(Some(Frame::skip(header.end, header.line_ends)))
    }
}

/// A whole row that is not blank.
struct SampleRow {
    cells: Vec<Value>,
    /// The offset of its line end.
    end: usize,
    /// The line ends before its own.
    line_ends: u64,
}

fn sample(text: &[u8], skip_rows: usize) -> Vec<SampleRow> {
    let mut rows = Vec::new();
    let mut start = 0;
    for (index, line) in text.split(|&byte| byte == b'\n').enumerate() {
        let end = start + line.len();
        start = end + 1;
        if index >= skip_rows
            && let Some(cells) = parse_row(line)
            && !is_blank(&cells)
        {
            rows.push(SampleRow { cells: cells.items().to_vec(), end, line_ends: index as u64 });
        }
    }
    rows
}

/// The first rows, all of one width, without the empty columns on their left.
fn header_candidates(rows: &[SampleRow]) -> Vec<Row> {
    let first_filled = |row: &SampleRow| row.cells.iter().position(|cell| !matches!(cell, Value::Null));
    let margin = rows.iter().filter_map(first_filled).min().unwrap_or(0);
    let rows = &rows[..rows.len().min(MAX_ROWS)];
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let mut candidates = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        let mut cells = trimmed_texts(&row.cells[margin..]);
        cells.resize(width - margin, String::new());
        let after_gap = at > 0 && row.line_ends > rows[at - 1].line_ends + 1;
        candidates.push(Row { cells, after_gap, ..Row::default() });
    }
    candidates
}

fn trimmed_texts(cells: &[Value]) -> Vec<String> {
    let text = |cell: &Value| match cell {
        Value::Null => String::new(),
        cell => cell.to_text().trim().into(),
    };
    cells.iter().map(text).collect()
}

fn parse_row(line: &[u8]) -> Option<Value> {
    str::from_utf8(line).ok()?.parse().ok()
}

fn is_blank_line(line: &[u8]) -> bool {
    // Most rows show that they have cells without being parsed.
    line.iter().all(|byte| b"[]nul,\" ".contains(byte))
        && parse_row(line).is_none_or(|cells| is_blank(&cells))
}

fn is_blank(cells: &Value) -> bool {
    cells
        .items()
        .iter()
        .all(|cell| matches!(cell, Value::Null) || cell.as_str().is_some_and(|text| text.trim().is_empty()))
}

impl Framer for XlsxFramer {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        if self.sheet.is_none() {
            return if at_end || unread.trim_ascii_start().len() > SAMPLE_BYTES {
                self.cut_header(unread, at_end)
            } else {
                Ok(None)
            };
        }
        let Some(frame) = self.rows.cut(unread, at_end) else { return Ok(None) };
        let frame = frame.skip_if(unread, is_blank_line);
        self.totals.see(&frame, unread, &self.warn);
        Ok(Some(frame))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        self.sheet.clone().expect("rows are only cut below a header")
    }
}

impl Decoder for SheetDecoder {
    fn decode(&self, record: &str, context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        let row = context.json.read(record, &Projection::all()).map_err(DecodeError::new)?;
        let mut fields = Object::with_capacity(self.columns.len());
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
