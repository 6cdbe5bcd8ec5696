//! The settings of formats. A format uses those that its capabilities name, and ignores the others.

mod columns;
mod date_order;
mod decimal_mark;
mod delimiter;
mod encoding;
mod namespaces;

use std::sync::Arc;

use crate::error::SettingError;
pub use columns::{ColumnType, ColumnTypes};
pub use date_order::DateOrder;
pub use decimal_mark::DecimalMark;
pub use delimiter::Delimiter;
pub use encoding::EncodingLabel;
pub use namespaces::Namespaces;
pub(crate) use namespaces::is_xml_name;

/// The default of [`ReadOptions::max_record_bytes`].
pub const DEFAULT_MAX_RECORD_BYTES: usize = 256 << 20;

/// How to read. What is not set is worked out from the input.
#[derive(Clone)]
pub struct ReadOptions {
    /// The encoding of the text. A byte order mark overrides it.
    pub encoding: Option<EncodingLabel>,
    /// The size of the largest record in a stream, or of a workbook.
    pub max_record_bytes: usize,
    /// For tables, the character between cells.
    pub delimiter: Option<Delimiter>,
    /// For tables, the number of rows above the header.
    pub skip_rows: Option<usize>,
    /// For tables, the columns that have a type.
    pub columns: ColumnTypes,
    /// For typed columns, how numbers are spelled.
    pub decimal_mark: Option<DecimalMark>,
    /// For typed columns, how dates are spelled.
    pub date_order: Option<DateOrder>,
    /// For workbooks, the sheet's name, or its number from 1.
    pub sheet: Option<String>,
    /// For XML, the local name of the elements that are records. Without it, the document is one.
    pub record: Option<String>,
    /// For XML, the elements that are a list even if there is only one.
    pub lists: Arc<[String]>,
    /// For XML, what becomes of prefixes.
    pub namespaces: Namespaces,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            encoding: None,
            max_record_bytes: DEFAULT_MAX_RECORD_BYTES,
            delimiter: None,
            skip_rows: None,
            columns: ColumnTypes::default(),
            decimal_mark: None,
            date_order: None,
            sheet: None,
            record: None,
            lists: Arc::default(),
            namespaces: Namespaces::default(),
        }
    }
}

/// How to write.
#[derive(Clone, Default)]
pub struct WriteOptions {
    /// For tables, the fields to write. Default: those of the first record.
    pub columns: Option<Vec<String>>,
    /// For tables, the character between cells.
    pub delimiter: Option<Delimiter>,
    /// For tables, adds a byte order mark, ends rows with CRLF, and defuses formulas.
    pub for_spreadsheet: bool,
    /// For workbooks, the sheet's name.
    pub sheet: Option<String>,
    /// For XML, the element around all records.
    pub root: Option<String>,
    /// For XML, the element whose content each record is.
    pub record: Option<String>,
    /// For XML, the prefixes that the root binds.
    pub namespaces: Namespaces,
    /// Whether many outputs are open at once, so that a printer should hold no temporary file open.
    pub is_one_of_many: bool,
}

impl WriteOptions {
    /// Refuses names that a sheet or an element cannot have.
    pub fn check(&self) -> Result<(), SettingError> {
        #[cfg(feature = "xlsx")]
        if let Some(Err(error)) = self.sheet.as_deref().map(rust_xlsxwriter::utility::check_sheet_name) {
            return Err(SettingError { key: "sheet", message: error.to_string() });
        }
        for (key, name) in [("root", &self.root), ("record", &self.record)] {
            if let Some(name) = name
                && !is_xml_name(name)
            {
                let message = format!("`{name}` cannot be a name in XML; use letters, digits, `-` and `_`");
                return Err(SettingError { key, message });
            }
        }
        Ok(())
    }
}
