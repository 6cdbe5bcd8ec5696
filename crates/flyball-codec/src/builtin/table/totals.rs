//! A row of totals in a table. It is not left out, because "Total" can be a name too.

use crate::format::{Frame, Warn};

const LABELS: [&str; 12] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sub-total",
    "sub total",
    "sum",
    "summe",
    "zwischensumme",
    "gesamt",
    "totaal",
    "totale",
];
const BETWEEN_CELLS: &[u8] = b",;|\t\r\n\"[]";

/// Warns once.
#[derive(Default)]
pub(in crate::builtin) struct TotalsCheck {
    has_rows: bool,
    has_warned: bool,
}

impl TotalsCheck {
    /// Looks at the row that has been cut from `unread`.
    #[inline]
    pub fn see(&mut self, frame: &Frame, unread: &[u8], line: u64, warn: &Warn) {
        let Some(length) = frame.record else { return };
        if !self.has_warned && may_have_label(&unread[..length]) {
            self.check(&unread[..length], &unread[frame.length..], line, warn);
        }
        self.has_rows = true;
    }

    #[cold]
    fn check(&mut self, row: &[u8], rest: &[u8], line: u64, warn: &Warn) {
        let Some(label) = label(row) else { return };
        let place = if rest.iter().all(|byte| BETWEEN_CELLS.contains(byte)) {
            "the last row".to_string()
        } else if self.has_rows {
            format!("line {line}")
        } else {
            return;
        };
        self.has_warned = true;
        warn(&format!(
            "{place} starts with `{label}`, and is read like the others; if it holds totals, drop it with a `filter`"
        ));
    }
}

/// Rules out nearly all rows by their first three letters, which are those of [`LABELS`] or of a workbook's `null`.
#[inline]
fn may_have_label(mut row: &[u8]) -> bool {
    while let [b',' | b';' | b'|' | b'\t' | b' ' | b'"' | b'[', rest @ ..] = row {
        row = rest;
    }
    let Some(start) = row.first_chunk::<3>() else { return false };
    matches!(&start.map(|byte| byte | 0x20), b"tot" | b"gra" | b"sub" | b"sum" | b"zwi" | b"ges" | b"nul")
}

fn label(row: &[u8]) -> Option<&str> {
    let cells = row.split(|byte| BETWEEN_CELLS.contains(byte)).filter_map(|cell| str::from_utf8(cell).ok());
    let first = cells.map(str::trim).find(|cell| !matches!(*cell, "" | "null"))?;
    is_total_label(first).then_some(first)
}

/// Whether a cell says that its row holds totals.
pub fn is_total_label(cell: &str) -> bool {
    LABELS.iter().any(|label| cell.trim().trim_end_matches(':').eq_ignore_ascii_case(label))
}
