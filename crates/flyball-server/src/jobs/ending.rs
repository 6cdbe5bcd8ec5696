//! How jobs end, and when they are forgotten.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use flyball_component::buffer;
use flyball_engine::JobError;
use flyball_flow::{StateFilter, TICK, list_state};
use flyball_workflow_host::{InstanceError, InstanceStatus};

use super::failures::Failure;
use super::job::JobState;
use super::replacing::REPLACE_TIMEOUT;
use super::{Job, Jobs, JobsError, Launcher};
use crate::alerts::AlertKind;
use crate::view::{Kind, Status, format_time};

/// How long the messages in progress may take when a job is cancelled.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);
/// The same when the server stops.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CLOSING_THREADS: usize = 64;
const MAX_ENDED_JOBS: usize = 1000;

impl Jobs {
    /// Stops all jobs, so that they go on at the next start. `is_urgent` cuts short the wait for the messages in progress.
    pub fn close(&self, is_urgent: impl Fn() -> bool) {
        self.is_closing.store(true, Relaxed);
        let Some(launcher) = &self.launcher else { return };
        launcher.id_locks.wait_until_all_free();
        let jobs = self.list();
        let began = Instant::now();
        for job in &jobs {
            request_stop(job, Status::Running);
        }
        let should_give_up = || began.elapsed() > CLOSE_TIMEOUT || is_urgent();
        let has_given_up = AtomicBool::new(false);
        // Each may wait a moment for a source that is blocked in a read.
        std::thread::scope(|scope| {
            let chunks = jobs.chunks(jobs.len().div_ceil(MAX_CLOSING_THREADS).max(1));
            let threads = Vec::from_iter(chunks.map(|chunk| {
                scope.spawn(|| chunk.iter().for_each(|job| self.close_job(job, &has_given_up)))
            }));
            while !threads.iter().all(|thread| thread.is_finished()) {
                has_given_up.store(should_give_up(), Relaxed);
                std::thread::sleep(TICK);
            }
        });
        if let Err(error) = self.workflows.drain(should_give_up) {
            self.log.named("workflows").warn(error);
        }
        self.alerts.close(&self.log, is_urgent);
    }

    /// A replica is released as soon as it has stopped, so that it need not wait for a slower job to move.
    fn close_job(&self, job: &Job, has_given_up: &AtomicBool) {
        if let Some(running) = job.running() {
            while !has_given_up.load(Relaxed) && !running.job.wait(TICK) {}
        }
        self.finish_flow(job);
        if let Some(replica) = &job.replica {
            replica.store.release();
        }
    }

    /// Returns once the job has ended.
    pub(super) fn cancel_here(&self, id: &str) -> Result<(), JobsError> {
        self.refresh_instance_jobs();
        let _id_lock = self.launcher()?.id_locks.lock(id);
        let job = self.find_in_charge(id)?;
        let view = job.view();
        match (view.kind, view.status) {
            (_, Status::Cancelled) => {}
            (Kind::Workflow, Status::Running | Status::Failed) => {
                match self.workflows.terminate(id, Some(&view.name)) {
                    Ok(()) | Err(InstanceError::Missing(_)) => self.set_status(&job, Status::Cancelled, None),
                    Err(error) => return Err(error.into()),
                }
            }
            (_, Status::Running | Status::Restarting) => self.stop(&job, Status::Cancelled, CANCEL_TIMEOUT),
            // Its other replicas may still run.
            (_, Status::Failed) if job.replica.is_some() => self.set_status(&job, Status::Cancelled, None),
            (_, status) => return Err(JobsError::AlreadyEnded { id: id.into(), status }),
        }
        // Its status has not been stored then.
        if job.is_lost() { Err(JobsError::Moving(id.into())) } else { Ok(()) }
    }

    /// Stops a job as one that is replaced, and takes it off the list. What its steps have saved stays.
    pub(super) fn remove_here(&self, id: &str) -> Result<(), JobsError> {
        let launcher = self.launcher()?;
        let _id_lock = launcher.id_locks.lock(id);
        let job = self.find_in_charge(id)?;
        self.stop(&job, Status::Running, REPLACE_TIMEOUT);
        if let count @ 1.. = self.count_buffered(&job)? {
            if job.status() == Status::Running {
                self.start_again(launcher, &job);
            }
            return Err(JobsError::HasBufferedMessages(count));
        }
        launcher.stored.remove(&job)?;
        self.drop_from_list(&job);
        self.log.named(id).info("removed");
        Ok(())
    }

