use std::io::Write;
use std::process::ExitCode;

use flyball_yaml::InvalidFile;

use crate::cli::log::one_line;

/// Why a command did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum CliError {
    /// A wrong call or an invalid file. Nothing has run.
    #[error("{0}")]
    Invalid(String),
    /// The run failed or left dead letters.
    #[error("{0}")]
    Failed(String),
}

impl CliError {
    pub fn invalid(reason: impl ToString) -> Self {
        Self::Invalid(reason.to_string())
    }

    pub fn failed(reason: impl ToString) -> Self {
        Self::Failed(reason.to_string())
    }

    pub fn no_state(location: &std::path::Path) -> Self {
        Self::Invalid(format!(
            "{}: has no state; give the folder that `run --state` was given",
            location.display()
        ))
    }

    /// Tells the user, and gives the exit code.
    pub fn announce(self) -> ExitCode {
        let (Self::Invalid(reason) | Self::Failed(reason)) = &self;
        let _ = writeln!(std::io::stderr(), "{}", one_line(reason));
        ExitCode::from(if matches!(self, Self::Invalid(_)) { 2 } else { 1 })
    }
}

impl From<flyball_store::Error> for CliError {
    fn from(error: flyball_store::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<InvalidFile> for CliError {
    fn from(invalid: InvalidFile) -> Self {
        Self::Invalid(invalid.to_string())
    }
}

impl From<flyball_flow::ConfigErrors> for CliError {
    fn from(errors: flyball_flow::ConfigErrors) -> Self {
        Self::invalid(errors)
    }
}
