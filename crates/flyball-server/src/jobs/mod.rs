//! The jobs of a server.
//!
//! A job is stored before it has any effect, and a new status is stored before anyone sees it.

mod advice;
mod dead_letters;
mod ending;
mod error;
mod id_locks;
mod job;
mod pools;
mod prepare;
mod starting;
mod stored;
mod supervisor;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use flyball_component::{Logger, Secrets};
use flyball_engine::{Preference, Runtime, StepSnapshot, ThreadRuntime, Threading};
use flyball_flow::{ChangeLog, Environment, GraphView, Running};
use flyball_store::JobStore;
use flyball_workflow_host::Workflows;
use parking_lot::Mutex;

use crate::history::History;
use crate::view::{JobView, Kind};
use dead_letters::LetterIndexes;
pub(crate) use error::JobsError;
use id_locks::IdLocks;
pub(crate) use job::Job;
use job::{ActiveFlow, JobRecord};
use pools::SharedPools;
use stored::StoredJobs;

/// How many changes of concurrency are kept for each job, and of size for all pools.
const CHANGE_LOG_CAPACITY: usize = 200;

/// All jobs, and what they share.
pub struct Jobs {
    /// Their pools and locks.
    pub threads: Arc<ThreadRuntime>,
    /// What has changed in those pools.
    pub changes: Arc<ChangeLog>,
    pub(crate) environment: Environment,
    pub(crate) workflows: Workflows,
    pub(crate) pool_histories: Mutex<HashMap<String, PoolHistory>>,
    log: Logger,
    /// None if there is only one run to show.
    launcher: Option<Launcher>,
    by_id: Mutex<BTreeMap<String, Arc<Job>>>,
    letter_indexes: LetterIndexes,
    /// Goes up whenever a flow starts or ends.
    generation: AtomicU64,
    is_closing: AtomicBool,
}

/// What it takes to start and end jobs.
struct Launcher {
    stored: StoredJobs,
    pools: Arc<SharedPools>,
    /// That of the settings file.
    threading: Preference,
    id_locks: IdLocks,
    /// The workflows' count of changes when the jobs that are instances last took their status from them.
    seen_workflow_changes: Mutex<Option<u64>>,
}

#[derive(Default)]
pub(crate) struct PoolHistory {
    /// As of the last sample.
    tasks_done: u64,
    pub history: History,
}

/// What a server is started with.
pub struct ServerOptions {
    /// What its flows are loaded into. The services must have a store, and `is_server` set.
    pub environment: Environment,
    /// Those that are installed in these services.
    pub workflows: Workflows,
    /// Where its jobs are stored.
    pub job_store: JobStore,
    /// The threading of the settings file.
    pub threading: Preference,
    /// Whether steps keep the histograms that [`Jobs::probe`] gives.
    pub monitors_steps: bool,
    /// Where it and its jobs log.
    pub log: Logger,
}

/// A flow that its owner looks after, and that is only shown.
pub struct ObservedFlow<'a> {
    /// Its name.
    pub name: &'a str,
    /// The flow, once it has started.
    pub running: Arc<Running>,
    /// Its threading.
    pub threading: &'a Threading,
    /// Its steps and their connections.
    pub graph: Vec<GraphView>,
    /// What must not be shown.
    pub secrets: Secrets,
}

impl Jobs {
    /// A server without jobs. [`Self::restore`] brings back those that are stored.
    pub fn new(options: ServerOptions) -> std::io::Result<Arc<Self>> {
        let ServerOptions { environment, workflows, job_store, threading, monitors_steps, log } = options;
        let changes = ChangeLog::new(CHANGE_LOG_CAPACITY, log.clone());
        let pools = SharedPools::new(threading, &environment.pools, monitors_steps, changes.clone());
        let threads = pools.threads.clone();
        environment.share_locks(threads.locks());
        let launcher = Launcher {
            stored: StoredJobs::new(job_store),
            pools,
            threading,
            id_locks: IdLocks::default(),
            seen_workflow_changes: Mutex::default(),
        };
        Self { log, launcher: Some(launcher), ..Self::read_only(environment, workflows, threads, changes) }
            .supervised()
    }

