//! The scheduler's promises, checked by loom on the real code over the orders in which threads can
//! interleave.
//!
//! `cargo test -p flyball-pool --features model-check --lib`
//!
//! A lost wake-up or a stranded task leaves a thread waiting for ever, which loom reports as a deadlock.
//! Most models join their tasks before they shut down, since a shutdown wakes every thread and would hide it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::handle::with_handle;
use crate::sync::{self, thread};
use crate::{Builder, Pool, Rejected, Size, TaskError, TaskHandle};

/// How often loom may interrupt a thread that could go on. `LOOM_MAX_PREEMPTIONS` overrides it.
const PREEMPTIONS: usize = 3;

const SOON: Duration = Duration::from_millis(1);
const NEVER: Duration = Duration::from_secs(3600);

fn check(settings: Builder, model: fn(&Arc<Pool>)) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound.get_or_insert(PREEMPTIONS);
    checker.check(move || {
        sync::grant_threads(usize::MAX);
        let pool = Arc::new(settings.clone().on_thread_refused(|_| ()).build().unwrap().start());
        // Loom's first thread has too small a stack for an unoptimised build.
        sync::start_thread("model".into(), None, move || model(&pool)).unwrap();
    });
}

fn fixed(threads: usize) -> Builder {
    Pool::builder().threads(threads)
}

fn elastic(core: usize, max: usize, keep_alive: Duration) -> Builder {
    Pool::builder().size(Size::elastic(core, max, keep_alive))
}

fn beside<T: Send + 'static>(
    pool: &Arc<Pool>,
    code: impl FnOnce(&Pool) -> T + Send + 'static,
) -> TaskHandle<T> {
    let pool = Arc::clone(pool);
    let (code, result) = with_handle(move || code(&pool));
    thread::spawn(code);
    result
}

/// Counts runs. It is not loom's atomic, so it adds no orderings that could hide a fault.
#[derive(Clone, Default)]
struct Runs(Arc<AtomicUsize>);

impl Runs {
    fn task(&self) -> impl FnOnce() + Send + use<> {
        let runs = self.clone();
        move || _ = runs.0.fetch_add(1, Relaxed)
    }

    fn count(&self) -> usize {
        self.0.load(Relaxed)
    }
}

fn run_two_in_turn(pool: &Arc<Pool>) {
    for number in 0..2 {
        assert_eq!(pool.spawn(move || number).unwrap().join(), Ok(number));
    }
}

/// The first task ends only if the second gets another thread.
fn run_two_at_once(pool: &Pool, second_delay: Duration, between: impl FnOnce()) {
    let (second, second_result) = with_handle(|| 7);
    let first = pool.spawn(|| second_result.join()).unwrap();
    pool.resume_after(second_delay, second);
    between();
    assert_eq!(first.join(), Ok(Ok(7)));
}

#[test]
fn a_thread_on_its_way_to_sleep_misses_no_task() {
    check(fixed(2), run_two_in_turn);
}

#[test]
fn no_task_waits_while_a_thread_sleeps() {
    check(fixed(2), |pool| {
        pool.execute(|| ()).unwrap();
        run_two_at_once(pool, Duration::ZERO, || ());
    });
}

#[test]
fn a_delayed_task_is_noticed_while_another_runs() {
    check(fixed(2), |pool| run_two_at_once(pool, SOON, || ()));
}

#[test]
fn a_thread_that_waits_for_a_late_task_wakes_for_an_earlier_one() {
    check(fixed(1), |pool| {
        let late = pool.task().delay(NEVER).spawn(|| ()).unwrap();
        assert_eq!(pool.task().delay(SOON).spawn(|| 1).unwrap().join(), Ok(1));
        pool.shutdown_now();
        assert_eq!(late.join(), Err(TaskError::Cancelled));
    });
}

#[test]
fn every_waiting_sender_gets_room_and_each_task_runs_once() {
    check(fixed(1).capacity(0), |pool| {
        let runs = Runs::default();
        let task = runs.task();
        let other_sender = beside(pool, |pool| pool.execute(task));
        pool.execute(runs.task()).unwrap();
        pool.execute(runs.task()).unwrap();
        assert_eq!(other_sender.join(), Ok(Ok(())));
        pool.shutdown();
        assert_eq!(runs.count(), 3);
    });
}

