//! A thread pool with priorities, delays, scopes, monitors and a model of its own best size.

mod builder;
mod error;
mod pool;
mod scheduler;
mod size;
mod sync;

pub use builder::{Builder, UnstartedPool, WhenFull};
pub use error::{BuildError, Rejected, ThreadRefused};
pub use pool::Pool;
pub use size::Size;
