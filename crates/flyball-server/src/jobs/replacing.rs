//! Starting a job in place of any with its id. If the new one cannot start, the old one goes on.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use flyball_component::Logger;
use flyball_flow::Environment;
use flyball_json::Value;

use super::dead_letters::REPLAY_SUFFIX;
use super::error::{InvalidSubmission, MAX_RUNNING_JOBS};
use super::failures::Failure;
use super::prepare::{JobRequest, LoadContext, PreparedJob, Replay, Work};
use super::replica::Replica;
use super::starting::LaunchOptions;
use super::stored::copy_to_others;
use super::{Job, Jobs, JobsError, Launcher};
use crate::view::{Kind, Status};

/// How long a job that is replaced may take to finish the messages in progress. Those that it does not, come again.
pub(super) const REPLACE_TIMEOUT: Duration = Duration::from_secs(30);
/// An applied job that fails this soon counts as one that cannot start. Sources connect and listen only once they run.
const TRIAL_TIME: Duration = Duration::from_secs(2);

impl Jobs {
    /// Starts a job that sends the dead letters of the job `id` through its flow again, and gives its id.
    pub(super) fn replay_here(&self, id: &str) -> Result<String, JobsError> {
        let job = self.find(id)?;
        let dead_letter_file =
            job.view().dead_letter.ok_or_else(|| JobsError::NoDeadLetterFile(id.into()))?;
        let mut request = self.launcher()?.stored.request_of(&job)?;
        // The replay of a replay is one more of the original job.
        let replay = request.replay.get_or_insert(Replay { job: id.into(), dead_letter_file });
        let replay_id = format!("{}{REPLAY_SUFFIX}", replay.job);
        request.submission.id = Some(replay_id.clone());
        self.replace(&replay_id, &request)?;
        Ok(replay_id)
    }

    /// Submits the job `id` again as it is.
    pub(super) fn restart_here(&self, id: &str) -> Result<(), JobsError> {
        let job = self.find(id)?;
        if job.view().kind == Kind::Workflow {
            return Err(JobsError::IsInstance(id.into()));
        }
        self.replace(id, &self.launcher()?.stored.request_of(&job)?)
    }

    pub(super) fn replace(&self, id: &str, request: &JobRequest) -> Result<(), JobsError> {
        let launcher = self.launcher()?;
        let _id_lock = launcher.id_locks.lock(id);
        if self.is_closing.load(Relaxed) {
            return Err(JobsError::Stopping);
        }
        let old = self.find(id).ok();
        if old.as_ref().is_some_and(|old| !old.is_in_charge()) {
            return Err(JobsError::Moving(id.into()));
        }
        let has_replicas = self.has_replicas(launcher, id, request)?;
        let replica = match old.as_ref().and_then(|old| old.replica.clone()) {
            None if has_replicas => {
                Some(Replica::lease(&self.environment, id, 1)?.ok_or_else(|| JobsError::Moving(id.into()))?)
            }
            held => held,
        };

        let replaced = self.swap(launcher, id, request, old, replica.clone(), has_replicas);
        let current = self.find(id).ok().filter(|job| job.replica.is_some());
        match (replica, current) {
            (Some(replica), Some(job)) => copy_to_others(&job.record(&job.state.lock()), &replica)?,
            (Some(replica), None) => replica.store.release(),
            (None, _) => {}
        }
        self.forget_oldest(launcher);
        self.letter_indexes.keep_only(&self.list());
        replaced
    }

