//! From bytes in any encoding to UTF-8 without a byte order mark.

use std::io::{self, BufRead, BufReader, Read};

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
        let mut bytes = BufReader::new(bytes);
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
