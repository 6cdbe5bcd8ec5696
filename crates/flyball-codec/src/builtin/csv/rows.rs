//! Cuts delimited text into rows. A line end that is quoted or escaped ends no row.

use memchr::{memchr, memchr2, memchr3};

use super::cells::Dialect;
use crate::format::{Frame, LineCutter};
use crate::position::count_line_ends;

/// A quote that is open for longer is taken to be an error, if there is a line end to go on from.
const MAX_QUOTED_BYTES: usize = 16 << 20;

/// It never looks at a byte twice while it waits for more.
pub(super) struct RowCutter {
    dialect: Dialect,
    lines: LineCutter,
    scan: Scan,
    /// Whether the last row had a quote after a backslash, or one that did not end its cell.
    pub had_odd_quote: bool,
}

/// How far the search for the end of a row has come.
#[derive(Default)]
struct Scan {
    at: usize,
    /// Where the quoted cell that is open began.
    open_quote: Option<usize>,
    /// The end of the last escaped character.
    escaped_until: usize,
    may_have_line_ends: bool,
    has_odd_quote: bool,
}

impl RowCutter {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, lines: LineCutter::default(), scan: Scan::default(), had_odd_quote: false }
    }

    /// A comment is a frame without a record.
    #[inline]
    pub fn cut(&mut self, unread: &[u8], at_end: bool) -> Option<Frame> {
        let first = *unread.first()?;
        if self.lines.starts_with_rest_of_line_end(first) {
            return Some(Frame::skip(1, 0));
        }
        if self.dialect.comment == Some(first) {
            return self.lines.cut(unread, at_end).map(|frame| Frame { record: None, ..frame });
        }
        let end = self.end_of_row(unread, at_end)?;
        let mut frame = self.lines.cut_at(unread, end);
        if self.scan.may_have_line_ends {
            frame.line_ends += count_line_ends(&unread[..end]);
        }
        self.had_odd_quote = self.scan.has_odd_quote;
        self.scan = Scan::default();
        Some(frame)
    }

    #[inline]
    fn end_of_row(&mut self, unread: &[u8], at_end: bool) -> Option<usize> {
        loop {
            if let Some(opened) = self.scan.open_quote {
                let scanned_before = self.scan.at;
                let Some(closed_well) = self.leave_quotes(unread, unread[opened], at_end) else {
                    return end_of_overlong_cell(unread, opened, scanned_before);
                };
                self.scan.has_odd_quote |= !closed_well;
                // One missing quote should cost one row, not all rows up to the next quote.
                if !closed_well && let Some(end) = memchr2(b'\n', b'\r', &unread[opened..self.scan.at]) {
                    return Some(opened + end);
                }
            }
            let rest = &unread[self.scan.at..];
            let quote = self.dialect.quote.unwrap_or(b'\n');
            let found = match self.dialect.escape {
                None => memchr3(b'\n', b'\r', quote, rest),
                Some(escape) => rest.iter().position(|byte| [b'\n', b'\r', quote, escape].contains(byte)),
            };
            let Some(at) = found.map(|found| self.scan.at + found) else {
                self.scan.at = unread.len();
                return at_end.then_some(unread.len());
            };
            match unread[at] {
                b'\n' | b'\r' => return Some(at),
                byte if byte == quote => {
                    if self.is_start_of_cell(&unread[..at]) {
                        self.scan.open_quote = Some(at);
                        self.scan.may_have_line_ends = true;
                    }
                    self.scan.has_odd_quote |= unread[..at].last() == Some(&b'\\');
                    self.scan.at = at + 1;
                }
                _ => self.pass_escape(unread, at, at_end)?,
            }
        }
    }

    #[inline]
    fn is_start_of_cell(&self, mut before: &[u8]) -> bool {
        let delimiter = &self.dialect.delimiter;
        while !delimiter.ends(before) {
            match before {
                [] => return true,
                [rest @ .., b' '] if delimiter.first() != b' ' => before = rest,
                _ => return false,
            }
        }
        before.len() - delimiter.as_bytes().len() >= self.scan.escaped_until
    }

    /// Moves past the escape character at `at` and what it escapes, once that has arrived.
    fn pass_escape(&mut self, unread: &[u8], at: usize, at_end: bool) -> Option<()> {
        if at + 1 == unread.len() && !at_end {
            self.scan.at = at;
            return None;
        }
        self.scan.at = at + 1 + usize::from(self.dialect.is_escape(&unread[at..]));
        self.scan.escaped_until = self.scan.at;
        self.scan.may_have_line_ends = true;
        Some(())
    }

    /// Moves past the closing quote, and says whether there is one and the cell ends with it.
    fn leave_quotes(&mut self, unread: &[u8], quote: u8, at_end: bool) -> Option<bool> {
        let closed_well = loop {
            let rest = &unread[self.scan.at..];
            let found = match self.dialect.escape {
                None => memchr(quote, rest),
                Some(escape) => memchr2(quote, escape, rest),
            };
            let Some(at) = found.map(|found| self.scan.at + found) else {
                self.scan.at = unread.len();
                break at_end.then_some(false)?;
            };
            if unread[at] != quote {
                self.pass_escape(unread, at, at_end)?;
                continue;
            }
            self.scan.has_odd_quote |= unread[at - 1] == b'\\';
            if unread.get(at + 1) == Some(&quote) {
                self.scan.at = at + 2;
                continue;
            }
            let delimiter = &self.dialect.delimiter;
            let mut after = &unread[at + 1..];
            while delimiter.first() != b' '
                && let [b' ', rest @ ..] = after
            {
                after = rest;
            }
            let ends_cell = delimiter.starts(after) || matches!(after, [b'\n' | b'\r', ..]);
            if !ends_cell && !at_end && delimiter.as_bytes().starts_with(after) {
                self.scan.at = at;
                return None;
            }
            self.scan.at = at + 1;
            break ends_cell || after.is_empty();
        };
        self.scan.open_quote = None;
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
