use std::sync::OnceLock;

use flyball_engine::{JobError, Message, MessageError, Origin, WriteError};
use flyball_json::{Style, Value};

use super::heading;
use crate::formats::table::Header;
use crate::formats::{Printer, Start, TableInput, TableOutput, unwritable};

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

pub(in crate::formats) struct Printing {
    settings: TableOutput,
    usual_delimiter: u8,
    layout: OnceLock<Layout>,
}

struct Layout {
    header: Header,
    delimiter: u8,
    line_end: &'static [u8],
    for_spreadsheet: bool,
}

impl Printing {
    pub fn new(settings: TableOutput, usual_delimiter: u8) -> Self {
        Self { settings, usual_delimiter, layout: OnceLock::new() }
    }

    fn new_layout(&self, first: Option<&Value>) -> Result<Layout, MessageError> {
        let TableOutput { delimiter, for_spreadsheet, .. } = self.settings;
        let delimiter = delimiter.map_or(self.usual_delimiter, |delimiter| delimiter.0);
        Ok(Layout {
            header: Header::new(&self.settings, first)?,
            delimiter,
            line_end: if for_spreadsheet { b"\r\n" } else { b"\n" },
            for_spreadsheet,
        })
    }

    fn existing_layout(&self, existing: &[u8]) -> Result<Option<Layout>, String> {
        let existing = existing.strip_prefix(BYTE_ORDER_MARK).unwrap_or(existing);
        let settings = TableInput { delimiter: self.settings.delimiter, ..TableInput::default() };
        let Some(mut heading) = heading::find(existing, true, &settings, self.usual_delimiter)? else {
            return Ok(None);
        };
        heading.names.truncate(heading.required);
        let sorted = |names: &[String]| names.iter().cloned().collect::<std::collections::BTreeSet<_>>();
        if self.settings.columns.as_ref().is_some_and(|columns| sorted(columns) != sorted(&heading.names)) {
            return Err(format!("its columns are `{}`; make `columns` the same", heading.names.join("`, `")));
        }
        Ok(Some(Layout {
            header: Header {
                names: heading.names.into_iter().map(Into::into).collect(),
                may_drop_fields: self.settings.columns.is_some(),
            },
            delimiter: heading.dialect.delimiter,
            line_end: if existing[heading.length..].starts_with(b"\r\n") { b"\r\n" } else { b"\n" },
            for_spreadsheet: self.settings.for_spreadsheet,
        }))
    }
}

impl Printer for Printing {
    fn opening(&self, Start { existing, first, .. }: Start<'_>) -> Result<Vec<u8>, WriteError> {
        let mut out = Vec::new();
        if let Some(layout) = self.existing_layout(existing).map_err(JobError::Fatal)? {
            self.layout.get_or_init(|| layout);
            return Ok(out);
        }
        let layout = self.new_layout(first)?;
        if layout.for_spreadsheet && existing.is_empty() {
            out.extend_from_slice(BYTE_ORDER_MARK);
        }
        layout.header.row().map_or(Ok(()), |names| layout.row(&names, &mut out))?;
        self.layout.get_or_init(|| layout);
        Ok(out)
    }

    fn print(&self, message: &Message, _origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), MessageError> {
        let layout = self.layout.get().ok_or_else(|| unwritable("the header is not known yet"))?;
        layout.row(message.value(), out)
    }
}

impl Layout {
    fn row(&self, row: &Value, out: &mut Vec<u8>) -> Result<(), MessageError> {
        let start = out.len();
        self.header.each_cell(row, |position, cell| {
            if position > 0 {
                out.push(self.delimiter);
            }
            self.cell(cell, out)
        })?;
        // Readers skip a blank row, but not one that starts with a quoted cell.
        if out[start..].iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace()) {
            let first = out[start..].iter().take_while(|&&byte| byte != self.delimiter).count();
            out.insert(start + first, b'"');
            out.insert(start, b'"');
        }
        out.extend_from_slice(self.line_end);
        Ok(())
    }

    #[inline]
    fn cell(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), MessageError> {
        let start = out.len();
        match value {
            Value::Null => {}
            Value::String(text) => {
                out.extend((self.for_spreadsheet && could_be_formula(text)).then_some(b'\''));
                out.extend_from_slice(text.as_bytes());
            }
            other => flyball_json::write(other, Style::AsRead, out).map_err(unwritable)?,
        }
        if out[start..].iter().any(|&byte| byte == self.delimiter || matches!(byte, b'"' | b'\n' | b'\r')) {
            let bare = out.split_off(start);
            out.push(b'"');
            for byte in bare {
                out.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
            }
            out.push(b'"');
        }
        Ok(())
    }
}

fn could_be_formula(text: &str) -> bool {
    let is_number =
        text.starts_with('-') && text[1..].bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','));
    !is_number && (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']))
}
