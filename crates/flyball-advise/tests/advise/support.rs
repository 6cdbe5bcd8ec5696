//! Short ways to get a report.

use std::time::Duration;

use flyball_advise::{Pricing, Report, Workload};
use flyball_pool::monitor::DemandHistogram;

pub fn paper(name: &str) -> Workload {
    Workload::distribution(name, &[]).unwrap()
}

/// A pool that spent so many seconds at each level.
pub fn pool(name: &str, levels: &[(usize, u64)]) -> Workload {
    pool_of(usize::MAX, name, levels)
}

pub fn pool_of(max_threads: usize, name: &str, levels: &[(usize, u64)]) -> Workload {
    let mut histogram = DemandHistogram::new();
    levels.iter().for_each(|&(level, seconds)| histogram.record(level, Duration::from_secs(seconds)));
    Workload::pool(name, &histogram, max_threads).unwrap()
}

pub fn at_zetas(workloads: impl IntoIterator<Item = Workload>, zetas: &[f64]) -> Report {
    Report::new(workloads, Pricing::Zetas(zetas.into())).unwrap()
}
