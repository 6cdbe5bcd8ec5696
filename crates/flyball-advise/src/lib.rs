//! Turns a record of demand into a pool size, the settings for it and a picture of why.
//!
//! ```
//! use flyball_advise::{Pricing, Report, Workload};
//!
//! let busy = Workload::samples("busy_threads", [1.0, 2.0, 2.0, 3.0, 3.0, 3.0, 4.0, 4.0, 5.0, 40.0])?;
//! let report = Report::new([busy], Pricing::Zetas(vec![0.15]))?;
//!
//! assert_eq!(report.advice().next().unwrap().threads, 5);
//! assert!(report.to_string().contains("general: {core: 5, max: 40,"));
//! assert!(report.to_svg()?.starts_with("<svg"));
//! # Ok::<(), flyball_advise::Error>(())
//! ```
//!
//! The model is [`flyball_pool::sizing`]. This crate reads and writes no files.

mod distribution;
mod error;
mod format;
mod plot;
mod pricing;
mod report;
mod settings;
mod text;
mod workload;

pub use error::Error;
pub use pricing::Pricing;
pub use report::{Advice, Report};
pub use workload::Workload;