    fn swap(
        &self,
        launcher: &Launcher,
        id: &str,
        request: &JobRequest,
        old: Option<Arc<Job>>,
        replica: Option<Arc<Replica>>,
        has_replicas: bool,
    ) -> Result<(), JobsError> {
        let prepared =
            self.prepare(launcher, id, request, replica.as_deref().filter(|_| has_replicas), true)?;
        self.check_same_instance(launcher, id, &prepared.work)?;
        let failures = old.as_ref().map(|old| old.state.lock().failures.for_successor()).unwrap_or_default();
        let old = old.filter(|old| old.status().is_active());
        let old_request = old.as_ref().map(|old| launcher.stored.request_of(old)).transpose()?;
        let is_on_trial =
            request.applied.is_some() && old.as_ref().is_some_and(|old| old.status() == Status::Running);
        match &old {
            Some(old) => self.stop(old, Status::Running, REPLACE_TIMEOUT),
            None if self.count_active() >= MAX_RUNNING_JOBS => return Err(JobsError::TooManyJobs),
            None => {}
        }

        let before = replica.as_ref().map(|replica| (replica.revision(), replica.request()));
        if let Some(replica) = &replica {
            replica.set(replica.revise(), request.clone());
        }
        let options = LaunchOptions {
            has_predecessor: old.is_some(),
            is_anonymous: request.submission.id.is_none(),
            is_on_trial,
            failures,
            replica: replica.clone(),
        };
        let launched = self.launch(launcher, request, prepared, options);
        let Err(error) = launched.and_then(|job| self.await_trial(&job)) else {
            self.log.named(id).info(if old.is_some() { "replaced" } else { "submitted" });
            return Ok(());
        };
        if let Some((replica, (revision, request))) = replica.as_ref().zip(before) {
            replica.set(revision, request);
        }
        if let Some((old, old_request)) = old.zip(old_request) {
            self.bring_back(
                launcher,
                &old,
                &old_request,
                replica,
                matches!(error, JobsError::FailedOnTrial(_)),
            );
        }
        Err(error)
    }

    fn await_trial(&self, job: &Job) -> Result<(), JobsError> {
        if !job.state.lock().is_on_trial {
            return Ok(());
        }
        if job.running().is_some_and(|running| running.job.wait(TRIAL_TIME)) {
            self.finish_flow(job);
        }
        let mut state = job.state.lock();
        state.is_on_trial = false;
        state.view.error.clone().map_or(Ok(()), |error| Err(JobsError::FailedOnTrial(error)))
    }

    /// `was_replaced` says that its successor has had the checkpoint, and its place in the list and in the store.
    fn bring_back(
        &self,
        launcher: &Launcher,
        old: &Arc<Job>,
        request: &JobRequest,
        replica: Option<Arc<Replica>>,
        was_replaced: bool,
    ) {
        if was_replaced {
            self.by_id.lock().insert(old.id.clone(), old.clone());
            if let Err(error) =
                launcher.stored.put(&old.record(&old.state.lock()), request, replica.as_deref())
            {
                self.log.named(&old.id).error(error);
            }
        }
        if old.status() != Status::Running {
            return;
        }
        let prepared = self.prepare(launcher, &old.id, request, old.replica.as_deref(), was_replaced);
        let launch = |prepared| self.launch_again(launcher, old, request, prepared, old.replica.clone());
        if let Err(error) = prepared.map_err(JobsError::from).and_then(launch) {
            self.fail(old, Failure::new(error));
        }
    }

    /// Whether the job is to move between servers.
    pub(super) fn has_replicas(
        &self,
        launcher: &Launcher,
        id: &str,
        request: &JobRequest,
    ) -> Result<bool, InvalidSubmission> {
        if !launcher.servers.is_shared() || request.replay.is_some() {
            return Ok(false);
        }
        Ok(self.check(launcher, id, request, &self.isolated_environment())?.settings.replicas.is_some())
    }

    /// Loads a job into an [isolated environment](Self::isolated_environment), only to look at it.
    pub(super) fn check(
        &self,
        launcher: &Launcher,
        id: &str,
        request: &JobRequest,
        environment: &Environment,
    ) -> Result<PreparedJob, InvalidSubmission> {
        let threading = launcher.threading;
        request.prepare(LoadContext {
            id,
            environment,
            replica: 1,
            threading,
            may_start_afresh: true,
            log: Logger::none(),
        })
    }

    /// One in which a flow takes no path of `read_http` from the running jobs, nor finds one taken by them.
    pub(super) fn isolated_environment(&self) -> Environment {
        let mut environment = self.environment.clone();
        environment.services.shared = Default::default();
        self.workflows.share_with(&environment.services);
        environment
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

    fn count_active(&self) -> usize {
        self.list().iter().filter(|job| job.status().is_active()).count()
    }
}
