//! The thread that restarts jobs, and notices when they recover, stall or lose messages.
//!
//! It goes by the supervisor's samples, so a job without work costs it next to nothing.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flyball_component::StepOutage;
use flyball_workflow_host::Fault;

use super::job::JobState;
use super::stalls::is_working;
use super::{Job, Jobs};
use crate::alerts::{Alert, AlertKind};
use crate::view::{JobView, Kind, Status};

const INTERVAL: Duration = Duration::from_millis(250);

pub(super) fn run(jobs: &Weak<Jobs>) {
    while let Some(jobs) = jobs.upgrade().filter(|jobs| !jobs.is_closing.load(Relaxed)) {
        let now = Instant::now();
        for job in jobs.list() {
            // One that is locked is storing its status, which can take as long as an outage.
            let Some(mut state) = job.state.try_lock() else { continue };
            match state.view.status {
                Status::Running => {
                    let was_failing = state.failures.is_failing();
                    jobs.observe(&job, &mut state, now);
                    // Or it would recover once more after each start of the server.
                    if was_failing && !state.failures.is_failing() {
                        let job = job.clone();
                        jobs.work_on(&job.id.clone(), move |jobs| jobs.store_recovery(&job));
                    }
                }
                Status::Restarting if state.restart_due.is_none_or(|due| due <= now) => {
                    let job = job.clone();
                    jobs.work_on(&job.id.clone(), move |jobs| jobs.restart_failed(&job));
                }
                _ => {}
            }
        }
        drop(jobs);
        std::thread::sleep(INTERVAL);
    }
}

impl Jobs {
    fn store_recovery(&self, job: &Arc<Job>) {
        if self.is_current(job) {
            self.store_status(job, &job.state.lock());
        }
    }

    fn restart_failed(&self, job: &Arc<Job>) {
        let Some(launcher) = &self.launcher else { return };
        let is_current = self.is_current(job);
        let mut state = job.state.lock();
        let is_due = state.view.status == Status::Restarting
            && state.restart_due.is_none_or(|due| due <= Instant::now());
        if !is_current || !is_due || job.is_lost() {
            return;
        }
        state.view.restarts += 1;
        drop(state);
        self.start_again(launcher, job);
    }

    fn observe(&self, job: &Job, state: &mut JobState, now: Instant) {
        let Some(flow) = &mut state.flow else {
            // A schedule that has started has nothing more to prove.
            if state.view.kind == Kind::Schedule && state.failures.note_finished() {
                self.alert(AlertKind::Recovered, job, &state.view, "it runs again".into(), 1);
            }
            return;
        };
        let outage = flow.running.info.outage();
        let stuck_step = flow.stalls.observe(&flow.sampled, flow.stall_time, now);
        let is_well = outage.is_none() && stuck_step.is_none() && is_working(&flow.sampled);
        let is_stall = |outage: &StepOutage| {
            stuck_step.is_some() || now.saturating_duration_since(outage.since) >= flow.stall_time
        };
        let stall =
            outage.filter(is_stall).map(|outage| job.secrets.hide(&outage.description)).or(stuck_step);
        let letters = flow.running.summary.dead_letters(&flow.sampled.steps);
        // A flow with an end has recovered only when it gets there.
        let is_healthy = flow.running.summary.is_open_ended() && is_well;
        let has_recovered =
            is_healthy && state.failures.note_healthy(now.saturating_duration_since(flow.running.started));
        self.alert_on_failed_messages(job, state, letters);

        let log = self.log.named(&job.id);
        let was_stalled = std::mem::replace(&mut state.view.stalled, stall.clone()).is_some();
        match stall {
            Some(stall) if !was_stalled => {
                log.warn(&stall);
                self.alert(AlertKind::Stalled, job, &state.view, stall, 1);
            }
            None if was_stalled || has_recovered => {
                state.view.cause = None;
                log.info("recovered");
                self.alert(AlertKind::Recovered, job, &state.view, "it runs again".into(), 1);
            }
            _ => {}
        }
    }

    /// `letters` is how many its flow has written since it started.
    pub(super) fn alert_on_failed_messages(&self, job: &Job, state: &mut JobState, letters: u64) {
        let JobState { flow: Some(flow), view, .. } = state else { return };
        let new_letters = letters.saturating_sub(flow.reported_letters);
        flow.reported_letters += new_letters;
        // A replay writes again the letters that it cannot mend.
        if new_letters > 0 && view.kind != Kind::Replay {
            let text = format!(
                "messages have failed, and are in {}",
                view.dead_letter.as_deref().unwrap_or_default()
            );
            self.alert(AlertKind::DeadLetters, job, view, text, new_letters);
        }
        let requests = flow.running.info.take_failed_requests();
        if requests.count > 0 {
            self.alert(
                AlertKind::FailedRequests,
                job,
                view,
                job.secrets.hide(&requests.last_error),
                requests.count,
            );
        }
    }

    pub(super) fn alert(&self, kind: AlertKind, job: &Job, view: &JobView, text: String, count: u64) {
        // Jobs that are submitted over and over without an id are one to the reader.
        let group = if job.is_anonymous { &view.name } else { &view.id };
        self.alerts.raise(Alert { count, ..Alert::of_job(kind, view, group, text) });
    }

    pub(super) fn alert_on_faults(self: &Arc<Self>) -> Result<(), flyball_store::Error> {
        if !self.alerts.has_targets() {
            return Ok(());
        }
        let jobs = Arc::downgrade(self);
        self.workflows.report_faults_to(move |Fault { id, workflow, error }| {
            let Some(jobs) = jobs.upgrade() else { return };
            let detail =
                ["detail", "title", "type"].into_iter().find_map(|key| error.field(key)).unwrap_or(&error);
            let text = jobs.all_secrets().hide(&detail.to_text());
            jobs.alerts.raise(Alert::of_instance(id, workflow, text));
        })
    }
}
