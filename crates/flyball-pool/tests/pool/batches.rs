//! The batch planner, and the parallel map on top of it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use flyball_pool::batch::Batching;

use crate::support::{fixed, occupy};

fn plan(batching: Batching, tasks: usize, threads: usize) -> (usize, Vec<usize>, bool) {
    let plan = batching.plan(tasks, threads).unwrap();
    assert_eq!(plan.batches(), plan.sizes().len());
    (plan.batch_size(), plan.sizes().collect(), plan.in_caller())
}

#[test]
fn plans_follow_oracles_rules() {
    let example = Batching::queue().min_batch_size(800);
    assert_eq!(plan(example, 10_000, 20), (833, [&[834; 4][..], &[833; 8]].concat(), false));
    assert_eq!(plan(example, 799, 20), (799, vec![799], true));
    assert_eq!(plan(example.parallel_threshold(3), 1600, 20), (800, vec![800, 800], true));
    assert_eq!(plan(Batching::queue(), 3, 20), (1, vec![1, 1, 1], false));
    assert_eq!(plan(Batching::queue(), 0, 20), (0, vec![], true));
    assert_eq!(plan(Batching::size(4), 10, 1), (4, vec![4, 4, 2], false));
    assert_eq!(plan(Batching::size(2).min_batch_size(6), 10, 8), (6, vec![6, 4], false));
    assert_eq!(plan(Batching::size(50).parallel_threshold(1), 10, 8), (50, vec![10], false));
    assert_eq!(plan(Batching::auto().min_batch_size(6), 11, 8), (11, vec![11], true));
}

#[test]
fn every_task_is_dealt_once_and_in_order() {
    let mut random = Rng::with_seed(1);
    for _ in 0..3000 {
        let tasks = random.usize(..3000);
        let least = random.usize(1..40);
        let rule = random.usize(..3);
        let batching = [Batching::auto(), Batching::queue(), Batching::size(random.usize(..99))][rule];
        let mut splitter = batching
            .min_batch_size(least)
            .parallel_threshold(random.usize(..4))
            .split(tasks, random.usize(..30));
        let mut next = 0;
        while let Some(batch) = splitter.next() {
            assert!(
                batch.start == next && (batch.len() >= least.min(tasks) || (rule == 2 && batch.end == tasks))
            );
            next = batch.end;
            splitter.finished(batch.len(), Duration::from_micros(random.u64(..3) * random.u64(..20_000)));
        }
        assert_eq!(next, tasks);
    }
}

/// The seconds until all tasks are done on a pool of 20, of which `free` are not busy elsewhere.
fn simulate(batching: Batching, tasks: &[f64], overhead: f64, free: usize) -> f64 {
    let mut splitter = batching.split(tasks.len(), 20);
    let mut running = BinaryHeap::new();
    let mut now = Duration::ZERO;
    loop {
        for batch in splitter.by_ref().take(free - running.len()) {
            let elapsed = Duration::from_secs_f64(overhead + tasks[batch.clone()].iter().sum::<f64>());
            running.push(Reverse((now + elapsed, batch.len(), elapsed)));
        }
        let Some(Reverse((end, size, elapsed))) = running.pop() else { return now.as_secs_f64() };
        splitter.finished(size, elapsed);
        now = end;
    }
}

#[test]
fn auto_keeps_up_with_one_at_a_time_on_uneven_tasks() {
    for (seed, count) in (0..40).zip([60, 400, 2000, 10_000].into_iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let shuffled =
            Vec::from_iter((0..count).map(|_| (0.002 / (1.0 - random.f64()).powf(1.0 / 1.2)).min(2.0)));
        let mut rising = shuffled.clone();
        rising.sort_by(f64::total_cmp);
        let falling = rising.iter().rev().copied().collect();
        for (order, tasks) in [("shuffled", shuffled), ("rising", rising), ("falling", falling)] {
            for free in [20, 10] {
                let [auto, single] =
                    [Batching::auto(), Batching::size(1)].map(|rule| simulate(rule, &tasks, 20e-6, free));
                assert!(
                    auto < 1.1 * single,
                    "seed {seed}, {count} {order} on {free}: {auto} beside {single}"
                );
            }
        }
    }
}

#[test]
fn auto_keeps_up_with_queue_on_tiny_tasks() {
    let tasks = vec![1e-6; 1_000_000];
    let [auto, queue] = [Batching::auto(), Batching::queue()].map(|rule| simulate(rule, &tasks, 20e-6, 20));
    assert!(auto < 1.1 * queue, "{auto} beside {queue}");
}

#[test]
fn auto_needs_few_rounds_where_each_batch_is_a_slow_call() {
    let rounds = simulate(Batching::auto(), &vec![1e-7; 10_000], 0.05, 20) / 0.05;
    assert!(rounds < 12.0, "{rounds}");
}

#[test]
fn maps_nest_and_keep_their_order_beside_a_busy_thread() {
    let pool = fixed(2);
    let numbers = Vec::from_iter(0..300_u64);
    let _busy = occupy(&pool);
    let sums = pool.map(&numbers, |factor| pool.map(&numbers, |number| factor * number).iter().sum::<u64>());
    assert_eq!(sums, Vec::from_iter(numbers.iter().map(|factor| factor * 44_850)));
}

#[test]
fn too_few_batches_run_on_the_callers_thread() {
    let pool = fixed(4);
    let caller = thread::current().id();
    let is_caller = |threshold| {
        pool.map_batches(&[(); 3], Batching::size(1).parallel_threshold(threshold), |_| {
            vec![thread::current().id() == caller]
        })
    };
    assert_eq!((is_caller(4), is_caller(3)), (vec![true; 3], vec![false; 3]));
}

#[test]
fn a_panic_reaches_the_caller_and_leaves_the_pool_working() {
    let pool = fixed(2);
    assert!(catch_unwind(AssertUnwindSafe(|| pool.map(&[1, 0, 2], |number| 2 / number))).is_err());
    assert_eq!(pool.map(&[1, 2], |number| 2 / number), [2, 1]);
}
