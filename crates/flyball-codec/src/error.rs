//! The errors of this crate. Each is worded for the user, and says what to do about it.

use std::fmt::Display;
use std::io;

use thiserror::Error;

use crate::position::{column_after, count_line_ends};

pub(crate) const WRONG_ENCODING: &str =
    "set `encoding` to the one that the file was saved in, such as `windows-1252`";

/// What is wrong with some text.
#[derive(Clone, Debug, Error)]
#[error("{reason}")]
pub struct DecodeError {
    reason: String,
    location: Option<Location>,
}

#[derive(Clone, Copy, Debug)]
struct Location {
    syntax: &'static str,
    offset: usize,
}

impl DecodeError {
    /// An error in the text as a whole, or one whose `reason` says where it is.
    pub fn new(reason: impl Display) -> Self {
        Self { reason: reason.to_string(), location: None }
    }

    /// An error at a byte of the text, which reaches the user as "not valid `syntax` at line 3, column 7: `reason`".
    pub fn at(syntax: &'static str, offset: usize, reason: impl Display) -> Self {
        Self { reason: reason.to_string(), location: Some(Location { syntax, offset }) }
    }

    pub(crate) fn has_offset(&self) -> bool {
        self.location.is_some()
    }

    /// Words the offset as a line and a column. `text` starts on `line`, after `column` characters.
    pub(crate) fn locate(self, text: &[u8], line: u64, column: impl FnOnce() -> usize) -> Self {
        let Some(Location { syntax, offset }) = self.location else { return self };
        let before = &text[..offset.min(text.len())];
        let line = line + count_line_ends(before);
        let column = column_after(before, column()) + 1;
        Self::new(format_args!("not valid {syntax} at line {line}, column {column}: {}", self.reason))
    }
}

impl From<String> for DecodeError {
    fn from(reason: String) -> Self {
        Self { reason, location: None }
    }
}

impl From<&str> for DecodeError {
    fn from(reason: &str) -> Self {
        Self::new(reason)
    }
}

/// Why a record was not printed.
#[derive(Clone, Debug, Error)]
pub enum EncodeError {
    /// This record cannot be written, but others can.
    #[error("{0}")]
    Record(String),
    /// Nothing more can be written to this output.
    #[error("{0}")]
    Output(String),
}

impl EncodeError {
    /// An [`EncodeError::Record`].
    pub fn record(reason: impl Display) -> Self {
        Self::Record(reason.to_string())
    }

    /// An [`EncodeError::Output`].
    pub fn output(reason: impl Display) -> Self {
        Self::Output(reason.to_string())
    }
}

/// Why a stream cannot be read any further.
#[derive(Debug, Error)]
pub enum ReadError {
    /// It could not be opened.
    #[error("cannot be read: {0}{advice}", advice = advice_on_opening(.0))]
    Open(#[from] io::Error),
    /// Its bytes stopped coming.
    #[error("cannot be read: {error}")]
    Io {
        /// The line that was reached.
        line: u64,
        /// The cause.
        error: io::Error,
    },
    /// There is no telling where the next record ends.
    #[error("{error}")]
    Invalid {
        /// The line that was reached.
        line: u64,
        /// The cause.
        error: DecodeError,
    },
}

impl ReadError {
    /// The line that was reached, if the stream could be opened.
    pub fn line(&self) -> Option<u64> {
        match self {
            Self::Open(_) => None,
            Self::Io { line, .. } | Self::Invalid { line, .. } => Some(*line),
        }
    }

    /// The message as `name:line: reason`.
    pub fn in_file(&self, name: impl Display) -> String {
        match self.line() {
            Some(line) => format!("{name}:{line}: {self}"),
            None => format!("{name}: {self}"),
        }
    }
}

fn advice_on_opening(error: &io::Error) -> &'static str {
    if error.kind() == io::ErrorKind::NotFound { "; paths start from the working directory" } else { "" }
}

/// Why there is no format for a name or a path.
#[derive(Clone, Debug, Error)]
pub enum FormatError {
    /// No format has the name. The message goes after the name of the setting.
    #[error("cannot be `{name}`; {advice}")]
    UnknownName {
        /// As it was written.
        name: String,
        /// The closest name, or all of them.
        advice: String,
    },
    /// No format has the extension.
    #[error("`.{extension}` names no known format; set `format` to {choices}")]
    UnknownExtension {
        /// In lower case, without the dot.
        extension: String,
        /// The names of all formats.
        choices: String,
    },
    /// The extension is that of a kind of workbook which cannot be used.
    #[error("only workbooks in the format `.xlsx` can be used; save it as that")]
    UnsupportedWorkbook,
    /// The format was left out of this build.
    #[error("needs the format `{feature}`, which this build leaves out; build with `--features {feature}`")]
    LeftOut {
        /// The cargo feature, which has the name of the format.
        feature: &'static str,
    },
}

/// A setting that cannot be used as it is.
#[derive(Clone, Debug, Error)]
#[error("{message}")]
pub struct SettingError {
    /// The name of the setting.
    pub key: &'static str,
    /// What is wrong, and how to put it right.
    pub message: String,
}
