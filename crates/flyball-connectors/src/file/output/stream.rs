//! An open file that may be compressed.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Weak};

use flyball_codec::{Compression, Compressor};

/// If it is dropped unfinished it writes nothing more, since another run may have gone on with the file.
pub(super) struct Stream {
    /// Dropped first, as gzip writes its end when it is dropped.
    _file: Arc<File>,
    compressor: Compressor<WeakFile>,
}

struct WeakFile(Weak<File>);

impl Stream {
    pub fn new(file: File, compression: Option<Compression>) -> io::Result<Self> {
        let file = Arc::new(file);
        let compressor = Compressor::new(WeakFile(Arc::downgrade(&file)), compression)?;
        Ok(Self { _file: file, compressor })
    }

    pub fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.compressor.write_all(bytes)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.compressor.flush()
    }

    pub fn finish(self) -> io::Result<()> {
        self.compressor.finish().map(drop)
    }
}

impl Write for WeakFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.upgrade().ok_or(ErrorKind::BrokenPipe)?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
