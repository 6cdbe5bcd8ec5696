//! Input that no advice can be given on.

use std::io;

use flyball_pool::sizing::SizingError;

/// Why there is no advice, or no picture of it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A cost or ζ is out of its range.
    #[error(transparent)]
    Costs(SizingError),
    /// A workload's samples or parameters are unusable, or it has no best size.
    #[error("{workload}: {cause}")]
    #[non_exhaustive]
    Demand {
        /// The workload, in words.
        workload: String,
        /// What the model said.
        cause: SizingError,
    },
    /// No distribution has this name.
    #[error("there is no distribution `{0}`; choose from: {names}", names = crate::distribution::names())]
    UnknownDistribution(String),
    /// The distribution has no such parameter.
    #[error("the {distribution} distribution has no parameter `{parameter}`; choose from: {known}")]
    #[non_exhaustive]
    UnknownParameter {
        /// The distribution's name.
        distribution: &'static str,
        /// What was given.
        parameter: String,
        /// The parameters that it has.
        known: String,
    },
    /// The list of workloads is empty.
    #[error("there is no record of demand to advise on")]
    NoWorkload,
    /// The list of ratios is empty.
    #[error("give at least one value of zeta")]
    NoZeta,
    /// The costs could not be measured.
    #[error("cannot measure the cost of a thread on this machine ({0}); give zeta, or both costs")]
    Measuring(io::Error),
    /// The picture could not be drawn.
    #[error("cannot draw the plot: {0}")]
    Drawing(String),
}

impl Error {
    pub(crate) fn in_workload(workload: &str, cause: SizingError) -> Self {
        Self::Demand { workload: workload.into(), cause }
    }
}
