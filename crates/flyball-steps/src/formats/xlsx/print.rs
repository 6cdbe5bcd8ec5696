//! Messages as the rows of a sheet. Text is always stored as text, so none becomes a formula.

use flyball_engine::{JobError, Message, MessageError, Origin, WriteError};
use flyball_json::{Number, Value};
use parking_lot::Mutex;
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use crate::formats::table::Header;
use crate::formats::{Printer, Start, TableOutput, unwritable};

const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
const MAX_CHARACTERS: usize = 32_767;
const MAX_DIGITS: usize = 15;

pub(in crate::formats) struct Printing {
    settings: TableOutput,
    /// Its rows then stay in memory, since each workbook would otherwise hold a file open.
    is_one_of_many: bool,
    book: Mutex<Option<Book>>,
}

struct Book {
    workbook: Workbook,
    header: Header,
    rows: u32,
}

enum Cell<'a> {
    Empty,
    Truth(bool),
    /// With the number of decimals to show.
    Number(f64, usize),
    Text(std::borrow::Cow<'a, str>),
}

impl<'a> Cell<'a> {
    fn of(value: &'a Value) -> Result<Self, MessageError> {
        let text = value.to_text();
        let digits = || {
            text.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "").trim_matches('0').len()
        };
        Ok(match value {
            Value::Null => Self::Empty,
            Value::Bool(truth) => Self::Truth(*truth),
            Value::Number(Number::Float(float)) if float.is_finite() => Self::Number(*float, 0),
            // A spreadsheet would round a longer one, so that is text.
            Value::Number(number)
                if digits() <= MAX_DIGITS && (number.to_f64().is_normal() || digits() == 0) =>
            {
                let has_zeros = text.ends_with('0') && !text.contains(['e', 'E']);
                Self::Number(
                    number.to_f64(),
                    text.split_once('.')
                        .filter(|_| has_zeros)
                        .map_or(0, |(_, fraction)| fraction.len().min(30)),
                )
            }
            _ if text.chars().nth(MAX_CHARACTERS).is_some() => {
                return Err(unwritable(format_args!(
                    "a cell of a workbook can have at most {MAX_CHARACTERS} characters; shorten the text"
                )));
            }
            _ => Self::Text(text),
        })
    }
}

impl Printing {
    pub fn new(settings: TableOutput, is_one_of_many: bool) -> Self {
        Self { settings, is_one_of_many, book: Mutex::default() }
    }

    fn workbook(&self, header: &Header) -> Result<Workbook, XlsxError> {
        let mut workbook = Workbook::new();
        let sheet = if self.is_one_of_many {
            workbook.add_worksheet()
        } else {
            workbook.add_worksheet_with_constant_memory()?
        };
        self.settings.sheet.iter().try_for_each(|name| sheet.set_name(name).map(drop))?;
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
        let (row, sheet) = (self.rows, self.workbook.worksheet_from_index(0)?);
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Empty => continue,
                Cell::Truth(truth) => sheet.write_boolean(row, column, truth),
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

impl Printer for Printing {
    fn opening(&self, start: Start<'_>) -> Result<Vec<u8>, WriteError> {
        if !start.existing.is_empty() {
            return Err(JobError::Fatal(
                "this run adds to its files, and a workbook cannot be added to; use `csv`".into(),
            )
            .into());
        }
        let header = Header::new(&self.settings, start.first)?;
        let workbook = self.workbook(&header).map_err(unwritable)?;
        *self.book.lock() = Some(Book { workbook, rows: u32::from(!header.names.is_empty()), header });
        Ok(Vec::new())
    }

    fn print(&self, message: &Message, _origin: &dyn Origin, _out: &mut Vec<u8>) -> Result<(), MessageError> {
        let (mut book, mut cells) = (self.book.lock(), Vec::new());
        let book = book.as_mut().ok_or_else(|| unwritable("the header is not known yet"))?;
        book.header.each_cell(message.value(), |_, value| Cell::of(value).map(|cell| cells.push(cell)))?;
        if book.rows == MAX_ROWS || cells.len() > MAX_COLUMNS {
            return Err(unwritable(format_args!(
                "a sheet can have at most {MAX_ROWS} rows and {MAX_COLUMNS} columns; use `csv`, or several files"
            )));
        }
        book.add(cells).map_err(unwritable)
    }

    fn closing(&self) -> Result<Vec<u8>, String> {
        self.book.lock().take().map_or(Ok(Vec::new()), |mut book| {
            book.workbook.save_to_buffer().map_err(|error| error.to_string())
        })
    }

    fn is_stateless(&self) -> bool {
        false
    }
}
