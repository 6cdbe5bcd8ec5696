//! Bodies that have a `Content-Encoding`.
//!
//! No more is decompressed than the limit allows, however small the compressed body is.

use std::io::{self, Read, Write};

use axum::http::HeaderMap;
use axum::http::header::CONTENT_ENCODING;
use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use flate2::write::{GzEncoder, ZlibEncoder};

const UNSUPPORTED: [&str; 7] = ["aes128gcm", "br", "bzip2", "compress", "lz4", "snappy", "xz"];

/// Why a body cannot be compressed or decompressed.
#[derive(Debug, thiserror::Error)]
pub enum CompressionError {
    /// It is a compression of HTTP that this program lacks.
    #[error("the `Content-Encoding` {0} is not supported; use gzip, deflate or zstd")]
    Unsupported(String),
    /// The body is damaged, or is not compressed as its header says.
    #[error("the body is not valid {0}: {1}")]
    Invalid(&'static str, io::Error),
    /// It is above the limit. This is its start.
    #[error("the body is too large once it is decompressed")]
    TooLarge(Bytes),
}

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
    Zstd,
}

/// Undoes the `Content-Encoding` in `headers`, and gives at most `max_bytes`.
pub fn decompress(headers: &HeaderMap, mut body: Bytes, max_bytes: usize) -> Result<Bytes, CompressionError> {
    // An answer to `HEAD`, or of 204, has the header and no body.
    if body.is_empty() {
        return Ok(body);
    }
    for coding in codings(headers)?.into_iter().rev() {
        let decoded = coding.decode(&body, (max_bytes as u64).saturating_add(1));
        body = decoded.map_err(|cause| CompressionError::Invalid(coding.name(), cause))?.into();
        if body.len() > max_bytes {
            return Err(CompressionError::TooLarge(body));
        }
    }
    Ok(body)
}

/// Applies the `Content-Encoding` in `headers`.
pub(super) fn compress(headers: &HeaderMap, mut body: Vec<u8>) -> Result<Vec<u8>, CompressionError> {
    for coding in codings(headers)? {
        body = coding.encode(&body).map_err(|cause| CompressionError::Invalid(coding.name(), cause))?;
    }
    Ok(body)
}

/// In the order in which they are applied.
fn codings(headers: &HeaderMap) -> Result<Vec<Coding>, CompressionError> {
    const MAX_CODINGS: usize = 4;

    let mut codings = Vec::new();
    let lists = headers.get_all(CONTENT_ENCODING).iter().filter_map(|value| value.to_str().ok());
    for name in lists.flat_map(|list| list.split(',')) {
        match name.trim().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => codings.push(Coding::Gzip),
            "deflate" => codings.push(Coding::Deflate),
            "zstd" => codings.push(Coding::Zstd),
            name if UNSUPPORTED.contains(&name.trim_start_matches("x-")) => {
                return Err(CompressionError::Unsupported(format!("`{name}`")));
            }
            // Besides `identity`, programs send `none` or a charset here, with a plain body.
            _ => {}
        }
    }
    if codings.len() > MAX_CODINGS {
        return Err(CompressionError::Unsupported("of so many layers".into()));
    }
    Ok(codings)
}

impl Coding {
    fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
            Self::Zstd => "zstd",
        }
    }

    fn decode(self, body: &[u8], max_bytes: u64) -> io::Result<Vec<u8>> {
        let reader: Box<dyn Read + '_> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(body)),
            Self::Deflate if has_zlib_header(body) => Box::new(ZlibDecoder::new(body)),
            // RFC 9110 notes that some programs leave the header out.
            Self::Deflate => Box::new(DeflateDecoder::new(body)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(body)?),
        };
        let mut decoded = Vec::new();
        reader.take(max_bytes).read_to_end(&mut decoded)?;
        Ok(decoded)
    }

    fn encode(self, body: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(body)?;
                encoder.finish()
            }
            Self::Deflate => {
                let mut encoder = ZlibEncoder::new(Vec::new(), Default::default());
                encoder.write_all(body)?;
                encoder.finish()
            }
            Self::Zstd => zstd::encode_all(body, zstd::DEFAULT_COMPRESSION_LEVEL),
        }
    }
}

fn has_zlib_header(body: &[u8]) -> bool {
    matches!(body, &[method, flags, ..] if method & 0x0F == 8 && u16::from_be_bytes([method, flags]) % 31 == 0)
}
