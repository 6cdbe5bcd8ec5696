//! Input that the model cannot use.

/// Why the model has no answer.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SizingError {
    /// A cost or a parameter is out of its range.
    #[error("{name} must be {expected}, but is {value}")]
    #[non_exhaustive]
    OutOfRange {
        /// Which number it is.
        name: &'static str,
        /// Its range, in words.
        expected: &'static str,
        /// What was given.
        value: f64,
    },
    /// A sample or its weight is negative, infinite or not a number.
    #[error("the {part} of sample {position} must be a finite number, 0 or more, but is {value}")]
    #[non_exhaustive]
    BadSample {
        /// The sample's position in the input, counted from 1.
        position: usize,
        /// `value` or `weight`.
        part: &'static str,
        /// What was given.
        value: f64,
    },
    /// There are no samples, or none with any weight.
    #[error("there are no samples of demand, or all have a weight of 0")]
    NoSamples,
    /// Each further thread gains more than it costs, as far as can be counted.
    #[error("there is no best size: at zeta = {zeta:?} the gain keeps rising with each thread")]
    #[non_exhaustive]
    NoOptimum {
        /// The ratio of the costs.
        zeta: f64,
    },
}

pub(super) fn require(
    name: &'static str,
    value: f64,
    holds: bool,
    expected: &'static str,
) -> Result<f64, SizingError> {
    if holds && value.is_finite() {
        Ok(value)
    } else {
        Err(SizingError::OutOfRange { name, expected, value })
    }
}

pub(super) fn positive(name: &'static str, value: f64) -> Result<f64, SizingError> {
    require(name, value, value > 0.0, "a finite number above 0")
}

pub(super) fn not_negative(name: &'static str, value: f64) -> Result<f64, SizingError> {
    require(name, value, value >= 0.0, "a finite number, 0 or more")
}
