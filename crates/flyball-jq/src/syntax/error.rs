//! Compile errors, and suggestions for unknown names.

use std::fmt;

/// An error in an expression. It displays as one line, with a fix where one is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileError {
    offset: usize,
    message: String,
}

pub(crate) type CompileResult<T> = Result<T, CompileError>;

impl CompileError {
    pub(crate) fn new(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into().replace('\n', "\\n").replace('\r', "\\r") }
    }

    /// Where the error is, in bytes from the start of the source.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for CompileError {}

/// "; did you mean …?" for the known name that is nearest to `wrong`, if any is near.
pub(crate) fn suggestion<'a>(
    sigil: &str,
    wrong: &str,
    known: impl Iterator<Item = &'a str>,
) -> Option<String> {
    let wrong = wrong.to_lowercase();
    let (distance, nearest) =
        known.map(|name| (strsim::osa_distance(&wrong, &name.to_lowercase()), name)).min()?;
    (distance <= (wrong.len() + 1) / 3).then(|| format!("; did you mean `{sigil}{nearest}`?"))
}
