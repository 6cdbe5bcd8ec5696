//! What is believed of one number, and how a noisy reading changes that.

/// A reading with a larger surprise counts as impossible. That saves working out how unlikely it is.
const IMPOSSIBLE: f64 = 80.0;

/// A normal distribution.
#[derive(Debug, Clone, Copy)]
pub(super) struct Belief {
    pub mean: f64,
    pub variance: f64,
}

/// One reading of a number.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reading {
    pub value: f64,
    pub variance: f64,
    /// Whether the truth may be any amount higher.
    pub is_lower_bound: bool,
}

impl Belief {
    /// About a logarithm, of which nothing is known.
    pub const NONE: Self = Self { mean: 0.0, variance: 1e4 };

    pub fn certain(mean: f64) -> Self {
        Self { mean, variance: 0.0 }
    }

    /// The one belief with the same mean and variance as these, which have weights.
    pub fn mix(parts: impl IntoIterator<Item = (f64, Self)>) -> Self {
        let (mut total, mut sum, mut squares) = (f64::MIN_POSITIVE, 0.0, 0.0);
        for (weight, part) in parts {
            total += weight;
            sum += weight * part.mean;
            squares += weight * (part.variance + part.mean * part.mean);
        }
        let mean = sum / total;
        Self { mean, variance: (squares / total - mean * mean).max(0.0) }
    }

    /// The mean, and so many standard deviations more.
    pub fn plus_deviations(self, deviations: f64) -> f64 {
        self.mean + deviations * self.variance.sqrt()
    }

    pub fn shifted(self, by: f64) -> Self {
        Self { mean: self.mean + by, ..self }
    }

    pub fn widened(self, by: f64) -> Self {
        Self { variance: self.variance + by, ..self }
    }

    /// The square of how many standard deviations a reading is off. That is 1 on average.
    pub fn surprise(self, reading: Reading) -> f64 {
        let difference = reading.value - self.mean;
        difference * difference / (self.variance + reading.variance)
    }

    /// The likelihood of a reading, and the belief after it: one step of a Kalman filter.
    pub fn given(self, reading: Reading) -> (f64, Self) {
        if reading.is_lower_bound && reading.value < self.mean {
            return (1.0, self);
        }
        let surprise = self.surprise(reading);
        if surprise > IMPOSSIBLE {
            return (0.0, self);
        }
        let spread = self.variance + reading.variance;
        let width = if reading.is_lower_bound { 1.0 } else { spread.sqrt() };
        let gain = self.variance / spread;
        let mean = self.mean + gain * (reading.value - self.mean);
        ((-0.5 * surprise).exp() / width, Self { mean, variance: self.variance * (1.0 - gain) })
    }
}
