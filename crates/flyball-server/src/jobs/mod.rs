//! The jobs of a server.

mod ending;
mod job;
mod order;
mod pools;
mod starting;
mod supervisor;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use axum::http::StatusCode;
use flyball_engine::{Preference, Runtime, StepSnapshot, ThreadRuntime, Threading};
use flyball_steps::web::Refusal;
use flyball_steps::{Changes, GraphView, Log, Running, Secrets, Services};
use flyball_store::JobStore;
use parking_lot::{Condvar, Mutex};

use crate::history::History;
use crate::view::{JobView, Kind};
pub(crate) use job::Job;
use job::{Live, Summary};
pub use order::Order;
use pools::SharedPools;

/// The changes of level that are kept for each job, and for all pools.
const KEPT_CHANGES: usize = 200;

/// All jobs, and what they share.
pub struct Jobs {
    pub(crate) services: Services,
    /// Their pools and locks.
    pub threads: Arc<ThreadRuntime>,
    /// What has changed in those pools.
    pub changes: Arc<Changes>,
    /// For each pool, the tasks that it has done and its history.
    pub(crate) pool_histories: Mutex<HashMap<String, (u64, History)>>,
    log: Arc<dyn Log>,
    /// None if there is only one run to show.
    host: Option<Host>,
    all: Mutex<BTreeMap<String, Arc<Job>>>,
    /// Goes up whenever a flow starts or ends.
    generation: AtomicU64,
    is_closing: AtomicBool,
}

/// What it takes to start jobs.
struct Host {
    roster: JobStore,
    pools: Arc<SharedPools>,
    config: Preference,
    /// The ids that are being submitted or cancelled.
    busy: Mutex<HashSet<String>>,
    freed: Condvar,
    /// The count of workflows' news when the jobs that are instances were last looked at.
    news: Mutex<Option<u64>>,
}

/// What a server is started with.
pub struct Setup {
    /// Those [of a server](Facilities::of_server).
    pub services: Services,
    /// Where its jobs are stored.
    pub roster: JobStore,
    /// The threading of the settings file.
    pub config: Preference,
    /// Whether steps keep the histograms that [`Jobs::probe`] gives.
    pub monitors_steps: bool,
    /// Where it and its jobs log.
    pub log: Arc<dyn Log>,
}

/// A run that its owner looks after, and that is only shown.
pub struct Shown<'a> {
    /// The name of its flow.
    pub name: &'a str,
    /// The flow, once it has started.
    pub running: Arc<Running>,
    /// Its threading.
    pub threading: &'a Threading,
    /// Its steps.
    pub sketch: Vec<GraphView>,
    /// What must not be shown.
    pub secrets: Secrets,
}

/// The sole right to change the job with one id.
struct Turn<'a>(&'a Host, &'a str);

impl Jobs {
    /// A server without jobs. [`Self::recall`] brings back those that are stored.
    pub fn new(Setup { services, roster, config, monitors_steps, log }: Setup) -> std::io::Result<Arc<Self>> {
        let changes = Changes::new(KEPT_CHANGES, log.clone());
        let pools = SharedPools::new(config, &services.pools, monitors_steps, changes.clone());
        services.share_locks(pools.threads.locks());
        let (threads, (busy, freed, news)) = (pools.threads.clone(), Default::default());
        Self::start(services, threads, changes, log, Some(Host { roster, pools, config, busy, freed, news }))
    }

    /// Shows one run's pools, locks and instances, and its flow if it has one. It takes no submissions.
    pub fn of_run(
        services: Services,
        threads: Arc<ThreadRuntime>,
        changes: Arc<Changes>,
        flow: Option<Shown<'_>>,
    ) -> std::io::Result<Arc<Self>> {
        let this = Self::start(services, threads, changes.clone(), Arc::new(()), None)?;
        if let Some(Shown { name, running, threading, sketch, secrets }) = flow {
            let dead_letter = running.outline.dead_letter().map(|path| path.to_string_lossy().into());
            let view = JobView { dead_letter, ..JobView::new(name, name, Kind::Flow, threading) };
            let job = Job::new(Summary { view, sketch, is_anonymous: false }, secrets, changes);
            job.state.lock().live = Some(Live::new(running, None));
            this.insert(job);
        }
        Ok(this)
    }

