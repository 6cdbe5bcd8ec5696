//! A sheet's rows as objects.

use std::sync::Arc;

use flyball_json::{Object, Projection, Value};
use memchr::memmem;

use super::cell::{self, MERGED_MARK};
use crate::builtin::table::header::{self, Confidence, MAX_ROWS, Row};
use crate::builtin::table::{Column, Doubt, Doubts, RepeatCheck, TotalsCheck, names};
use crate::error::DecodeError;
use crate::format::{DecodeContext, Decoder, Frame, Framer, LineCutter, Warn};
use crate::options::{ColumnType, ReadOptions};

/// The header, and how numbers and dates are spelled, are found in this much.
const SAMPLE_BYTES: usize = 1 << 20;

pub(in crate::builtin) struct XlsxFramer {
    options: ReadOptions,
    rows: LineCutter,
    sheet: Option<Arc<SheetDecoder>>,
    repeats: RepeatCheck,
    /// The row that the unread text starts on.
    line: u64,
    merged_mark: memmem::Finder<'static>,
    totals: TotalsCheck,
    doubts: Doubts,
    warn: Warn,
}

struct SheetDecoder {
    columns: Vec<Column>,
    /// Whether each has a name in the header. The others count only in rows that have something there.
    are_named: Vec<bool>,
    has_header: bool,
}

impl XlsxFramer {
    pub fn new(options: ReadOptions, warn: Warn) -> Self {
        Self {
            options,
            rows: LineCutter::default(),
            sheet: None,
            repeats: RepeatCheck::default(),
            line: 1,
            merged_mark: memmem::Finder::new(MERGED_MARK),
            doubts: Doubts::new(warn.clone()),
            totals: TotalsCheck::default(),
            warn,
        }
    }

    fn cut_header(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let rows = sample(unread, self.options.skip_rows.unwrap_or(0));
        if !self.options.has_header() {
            return self.start_without_header(&rows);
        }
        let (margin, candidates) = header_candidates(&rows, self.options.header_rows > Some(1));
        let Some((range, confidence)) = header::choose(&candidates, &self.options, at_end) else {
            return Ok(None);
        };
        let header = &rows[range.end - 1];
        let number = header.line_ends + 1;
        if confidence == Confidence::Perhaps {
            let above = number - 1;
            return Err(DecodeError::new(format_args!(
                "row {number} and those below have more cells than the first; if it is the header, set `skip_rows: {above}`, and otherwise `skip_rows: 0`"
            )));
        }
        let mut names = vec![String::new(); margin];
        if self.options.header_rows == Some(1) {
            names = trimmed_texts(&header.cells, true);
        } else {
            names.extend(names::joined(&candidates[range.clone()]));
        }
        self.start_body(&names, &rows[range.end..])?;
        for warning in header::warnings(&candidates, range, confidence, &self.options) {
            (self.warn)(&warning);
        }
        self.repeats = RepeatCheck::new(&unread[header.start..header.end], split);
        if self.options.header_rows.is_none() && header.cells.iter().any(cell::is_merged) {
            self.doubts.warn(Doubt::MergedCells, || format!(
                "took only row {number} as the header, although it has merged cells; set `header_rows` to the number of its rows"
            ));
        }
        self.line = number;
        Ok(Some(Frame::skip(header.end, header.line_ends)))
    }

    fn start_without_header(&mut self, rows: &[SampleRow]) -> Result<Option<Frame>, DecodeError> {
        let Some(first) = rows.first() else { return Ok(None) };
        let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        // Names in `columns` start where the table does, and positions at column A.
        let margin = match self.options.columns.len() {
            0 => 0,
            declared => margin(rows).min(width.saturating_sub(declared)),
        };
        let mut names = vec![String::new(); margin];
        names.extend(names::by_position(&self.options, width - margin));
        self.start_body(&names, rows)?;
        self.line = first.line_ends + 1;
        Ok(Some(Frame::skip(first.start, first.line_ends)))
    }

