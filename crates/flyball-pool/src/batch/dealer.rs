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
pub struct Dealer {
    plan: Option<Plan>,
    left: Range<usize>,
    dealt: usize,
    threads: usize,
    min_batch_size: usize,
    /// The quickest batch so far, which is the most that the overhead can be.
    overhead: Duration,
    /// The size above which little overhead is saved.
    ample: usize,
    /// The size below which a batch is mostly overhead.
    worthwhile: usize,
}

impl Dealer {
    pub(super) fn new(plan: Option<Plan>, tasks: usize, threads: usize, min_batch_size: usize) -> Self {
        let (left, overhead) = (0..tasks, Duration::MAX);
        Self { plan, left, dealt: 0, threads, min_batch_size, overhead, ample: 1, worthwhile: 1 }
    }

    /// Whether all batches are to run on the caller's thread.
    pub fn in_caller(&self) -> bool {
        self.plan.is_some_and(|plan| plan.in_caller())
    }

    /// Takes note that a batch of `tasks` has taken `took`.
    pub fn finished(&mut self, tasks: usize, took: Duration) {
        self.overhead = self.overhead.min(took);
        let (took, overhead) = (took.as_secs_f64(), self.overhead.as_secs_f64());
        let scaled = |factor: f64| (tasks as f64 * factor.min(GROWTH as f64)) as usize;
        self.ample = scaled((OVERHEADS * overhead).max(LONG_ENOUGH.as_secs_f64()) / took);
        // With fewer tasks, one slow task looks just like overhead.
        if tasks >= GROWTH {
            self.worthwhile =
                scaled(overhead / (took - overhead)).min(self.left.len().div_ceil(self.threads));
        }
    }

    fn adapted_size(&self) -> usize {
        let left = self.left.len();
        let safe = left / self.threads.saturating_mul(PARTS_OF_SHARE);
        let size = self.ample.min(safe).max(self.worthwhile).max(self.min_batch_size);
        // The last batch must not fall below the minimum.
        if left.saturating_sub(size) < self.min_batch_size { left } else { size }
    }
}

impl Iterator for Dealer {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        (!self.left.is_empty()).then(|| {
            let size = self.plan.map_or_else(|| self.adapted_size(), |plan| plan.size_of(self.dealt));
            self.dealt += 1;
            self.left.start += size;
            self.left.start - size..self.left.start
        })
    }
}
