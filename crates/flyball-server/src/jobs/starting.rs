//! Submitting, replacing and replaying, and the jobs that come back after a restart.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use flyball_component::Secrets;
use flyball_flow::{ChangeLog, Running};
use flyball_json::Value;

use super::dead_letters::REPLAY_SUFFIX;
use super::error::{InvalidSubmission, MAX_RUNNING_JOBS};
use super::job::{ActiveFlow, JobRecord};
use super::prepare::{JobRequest, LoadContext, PreparedJob, Replay, Work, choose_id};
use super::{CHANGE_LOG_CAPACITY, Job, Jobs, JobsError, Launcher};
use crate::submission::Submission;
use crate::view::{Kind, Status};

/// How long a job that is replaced may take to finish the messages in progress. Those that it does not, come again.
const REPLACE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
struct LaunchOptions {
    /// Whether a job with its id was running until now, or until the server stopped.
    has_predecessor: bool,
    is_anonymous: bool,
}

impl Jobs {
    /// Brings back the stored jobs and instances, and goes on with those that were running.
    pub fn restore(&self) -> Result<(), flyball_store::Error> {
        let Some(launcher) = &self.launcher else { return Ok(()) };
        self.workflows.adopt_all()?;
        let mut records = launcher.stored.records()?;
        records.sort_by(|left, right| left.view.submitted.cmp(&right.view.submitted));
        for record in records {
            let secrets = self.secrets_of_stored(launcher, &record);
            let job = self.insert(Job::new(record, secrets, ChangeLog::new(0, self.log.clone())));
            self.restart(launcher, &job);
        }
        Ok(())
    }

    /// A job that has ended needs them too, for its dead letters and instances.
    fn secrets_of_stored(&self, launcher: &Launcher, record: &JobRecord) -> Secrets {
        match (launcher.stored.request(&record.view.id), &record.environment_reads) {
            (Ok(request), Some(names)) => request.secrets(names),
            (Ok(request), None) => request.secrets(&request.find_environment_reads(&self.environment)),
            (Err(_), names) => Secrets::of_job(&names.clone().unwrap_or_default(), &[]),
        }
    }

    /// Starts a job, in place of any with its id. If that is refused, the old one goes on.
    pub(crate) fn submit(&self, submission: Submission) -> Result<Arc<Job>, JobsError> {
        let id = choose_id(&submission)?;
        self.replace(&id, &JobRequest { submission, replay: None })
    }

    /// Starts a job that sends the dead letters of the job `id` through its flow again.
    pub(crate) fn replay(&self, id: &str) -> Result<Arc<Job>, JobsError> {
        let launcher = self.launcher()?;
        let view = self.find(id)?.view();
        let dead_letter_file = view.dead_letter.ok_or_else(|| JobsError::NoDeadLetterFile(id.into()))?;
        let mut request = launcher.stored.request(id)?;
        // The replay of a replay is one more of the original job.
        let replay = request.replay.get_or_insert(Replay { job: id.into(), dead_letter_file });
        let replay_id = format!("{}{REPLAY_SUFFIX}", replay.job);
        request.submission.id = Some(replay_id.clone());
        self.replace(&replay_id, &request)
    }

    fn replace(&self, id: &str, request: &JobRequest) -> Result<Arc<Job>, JobsError> {
        let launcher = self.launcher()?;
        let _id_lock = launcher.id_locks.lock(id);
        let prepared = self.prepare(launcher, id, request, true)?;
        self.check_same_instance(launcher, id, &prepared.work)?;
        let old = self.find(id).ok().filter(|old| old.status() == Status::Running);
        if self.is_closing.load(Relaxed) {
            return Err(JobsError::Stopping);
        }
        match &old {
            Some(old) => self.stop(old, Status::Running, REPLACE_TIMEOUT),
            None if self.count_running() >= MAX_RUNNING_JOBS => return Err(JobsError::TooManyJobs),
            None => {}
        }

        let options =
            LaunchOptions { has_predecessor: old.is_some(), is_anonymous: request.submission.id.is_none() };
        let job = match self.launch(launcher, request, prepared, options) {
            Ok(job) => job,
            Err(error) => {
                if let Some(old) = &old {
                    self.restart(launcher, old);
                }
                return Err(error);
            }
        };
        self.log.named(id).info(if old.is_some() { "replaced" } else { "submitted" });
        self.forget_oldest(launcher);
        self.letter_indexes.keep_only(&self.list());
        Ok(job)
    }

