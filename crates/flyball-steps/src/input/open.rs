//! From a path to UTF-8 text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use sha2::{Digest, Sha256};

use crate::formats::Compression;

pub(super) type Bytes = Box<dyn Read + Send>;

pub(crate) fn decompressed(file: File, path: &Path) -> io::Result<Bytes> {
    Ok(match Compression::of(path) {
        Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(file)),
        Some(Compression::Zstd) => Box::new(zstd::Decoder::new(file)?),
        None => Box::new(file),
    })
}

/// Gives `bytes` as UTF-8 without a byte order mark, and the encoding that they are in.
pub(super) fn as_utf8(bytes: Bytes, given: Option<&'static Encoding>) -> io::Result<(Bytes, &'static Encoding)> {
    // The transcoder would wait for three bytes, which a lone short line on a pipe may not have.
    let mut bytes = BufReader::new(bytes);
    let (encoding, mark) = Encoding::for_bom(bytes.fill_buf()?).unwrap_or((given.unwrap_or(UTF_8), 0));
    bytes.consume(mark);
    if encoding == UTF_8 {
        return Ok((Box::new(bytes), encoding));
    }
    Ok((Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes)), encoding))
}

/// The SHA-256 of a file, in hexadecimal.
pub(super) fn hash(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) = (BufReader::with_capacity(1 << 18, File::open(path)?), Sha256::new());
    while let block @ [_, ..] = file.fill_buf()? {
        hasher.update(block);
        let length = block.len();
        file.consume(length);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
