//! Pools that pick their own number of threads.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use flyball_pool::control::Reason;
use flyball_pool::{Builder, Pool, Size};

use crate::support::{Hold, MILLISECOND, eventually, held_task, start};

fn cpus() -> usize {
    thread::available_parallelism().unwrap().get()
}

/// Returns only if the pool lets that many tasks run at once.
fn run_together(pool: &Pool, tasks: usize) {
    let barrier = Arc::new(Barrier::new(tasks));
    let done = pool.snapshot().done + tasks as u64;
    for _ in 0..tasks {
        let barrier = Arc::clone(&barrier);
        pool.execute(move || _ = barrier.wait()).unwrap();
    }
    eventually(|| pool.snapshot().done == done);
}

fn send_held(pool: &Pool, tasks: usize) -> Vec<Hold> {
    let send = |(task, hold)| pool.execute(task).map(|()| hold).unwrap();
    std::iter::repeat_with(held_task).take(tasks).map(send).collect()
}

fn reporting(settings: Builder) -> (Pool, mpsc::Receiver<(usize, Reason)>) {
    let (report, reports) = mpsc::channel();
    (start(settings.on_resize(move |change| _ = report.send((change.to, change.reason)))), reports)
}

#[test]
fn it_starts_at_the_cpu_count() {
    assert_eq!(start(Pool::builder()).threads(), cpus());
}

#[test]
fn it_grows_when_every_thread_is_blocked_and_says_so() {
    let (pool, reports) = reporting(Pool::builder());
    run_together(&pool, cpus() + 1);
    assert_eq!(reports.recv(), Ok((2 * cpus(), Reason::Blocked)));
}

#[test]
fn it_grows_for_a_waiting_sender() {
    run_together(&start(Pool::builder().capacity(0)), cpus() + 1);
}

#[test]
fn it_grows_while_it_drains() {
    let pool = start(Pool::builder());
    let holds = send_held(&pool, cpus());
    pool.execute(move || drop(holds)).unwrap();
    pool.shutdown();
    assert!(pool.threads() > cpus());
}

#[test]
fn it_grows_for_tasks_that_sleep() {
    let (pool, reports) = reporting(Pool::builder());
    eventually(|| {
        while pool.snapshot().queued < 1000 {
            pool.execute(|| thread::sleep(5 * MILLISECOND)).unwrap();
        }
        reports.try_iter().any(|(threads, reason)| threads >= 8 * cpus() && reason != Reason::Blocked)
    });
    pool.shutdown_now();
}

#[test]
#[cfg(target_os = "linux")]
fn it_returns_to_the_cpu_count_for_tasks_that_compute() {
    let (pool, reports) = reporting(Pool::builder());
    run_together(&pool, cpus() + 1);
    let stop = Arc::new(AtomicBool::new(false));
    for _ in 0..=pool.threads() {
        let stop = Arc::clone(&stop);
        pool.execute(move || while !stop.load(Relaxed) {}).unwrap();
    }
    eventually(|| reports.try_iter().any(|report| report == (cpus(), Reason::CpuBound)));
    stop.store(true, Relaxed);
}

#[test]
fn a_resize_switches_tuning_on_and_off() {
    let pool = start(Pool::builder().threads(1));
    pool.resize(Size::auto()).unwrap();
    run_together(&pool, cpus() + 1);
    pool.resize(Size::auto_up_to(1)).unwrap();
    pool.spawn(|| ()).unwrap().join().unwrap();
    assert_eq!(pool.threads(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_watches_a_pool_that_has_gone_idle() {
    let is_watched = || {
        let mut threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        threads.any(|thread| {
            std::fs::read(thread.path().join("comm")).is_ok_and(|name| name == b"calm-governor\n")
        })
    };
    let pool = start(Pool::builder().name("calm"));
    let holds = send_held(&pool, cpus() + 1);
    eventually(is_watched);
    drop(holds);
    eventually(|| !is_watched());
}
