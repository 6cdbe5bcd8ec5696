//! Turns a graph into stages and places each. This is all that the threading models differ in.

use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::pace::Pace;
use crate::stage::{Action, ExecutorId, Placement, Staffing, Stage, StageId, Tally};
use crate::{Concurrency, Demand, Graph, Input, Model, Port, Step, StepId, Threading, Work};

/// The most messages in a queue whose step does not say. Queues are also bounded in bytes.
const DEFAULT_CAPACITY: usize = 16_384;

/// The level of a waiting step under `concurrency: auto` when levels may change. A timer costs nothing
/// to overlap, so this only has to bound memory.
const ELASTIC_WAITS: usize = 1024;

pub(crate) struct Plan {
    pub stages: Vec<Stage>,
    pub executors: Vec<Staff>,
    pub steps: Vec<Arc<Tally>>,
}

#[derive(PartialEq)]
pub(crate) enum Staff {
    Pool,
    Thread(String),
}

/// How a step asks for its input port to be run.
struct Wishes {
    model: Model,
    queue: Option<NonZeroUsize>,
    concurrency: Concurrency,
    ordered: bool,
}

struct Planner<'a> {
    threading: &'a Threading,
    plan: Plan,
    /// For each step, the stage that its ports belong to.
    exits: Vec<StageId>,
    /// For each stage, whether every pool thread may be in it at once.
    wide: Vec<bool>,
}

impl Plan {
    pub fn new(graph: Graph, threading: &Threading) -> Self {
        let plan = Self { stages: Vec::new(), executors: Vec::new(), steps: Vec::new() };
        let mut planner = Planner { threading, plan, exits: Vec::new(), wide: Vec::new() };
        for (demand, step) in graph.demands().into_iter().zip(graph.steps) {
            planner.add_step(step, demand);
        }
        planner.plan
    }
}

impl Planner<'_> {
    fn add_step(&mut self, step: Step, demand: Demand) {
        let model = self.threading.for_step(step.model);
        let default =
            if model == Model::Dynamic { Concurrency::Auto } else { Concurrency::Most(NonZeroUsize::MIN) };
        let concurrency = step.concurrency.unwrap_or(default);
        let wishes = Wishes { model, queue: step.queue, concurrency, ordered: step.ordered };
        let inputs: Vec<_> =
            step.inputs.iter().map(|&Input(StepId(from), port)| (self.exits[from], port)).collect();
        let after = |stage| [(stage, Port::Output(0))];
        self.plan.steps.push(Arc::new(Tally { name: step.name, ..Tally::default() }));

        let exit = match step.work {
            Work::Source(source) => {
                let own_thread = self.thread("");
                let pull = self.add_io(Action::Pull(Mutex::new(source), demand), &[], Some(own_thread));
                let model = if model == Model::Dedicated { Model::Manual } else { model };
                self.add_port(Action::Decode, &after(pull), &Wishes { model, ..wishes })
            }
            Work::Transform(transform) => self.add_port(Action::Transform(transform), &inputs, &wishes),
            Work::Waiter(waiter) => self.add_port(Action::Wait(waiter), &inputs, &wishes),
            Work::Sink(encoder, writer) => {
                let write = Action::Write { writer: Mutex::new(Some(writer)), first: encoder.is_none() };
                match encoder.map(|encoder| self.add_port(Action::Encode(encoder), &inputs, &wishes)) {
                    Some(encode) => self.add_io(write, &after(encode), None),
                    None => self.add_io(write, &inputs, None),
                }
            }
        };
        self.plan.stages[exit].readers.resize(step.ports + 1, Vec::new());
        self.exits.push(exit);
    }

    fn add_io(
        &mut self,
        action: Action,
        inputs: &[(StageId, Port)],
        stands_for: Option<ExecutorId>,
    ) -> StageId {
        let executor = Some(self.thread(".io"));
        let staffing =
            Staffing { executor, stands_for, level: 1, capacity: 4 * DEFAULT_CAPACITY, ordered: true };
        self.add_stage(action, inputs, Placement::Queued(staffing), false)
    }

    fn add_port(&mut self, action: Action, inputs: &[(StageId, Port)], wishes: &Wishes) -> StageId {
        let free = action.computes() && wishes.queue.is_none();
        let wide = free && wishes.model == Model::Dynamic && wishes.concurrency == Concurrency::Auto;
        let inline = match wishes.model {
            Model::Manual => free && inputs.iter().all(|&(from, _)| self.plan.stages[from].action.computes()),
            // A queue between two wide stages would only move the messages to another core's cache.
            _ => wide && wishes.ordered && inputs.iter().all(|&(from, _)| self.wide[from]),
        };
        let placement = if inline {
            Placement::Inline { gate: (wishes.concurrency != Concurrency::Auto).then(Mutex::default) }
        } else {
            Placement::Queued(self.staffing(&action, wishes))
        };
        self.add_stage(action, inputs, placement, wide)
    }

    fn staffing(&mut self, action: &Action, wishes: &Wishes) -> Staffing {
        let (executor, threads) = match (wishes.queue, wishes.model) {
            (Some(_), _) | (_, Model::Dedicated) => (Some(self.thread("")), 1),
            (None, Model::Manual) => (None, 1),
            _ => (Some(self.executor(Staff::Pool)), self.threading.threads),
        };
        let level = match (action.computes(), wishes.concurrency) {
            (true, Concurrency::Auto) => threads,
            (true, Concurrency::Most(most)) => threads.min(most.get()),
            (false, Concurrency::Auto) if self.threading.elastic => ELASTIC_WAITS.max(self.threading.threads),
            (false, Concurrency::Auto) => self.threading.threads,
            (false, Concurrency::Most(most)) => most.get(),
        };
        // Waits are slow, so a short queue is enough to keep every place filled.
        let usual = if action.computes() { DEFAULT_CAPACITY } else { level.clamp(16, DEFAULT_CAPACITY) };
        let capacity = wishes.queue.map_or(usual, NonZeroUsize::get);
        Staffing { executor, stands_for: None, level, capacity, ordered: wishes.ordered }
    }

    fn add_stage(
        &mut self,
        action: Action,
        inputs: &[(StageId, Port)],
        placement: Placement,
        wide: bool,
    ) -> StageId {
        let id = self.plan.stages.len();
        for &(from, port) in inputs {
            let readers = &mut self.plan.stages[from].readers;
            let port = if let Port::Output(port) = port { port } else { readers.len() - 1 };
            readers[port].push(id);
        }
        let step = self.step().clone();
        self.plan.stages.push(Stage {
            step,
            action,
            readers: vec![Vec::new(); 2],
            placement,
            pace: Pace::new(),
        });
        self.wide.push(wide);
        id
    }

    fn step(&self) -> &Arc<Tally> {
        self.plan.steps.last().expect("stages are added for a step")
    }

    fn thread(&mut self, suffix: &str) -> ExecutorId {
        self.executor(Staff::Thread(format!("{}{suffix}", self.step().name)))
    }

    fn executor(&mut self, staff: Staff) -> ExecutorId {
        let executors = &mut self.plan.executors;
        executors.iter().position(|known| *known == staff).unwrap_or_else(|| {
            executors.push(staff);
            executors.len() - 1
        })
    }
}