    /// Those of a job that has been cancelled do not count, since someone has chosen to leave them.
    fn count_buffered(&self, job: &Job) -> Result<usize, JobsError> {
        let view = job.view();
        if view.kind != Kind::Flow || view.status == Status::Cancelled {
            return Ok(0);
        }
        let filter = StateFilter { flow: Some(&view.name), id: Some(&view.id) };
        let states = list_state(self.server_store()?, &self.environment.registry, filter)?;
        Ok(states.iter().filter(|state| state.verb == buffer::VERB).map(|state| state.entries).sum())
    }

    /// For a job that has stopped. If it is a replica, another server may then have that.
    pub(super) fn drop_from_list(&self, job: &Job) {
        self.by_id.lock().remove(&job.id);
        self.generation.fetch_add(1, Relaxed);
        if let Some(replica) = &job.replica {
            replica.store.release();
        }
    }

    /// Returns once the job has stopped. It then has `status`, unless it has ended by itself.
    pub(super) fn stop(&self, job: &Job, status: Status, timeout: Duration) {
        request_stop(job, status);
        if let Some(running) = job.running() {
            running.job.wait(timeout);
        }
        self.finish_flow(job);
        let view = job.view();
        let error = if view.kind == Kind::Schedule { self.workflows.unschedule(&job.id).err() } else { None };
        // It has had no flow, or one that has failed and waits for a restart.
        if view.status.is_active() && status != Status::Running {
            self.set_status(job, status, error.map(|error| error.to_string()));
        }
    }

    /// Finishes the job's flow, unless that has been done. One that is not over is abandoned.
    pub(super) fn finish_flow(&self, job: &Job) {
        let _finishing = job.finishing.lock();
        let Some(running) = job.running() else { return };
        let outcome = running.finish();

        let mut state = job.state.lock();
        self.alert_on_failed_messages(job, &mut state, running.summary.dead_letters(&running.job.report()));
        let flow = state.take_ended_flow();
        state.view.dead_letters = outcome.dead_letters;
        let status_after_stop = state.status_after_stop;
        drop(state);
        if let Some(runtime) = flow.and_then(|flow| flow.runtime) {
            runtime.release_pools();
        }
        self.generation.fetch_add(1, Relaxed);

        match (status_after_stop, &outcome.error) {
            (Some(status), Some(JobError::Cancelled)) => self.set_status(job, status, None),
            (Some(status), None) if running.summary.is_open_ended() => self.set_status(job, status, None),
            (_, None) => self.set_status(job, Status::Finished, None),
            (_, Some(error)) => {
                self.fail(
                    job,
                    Failure::of_flow(error, outcome.failure(&running.summary).unwrap_or_default()),
                );
            }
        }
    }

    /// Has a job that does not run wait for its restart, or fail for good.
    pub(super) fn fail(&self, job: &Job, Failure { error, message }: Failure) {
        let mut state = job.state.lock();
        let error = job.secrets.hide(&error);
        state.view.cause = state.failures.add(message.map(|message| job.secrets.hide(&message)));
        state.view.last_error = Some(error.clone());
        let pause = job.restart.pause_after(state.failures.in_a_row).filter(|_| !state.is_on_trial);
        state.view.set_status(
            if pause.is_some() { Status::Restarting } else { Status::Failed },
            Some(error.clone()),
        );
        state.restart_due = pause.map(|pause| Instant::now() + pause);
        state.view.next_restart = pause.map(|pause| format_time(jiff::Timestamp::now() + pause));
        if job.is_lost() {
            return;
        }
        let log = self.log.named(&job.id);
        log.error(&error);
        if let Some(cause) = &state.view.cause {
            log.error(cause);
        }
        if let Some(pause) = pause {
            log.info(format_args!("restarting in {pause:.1?}"));
        }
        // The old job takes its place in the store.
        if state.is_on_trial {
            return;
        }
        self.store_status(job, &state);
        self.alert(AlertKind::Failed, job, &state.view, error, 1);
    }

