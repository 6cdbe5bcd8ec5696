use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

/// A move of a finished file to its place, which can be done again after a crash.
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
    /// Does nothing if it has been done. The error names the file.
    pub fn perform(&self) -> io::Result<()> {
        let explain = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: cannot be written: {error}", self.to.display()))
        };
        self.move_file().map_err(explain)
    }

    fn move_file(&self) -> io::Result<()> {
        if !self.from.exists() {
            return Ok(());
        }
        if let Some(folder) = self.to.parent() {
            fs::create_dir_all(folder)?;
        }
        let length = self.append_at.unwrap_or(0);
        if length == 0 {
            match fs::rename(&self.from, &self.to) {
                Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
                renamed => return renamed,
            }
        }
        let mut file = File::options().create(true).append(true).open(&self.to)?;
        file.set_len(length)?;
        if let Err(error) = io::copy(&mut File::open(&self.from)?, &mut file) {
            let _ = file.set_len(length);
            return Err(error);
        }
        file.sync_data()?;
        fs::remove_file(&self.from)
    }
}
