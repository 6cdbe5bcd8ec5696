//! A thread pool with priorities, delays, scopes, monitors and a model of its own best size.
//!
//! ```
//! use flyball_pool::Pool;
//!
//! let pool = Pool::builder().name("resize").build()?.start();
//!
//! // A task with a result.
//! let answer = pool.spawn(|| 6 * 7)?;
//! assert_eq!(answer.join()?, 42);
//!
//! // Tasks that borrow.
//! let mut rows = [[1, 2], [3, 4]];
//! pool.scope(|scope| {
//!     for row in &mut rows {
//!         scope.spawn(|| row.reverse());
//!     }
//! });
//! assert_eq!(rows, [[2, 1], [4, 3]]);
//!
//! pool.shutdown();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Builder`] has the settings and [`Pool`] the ways to run a task. [`monitor`] measures a pool and its
//! process, [`sizing`] turns measured demand into the number of threads worth keeping, [`control`] finds
//! how much work to let run at once, and [`batch`] cuts a list into batches for [`Pool::map_batches`].

pub mod batch;
pub mod control;
mod error;
mod handle;
#[cfg(all(test, feature = "model-check"))]
mod models;
pub mod monitor;
mod pool;
mod scheduler;
mod scope;
mod settings;
mod size;
pub mod sizing;
mod sync;
mod unwind;

pub use error::{BuildError, Declined, Rejected, TaskError, ThreadRefused};
pub use handle::TaskHandle;
pub use pool::{Builder, Pool, TaskBuilder, UnstartedPool};
pub use scope::Scope;
pub use settings::WhenFull;
pub use size::Size;
