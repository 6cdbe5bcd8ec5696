//! The file of `--emitted`, which gets each event once however often the run is killed.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;

use flyball_store::{Error, ErrorKind, StoredEvent};

pub(super) struct EmittedFile {
    path: PathBuf,
    file: File,
    /// Until one event has not been found in the file, an earlier run may have written those that come.
    may_repeat: bool,
}

impl EmittedFile {
    pub fn new(path: PathBuf, file: File, is_resumed: bool) -> Self {
        let may_repeat = is_resumed && path.is_file();
        Self { path, file, may_repeat }
    }

    /// Returns once the events are on the disk.
    pub fn append(&mut self, events: &[StoredEvent]) -> Result<(), Error> {
        self.write_new(events).map_err(|error| {
            Error::new(ErrorKind::Io, format_args!("{}: cannot be written: {error}", self.path.display()))
        })
    }

    fn write_new(&mut self, events: &[StoredEvent]) -> io::Result<()> {
        let written = if self.may_repeat { self.already_written(events)? } else { HashSet::new() };
        let new_lines = events.iter().map(|event| event.body.as_str()).filter(|line| !written.contains(line));
        let text: String = new_lines.flat_map(|line| [line, "\n"]).collect();
        self.may_repeat &= text.is_empty();
        self.file.write_all(text.as_bytes())?;
        if self.file.metadata()?.is_file() {
            self.file.sync_data()?;
        }
        Ok(())
    }

    /// Also removes a last line that a crash has cut short.
    fn already_written<'a>(&self, events: &'a [StoredEvent]) -> io::Result<HashSet<&'a str>> {
        let wanted: HashSet<&str> = events.iter().map(|event| event.body.as_str()).collect();
        let mut found = HashSet::new();
        let mut reader = BufReader::new(File::open(&self.path)?);
        let mut line = Vec::new();
        let mut line_start = 0;
        while reader.read_until(b'\n', &mut line)? > 0 {
            if let Some(whole) = line.strip_suffix(b"\n") {
                found.extend(str::from_utf8(whole).ok().and_then(|whole| wanted.get(whole)));
            } else if wanted.iter().any(|body| body.as_bytes().starts_with(&line)) {
                self.file.set_len(line_start)?;
            }
            line_start += line.len() as u64;
            line.clear();
        }
        Ok(found)
    }
}
