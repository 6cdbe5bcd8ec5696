use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use flyball_engine::Ack;

/// How much of a flow's input is done: written, filtered out or dead-lettered.
#[derive(Clone, Default)]
pub struct Progress(Vec<Arc<Gauge>>);

/// One source's progress, in a unit of its own.
#[derive(Default)]
pub struct Gauge {
    total: OnceLock<u64>,
    done: AtomicU64,
}

impl Progress {
    /// From 0 to 1, if every source knows how much it has.
    pub fn fraction(&self) -> Option<f64> {
        let fraction = |gauge: &Arc<Gauge>| {
            let total = *gauge.total.get()?;
            Some(if total == 0 { 1.0 } else { (gauge.done.load(Relaxed) as f64 / total as f64).min(1.0) })
        };
        Some(self.0.iter().map(fraction).sum::<Option<f64>>()? / self.0.len() as f64)
    }

    /// Counts one more source.
    pub fn add_source(&mut self, gauge: Arc<Gauge>) {
        self.0.push(gauge);
    }
}

impl Gauge {
    /// Says how much the source has. Only the first call counts.
    pub fn set_total(&self, total: u64) {
        self.total.get_or_init(|| total);
    }

    /// The acknowledgement for a batch that is worth `amount`.
    pub fn ack(self: &Arc<Self>, amount: u64) -> Ack {
        let gauge = self.clone();
        Ack::new(move |done| {
            gauge.done.fetch_add(if done { amount } else { 0 }, Relaxed);
        })
    }
}
