//! Where the rows of a running statement go: into a bounded list, a channel or a temporary file.

use std::io::{self, BufRead, BufReader, Seek, Write};

use flyball_json::{Projection, Reader, Value};
use tempfile::SpooledTempFile;
use tokio::sync::mpsc::Sender;

use crate::values::Cell;
use crate::{Error, Kind};

const CHUNK_ROWS: usize = 1000;
const CHUNK_BYTES: usize = 1 << 20;

pub(crate) type Chunks = Sender<Result<Vec<Value>, Error>>;

/// Where a statement's rows go.
#[derive(Default)]
pub(crate) struct RowSink {
    rows: Vec<Value>,
    bytes: usize,
    max_bytes: usize,
    when_full: WhenFull,
}

#[derive(Default)]
pub(crate) enum WhenFull {
    /// Fail at once, which leaves the statement running on a server.
    Stop,
    /// Let the statement finish, and fail then.
    #[default]
    Discard,
    Send(Chunks),
    /// Write a line of JSON for each chunk.
    Spool(SpooledTempFile),
}

impl RowSink {
    pub fn new(max_bytes: usize, when_full: WhenFull) -> Self {
        Self { max_bytes, when_full, ..Self::default() }
    }

    pub fn sending(chunks: Chunks) -> Self {
        Self::new(CHUNK_BYTES, WhenFull::Send(chunks))
    }

    pub fn spooling() -> Self {
        Self::new(CHUNK_BYTES, WhenFull::Spool(SpooledTempFile::new(CHUNK_BYTES)))
    }

    /// Whether rows have left or may leave, so that the statement cannot be run again.
    pub fn streams(&self) -> bool {
        matches!(self.when_full, WhenFull::Send(_) | WhenFull::Spool(_))
    }

    /// Forgets the rows that it holds, and gives them.
    pub fn take(&mut self) -> Vec<Value> {
        self.bytes = 0;
        std::mem::take(&mut self.rows)
    }

    pub async fn push(&mut self, row: Value) -> Result<(), Error> {
        self.push_blocking(row)?;
        if let WhenFull::Send(chunks) = &self.when_full
            && self.has_chunk()
        {
            let chunks = chunks.clone();
            chunks.send(Ok(self.take())).await.map_err(|_| self.too_large())?;
        }
        Ok(())
    }

    /// For every kind of sink but one that sends.
    pub fn push_blocking(&mut self, row: Value) -> Result<(), Error> {
        self.bytes = self.bytes.saturating_add(row.weight(self.max_bytes));
        self.rows.push(row);
        match self.when_full {
            WhenFull::Stop if self.bytes > self.max_bytes => return Err(self.too_large()),
            WhenFull::Discard if self.bytes > self.max_bytes => self.rows.clear(),
            WhenFull::Spool(_) if self.has_chunk() => self.spool()?,
            _ => {}
        }
        Ok(())
    }

    fn has_chunk(&self) -> bool {
        self.rows.len() >= CHUNK_ROWS || self.bytes >= self.max_bytes
    }

    fn spool(&mut self) -> Result<(), Error> {
        let mut line = Cell::json(&Value::Array(self.take().into_iter().collect()))?;
        line.push(b'\n');
        match &mut self.when_full {
            WhenFull::Spool(file) => file.write_all(&line).map_err(spool_failed),
            _ => Ok(()),
        }
    }

    /// The rows that are still here, after the statement has ended.
    pub fn finish(&mut self) -> Result<Vec<Value>, Error> {
        if self.bytes > self.max_bytes { Err(self.too_large()) } else { Ok(self.take()) }
    }

    /// The chunks that were spooled. Blocks, as does each step through them.
    pub fn into_spooled(self) -> Result<impl Iterator<Item = Result<Vec<Value>, Error>>, Error> {
        let mut file = match self.when_full {
            WhenFull::Spool(file) => file,
            _ => SpooledTempFile::new(0),
        };
        file.rewind().map_err(spool_failed)?;
        let mut reader = Reader::new();
        let projection = Projection::all();
        let chunks = BufReader::with_capacity(64 << 10, file).lines().map(move |line| {
            match reader.read(&line?, &projection).map_err(io::Error::other)? {
                Value::Array(rows) => Ok(rows.into_iter().collect()),
                _ => Err(io::ErrorKind::InvalidData.into()),
            }
        });
        Ok(chunks.map(|chunk| chunk.map_err(spool_failed)).chain([Ok(self.rows)]))
    }

    fn too_large(&self) -> Error {
        let limit = self.max_bytes;
        let advice = "ask for fewer rows, or stream them with `read_sql`";
        Error::new(Kind::TooLarge, format!("the result takes more than {limit} bytes; {advice}"))
    }
}

fn spool_failed(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    let message =
        format!("cannot keep the rows in {}: {error}; set TMPDIR to a folder with room", folder.display());
    Error::new(Kind::TooLarge, message)
}
