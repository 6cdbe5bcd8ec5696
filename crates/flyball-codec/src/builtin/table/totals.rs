//! A row of totals below a table. It is not left out, because "Total" can be a name too.

use crate::format::{Frame, Warn};

const LABELS: [&str; 8] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"];
const BETWEEN_CELLS: &[u8] = b",;|\t\r\n\"[]";

/// Warns once.
#[derive(Default)]
pub(in crate::builtin) struct TotalsCheck {
    has_warned: bool,
}

impl TotalsCheck {
    /// Looks at the row that has been cut from `unread`, if no other follows it.
    #[inline]
    pub fn see(&mut self, frame: &Frame, unread: &[u8], warn: &Warn) {
        let is_last = unread[frame.length..].iter().all(|byte| BETWEEN_CELLS.contains(byte));
        let row = frame.record.filter(|_| is_last && !self.has_warned);
        if let Some(label) = row.and_then(|length| label(&unread[..length])) {
            self.has_warned = true;
            warn(&format!(
                "the last row starts with `{label}`, and is read like the others; if it holds totals, drop it with a `filter`"
            ));
        }
    }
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
