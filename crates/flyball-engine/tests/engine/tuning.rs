//! Concurrency limits and queues that change while a job runs, on a simulated clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use flyball_engine::*;

use crate::simulation::{Simulation, threading};
use crate::steps::{Shared, after, async_operator, numbers, scope, sink, transform};

/// A service that slows down with the square of its load, so that it does best at its capacity.
struct Collapsing {
    capacity: u32,
    in_flight: Arc<AtomicU32>,
}

impl AsyncOperator for Collapsing {
    fn start(
        &self,
        message: &Message,
        _origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let capacity = self.capacity;
        let in_flight = self.in_flight.clone();
        let call_context = call_context.clone();
        let value = message.value().clone();
        Ok(Box::pin(async move {
            let call = async {
                let load = f64::from(in_flight.fetch_add(1, Relaxed) + 1) / f64::from(capacity);
                call_context.sleep(Duration::from_millis(200).mul_f64(1.0 + load * load)).await;
                in_flight.fetch_sub(1, Relaxed);
                Ok(vec![value])
            };
            call_context.attempt(call).await
        }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Call { has_effects: false, max_concurrency: 10_000 }
    }
}

fn run(simulation: &Arc<Simulation>, count: usize, elastic: bool) -> (Job, Shared) {
    let mut graph = Graph::default();
    let (writer, record) = sink("sink", true);
    let call =
        Step::new("call", Work::Async(Box::new(Collapsing { capacity: 40, in_flight: Arc::default() })));
    let light = transform("light", |text| Some(vec![(0, text.into())]));
    let source = graph.add(numbers(count, 100).0);
    [call, light, writer].into_iter().fold(source, |before, step| graph.add(after(before, step)));
    let job = simulation.start(graph, &threading(Model::Dynamic, 2, elastic));
    while (0..20).all(|_| simulation.step()) {
        job.tick();
    }
    (job, record)
}

#[test]
fn a_call_finds_its_best_concurrency_and_keeps_its_order() {
    let simulation = Simulation::new(1);
    let (job, record) = run(&simulation, 3000, true);
    let level = job.report()[1].level;
    assert!((25..=64).contains(&level), "{level}");
    assert_eq!(record.lock().written, Vec::from_iter((0..3000).map(|number| number.to_string())));
    assert_eq!(job.backpressure().bottleneck(Duration::from_secs(30)).unwrap(), "call");
    assert!(
        simulation
            .changes()
            .iter()
            .any(|change| change.name == "call" && change.setting == Setting::Concurrency)
    );
}

#[test]
fn a_light_port_loses_its_queue_unless_the_job_is_frozen() {
    for elastic in [true, false] {
        let simulation = Simulation::new(2);
        run(&simulation, 300, elastic).0.finish().unwrap();
        let changes = simulation.changes();
        let is_unqueued =
            |change: &Change| change.name == "light" && change.setting == Setting::Queue && change.to == 0;
        assert!(if elastic { changes.iter().any(is_unqueued) } else { changes.is_empty() }, "{changes:?}");
    }
}

fn wait(name: &str, seconds: u64) -> Step {
    async_operator(name, move |text| (Duration::from_secs(seconds), Some(vec![(0, text.into())])))
}

#[test]
fn a_slow_step_is_the_bottleneck_although_nothing_waits_for_it() {
    for model in [Model::Manual, Model::Dedicated] {
        let simulation = Simulation::new(3);
        let mut graph = Graph::default();
        let source = graph.add(numbers(1, 1).0);
        graph.add(after(source, wait("slow", 10)));
        let job = simulation.start(graph, &threading(model, 2, true));
        while job.report()[1].running == 0 {
            assert!(simulation.step());
        }
        let earlier = job.backpressure();
        simulation.pass(Duration::from_secs(1));
        assert_eq!(job.backpressure().bottleneck_since(&earlier, Duration::from_secs(1)), Some("slow"));
        assert!(matches!(job.report()[1].limit_cause, LimitCause::Model { waits: true, .. }));
    }
}

#[test]
fn the_bottleneck_is_where_the_time_goes_and_not_where_messages_queue_briefly() {
    let simulation = Simulation::new(4);
    let mut graph = Graph::default();
    let source = graph.add(numbers(3, 3).0);
    let mut queueing = wait("queueing", 1);
    queueing.concurrency = Some(Concurrency::Max(std::num::NonZeroUsize::MIN));
    let queueing = graph.add(after(source, queueing));
    let mut outer = scope("outer", false, |inner, input| inner.add(after(input, wait("inner", 5))));
    outer.concurrency = Some(Concurrency::Max(3.try_into().unwrap()));
    graph.add(after(queueing, outer));
    let job = simulation.start(graph, &threading(Model::Dynamic, 2, true));
    simulation.run_with_ticks(&job);
    assert_eq!(job.backpressure().bottleneck(Duration::from_secs(8)), Some("inner"));
}
