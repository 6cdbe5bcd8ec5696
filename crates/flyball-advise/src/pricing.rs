//! Where the model's two costs come from.

use flyball_pool::sizing::Costs;

use crate::{Error, Workload};

/// On a busy machine, waking a thread can seem to take longer than starting one.
const MIN_SAVED_SHARE: f64 = 0.1;

/// What a new thread costs (c1) and what a pooled one costs (c2).
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Pricing {
    /// c1 is what a pooled thread saves a task, as [measured](Costs::measure) now. c2 is as high as it can be with
    /// [hardly any gain lost](Workload::default_zeta). Gains are in seconds.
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
    pub(crate) fn costs(&self, workloads: &[Workload]) -> Result<Vec<Costs>, Error> {
        match self {
            Self::ThisMachine => {
                let measured = Costs::measure().map_err(Error::Measuring)?;
                let saving = (measured.c1() - measured.c2()).max(MIN_SAVED_SHARE * measured.c1());
                let zetas = workloads.iter().map(Workload::default_zeta);
                Ok(vec![Costs::new(saving, saving * zetas.fold(1.0, f64::min)).map_err(Error::Costs)?])
            }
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
