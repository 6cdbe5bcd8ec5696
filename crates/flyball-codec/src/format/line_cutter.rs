//! Cuts text into lines, or into the rows of a table.

use memchr::{memchr, memchr2, memchr3};

use super::Frame;
use crate::position::count_line_ends;

/// A quote that is open for longer is taken to be an error, if there is a line end to go on from.
const MAX_QUOTED_BYTES: usize = 16 << 20;

/// Cuts text at LF, CRLF or CR. It never looks at a byte twice while it waits for more.
#[derive(Default)]
pub(crate) struct LineCutter {
    /// With a delimiter, a line end inside a quoted cell does not count.
    delimiter: Option<u8>,
    scanned: usize,
    /// Where the quoted cell that is open began.
    quote: Option<usize>,
    has_quotes: bool,
    /// The last row ended in CR and the byte after it had not arrived.
    after_cr: bool,
}

impl LineCutter {
    pub fn of_table(delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..Self::default() }
    }

    #[inline]
    pub fn cut(&mut self, unread: &[u8], at_end: bool) -> Option<Frame> {
        let first = *unread.first()?;
        let after_cr = std::mem::take(&mut self.after_cr);
        if after_cr && first == b'\n' {
            return Some(Frame::skip(1, 0));
        }
        let end = self.end_of_row(unread, at_end)?;
        let length = match unread[end..] {
            [] => end,
            [b'\r', b'\n', ..] => end + 2,
            _ => end + 1,
        };
        let inner = if self.has_quotes { count_line_ends(&unread[..end]) } else { 0 };
        *self = Self { delimiter: self.delimiter, after_cr: unread[end..] == *b"\r", ..Self::default() };
        Some(Frame { record: Some(end), length, line_ends: 1 + inner })
    }

    #[inline]
    fn end_of_row(&mut self, unread: &[u8], at_end: bool) -> Option<usize> {
        loop {
            if let (Some(quote), Some(delimiter)) = (self.quote, self.delimiter) {
                let scanned_before = self.scanned;
                let Some(closed_well) = self.leave_quotes(unread, at_end, delimiter) else {
                    return end_of_overlong_cell(unread, quote, scanned_before);
                };
                // One missing quote should cost one row, not all rows up to the next quote.
                if !closed_well && let Some(end) = memchr2(b'\n', b'\r', &unread[quote..self.scanned]) {
                    return Some(quote + end);
                }
            }
            let rest = &unread[self.scanned..];
            let found = if self.delimiter.is_some() {
                memchr3(b'\n', b'\r', b'"', rest)
            } else {
                memchr2(b'\n', b'\r', rest)
            };
            let Some(at) = found.map(|found| self.scanned + found) else {
                self.scanned = unread.len();
                return at_end.then_some(unread.len());
            };
            if unread[at] != b'"' {
                return Some(at);
            }
            let before = unread[..at].iter().rfind(|&&byte| byte != b' ' || self.delimiter == Some(b' '));
            if before.is_none_or(|&byte| Some(byte) == self.delimiter) {
                self.quote = Some(at);
                self.has_quotes = true;
            }
            self.scanned = at + 1;
        }
    }

    /// Moves past the closing quote, and says whether there is one and the cell ends with it.
    fn leave_quotes(&mut self, unread: &[u8], at_end: bool, delimiter: u8) -> Option<bool> {
        let closed_well = loop {
            let Some(at) = memchr(b'"', &unread[self.scanned..]).map(|found| self.scanned + found) else {
                self.scanned = unread.len();
                break at_end.then_some(false)?;
            };
            if unread.get(at + 1) == Some(&b'"') {
                self.scanned = at + 2;
                continue;
            }
            let next = unread[at + 1..].iter().find(|&&byte| byte != b' ' || delimiter == b' ');
            if next.is_none() && !at_end {
                self.scanned = at;
                return None;
            }
            self.scanned = at + 1;
            break next.is_none_or(|&byte| matches!(byte, b'\n' | b'\r') || byte == delimiter);
        };
        self.quote = None;
        Some(closed_well)
    }
}

/// The line end at which to give up on the cell that opens at `quote`, once that has grown too long.
fn end_of_overlong_cell(unread: &[u8], quote: usize, scanned_before: usize) -> Option<usize> {
    if unread.len() - quote <= MAX_QUOTED_BYTES {
        return None;
    }
    let was_searched = scanned_before - quote > MAX_QUOTED_BYTES;
    let from = if was_searched { scanned_before } else { quote };
    Some(from + memchr2(b'\n', b'\r', &unread[from..])?)
}
