//! Where the model's two costs come from.

use flyball_pool::sizing::Costs;

use crate::Error;

/// What a new thread costs (c1) and what a pooled one costs (c2).
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Pricing {
    /// Both are [measured](Costs::measure) now. Gains are in seconds.
    #[default]
    ThisMachine,
    /// Both are given, in seconds, and so are the gains.
    Seconds {
        /// The cost of creating and destroying a thread.
        c1: f64,
        /// The cost of a pooled thread.
        c2: f64,
    },
    /// One or more ratios ζ = c2/c1, each with its own advice. Gains are in units of c1.
    Zetas(Vec<f64>),
}

impl Pricing {
    /// The costs to advise on: at least one pair.
    pub(crate) fn costs(&self) -> Result<Vec<Costs>, Error> {
        match self {
            Self::ThisMachine => Ok(vec![Costs::measure().map_err(Error::Measuring)?]),
            Self::Seconds { c1, c2 } => Ok(vec![Costs::new(*c1, *c2).map_err(Error::Costs)?]),
            Self::Zetas(zetas) if zetas.is_empty() => Err(Error::NoZeta),
            Self::Zetas(zetas) => {
                zetas.iter().map(|&zeta| Costs::from_zeta(zeta).map_err(Error::Costs)).collect()
            }
        }
    }

    pub(crate) fn is_in_seconds(&self) -> bool {
        !matches!(self, Self::Zetas(_))
    }
}
