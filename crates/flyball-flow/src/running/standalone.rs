//! A flow that has a runtime to itself, as under `flyball run`.

use std::num::NonZeroUsize;
use std::sync::Arc;

use flyball_component::Logger;
use flyball_engine::{GENERAL_POOL, Preference, Preferences, Runtime, StepReport, ThreadRuntime, Threading};
use flyball_store::Cluster;

use super::{Outcome, Running, TICK};
use crate::environment::Environment;
use crate::load::{Flow, FlowSummary};

/// A flow that has a runtime to itself.
pub struct StandaloneRun {
    /// The flow.
    pub running: Arc<Running>,
    runtime: Arc<ThreadRuntime>,
    /// The number of CPUs, if the pool `general` may change its size.
    elastic_to: Option<usize>,
    cluster: Option<Cluster>,
}

/// What a flow has done.
pub struct FinishedRun {
    /// How it has ended.
    pub outcome: Outcome,
    /// What explains that.
    pub summary: FlowSummary,
    /// The counts of its steps, in the order of the file.
    pub steps: Vec<StepReport>,
}

/// Those that this process may use.
pub fn cpus() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

impl Flow {
    /// What it runs under, given what the submission and the settings file ask for.
    pub fn decide_threading(&self, submission: Preference, config: Preference) -> Threading {
        Threading::decide(
            Preferences { submission, flow: self.threading, config },
            cpus(),
            self.graph.waits(),
        )
    }

    /// Runs a flow that has been [claimed](Self::claim) with the default threading. It is stopped once `must_stop`.
    pub fn run_to_end(
        self,
        environment: &Environment,
        log: Logger,
        must_stop: impl Fn() -> bool,
    ) -> FinishedRun {
        let threading = self.decide_threading(Preference::default(), Preference::default());
        let run = StandaloneRun::start(self, &threading, Arc::default(), environment, log);
        let mut is_stopping = false;
        while run.tick() {
            if !is_stopping && must_stop() {
                is_stopping = true;
                run.running.stop();
            }
        }
        let outcome = run.running.finish();
        let summary = run.running.summary.clone();
        FinishedRun { outcome, steps: summary.steps(&run.running.job.report()), summary }
    }
}

impl StandaloneRun {
    /// Starts a flow that has been [claimed](Flow::claim), on a runtime that has no pools yet.
    pub fn start(
        flow: Flow,
        threading: &Threading,
        runtime: Arc<ThreadRuntime>,
        environment: &Environment,
        log: Logger,
    ) -> Self {
        environment.share_locks(runtime.locks());
        let is_elastic = flow.pools.declare(&runtime, threading);
        let name = flow.name.clone();
        Self {
            running: Running::start(&name, flow, threading, runtime.clone(), log),
            runtime,
            elastic_to: is_elastic.then(|| cpus().get()),
            cluster: environment.cluster().cloned(),
        }
    }

    /// Waits one tick. False once the flow is over.
    pub fn tick(&self) -> bool {
        let job = &self.running.job;
        if job.wait(TICK) {
            return false;
        }
        if let Some(cpus) = self.elastic_to {
            self.runtime.resize_towards_cpus(GENERAL_POOL, cpus);
        }
        self.running.tick();
        if let Some(error) = self.cluster.as_ref().and_then(Cluster::failure) {
            job.fail(error.to_string());
        }
        if let Some(name) = self.runtime.starved() {
            job.fail(format!("`{name}` cannot get a thread; raise the limit on threads or memory"));
        }
        true
    }
}
