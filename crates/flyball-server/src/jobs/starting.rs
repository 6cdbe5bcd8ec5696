//! Submitting, replacing and replaying, and the jobs that come back after a restart.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::http::StatusCode;
use flyball_steps::web::Refusal;
use flyball_steps::{Changes, Level, Running, Secrets};
use flyball_store::Error;

use super::job::{Live, Summary};
use super::order::{Prepared, Stored, Work};
use super::{Host, Job, Jobs, KEPT_CHANGES, Order, unavailable};
use crate::view::{Kind, Status};

const MAX_RUNNING: usize = 10_000;
/// How long a job that is replaced may take to finish the messages in progress. Those that it does not, come again.
const HANDOVER: Duration = Duration::from_secs(30);

/// Why a job is started.
#[derive(Clone, Copy)]
struct Occasion {
    /// Whether a job with its id was running until now, or until the server stopped.
    goes_on: bool,
    is_anonymous: bool,
}

fn conflict(reason: impl ToString) -> Refusal {
    Refusal::new(StatusCode::CONFLICT, reason)
}

impl Jobs {
    /// Brings back the stored jobs and instances, and goes on with those that were running.
    pub fn recall(&self) -> Result<(), Error> {
        let Some(host) = &self.host else { return Ok(()) };
        self.services.workflows.adopt_all()?;
        let read = |json: &String| {
            serde_json::from_str(json).map_err(|error| format!("a stored job is damaged: {error}"))
        };
        let mut summaries = host.roster.summaries()?.iter().map(read).collect::<Result<Vec<Summary>, _>>()?;
        summaries.sort_by(|left, right| left.view.submitted.cmp(&right.view.submitted));
        for summary in summaries {
            let stored = Self::stored(host, &summary.view.id);
            let secrets =
                stored.as_ref().map_or_else(|_| Secrets::default(), |stored| stored.order.secrets());
            let job = self.insert(Job::new(summary, secrets, Changes::new(0, self.log.clone())));
            self.go_on(host, &job);
        }
        Ok(())
    }

    /// Starts a job, in place of any with its id. If that is refused, the old one goes on.
    pub(crate) fn submit(&self, order: Order) -> Result<Arc<Job>, Refusal> {
        let id = order.choose_id().map_err(|reason| Refusal(StatusCode::BAD_REQUEST, reason))?;
        self.replace(&id, &Stored { order, replays: None })
    }

    /// Starts a job that sends the dead letters of the job `id` through its flow again.
    pub(crate) fn replay(&self, id: &str) -> Result<Arc<Job>, Refusal> {
        let (host, view) = (self.host()?, self.find(id)?.view());
        let letters =
            view.dead_letter.ok_or_else(|| conflict(format_args!("`{id}` has no `dead_letter` file")))?;
        let Stored { order, replays } = Self::stored(host, id).map_err(unavailable)?;
        let (original, letters) = replays.unwrap_or((id.into(), letters));
        let id = format!("{original}.replay");
        self.replace(
            &id,
            &Stored { order: Order { id: Some(id.clone()), ..order }, replays: Some((original, letters)) },
        )
    }

    fn replace(&self, id: &str, stored: &Stored) -> Result<Arc<Job>, Refusal> {
        let host = self.host()?;
        let _turn = host.turn(id);
        let prepared = self
            .prepare(host, id, stored, true)
            .map_err(|reason| Refusal(StatusCode::BAD_REQUEST, reason))?;
        let old = self.find(id).ok().filter(|old| old.status() == Status::Running);
        if self.is_closing.load(Relaxed) {
            return Err(unavailable("the server is stopping"));
        }
        if old.is_none()
            && self.list().iter().filter(|job| job.status() == Status::Running).count() >= MAX_RUNNING
        {
            return Err(Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                format_args!("{MAX_RUNNING} jobs are running; cancel some"),
            ));
        }
        old.iter().for_each(|old| self.stop(old, Status::Running, HANDOVER));
        let occasion = Occasion { goes_on: old.is_some(), is_anonymous: stored.order.id.is_none() };
        let job = self
            .launch(host, stored, prepared, occasion)
            .inspect_err(|_| old.iter().for_each(|old| self.go_on(host, old)))?;
        self.log.write(Level::Info, id, if old.is_some() { "replaced" } else { "submitted" });
        self.forget_oldest(host);
        Ok(job)
    }

    /// Starts a job again that is meant to be running.
    fn go_on(&self, host: &Host, job: &Job) {
        let (view, is_anonymous) = (job.view(), job.state.lock().is_anonymous);
        if view.status != Status::Running {
            return;
        }
        let started = Self::stored(host, &job.id).and_then(|stored| {
            let mut prepared = self.prepare(host, &job.id, &stored, false)?;
            prepared.view.submitted = view.submitted;
            self.launch(host, &stored, prepared, Occasion { goes_on: true, is_anonymous })
                .map_err(|Refusal(_, reason)| reason)
        });
        if let Err(reason) = started {
            self.settle(job, Status::Failed, Some(reason));
        }
    }

    fn stored(host: &Host, id: &str) -> Result<Stored, String> {
        let json = host.roster.submission(id).map_err(|error| error.to_string())?;
        serde_json::from_str(&json).map_err(|error| format!("the stored job is damaged: {error}"))
    }

    fn prepare(&self, host: &Host, id: &str, stored: &Stored, is_new: bool) -> Result<Prepared, String> {
        let prepared = stored.prepare(id, is_new, &self.services, host.config, self.log.clone())?;
        if let Work::Flow { flow, .. } = &prepared.work {
            host.pools.check(id, &flow.pools)?;
        }
        Ok(prepared)
    }

    /// A job is stored before it has any effect, so a crash cannot leave one that nobody knows of.
    fn launch(
        &self,
        host: &Host,
        stored: &Stored,
        Prepared { view, work, log }: Prepared,
        occasion: Occasion,
    ) -> Result<Arc<Job>, Refusal> {
        let (sketch, done) = match &work {
            Work::Flow { flow, .. } => (flow.sketch.clone(), flow.claim().map_err(conflict)?),
            Work::Workflow { file, .. } => {
                (Vec::new(), self.services.workflows.adopt(file.name()).map(|()| None).map_err(conflict)?)
            }
        };
        let (kind, summary) = (view.kind, Summary { view, sketch, is_anonymous: occasion.is_anonymous });
        let job = Job::new(summary, stored.order.secrets(), Changes::new(KEPT_CHANGES, log.clone()));
        if let Some(dead_letters) = done {
            let view = &mut job.state.lock().view;
            view.dead_letters = dead_letters;
            view.set_status(Status::Finished, None);
        }
        host.roster
            .put(&job.id, job.summary(), serde_json::to_string(stored).expect("an order is JSON"))
            .map_err(unavailable)?;
        match work {
            Work::Flow { .. } if done.is_some() => {}
            Work::Flow { flow, threading, asked } => {
                let runtime = host.pools.join(&job.id, &flow.pools, &threading, asked, job.changes.clone());
                let running = Running::start(&job.id, *flow, &threading, runtime.clone(), log);
                job.state.lock().live = Some(Live::new(running, Some(runtime)));
            }
            Work::Workflow { file, input } => {
                self.services.workflows.submit(&job.id, file, input, occasion.goes_on).map_err(unavailable)?
            }
        }
        let job = self.insert(job);
        host.news.lock().take_if(|_| kind == Kind::Workflow);
        Ok(job)
    }
}
