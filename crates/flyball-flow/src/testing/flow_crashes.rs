//! Runs a flow with real checkpoints in a temporary folder, crashes it, and has it go on from the last one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use flyball_component::clock::Simulation;
use flyball_component::state::RunState;
use flyball_component::stateful::canonical_key;
use flyball_engine::Job;
use flyball_json::Value;
use flyball_store::Store;
use flyball_yaml::InvalidFile;

use super::crashes::CrashTest;
use super::harness::TestHarness;
use super::run::{ENDLESS, FlowTest, MAX_TASKS, Stage, threading_of};
use crate::checkpoint::{Checkpoints, DEAD_LETTER};
use crate::load::{Flow, Guarantee, WriterGuarantee};
use crate::trial::Trial;

/// How many messages of a difference are shown.
const MAX_SHOWN: usize = 10;

/// With several in flight, there is a checkpoint between messages that follow each other closely.
const MAX_BARRIERS: usize = 8;

/// By the names of ports and sinks.
type Messages = BTreeMap<String, Vec<Value>>;

pub(super) struct Outcome {
    error: Option<String>,
    before_crash: Messages,
    /// All of them, if there has been no crash.
    after_crash: Messages,
    /// The sinks whose output goes back to the checkpoint.
    undone: BTreeSet<String>,
}

/// Takes a checkpoint whenever the job has moved, so that it has as many states to go on from as can be.
struct Checkpointer<'a> {
    checkpoints: &'a Checkpoints,
    state: &'a RunState,
    harness: &'a TestHarness,
    committed: u64,
    /// The job's count of changes when the last barrier was started or given up.
    changes: u64,
}

impl CrashTest for FlowTest<'_> {
    type Outcome = Outcome;

    const BUDGET: usize = 90_000;

    fn run_trial(&self, trial: &Arc<Trial>) -> Result<Outcome, InvalidFile> {
        let no_state =
            |error: &dyn std::fmt::Display| format!("`--crashes` needs a temporary folder: {error}");
        let folder = tempfile::tempdir().map_err(|error| no_state(&error))?;
        let store = Store::open(folder.path()).map_err(|error| no_state(&error))?;
        let Stage { simulation, mut environment, harness } = self.stage(trial.clone())?;
        environment.services.store = Some(store.clone());

        let flow = self.load(&environment, Some(&harness))?;
        let undone = check_guarantees(&flow, &harness, trial);
        let is_finite = !flow.summary.is_unbounded;
        let mut error = run_until_down(flow, &simulation, &store, &harness, trial).err();
        let mut before_crash = Messages::new();
        if trial.is_down() {
            undone.iter().for_each(|sink| harness.roll_back(sink));
            before_crash = harness.take_messages();
            if is_finite {
                harness.forget_acknowledgements();
            }
            trial.restart();
            error = run_until_down(
                self.load(&environment, Some(&harness))?,
                &simulation,
                &store,
                &harness,
                trial,
            )
            .err();
        }
        Ok(Outcome { error, before_crash, after_crash: harness.take_messages(), undone })
    }

    fn differences(usual: &Outcome, crashed: &Outcome) -> Vec<String> {
        let mut differences = Vec::new();
        if usual.error != crashed.error {
            differences.push(match &crashed.error {
                Some(error) => format!("the flow has failed: {error}"),
                None => "the flow has not failed".into(),
            });
        }
        for (name, messages) in &usual.after_crash {
            let before = crashed.before_crash.get(name).map_or(&[][..], Vec::as_slice);
            let after = crashed.after_crash.get(name).map_or(&[][..], Vec::as_slice);
            // A message may come both before and after the crash, which is a repeat and no difference.
            let lost = surplus(messages, before.iter().chain(after));
            let new = surplus(after, messages);
            for (what, messages) in [("lacks", lost), ("also has", new)] {
                let shown = messages.iter().take(MAX_SHOWN);
                differences.extend(shown.map(|message| format!("`{name}` {what} {message}")));
                if messages.len() > MAX_SHOWN {
                    differences.push(format!("and {} more", messages.len() - MAX_SHOWN));
                }
            }
        }
        differences
    }

    fn is_undone(usual: &Outcome, maker: &str) -> bool {
        // The file of dead letters knows those that it has already.
        maker == DEAD_LETTER || usual.undone.contains(maker)
    }
}

