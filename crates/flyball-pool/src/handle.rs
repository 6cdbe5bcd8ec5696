//! Carrying a task's result to whoever waits for it.

use std::fmt;
use std::sync::Arc;

use crate::sync::{self, Condvar, Mutex};
use crate::{TaskError, unwind};

/// The result of a task, once it has one. Dropping the handle leaves the task to run.
pub struct TaskHandle<T>(Arc<Slot<T>>);

struct Slot<T> {
    state: Mutex<SlotState<T>>,
    filled: Condvar,
}

struct SlotState<T> {
    result: Option<Result<T, TaskError>>,
    /// Saves a system call when nobody waits.
    awaited: bool,
}

/// The task's end of the slot. Dropped unfulfilled, it reports the task as cancelled.
struct Promise<T>(Option<Arc<Slot<T>>>);

/// Wraps `task` so that its result, its panic or its being dropped reaches the handle.
pub(crate) fn with_handle<T>(task: impl FnOnce() -> T) -> (impl FnOnce(), TaskHandle<T>) {
    let state = Mutex::new(SlotState { result: None, awaited: false });
    let slot = Arc::new(Slot { state, filled: Condvar::new() });
    let mut promise = Promise(Some(Arc::clone(&slot)));
    let wrapped = move || match unwind::catch(task) {
        Ok(value) => promise.fulfil(Ok(value)),
        Err(panic) => promise.fulfil(Err(TaskError::Panicked(unwind::message(&panic).into()))),
    };
    (wrapped, TaskHandle(slot))
}

impl<T> Promise<T> {
    fn fulfil(&mut self, result: Result<T, TaskError>) {
        let Some(slot) = self.0.take() else { return };
        let awaited = {
            let mut state = sync::lock(&slot.state);
            state.result = Some(result);
            state.awaited
        };
        if awaited {
            slot.filled.notify_one();
        }
    }
}

impl<T> Drop for Promise<T> {
    fn drop(&mut self) {
        self.fulfil(Err(TaskError::Cancelled));
    }
}

impl<T> TaskHandle<T> {
    /// Waits for the task's result.
    ///
    /// This blocks, so a task that joins another of the same pool holds a thread meanwhile, and the pool
    /// hangs if all its threads do that. [`Pool::scope`](crate::Pool::scope) has no such limit.
    ///
    /// # Errors
    ///
    /// If the task panicked, or was dropped before it started.
    pub fn join(self) -> Result<T, TaskError> {
        let mut state = sync::lock(&self.0.state);
        loop {
            if let Some(result) = state.result.take() {
                return result;
            }
            state.awaited = true;
            state = sync::wait(&self.0.filled, state);
        }
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        sync::lock(&self.0.state).result.is_some()
    }
}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle").field("finished", &self.is_finished()).finish()
    }
}
