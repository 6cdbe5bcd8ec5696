//! Tasks that borrow.
//!
//! A scope keeps its tasks in a queue of its own and sends the pool one ticket for each. Whoever comes first
//! runs the next task: a thread with a ticket, or the scope's owner. So the pool never holds a borrow, and
//! an owner that helps runs nothing but its own tasks.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::sync::{Arc, Weak};

use crate::scheduler::{Scheduler, TaskOptions, Work};
use crate::sync::{self, Condvar, Mutex, MutexGuard};
use crate::unwind::{self, Panic};

type Task<'scope> = Box<dyn FnOnce() + Send + 'scope>;

/// Spawns tasks that may borrow anything that outlives the scope. See [`Pool::scope`](crate::Pool::scope).
///
/// What lives only inside the scope cannot be borrowed:
///
/// ```compile_fail,E0373
/// # let pool = flyball_pool::Pool::builder().build().unwrap().start();
/// pool.scope(|scope| {
///     let gone_too_soon = 1;
///     scope.spawn(|| assert_eq!(gone_too_soon, 1));
/// });
/// ```
pub struct Scope<'scope, 'env: 'scope> {
    scheduler: Arc<Scheduler>,
    group: Arc<Group>,
    /// Invariant in both, or `'scope` could shrink to let a task borrow from the body's own frame.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

#[derive(Default)]
struct Group {
    state: Mutex<GroupState>,
    owner: Condvar,
}

#[derive(Default)]
struct GroupState {
    unstarted: VecDeque<Task<'static>>,
    running: usize,
    first_panic: Option<Panic>,
    owner_helps: bool,
    owner_sleeps: bool,
}

impl<'scope, 'env> Scope<'scope, 'env> {
    /// Queues a task. It may spawn more on the same scope.
    pub fn spawn(&'scope self, task: impl FnOnce() + Send + 'scope) {
        // SAFETY: only the lifetime changes. The task is kept nowhere but in the group, and `run` neither
        // returns nor unwinds until the group has none unstarted or running. `'scope` lasts until then, and
        // a running task has been consumed, with all it captured, before it stops counting as running.
        #[expect(unsafe_code, reason = "threads that outlive a borrow cannot take it in safe code")]
        let task = unsafe { std::mem::transmute::<Task<'scope>, Task<'static>>(Box::new(task)) };
        let mut state = sync::lock(&self.group.state);
        state.unstarted.push_back(task);
        self.group.alert_owner(state);
        self.scheduler.resume(Box::new(Ticket(Arc::downgrade(&self.group))), TaskOptions::default());
    }
}

impl<'env> Scope<'_, 'env> {
    pub(crate) fn run<T>(
        scheduler: &Arc<Scheduler>,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T,
    ) -> T {
        let owner_helps;
        let (outcome, task_panic) = {
            let scope =
                Scope { scheduler: Arc::clone(scheduler), group: Arc::default(), lifetimes: PhantomData };
            let outcome = unwind::catch(|| body(&scope));
            owner_helps = scheduler.caller_must_help();
            (outcome, scope.group.finish(owner_helps))
        };
        if owner_helps {
            scheduler.discard_spent();
        }
        match (outcome, task_panic) {
            (Err(panic), _) | (_, Some(panic)) => resume_unwind(panic),
            (Ok(value), None) => value,
        }
    }
}

impl Group {
    /// Returns when every task has ended. It must not unwind: borrows depend on it.
    fn finish(&self, owner_helps: bool) -> Option<Panic> {
        let mut state = sync::lock(&self.state);
        state.owner_helps |= owner_helps;
        while !state.is_finished() {
            if state.has_task_for_owner() {
                state = self.run_next(state);
            } else {
                state.owner_sleeps = true;
                state = sync::wait(&self.owner, state);
            }
        }
        state.first_panic.take()
    }

    fn run_next<'a>(&'a self, mut state: MutexGuard<'a, GroupState>) -> MutexGuard<'a, GroupState> {
        let Some(task) = state.unstarted.pop_front() else { return state };
        state.running += 1;
        drop(state);
        if let Err(panic) = unwind::catch(task) {
            self.keep_if_first(panic);
        }
        let mut state = sync::lock(&self.state);
        state.running -= 1;
        state
    }

    fn keep_if_first(&self, panic: Panic) {
        let mut state = sync::lock(&self.state);
        if state.first_panic.is_none() {
            state.first_panic = Some(panic);
        } else {
            drop(state);
            unwind::contain(|| drop(panic));
        }
    }

    fn alert_owner(&self, mut state: MutexGuard<'_, GroupState>) {
        if state.owner_sleeps && (state.is_finished() || state.has_task_for_owner()) {
            state.owner_sleeps = false;
            drop(state);
            self.owner.notify_one();
        }
    }
}

impl GroupState {
    fn is_finished(&self) -> bool {
        self.unstarted.is_empty() && self.running == 0
    }

    fn has_task_for_owner(&self) -> bool {
        self.owner_helps && !self.unstarted.is_empty()
    }
}

/// The right to run one of a scope's tasks.
struct Ticket(Weak<Group>);

impl Work for Ticket {
    fn run(mut self: Box<Self>) {
        if let Some(group) = std::mem::take(&mut self.0).upgrade() {
            group.alert_owner(group.run_next(sync::lock(&group.state)));
        }
    }

    fn is_spent(&self) -> bool {
        self.0.strong_count() == 0
    }
}

/// A pool that drops a ticket unused has stopped, so the tasks fall to the owner.
impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(group) = self.0.upgrade() {
            let mut state = sync::lock(&group.state);
            state.owner_helps = true;
            group.alert_owner(state);
        }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
