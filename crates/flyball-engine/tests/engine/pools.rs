//! The rules of a pool's queue, on real threads.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use flyball_engine::*;
use flyball_pool::Size;

use crate::simulation::threading;
use crate::steps::{Shared, after, numbers, sink, text, transform};

struct ByNumber;

impl Prioritizer for ByNumber {
    fn priority(&self, message: &Message, _origin: &dyn Origin) -> Result<f64, MessageError> {
        Ok(text(message).parse().unwrap())
    }
}

fn runtime(size: Size, capacity: usize) -> Arc<ThreadRuntime> {
    let runtime = ThreadRuntime::default();
    runtime.declare("named", PoolRules { size, queue: Some(QueueRules { capacity, rejects: false }) });
    Arc::new(runtime)
}

/// Runs `count` numbers through `work` on the pool, with no order kept.
fn run(
    runtime: Arc<ThreadRuntime>,
    count: usize,
    rank: Option<Arc<dyn Prioritizer>>,
    work: impl Fn(&str) + Send + Sync + 'static,
) -> Shared {
    let mut step = transform("work", move |text| {
        work(text);
        Some(vec![(0, text.into())])
    });
    step.pool = Some(PoolChoice { name: "named".into(), rank });
    step.ordered = false;
    let mut graph = Graph::default();
    let (writer, record) = sink("sink", false);
    let source = graph.add(numbers(count, count).0);
    let step = graph.add(after(source, step));
    graph.add(after(step, writer));
    let job = Job::start("job", graph, &threading(Model::Dynamic, 1, true), runtime);
    assert!(job.wait(Duration::from_secs(300)));
    job.finish().unwrap();
    record
}

#[test]
fn the_highest_priority_goes_first_among_those_that_wait() {
    let runtime = runtime(Size::fixed(1), 100);
    let watched = runtime.clone();
    let record = run(runtime, 20, Some(Arc::new(ByNumber)), move |_| {
        // The first message stays until all the others are queued.
        while watched
            .snapshots()
            .iter()
            .any(|(name, pool)| name == "named" && pool.done == 0 && pool.queued < 19)
        {
            std::thread::yield_now();
        }
    });
    let written: Vec<usize> = record.lock().written.iter().map(|text| text.parse().unwrap()).collect();
    assert_eq!(written.len(), 20);
    assert!(written[1..].is_sorted_by(|earlier, later| earlier > later), "{written:?}");
}

#[test]
fn a_pool_grows_to_its_max_once_its_queue_is_full() {
    let runtime = runtime(Size::elastic(1, 4, Duration::from_secs(3600)), 3);
    let together = Barrier::new(4);
    let record = run(runtime.clone(), 30, None, move |text| {
        if text.parse::<usize>().unwrap() < 4 {
            together.wait();
        }
    });
    assert_eq!(record.lock().written.len(), 30);
    assert_eq!(runtime.snapshots().iter().find(|(name, _)| name == "named").unwrap().1.threads_started, 4);
}

#[test]
fn a_full_pool_that_rejects_fails_the_message_by_the_error_port() {
    let runtime = Arc::new(ThreadRuntime::default());
    let queue = Some(QueueRules { capacity: 1, rejects: true });
    runtime.declare("named", PoolRules { size: Size::fixed(1), queue });
    let (mut failed_sink, failed) = sink("failed", false);
    let watched = failed.clone();
    let mut step = transform("work", move |text| {
        // Holds the pool's only thread until all that do not fit have been rejected.
        while watched.lock().written.len() < 3 {
            std::thread::yield_now();
        }
        Some(vec![(0, text.into())])
    });
    step.pool = Some(PoolChoice { name: "named".into(), rank: None });
    step.ordered = false;

    let mut graph = Graph::default();
    let source = graph.add(numbers(5, 5).0);
    let work = graph.add(after(source, step));
    let (passed_sink, passed) = sink("passed", false);
    graph.add(after(work, passed_sink));
    failed_sink.inputs.push(Input(work, Port::Error));
    graph.add(failed_sink);
    let job = Job::start("job", graph, &threading(Model::Dynamic, 1, true), runtime);
    assert!(job.wait(Duration::from_secs(300)));
    job.finish().unwrap();
    assert_eq!((passed.lock().written.len(), failed.lock().written.len()), (2, 3));
}
