//! The log: standard error or a file, as text or JSON Lines.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use flyball_json::Value;
pub use flyball_steps::one_line;
use flyball_steps::{Level, Log};
use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LogSettings {
    level: Level,
    file: Option<PathBuf>,
    format: Format,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Text,
    #[serde(alias = "jsonl")]
    Json,
}

pub struct Logger {
    level: Level,
    format: Format,
    file: Option<File>,
    /// Is wiped and drawn again around each line on standard error.
    pub bar: OnceLock<ProgressBar>,
}

#[derive(Serialize)]
struct Entry<'a> {
    time: &'a str,
    level: Level,
    source: &'a str,
    message: &'a str,
}

impl Logger {
    pub fn open(LogSettings { level, file, format }: &LogSettings) -> Result<Self, Problem> {
        let file = file.as_deref().map(|path| create(path, true)).transpose()?;
        Ok(Self { level: *level, format: *format, file, bar: OnceLock::new() })
    }

    /// Keeps the reason for a failure in the log file too. Standard error gets it in any case.
    pub fn note_failure(&self, flow: &str, reason: &str) {
        if self.file.is_some() {
            self.write(Level::Error, flow, reason);
        }
    }
}

impl Log for Logger {
    fn write(&self, level: Level, source: &str, message: &str) {
        if level < self.level {
            return;
        }
        let time = &format!("{:.3}", Timestamp::now());
        let mut line = match self.format {
            Format::Text => format!("{time} {level} {}: {}", one_line(source), one_line(message)),
            Format::Json => {
                serde_json::to_string(&Entry { time, level, source, message }).unwrap_or_default()
            }
        };
        line.push('\n');
        if self.file.as_ref().is_some_and(|mut file| file.write_all(line.as_bytes()).is_ok()) {
            return;
        }
        // There is nowhere left to report that standard error has failed.
        let print = || drop(std::io::stderr().write_all(line.as_bytes()));
        self.bar.get().map_or_else(print, |bar| bar.suspend(print));
    }
}

/// A field of `value`, fit for one line.
pub fn text(value: &Value, key: &str) -> String {
    value.field(key).map(|field| one_line(&field.to_text()).into()).unwrap_or_default()
}

/// Opens a file that the command itself writes, and makes its folder. `-` is standard output.
pub fn create(path: &Path, append: bool) -> Result<File, Problem> {
    if path == "-" || path == "/dev/stdout" {
        return std::io::stdout()
            .as_fd()
            .try_clone_to_owned()
            .map(File::from)
            .map_err(|error| Problem::Invalid(error.to_string()));
    }
    let open = |()| File::options().create(true).write(true).append(append).truncate(!append).open(path);
    let file = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(open);
    file.map_err(|error| Problem::Invalid(format!("{}: cannot be written: {error}", path.display())))
}
