//! Barriers in front of slow steps.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use flyball_engine::*;

use crate::simulation::{Simulation, threading};
use crate::steps::{after, async_operator, numbers, scope, sink};

const LATENCY: Duration = Duration::from_secs(20);
const IN_FLIGHT: usize = 200;
const ROUNDS: usize = 8;

fn slow_call(started: &Arc<AtomicUsize>) -> Step {
    let started = started.clone();
    async_operator("call", move |text| {
        started.fetch_add(1, Relaxed);
        (LATENCY, Some(vec![(0, text.into())]))
    })
}

#[test]
fn calls_keep_starting_and_a_checkpoint_is_never_more_than_two_rounds_behind_them() {
    for ordered in [true, false] {
        let started = Arc::default();
        let mut call = slow_call(&started);
        call.concurrency = Some(Concurrency::Max(NonZeroUsize::new(IN_FLIGHT).unwrap()));
        call.ordered = ordered;
        let mut graph = Graph::default();
        let (source, record) = numbers(ROUNDS * IN_FLIGHT, 1);
        let source = graph.add(source);
        let call = graph.add(after(source, call));
        graph.add(after(call, sink("sink", true).0));

        let simulation = Simulation::new(1);
        let threading = threading(Model::Dynamic, 2, true);
        let job = Arc::new(Job::start_with_barriers("job", graph, &threading, simulation.clone(), || {}));
        let began = simulation.now();
        for quarter in 1..4 * ROUNDS as u32 {
            let job = job.clone();
            simulation
                .thread("barriers")
                .run_after(LATENCY / 4 * quarter, Box::new(move || _ = job.start_barrier()));
        }
        let mut most_behind = 0;
        while simulation.step() {
            let saved = record.lock().barriers.get(&job.barrier_status().completed).copied();
            most_behind = most_behind.max(started.load(Relaxed) - saved.unwrap_or(0));
        }
        job.finish().unwrap();
        assert!(most_behind <= 2 * IN_FLIGHT + IN_FLIGHT / 4, "{most_behind}");
        assert!(simulation.now() - began < LATENCY * ROUNDS as u32 + LATENCY / 2);
    }
}

#[test]
fn a_step_with_state_inside_finishes_earlier_messages_before_a_barrier_and_starts_no_later_ones() {
    let started = Arc::<AtomicUsize>::default();
    let (inner_sink, written) = sink("inner", false);
    let mut outer = scope("outer", false, |graph, input| {
        let call = graph.add(after(input, slow_call(&started)));
        graph.add(after(call, inner_sink))
    });
    outer.concurrency = Some(Concurrency::Max(NonZeroUsize::new(10).unwrap()));
    let (source, read) = numbers(100, 1);
    let passages = Arc::new(AtomicUsize::new(0));
    let counted = passages.clone();
    outer.on_barrier = Some(Box::new(move |Passage { barrier, .. }| {
        let admitted = read.lock().barriers[&barrier];
        assert_eq!((started.load(Relaxed), written.lock().written.len()), (admitted, admitted));
        counted.fetch_add(1, Relaxed);
    }));
    let mut graph = Graph::default();
    let source = graph.add(source);
    graph.add(after(source, outer));

    let simulation = Simulation::new(2);
    let threading = threading(Model::Dynamic, 2, true);
    let job = Job::start_with_barriers("job", graph, &threading, simulation.clone(), || {});
    while (0..50).all(|_| simulation.step()) {
        if job.barrier_status().in_flight == 0 {
            job.start_barrier();
        }
    }
    job.finish().unwrap();
    assert!(passages.load(Relaxed) > 3);
}
