//! From a path to UTF-8 text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use sha2::{Digest, Sha256};

use crate::formats::{Compression, xml};

pub(super) type Bytes = Box<dyn Read + Send>;

/// The name of a text encoding.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct EncodingLabel(pub(crate) &'static Encoding);

impl std::str::FromStr for EncodingLabel {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        // Python spells some of them `latin-1` and `utf-8-sig`.
        let spellings = [label.into(), label.to_lowercase().replace("-sig", "").replace(['-', '_'], "")];
        let known =
            spellings.iter().find_map(|label: &String| Encoding::for_label_no_replacement(label.as_bytes()));
        known.map(Self).ok_or_else(|| format!("cannot be `{label}`; use a label such as `windows-1252`, `iso-8859-15`, `shift_jis` or `utf-16le`"))
    }
}

impl TryFrom<String> for EncodingLabel {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        label.parse()
    }
}

pub(crate) fn decompressed(file: File, path: &Path) -> io::Result<Bytes> {
    Ok(match Compression::of(path) {
        Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(file)),
        Some(Compression::Zstd) => Box::new(zstd::Decoder::new(file)?),
        None => Box::new(file),
    })
}

/// Gives `bytes` as UTF-8 without a byte order mark, and the encoding that they are in.
pub(super) fn as_utf8(
    bytes: Bytes,
    given: Option<&'static Encoding>,
    is_xml: bool,
) -> io::Result<(Bytes, &'static Encoding)> {
    // The transcoder would wait for three bytes, which a lone short line on a pipe may not have.
    let mut bytes = BufReader::new(bytes);
    let start = bytes.fill_buf()?;
    let declared = (is_xml && given.is_none()).then(|| xml::declared_encoding(start)).flatten();
    let declared = declared
        .map(|label| label.parse().map_err(|reason| io::Error::other(format!("its `encoding` {reason}"))))
        .transpose()?;
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    let declared = declared.map(|EncodingLabel(encoding)| encoding.output_encoding());
    let (encoding, mark) = Encoding::for_bom(start).unwrap_or((given.or(declared).unwrap_or(UTF_8), 0));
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
