//! One job, running or ended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use flyball_component::Secrets;
use flyball_engine::Backpressure;
use flyball_flow::{ChangeLog, GraphView, Restart, Running};
use parking_lot::Mutex;

use super::advice;
use super::failures::Failures;
use super::pools::JobRuntime;
use super::replica::Replica;
use super::stalls::Stalls;
use crate::graph_layout::GraphLayout;
use crate::history::{History, SAMPLE_INTERVAL, Sample};
use crate::view::{JobView, Status, StepView};

const DEFAULT_STALL_TIME: Duration = Duration::from_secs(60);

pub(crate) struct Job {
    pub id: String,
    pub graph: Vec<GraphView>,
    pub secrets: Secrets,
    pub changes: Arc<ChangeLog>,
    layout: OnceLock<GraphLayout>,
    pub(super) is_anonymous: bool,
    environment_reads: Option<BTreeSet<String>>,
    pub(super) restart: Restart,
    /// How many replicas it should have, and the one that this is. None for a job that stays on its server.
    pub(super) replicas: Option<usize>,
    pub(super) replica: Option<Arc<Replica>>,
    pub(super) state: Mutex<JobState>,
    /// Held while its flow is brought to an end.
    pub(super) finishing: Mutex<()>,
}

pub(super) struct JobState {
    pub view: JobView,
    pub flow: Option<ActiveFlow>,
    pub history: History,
    /// When its history ends, if not now.
    stopped_at: Option<Instant>,
    /// The status that it is being stopped for. `Running` stands for a job that is to go on later.
    pub status_after_stop: Option<Status>,
    pub failures: Failures,
    /// While it is `restarting`, and not to be started at once.
    pub restart_due: Option<Instant>,
    /// Whether the job that it has replaced comes back if it fails now. Nobody is alerted then.
    pub is_on_trial: bool,
}

/// A flow that runs.
pub(super) struct ActiveFlow {
    pub running: Arc<Running>,
    /// None for a flow that is only shown.
    pub runtime: Option<Arc<JobRuntime>>,
    sampled_at: Instant,
    /// Its counts at that time.
    pub sampled: Backpressure,
    /// In how many samples each step has been the bottleneck.
    bottlenecks: BTreeMap<String, u64>,
    pub stalls: Stalls,
    pub stall_time: Duration,
    /// How many of its dead letters there has been an alert for.
    pub reported_letters: u64,
}

/// What outlasts a restart of a job, beside its request.
pub(super) struct JobRecord {
    pub view: JobView,
    pub graph: Vec<GraphView>,
    /// Whether the server has made up its id, so that no later job wants its checkpoint.
    pub is_anonymous: bool,
    /// The names of the environment variables that it reads, if they are known.
    pub environment_reads: Option<BTreeSet<String>>,
    pub restart: Restart,
    pub failures: Failures,
    pub replicas: Option<usize>,
}

impl JobRecord {
    /// That of a job of which only this is known.
    pub fn new(view: JobView, graph: Vec<GraphView>) -> Self {
        Self {
            view,
            graph,
            is_anonymous: false,
            environment_reads: None,
            restart: Restart::NEVER,
            failures: Failures::default(),
            replicas: None,
        }
    }
}

impl ActiveFlow {
    pub fn new(
        running: Arc<Running>,
        runtime: Option<Arc<JobRuntime>>,
        stall_time: Option<Duration>,
    ) -> Self {
        let mut at_start = running.job.backpressure();
        for step in &mut at_start.steps {
            step.received = 0;
        }
        Self {
            sampled_at: running.started,
            sampled: at_start,
            bottlenecks: BTreeMap::new(),
            stalls: Stalls::default(),
            stall_time: stall_time.unwrap_or(DEFAULT_STALL_TIME),
            reported_letters: 0,
            running,
            runtime,
        }
    }

    /// The bottleneck of its whole life, up to the last sample.
    fn overall_bottleneck(&self, now: Instant) -> Option<&str> {
        let steps = self.running.summary.steps(&self.sampled.steps);
        if steps.iter().all(|step| step.received == 0) {
            return None;
        }
        // A flow with no end may have waited for input most of its life, which says nothing of its steps.
        if self.running.summary.is_open_ended()
            && let Some((step, _)) = self.bottlenecks.iter().max_by_key(|&(_, samples)| samples)
        {
            return Some(step);
        }
        self.sampled.bottleneck(now - self.running.started)
    }
}

