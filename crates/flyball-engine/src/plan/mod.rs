//! Turns a graph into stages and places each. This is all that the threading models differ in.

mod crew;

use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::level::Level;
use crate::stage::{Action, ExecutorId, Placement, Staffing, Stage, StageId};
use crate::tally::Tally;
use crate::{
    Concurrency, Demand, Executor, Graph, Input, Model, Port, Runtime, Step, StepId, Threading, Wait, Work,
};
use crew::Wishes;

/// The most messages in a queue whose step does not say. Queues are also bounded in bytes.
const USUAL_CAPACITY: usize = 16_384;
/// Waits are slow, so a short queue is enough to keep every place filled.
const WAITING_CAPACITY: usize = 16;

pub(crate) struct Plan {
    pub stages: Vec<Stage>,
    pub executors: Vec<Arc<dyn Executor>>,
    pub steps: Vec<Arc<Tally>>,
}

struct Planner<'a> {
    job: &'a str,
    threading: &'a Threading,
    runtime: &'a dyn Runtime,
    plan: Plan,
    /// For each step, the stage that its ports belong to.
    exits: Vec<StageId>,
    /// For each stage, whether every pool thread may be in it at once.
    wide: Vec<bool>,
}

impl Plan {
    pub fn new(job: &str, graph: Graph, threading: &Threading, runtime: &dyn Runtime) -> Self {
        let plan = Self { stages: Vec::new(), executors: Vec::new(), steps: Vec::new() };
        let mut planner = Planner { job, threading, runtime, plan, exits: Vec::new(), wide: Vec::new() };
        for (demand, step) in graph.demands().into_iter().zip(graph.steps) {
            planner.add_step(step, demand);
        }
        planner.plan
    }
}

impl Planner<'_> {
    fn add_step(&mut self, step: Step, demand: Demand) {
        let model = self.threading.for_step(step.model);
        let wait = if let Work::Waiter(waiter) = &step.work { Some(waiter.wait()) } else { None };
        let concurrency = step.concurrency.unwrap_or(Wishes::usual_concurrency(model, wait));
        let wishes = Wishes { model, queue: step.queue, concurrency, ordered: step.ordered, pool: step.pool };
        let inputs: Vec<_> =
            step.inputs.iter().map(|&Input(StepId(from), port)| (self.exits[from], port)).collect();
        let after = |stage| [(stage, Port::Output(0))];
        let monitored_from = self.runtime.is_monitored().then(|| self.runtime.now());
        self.plan.steps.push(Arc::new(Tally::new(step.name, monitored_from)));

        let exit = match step.work {
            Work::Source(source) => {
                let own_thread = self.executor(self.thread(""));
                let is_repeatable = source.is_repeatable();
                let pull = self.add_io(Action::Pull(Mutex::new(source), demand), &[], Some(own_thread));
                self.plan.stages[pull].may_shed = is_repeatable;
                let model = if model == Model::Dedicated { Model::Manual } else { model };
                self.add_port(Action::Decode, &after(pull), &Wishes { model, queue: None, ..wishes })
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
        let executor = Some(self.executor(self.thread(".io")));
        let staffing = Staffing { executor, stands_for, capacity: 4 * USUAL_CAPACITY, ordered: true };
        let stage =
            Stage::new(self.step().clone(), action, Placement::Queued(staffing), Level::fixed(1, None));
        self.add_stage(stage, inputs, false)
    }

    fn add_port(&mut self, action: Action, inputs: &[(StageId, Port)], wishes: &Wishes) -> StageId {
        let free = action.computes() && wishes.queue.is_none() && wishes.pool.is_none();
        let wide = free && wishes.model == Model::Dynamic && wishes.concurrency == Concurrency::Auto;
        let inline = match wishes.model {
            Model::Manual => free && inputs.iter().all(|&(from, _)| self.plan.stages[from].action.computes()),
            // A queue between two wide stages would only move the messages to another core's cache.
            _ => wide && wishes.ordered && inputs.iter().all(|&(from, _)| self.wide[from]),
        };
        let stage = if inline {
            self.inline_stage(action, inputs, wishes)
        } else {
            self.queued_stage(action, wishes)
        };
        self.step().set_level(&stage.level);
        self.add_stage(stage, inputs, wide)
    }

    fn inline_stage(&self, action: Action, inputs: &[(StageId, Port)], wishes: &Wishes) -> Stage {
        let gate = (wishes.concurrency != Concurrency::Auto).then(Mutex::default);
        let caller =
            inputs.first().filter(|_| gate.is_none()).map(|&(from, _)| self.plan.stages[from].level.clone());
        Stage::new(
            self.step().clone(),
            action,
            Placement::Inline { gate },
            caller.unwrap_or(Level::fixed(1, None)),
        )
    }

    fn queued_stage(&mut self, action: Action, wishes: &Wishes) -> Stage {
        let crew = wishes.crew(&action, self.threading, self.runtime, || self.thread(""));
        let usual = if action.computes() { USUAL_CAPACITY } else { WAITING_CAPACITY };
        let staffing = Staffing {
            executor: crew.executor.map(|executor| self.executor(executor)),
            stands_for: None,
            capacity: wishes.queue.map_or(usual, NonZeroUsize::get),
            ordered: wishes.ordered,
        };
        Stage {
            entry: crew.entry,
            occupies_thread: crew.occupies_thread,
            handover: crew.is_elastic.then(Default::default),
            ..Stage::new(self.step().clone(), action, Placement::Queued(staffing), crew.level)
        }
    }

    fn add_stage(&mut self, mut stage: Stage, inputs: &[(StageId, Port)], wide: bool) -> StageId {
        let id = self.plan.stages.len();
        for &(from, port) in inputs {
            let sender = &mut self.plan.stages[from];
            let is_call =
                matches!(&sender.action, Action::Wait(waiter) if matches!(waiter.wait(), Wait::Call { .. }));
            stage.may_shed &= sender.may_shed && !is_call;
            let port = if let Port::Output(port) = port { port } else { sender.readers.len() - 1 };
            sender.readers[port].push(id);
        }
        self.plan.stages.push(stage);
        self.wide.push(wide);
        id
    }

    fn step(&self) -> &Arc<Tally> {
        self.plan.steps.last().expect("stages are added for a step")
    }

    fn thread(&self, suffix: &str) -> Arc<dyn Executor> {
        self.runtime.thread(&format!("{}/{}{suffix}", self.job, self.step().name))
    }

    fn executor(&mut self, executor: Arc<dyn Executor>) -> ExecutorId {
        let executors = &mut self.plan.executors;
        executors.iter().position(|known| Arc::ptr_eq(known, &executor)).unwrap_or_else(|| {
            executors.push(executor);
            executors.len() - 1
        })
    }
}
