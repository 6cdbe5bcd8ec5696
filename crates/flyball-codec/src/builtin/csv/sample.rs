//! The first rows of a table, as one delimiter splits them.

use super::cells::Dialect;
use super::rows::RowCutter;
use crate::builtin::table::header::{MAX_ROWS, MAX_TITLE_ROWS, Row};

pub(super) const MAX_BYTES: usize = 1 << 20;

pub(super) fn take(text: &[u8], mut at: usize, at_end: bool, dialect: &Dialect) -> Vec<Row> {
    let mut cutter = RowCutter::new(*dialect);
    let mut rows = Vec::new();
    let mut line_ends = 0;
    let mut after_gap = false;
    while rows.len() < MAX_ROWS
        && (at < MAX_BYTES || rows.len() <= MAX_TITLE_ROWS)
        && let Some(cut) = cutter.cut(&text[at..], at_end)
    {
        let bytes = at..at + cut.record.unwrap_or(0);
        at += cut.length;
        line_ends += cut.line_ends;
        if cut.record.is_none() {
            continue;
        }
        let is_blank = dialect.is_blank(&text[bytes.clone()]);
        if !is_blank {
            let row = String::from_utf8_lossy(&text[bytes.clone()]);
            let cells: Result<_, _> =
                dialect.cells(&row).map(|cell| cell.map(|cell| cell.trim().into())).collect();
            let mut later_pieces = row.split(dialect.delimiter.as_str()).skip(1).peekable();
            let is_spaced = later_pieces.peek().is_some() && later_pieces.all(|piece| piece.starts_with(' '));
            rows.push(Row {
                cells: cells.unwrap_or_default(),
                bytes,
                line_ends: line_ends - 1,
                after_gap,
                is_spaced,
                has_merges: false,
            });
        }
        after_gap = is_blank;
    }
    rows
}
