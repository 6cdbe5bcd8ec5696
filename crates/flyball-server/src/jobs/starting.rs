//! Starting a job: for the first time, after a failure, and when its server starts.

use std::sync::Arc;

use flyball_flow::{ChangeLog, Restart, Running};

use super::error::InvalidSubmission;
use super::failures::{Failure, Failures};
use super::job::{ActiveFlow, JobRecord};
use super::prepare::{JobRequest, LoadContext, PreparedJob, Work};
use super::replica::Replica;
use super::{CHANGE_LOG_CAPACITY, Job, Jobs, JobsError, Launcher};
use crate::view::{Kind, Status};

pub(super) struct LaunchOptions {
    /// Whether a job with its id was running until now, or until the server stopped.
    pub has_predecessor: bool,
    pub is_anonymous: bool,
    pub is_on_trial: bool,
    pub failures: Failures,
    /// The replica that this server has for its id. A job without `replicas` takes the place of that.
    pub replica: Option<Arc<Replica>>,
}

impl Jobs {
    /// Brings back the stored jobs and instances, goes on with those that were running, and joins the other servers.
    pub fn restore(self: &Arc<Self>) -> Result<(), flyball_store::Error> {
        let Some(launcher) = &self.launcher else { return Ok(()) };
        launcher.servers.announce(&launcher.name)?;
        self.alert_on_faults()?;
        self.workflows.adopt_all()?;
        let mut records = launcher.stored.records()?;
        records.sort_by(|left, right| left.view.submitted.cmp(&right.view.submitted));
        for record in records {
            let request = launcher.stored.request(&record.view.id).ok();
            let job = self.insert_stored(record, request.as_ref(), None);
            // One that waits for its restart is due at once, and is counted like any other.
            if job.status() == Status::Running {
                self.start_again(launcher, &job);
            }
        }
        self.start_background_work()
    }

    /// Starts a job again if it is meant to be running. If that cannot be done, it has failed.
    pub(super) fn start_again(&self, launcher: &Launcher, job: &Job) {
        if !job.status().is_active() {
            return;
        }
        let request = launcher.stored.request_of(job).map_err(JobsError::from);
        let started = request.and_then(|request| {
            let prepared = self.prepare(launcher, &job.id, &request, job.replica.as_deref(), false)?;
            self.launch_again(launcher, job, &request, prepared, job.replica.clone())
        });
        if let Err(error) = started {
            self.fail(job, Failure::new(error));
        }
    }

    /// Starts what has been `prepared` as a further run of `job`.
    pub(super) fn launch_again(
        &self,
        launcher: &Launcher,
        job: &Job,
        request: &JobRequest,
        mut prepared: PreparedJob,
        replica: Option<Arc<Replica>>,
    ) -> Result<Arc<Job>, JobsError> {
        let JobRecord { view, failures, is_anonymous, .. } = job.record(&job.state.lock());
        prepared.view.submitted = view.submitted;
        prepared.view.restarts = view.restarts;
        prepared.view.last_error = view.last_error;
        prepared.view.cause = view.cause;
        let options =
            LaunchOptions { has_predecessor: true, is_anonymous, is_on_trial: false, failures, replica };
        self.launch(launcher, request, prepared, options)
    }

    pub(super) fn prepare(
        &self,
        launcher: &Launcher,
        id: &str,
        request: &JobRequest,
        replica: Option<&Replica>,
        may_start_afresh: bool,
    ) -> Result<PreparedJob, InvalidSubmission> {
        let mut prepared = request.prepare(LoadContext {
            id,
            environment: replica.map_or(&self.environment, |replica| &replica.environment),
            replica: replica.map_or(1, Replica::number),
            threading: launcher.threading,
            may_start_afresh,
            log: self.log.in_job(id),
        })?;
        if let Work::Flow { flow, .. } = &prepared.work {
            launcher.pools.check(id, &flow.pools)?;
        }
        // Where a job runs is decided when it is submitted, whatever its expressions give later or elsewhere.
        prepared.settings.replicas = replica.map(|_| prepared.settings.replicas.unwrap_or(1));
        Ok(prepared)
    }

    /// A job is stored before it has any effect, so a crash cannot leave one that nobody knows of.
    pub(super) fn launch(
        &self,
        launcher: &Launcher,
        request: &JobRequest,
        prepared: PreparedJob,
        options: LaunchOptions,
    ) -> Result<Arc<Job>, JobsError> {
        let PreparedJob { mut view, work, settings, environment_reads } = prepared;
        let mut graph = Vec::new();
        let replica = options.replica.clone().filter(|_| settings.replicas.is_some());
        let mut is_standby = false;
        match &work {
            Work::Flow { flow, .. } => {
                graph.clone_from(&flow.view);
                if let Some(replica) = &replica {
                    replica.note_facts(flow.summary.replicas);
                    is_standby = replica.is_standby(flow.summary.replicas);
                }
                // Its checkpoint may say that it has run to its end already.
                if !is_standby && let Some(dead_letters) = flow.claim().map_err(JobsError::CannotClaim)? {
                    view.dead_letters = dead_letters;
                    view.set_status(Status::Finished, None);
                }
            }
            Work::Workflow { file, .. } => {
                self.workflows.adopt(file.name()).map_err(JobsError::CannotClaim)?
            }
        }
        let is_finished = view.status == Status::Finished;
        let is_instance = view.kind == Kind::Workflow;
        view.applied = request.applied.is_some() && request.replay.is_none();
        let default_restart = if view.applied { Restart::ALWAYS } else { Restart::NEVER };
        let log = self.log.in_job(&view.id);
        let secrets = request.secrets(&environment_reads);
        let record = JobRecord {
            view,
            graph,
            is_anonymous: options.is_anonymous,
            environment_reads: Some(environment_reads),
            restart: settings.restart.unwrap_or(default_restart),
            failures: options.failures,
            replicas: settings.replicas,
        };
        launcher.stored.put(&record, request, options.replica.as_deref())?;

        let job = Job::new(record, secrets, ChangeLog::new(CHANGE_LOG_CAPACITY, log.clone()), replica);
        job.state.lock().is_on_trial = options.is_on_trial;
        match work {
            Work::Flow { .. } if is_finished || is_standby => {}
            Work::Flow { flow, threading, preference } => {
                let fence = job.replica.as_ref().and_then(|replica| replica.fence_for(flow.summary.replicas));
                let changes = job.changes.clone();
                let runtime =
                    launcher.pools.join(&job.id, &flow.pools, &threading, preference, changes, fence);
                let running = Running::start(&job.id, *flow, &threading, runtime.clone(), log);
                job.state.lock().flow = Some(ActiveFlow::new(running, Some(runtime), settings.stall_after));
            }
            Work::Workflow { file, input } => {
                self.workflows.submit(&job.id, file, input, options.has_predecessor)?
            }
        }
        let job = self.insert(job);
        if is_instance {
            // It may have ended before it was listed.
            *launcher.seen_workflow_changes.lock() = None;
        }
        Ok(job)
    }
}
