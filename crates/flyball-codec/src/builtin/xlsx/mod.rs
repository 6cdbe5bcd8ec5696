//! Workbooks. A sheet is first turned into text, with a JSON list of cells for each row, so that it has lines like any file.

mod cell;
mod code;
mod print;
mod read;
mod sheet;
mod survey;
mod text;

use std::io;
use std::sync::Arc;

use crate::format::{ByteStream, Capabilities, Format, Framer, Printer, TextStream, Warn};
use crate::options::{ReadOptions, WriteOptions};

pub(super) struct Xlsx;

impl Format for Xlsx {
    fn name(&self) -> &str {
        "xlsx"
    }

    fn extensions(&self) -> &[&str] {
        &["xlsx", "xlsm"]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            settings: &[
                "columns",
                "skip_rows",
                "decimal_mark",
                "date_order",
                "for_spreadsheet",
                "sheet",
                "header",
                "header_rows",
                "nulls",
                "short_rows",
                "earliest_year",
            ],
            binary: Some("a workbook is not text; use `read_file` or `write_file`"),
            cannot_append: Some("a document or a workbook cannot be appended to; use `jsonl` or `csv`"),
            needs_end: Some(
                "a workbook is written at the end of a run, so it needs a flow that ends and a `path` that ends in `.xlsx`; or use `csv`",
            ),
        }
    }

    fn open_text(&self, bytes: ByteStream, options: &ReadOptions, warn: &Warn) -> io::Result<TextStream> {
        let rows = sheet::rows_of(bytes, options.clone(), warn.clone())?;
        Ok(TextStream { text: Box::new(rows), transcoded_from: None })
    }

    fn framer(&self, options: &ReadOptions, warn: Warn) -> Box<dyn Framer> {
        Box::new(read::XlsxFramer::new(options.clone(), warn))
    }

    fn printer(&self, options: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(print::XlsxPrinter::new(options.clone()))
    }
}
