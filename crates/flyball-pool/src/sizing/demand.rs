//! A distribution of demand, its gain curve and the curve's peak.

use super::density::Density;
use super::error::{not_negative, positive, require};
use super::measured::Measured;
use super::{Costs, SizingError};

/// Beyond this, an `f64` cannot tell n from n + 1.
const MAX_THREADS: u64 = 1 << 52;

/// A gain this close to its cost is a tie that rounding has blurred.
const TIE: f64 = 1.0 + 16.0 * f64::EPSILON;

const ZETAS: [f64; 9] = [0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001];
const SERVED_SHARE: f64 = 0.995;

/// The distribution of the number of tasks that want a thread at once.
///
/// The constants are the paper's four densities. Every constructor rejects NaN and infinities.
///
/// ```
/// use flyball_pool::sizing::{Costs, Demand};
///
/// let costs = Costs::from_zeta(0.01)?;
/// assert_eq!(Demand::GAMMA.advise(costs)?.threads, 7);
/// assert_eq!(Demand::exponential(20.0)?.advise(costs)?.threads, 92);
/// # Ok::<(), flyball_pool::sizing::SizingError>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Demand(Source);

#[derive(Debug, Clone, PartialEq)]
enum Source {
    Density(Density),
    Measured(Measured),
}

/// The best size for a pool.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Advice {
    /// The whole number n ≥ 1 with the highest gain, the smaller on a tie.
    pub threads: u64,
    /// E(n), in the unit of the costs. Below 0, even one pooled thread costs more than it saves.
    pub gain: f64,
    /// The share of time that demand exceeds n, from 0 to 1.
    pub share_above: f64,
}

impl Demand {
    /// Uniform on [0, 10].
    pub const UNIFORM: Self = Self::of(Density::Uniform { low: 0.0, high: 10.0 });
    /// The density e^−x.
    pub const EXPONENTIAL: Self = Self::of(Density::Exponential { mean: 1.0 });
    /// The density 1/x², for x ≥ 1.
    pub const PARETO: Self = Self::of(Density::Pareto { shape: 1.0, minimum: 1.0 });
    /// The density x·e^−x.
    pub const GAMMA: Self = Self::of(Density::Gamma { shape: 2.0, scale: 1.0 });

    const fn of(density: Density) -> Self {
        Self(Source::Density(density))
    }

    /// Uniform from `low` to `high`.
    ///
    /// # Errors
    ///
    /// Unless 0 ≤ `low` < `high`.
    pub fn uniform(low: f64, high: f64) -> Result<Self, SizingError> {
        let low = not_negative("the low end", low)?;
        let high = require("the high end", high, high > low, "a finite number above the low end")?;
        Ok(Self::of(Density::Uniform { low, high }))
    }

    /// Exponential with this mean.
    ///
    /// # Errors
    ///
    /// Unless the mean is above 0.
    pub fn exponential(mean: f64) -> Result<Self, SizingError> {
        Ok(Self::of(Density::Exponential { mean: positive("the mean", mean)? }))
    }

    /// Pareto, with P(X > x) = (`minimum`/x)^`shape`.
    ///
    /// # Errors
    ///
    /// Unless both are above 0.
    pub fn pareto(shape: f64, minimum: f64) -> Result<Self, SizingError> {
        let shape = positive("the shape", shape)?;
        let minimum = positive("the minimum", minimum)?;
        Ok(Self::of(Density::Pareto { shape, minimum }))
    }

    /// Gamma, with mean `shape`·`scale`.
    ///
    /// # Errors
    ///
    /// Unless both are above 0, their product is finite and the shape is at most 1,000,000.
    pub fn gamma(shape: f64, scale: f64) -> Result<Self, SizingError> {
        // Past that shape the incomplete gamma function is slow and loses its precision.
        let shape = require("the shape", shape, shape > 0.0 && shape <= 1e6, "above 0 and at most 1000000")?;
        let scale = positive("the scale", scale)?;
        positive("the mean", shape * scale)?;
        Ok(Self::of(Density::Gamma { shape, scale }))
    }

