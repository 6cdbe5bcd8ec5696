//! Turns a graph into stages and places each. This is all that the threading models differ in.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::pace::Pace;
use crate::stage::{Action, Entry, ExecutorId, Placement, Staffing, Stage, StageId};
use crate::tally::Tally;
use crate::{
    Concurrency, Demand, Executor, GENERAL_POOL, Graph, Input, Model, PoolChoice, Port, Runtime, Step, StepId,
    Threading, Work,
};

/// The most messages in a queue whose step does not say. Queues are also bounded in bytes.
const DEFAULT_CAPACITY: usize = 16_384;

/// The level of a waiting step under `concurrency: auto` when levels may change. A timer costs nothing
/// to overlap, so this only has to bound memory.
const ELASTIC_WAITS: usize = 1024;

pub(crate) struct Plan {
    pub stages: Vec<Stage>,
    pub executors: Vec<Arc<dyn Executor>>,
    pub steps: Vec<Arc<Tally>>,
}

/// How a step asks for its input port to be run.
struct Wishes {
    model: Model,
    queue: Option<NonZeroUsize>,
    concurrency: Concurrency,
    ordered: bool,
    pool: Option<PoolChoice>,
}

struct Planner<'a> {
    job: &'a str,
    threading: &'a Threading,
    runtime: &'a dyn Runtime,
    plan: Plan,
    threads: HashMap<String, Arc<dyn Executor>>,
    /// For each step, the stage that its ports belong to.
    exits: Vec<StageId>,
    /// For each stage, whether every pool thread may be in it at once.
    wide: Vec<bool>,
}

impl Plan {
    pub fn new(job: &str, graph: Graph, threading: &Threading, runtime: &dyn Runtime) -> Self {
        let plan = Self { stages: Vec::new(), executors: Vec::new(), steps: Vec::new() };
        let mut planner = Planner { job, threading, runtime, plan, threads: HashMap::new(), exits: Vec::new(), wide: Vec::new() };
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
        let wishes = Wishes { model, queue: step.queue, concurrency, ordered: step.ordered, pool: step.pool };
        let inputs: Vec<_> =
            step.inputs.iter().map(|&Input(StepId(from), port)| (self.exits[from], port)).collect();
        let after = |stage| [(stage, Port::Output(0))];
        let monitored_from = self.runtime.is_monitored().then(|| self.runtime.now());
        self.plan.steps.push(Arc::new(Tally::new(step.name, monitored_from)));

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
        self.step().threads.fetch_max(1, Relaxed);
        self.add_stage(action, inputs, Placement::Queued(staffing), None, false)
    }

    fn add_port(&mut self, action: Action, inputs: &[(StageId, Port)], wishes: &Wishes) -> StageId {
        let free = action.computes() && wishes.queue.is_none() && wishes.pool.is_none();
        let wide = free && wishes.model == Model::Dynamic && wishes.concurrency == Concurrency::Auto;
        let inline = match wishes.model {
            Model::Manual => free && inputs.iter().all(|&(from, _)| self.plan.stages[from].action.computes()),
            // A queue between two wide stages would only move the messages to another core's cache.
            _ => wide && wishes.ordered && inputs.iter().all(|&(from, _)| self.wide[from]),
        };
        if inline {
            let gate = (wishes.concurrency != Concurrency::Auto).then(Mutex::default);
            let callers = inputs.iter().map(|&(from, _)| self.plan.stages[from].step.threads.load(Relaxed)).max();
            self.step().threads.store(callers.filter(|_| gate.is_none()).unwrap_or(1), Relaxed);
            return self.add_stage(action, inputs, Placement::Inline { gate }, None, wide);
        }
        let (executor, threads, entry) = self.crew(&action, wishes);
        let level = match (wishes.concurrency, &entry, action.computes()) {
            (Concurrency::Most(most), None, true) => threads.min(most.get()),
            (Concurrency::Most(most), ..) => most.get(),
            (Concurrency::Auto, Some(entry), true) => entry.gate.level(),
            (Concurrency::Auto, None, true) => threads,
            (Concurrency::Auto, ..) if self.threading.elastic => ELASTIC_WAITS.max(self.threading.threads),
            (Concurrency::Auto, ..) => self.threading.threads,
        };
        self.step().threads.store(threads.min(level), Relaxed);
        // Waits are slow, so a short queue is enough to keep every place filled.
        let usual = if action.computes() { DEFAULT_CAPACITY } else { level.clamp(16, DEFAULT_CAPACITY) };
        let capacity = wishes.queue.map_or(usual, NonZeroUsize::get);
        let staffing = Staffing { executor, stands_for: None, level, capacity, ordered: wishes.ordered };
        self.add_stage(action, inputs, Placement::Queued(staffing), entry, wide)
    }

    /// Who runs a queued port, on how many threads, and through which gate.
    fn crew(&mut self, action: &Action, wishes: &Wishes) -> (Option<ExecutorId>, usize, Option<Entry>) {
        let threads = self.threading.threads;
        match (&wishes.pool, wishes.queue, wishes.model) {
            (Some(PoolChoice { name, rank }), ..) => {
                let pool = self.runtime.pool(name, threads);
                // Half of a source or sink could not fail a message by the step's `error` port.
                let gate = pool.gate.filter(|_| matches!(action, Action::Transform(_) | Action::Wait(_)));
                let entry = gate.map(|gate| Entry { pool: name.clone(), gate, rank: rank.clone() });
                (Some(self.executor(pool.executor)), pool.threads, entry)
            }
            (_, Some(_), _) | (.., Model::Dedicated) => (Some(self.thread("")), 1, None),
            (.., Model::Manual) => (None, 1, None),
            _ => (Some(self.executor(self.runtime.pool(GENERAL_POOL, threads).executor)), threads, None),
        }
    }

    fn add_stage(
        &mut self,
        action: Action,
        inputs: &[(StageId, Port)],
        placement: Placement,
        entry: Option<Entry>,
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
            entry,
        });
        self.wide.push(wide);
        id
    }

    fn step(&self) -> &Arc<Tally> {
        self.plan.steps.last().expect("stages are added for a step")
    }

    fn thread(&mut self, suffix: &str) -> ExecutorId {
        let (name, runtime) = (format!("{}/{}{suffix}", self.job, self.step().name), self.runtime);
        let thread = self.threads.entry(name).or_insert_with_key(|name| runtime.thread(name)).clone();
        self.executor(thread)
    }

    fn executor(&mut self, executor: Arc<dyn Executor>) -> ExecutorId {
        let executors = &mut self.plan.executors;
        executors.iter().position(|known| Arc::ptr_eq(known, &executor)).unwrap_or_else(|| {
            executors.push(executor);
            executors.len() - 1
        })
    }
}
