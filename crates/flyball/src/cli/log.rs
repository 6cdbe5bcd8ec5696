//! The log: standard error or a file, as text or JSON Lines.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use flyball_component::one_line;
use flyball_component::{Level, LogLine, Logger};
use flyball_json::Value;
use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::CliError;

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

pub struct Log {
    pub logger: Logger,
    /// Is wiped and drawn again around each line on standard error.
    pub bar: Arc<OnceLock<ProgressBar>>,
    has_file: bool,
}

#[derive(Serialize)]
struct JsonLine {
    time: String,
    #[serde(flatten)]
    line: LogLine,
}

impl Log {
    pub fn open(settings: &LogSettings) -> Result<Self, CliError> {
        let file = settings.file.as_deref().map(|path| create(path, true)).transpose()?;
        let has_file = file.is_some();
        let bar = Arc::<OnceLock<ProgressBar>>::default();
        let format = settings.format;
        let shown_bar = bar.clone();
        let logger = Logger::to_lines(settings.level, move |line| {
            let text = format.line(line);
            if file.as_ref().is_some_and(|mut file| file.write_all(text.as_bytes()).is_ok()) {
                return;
            }
            // There is nowhere left to report that standard error has failed.
            let print = || drop(std::io::stderr().write_all(text.as_bytes()));
            shown_bar.get().map_or_else(print, |bar| bar.suspend(print));
        });
        Ok(Self { logger, bar, has_file })
    }

    /// The log of a command that has no settings file.
    pub fn standard_error() -> Result<Logger, CliError> {
        Ok(Self::open(&LogSettings::default())?.logger)
    }

    /// Keeps the reason for a failure in the log file too. Standard error gets it in any case.
    pub fn note_failure(&self, flow: &str, reason: impl std::fmt::Display) {
        if self.has_file {
            self.logger.named(flow).error(reason);
        }
    }
}

impl Format {
    fn line(self, line: LogLine) -> String {
        let time = format!("{:.3}", Timestamp::now());
        match self {
            Self::Text => format!("{time} {line}\n"),
            Self::Json => serde_json::to_string(&JsonLine { time, line }).unwrap_or_default() + "\n",
        }
    }
}

/// A field of `value`, fit for one line.
pub fn text(value: &Value, key: &str) -> String {
    value.field(key).map(|field| one_line(&field.to_text()).into()).unwrap_or_default()
}

/// Opens a file that the command itself writes, and makes its folder. `-` is standard output.
pub fn create(path: &Path, append: bool) -> Result<File, CliError> {
    if path == "-" || path == "/dev/stdout" {
        return std::io::stdout()
            .as_fd()
            .try_clone_to_owned()
            .map(File::from)
            .map_err(|error| CliError::Invalid(error.to_string()));
    }
    let open = |()| File::options().create(true).write(true).append(append).truncate(!append).open(path);
    let file = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(open);
    file.map_err(|error| CliError::Invalid(format!("{}: cannot be written: {error}", path.display())))
}