    fn start(
        services: Services,
        threads: Arc<ThreadRuntime>,
        changes: Arc<Changes>,
        log: Arc<dyn Log>,
        host: Option<Host>,
    ) -> std::io::Result<Arc<Self>> {
        let (pool_histories, all, generation, is_closing) = Default::default();
        let this = Arc::new(Self {
            services,
            threads,
            changes,
            pool_histories,
            log,
            host,
            all,
            generation,
            is_closing,
        });
        supervisor::start(Arc::downgrade(&this))?;
        Ok(this)
    }

    /// The measurements of the steps of all running jobs, which are named `job/step`.
    pub fn probe(&self, now: Instant) -> Vec<StepSnapshot> {
        let mut all = Vec::new();
        for (job, running) in self.list().iter().filter_map(|job| Some((job, job.running()?))) {
            for mut step in running.outline.steps(&running.job.probe()(now)) {
                step.name = format!("{}/{}", job.id, step.name);
                all.push(step);
            }
        }
        all
    }

    /// Why jobs cannot go on, if they cannot.
    pub fn failure(&self) -> Option<String> {
        let cluster = self.services.cluster().and_then(|cluster| cluster.failure());
        cluster
            .or_else(|| self.host.as_ref().and(self.services.workflows.news().err()))
            .map(|error| error.to_string())
    }

    pub(crate) fn takes_submissions(&self) -> bool {
        self.host.is_some()
    }

    pub(crate) fn list(&self) -> Vec<Arc<Job>> {
        self.all.lock().values().cloned().collect()
    }

    /// All of them as they stand now, latest first.
    pub(crate) fn views(&self) -> Vec<JobView> {
        self.follow_instances();
        let mut views = Vec::from_iter(self.list().iter().map(|job| job.view()));
        views.sort_by(|left, right| right.submitted.cmp(&left.submitted));
        views
    }

    pub(crate) fn find(&self, id: &str) -> Result<Arc<Job>, Refusal> {
        let missing = || {
            Refusal::new(
                StatusCode::NOT_FOUND,
                format_args!("there is no job `{id}`; `flyball jobs` shows them all"),
            )
        };
        self.all.lock().get(id).cloned().ok_or_else(missing)
    }

    /// Like [`Self::find`], with its status up to date.
    pub(crate) fn current(&self, id: &str) -> Result<Arc<Job>, Refusal> {
        self.follow_instances();
        self.find(id)
    }

    /// What must not be shown of any instance.
    pub(crate) fn all_secrets(&self) -> Secrets {
        Secrets::of_job(&[], &[]).and(self.list().iter().map(|job| &job.secrets))
    }

    fn insert(&self, job: Job) -> Arc<Job> {
        let job = Arc::new(job);
        self.all.lock().insert(job.id.clone(), job.clone());
        self.generation.fetch_add(1, Relaxed);
        job
    }

    fn host(&self) -> Result<&Host, Refusal> {
        self.host.as_ref().ok_or_else(|| {
            Refusal::new(StatusCode::CONFLICT, "this is the console of one run; `flyball serve` takes jobs")
        })
    }
}

impl Host {
    fn turn<'a>(&'a self, id: &'a str) -> Turn<'a> {
        let mut busy = self.busy.lock();
        self.freed.wait_while(&mut busy, |busy| busy.contains(id));
        busy.insert(id.into());
        Turn(self, id)
    }

    fn try_turn<'a>(&'a self, id: &'a str) -> Option<Turn<'a>> {
        self.busy.lock().insert(id.into()).then(|| Turn(self, id))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.busy.lock().remove(self.1);
        self.0.freed.notify_all();
    }
}

pub(crate) fn unavailable(error: impl ToString) -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error)
}
