use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use flyball_engine::{Batch, Demand, Halt, Pull, Source};
use flyball_json::Value;
use glob::MatchOptions;

use super::Reading;
use super::file::InputFile;
use crate::progress::Gauge;

/// Reads the files that a path or glob names, one after another.
pub(crate) struct FileSource {
    pattern: String,
    reading: Reading,
    gauge: Arc<Gauge>,
    /// Listed at the first pull.
    waiting: Option<std::vec::IntoIter<PathBuf>>,
    current: Option<InputFile>,
}

impl FileSource {
    pub fn new(pattern: String, reading: Reading, gauge: Arc<Gauge>) -> Self {
        Self { pattern, reading, gauge, waiting: None, current: None }
    }

    fn next_path(&mut self) -> Result<Option<PathBuf>, Halt> {
        if self.waiting.is_none() {
            let paths =
                list(&self.pattern).map_err(|reason| Halt::Broken(format!("{}: {reason}", self.pattern)))?;
            let size = |path: &PathBuf| {
                path.metadata().ok().filter(|facts| facts.is_file()).map(|facts| facts.len())
            };
            if let Some(total) = paths.iter().map(size).sum() {
                self.gauge.total.get_or_init(|| total);
            }
            self.waiting = Some(paths.into_iter());
        }
        Ok(self.waiting.as_mut().and_then(Iterator::next))
    }
}

impl Source for FileSource {
    fn pull(&mut self, demand: &Demand, _now: Instant) -> Result<Pull, Halt> {
        loop {
            if let Some(file) = &mut self.current
                && let Some(chunk) = file.next_chunk(demand)?
            {
                let placeholders = std::iter::repeat_n(Value::Null, chunk.len());
                return Ok(Pull::Batch(Batch::new(
                    Arc::new(chunk),
                    placeholders,
                    self.gauge.ack(file.advance()),
                )));
            }
            let Some(path) = self.next_path()? else { return Ok(Pull::End) };
            self.current = Some(InputFile::open(&path, &self.reading)?);
        }
    }

    fn is_repeatable(&self) -> bool {
        // A glob names nothing that exists, and a pipe exists without being a file.
        let path = Path::new(&self.pattern);
        path != "-" && (path.is_file() || !path.exists())
    }
}

fn list(pattern: &str) -> Result<Vec<PathBuf>, String> {
    if Path::new(pattern).is_dir() {
        return Err(format!(
            "is a folder; to read its files, use a glob such as `{}/*.csv`",
            pattern.trim_end_matches('/')
        ));
    }
    if !pattern.contains(['*', '?', '[']) || Path::new(pattern).exists() {
        return Ok(vec![pattern.into()]);
    }
    // As in a shell, hidden files are left out. Unfinished output is among them.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches =
        glob::glob_with(pattern, options).map_err(|error| format!("is not a valid glob: {}", error.msg))?;
    let mut paths: Vec<_> = matches.collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    paths.dedup();
    if paths.is_empty() {
        Err("no file matches; paths start from the working directory".into())
    } else {
        Ok(paths)
    }
}
