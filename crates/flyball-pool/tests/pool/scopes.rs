//! Tasks that borrow.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

use flyball_pool::{Pool, WhenFull};

use crate::support::{fixed, start, thread_name};

#[test]
fn scoped_tasks_run_side_by_side_on_the_pool() {
    let pool = start(Pool::builder().name("lent").threads(3));
    let mut names = [const { String::new() }; 3];
    let all_three = &Barrier::new(3);
    pool.scope(|scope| {
        for name in &mut names {
            scope.spawn(move || {
                all_three.wait();
                *name = thread_name();
            });
        }
    });
    names.sort();
    assert_eq!(names, ["lent-1", "lent-2", "lent-3"]);
}

#[test]
fn scopes_nest_on_one_thread_with_no_room_and_leave_nothing_queued() {
    fn fibonacci(pool: &Pool, n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let mut one_back = 0;
        let mut two_back = 0;
        pool.scope(|scope| {
            scope.spawn(|| one_back = fibonacci(pool, n - 1));
            scope.spawn(|| two_back = fibonacci(pool, n - 2));
        });
        one_back + two_back
    }

    let pool = Arc::new(start(Pool::builder().threads(1).capacity(0).when_full(WhenFull::Reject)));
    let same_pool = Arc::clone(&pool);
    let task = pool.spawn(move || (fibonacci(&same_pool, 10), same_pool.snapshot().queued));
    assert_eq!(task.unwrap().join(), Ok((55, 0)));
}

#[test]
fn a_panic_leaves_a_scope_only_after_every_task_has_ended() {
    for (body_panics, expected) in [(false, "task"), (true, "body")] {
        let pool = fixed(2);
        let ended = AtomicUsize::new(0);
        let panic = catch_unwind(AssertUnwindSafe(|| {
            pool.scope(|scope| {
                scope.spawn(|| panic!("task"));
                (0..20).for_each(|_| scope.spawn(|| _ = ended.fetch_add(1, Relaxed)));
                assert!(!body_panics, "body");
            });
        }));
        assert_eq!((panic.unwrap_err().downcast_ref(), ended.into_inner()), (Some(&expected), 20));
    }
}

#[test]
fn the_caller_runs_the_scoped_tasks_of_a_pool_that_has_stopped() {
    let pool = fixed(1);
    let mut ran_on = String::new();
    pool.shutdown();
    pool.scope(|scope| scope.spawn(|| ran_on = thread_name()));
    assert_eq!(ran_on, thread_name());
}
