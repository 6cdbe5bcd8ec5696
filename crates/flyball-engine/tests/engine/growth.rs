//! Ten times the steps is about ten times the work.

use std::time::Duration;

use flyball_engine::{Graph, Model};

use crate::simulation::{Simulation, threading};
use crate::steps::{after, async_operator, numbers};

fn visits(steps: usize) -> u64 {
    let mut graph = Graph::default();
    let mut last = graph.add(numbers(40, 40).0);
    for number in 0..steps {
        let pass_on = |text: &str| (Duration::from_millis(1), Some(vec![(0, text.into())]));
        last = graph.add(after(last, async_operator(&format!("wait{number}"), pass_on)));
    }
    let simulation = Simulation::new(1);
    let job = simulation.start(graph, &threading(Model::Dynamic, 2, false));
    simulation.run_until_idle();
    assert!(job.wait(Duration::ZERO));
    job.scheduler_visits()
}

#[test]
fn an_event_costs_the_same_in_a_long_flow_as_in_a_short_one() {
    assert!(visits(100) < 12 * visits(10));
}
