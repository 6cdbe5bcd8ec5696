//! How jobs end, and when they are forgotten.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use flyball_engine::JobError;
use flyball_steps::web::Refusal;
use flyball_steps::{InstanceError, Level};
use flyball_store::Status as Phase;

use super::{Host, Job, Jobs, unavailable};
use crate::view::{Kind, Status};

/// How long the messages in progress may take when a job is cancelled, and when the server stops.
const CANCEL_GRACE: Duration = Duration::from_secs(5);
const CLOSE_GRACE: Duration = Duration::from_secs(10);
const MAX_ENDED: usize = 1000;

impl Jobs {
    /// Stops all jobs, so that they go on at the next start. `is_urgent` cuts short the wait for the messages in progress.
    pub fn close(&self, is_urgent: impl Fn() -> bool) {
        self.is_closing.store(true, Relaxed);
        let Some(host) = &self.host else { return };
        host.freed.wait_while(&mut host.busy.lock(), |busy| !busy.is_empty());
        let (jobs, began) = (self.list(), Instant::now());
        jobs.iter().for_each(|job| Self::tell_to_stop(job, Status::Running));
        let is_late = || began.elapsed() > CLOSE_GRACE || is_urgent();
        for running in jobs.iter().filter_map(|job| job.running()) {
            while !running.job.wait(flyball_steps::TICK) && !is_late() {}
        }
        std::thread::scope(|scope| {
            // Each may wait a moment for a source that is blocked in a read.
            for some in jobs.chunks(jobs.len().div_ceil(64).max(1)) {
                scope.spawn(|| some.iter().for_each(|job| self.conclude(job)));
            }
        });
        if let Err(error) = self.services.workflows.drain(is_late) {
            self.log.write(Level::Warn, "workflows", &error.to_string());
        }
    }

    /// Returns once the job has ended.
    pub(crate) fn cancel(&self, id: &str) -> Result<Arc<Job>, Refusal> {
        self.follow_instances();
        let _turn = self.host()?.turn(id);
        let job = self.find(id)?;
        let view = job.view();
        match (view.kind, view.status) {
            (_, Status::Cancelled) => {}
            (Kind::Workflow, Status::Running | Status::Failed) => {
                match self.services.workflows.terminate(id, Some(&view.name)) {
                    Ok(()) | Err(InstanceError::Missing(_)) => self.settle(&job, Status::Cancelled, None),
                    Err(InstanceError::Refused(reason)) => return Err(Refusal(StatusCode::CONFLICT, reason)),
                    Err(InstanceError::Failed(error)) => return Err(unavailable(error)),
                }
            }
            (_, Status::Running) => self.stop(&job, Status::Cancelled, CANCEL_GRACE),
            (_, status) => {
                return Err(Refusal::new(
                    StatusCode::CONFLICT,
                    format_args!("`{id}` has already {}", status.name()),
                ));
            }
        }
        Ok(job)
    }

    /// Returns once the job has stopped. It then has the status `fate`, unless it has ended by itself.
    pub(super) fn stop(&self, job: &Job, fate: Status, grace: Duration) {
        Self::tell_to_stop(job, fate);
        job.running().map(|running| running.job.wait(grace));
        self.conclude(job);
        if job.view().kind == Kind::Schedule {
            let failure = self.services.workflows.unschedule(&job.id).err().map(|error| error.to_string());
            self.settle(job, fate, failure);
        }
    }

    fn tell_to_stop(job: &Job, fate: Status) {
        let mut state = job.state.lock();
        if let Some(running) = state
            .live
            .as_ref()
            .map(|live| live.running.clone())
            .filter(|running| !running.job.wait(Duration::ZERO))
        {
            state.fate = Some(fate);
            running.stop();
        }
    }

