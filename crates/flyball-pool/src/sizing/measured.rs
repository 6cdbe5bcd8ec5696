//! Demand as it was observed.

use super::SizingError;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Measured {
    /// Distinct levels with their weights, lowest first.
    levels: Vec<(f64, f64)>,
    total_weight: f64,
}

impl Measured {
    pub fn new(samples: impl Iterator<Item = (f64, f64)>) -> Result<Self, SizingError> {
        let mut levels = Vec::new();
        for ((level, weight), position) in samples.zip(1..) {
            for (part, value) in [("value", level), ("weight", weight)] {
                if !(value.is_finite() && value >= 0.0) {
                    return Err(SizingError::BadSample { position, part, value });
                }
            }
            levels.push((level, weight));
        }
        levels.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        levels.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            if same {
                kept.1 += next.1;
            }
            same
        });
        let total_weight = levels.iter().map(|(_, weight)| weight).sum();
        if super::error::not_negative("the sum of the weights", total_weight)? == 0.0 {
            return Err(SizingError::NoSamples);
        }
        Ok(Self { levels, total_weight })
    }

    /// P(X > x).
    pub fn tail(&self, x: f64) -> f64 {
        self.mean_above(x, |_| 1.0)
    }

    /// The integral of [`tail`](Self::tail) from `from` to `to`.
    pub fn area(&self, from: f64, to: f64) -> f64 {
        self.mean_above(from, |level| level.min(to) - from)
    }

    fn mean_above(&self, floor: f64, term: impl Fn(f64) -> f64) -> f64 {
        let above = &self.levels[self.levels.partition_point(|&(level, _)| level <= floor)..];
        // An empty `sum` is -0, which would print with its sign.
        above.iter().fold(0.0, |sum, &(level, weight)| sum + weight * term(level)) / self.total_weight
    }
}
