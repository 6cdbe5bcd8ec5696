//! Notices UTF-8 in a stream that is read in another encoding, in which nearly any bytes are valid.

use std::io::{self, Read};

use encoding_rs::UTF_8;

use crate::format::{ByteStream, Warn};
use crate::options::EncodingLabel;

struct EncodingCheck {
    bytes: ByteStream,
    encoding: EncodingLabel,
    /// Taken by the first block that is not ASCII, which decides.
    warn: Option<Warn>,
}

/// The same bytes. Warns once if they are UTF-8 and `encoding` is another.
pub(super) fn checked(bytes: ByteStream, encoding: Option<EncodingLabel>, warn: &Warn) -> ByteStream {
    match encoding.filter(|label| label.0 != UTF_8 && label.0.is_ascii_compatible()) {
        Some(encoding) => Box::new(EncodingCheck { bytes, encoding, warn: Some(warn.clone()) }),
        None => bytes,
    }
}

impl Read for EncodingCheck {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        let block = &buffer[..count];
        if let Some(warn) = self.warn.take_if(|_| !block.is_ascii())
            && is_unmarked_utf8(block)
        {
            warn(&format!(
                "it looks like UTF-8, but is read as {}, which garbles all but ASCII; remove `encoding` for such files",
                self.encoding.name()
            ));
        }
        Ok(count)
    }
}

/// A byte order mark overrides `encoding`. The block may end in the middle of a character.
fn is_unmarked_utf8(block: &[u8]) -> bool {
    let whole = match str::from_utf8(block) {
        Ok(_) => block,
        Err(error) if error.error_len().is_none() => &block[..error.valid_up_to()],
        Err(_) => return false,
    };
    !whole.is_ascii() && !whole.starts_with("\u{FEFF}".as_bytes())
}
