//! What a step may know about the rest of its flow.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use flyball_jq::Reads;
use parking_lot::Mutex;

/// A step that has not tried its server for this long no longer waits for it, as when its message has timed out.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(45);

/// Shared by all steps of one flow.
#[derive(Default)]
pub struct FlowInfo {
    facts: OnceLock<FlowFacts>,
    flush_requests: AtomicU64,
    failed_requests: Mutex<FailedRequests>,
    /// By step.
    outages: Mutex<BTreeMap<String, StepOutage>>,
    task_progress: Mutex<Option<TaskProgress>>,
}

/// How far a graph of tasks has come.
#[derive(Clone, Copy)]
pub struct TaskProgress {
    /// The tasks that have ended or are skipped.
    pub done: usize,
    /// All its tasks.
    pub total: usize,
    /// When it should end, if anything is known of how long tasks take.
    pub expected_end: Option<Instant>,
}

/// A step that waits for its server.
#[derive(Clone)]
pub struct StepOutage {
    /// The step, the server and the error, for users.
    pub description: String,
    /// When it began.
    pub since: Instant,
    last_attempt: Instant,
}

/// The requests that have failed through no fault of their senders, who have been told so.
#[derive(Clone, Default)]
pub struct FailedRequests {
    /// How many.
    pub count: u64,
    /// The error of the latest.
    pub last_error: String,
}

/// What follows from the capabilities of all steps, and from what their expressions read.
#[derive(Clone, Default)]
pub struct FlowFacts {
    /// Whether a source never ends. Files are then written in place, as there is no end at which they could appear.
    pub is_unbounded: bool,
    /// Whether any step writes files.
    pub writes_files: bool,
    /// Whether any step waits for time or for the outside world.
    pub has_waits: bool,
    /// Whether this is a replay, and the flow's own run may cut its files back to a checkpoint.
    pub may_be_rewound: bool,
    /// Whether a source does not read again what an earlier run has read, even in a run that starts afresh.
    pub has_lasting_position: bool,
    /// Whether it ends, and has output or state that is given up if it starts afresh before that.
    pub is_provisional: bool,
    /// What its expressions read.
    pub reads: Reads,
}

impl FlowInfo {
    /// For the loader, once all steps have been built.
    pub fn set_facts(&self, facts: FlowFacts) {
        self.facts.get_or_init(|| facts);
    }

    /// The facts about the flow.
    ///
    /// # Panics
    ///
    /// If it is called while steps are still being built. They depend on the steps that follow.
    pub fn facts(&self) -> &FlowFacts {
        self.facts.get().expect("a flow's facts are known once it has been built")
    }

    /// Whether the flow has no end. False outside a flow, as in a workflow's call.
    pub fn is_unbounded(&self) -> bool {
        self.facts.get().is_some_and(|facts| facts.is_unbounded)
    }

    /// Has the steps that hold messages release them all, because a broker sends no more until some are done.
    pub fn request_flush(&self) {
        self.flush_requests.fetch_add(1, Relaxed);
    }

    pub(crate) fn note_outage(&self, step: &str, description: String) {
        let now = Instant::now();
        let mut outages = self.outages.lock();
        let known = outages.get(step).filter(|outage| now - outage.last_attempt < OUTAGE_TIMEOUT);
        let since = known.map_or(now, |outage| outage.since);
        outages.insert(step.into(), StepOutage { description, since, last_attempt: now });
    }

    pub(crate) fn end_outage(&self, step: &str) {
        self.outages.lock().remove(step);
    }

    /// The one that has lasted longest, if there is any.
    pub fn outage(&self) -> Option<StepOutage> {
        let outages = self.outages.lock();
        let current = outages.values().filter(|outage| outage.last_attempt.elapsed() < OUTAGE_TIMEOUT);
        current.min_by_key(|outage| outage.since).cloned()
    }

    /// Counts one of the [`FailedRequests`].
    pub fn add_failed_request(&self, error: String) {
        let mut failed = self.failed_requests.lock();
        failed.count += 1;
        failed.last_error = error;
    }

    /// Those since the last call.
    pub fn take_failed_requests(&self) -> FailedRequests {
        std::mem::take(&mut self.failed_requests.lock())
    }

    /// None says that the graph has ended.
    pub fn set_task_progress(&self, progress: Option<TaskProgress>) {
        *self.task_progress.lock() = progress;
    }

    /// That of the graph that has reported last.
    pub fn task_progress(&self) -> Option<TaskProgress> {
        *self.task_progress.lock()
    }

    /// How often a flush has been asked for.
    pub fn flush_requests(&self) -> u64 {
        self.flush_requests.load(Relaxed)
    }
}

impl FlowFacts {
    /// Whether any output appears only when the run has succeeded.
    pub fn stages_files(&self) -> bool {
        self.writes_files && !self.is_unbounded
    }

    /// Whether an expression can see this field of `$meta`. Sources leave out costly fields that none can.
    pub fn reads_meta(&self, field: &str) -> bool {
        if self.reads.fields("meta").any(|read| read == field) {
            return true;
        }
        // `$meta` may reach a later expression as data: passed on whole, or as the `meta` of a failed message.
        let is_passed_on = self.reads.uses_whole("meta") || self.reads.names_key("meta");
        is_passed_on && (self.reads.names_key(field) || self.reads.has_string(field))
    }
}
