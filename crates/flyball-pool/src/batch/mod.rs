//! Cuts a list of tasks into batches.
//!
//! [`Batching::queue`] and [`Batching::size`] follow the rules of Oracle Transportation Management, which
//! plan ahead by counting. [`Batching::auto`] decides each batch when a thread is free for it, so neither
//! uneven tasks nor threads that are busy elsewhere mislead it.
//!
//! ```
//! use flyball_pool::batch::Batching;
//!
//! let plan = Batching::queue().min_batch_size(800).plan(10_000, 20).unwrap();
//! assert_eq!((plan.batches(), plan.batch_size(), plan.in_caller()), (12, 833, false));
//! ```

mod map;
mod plan;
mod splitter;

pub use plan::Plan;
pub use splitter::Splitter;

/// The former name of [`Splitter`].
#[deprecated(note = "renamed to `Splitter`")]
pub type Dealer = Splitter;

/// The rule for the size of batches. The default is [`auto`](Self::auto).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batching {
    rule: Rule,
    min_batch_size: usize,
    parallel_threshold: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    Auto,
    Queue,
    Size(usize),
}

impl Batching {
    /// Batches start small, grow while that saves overhead, and shrink towards the end.
    pub fn auto() -> Self {
        Self::new(Rule::Auto)
    }

    /// One batch for each thread of the pool, or fewer if they would be below the minimum size.
    pub fn queue() -> Self {
        Self::new(Rule::Queue)
    }

    /// Batches of `tasks`, or of the minimum size if that is more. The last takes what is left.
    pub fn size(tasks: usize) -> Self {
        Self::new(Rule::Size(tasks))
    }

    fn new(rule: Rule) -> Self {
        Self { rule, min_batch_size: 1, parallel_threshold: 2 }
    }

    /// The fewest tasks in a batch. The default, and the least, is 1.
    #[must_use]
    pub fn min_batch_size(self, tasks: usize) -> Self {
        Self { min_batch_size: tasks.max(1), ..self }
    }

    /// With fewer batches than this, they all run on the caller's thread. The default is 2.
    #[must_use]
    pub fn parallel_threshold(self, batches: usize) -> Self {
        Self { parallel_threshold: batches, ..self }
    }

    /// The batches for `tasks` on a pool of `threads`. None if they are only decided while running.
    pub fn plan(self, tasks: usize, threads: usize) -> Option<Plan> {
        let max_batches = tasks / self.min_batch_size;
        match self.rule {
            Rule::Auto if max_batches >= self.parallel_threshold.max(2) => None,
            Rule::Auto => Some(Plan::evenly(tasks, 1, self.parallel_threshold)),
            Rule::Queue => {
                Some(Plan::evenly(tasks, threads.min(max_batches).max(1), self.parallel_threshold))
            }
            Rule::Size(size) => {
                Some(Plan::by_size(tasks, size.max(self.min_batch_size), self.parallel_threshold))
            }
        }
    }

    /// Hands out the batches one by one, for those who run them in a way of their own.
    pub fn split(self, tasks: usize, threads: usize) -> Splitter {
        Splitter::new(self.plan(tasks, threads), tasks, threads.max(1), self.min_batch_size)
    }

    /// The former name of [`split`](Self::split).
    #[deprecated(note = "renamed to `split`")]
    pub fn deal(self, tasks: usize, threads: usize) -> Splitter {
        self.split(tasks, threads)
    }
}

impl Default for Batching {
    fn default() -> Self {
        Self::auto()
    }
}
