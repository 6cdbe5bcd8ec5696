//! Batch sizes that are decided by counting alone.

/// Batches that are decided in advance. See [`Batching::plan`](super::Batching::plan).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    tasks: usize,
    batches: usize,
    batch_size: usize,
    /// How many of the first batches hold one task more.
    larger: usize,
    in_caller: bool,
}

impl Plan {
    pub(super) fn evenly(tasks: usize, batches: usize, threshold: usize) -> Self {
        let batch_size = tasks / batches;
        let larger = tasks % batches;
        let batches = batches.min(tasks);
        Self { tasks, batches, batch_size, larger, in_caller: batches < threshold }
    }

    pub(super) fn by_size(tasks: usize, batch_size: usize, threshold: usize) -> Self {
        let batches = tasks.div_ceil(batch_size);
        Self { tasks, batches, batch_size, larger: 0, in_caller: batches < threshold }
    }

    /// How many batches there are. No tasks means none.
    pub fn batches(&self) -> usize {
        self.batches
    }

    /// The size that the rule gives. [`sizes`](Self::sizes) has what the remainder makes of it.
    pub fn batch_size(&self) -> usize {
        self.batch_size
    }

    /// Whether they all run on the caller's thread.
    pub fn in_caller(&self) -> bool {
        self.in_caller
    }

    /// The number of tasks in each batch, in order.
    pub fn sizes(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let plan = *self;
        (0..self.batches).map(move |batch| plan.size_of(batch))
    }

    pub(super) fn size_of(&self, batch: usize) -> usize {
        (self.batch_size + usize::from(batch < self.larger)).min(self.tasks - batch * self.batch_size)
    }
}
