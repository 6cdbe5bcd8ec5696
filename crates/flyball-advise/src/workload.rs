//! Demand, with where it came from.

use flyball_pool::monitor::DemandHistogram;
use flyball_pool::sizing::{Costs, Demand, SizingError};

use crate::{Error, distribution};

/// The demand on one pool: how many tasks want a thread at once.
#[derive(Debug, Clone)]
pub struct Workload {
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) origin: Origin,
    pub(crate) demand: Demand,
    /// The share of a pool's busy time in which tasks waited although it had all its threads.
    pub(crate) backlog_share: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Pool,
    Samples,
    Distribution,
}

impl Workload {
    /// What a monitor recorded of the pool `name`, which could have `max_threads`.
    ///
    /// Idle time is left out, since no size gains or loses anything in it. Tasks beyond `max_threads` are backlog: they
    /// show how long the queue was, not how many threads would have been used.
    ///
    /// # Errors
    ///
    /// If no time was recorded.
    pub fn pool(name: &str, histogram: &DemandHistogram, max_threads: usize) -> Result<Self, Error> {
        let seconds_above = |floor| {
            histogram.iter().filter(|&(level, _)| level > floor).map(|(_, time)| time.as_secs_f64()).sum()
        };
        let busy: f64 = seconds_above(0);
        let levels = histogram.iter().filter(|&(level, _)| level > 0 || busy == 0.0);
        let demand = Demand::from_weighted(
            levels.map(|(level, time)| (level.min(max_threads) as f64, time.as_secs_f64())),
        );
        let backlog_share = if busy > 0.0 { seconds_above(max_threads) / busy } else { 0.0 };
        Ok(Self { backlog_share, ..Self::new(name, format!("pool `{name}`"), Origin::Pool, demand)? })
    }

    /// Demand sampled at even intervals, such as a column of another server's busy threads.
    ///
    /// # Errors
    ///
    /// If there is no sample, or one is negative or not finite.
    pub fn samples(name: &str, samples: impl IntoIterator<Item = f64>) -> Result<Self, Error> {
        Self::new(name, format!("samples of `{name}`"), Origin::Samples, Demand::from_samples(samples))
    }

    /// A named distribution. Parameters that are left out have the paper's values:
    ///
    /// | Name | Parameters |
    /// |---|---|
    /// | `uniform` | `low` 0, `high` 10 |
    /// | `exponential` | `mean` 1 |
    /// | `pareto` | `shape` 1, `minimum` 1 |
    /// | `gamma` | `shape` 2, `scale` 1 |
    ///
    /// # Errors
    ///
    /// If the name or a parameter is unknown, or a value is out of its range.
    pub fn distribution(name: &str, parameters: &[(&str, f64)]) -> Result<Self, Error> {
        let family = distribution::find(name).ok_or_else(|| Error::UnknownDistribution(name.into()))?;
        let (names, mut values): (Vec<_>, Vec<_>) = family.defaults.iter().copied().unzip();
        for &(parameter, value) in parameters {
            let Some(index) = names.iter().position(|known| *known == parameter) else {
                return Err(Error::UnknownParameter {
                    distribution: family.name,
                    parameter: parameter.into(),
                    known: names.join(", "),
                });
            };
            values[index] = value;
        }
        let chosen = Vec::from_iter(names.iter().zip(&values).map(|(name, value)| format!("{name} {value}")));
        let title = format!("{} distribution ({})", family.name, chosen.join(", "));
        Self::new(name, title, Origin::Distribution, (family.build)(&values))
    }

    fn new(
        name: &str,
        title: String,
        origin: Origin,
        demand: Result<Demand, SizingError>,
    ) -> Result<Self, Error> {
        let demand = demand.map_err(|cause| Error::in_workload(&title, cause))?;
        Ok(Self { name: name.into(), title, origin, demand, backlog_share: 0.0 })
    }

    /// The ζ at which nearly every task finds a thread; see [`Demand::zeta_if_idle_is_free`].
    pub fn default_zeta(&self) -> f64 {
        self.demand.zeta_if_idle_is_free()
    }

    pub(crate) fn pool_name(&self) -> Option<&str> {
        (self.origin == Origin::Pool).then_some(&self.name)
    }

    /// The size that demand exceeds about `share` of the time, which is the best size at ζ = `share`.
    /// A heavy tail may have none that can be counted.
    pub(crate) fn size_exceeded(&self, share: f64) -> Option<u64> {
        let costs = Costs::from_zeta(share).ok()?;
        let advice = self.demand.advise(costs).ok()?;
        Some(advice.threads)
    }
}
