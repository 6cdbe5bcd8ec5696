//! The model's answer for each workload at each pair of costs.

use flyball_pool::sizing::Costs;
use serde::Serialize;

use crate::{Error, Pricing, Workload};

/// The best size for one workload at one ζ. It serializes as `threads`, `zeta` and `gain`, with `pool` if
/// there is one.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// The name given to [`Workload::pool`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// How many threads to keep.
    pub threads: u64,
    /// The ratio c2/c1.
    pub zeta: f64,
    /// What they save against one thread per task, in the unit that the [`Pricing`] names.
    pub gain: f64,
    /// The share of time that demand exceeds `threads`, from 0 to 1.
    #[serde(skip)]
    pub share_above: f64,
}

/// Advice on some workloads. It displays as text for an operator, with the settings to paste.
#[derive(Debug, Clone)]
pub struct Report {
    pub(crate) pricing: Pricing,
    /// Never empty.
    pub(crate) costs: Vec<Costs>,
    pub(crate) entries: Vec<WorkloadAdvice>,
}

#[derive(Debug, Clone)]
pub(crate) struct WorkloadAdvice {
    pub workload: Workload,
    /// One for each of the report's costs.
    pub advice: Vec<Advice>,
}

impl Report {
    /// Runs the model.
    ///
    /// # Errors
    ///
    /// If there is no workload, a cost is out of range or cannot be measured, or a gain never stops rising.
    pub fn new(workloads: impl IntoIterator<Item = Workload>, pricing: Pricing) -> Result<Self, Error> {
        let workloads = Vec::from_iter(workloads);
        let costs = pricing.costs(&workloads)?;
        let entries = workloads.into_iter().map(|workload| WorkloadAdvice::new(workload, &costs));
        let entries = entries.collect::<Result<Vec<_>, _>>()?;
        if entries.is_empty() {
            return Err(Error::NoWorkload);
        }
        Ok(Self { pricing, costs, entries })
    }

    /// The advice on each workload in turn, at each ζ in turn.
    pub fn advice(&self) -> impl Iterator<Item = &Advice> {
        self.entries.iter().flat_map(|entry| &entry.advice)
    }
}

impl WorkloadAdvice {
    fn new(workload: Workload, costs: &[Costs]) -> Result<Self, Error> {
        let advise = |&costs: &Costs| {
            let best = workload.demand.advise(costs);
            let best = best.map_err(|cause| Error::in_workload(&workload.title, cause))?;
            Ok(Advice {
                pool: workload.pool_name().map(String::from),
                threads: best.threads,
                zeta: costs.zeta(),
                gain: best.gain,
                share_above: best.share_above,
            })
        };
        let advice = costs.iter().map(advise).collect::<Result<_, _>>()?;
        Ok(Self { workload, advice })
    }
}
