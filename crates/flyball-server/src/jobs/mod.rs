//! The jobs of a server.
//!
//! A job is stored before it has any effect, and a new status is stored before anyone sees it.

mod advice;
mod applying;
mod background;
mod cluster;
mod dead_letters;
mod ending;
mod error;
mod failures;
mod id_locks;
mod job;
mod pools;
mod prepare;
mod readiness;
mod replacing;
mod replica;
mod retention;
mod stalls;
mod starting;
mod stored;
mod supervisor;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use flyball_component::{Logger, Secrets};
use flyball_engine::{Preference, Runtime, StepSnapshot, ThreadRuntime, Threading};
use flyball_flow::{ChangeLog, Environment, GraphView, Running};
use flyball_store::{JobStore, Servers};
use flyball_workflow_host::Workflows;
use parking_lot::Mutex;

use crate::alerts::{AlertTarget, Alerts};
use crate::history::History;
use crate::view::{JobView, Kind};
pub(crate) use cluster::Operation;
use dead_letters::LetterIndexes;
pub(crate) use error::JobsError;
use id_locks::IdLocks;
pub(crate) use job::Job;
use job::{ActiveFlow, JobRecord};
use pools::SharedPools;
use prepare::JobRequest;
pub(crate) use readiness::UNUSABLE_STATE;
use replica::Replica;
pub use retention::Retention;
use stored::StoredJobs;

/// How many changes of concurrency are kept for each job, and of size for all pools.
const CHANGE_LOG_CAPACITY: usize = 200;
const LOCK_TIMEOUT: Duration = Duration::from_millis(5);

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
    pub(crate) alerts: Alerts,
    /// Each thread that works in the background has a clone.
    workers: Arc<()>,
}

/// What it takes to start and end jobs.
struct Launcher {
    stored: StoredJobs,
    servers: Servers,
    /// What the other servers and alerts call this one.
    name: String,
    retention: Retention,
    /// Held while a folder is applied.
    applying: Mutex<()>,
    /// When the state was last tried with a write, and whether that worked.
    last_probe: Mutex<Option<(Instant, bool)>>,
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
    /// What the other servers and alerts call it.
    pub name: String,
    /// Where its alerts go.
    pub alerts: Vec<Box<dyn AlertTarget>>,
    /// How long what has ended is kept.
    pub retention: Retention,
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
        let ServerOptions {
            environment,
            workflows,
            job_store,
            name,
            alerts,
            retention,
            threading,
            monitors_steps,
            log,
        } = options;
        let alerts = Alerts::start(alerts, &name, &log)?;
        let changes = ChangeLog::new(CHANGE_LOG_CAPACITY, log.clone());
        let pools = SharedPools::new(threading, &environment.pools, monitors_steps, changes.clone());
        let threads = pools.threads.clone();
        environment.share_locks(threads.locks());
        let store = environment
            .services
            .store
            .as_ref()
            .ok_or_else(|| std::io::Error::other("a server needs state"))?;
        let launcher = Launcher {
            servers: store.servers(&job_store),
            name,
            retention,
            applying: Mutex::default(),
            last_probe: Mutex::default(),
            stored: StoredJobs::new(job_store),
            pools,
            threading,
            id_locks: IdLocks::default(),
            seen_workflow_changes: Mutex::default(),
        };
        Self {
            log,
            alerts,
            launcher: Some(launcher),
            ..Self::read_only(environment, workflows, threads, changes)
        }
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
            let job = Job::new(JobRecord::new(view, graph), secrets, changes, None);
            job.state.lock().flow = Some(ActiveFlow::new(running, None, None));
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
            alerts: Alerts::default(),
            workers: Arc::default(),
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

    /// This server's as they stand now, latest first.
    pub(crate) fn views(&self) -> Vec<JobView> {
        self.refresh_instance_jobs();
        let mut jobs = self.list();
        // A job that is storing its status stays locked until the outage ends.
        if self.outage().is_some() {
            jobs.retain(|job| job.state.try_lock_for(LOCK_TIMEOUT).is_some());
        }
        let mut views: Vec<_> = jobs.iter().map(|job| self.show(job)).collect();
        views.sort_by(|left, right| right.submitted.cmp(&left.submitted));
        views
    }

    pub(crate) fn find(&self, id: &str) -> Result<Arc<Job>, JobsError> {
        self.by_id.lock().get(id).cloned().ok_or_else(|| JobsError::NotFound(id.into()))
    }

    /// Whether no other job, or later run of this one, has taken its place.
    fn is_current(&self, job: &Arc<Job>) -> bool {
        self.find(&job.id).is_ok_and(|current| Arc::ptr_eq(&current, job))
    }

    /// Like [`Self::find`], unless another server decides what becomes of it.
    fn find_in_charge(&self, id: &str) -> Result<Arc<Job>, JobsError> {
        Some(self.find(id)?).filter(|job| job.is_in_charge()).ok_or_else(|| JobsError::Moving(id.into()))
    }

    /// Like [`Self::find`], with its status up to date.
    fn find_refreshed(&self, id: &str) -> Result<Arc<Job>, JobsError> {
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

    /// Lists a job that has been read from the store, and has not been started.
    fn insert_stored(
        &self,
        record: JobRecord,
        request: Option<&JobRequest>,
        replica: Option<Arc<Replica>>,
    ) -> Arc<Job> {
        self.insert(self.stored_job(record, request, replica))
    }

    /// A job that has ended needs its secrets too, for its dead letters and instances.
    fn stored_job(
        &self,
        record: JobRecord,
        request: Option<&JobRequest>,
        replica: Option<Arc<Replica>>,
    ) -> Job {
        let secrets = match (request, &record.environment_reads) {
            (Some(request), Some(names)) => request.secrets(names),
            (Some(request), None) => request.secrets(&request.find_environment_reads(&self.environment)),
            (None, names) => Secrets::of_job(&names.clone().unwrap_or_default(), &[]),
        };
        Job::new(record, secrets, ChangeLog::new(0, self.log.clone()), replica)
    }

    /// The state, for what only a server keeps there.
    pub(crate) fn server_store(&self) -> Result<&flyball_store::Store, JobsError> {
        self.environment
            .services
            .store
            .as_ref()
            .filter(|_| self.takes_submissions())
            .ok_or(JobsError::ReadOnly)
    }

    /// Whether there can be other servers.
    pub(crate) fn is_in_cluster(&self) -> bool {
        self.in_cluster().is_some()
    }

    fn in_cluster(&self) -> Option<&Launcher> {
        self.launcher.as_ref().filter(|launcher| launcher.servers.is_shared())
    }

    fn launcher(&self) -> Result<&Launcher, JobsError> {
        self.launcher.as_ref().ok_or(JobsError::ReadOnly)
    }
}
