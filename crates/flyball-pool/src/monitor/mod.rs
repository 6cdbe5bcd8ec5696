//! Measurements of a pool and of its process, and a thread that takes them at an interval.
//!
//! ```
//! use std::{sync::Arc, time::Duration};
//! use flyball_pool::{Pool, monitor::Monitor};
//!
//! let pool = Arc::new(Pool::builder().monitored(true).build()?.start());
//! let watched = Arc::clone(&pool);
//! let monitor = Monitor::start(Duration::from_secs(1), move |tick| {
//!     let snapshot = watched.snapshot();
//!     let wait = snapshot.timings.and_then(|timings| timings.wait.percentile(99.0));
//!     eprintln!("{:?}: {} done, 99% waited under {wait:?}", tick.elapsed, snapshot.done);
//! })?;
//!
//! pool.execute(|| ())?;
//! pool.shutdown();
//! monitor.stop(); // Writes the last line.
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With the `serde` feature the readings can be serialized, with every time in seconds.

mod demand;
mod durations;
mod gauge;
mod periodic;
mod process;
#[cfg(feature = "serde")]
mod serialize;
mod snapshot;

pub use demand::DemandHistogram;
pub use durations::DurationHistogram;
pub use gauge::DemandGauge;
pub use periodic::{Monitor, Tick};
pub use process::ProcessUsage;
pub use snapshot::{Snapshot, Timings};
