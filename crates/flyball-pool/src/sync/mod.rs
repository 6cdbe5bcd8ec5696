//! Locks, threads and the clock, in one place so that the model checker can stand in for them.

#[cfg_attr(all(test, feature = "model-check"), path = "model.rs")]
mod system;

pub(crate) use system::*;
