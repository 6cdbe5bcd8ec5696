//! Messages as the rows of a sheet. Text is always stored as text, so none becomes a formula.

use flyball_json::{Number, Value};
use parking_lot::Mutex;
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use crate::builtin::table::Header;
use crate::error::EncodeError;
use crate::format::{Printer, Record, Start};
use crate::options::WriteOptions;

const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
const MAX_CHARACTERS: usize = 32_767;
const MAX_DIGITS: usize = 15;

pub(in crate::builtin) struct XlsxPrinter {
    options: WriteOptions,
    book: Mutex<Option<Book>>,
}

struct Book {
    workbook: Workbook,
    header: Header,
    rows: u32,
}

enum Cell<'a> {
    Empty,
    Bool(bool),
    /// With the number of decimals to show.
    Number(f64, usize),
    Text(std::borrow::Cow<'a, str>),
}

impl<'a> Cell<'a> {
    fn of(value: &'a Value) -> Result<Self, EncodeError> {
        let text = value.to_text();
        let digits = || {
            text.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "").trim_matches('0').len()
        };
        Ok(match value {
            Value::Null => Self::Empty,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(Number::Float(float)) if float.is_finite() => Self::Number(*float, 0),
            // A spreadsheet would round a longer one, so that is text.
            Value::Number(number)
                if digits() <= MAX_DIGITS && (number.to_f64().is_normal() || digits() == 0) =>
            {
                let has_zeros = text.ends_with('0') && !text.contains(['e', 'E']);
                let decimals = match text.split_once('.') {
                    Some((_, fraction)) if has_zeros => fraction.len().min(30),
                    _ => 0,
                };
                Self::Number(number.to_f64(), decimals)
            }
            _ if text.chars().nth(MAX_CHARACTERS).is_some() => {
                return Err(EncodeError::record(format_args!(
                    "a cell of a workbook can have at most {MAX_CHARACTERS} characters; shorten the text"
                )));
            }
            _ => Self::Text(text),
        })
    }
}

impl XlsxPrinter {
    pub fn new(options: WriteOptions) -> Self {
        Self { options, book: Mutex::default() }
    }

    fn workbook(&self, header: &Header) -> Result<Workbook, XlsxError> {
        let mut workbook = Workbook::new();
        // The rows of one of many stay in memory, since each workbook would otherwise hold a file open.
        let sheet = if self.options.is_one_of_many {
            workbook.add_worksheet()
        } else {
            workbook.add_worksheet_with_constant_memory()?
        };
        if let Some(name) = &self.options.sheet {
            sheet.set_name(name)?;
        }
        for (column, name) in (0..).zip(&header.names) {
            sheet.write_string_with_format(0, column, name.as_str(), &Format::new().set_bold())?;
            sheet
                .set_column_width(column, name.chars().count().clamp(12, 40) as f64 + 2.0)?
                .set_freeze_panes(1, 0)?;
        }
        Ok(workbook)
    }
}

impl Book {
    fn add(&mut self, cells: Vec<Cell<'_>>) -> Result<(), XlsxError> {
        let row = self.rows;
        let sheet = self.workbook.worksheet_from_index(0)?;
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Empty => continue,
                Cell::Bool(flag) => sheet.write_boolean(row, column, flag),
                Cell::Number(number, 0) => sheet.write_number(row, column, number),
                Cell::Number(number, decimals) => sheet.write_number_with_format(
                    row,
                    column,
                    number,
                    &Format::new().set_num_format(format!("0.{}", "0".repeat(decimals))),
                ),
                Cell::Text(text) => sheet.write_string(row, column, &*text),
            }?;
        }
        self.rows += 1;
        Ok(())
    }
}

impl Printer for XlsxPrinter {
    fn opening(&self, start: Start<'_>) -> Result<Vec<u8>, EncodeError> {
        if !start.existing.is_empty() {
            return Err(EncodeError::output(
                "this run adds to its files, and a workbook cannot be added to; use `csv`",
            ));
        }
        let header = Header::new(&self.options, start.first)?;
        let workbook = self.workbook(&header).map_err(EncodeError::record)?;
        *self.book.lock() = Some(Book { workbook, rows: u32::from(!header.names.is_empty()), header });
        Ok(Vec::new())
    }

    fn print(&self, record: Record<'_>, _out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let mut cells = Vec::new();
        let mut book = self.book.lock();
        let book = book.as_mut().ok_or_else(|| EncodeError::record("the header is not known yet"))?;
        book.header.each_cell(record.value, |_, value| Cell::of(value).map(|cell| cells.push(cell)))?;
        if book.rows == MAX_ROWS || cells.len() > MAX_COLUMNS {
            return Err(EncodeError::record(format_args!(
                "a sheet can have at most {MAX_ROWS} rows and {MAX_COLUMNS} columns; use `csv`, or several files"
            )));
        }
        book.add(cells).map_err(EncodeError::record)
    }

    fn closing(&self) -> Result<Vec<u8>, EncodeError> {
        let Some(mut book) = self.book.lock().take() else { return Ok(Vec::new()) };
        book.workbook.save_to_buffer().map_err(EncodeError::output)
    }

    fn is_stateless(&self) -> bool {
        false
    }
}
