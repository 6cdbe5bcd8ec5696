//! Turns a graph into stages and places each. This is all that the threading models differ in.

mod crew;
mod steps;

use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::level::Level;
use crate::stage::{Action, ExecutorId, Placement, Staffing, Stage, StageId};
use crate::tally::Tally;
use crate::{Concurrency, Executor, Graph, Model, Permits, Port, Runtime, Threading, WaitKind};
use crew::Wishes;

/// The most messages in a queue whose step does not say. Queues are also bounded in bytes.
const DEFAULT_CAPACITY: usize = 16_384;
/// Waits are slow, so a short queue is enough to keep every place filled.
const WAITING_CAPACITY: usize = 16;

pub(crate) struct Plan {
    pub stages: Arc<[Stage]>,
    pub executors: Arc<[Arc<dyn Executor>]>,
}

struct Planner<'a> {
    job: &'a str,
    threading: &'a Threading,
    runtime: &'a dyn Runtime,
    inherited: Option<Inherited>,
    stages: Vec<Stage>,
    executors: Vec<Arc<dyn Executor>>,
    /// The step whose stages are being added.
    step: Arc<Tally>,
    steps: Vec<Arc<Tally>>,
    inner_steps: Vec<Arc<Tally>>,
    /// For each step, the stage that its ports belong to.
    exits: Vec<StageId>,
    /// For each stage, whether every pool thread may be in it at once.
    wide: Vec<bool>,
}

/// What the steps inside a step take over from it.
struct Inherited {
    model: Model,
    home: Option<Arc<dyn Executor>>,
}

impl Plan {
    /// Also gives the graph's steps, and after them those inside them.
    pub fn new(
        job: &str,
        graph: Graph,
        threading: &Threading,
        runtime: &dyn Runtime,
    ) -> (Self, Vec<Arc<Tally>>) {
        Planner::new(job, threading, runtime, None).plan(graph)
    }
}

impl<'a> Planner<'a> {
    fn new(
        job: &'a str,
        threading: &'a Threading,
        runtime: &'a dyn Runtime,
        inherited: Option<Inherited>,
    ) -> Self {
        let (stages, executors, step, steps, inner_steps, exits, wide) = Default::default();
        Self { job, threading, runtime, inherited, stages, executors, step, steps, inner_steps, exits, wide }
    }

    fn plan(mut self, graph: Graph) -> (Plan, Vec<Arc<Tally>>) {
        for (demand, step) in graph.demands().into_iter().zip(graph.steps) {
            self.add_step(step, demand);
        }
        self.steps.append(&mut self.inner_steps);
        (Plan { stages: self.stages.into(), executors: self.executors.into() }, self.steps)
    }

    fn add_io(
        &mut self,
        action: Action,
        inputs: &[(StageId, Port)],
        stands_for: Option<ExecutorId>,
    ) -> StageId {
        let executor =
            Some(self.executor(self.runtime.io_thread(&format!("{}/{}.io", self.job, self.step.name))));
        let staffing = Staffing { executor, stands_for, capacity: 4 * DEFAULT_CAPACITY, ordered: true };
        let stage = Stage::new(self.step.clone(), action, Placement::Queued(staffing), Level::fixed(1, None));
        self.add_stage(stage, inputs, false)
    }

    fn add_port(&mut self, action: Action, inputs: &[(StageId, Port)], wishes: &Wishes) -> StageId {
        // Parts must leave the station before the head of their group does.
        let can_call =
            |from: StageId| self.stages[from].action.computes() && self.stages[from].split.is_none();
        let inline = match wishes.model {
            Model::Manual => wishes.is_free(&action) && inputs.iter().all(|&(from, _)| can_call(from)),
            // A queue between two wide stages would only move the messages to another core's cache.
            _ => {
                wishes.is_wide(&action)
                    && wishes.ordered
                    && inputs.iter().all(|&(from, _)| self.wide[from] && can_call(from))
            }
        };
        if !inline {
            return self.add_queued(action, inputs, wishes);
        }
        let gate = (wishes.concurrency != Concurrency::Auto).then(Mutex::default);
        let caller =
            inputs.first().filter(|_| gate.is_none()).map(|&(from, _)| self.stages[from].level.clone());
        let (wide, level) = (wishes.is_wide(&action), caller.unwrap_or(Level::fixed(1, None)));
        self.step.set_level(&level);
        self.add_stage(Stage::new(self.step.clone(), action, Placement::Inline { gate }, level), inputs, wide)
    }

    fn add_queued(&mut self, action: Action, inputs: &[(StageId, Port)], wishes: &Wishes) -> StageId {
        let crew = wishes.crew(&action, self.threading, self.runtime, || self.thread());
        let (wide, usual) =
            (wishes.is_wide(&action), if action.computes() { DEFAULT_CAPACITY } else { WAITING_CAPACITY });
        let staffing = Staffing {
            executor: crew.executor.map(|executor| self.executor(executor)),
            stands_for: None,
            capacity: wishes.queue.map_or(usual, NonZeroUsize::get),
            ordered: wishes.ordered,
        };
        let places = || Permits::under(crew.level.clone(), format!("a place in `{}`", self.step.name));
        self.step.set_level(&crew.level);
        let stage = Stage {
            places: wishes.has_places.then(places),
            entry: crew.entry,
            occupies_thread: crew.occupies_thread,
            handover: crew.is_elastic.then(Default::default),
            ..Stage::new(self.step.clone(), action, Placement::Queued(staffing), crew.level)
        };
        self.add_stage(stage, inputs, wide)
    }

    fn add_stage(&mut self, mut stage: Stage, inputs: &[(StageId, Port)], wide: bool) -> StageId {
        let id = self.stages.len();
        for &(from, port) in inputs {
            let sender = &mut self.stages[from];
            let is_call =
                matches!(sender.action.wait(), Some(WaitKind::Call { .. } | WaitKind::Steps { .. }));
            stage.may_shed &= sender.may_shed && !is_call && !matches!(sender.action, Action::Keep { .. });
            let port = if let Port::Output(port) = port { port } else { sender.readers.len() - 1 };
            sender.readers[port].push(id);
        }
        self.stages.push(stage);
        self.wide.push(wide);
        id
    }

    fn thread(&self) -> Arc<dyn Executor> {
        self.runtime.thread(&format!("{}/{}", self.job, self.step.name))
    }

    fn executor(&mut self, executor: Arc<dyn Executor>) -> ExecutorId {
        let executors = &mut self.executors;
        executors.iter().position(|known| Arc::ptr_eq(known, &executor)).unwrap_or_else(|| {
            executors.push(executor);
            executors.len() - 1
        })
    }
}

impl Wishes {
    /// Whether nothing speaks against running it as a plain call.
    fn is_free(&self, action: &Action) -> bool {
        action.computes()
            && self.queue.is_none()
            && self.pool.is_none()
            && !self.has_locks
            && !self.has_places
    }

    fn is_wide(&self, action: &Action) -> bool {
        self.is_free(action) && self.model == Model::Dynamic && self.concurrency == Concurrency::Auto
    }
}
