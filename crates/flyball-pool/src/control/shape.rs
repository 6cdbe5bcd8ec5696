//! The ways in which latency may grow with the number in flight.

/// Latency is the unloaded one times (1 + loadᵏ)^(p/k), where the load is the number in flight over the capacity.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    /// k: how suddenly the service saturates.
    sharpness: f64,
    /// p: 1 if the excess only waits, and 2 if it also lowers the throughput.
    power: f64,
    /// Whether load adds the same wait to quick and slow attempts. If not, it multiplies their durations.
    pub adds_wait: bool,
    /// The share of services that are taken to be like this, before anything is known.
    pub prior: f64,
}

pub(super) const SHAPES: [Shape; 6] = [
    // Workers with a queue: many, and a few or a lock.
    Shape { sharpness: 14.0, power: 1.0, adds_wait: true, prior: 0.28 },
    Shape { sharpness: 4.0, power: 1.0, adds_wait: true, prior: 0.18 },
    // Calls share the processors, or slow each other down from the start.
    Shape { sharpness: 6.0, power: 1.0, adds_wait: false, prior: 0.08 },
    Shape { sharpness: 2.0, power: 1.0, adds_wait: false, prior: 0.16 },
    // The service thrashes, gradually or all at once.
    Shape { sharpness: 2.0, power: 2.0, adds_wait: false, prior: 0.26 },
    Shape { sharpness: 5.0, power: 2.0, adds_wait: false, prior: 0.04 },
];

/// What a load does to latency.
#[derive(Debug, Clone, Copy)]
pub(super) struct Inflation {
    /// The logarithm of the latency over the unloaded one.
    pub log: f64,
    /// The relative change in latency for a relative change in load.
    pub elasticity: f64,
}

impl Shape {
    pub fn inflation(self, log_load: f64) -> Inflation {
        let exponent = self.sharpness * log_load;
        // Far from the capacity the curve is straight, which saves most of the work.
        let (softplus, logistic) = match exponent {
            ..-8.0 => (0.0, 0.0),
            8.0.. => (exponent, 1.0),
            _ => {
                let sum = 1.0 + exponent.exp();
                (sum.ln(), 1.0 - sum.recip())
            }
        };
        Inflation { log: self.power / self.sharpness * softplus, elasticity: self.power * logistic }
    }
}
