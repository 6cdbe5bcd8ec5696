//! From bytes in any encoding to UTF-8 without a byte order mark.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::options::EncodingLabel;

/// The bytes of an input.
pub type ByteStream = Box<dyn Read + Send>;

/// The text of an input.
pub struct TextStream {
    /// UTF-8, as far as the input is valid.
    pub text: ByteStream,
    /// The input's encoding, if that is another. U+FFFD then stands for bytes that are not valid in it.
    pub transcoded_from: Option<EncodingLabel>,
}

impl TextStream {
    /// Converts `bytes` from the encoding of their byte order mark, or else from the one that `choose` gives for the
    /// first of them, or else takes them as UTF-8.
    pub fn transcode(
        bytes: ByteStream,
        choose: impl FnOnce(&[u8]) -> io::Result<Option<EncodingLabel>>,
    ) -> io::Result<Self> {
        // The transcoder would wait for three bytes, which a lone short line on a pipe may not have.
        let mut bytes = BufReader::new(with_whole_start(bytes, is_partial_byte_order_mark)?);
        let start = bytes.fill_buf()?;
        let (encoding, mark_length) = match Encoding::for_bom(start) {
            Some(marked) => marked,
            None => (choose(start)?.map_or(UTF_8, |label| label.0), 0),
        };
        bytes.consume(mark_length);
        if encoding == UTF_8 {
            return Ok(Self { text: Box::new(bytes), transcoded_from: None });
        }
        let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes);
        Ok(Self { text: Box::new(text), transcoded_from: Some(EncodingLabel(encoding)) })
    }
}

fn is_partial_byte_order_mark(start: &[u8]) -> bool {
    matches!(start, [0xEF] | [0xEF, 0xBB] | [0xFE] | [0xFF])
}

/// A pipe may give its bytes in any pieces. This joins the first ones for as long as they are only a part of something.
pub(crate) fn with_whole_start(bytes: ByteStream, is_partial: fn(&[u8]) -> bool) -> io::Result<ByteStream> {
    const MAX_START_BYTES: usize = 1024;
    let mut bytes = BufReader::new(bytes);
    let mut start = Vec::new();
    while start.is_empty() || (is_partial(&start) && start.len() < MAX_START_BYTES) {
        let piece = bytes.fill_buf()?;
        let length = piece.len();
        if length == 0 {
            return Ok(Box::new(Cursor::new(start)));
        }
        start.extend_from_slice(piece);
        bytes.consume(length);
    }
    Ok(Box::new(Cursor::new(start).chain(bytes)))
}
