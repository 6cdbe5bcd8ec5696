//! How long tasks would take under a limit. They are scheduled as in a real run, each takes the time that it has taken, and
//! it holds its locks for all of that.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::time::Duration;

use crate::graph::{Graph, TaskId};
use crate::schedule::{Schedule, to_duration};

/// For each lock, the tasks that have asked for it. The first has it, or is next to.
#[derive(Default)]
struct LockQueues(HashMap<u64, VecDeque<TaskId>>);

/// `locks` has the names of each task's.
pub(super) fn seconds(graph: &Graph, seconds: &[f64], locks: &[&[u64]], limit: usize) -> f64 {
    let mut schedule = Schedule::new(graph, seconds);
    let mut queues = LockQueues::default();
    let mut running = BinaryHeap::new();
    let mut returning = VecDeque::new();
    let mut now = Duration::ZERO;
    loop {
        while running.len() < limit {
            let Some(task) =
                returning.pop_front().or_else(|| next_unblocked(&mut schedule, &mut queues, locks))
            else {
                break;
            };
            running.push(Reverse((now.saturating_add(to_duration(seconds[task])), task)));
        }
        let Some(Reverse((end, task))) = running.pop() else { return now.as_secs_f64() };
        now = end;
        schedule.finish(task, true);
        for name in locks[task] {
            returning.extend(queues.release(name).filter(|&next| queues.is_first(next, locks[next])));
        }
    }
}

/// The ready tasks before it are left to wait for their locks.
fn next_unblocked(schedule: &mut Schedule<'_>, queues: &mut LockQueues, locks: &[&[u64]]) -> Option<TaskId> {
    std::iter::from_fn(|| schedule.pop()).find(|&task| {
        locks[task].iter().for_each(|name| queues.0.entry(*name).or_default().push_back(task));
        queues.is_first(task, locks[task])
    })
}

impl LockQueues {
    fn is_first(&self, task: TaskId, names: &[u64]) -> bool {
        names.iter().all(|name| self.0.get(name).and_then(VecDeque::front) == Some(&task))
    }

    /// Gives the task that is next for it.
    fn release(&mut self, name: &u64) -> Option<TaskId> {
        let queue = self.0.get_mut(name)?;
        queue.pop_front();
        queue.front().copied()
    }
}
