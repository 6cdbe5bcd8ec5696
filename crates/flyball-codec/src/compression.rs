//! gzip and zstd. Streams of either can be concatenated, so an output can be finished and later added to.

use std::io::{self, Read, Write};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

#[cfg(not(feature = "zstd"))]
const NO_ZSTD: &str = "this build has no zstd; build Flyball with the cargo feature `zstd`";

/// A way to compress a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// `.gz` or `.gzip`.
    Gzip,
    /// `.zst` or `.zstd`.
    Zstd,
}

impl Compression {
    /// The compression that the extension of `path` stands for.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_string_lossy().to_lowercase().as_str() {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Decompresses `bytes`.
    pub fn reader(self, bytes: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(bytes)),
            #[cfg(feature = "zstd")]
            Self::Zstd => Box::new(zstd::Decoder::new(bytes)?),
            #[cfg(not(feature = "zstd"))]
            Self::Zstd => return Err(io::Error::other(NO_ZSTD)),
        })
    }

    /// Compresses what is written to `out`.
    pub fn writer<W: Write>(self, out: W) -> io::Result<Compressor<W>> {
        Compressor::new(out, Some(self))
    }
}

/// Decompresses `bytes` if the extension of `path` says that they are compressed.
pub fn decompress(bytes: impl Read + Send + 'static, path: &Path) -> io::Result<Box<dyn Read + Send>> {
    match Compression::of_path(path) {
        Some(compression) => compression.reader(bytes),
        None => Ok(Box::new(bytes)),
    }
}

/// A writer that may compress. Its output is complete only after [`Compressor::finish`].
pub struct Compressor<W: Write>(Encoder<W>);

enum Encoder<W: Write> {
    Plain(W),
    Gzip(Box<GzEncoder<W>>),
    #[cfg(feature = "zstd")]
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Compressor<W> {
    /// Without a `compression`, it passes bytes on as they are.
    pub fn new(out: W, compression: Option<Compression>) -> io::Result<Self> {
        Ok(Self(match compression {
            None => Encoder::Plain(out),
            Some(Compression::Gzip) => {
                Encoder::Gzip(Box::new(GzEncoder::new(out, flate2::Compression::default())))
            }
            #[cfg(not(feature = "zstd"))]
            Some(Compression::Zstd) => return Err(io::Error::other(NO_ZSTD)),
            #[cfg(feature = "zstd")]
            Some(Compression::Zstd) => {
                Encoder::Zstd(zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?)
            }
        }))
    }

    /// Ends the compressed stream, and gives back the writer.
    pub fn finish(self) -> io::Result<W> {
        match self.0 {
            Encoder::Plain(out) => Ok(out),
            Encoder::Gzip(encoder) => encoder.finish(),
            #[cfg(feature = "zstd")]
            Encoder::Zstd(encoder) => encoder.finish(),
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Encoder::Plain(out) => out,
            Encoder::Gzip(encoder) => encoder,
            #[cfg(feature = "zstd")]
            Encoder::Zstd(encoder) => encoder,
        }
    }
}

impl<W: Write> Write for Compressor<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
