//! Who may have a lock when, with a simulated clock.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use flyball_engine::*;
use parking_lot::Mutex;

use crate::random_graphs::MODELS;
use crate::simulation::{Simulation, threading};
use crate::steps::{after, locks, numbers, scope, text};

/// A message's number, and whether it has started or ended.
type Events = Arc<Mutex<Vec<(usize, bool)>>>;

struct Hold(Events, fn(usize) -> u64);

impl AsyncOperator for Hold {
    fn start(
        &self,
        message: &Message,
        _: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let events = self.0.clone();
        let number = text(message).parse().unwrap();
        let value = message.value().clone();
        events.lock().push((number, true));
        let sleep = call_context.sleep(Duration::from_secs(self.1(number)));
        Ok(Box::pin(async move {
            sleep.await;
            events.lock().push((number, false));
            Ok(vec![value])
        }))
    }
}

fn hold(events: &Events, seconds: fn(usize) -> u64, names: fn(usize) -> Vec<usize>) -> Step {
    let mut step = Step::new("hold", Work::Async(Box::new(Hold(events.clone(), seconds))));
    step.locks = locks(move |text| names(text.parse().unwrap()).iter().map(usize::to_string).collect());
    step
}

fn run(count: usize, concurrency: usize, mut step: Step, seed: u64) -> Result<(), JobError> {
    step.concurrency = NonZeroUsize::new(concurrency).map(Concurrency::Max);
    let mut graph = Graph::default();
    let simulation = Simulation::new(seed);
    let source = graph.add(numbers(count, 7).0);
    graph.add(after(source, step));
    let job = simulation.start(graph, &threading(MODELS[seed as usize % 3], 3, true));
    simulation.run_with_ticks(&job);
    assert!(job.wait(Duration::ZERO), "seed {seed} hangs");
    job.finish()
}

fn peak(events: &Events) -> i32 {
    let change = |level: &mut i32, &(_, starts): &(usize, bool)| {
        *level += if starts { 1 } else { -1 };
        Some(*level)
    };
    events.lock().iter().scan(0, change).max().unwrap()
}

#[test]
fn holders_of_one_name_never_overlap_and_go_in_input_order() {
    let names = |number| if number % 4 == 0 { vec![number % 5, (number + 1) % 5] } else { vec![number % 5] };
    for seed in 0..30 {
        let events = Events::default();
        run(100, 3, hold(&events, |number| 1 + number as u64 * 7 % 11, names), seed).unwrap();
        for name in 0..5 {
            let holds = |number: &usize| names(*number).contains(&name);
            let seen: Vec<_> = events.lock().iter().copied().filter(|(number, _)| holds(number)).collect();
            assert_eq!(
                seen,
                Vec::from_iter((0..100).filter(holds).flat_map(|number| [(number, true), (number, false)]))
            );
        }
        assert_eq!(peak(&events), 3);
    }
}

#[test]
fn a_message_that_waits_for_a_lock_leaves_its_permit_to_another() {
    let events = Events::default();
    run(200, 2, hold(&events, |_| 60, |number| vec![number / 199]), 2).unwrap();
    assert!(events.lock()[..2].contains(&(199, true)));
}

#[test]
fn steps_inside_a_scope_inherit_its_locks() {
    let events = Events::default();
    let mut outer =
        scope("outer", false, |graph, input| graph.add(after(input, hold(&events, |_| 1, |_| vec![7]))));
    outer.locks = locks(|_| vec!["7".into()]);
    run(20, 5, outer, 2).unwrap();
    assert_eq!(peak(&events), 1);
    assert_eq!(events.lock().len(), 40);
}

#[test]
fn a_transaction_keeps_the_locks_that_are_taken_inside_it() {
    for (is_transaction, overlap) in [(false, 3), (true, 1)] {
        let events = Events::default();
        let outer = scope("outer", is_transaction, |graph, input| {
            let locked = graph.add(after(input, hold(&Events::default(), |_| 1, |_| vec![7])));
            graph.add(after(locked, hold(&events, |_| 60, |_| Vec::new())))
        });
        run(9, 3, outer, 2).unwrap();
        assert_eq!(peak(&events), overlap);
    }
}