    /// Shows one run's pools, locks and instances, and its flow if it has one. It takes no submissions.
    pub fn of_run(
        environment: Environment,
        workflows: Workflows,
        threads: Arc<ThreadRuntime>,
        changes: Arc<ChangeLog>,
        flow: Option<ObservedFlow<'_>>,
    ) -> std::io::Result<Arc<Self>> {
        let jobs = Self::read_only(environment, workflows, threads, changes.clone());
        if let Some(ObservedFlow { name, running, threading, graph, secrets }) = flow {
            let dead_letter = running.summary.dead_letter().map(|path| path.to_string_lossy().into());
            let view = JobView { dead_letter, ..JobView::new(name, name, Kind::Flow, threading) };
            let record = JobRecord { view, graph, is_anonymous: false, environment_reads: None };
            let job = Job::new(record, secrets, changes);
            job.state.lock().flow = Some(ActiveFlow::new(running, None));
            jobs.insert(job);
        }
        jobs.supervised()
    }

    fn read_only(
        environment: Environment,
        workflows: Workflows,
        threads: Arc<ThreadRuntime>,
        changes: Arc<ChangeLog>,
    ) -> Self {
        Self {
            threads,
            changes,
            environment,
            workflows,
            pool_histories: Mutex::default(),
            log: Logger::none(),
            launcher: None,
            by_id: Mutex::default(),
            letter_indexes: LetterIndexes::default(),
            generation: AtomicU64::new(0),
            is_closing: AtomicBool::new(false),
        }
    }

    fn supervised(self) -> std::io::Result<Arc<Self>> {
        let jobs = Arc::new(self);
        supervisor::start(Arc::downgrade(&jobs))?;
        Ok(jobs)
    }

    /// The measurements of the steps of all running jobs, which are named `job/step`.
    pub fn probe(&self, now: Instant) -> Vec<StepSnapshot> {
        let mut steps = Vec::new();
        for job in self.list() {
            let Some(running) = job.running() else { continue };
            for mut step in running.summary.steps(&running.job.probe()(now)) {
                step.name = format!("{}/{}", job.id, step.name);
                steps.push(step);
            }
        }
        steps
    }

    /// Why jobs cannot go on, if they cannot.
    pub fn failure(&self) -> Option<flyball_store::Error> {
        if let Some(error) = self.environment.cluster().and_then(|cluster| cluster.failure()) {
            return Some(error);
        }
        self.workflows_failure()
    }

    /// Why the process is waiting for its state, if it is.
    pub(crate) fn outage(&self) -> Option<flyball_store::Error> {
        self.environment.cluster()?.outage()
    }

    /// The owner of a single run looks after its workflows itself.
    fn workflows_failure(&self) -> Option<flyball_store::Error> {
        if self.takes_submissions() { self.workflows.change_count().err() } else { None }
    }

    pub(crate) fn takes_submissions(&self) -> bool {
        self.launcher.is_some()
    }

    fn list(&self) -> Vec<Arc<Job>> {
        self.by_id.lock().values().cloned().collect()
    }

    /// All of them as they stand now, latest first.
    pub(crate) fn views(&self) -> Vec<JobView> {
        self.refresh_instance_jobs();
        let mut views: Vec<_> = self.list().iter().map(|job| self.show(job)).collect();
        views.sort_by(|left, right| right.submitted.cmp(&left.submitted));
        views
    }

    pub(crate) fn find(&self, id: &str) -> Result<Arc<Job>, JobsError> {
        self.by_id.lock().get(id).cloned().ok_or_else(|| JobsError::NotFound(id.into()))
    }

    /// Like [`Self::find`], with its status up to date.
    pub(crate) fn find_refreshed(&self, id: &str) -> Result<Arc<Job>, JobsError> {
        self.refresh_instance_jobs();
        self.find(id)
    }

    /// What must not be shown of any instance.
    pub(crate) fn all_secrets(&self) -> Secrets {
        let secret_by_name = Secrets::of_job(&Default::default(), &[]);
        secret_by_name.and(self.list().iter().map(|job| &job.secrets))
    }

    fn insert(&self, job: Job) -> Arc<Job> {
        let job = Arc::new(job);
        self.by_id.lock().insert(job.id.clone(), job.clone());
        self.generation.fetch_add(1, Relaxed);
        job
    }

    fn launcher(&self) -> Result<&Launcher, JobsError> {
        self.launcher.as_ref().ok_or(JobsError::ReadOnly)
    }
}
