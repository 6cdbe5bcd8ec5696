//! Which thread runs what, and how many messages wait at once.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use flyball_engine::*;
use parking_lot::Mutex;

use crate::simulation::{Simulation, threading};
use crate::steps::{after, async_operator, numbers, sink, transform};

/// The threads that ran each of the steps `a`, `b` and `c`, once `adjust` has changed `b`.
fn threads_of_steps(threading: &Threading, adjust: impl Fn(&mut Step)) -> Vec<String> {
    let simulation = Simulation::new(1);
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let mut graph = Graph::default();
    let mut last = graph.add(numbers(500, 50).0);
    for name in ["a", "b", "c"] {
        let simulation = simulation.clone();
        let seen = seen.clone();
        let mut step = transform(name, move |text| {
            seen.lock().insert((name, simulation.current_thread()));
            Some(vec![(0, text.into())])
        });
        if name == "b" {
            adjust(&mut step);
        }
        last = graph.add(after(last, step));
    }
    let job = simulation.start(graph, threading);
    simulation.run_until_idle();
    job.finish().unwrap();
    seen.lock().iter().map(|(_, thread)| thread.clone()).collect()
}

#[test]
fn each_model_puts_ports_on_its_own_kind_of_thread() {
    let under = |model| threads_of_steps(&threading(model, 2, true), |_| {});
    assert_eq!(under(Model::Manual), ["job/numbers"; 3]);
    assert_eq!(under(Model::Dedicated), ["job/a", "job/b", "job/c"]);
    assert_eq!(under(Model::Dynamic), ["pool"; 3]);
}

#[test]
fn a_queue_gives_a_port_its_own_thread_under_any_model() {
    let under =
        |model| threads_of_steps(&threading(model, 2, true), |step| step.queue = NonZeroUsize::new(4));
    assert_eq!(under(Model::Manual), ["job/numbers", "job/b", "job/b"]);
    assert_eq!(under(Model::Dynamic), ["pool", "job/b", "pool"]);
}

#[test]
fn a_step_keeps_its_own_model_unless_one_is_submitted() {
    let own = |step: &mut Step| step.model = Some(Model::Dedicated);
    assert_eq!(threads_of_steps(&threading(Model::Dynamic, 2, true), own), ["pool", "job/b", "pool"]);

    let submission = Preference { model: Some(Model::Manual), ..Preference::default() };
    let submitted =
        Threading::decide(Preferences { submission, ..Preferences::default() }, NonZeroUsize::MIN, false);
    assert_eq!(threads_of_steps(&submitted, own), ["job/numbers"; 3]);
}

#[test]
fn automatic_is_manual_only_on_one_cpu_with_nothing_to_wait_for() {
    let chosen = |cpus, waits| {
        Threading::decide(Preferences::default(), NonZeroUsize::new(cpus).unwrap(), waits).chosen
    };
    assert_eq!(
        [chosen(1, false), chosen(1, true), chosen(2, false)],
        [Model::Manual, Model::Dynamic, Model::Dynamic]
    );
}

/// The peak concurrency of a step that waits less for each next message, and the order they came out in.
fn waits(threading: &Threading, concurrency: Option<usize>, ordered: bool) -> (usize, Vec<u64>) {
    let hours = |text: &str| Duration::from_secs(3600 * (100 - text.parse::<u64>().unwrap()));
    let mut step = async_operator("wait", move |text| (hours(text), Some(vec![(0, text.into())])));
    step.concurrency = concurrency.and_then(NonZeroUsize::new).map(Concurrency::Max);
    step.ordered = ordered;
    let mut graph = Graph::default();
    let (sink, record) = sink("sink", true);
    let source = graph.add(numbers(40, 40).0);
    let step = graph.add(after(source, step));
    graph.add(after(step, sink));

    let simulation = Simulation::new(2);
    let job = simulation.start(graph, threading);
    simulation.run_until_idle();
    let order = record.lock().written.iter().map(|text| text.parse().unwrap()).collect();
    (job.report()[1].peak_concurrency, order)
}

#[test]
fn waits_overlap_as_far_as_concurrency_says_under_every_model() {
    for model in [Model::Manual, Model::Dedicated, Model::Dynamic] {
        assert_eq!(waits(&threading(model, 1, true), Some(25), true), (25, (0..40).collect()));
    }
}

#[test]
fn waits_overlap_by_default_only_under_dynamic() {
    let peak = |model, elastic| waits(&threading(model, 3, elastic), None, true).0;
    assert_eq!([peak(Model::Manual, true), peak(Model::Dedicated, true)], [1, 1]);
    assert_eq!([peak(Model::Dynamic, true), peak(Model::Dynamic, false)], [40, 3]);
}

#[test]
fn an_unordered_step_sends_each_result_when_it_is_ready() {
    assert_eq!(
        waits(&threading(Model::Dynamic, 2, true), Some(40), false).1,
        (0..40).rev().collect::<Vec<_>>()
    );
}
