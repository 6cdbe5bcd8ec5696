//! The planner, which turns a graph into stages and places each on threads.
//!
//! Placement is all that the threading models differ in.

mod buffer;
mod hints;
mod join;
mod placement;
mod steps;

use std::sync::Arc;

use crate::executor::Executor;
use crate::graph::{Graph, Port};
use crate::metrics::StepMetrics;
use crate::runtime::Runtime;
use crate::stage::{ExecutorId, Plan, Stage, StageId};
use crate::step::WaitKind;
use crate::threading::{Model, Threading};

/// A port of an earlier stage.
type StageInput = (StageId, Port);

struct Planner<'a> {
    job: &'a str,
    threading: &'a Threading,
    runtime: &'a dyn Runtime,
    /// Present while the steps inside a step are planned.
    enclosing: Option<EnclosingScope>,
    stages: Vec<Stage>,
    executors: Vec<Arc<dyn Executor>>,
    /// The step whose stages are being added.
    step: Arc<StepMetrics>,
    steps: Vec<Arc<StepMetrics>>,
    inner_steps: Vec<Arc<StepMetrics>>,
    /// For each step, the stage that its ports belong to.
    last_stages: Vec<StageId>,
    /// For each step that has a buffer, the stage that writes to it.
    buffer_writers: Vec<Option<StageId>>,
    /// For each stage, whether every pool thread may be in it at once.
    is_parallel: Vec<bool>,
}

/// What the steps inside a step inherit from it.
struct EnclosingScope {
    model: Model,
    pool: Option<Arc<dyn Executor>>,
    /// Whether tuning decides how many of its runs overlap.
    is_tuned: bool,
}

/// Gives the plan, and the metrics of the graph's steps followed by those of the steps inside them.
pub(crate) fn plan(
    job: &str,
    graph: Graph,
    threading: &Threading,
    runtime: &dyn Runtime,
) -> (Plan, Vec<Arc<StepMetrics>>) {
    Planner::new(job, threading, runtime, None).plan(graph)
}

impl<'a> Planner<'a> {
    fn new(
        job: &'a str,
        threading: &'a Threading,
        runtime: &'a dyn Runtime,
        enclosing: Option<EnclosingScope>,
    ) -> Self {
        Self {
            job,
            threading,
            runtime,
            enclosing,
            stages: Vec::new(),
            executors: Vec::new(),
            step: Arc::default(),
            steps: Vec::new(),
            inner_steps: Vec::new(),
            last_stages: Vec::new(),
            buffer_writers: Vec::new(),
            is_parallel: Vec::new(),
        }
    }

    fn plan(mut self, graph: Graph) -> (Plan, Vec<Arc<StepMetrics>>) {
        let projections = graph.projections();
        let needed = graph.needed_consistency();
        for ((step, projection), needed) in graph.steps.into_iter().zip(projections).zip(needed) {
            self.add_step(step, projection, needed);
        }
        self.steps.append(&mut self.inner_steps);
        let plan = Plan { stages: self.stages.into(), executors: self.executors.into() };
        (plan, self.steps)
    }

    fn is_in_scope(&self) -> bool {
        self.enclosing.is_some()
    }

    fn is_in_tuned_scope(&self) -> bool {
        self.enclosing.as_ref().is_some_and(|scope| scope.is_tuned)
    }

    /// Adds a stage, and connects it to the ports that it reads.
    fn add_stage(&mut self, mut stage: Stage, inputs: &[StageInput], is_parallel: bool) -> StageId {
        let id = self.stages.len();
        let senders = || inputs.iter().map(|&(from, _)| &self.stages[from]);
        stage.carries_barriers = inputs.is_empty() || senders().any(|sender| sender.carries_barriers);
        if senders().all(|sender| sender.buffer.is_some()) {
            // Of several buffers, one that has to be drained decides what a stop does here.
            let links = senders().filter_map(|sender| sender.buffer.as_ref());
            stage.buffer = links.max_by_key(|link| link.backlog.at_stop()).cloned();
        }
        for &(from, port) in inputs {
            let sender = &mut self.stages[from];
            let may_call =
                matches!(sender.action.wait_kind(), Some(WaitKind::Call { .. } | WaitKind::Steps { .. }));
            if !sender.may_shed || may_call || sender.action.is_stateful() {
                stage.may_shed = false;
            }
            let port = match port {
                Port::Output(port) => port,
                Port::Error => sender.readers.len() - 1,
            };
            sender.readers[port].push(id);
        }
        self.stages.push(stage);
        self.is_parallel.push(is_parallel);
        id
    }

    /// A new thread for the current step.
    fn new_thread(&self) -> Arc<dyn Executor> {
        self.runtime.thread(&format!("{}/{}", self.job, self.step.name))
    }

    /// The runtime's pool with this name.
    fn pool(&self, name: &str) -> Arc<dyn Executor> {
        self.runtime.pool(name, self.threading.threads).executor
    }

    fn register_executor(&mut self, executor: Arc<dyn Executor>) -> ExecutorId {
        if let Some(id) = self.executors.iter().position(|known| Arc::ptr_eq(known, &executor)) {
            return id;
        }
        self.executors.push(executor);
        self.executors.len() - 1
    }
}
