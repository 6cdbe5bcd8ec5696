//! A counter of the commits that have changed something, for threads that wait for the next.

use std::time::Duration;

use flyball_engine::Task;
use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(crate) struct ChangeCounter {
    count: Mutex<u64>,
    changed: Condvar,
    wakers: Mutex<Vec<Task>>,
}

impl ChangeCounter {
    pub fn get(&self) -> u64 {
        *self.count.lock()
    }

    /// The count, once it is not `seen` or `timeout` has passed.
    pub fn wait(&self, seen: Option<u64>, timeout: Duration) -> u64 {
        let mut count = self.count.lock();
        self.changed.wait_while_for(&mut count, |count| Some(*count) == seen, timeout);
        *count
    }

    /// Runs `waker` once the count is not `seen`.
    pub fn on_change(&self, seen: u64, waker: Task) {
        let count = self.count.lock();
        if *count == seen {
            self.wakers.lock().push(waker);
            return;
        }
        drop(count);
        waker();
    }

    pub(super) fn increment(&self) {
        *self.count.lock() += 1;
        self.changed.notify_all();
        let wakers = std::mem::take(&mut *self.wakers.lock());
        for waker in wakers {
            waker();
        }
    }
}
