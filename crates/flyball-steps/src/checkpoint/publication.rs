//! The last steps of a run, each of which can be done again after a crash.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Publication {
    pub from: PathBuf,
    pub to: PathBuf,
    /// To add to a file: its length before. It is filled in when the run has succeeded.
    pub after: Option<u64>,
}

impl Publication {
    /// Does nothing if it has been done.
    pub fn perform(&self) -> io::Result<()> {
        if !self.from.exists() {
            return Ok(());
        }
        self.to.parent().map_or(Ok(()), fs::create_dir_all)?;
        if self.after.is_none_or(|length| length == 0) {
            match fs::rename(&self.from, &self.to) {
                Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
                renamed => return renamed,
            }
        }
        let (mut file, length) =
            (File::options().create(true).append(true).open(&self.to)?, self.after.unwrap_or(0));
        file.set_len(length)?;
        io::copy(&mut File::open(&self.from)?, &mut file).inspect_err(|_| drop(file.set_len(length)))?;
        file.sync_data()?;
        fs::remove_file(&self.from)
    }

    pub fn failure(&self, error: io::Error) -> String {
        format!("{}: cannot be written: {error}", self.to.display())
    }
}
