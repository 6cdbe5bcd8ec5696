//! How much durations vary by chance.

use super::Seconds;

/// About how many durations are remembered.
const MEMORY: f64 = 200.0;

/// Compares each duration with the one before, so that neither a change of level nor one huge outlier
/// passes for jitter.
#[derive(Debug, Clone, Copy)]
pub(super) struct Jitter {
    previous: Option<Seconds>,
    /// The mean of ((a − b)/(a + b))²: 0 for constant durations and 1/3 for exponential ones.
    contrast: f64,
    weight: f64,
}

impl Default for Jitter {
    fn default() -> Self {
        Self { previous: None, contrast: 0.1, weight: 2.0 }
    }
}

impl Jitter {
    pub fn record(&mut self, duration: Seconds) {
        if let Some(previous) = self.previous.replace(duration).filter(|previous| previous + duration > 0.0) {
            self.weight = (self.weight + 1.0).min(MEMORY);
            let contrast = ((duration - previous) / (duration + previous)).powi(2);
            self.contrast += (contrast - self.contrast) / self.weight;
        }
    }

    /// How much longer than the mean an attempt will take, for each second that it has lasted: 0 for
    /// constant durations and 1 for exponential ones.
    pub fn overrun(self) -> f64 {
        (3.5 * self.contrast).min(1.0)
    }

    /// The variance of durations over the square of their mean.
    pub fn relative_variance(self) -> f64 {
        self.overrun() / (2.0 - self.overrun())
    }
}