    /// Finishes the job's flow, unless that has been done. One that is not over is abandoned.
    pub(super) fn conclude(&self, job: &Job) {
        let _ending = job.ending.lock();
        let Some(running) = job.running() else { return };
        let outcome = running.finish();
        let mut state = job.state.lock();
        let (live, fate) = (state.close(), state.fate);
        state.view.dead_letters = outcome.dead_letters;
        drop(state);
        live.and_then(|live| live.runtime).into_iter().for_each(|runtime| runtime.leave());
        self.generation.fetch_add(1, Relaxed);
        let (status, error) = match (fate, &outcome.halt) {
            (Some(fate), Some(JobError::Cancelled)) => (fate, None),
            (Some(fate), None) if running.outline.is_open_ended() => (fate, None),
            (_, None) => (Status::Finished, None),
            (_, Some(_)) => (Status::Failed, outcome.failure(&running.outline)),
        };
        self.settle(job, status, error);
    }

    /// Stores a job's status before anyone sees it.
    pub(super) fn settle(&self, job: &Job, status: Status, error: Option<String>) {
        let mut state = job.state.lock();
        if state.view.status == status {
            return;
        }
        state.view.set_status(status, error.map(|error| job.secrets.hide(&error)));
        let stored =
            self.host.iter().try_for_each(|host| host.roster.update(&job.id, job.summary_of(&state)));
        match &state.view.error {
            Some(error) => self.log.write(Level::Error, &job.id, error),
            None => self.log.write(Level::Info, &job.id, status.name()),
        }
        stored.err().into_iter().for_each(|error| self.log.write(Level::Error, &job.id, &error.to_string()));
    }

    /// Gives each job that is an instance the status of that. A faulted one may have been resumed.
    pub(super) fn follow_instances(&self) {
        let Some(host) = &self.host else { return };
        let (mut known, news) = (host.news.lock(), self.services.workflows.news().ok());
        if std::mem::replace(&mut *known, news) == news {
            return;
        }
        let open = self.list().into_iter().filter_map(|job| {
            let view = &job.state.lock().view;
            let is_open =
                view.kind == Kind::Workflow && matches!(view.status, Status::Running | Status::Failed);
            is_open.then(|| (job.clone(), (view.name.clone(), view.id.clone())))
        });
        let (jobs, instances): (Vec<_>, Vec<_>) = open.unzip();
        let standings = if jobs.is_empty() {
            Vec::new()
        } else {
            self.services.workflows.standings(instances).unwrap_or_default()
        };
        for (job, (phase, problem)) in
            jobs.iter().zip(standings).filter_map(|(job, standing)| Some((job, standing?)))
        {
            let status = match phase {
                Phase::Running | Phase::Waiting => Status::Running,
                Phase::Completed => Status::Finished,
                Phase::Faulted => Status::Failed,
                Phase::Cancelled => Status::Cancelled,
            };
            if self.find(&job.id).is_ok_and(|current| Arc::ptr_eq(&current, job)) {
                self.settle(
                    job,
                    status,
                    problem.filter(|_| status == Status::Failed).map(|problem| problem.to_string()),
                );
            }
        }
    }

    pub(super) fn forget_oldest(&self, host: &Host) {
        let mut ended = Vec::from_iter(
            self.list()
                .into_iter()
                .filter_map(|job| Some((job.state.lock().view.ended.clone()?, job.clone()))),
        );
        let Some(excess) = ended.len().checked_sub(MAX_ENDED).filter(|&excess| excess > 0) else { return };
        ended.select_nth_unstable_by(excess, |left, right| left.0.cmp(&right.0));
        for (_, job) in &ended[..excess] {
            let Some(_turn) = host.try_turn(&job.id) else { continue };
            let mut all = self.all.lock();
            if all.get(&job.id).is_some_and(|current| Arc::ptr_eq(current, job)) {
                all.remove(&job.id);
                drop(all);
                self.forget(host, job)
                    .err()
                    .into_iter()
                    .for_each(|error| self.log.write(Level::Warn, &job.id, &error.to_string()));
            }
        }
    }

    fn forget(&self, host: &Host, job: &Job) -> Result<(), flyball_store::Error> {
        let state = job.state.lock();
        let store = self.services.store.as_ref().filter(|_| state.is_anonymous);
        store.map_or(Ok(()), |store| store.checkpoint(&state.view.name, &job.id).clear())?;
        host.roster.remove(&job.id)
    }
}
