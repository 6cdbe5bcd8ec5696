//! Checkpoints: barriers that pass through a running job, and at which its steps save their state.

use std::sync::Arc;

use super::Job;
use crate::graph::Graph;
use crate::runtime::Runtime;
use crate::scheduler::{BarrierStatus, Scheduler};
use crate::threading::Threading;

impl Job {
    /// Like [`Self::start`], for a job that gets [barriers](Self::start_barrier). Its queues are kept short in time.
    /// `on_completed` is called, under the scheduler's lock, whenever a barrier has passed all steps.
    pub fn start_with_barriers(
        name: &str,
        graph: Graph,
        threading: &Threading,
        runtime: Arc<dyn Runtime>,
        on_completed: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let job = Self::new(name, graph, threading, runtime);
        job.runner.on_barrier_completed.get_or_init(|| Box::new(on_completed));
        job.runner.update(|scheduler| scheduler.limit_intake(&job.runner.stages));
        job
    }

    /// Sends a barrier after all that the sources have brought so far, and gives its number. Each step with an
    /// [`on_barrier`](crate::Step::on_barrier) saves its state when that comes by. There is none once the job is over,
    /// has failed or has dropped a message.
    pub fn start_barrier(&self) -> Option<u64> {
        let mut barrier = None;
        self.runner.update(|scheduler| barrier = scheduler.start_barrier(&self.runner.stages));
        barrier
    }

    /// Gives up the barriers that are in flight, and lets what waits behind them go on. Some steps may have heard of them.
    pub fn cancel_barriers(&self) {
        self.runner.update(Scheduler::cancel_barriers);
    }

    /// The name of the step that barriers wait for, if they do.
    pub fn barrier_blocker(&self) -> Option<Arc<str>> {
        let stage = self.runner.scheduler.lock().barrier_blocker(&self.runner.stages)?;
        Some(self.runner.stages[stage].step.name.clone())
    }

    /// How far its barriers have come.
    pub fn barrier_status(&self) -> BarrierStatus {
        self.runner.scheduler.lock().barrier_status(&self.runner.stages)
    }
}
