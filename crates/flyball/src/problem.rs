use std::io::Write;
use std::process::ExitCode;

use flyball_yaml::InvalidFile;

use crate::log::one_line;

/// Why a command did not succeed.
pub enum Problem {
    /// A wrong call or an invalid file. Nothing has run.
    Invalid(String),
    /// The run failed or left dead letters.
    Failed(String),
}

impl Problem {
    pub fn invalid(reason: impl ToString) -> Self {
        Self::Invalid(reason.to_string())
    }

    pub fn failed(reason: impl ToString) -> Self {
        Self::Failed(reason.to_string())
    }

    /// Tells the user, and gives the exit code.
    pub fn announce(self) -> ExitCode {
        let (Self::Invalid(reason) | Self::Failed(reason)) = &self;
        let _ = writeln!(std::io::stderr(), "{}", one_line(reason));
        ExitCode::from(if matches!(self, Self::Invalid(_)) { 2 } else { 1 })
    }
}

impl From<flyball_store::Error> for Problem {
    fn from(error: flyball_store::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<InvalidFile> for Problem {
    fn from(invalid: InvalidFile) -> Self {
        Self::Invalid(invalid.to_string())
    }
}

impl From<flyball_steps::ConfigErrors> for Problem {
    fn from(mistakes: flyball_steps::ConfigErrors) -> Self {
        Self::invalid(mistakes)
    }
}
