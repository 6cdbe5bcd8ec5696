//! A file that others may read, move or delete while it is written.
//!
//! It is whole after every write: its last record is complete, its compressed streams are finished, and a document has
//! its closing, which the next write overwrites. A write that fails is undone.

use std::borrow::Cow;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use flyball_codec::Compression;

use super::own_range::{OwnRange, RangeFile};
use super::undo::{self, Undo};

/// A kill can cut a write short only between two pages.
const PAGE_BYTES: u64 = 4096;

pub(super) struct InPlaceFile {
    path: PathBuf,
    compression: Option<Compression>,
    is_document: bool,
    /// Whether a write that a kill cuts short can be undone without a checkpoint.
    keeps_undo: bool,
    handle: Option<File>,
    inode: u64,
    /// Where its records end.
    end: u64,
    /// The bytes after `end`.
    closing: Vec<u8>,
    /// For a file that others may append to, and that a later run cuts back to its checkpoint.
    own_range: Option<(RangeFile, OwnRange)>,
}

impl InPlaceFile {
    /// Creates the file and its folders if they are missing. New records go after all that it holds.
    pub fn open(path: &Path, is_document: bool, keeps_undo: bool) -> io::Result<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        let handle = File::options().create(true).write(true).append(!is_document).open(path)?;
        let metadata = handle.metadata()?;
        Ok(Self {
            path: path.into(),
            compression: Compression::of_path(path),
            is_document,
            keeps_undo,
            handle: Some(handle),
            inode: metadata.ino(),
            end: metadata.len(),
            closing: Vec::new(),
            own_range: None,
        })
    }

    /// Keeps in `range_file` which bytes are this run's, from now on.
    pub fn track_own_range(&mut self, range_file: RangeFile) {
        let range = OwnRange::empty(self.inode, self.end);
        range_file.save(range);
        self.own_range = Some((range_file, range));
    }

    /// Where its records end.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// Says that the file ends with this closing, so that new records go before it.
    pub fn reopen_document(&mut self, closing: &[u8]) -> io::Result<()> {
        self.closing = compress(closing, self.compression)?.into();
        self.end = self.end.saturating_sub(self.closing.len() as u64);
        Ok(())
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.handle()?.set_len(0)?;
        self.end = 0;
        self.closing.clear();
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.handle.is_some()
    }

    pub fn close(&mut self) {
        self.handle = None;
    }

    /// Whether another program has moved, deleted, replaced or cut the file.
    pub fn is_taken(&self) -> bool {
        !self.path.metadata().is_ok_and(|metadata| self.is_same(&metadata))
    }

    fn is_same(&self, metadata: &Metadata) -> bool {
        let length = self.length();
        // Other runs may append to a file of lines.
        metadata.ino() == self.inode
            && if self.is_document { metadata.len() == length } else { metadata.len() >= length }
    }

    fn length(&self) -> u64 {
        self.end + self.closing.len() as u64
    }

    fn handle(&self) -> io::Result<&File> {
        self.handle.as_ref().ok_or_else(|| io::Error::other("it is not open"))
    }

    /// Keeps replays and other runs from the file until [`Self::append`] has returned. False if it has been taken.
    pub fn lock(&mut self) -> io::Result<bool> {
        if self.handle.is_none() {
            match File::options().write(true).append(!self.is_document).open(&self.path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
                opened => self.handle = Some(opened?),
            }
        }
        // Not every file system has locks.
        let _ = self.handle()?.lock();
        let Some(metadata) = self.path.metadata().ok().filter(|metadata| self.is_same(metadata)) else {
            self.close();
            return Ok(false);
        };
        if metadata.len() > self.length() {
            undo::recover_locked(&self.path)?;
            self.end = self.handle()?.metadata()?.len();
            self.closing.clear();
        }
        Ok(true)
    }

    /// Adds whole records, and puts `closing` after them. The file has to be locked.
    pub fn append(&mut self, records: &[u8], closing: &[u8]) -> io::Result<()> {
        let written = self.write(records, closing);
        let _ = self.handle()?.unlock();
        written
    }

    fn write(&mut self, records: &[u8], closing: &[u8]) -> io::Result<()> {
        let mut bytes = compress(records, self.compression)?;
        let closing = compress(closing, self.compression)?;
        if let Some(compression) = self.compression
            && self.end == 0
            && bytes.is_empty()
        {
            // Even an empty file has to be valid gzip or zstd.
            bytes = compression.writer(Vec::new())?.finish()?.into();
        }
        let end = self.end + bytes.len() as u64;
        if !closing.is_empty() {
            bytes.to_mut().extend_from_slice(&closing);
        }
        let length = self.end + bytes.len() as u64;

        if let Some((range_file, range)) = &mut self.own_range {
            *range = range.with_write(self.end, length);
            range_file.save(*range);
        }
        let undo = Undo { inode: self.inode, end: self.end, closing: &self.closing, new_length: length };
        let may_tear = length.saturating_sub(1) / PAGE_BYTES > self.end / PAGE_BYTES;
        let _saved = if self.keeps_undo && may_tear { undo.save(&self.path) } else { None };
        let mut file = self.handle()?;
        let written =
            if self.is_document { file.write_all_at(&bytes, self.end) } else { file.write_all(&bytes) };
        if let Err(error) = written {
            let _ = undo.apply(file);
            return Err(error);
        }
        if length < self.length() {
            file.set_len(length)?;
        }
        self.end = end;
        self.closing = closing.into();
        Ok(())
    }
}

/// A finished stream, or nothing for no bytes.
pub(super) fn compress(bytes: &[u8], compression: Option<Compression>) -> io::Result<Cow<'_, [u8]>> {
    let Some(compression) = compression.filter(|_| !bytes.is_empty()) else { return Ok(bytes.into()) };
    let mut stream = compression.writer(Vec::new())?;
    stream.write_all(bytes)?;
    Ok(stream.finish()?.into())
}