    fn start_body(&mut self, names: &[String], rows: &[SampleRow]) -> Result<(), DecodeError> {
        let strings =
            |row: &SampleRow| row.cells.iter().map(|cell| cell.as_str().unwrap_or_default().into()).collect();
        let body: Vec<_> = rows.iter().map(strings).collect();
        // Nothing says where a workbook was made, and its real numbers have no mark.
        let with_commas = [ColumnType::Decimal];
        let columns = Column::all(&self.options, &names::distinct(names), &body, &with_commas, &self.doubts)?;
        let are_named = names.iter().map(|name| !name.is_empty()).collect();
        self.sheet =
            Some(Arc::new(SheetDecoder { columns, are_named, has_header: self.options.has_header() }));
        Ok(())
    }

    fn check_row(&self, row: &[u8]) {
        let line = self.line;
        self.repeats.see(row, line, &self.doubts, split);
        if self.options.header_rows.is_none() && self.merged_mark.find(row).is_some() {
            let advice = if self.options.has_header() {
                "; set `header_rows` to the number of rows of the header if that is meant"
            } else {
                ""
            };
            self.doubts.warn(Doubt::MergedCells, || {
                format!("row {line} has merged cells, and each of them is read as their value{advice}")
            });
        }
    }
}

/// A whole row that is not blank.
struct SampleRow {
    cells: Vec<Value>,
    start: usize,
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
        if index >= skip_rows
            && let Some(cells) = parse_row(line)
            && !is_blank(&cells)
        {
            rows.push(SampleRow { cells: cells.items().to_vec(), start, end, line_ends: index as u64 });
        }
        start = end + 1;
    }
    rows
}

/// The number of empty columns on the left.
fn margin(rows: &[SampleRow]) -> usize {
    let first_filled = |row: &SampleRow| row.cells.iter().position(|cell| !matches!(cell, Value::Null));
    rows.iter().filter_map(first_filled).min().unwrap_or(0)
}

/// The margin, and the first rows without it, all of one width.
fn header_candidates(rows: &[SampleRow], fills_merges: bool) -> (usize, Vec<Row>) {
    let margin = margin(rows);
    let rows = &rows[..rows.len().min(MAX_ROWS)];
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let mut candidates = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        let mut cells = trimmed_texts(&row.cells[margin..], fills_merges);
        cells.resize(width - margin, String::new());
        let after_gap = at > 0 && row.line_ends > rows[at - 1].line_ends + 1;
        candidates.push(Row {
            cells,
            after_gap,
            line_ends: row.line_ends,
            has_merges: true,
            ..Row::default()
        });
    }
    (margin, candidates)
}

fn trimmed_texts(cells: &[Value], fills_merges: bool) -> Vec<String> {
    let text = |cell: &Value| match cell {
        Value::Null => String::new(),
        cell if cell::is_merged(cell) && !fills_merges => String::new(),
        cell => cell::content(cell, false).to_text().trim().into(),
    };
    cells.iter().map(text).collect()
}

fn parse_row(line: &[u8]) -> Option<Value> {
    str::from_utf8(line).ok()?.parse().ok()
}

fn split(line: &[u8]) -> Vec<String> {
    parse_row(line).map(|cells| trimmed_texts(cells.items(), false)).unwrap_or_default()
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
        if let Some(length) = frame.record {
            self.check_row(&unread[..length]);
        }
        self.totals.see(&frame, unread, self.line, &self.warn);
        self.line += frame.line_ends;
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
            match (self.columns.get(position), row.items().get(position).unwrap_or(&Value::Null)) {
                (_, Value::Null) if self.are_named.get(position) != Some(&true) => {}
                (Some(column), cell) => {
                    let wants_number =
                        !matches!(column.kind, None | Some(ColumnType::String | ColumnType::Date));
                    let value = column.native(cell::content(cell, wants_number).clone())?;
                    fields.push_distinct(column.name.clone(), value);
                }
                (None, cell) => {
                    let prefix = if self.has_header { "column_" } else { "" };
                    fields.insert(
                        format!("{prefix}{}", position + 1).into(),
                        cell::content(cell, false).clone(),
                    );
                }
            }
        }
        Ok(fields.into())
    }
}
