//! The numbered files of one path, and the hidden file that counts them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use flyball_codec::Compression;
use flyball_component::paths::{hidden_sibling, resolved, sync, sync_name};
use jiff::Timestamp;

/// Gives `out/a.csv.gz` the files `out/a-000001.csv.gz` and so on.
#[derive(Clone)]
pub(super) struct Series {
    pub path: PathBuf,
    stem: String,
    extension: String,
}

/// The sole right to write a series. It knows the next number even if all files have been picked up.
pub(super) struct Counter {
    file: File,
    pub next: u64,
    /// The seed of the run whose checkpoints say what the unfinished files are worth, or 0.
    pub owner: u64,
}

impl Series {
    pub fn new(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let unpacked =
            if Compression::of_path(path).is_some() { path.with_extension("") } else { path.into() };
        let stem = unpacked.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self { path: path.into(), extension: name[stem.len()..].into(), stem }
    }

    pub fn finished(&self, number: u64) -> PathBuf {
        self.path.with_file_name(format!("{}-{number:06}{}", self.stem, self.extension))
    }

    pub fn unfinished(&self, number: u64) -> PathBuf {
        self.path.with_file_name(format!("{}{number:06}{}", self.unfinished_prefix(), self.extension))
    }

    /// In order.
    pub fn unfinished_numbers(&self) -> io::Result<Vec<u64>> {
        self.numbers(&self.unfinished_prefix())
    }

    /// In order, without those that have been picked up.
    pub fn finished_numbers(&self) -> io::Result<Vec<u64>> {
        self.numbers(&format!("{}-", self.stem))
    }

    /// The name of a file that is no part of the numbering, and that no other has.
    pub fn replayed(&self, now: Timestamp) -> PathBuf {
        let time = now.strftime("%Y%m%dT%H%M%S%3fZ");
        self.path.with_file_name(format!("{}-replay-{time}{}", self.stem, self.extension))
    }

    /// Gives a file its name. If another file has that, it gets the next that is free.
    pub fn publish(&self, number: u64) -> io::Result<()> {
        let unfinished = self.unfinished(number);
        let file = File::open(&unfinished)?;
        if file.metadata()?.len() == 0 {
            return fs::remove_file(unfinished);
        }
        file.sync_data()?;
        let free = (number..).map(|number| self.finished(number)).find(|path| !path.exists());
        sync(&self.counter_path())?;
        fs::rename(&unfinished, free.expect("numbers do not run out"))?;
        sync_name(&unfinished)
    }

    /// Fails if another run has it.
    pub fn lock_counter(&self) -> io::Result<Counter> {
        fs::create_dir_all(self.folder())?;
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(self.counter_path())?;
        // Not every file system has locks.
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another run rolls these files; give each its own `path`"));
        }
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        let mut numbers = text.split_whitespace().map(|number| number.parse().unwrap_or(0));
        Ok(Counter { file, next: numbers.next().unwrap_or(0), owner: numbers.next().unwrap_or(0) })
    }

    fn counter_path(&self) -> PathBuf {
        hidden_sibling(&self.path, "count")
    }

    fn unfinished_prefix(&self) -> String {
        format!(".flyball-open-{}-", self.stem)
    }

    fn folder(&self) -> PathBuf {
        resolved(&self.path).with_file_name("")
    }

    fn numbers(&self, prefix: &str) -> io::Result<Vec<u64>> {
        let entries = match fs::read_dir(self.folder()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let number = |name: &str| {
            let digits = name.strip_prefix(prefix)?.strip_suffix(&self.extension)?;
            digits.parse().ok().filter(|number: &u64| format!("{number:06}") == digits)
        };
        let mut numbers = Vec::new();
        for entry in entries {
            numbers.extend(number(&entry?.file_name().to_string_lossy()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }
}

impl Counter {
    pub fn is_deleted(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    /// The text has a fixed length, so one write replaces it.
    pub fn save(&self) -> io::Result<()> {
        self.file.write_all_at(format!("{:020} {:020}\n", self.next, self.owner).as_bytes(), 0)
    }
}