    /// A workflow goes on with the instance that has its id, which would ignore another definition or input.
    fn check_same_instance(&self, launcher: &Launcher, id: &str, work: &Work) -> Result<(), JobsError> {
        let Work::Workflow { file, input } = work else { return Ok(()) };
        let Some(existing) = self.workflows.existing(id, file.clone())? else { return Ok(()) };
        let known_input = existing.input.or_else(|| self.submitted_input(launcher, id, file.name()));
        let part = if !existing.has_same_definition {
            "definition"
        } else if known_input.is_some_and(|known| known != *input) {
            "input"
        } else {
            return Ok(());
        };
        Err(JobsError::InstanceDiffers {
            id: id.into(),
            workflow: file.name().into(),
            status: existing.status,
            part,
        })
    }

    /// The input of the job `id`, if that is an instance of `workflow`.
    fn submitted_input(&self, launcher: &Launcher, id: &str, workflow: &str) -> Option<Value> {
        let view = self.find(id).ok()?.view();
        if view.kind != Kind::Workflow || view.name != workflow {
            return None;
        }
        launcher.stored.request(id).ok()?.input().ok()
    }

    fn count_running(&self) -> usize {
        self.list().iter().filter(|job| job.status() == Status::Running).count()
    }

    /// Starts a job again if it is meant to be running. If that cannot be done, it has failed.
    fn restart(&self, launcher: &Launcher, job: &Job) {
        if job.status() == Status::Running
            && let Err(error) = self.try_restart(launcher, job)
        {
            self.set_status(job, Status::Failed, Some(error.to_string()));
        }
    }

    fn try_restart(&self, launcher: &Launcher, job: &Job) -> Result<Arc<Job>, JobsError> {
        let request = launcher.stored.request(&job.id)?;
        let mut prepared = self.prepare(launcher, &job.id, &request, false)?;
        prepared.view.submitted = job.view().submitted;
        let options = LaunchOptions { has_predecessor: true, is_anonymous: job.is_anonymous };
        self.launch(launcher, &request, prepared, options)
    }

    fn prepare(
        &self,
        launcher: &Launcher,
        id: &str,
        request: &JobRequest,
        may_start_afresh: bool,
    ) -> Result<PreparedJob, InvalidSubmission> {
        let prepared = request.prepare(LoadContext {
            id,
            environment: &self.environment,
            threading: launcher.threading,
            may_start_afresh,
            log: self.log.in_job(id),
        })?;
        if let Work::Flow { flow, .. } = &prepared.work {
            launcher.pools.check(id, &flow.pools)?;
        }
        Ok(prepared)
    }

    /// A job is stored before it has any effect, so a crash cannot leave one that nobody knows of.
    fn launch(
        &self,
        launcher: &Launcher,
        request: &JobRequest,
        prepared: PreparedJob,
        options: LaunchOptions,
    ) -> Result<Arc<Job>, JobsError> {
        let PreparedJob { mut view, work, environment_reads } = prepared;
        let mut graph = Vec::new();
        match &work {
            Work::Flow { flow, .. } => {
                graph.clone_from(&flow.view);
                // Its checkpoint may say that it has run to its end already.
                if let Some(dead_letters) = flow.claim().map_err(JobsError::CannotClaim)? {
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
        let log = self.log.in_job(&view.id);
        let secrets = request.secrets(&environment_reads);
        let record = JobRecord {
            view,
            graph,
            is_anonymous: options.is_anonymous,
            environment_reads: Some(environment_reads),
        };
        launcher.stored.put(&record, request)?;

        let job = Job::new(record, secrets, ChangeLog::new(CHANGE_LOG_CAPACITY, log.clone()));
        match work {
            Work::Flow { .. } if is_finished => {}
            Work::Flow { flow, threading, preference } => {
                let runtime =
                    launcher.pools.join(&job.id, &flow.pools, &threading, preference, job.changes.clone());
                let running = Running::start(&job.id, *flow, &threading, runtime.clone(), log);
                job.state.lock().flow = Some(ActiveFlow::new(running, Some(runtime)));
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
