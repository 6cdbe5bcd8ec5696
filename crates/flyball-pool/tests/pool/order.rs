//! Which task goes next.

use std::time::{Duration, Instant};

use flyball_pool::TaskError;

use crate::support::{Log, MILLISECOND, NEVER, eventually, fixed, occupy};

fn order_of(tasks: &[(&'static str, f64)]) -> String {
    let pool = fixed(1);
    let log = Log::default();
    let hold = occupy(&pool);
    for &(name, priority) in tasks {
        pool.task().priority(priority).execute(log.task(name)).unwrap();
    }
    drop(hold);
    pool.shutdown();
    log.read()
}

#[test]
fn equal_priorities_go_first_in_first_out() {
    assert_eq!(order_of(&[("a", 0.0), ("b", -0.0), ("c", 0.0)]), "a b c");
    assert_eq!(order_of(&[("a", 2.5), ("b", 2.5), ("c", 2.5)]), "a b c");
}

#[test]
fn the_highest_priority_goes_first_and_nan_last() {
    let tasks = [("nan", f64::NAN), ("low", -1.0), ("normal", 0.0), ("high", 0.5), ("top", f64::INFINITY)];
    assert_eq!(order_of(&tasks), "top high normal low nan");
}

#[test]
fn a_delayed_task_never_starts_early() {
    let pool = fixed(2);
    let sent = Instant::now();
    let waited = pool.task().delay(20 * MILLISECOND).spawn(move || sent.elapsed()).unwrap();
    assert!(waited.join().unwrap() >= 20 * MILLISECOND);
}

#[test]
fn a_delayed_task_holds_no_thread() {
    let pool = fixed(1);
    let late = [NEVER, Duration::MAX].map(|delay| pool.task().delay(delay).spawn(|| ()).unwrap());
    assert_eq!(pool.task().delay(MILLISECOND).spawn(|| 1).unwrap().join(), Ok(1));
    pool.shutdown_now();
    assert!(late.into_iter().all(|task| task.join() == Err(TaskError::Cancelled)));
}

#[test]
fn tasks_that_came_due_go_by_priority_and_then_the_longest_overdue_first() {
    let pool = fixed(1);
    let log = Log::default();
    let hold = occupy(&pool);
    pool.resume_after(MILLISECOND, log.task("overdue"));
    pool.resume_after(2 * MILLISECOND, log.task("due"));
    pool.task().priority(1.0).delay(3 * MILLISECOND).resume(log.task("urgent"));
    eventually(|| pool.snapshot().delayed == 0);
    pool.resume(log.task("new"));
    drop(hold);
    pool.shutdown();
    assert_eq!(log.read(), "urgent overdue due new");
}
