//! Tables of delimited text.
//!
//! The `csv` crate reads any bytes as some table, so one missing quote silently merges rows. Here it is an
//! error in one row.

mod cells;
mod checks;
mod heading;
mod print;
mod read;
mod rows;
mod sample;

use std::sync::Arc;

use crate::format::{Capabilities, Format, Framer, Printer, Warn};
use crate::options::{ReadOptions, WriteOptions};
use print::CsvPrinter;
use read::CsvFramer;

const SETTINGS: &[&str] = &[
    "columns",
    "skip_rows",
    "decimal_mark",
    "date_order",
    "for_spreadsheet",
    "delimiter",
    "header",
    "header_rows",
    "nulls",
    "short_rows",
    "earliest_year",
    "quote",
    "escape",
    "comment",
];

/// The format `csv`: a table with a header. It is written with commas, and read with whichever delimiter fits.
pub struct Csv;

/// The same with tabs.
pub(super) struct Tsv;

impl Format for Csv {
    fn name(&self) -> &str {
        "csv"
    }

    fn extensions(&self) -> &[&str] {
        &["csv"]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { settings: SETTINGS, ..Capabilities::default() }
    }

    fn framer(&self, options: &ReadOptions, warn: Warn) -> Box<dyn Framer> {
        Box::new(CsvFramer::new(options.clone(), b',', warn))
    }

    fn printer(&self, options: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(CsvPrinter::new(options.clone(), b','))
    }
}

impl Format for Tsv {
    fn name(&self) -> &str {
        "tsv"
    }

    fn extensions(&self) -> &[&str] {
        &["tsv", "tab"]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { settings: SETTINGS, ..Capabilities::default() }
    }

    fn framer(&self, options: &ReadOptions, warn: Warn) -> Box<dyn Framer> {
        Box::new(CsvFramer::new(options.clone(), b'\t', warn))
    }

    fn printer(&self, options: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(CsvPrinter::new(options.clone(), b'\t'))
    }
}
