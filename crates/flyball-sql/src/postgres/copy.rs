//! The text that `COPY` reads.

use super::encode::{escape_from, write_text};
use crate::Error;
use crate::table::{Batch, CopyText, Row};
use crate::values::Cell;

/// Rows can share their strings, so a small batch may make far more text. That is then encoded as it is sent.
const MAX_BYTES: usize = 8 << 20;

/// None if the rows differ in their columns, are too large, or have a value that is refused. Otherwise all values have
/// been checked.
pub(crate) fn copy_text(batch: &Batch) -> Option<CopyText> {
    let columns = batch.columns_of(batch.rows.get(..1)?);
    let mut runs = batch.rows.chunk_by(|left, right| left.shape == right.shape);
    if columns.is_empty() || runs.any(|run| batch.columns_of(&run[..1]) != columns) {
        return None;
    }
    let mut lines = Vec::new();
    for &row in &batch.rows {
        write_line(batch, row, &columns, &mut lines).ok()?;
        if lines.len() > MAX_BYTES {
            return None;
        }
    }
    Some(CopyText { columns, lines: lines.into() })
}

#[inline]
pub(super) fn write_line(batch: &Batch, row: Row, columns: &[usize], out: &mut Vec<u8>) -> Result<(), Error> {
    for &column in columns {
        let start = out.len();
        match &batch.cell(row, column)? {
            Cell::Null => out.extend_from_slice(b"\\N"),
            Cell::Text(text) if !may_need_escapes(text) => out.extend_from_slice(text.as_bytes()),
            cell @ (Cell::Int(_) | Cell::Float(_)) => write_text(cell, out)?,
            cell => {
                write_text(cell, out)?;
                escape_from(start, out, escape);
            }
        }
        out.push(b'\t');
    }
    out.pop();
    out.push(b'\n');
    Ok(())
}

fn escape(byte: u8) -> Option<u8> {
    match byte {
        b'\\' => Some(b'\\'),
        b'\t' => Some(b't'),
        b'\n' => Some(b'n'),
        b'\r' => Some(b'r'),
        _ => None,
    }
}

/// With no early exit, the compiler uses vector instructions.
#[inline]
fn may_need_escapes(text: &str) -> bool {
    text.bytes().fold(false, |found, byte| found | (byte <= b'\r') | (byte == b'\\'))
}