#[test]
fn an_inner_concurrency_holds_for_all_runs_of_a_scope_together() {
    for (inner, overlap) in [(None, 10), (NonZeroUsize::new(4), 4)] {
        let events = Events::default();
        let mut step = hold(&events, |_| 60, |_| Vec::new());
        step.concurrency = inner.map(Concurrency::Max);
        run(30, 10, scope("outer", false, |graph, input| graph.add(after(input, step))), 2).unwrap();
        assert_eq!(peak(&events), overlap);
    }
}

#[test]
fn a_cycle_of_waits_is_an_error_that_names_the_locks() {
    let mut outer = scope("outer", false, |graph, input| {
        let waited = graph.add(after(input, hold(&Events::default(), |_| 1, |_| Vec::new())));
        graph.add(after(waited, hold(&Events::default(), |_| 1, |number| vec![1 - number])))
    });
    outer.locks = locks(|text| vec![text.into()]);
    let error = run(2, 2, outer, 2).unwrap_err().to_string();
    assert!(
        error.starts_with(
            "number 1: a cycle of waits: this message needs the lock `0`, whose holder needs the lock `1`"
        ),
        "{error}"
    );
}

/// Grants every request at once, and records what is asked for and released.
struct RecordingLock(Arc<Mutex<Vec<String>>>);

struct Granted(Arc<Mutex<Vec<String>>>, String);

impl DistributedLock for RecordingLock {
    fn request(&self, names: &[Arc<str>]) -> Box<dyn LockRequest> {
        let names = names.join(",");
        self.0.lock().push(format!("lock {names}"));
        Box::new(Granted(self.0.clone(), names))
    }
}

impl LockRequest for Granted {
    fn poll(&self, _context: &Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }
}

impl Drop for Granted {
    fn drop(&mut self) {
        self.0.lock().push(format!("unlock {}", self.1));
    }
}

#[test]
fn other_processes_are_asked_only_for_locks_that_the_message_does_not_hold() {
    let plain = ["lock 1", "lock 2", "unlock 2", "lock 2", "unlock 2", "unlock 1"];
    let in_transaction = ["lock 1", "lock 2", "unlock 2", "unlock 1"];
    for (is_transaction, expected) in [(false, &plain[..]), (true, &in_transaction[..])] {
        let inner = || hold(&Events::default(), |_| 1, |_| vec![1, 2]);
        let mut outer = scope("outer", is_transaction, |graph, input| {
            let first = graph.add(after(input, inner()));
            graph.add(after(first, inner()))
        });
        outer.locks = locks(|_| vec!["1".into()]);
        let mut graph = Graph::default();
        let source = graph.add(numbers(1, 1).0);
        graph.add(after(source, outer));

        let requests = Arc::new(Mutex::new(Vec::new()));
        let simulation = Simulation::new(1);
        simulation.locks().share(Box::new(RecordingLock(requests.clone())));
        let job = simulation.start(graph, &threading(Model::Dynamic, 2, true));
        simulation.run_with_ticks(&job);
        job.finish().unwrap();
        assert_eq!(*requests.lock(), expected);
    }
}

#[test]
fn a_lock_is_reported_only_if_more_concurrency_would_not_help() {
    let one_name: fn(usize) -> Vec<usize> = |_| vec![7];
    let many_names: fn(usize) -> Vec<usize> = |number| vec![number % 10];
    for (names, concurrency, lock) in
        [(one_name, 1, Some("7")), (one_name, 8, Some("7")), (many_names, 2, None)]
    {
        let mut step = hold(&Events::default(), |_| 1, names);
        step.concurrency = NonZeroUsize::new(concurrency).map(Concurrency::Max);
        let mut graph = Graph::default();
        let source = graph.add(numbers(50, 50).0);
        graph.add(after(source, step));
        let simulation = Simulation::new(1);
        let job = simulation.start(graph, &threading(Model::Dynamic, 3, true));
        simulation.run_with_ticks(&job);
        assert_eq!(job.report()[1].awaited_lock.as_deref(), lock);
    }
}
