use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom};
use std::path::PathBuf;

use crate::paths::{open_locked, sync_name};

/// A move of a finished file to its place, which can be completed after a crash.
#[derive(Clone, Debug)]
pub struct Publication {
    /// Where the file is.
    pub from: PathBuf,
    /// Where it belongs.
    pub to: PathBuf,
    /// To add to the file at `to`: its length before. It is filled in when the run has succeeded.
    pub append_at: Option<u64>,
}

impl Publication {
    /// Moves the file for good, unless it is gone. The error names the file.
    pub fn perform(&self) -> io::Result<()> {
        self.publish(false).map_err(|error| self.explain(error))
    }

    /// Like [`Self::perform`], after a crash that may have come in the middle of that.
    pub fn resume(&self) -> io::Result<()> {
        self.publish(true).map_err(|error| self.explain(error))
    }

    fn explain(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: cannot be written: {error}", self.to.display()))
    }

    fn publish(&self, is_resumed: bool) -> io::Result<()> {
        if !self.from.exists() {
            return Ok(());
        }
        if let Some(folder) = self.to.parent() {
            fs::create_dir_all(folder)?;
        }
        match self.append_at {
            // Unlike a rename, a link fails if another run has made the file meanwhile.
            Some(0) if fs::hard_link(&self.from, &self.to).is_ok() => {}
            Some(offset) => self.append(is_resumed.then_some(offset))?,
            None => match fs::rename(&self.from, &self.to) {
                Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                    copy_to_end(&mut File::open(&self.from)?, &mut File::create(&self.to)?)?;
                }
                Err(error) => return Err(error),
                Ok(()) => return sync_name(&self.to).and_then(|()| sync_name(&self.from)),
            },
        }
        sync_name(&self.to)?;
        fs::remove_file(&self.from)?;
        sync_name(&self.from)
    }

    /// Never cuts the file, since others may have added to it. An earlier try may have begun at `earlier_offset`.
    fn append(&self, earlier_offset: Option<u64>) -> io::Result<()> {
        let mut target = open_locked(&self.to, File::lock)?;
        let mut source = File::open(&self.from)?;
        if let Some(offset) = earlier_offset {
            let mut written = File::open(&self.to)?;
            written.seek(SeekFrom::Start(offset))?;
            let copied = shorter_length_if_prefix(&source, &written)?.unwrap_or(0);
            source.seek(SeekFrom::Start(copied))?;
        }
        copy_to_end(&mut source, &mut target)
    }
}

/// Adds all or nothing, and syncs it.
fn copy_to_end(source: &mut File, target: &mut File) -> io::Result<()> {
    let length = target.metadata()?.len();
    if let Err(error) = io::copy(source, target) {
        let _ = target.set_len(length);
        return Err(error);
    }
    target.sync_data()
}

/// The number of bytes that are left in the shorter of the two, if the other goes on with the same.
fn shorter_length_if_prefix(left: &File, right: &File) -> io::Result<Option<u64>> {
    let mut left = BufReader::new(left);
    let mut right = BufReader::new(right);
    let mut length = 0;
    loop {
        let count = left.fill_buf()?.len().min(right.fill_buf()?.len());
        if count == 0 {
            return Ok(Some(length));
        }
        if left.buffer()[..count] != right.buffer()[..count] {
            return Ok(None);
        }
        left.consume(count);
        right.consume(count);
        length += count as u64;
    }
}