/// Gives the sinks whose output a crash undoes. It notes those that can miss messages, since no mock source loses any.
fn check_guarantees(flow: &Flow, harness: &TestHarness, trial: &Trial) -> BTreeSet<String> {
    let undoes_files = flow.rewinds() || !flow.summary.is_unbounded;
    let mut undone = BTreeSet::new();
    for WriterGuarantee { step, guarantee, because } in flow.guarantees() {
        let is_undone = match guarantee {
            Guarantee::ExactlyOnce => true,
            Guarantee::AtLeastOnce => false,
            Guarantee::AtMostOnce => {
                trial.note(format!("at most once: `{step}`, because {because}"));
                undoes_files && harness.is_file(&step)
            }
        };
        if is_undone {
            undone.insert(step);
        }
    }
    undone
}

/// Those of `messages` that are left when each of `others` has taken away one that is equal.
fn surplus<'a>(messages: &[Value], others: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let mut counts = HashMap::<String, isize>::new();
    for other in others {
        *counts.entry(canonical_key(other)).or_default() += 1;
    }
    let is_left = |text: &String| {
        let count = counts.entry(text.clone()).or_default();
        *count -= 1;
        *count < 0
    };
    messages.iter().map(canonical_key).filter(is_left).collect()
}

/// Runs `flow` from its checkpoint until it ends or crashes, and leaves nothing of it in `simulation`.
fn run_until_down(
    flow: Flow,
    simulation: &Simulation,
    store: &Store,
    harness: &TestHarness,
    trial: &Trial,
) -> Result<(), String> {
    flow.claim().map_err(|error| error.to_string())?;
    let threading = threading_of(&flow);
    let state = flow.state().clone();
    let Flow { name, graph, checkpoints, resources, .. } = flow;
    let checkpoints = checkpoints.into_inner();
    let periodic = checkpoints.as_deref().filter(|checkpoints| checkpoints.is_periodic());
    let checkpointer = periodic.map(|checkpoints| Checkpointer {
        checkpoints,
        state: &state,
        harness,
        committed: 0,
        changes: 0,
    });

    let job = Job::start(&name, graph, &threading, Arc::new(simulation.clone()));
    let awaited_store = harness.has_task_graph().then_some(store);
    let mut result = drive(&job, simulation, awaited_store, trial, checkpointer);
    if result.is_ok() && !trial.is_down() {
        result = job.finish().map_err(|error| error.to_string());
    }
    drop(job);
    simulation.clear();
    state.end();
    resources.iter().for_each(|resource| resource.release());
    result
}

fn drive(
    job: &Job,
    simulation: &Simulation,
    awaited_store: Option<&Store>,
    trial: &Trial,
    mut checkpointer: Option<Checkpointer<'_>>,
) -> Result<(), String> {
    for _ in 0..MAX_TASKS {
        if trial.is_down() || job.wait(Duration::ZERO) {
            return Ok(());
        }
        // A task graph awaits the store's thread, which answers in order, so any request waits for all before it.
        // Checkpoints come only when the job is idle, or that thread's speed would decide how many there are.
        if let Some(store) = awaited_store {
            store.runs().map_err(|error| error.to_string())?;
            if simulation.run_one() {
                continue;
            }
        }
        if let Some(checkpointer) = &mut checkpointer
            && checkpointer.step(job, trial)?
        {
            continue;
        }
        if simulation.run_one() {
            continue;
        }
        job.tick();
        if simulation.run_one()
            || checkpointer.as_mut().is_some_and(|checkpointer| checkpointer.give_way(job))
        {
            continue;
        }
        if !job.wait(Duration::ZERO) && !simulation.advance() {
            break;
        }
    }
    Err(ENDLESS.into())
}

impl Checkpointer<'_> {
    /// Commits a barrier that has passed all steps, or starts one. Says whether it has done either.
    fn step(&mut self, job: &Job, trial: &Trial) -> Result<bool, String> {
        let status = job.barrier_status();
        if status.completed > self.committed {
            self.committed = status.completed;
            self.checkpoints.commit_barrier(status.completed).map_err(|error| error.to_string())?;
            self.harness.note_checkpoint();
            trial.pass(|| format!("after checkpoint {}", status.completed));
            return Ok(true);
        }
        if status.in_flight >= MAX_BARRIERS || status.changes == self.changes {
            return Ok(false);
        }
        self.changes = status.changes;
        self.state.begin_barrier(status.started + 1);
        Ok(job.start_barrier().is_some())
    }

    /// Gives up a barrier that keeps messages waiting, so that checkpoints take no simulated time.
    fn give_way(&mut self, job: &Job) -> bool {
        let is_delaying = job.barrier_status().is_delaying;
        if is_delaying {
            job.cancel_barriers();
            self.changes = job.barrier_status().changes;
        }
        is_delaying
    }
}
