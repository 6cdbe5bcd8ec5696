//! Cuts text into lines.

use memchr::memchr2;

use super::Frame;

/// Cuts text at LF, CRLF or CR. It never looks at a byte twice while it waits for more.
#[derive(Default)]
pub(crate) struct LineCutter {
    scanned: usize,
    /// The last line ended in CR and the byte after it had not arrived.
    after_cr: bool,
}

impl LineCutter {
    #[inline]
    pub fn cut(&mut self, unread: &[u8], at_end: bool) -> Option<Frame> {
        if self.starts_with_rest_of_line_end(*unread.first()?) {
            return Some(Frame::skip(1, 0));
        }
        let found = memchr2(b'\n', b'\r', &unread[self.scanned..]).map(|found| self.scanned + found);
        self.scanned = unread.len();
        let end = found.or(at_end.then_some(unread.len()))?;
        Some(self.cut_at(unread, end))
    }

    /// Whether the `first` unread byte is the LF of a CRLF that has been counted.
    #[inline]
    pub fn starts_with_rest_of_line_end(&mut self, first: u8) -> bool {
        let after_cr = std::mem::take(&mut self.after_cr);
        after_cr && first == b'\n'
    }

    /// The frame of a line that ends at `end`.
    #[inline]
    pub fn cut_at(&mut self, unread: &[u8], end: usize) -> Frame {
        let length = match unread[end..] {
            [] => end,
            [b'\r', b'\n', ..] => end + 2,
            _ => end + 1,
        };
        *self = Self { scanned: 0, after_cr: unread[end..] == *b"\r" };
        Frame { record: Some(end), length, line_ends: 1 }
    }
}
