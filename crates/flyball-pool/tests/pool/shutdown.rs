//! The ways a pool ends.

use std::sync::{Arc, mpsc};

use flyball_pool::{Rejected, TaskError};

use crate::support::{Log, MILLISECOND, NEVER, eventually, fixed, occupy};

#[test]
fn shutdown_waits_for_queued_delayed_and_resumed_work() {
    let pool = Arc::new(fixed(2));
    let log = Log::default();
    let same_pool = Arc::clone(&pool);
    let rest = log.task("rest");
    pool.task().delay(MILLISECOND).execute(move || same_pool.resume_after(MILLISECOND, rest)).unwrap();
    pool.shutdown();
    assert_eq!((log.read().as_str(), pool.snapshot().threads), ("rest", 0));
    assert_eq!(pool.execute(|| ()), Err(Rejected::ShutDown));
}

#[test]
fn shutdown_now_cancels_what_has_not_started_and_does_not_wait() {
    let pool = fixed(1);
    let log = Log::default();
    let hold = occupy(&pool);
    let queued = pool.spawn(log.task("queued")).unwrap();
    pool.shutdown_now();
    assert_eq!(queued.join(), Err(TaskError::Cancelled));
    pool.resume(log.task("resumed"));
    drop(hold);
    pool.shutdown();
    assert_eq!((log.read().as_str(), pool.snapshot().done), ("", 1));
}

#[test]
fn a_task_may_shut_down_its_own_pool() {
    let pool = Arc::new(fixed(1));
    let same_pool = Arc::clone(&pool);
    let task = pool.spawn(move || {
        same_pool.resume_after(NEVER, || ());
        same_pool.shutdown();
        same_pool.shutdown_now();
    });
    assert_eq!(task.unwrap().join(), Ok(()));
    eventually(|| pool.snapshot().threads == 0);
}

#[test]
fn accepted_tasks_outlive_a_pool_that_one_of_them_drops() {
    let pool = Arc::new(fixed(1));
    let hold = occupy(&pool);
    let last_reference = Arc::clone(&pool);
    pool.resume(move || drop(last_reference));
    let later = pool.task().delay(MILLISECOND).spawn(|| 1).unwrap();
    drop((pool, hold));
    assert_eq!(later.join(), Ok(1));
}

#[test]
fn a_cancelled_task_may_use_the_pool_as_it_is_dropped() {
    struct OnDrop<F: Fn()>(F);
    impl<F: Fn()> Drop for OnDrop<F> {
        fn drop(&mut self) {
            self.0();
        }
    }

    let pool = Arc::new(fixed(1));
    let (report, verdicts) = mpsc::channel();
    let task = || {
        let pool = Arc::clone(&pool);
        let report = report.clone();
        let guard = OnDrop(move || report.send(pool.execute(|| ())).unwrap());
        move || drop(guard)
    };
    pool.resume_after(NEVER, task());
    pool.shutdown_now();
    pool.resume(task());
    pool.execute(task()).unwrap_err();
    assert_eq!(Vec::from_iter(verdicts.try_iter()), [Err(Rejected::ShutDown); 3]);
}
