//! Back-pressure, acknowledgements, and the ways a job can end.

use std::collections::BTreeSet;
use std::time::Duration;

use flyball_engine::*;

use crate::simulation::{Simulation, threading};
use crate::steps::{Shared, after, numbers, sink, source, transform};

const MODELS: [Model; 3] = [Model::Manual, Model::Dedicated, Model::Dynamic];

fn chain((source, read): (Step, Shared), middle: Step) -> (Graph, Shared, Shared) {
    let mut graph = Graph::default();
    let (sink, written) = sink("sink", true);
    let source = graph.add(source);
    let middle = graph.add(after(source, middle));
    graph.add(after(middle, sink));
    (graph, read, written)
}

fn copy() -> Step {
    transform("copy", |text| Some(vec![(0, text.into())]))
}

#[test]
fn a_stalled_sink_pauses_intake_and_holds_back_acknowledgements() {
    for model in MODELS {
        let kilobytes = std::iter::repeat_n("x".repeat(1000), 20_000);
        let (graph, read, written) = chain(source("big", kilobytes, 100), copy());
        let simulation = Simulation::new(1);
        simulation.stall(Some("job/sink.io"));
        let job = simulation.start(graph, &threading(model, 2, true));
        simulation.run_until_idle();
        assert!(read.lock().pulled < 12_000, "{model} holds {} KB", read.lock().pulled);
        assert_eq!(read.lock().acks, []);

        simulation.stall(None);
        simulation.run_until_idle();
        job.finish().unwrap();
        assert_eq!(written.lock().written.len(), 20_000);
        assert_eq!(read.lock().acks, [true; 200]);
    }
}

#[test]
fn a_queue_takes_no_more_than_its_capacity() {
    let pulled_with = |capacity: usize| {
        let mut narrow = copy();
        narrow.queue = capacity.try_into().ok();
        let (graph, read, _) = chain(numbers(1_000_000, 1), narrow);
        let simulation = Simulation::new(2);
        simulation.stall(Some("job/copy"));
        let _job = simulation.start(graph, &threading(Model::Manual, 1, true));
        simulation.run_until_idle();
        read.lock().pulled
    };
    let short = pulled_with(1);
    let long = pulled_with(10_000);
    assert!(short < 20_000 && (9_900..10_100).contains(&(long - short)), "{short} and {long}");
}

#[test]
fn a_step_that_multiplies_its_input_is_emptied_before_it_makes_more() {
    let multiply = transform("multiply", |text| Some(vec![(0, text.repeat(1000)); 100]));
    let (graph, _, _) = chain(numbers(10_000, 10_000), multiply);
    let simulation = Simulation::new(3);
    simulation.stall(Some("job/sink.io"));
    let job = simulation.start(graph, &threading(Model::Dynamic, 2, true));
    simulation.run_until_idle();
    assert!((1..200).contains(&job.report()[1].received), "{:?}", job.report());
}

#[test]
fn every_model_writes_what_came_before_a_failure_and_names_its_location() {
    for (seed, model) in (0..30).zip(MODELS.into_iter().cycle()) {
        let strict = transform("strict", |text| (!text.ends_with("500")).then(|| vec![(0, text.into())]));
        let (graph, read, written) = chain(numbers(5000, 300), strict);
        let simulation = Simulation::new(seed);
        let job = simulation.start(graph, &threading(model, 4, true));
        simulation.run_until_idle();
        assert_eq!(job.finish().unwrap_err().to_string(), "number 500: refused (in step `strict`)");
        assert_eq!(written.lock().written, (0..500).map(|number| number.to_string()).collect::<Vec<_>>());
        assert!(!written.lock().committed);
        assert_eq!(read.lock().acks.iter().filter(|&&done| done).count(), 1);
    }
}

#[test]
fn what_a_writer_fails_to_flush_is_not_acknowledged() {
    let (graph, read, _) = chain(source("one", ["fills the disk".to_string()].into_iter(), 1), copy());
    let simulation = Simulation::new(4);
    let job = simulation.start(graph, &threading(Model::Dynamic, 2, true));
    simulation.run_until_idle();
    assert_eq!(job.finish().unwrap_err().to_string(), "the disk is full");
    assert_eq!(read.lock().acks, [false]);
}

#[test]
fn stopping_intake_finishes_what_was_read() {
    let (graph, read, written) = chain(numbers(usize::MAX, 10), copy());
    let simulation = Simulation::new(5);
    let job = simulation.start(graph, &threading(Model::Dedicated, 2, true));
    (0..500).for_each(|_| assert!(simulation.step()));
    let pulled = read.lock().pulled;
    job.stop_intake(StopKind::Normal);
    simulation.run_until_idle();
    job.finish().unwrap();
    assert_eq!(written.lock().written.len(), pulled);
    assert!(written.lock().committed);
}

#[test]
fn a_cancelled_job_is_over_at_once_and_commits_nothing() {
    let (graph, _, written) = chain(numbers(usize::MAX, 10), copy());
    let simulation = Simulation::new(6);
    let job = simulation.start(graph, &threading(Model::Dynamic, 2, true));
    (0..500).for_each(|_| assert!(simulation.step()));
    job.cancel();
    assert!(job.wait(Duration::ZERO));
    assert!(matches!(job.finish(), Err(JobError::Cancelled)));
    assert!(!written.lock().committed);
}

#[test]
fn a_panic_fails_only_its_own_job() {
    let simulation = Simulation::new(7);
    let start = |step| simulation.start(chain(numbers(100, 10), step).0, &threading(Model::Dynamic, 2, true));
    let broken = start(transform("broken", |_| panic!("oh no")));
    let healthy = start(copy());
    simulation.run_until_idle();
    assert!(broken.finish().unwrap_err().to_string().ends_with("oh no"));
    healthy.finish().unwrap();
}

#[test]
fn a_tap_gets_each_sample_once_and_no_more_than_it_asked_for() {
    for step in ["copy", "sink"] {
        let (graph, _, _) = chain(numbers(1000, 100), copy());
        let simulation = Simulation::new(8);
        let job = simulation.start(graph, &threading(Model::Manual, 1, true));
        let tap = job.tap(step).unwrap();
        simulation.run_until_idle();
        let samples: Vec<_> = tap.take(0).iter().map(|value| value.as_str().unwrap().to_string()).collect();
        let distinct = BTreeSet::from_iter(&samples);
        assert_eq!((samples.len(), distinct.len()), (200, 200), "{step}");
    }
}

#[test]
fn a_writer_that_fails_the_job_counts_its_messages_as_failed() {
    for with_encoder in [false, true] {
        let mut graph = Graph::default();
        let texts = ["a", "fills the disk"].into_iter().map(String::from);
        let input = graph.add(source("source", texts, 2).0);
        let (writer, record) = sink("sink", with_encoder);
        graph.add(after(input, writer));
        let simulation = Simulation::new(1);
        let job = simulation.start(graph, &threading(Model::Dynamic, 2, true));
        simulation.run_with_ticks(&job);
        let written = record.lock().written.len() as u64;
        let StepReport { received, sent, failed, .. } = job.report().remove(1);
        assert_eq!((received, sent, failed), (2, written, 2 - written));
    }
}
