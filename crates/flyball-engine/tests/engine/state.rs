//! Stateful operators.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_engine::*;
use flyball_json::Value;

use crate::simulation::{Simulation, threading};
use crate::steps::{Numbered, Shared, after, numbers, sink};

#[derive(Default)]
struct Probe {
    is_due: AtomicBool,
}

/// Counts its messages, and releases the count when it is due and at the end.
struct Count {
    count: usize,
    probe: Arc<Probe>,
}

impl StatefulOperator for Count {
    fn process(&mut self, context: &mut OperatorContext<'_>) -> Result<(), JobError> {
        while context.take().is_some() {
            self.count += 1;
        }
        Ok(())
    }

    fn release(&mut self, is_end: bool) -> Result<Vec<Batch>, JobError> {
        let is_due = self.probe.is_due.swap(false, Relaxed);
        if !is_due && !is_end {
            return Ok(Vec::new());
        }
        let count = Value::from(self.count.to_string());
        Ok(vec![Batch::new(Arc::new(Numbered(0)), [count].into_iter(), Ack::new(drop))])
    }

    fn is_due(&self) -> bool {
        self.probe.is_due.load(Relaxed)
    }

    fn checkpoint(&mut self) {}
}

fn counting(messages: usize) -> (Graph, Arc<Probe>, Shared) {
    let probe = Arc::new(Probe::default());
    let count = Step::new("count", Work::Stateful(Box::new(Count { count: 0, probe: probe.clone() })));
    let (sink, record) = sink("sink", true);
    let mut graph = Graph::default();
    let source = graph.add(numbers(messages, 10).0);
    let count = graph.add(after(source, count));
    graph.add(after(count, sink));
    (graph, probe, record)
}

#[test]
fn a_stateful_operator_releases_when_it_is_due_and_at_the_end() {
    let (graph, probe, record) = counting(50);
    let simulation = Simulation::new(1);
    simulation.stall(Some("job/numbers.io"));
    let job = simulation.start(graph, &threading(Model::Dynamic, 2, true));
    simulation.run_with_ticks(&job);
    assert!(!job.tick(), "nothing has happened");

    probe.is_due.store(true, Relaxed);
    simulation.run_with_ticks(&job);
    assert_eq!(record.lock().written, ["0"]);

    simulation.stall(None);
    simulation.run_with_ticks(&job);
    job.finish().unwrap();
    assert_eq!(record.lock().written, ["0", "50"]);
}
