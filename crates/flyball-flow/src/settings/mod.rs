//! The settings that say how steps are run, whatever their verbs.

mod pools;
mod restart;
mod synchronized;
mod threading;

pub(crate) use pools::PoolSettings;
pub use pools::Pools;
pub use restart::Restart;
pub(crate) use synchronized::Synchronized;
pub(crate) use threading::MODELS;
pub use threading::{ThreadCount, ThreadingSettings};
