//! One job, running or ended.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use flyball_engine::Backpressure;
use flyball_steps::{Changes, GraphView, Running, Secrets};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::pools::JobRuntime;
use crate::console::Layout;
use crate::history::{BEAT, History, Reading};
use crate::view::{JobView, Status, StepView};

pub(crate) struct Job {
    pub id: String,
    pub sketch: Vec<GraphView>,
    pub layout: OnceLock<Layout>,
    pub secrets: Secrets,
    pub changes: Arc<Changes>,
    pub state: Mutex<State>,
    /// Held while its flow is brought to an end.
    pub ending: Mutex<()>,
}

pub(crate) struct State {
    pub view: JobView,
    pub live: Option<Live>,
    pub history: History,
    /// When its history ends, if not now.
    pub stopped: Option<Instant>,
    /// What it becomes in place of what its flow's end says. `Running` stands for a job that is to go on later.
    pub fate: Option<Status>,
    /// Whether the server has made up its id, so that no later job wants its checkpoint.
    pub is_anonymous: bool,
}

/// A flow that runs.
pub(crate) struct Live {
    pub running: Arc<Running>,
    pub runtime: Option<Arc<JobRuntime>>,
    last: (Instant, Backpressure),
}

/// What is stored of a job beside its submission.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    pub view: JobView,
    pub sketch: Vec<GraphView>,
    pub is_anonymous: bool,
}

impl Live {
    pub fn new(running: Arc<Running>, runtime: Option<Arc<JobRuntime>>) -> Self {
        let mut start = running.job.backpressure();
        start.steps.iter_mut().for_each(|step| step.received = 0);
        Self { last: (running.started, start), running, runtime }
    }
}

impl Job {
    pub(super) fn new(
        Summary { view, sketch, is_anonymous }: Summary,
        secrets: Secrets,
        changes: Arc<Changes>,
    ) -> Self {
        let (id, history) = (view.id.clone(), History::default());
        let state = State { view, live: None, history, stopped: None, fate: None, is_anonymous }.into();
        Self { id, sketch, layout: OnceLock::new(), secrets, changes, state, ending: Mutex::default() }
    }

    pub(super) fn summary(&self) -> String {
        self.summary_of(&self.state.lock())
    }

    pub(super) fn summary_of(&self, state: &State) -> String {
        let summary = Summary {
            view: state.view.clone(),
            sketch: self.sketch.clone(),
            is_anonymous: state.is_anonymous,
        };
        serde_json::to_string(&summary).expect("a summary is JSON")
    }

    pub fn status(&self) -> Status {
        self.state.lock().view.status
    }

    pub fn running(&self) -> Option<Arc<Running>> {
        Some(self.state.lock().live.as_ref()?.running.clone())
    }

    /// With the counts of this instant.
    pub fn view(&self) -> JobView {
        let mut state = self.state.lock();
        state.count();
        state.view.clone()
    }
}

impl State {
    pub fn count(&mut self) {
        let Some(Live { running, .. }) = &self.live else { return };
        let Backpressure { steps, queued, .. } = running.job.backpressure();
        self.view.dead_letters = running.outline.dead_letters(&steps);
        let steps = running.outline.steps(&steps).into_iter().zip(running.outline.steps(&queued));
        let views = steps.enumerate().map(|(position, (step, queued))| StepView {
            name: step.name,
            received: step.received,
            sent: step.sent,
            failed: step.failed,
            peak_concurrency: step.peak_concurrency,
            level: step.level,
            running: step.running,
            queued,
            rate: self.history.latest(position).rate,
            busy_seconds: step.busy.as_secs_f64(),
        });
        self.view.steps = views.collect();
    }

    /// Adds to the history. A job without work is left out until it has some again.
    pub fn take_reading(&mut self, now: Instant) {
        let Some(Live { running, last, .. }) = &mut self.live else { return };
        let (then, earlier) = std::mem::replace(last, (now, running.job.backpressure()));
        let (elapsed, backpressure) = (now.saturating_duration_since(then), &last.1);
        let elapsed = if elapsed > 2 * BEAT { BEAT } else { elapsed.max(BEAT / 1000) };
        let readings = backpressure.steps.iter().zip(&earlier.steps).map(|(step, earlier)| Reading {
            level: step.level as f32,
            rate: (step.received - earlier.received) as f32 / elapsed.as_secs_f32(),
        });
        self.history.add(now, running.outline.steps(&readings.collect::<Vec<_>>()).into());
        self.view.bottleneck = backpressure.bottleneck_since(&earlier, elapsed).map(String::from);
    }

    /// Keeps the last figures of a flow that has ended, and gives it up.
    pub(super) fn close(&mut self) -> Option<Live> {
        let now = Instant::now();
        self.take_reading(now);
        self.count();
        self.view.steps.iter_mut().for_each(|step| (step.rate, step.running, step.queued) = (0.0, 0, 0));
        let live = self.live.take()?;
        let has_worked = self.view.steps.iter().any(|step| step.received > 0);
        self.view.bottleneck =
            live.last.1.bottleneck(now - live.running.started).filter(|_| has_worked).map(String::from);
        self.stopped = Some(now);
        Some(live)
    }
}
