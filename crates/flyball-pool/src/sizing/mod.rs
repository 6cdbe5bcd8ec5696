//! How many threads are worth keeping, after Freire, Frantz, Roos-Frantz and Sawicki (TEMA 20(1), 2019).
//!
//! Let c1 be the cost of creating and destroying a thread, c2 the cost of a pooled one, and X the
//! [`Demand`]: the number of tasks that want a thread at once. Against one thread per task, a pool of n gains
//!
//! ```text
//! E(n) = c1·E[min(X, n)] − c2·n
//! ```
//!
//! which peaks where P(X > n) = ζ = c2/c1. The model takes demand as given, so it says how many threads to
//! keep, not how many to let run.
//!
//! ```
//! use flyball_pool::sizing::{Costs, Demand};
//!
//! let busy_threads = [1.0, 2.0, 2.0, 3.0, 3.0, 3.0, 4.0, 4.0, 5.0, 40.0];
//! let advice = Demand::from_samples(busy_threads)?.advise(Costs::from_zeta(0.15)?)?;
//! assert_eq!(advice.threads, 5);
//! assert_eq!(advice.share_above, 0.1);
//! # Ok::<(), flyball_pool::sizing::SizingError>(())
//! ```

mod costs;
mod demand;
mod density;
mod error;
mod measured;

pub use costs::Costs;
pub use demand::{Advice, Demand};
pub use error::SizingError;
