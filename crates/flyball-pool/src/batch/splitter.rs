//! The iterator that decides the size of each batch when a thread is free for it.

use std::ops::Range;
use std::time::Duration;

use super::Plan;

/// A batch takes at most one part in this many of a thread's share of what is left, so that one with slow
/// tasks in it can still be made up for.
const PARTS_OF_SHARE: usize = 8;
/// A batch need not take longer than this many times the overhead, or than [`LONG_ENOUGH`].
const OVERHEADS: f64 = 32.0;
const LONG_ENOUGH: Duration = Duration::from_millis(5);
/// A few quick tasks prove little, so a batch is at most this many times one that has been timed.
const GROWTH: usize = 4;

/// Gives the range of tasks for each batch in turn. Ask when a thread is free, and report each batch to
/// [`finished`](Self::finished). It owns no clock or thread.
#[derive(Clone, Debug)]
pub struct Splitter {
    plan: Option<Plan>,
    remaining: Range<usize>,
    batches_given: usize,
    threads: usize,
    min_batch_size: usize,
    /// The quickest batch so far, which is the most that the overhead can be.
    overhead: Duration,
    /// The size above which little overhead is saved.
    max_useful_size: usize,
    /// The size below which a batch is mostly overhead.
    min_useful_size: usize,
}

impl Splitter {
    pub(super) fn new(plan: Option<Plan>, tasks: usize, threads: usize, min_batch_size: usize) -> Self {
        Self {
            plan,
            remaining: 0..tasks,
            batches_given: 0,
            threads,
            min_batch_size,
            overhead: Duration::MAX,
            max_useful_size: 1,
            min_useful_size: 1,
        }
    }

    /// Whether all batches are to run on the caller's thread.
    pub fn in_caller(&self) -> bool {
        self.plan.is_some_and(|plan| plan.in_caller())
    }

    /// Takes note that a batch of `tasks` has taken `elapsed`.
    pub fn finished(&mut self, tasks: usize, elapsed: Duration) {
        self.overhead = self.overhead.min(elapsed);
        let elapsed = elapsed.as_secs_f64();
        let overhead = self.overhead.as_secs_f64();
        let scaled = |factor: f64| (tasks as f64 * factor.min(GROWTH as f64)) as usize;
        self.max_useful_size = scaled((OVERHEADS * overhead).max(LONG_ENOUGH.as_secs_f64()) / elapsed);
        // With fewer tasks, one slow task looks just like overhead.
        if tasks >= GROWTH {
            self.min_useful_size =
                scaled(overhead / (elapsed - overhead)).min(self.remaining.len().div_ceil(self.threads));
        }
    }

    fn adapted_size(&self) -> usize {
        let remaining = self.remaining.len();
        let safe = remaining / self.threads.saturating_mul(PARTS_OF_SHARE);
        let size = self.max_useful_size.min(safe).max(self.min_useful_size).max(self.min_batch_size);
        // The last batch must not fall below the minimum.
        if remaining.saturating_sub(size) < self.min_batch_size { remaining } else { size }
    }
}

impl Iterator for Splitter {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        if self.remaining.is_empty() {
            return None;
        }
        let size = match self.plan {
            Some(plan) => plan.size_of(self.batches_given),
            None => self.adapted_size(),
        };
        let start = self.remaining.start;
        self.batches_given += 1;
        self.remaining.start += size;
        Some(start..start + size)
    }
}