#[test]
fn a_waiting_sender_gets_a_single_free_place() {
    check(fixed(1).capacity(2), |pool| {
        let (open_gate, gate) = with_handle(|| ());
        pool.execute(|| ()).unwrap();
        let held = pool.spawn(|| gate.join()).unwrap();
        // With the thread held, the queue never gets down to half.
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        open_gate();
        assert_eq!(held.join(), Ok(Ok(())));
    });
}

#[test]
fn the_last_thread_to_retire_strands_no_task() {
    check(elastic(0, 1, SOON), run_two_in_turn);
}

#[test]
fn a_thread_above_core_that_retires_strands_no_task() {
    check(elastic(1, 2, SOON).capacity(0), |pool| {
        run_two_at_once(pool, Duration::ZERO, || ());
        assert_eq!(pool.spawn(|| 1).unwrap().join(), Ok(1));
    });
}

#[test]
fn a_retiring_thread_strands_no_delayed_task() {
    check(elastic(0, 1, Duration::ZERO), |pool| {
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.task().delay(SOON).spawn(|| 1).unwrap().join(), Ok(1));
    });
}

#[test]
fn a_thread_dismissed_by_a_resize_strands_no_task() {
    check(fixed(2), |pool| {
        run_two_at_once(pool, Duration::ZERO, || ());
        pool.resize(Size::fixed(1)).unwrap();
        assert_eq!(pool.spawn(|| 1).unwrap().join(), Ok(1));
    });
}

#[test]
fn a_pool_that_grows_serves_the_tasks_already_queued() {
    check(fixed(1), |pool| run_two_at_once(pool, Duration::ZERO, || pool.resize(Size::fixed(2)).unwrap()));
}

#[test]
fn a_refused_thread_strands_no_task() {
    check(elastic(0, 2, SOON).capacity(0), |pool| {
        sync::grant_threads(1);
        let runs = Runs::default();
        pool.execute(runs.task()).unwrap();
        pool.resume(runs.task());
        pool.shutdown();
        assert_eq!(runs.count(), 2);
    });
}

#[test]
fn draining_runs_each_accepted_task_once_and_no_rejected_one() {
    check(fixed(2), |pool| {
        let runs = Runs::default();
        let tasks = [runs.task(), runs.task()];
        let sender = beside(pool, |pool| tasks.map(|task| pool.execute(task)));
        pool.shutdown();
        let runs_at_shutdown = runs.count();
        let accepted = sender.join().unwrap().iter().flatten().count();
        assert_eq!((runs_at_shutdown, runs.count()), (accepted, accepted));
    });
}

#[test]
fn draining_waits_for_work_that_resumes() {
    check(fixed(2), |pool| {
        let runs = Runs::default();
        let rest = runs.task();
        let same_pool = Arc::clone(pool);
        pool.execute(move || same_pool.resume_after(SOON, rest)).unwrap();
        pool.shutdown();
        assert_eq!(runs.count(), 1);
    });
}

#[test]
fn stopping_settles_every_task_and_frees_waiting_senders() {
    check(fixed(1).capacity(0), |pool| {
        let runs = Runs::default();
        let tasks = [runs.task(), runs.task()];
        let sender = beside(pool, |pool| tasks.map(|task| pool.spawn(task)));
        pool.shutdown_now();
        let mut completed = 0;
        for sent in sender.join().unwrap() {
            match sent.map(TaskHandle::join) {
                Ok(Ok(())) => completed += 1,
                Ok(Err(error)) => assert_eq!(error, TaskError::Cancelled),
                Err(reason) => assert_eq!(reason, Rejected::ShutDown),
            }
        }
        pool.shutdown();
        assert_eq!(runs.count(), completed);
    });
}

#[test]
fn a_scope_runs_each_task_once_even_if_the_pool_stops() {
    check(fixed(1), |pool| {
        let runs = Runs::default();
        beside(pool, Pool::shutdown_now);
        pool.scope(|scope| (0..2).for_each(|_| scope.spawn(runs.task())));
        assert_eq!(runs.count(), 2);
    });
}

#[test]
fn a_scope_on_a_pool_thread_waits_for_the_tasks_that_others_took() {
    check(fixed(2), |pool| {
        let runs = Runs::default();
        let same_pool = Arc::clone(pool);
        let owner = pool.spawn(move || {
            same_pool.scope(|scope| scope.spawn(|| scope.spawn(runs.task())));
            runs.count()
        });
        assert_eq!(owner.unwrap().join(), Ok(1));
    });
}
