//! Closed forms for the paper's four densities.

use statrs::function::gamma::checked_gamma_ur;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Density {
    Uniform { low: f64, high: f64 },
    Exponential { mean: f64 },
    Pareto { shape: f64, minimum: f64 },
    Gamma { shape: f64, scale: f64 },
}

impl Density {
    pub fn is_bounded(self) -> bool {
        matches!(self, Self::Uniform { .. })
    }

    /// P(X > x), for x ≥ 0.
    pub fn tail(self, x: f64) -> f64 {
        match self {
            Self::Uniform { low, high } => ((high - x) / (high - low)).clamp(0.0, 1.0),
            Self::Exponential { mean } => (-x / mean).exp(),
            Self::Pareto { shape, minimum } => (minimum / x.max(minimum)).powf(shape),
            Self::Gamma { shape, scale } => gamma_tail(shape, x / scale),
        }
    }

    /// The integral of [`tail`](Self::tail) from `from` to `to`. The forms avoid subtracting two integrals
    /// from 0, which far out in the tail would leave only rounding error.
    pub fn area(self, from: f64, to: f64) -> f64 {
        let certain_below = |edge: f64| to.min(edge) - from.min(edge);
        match self {
            Self::Uniform { low, high } => {
                let from = from.clamp(low, high);
                let to = to.clamp(low, high);
                certain_below(low) + (to - from) * self.tail(from.midpoint(to))
            }
            Self::Exponential { mean } => -mean * self.tail(from) * ((from - to) / mean).exp_m1(),
            Self::Pareto { shape, minimum } => {
                let from = from.max(minimum);
                let to = to.max(minimum);
                let log_ratio = ((to - from) / from).ln_1p();
                let power = 1.0 - shape;
                let growth = if power == 0.0 { log_ratio } else { (power * log_ratio).exp_m1() / power };
                certain_below(minimum) + from * self.tail(from) * growth
            }
            Self::Gamma { shape, scale } => {
                let mean_excess =
                    |x: f64| shape * scale * gamma_tail(shape + 1.0, x / scale) - x * self.tail(x);
                mean_excess(from) - mean_excess(to)
            }
        }
    }
}

fn gamma_tail(shape: f64, x: f64) -> f64 {
    // The library rejects both ends of the range.
    checked_gamma_ur(shape, x).unwrap_or(if x > 0.0 { 0.0 } else { 1.0 })
}