    /// Stores a job's status before anyone sees it.
    pub(super) fn set_status(&self, job: &Job, status: Status, error: Option<String>) {
        let mut state = job.state.lock();
        if state.view.status == status || job.is_lost() {
            return;
        }
        state.view.set_status(status, error.map(|error| job.secrets.hide(&error)));
        let has_recovered = status == Status::Finished && state.failures.note_finished();
        if has_recovered {
            state.view.cause = None;
        }
        let log = self.log.named(&job.id);
        self.store_status(job, &state);
        match &state.view.error {
            Some(error) => log.error(error),
            None => log.info(status.name()),
        }
        if has_recovered {
            self.alert(AlertKind::Recovered, job, &state.view, "it has finished".into(), 1);
        }
    }

    pub(super) fn store_status(&self, job: &Job, state: &JobState) {
        if let Some(launcher) = &self.launcher
            && let Err(error) = launcher.stored.update(&job.record(state), job.replica.as_deref())
        {
            self.log.named(&job.id).error(error);
        }
    }

    /// Gives each job that is an instance the status of that. A faulted one may have been resumed.
    pub(super) fn refresh_instance_jobs(&self) {
        let Some(launcher) = &self.launcher else { return };
        if self.outage().is_some() {
            return;
        }
        // Held to the end, so that a second caller does not return before the statuses are set.
        let mut seen_changes = launcher.seen_workflow_changes.lock();
        let changes = self.workflows.change_count().ok();
        if changes == *seen_changes {
            return;
        }
        *seen_changes = changes;

        let mut jobs = Vec::new();
        let mut instances = Vec::new();
        for job in self.list() {
            let view = &job.state.lock().view;
            if view.kind == Kind::Workflow && matches!(view.status, Status::Running | Status::Failed) {
                instances.push((view.name.clone(), view.id.clone()));
                jobs.push(job.clone());
            }
        }
        if jobs.is_empty() {
            return;
        }
        let statuses = self.workflows.statuses(instances).unwrap_or_default();
        for (job, instance) in jobs.iter().zip(statuses) {
            if self.is_current(job)
                && let Some(instance) = instance
            {
                let (status, error) = job_status(instance);
                self.set_status(job, status, error);
            }
        }
    }

    /// Forgets the jobs that have ended first, if too many have.
    pub(super) fn forget_oldest(&self, launcher: &Launcher) {
        let mut ended = Vec::new();
        for job in self.list() {
            // `apply` would run a job again that it no longer finds.
            let view = &job.state.lock().view;
            let may_go = !view.applied && job.replica.is_none();
            ended.extend(view.ended.clone().filter(|_| may_go).map(|time| (time, job.clone())));
        }
        let excess = ended.len().saturating_sub(MAX_ENDED_JOBS);
        if excess == 0 {
            return;
        }
        ended.select_nth_unstable_by(excess, |left, right| left.0.cmp(&right.0));
        for (_, job) in &ended[..excess] {
            if let Err(error) = self.forget(launcher, job) {
                self.log.named(&job.id).warn(error);
            }
        }
    }

    /// Does nothing if the job is being replaced, or has been.
    fn forget(&self, launcher: &Launcher, job: &Arc<Job>) -> Result<(), flyball_store::Error> {
        let Some(_id_lock) = launcher.id_locks.try_lock(&job.id) else { return Ok(()) };
        let mut by_id = self.by_id.lock();
        if !by_id.get(&job.id).is_some_and(|current| Arc::ptr_eq(current, job)) {
            return Ok(());
        }
        by_id.remove(&job.id);
        drop(by_id);

        let state = job.state.lock();
        if job.is_anonymous
            && let Some(store) = &self.environment.services.store
        {
            flyball_flow::clear_run(store, &state.view.name, &job.id)?;
        }
        launcher.stored.remove(job)
    }
}

/// Has a job's flow read no more, unless it is over already.
fn request_stop(job: &Job, status: Status) {
    let mut state = job.state.lock();
    if let Some(flow) = &state.flow
        && !flow.running.job.wait(Duration::ZERO)
    {
        flow.running.stop();
        state.status_after_stop = Some(status);
    }
}

/// The status and the error of the job that is this instance.
fn job_status(instance: InstanceStatus) -> (Status, Option<String>) {
    use flyball_store::Status as Stored;
    match instance.status {
        Stored::Running | Stored::Waiting => (Status::Running, None),
        Stored::Completed => (Status::Finished, None),
        Stored::Faulted => (Status::Failed, instance.error.map(|problem| problem.to_string())),
        Stored::Cancelled => (Status::Cancelled, None),
    }
}