    /// Demand sampled at even intervals, such as a server's count of busy threads.
    ///
    /// # Errors
    ///
    /// If there is no sample, or one is negative.
    pub fn from_samples(samples: impl IntoIterator<Item = f64>) -> Result<Self, SizingError> {
        Self::from_weighted(samples.into_iter().map(|level| (level, 1.0)))
    }

    /// A histogram: pairs of a level of demand and its weight, such as the seconds spent there.
    ///
    /// # Errors
    ///
    /// If no level has any weight, or a number is negative.
    pub fn from_weighted(levels: impl IntoIterator<Item = (f64, f64)>) -> Result<Self, SizingError> {
        Measured::new(levels.into_iter()).map(|measured| Self(Source::Measured(measured)))
    }

    /// P(X > `threads`): the share of time that demand exceeds a pool of this size.
    pub fn share_above(&self, threads: f64) -> f64 {
        match &self.0 {
            _ if threads < 0.0 => 1.0,
            Source::Density(density) => density.tail(threads),
            Source::Measured(measured) => measured.tail(threads),
        }
    }

    /// E(`threads`): what a pool of this size gains against one thread per task. The size is 0 or more, and
    /// may be a fraction so that the curve can be drawn.
    pub fn gain(&self, threads: f64, costs: Costs) -> f64 {
        costs.c1() * self.area(0.0, threads) - costs.c2() * threads
    }

    /// Finds the best size, in time that grows with its logarithm.
    ///
    /// # Errors
    ///
    /// If the gain never stops rising (ζ = 0 and demand has no upper bound), or not before 2⁵² threads.
    pub fn advise(&self, costs: Costs) -> Result<Advice, SizingError> {
        let zeta = costs.zeta();
        if zeta == 0.0 && matches!(self.0, Source::Density(density) if !density.is_bounded()) {
            return Err(SizingError::NoOptimum { zeta });
        }
        // E is concave, so the best size is the first at which one more thread does not pay.
        let one_more_pays = |threads: u64| self.area(threads as f64, (threads + 1) as f64) > zeta * TIE;
        let mut too_few = 0;
        let mut enough = 1;
        while one_more_pays(enough) {
            if enough == MAX_THREADS {
                return Err(SizingError::NoOptimum { zeta });
            }
            too_few = enough;
            enough *= 2;
        }
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            if one_more_pays(middle) {
                too_few = middle;
            } else {
                enough = middle;
            }
        }
        let size = enough as f64;
        Ok(Advice { threads: enough, gain: self.gain(size, costs), share_above: self.share_above(size) })
    }

    /// The highest ζ, of some from 0.5 down to 0.001, whose best size serves 99.5% of the tasks that the lowest one's does.
    ///
    /// A sleeping thread takes no time, so no cost of keeping it can be measured. With this ζ, a pool saves nearly all
    /// the time that it could, and keeps no threads for what hardly ever happens.
    pub fn zeta_if_idle_is_free(&self) -> f64 {
        let served = |zeta| {
            let threads = self.advise(Costs::from_zeta(zeta).ok()?).ok()?.threads;
            Some(self.area(0.0, threads as f64))
        };
        let lowest = ZETAS[ZETAS.len() - 1];
        let enough = served(lowest).map_or(f64::INFINITY, |most| SERVED_SHARE * most);
        ZETAS.into_iter().find(|&zeta| served(zeta) >= Some(enough)).unwrap_or(lowest)
    }

    /// E[min(X, `to`)] − E[min(X, `from`)].
    fn area(&self, from: f64, to: f64) -> f64 {
        match &self.0 {
            Source::Density(density) => density.area(from, to),
            Source::Measured(measured) => measured.area(from, to),
        }
    }
}