impl Job {
    pub(super) fn new(
        record: JobRecord,
        secrets: Secrets,
        changes: Arc<ChangeLog>,
        replica: Option<Arc<Replica>>,
    ) -> Self {
        let JobRecord { view, graph, is_anonymous, environment_reads, restart, failures, replicas } = record;
        let view = view.with_graph(&graph);
        Self {
            id: view.id.clone(),
            graph,
            secrets,
            changes,
            layout: OnceLock::new(),
            is_anonymous,
            environment_reads,
            restart,
            replicas,
            replica,
            state: Mutex::new(JobState {
                view,
                flow: None,
                history: History::default(),
                stopped_at: None,
                status_after_stop: None,
                failures,
                restart_due: None,
                is_on_trial: false,
            }),
            finishing: Mutex::default(),
        }
    }

    /// Its record, given its state, which the caller has locked.
    pub(super) fn record(&self, state: &JobState) -> JobRecord {
        JobRecord {
            view: state.view.clone(),
            failures: state.failures.clone(),
            restart: self.restart,
            replicas: self.replicas,
            graph: self.graph.clone(),
            is_anonymous: self.is_anonymous,
            environment_reads: self.environment_reads.clone(),
        }
    }

    pub fn status(&self) -> Status {
        self.state.lock().view.status
    }

    /// Whether it is a replica that another server has taken over.
    pub(super) fn is_lost(&self) -> bool {
        self.replica.as_ref().is_some_and(|replica| replica.is_lost())
    }

    /// Whether this server decides what becomes of it, which for a replica only the first does.
    pub(super) fn is_in_charge(&self) -> bool {
        self.replica.as_ref().is_none_or(|replica| replica.is_first() && !replica.is_lost())
    }

    pub fn running(&self) -> Option<Arc<Running>> {
        Some(self.state.lock().flow.as_ref()?.running.clone())
    }

    /// With the counts of this instant.
    pub fn view(&self) -> JobView {
        let mut state = self.state.lock();
        state.update_counts();
        state.view.clone()
    }

    pub fn layout(&self) -> &GraphLayout {
        self.layout.get_or_init(|| GraphLayout::of(&self.graph))
    }

    /// The history of the step at `position`, up to now or to the job's end.
    pub fn series(&self, position: usize) -> Vec<(f32, Sample)> {
        let state = self.state.lock();
        state.history.series(position, state.stopped_at.unwrap_or_else(Instant::now))
    }
}

impl JobState {
    /// The advice quotes the counts, so both are of the same instant.
    fn update_counts(&mut self) {
        let Some(ActiveFlow { running, .. }) = &self.flow else { return };
        let current = running.job.backpressure();
        self.view.advice = self
            .view
            .bottleneck
            .as_ref()
            .and_then(|step| advice::on_bottleneck(&current, &running.summary, step));
        let Backpressure { steps, queued, .. } = current;
        self.view.dead_letters = running.summary.dead_letters(&steps);
        let steps = running.summary.steps(&steps).into_iter().zip(running.summary.steps(&queued));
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
    pub fn take_sample(&mut self, now: Instant) {
        let Some(flow) = &mut self.flow else { return };
        let current = flow.running.job.backpressure();
        let mut elapsed = now.saturating_duration_since(flow.sampled_at).max(SAMPLE_INTERVAL / 1000);
        // After a gap, all the work was done in the last interval.
        if elapsed > 2 * SAMPLE_INTERVAL {
            elapsed = SAMPLE_INTERVAL;
        }
        // One message in the first moments of a job is no high rate.
        let seconds = elapsed.max(SAMPLE_INTERVAL).as_secs_f32();
        let mut samples = Vec::with_capacity(current.steps.len());
        for (step, earlier) in current.steps.iter().zip(&flow.sampled.steps) {
            let rate = (step.received - earlier.received) as f32 / seconds;
            samples.push(Sample { level: step.level as f32, rate });
        }
        self.history.add(now, flow.running.summary.steps(&samples).into());
        let bottleneck = current.bottleneck_since(&flow.sampled, elapsed);
        if let Some(step) = bottleneck {
            *flow.bottlenecks.entry(step.into()).or_default() += 1;
        }
        self.view.bottleneck = bottleneck.map(String::from);
        flow.sampled = current;
        flow.sampled_at = now;
    }

    /// Keeps the last figures of a flow that has ended, and gives it up.
    pub fn take_ended_flow(&mut self) -> Option<ActiveFlow> {
        let now = Instant::now();
        self.take_sample(now);
        self.view.bottleneck = self.flow.as_ref()?.overall_bottleneck(now).map(String::from);
        self.update_counts();
        for step in &mut self.view.steps {
            step.rate = 0.0;
            step.running = 0;
            step.queued = 0;
        }
        self.stopped_at = Some(now);
        self.flow.take()
    }
}
