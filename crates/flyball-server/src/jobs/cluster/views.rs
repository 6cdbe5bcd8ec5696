//! Shows the jobs of all servers. Those of others are as they were last stored, which is up to two seconds ago.

use std::collections::BTreeMap;
use std::sync::Arc;

use flyball_store::{JobRow, ServerRow};
use serde::{Deserialize, Serialize};

use crate::jobs::stored::parse_record;
use crate::jobs::{Job, Jobs, JobsError, Launcher};
use crate::view::{JobView, ReplicaView, Status, StepView};

/// What changes about a job without being stored in its summary. Servers of other releases read its JSON.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Figures {
    steps: Vec<StepView>,
    dead_letters: u64,
    bottleneck: Option<String>,
    advice: Option<String>,
    stalled: Option<String>,
    cause: Option<String>,
}

impl Figures {
    pub fn of(view: JobView) -> Self {
        let JobView { steps, dead_letters, bottleneck, advice, stalled, cause, .. } = view;
        Self { steps, dead_letters, bottleneck, advice, stalled, cause }
    }

    fn add_to(self, view: JobView) -> JobView {
        let Self { steps, dead_letters, bottleneck, advice, stalled, cause } = self;
        if view.status != Status::Running {
            return JobView { dead_letters, ..view };
        }
        JobView { steps, dead_letters, bottleneck, advice, stalled, cause, ..view }
    }
}

impl Jobs {
    /// The jobs of all servers, latest first.
    pub(crate) fn all_views(&self) -> Result<Vec<JobView>, JobsError> {
        let Some(launcher) = self.in_cluster() else { return Ok(self.views()) };
        self.refresh_instance_jobs();
        let (servers, rows) = launcher.servers.jobs(None)?;
        let mut views = self.combine(launcher, &servers, &rows)?;
        views.sort_by(|left, right| right.submitted.cmp(&left.submitted));
        Ok(views)
    }

    /// The job `id`, wherever it is. Of several with that id, it is the one that a request would be routed to.
    pub(crate) fn view_of(&self, id: &str) -> Result<JobView, JobsError> {
        let Some(launcher) = self.in_cluster() else { return Ok(self.show(&*self.find_refreshed(id)?)) };
        self.refresh_instance_jobs();
        let (servers, mut rows) = launcher.servers.jobs(Some(id))?;
        if rows.iter().any(|row| row.seat == launcher.servers.seat) {
            rows.retain(|row| row.seat == launcher.servers.seat);
        }
        let views = self.combine(launcher, &servers, &rows)?.into_iter().rev();
        let view = views.max_by_key(|view| (!view.replicas.is_empty(), view.status.is_active()));
        view.ok_or_else(|| JobsError::NotFound(id.into()))
    }

    /// This server's job `id`, or else one that has only the graph of another server's.
    pub(crate) fn find_anywhere(&self, id: &str) -> Result<Arc<Job>, JobsError> {
        let found = self.find(id);
        let (Err(_), Some(launcher)) = (&found, self.in_cluster()) else { return found };
        let (_, rows) = launcher.servers.jobs(Some(id))?;
        let Some(row) = rows.first() else { return found };
        Ok(Arc::new(self.stored_job(parse_record(&row.summary)?, None, None)))
    }

    /// This server's job `id`, for what only the server that runs a job can give.
    pub(crate) fn find_or_refer(&self, id: &str) -> Result<Arc<Job>, JobsError> {
        self.find(id).or_else(|not_found| {
            Err(self
                .view_of(id)?
                .server
                .map_or(not_found, |server| JobsError::Elsewhere { id: id.into(), server }))
        })
    }

    fn combine(
        &self,
        launcher: &Launcher,
        servers: &[ServerRow],
        rows: &[JobRow],
    ) -> Result<Vec<JobView>, JobsError> {
        let mut views = Vec::new();
        let mut replicas = BTreeMap::<&str, Vec<JobView>>::new();
        for row in rows {
            let view = self.view_of_row(launcher, servers, row)?;
            if row.seat < 0 { replicas.entry(&row.id).or_default().push(view) } else { views.push(view) }
        }
        views.extend(replicas.into_values().map(merge));
        Ok(views)
    }

    fn view_of_row(
        &self,
        launcher: &Launcher,
        servers: &[ServerRow],
        row: &JobRow,
    ) -> Result<JobView, JobsError> {
        let is_replica = row.seat < 0;
        let server = servers.iter().find(|server| match is_replica {
            true => server.process == row.holder && server.is_alive,
            false => server.seat == row.seat,
        });
        let is_own = server.is_some_and(|server| server.process == launcher.servers.process);
        let mut view = match self.find(&row.id).ok().filter(|_| is_own) {
            Some(job) => self.show(&job),
            None => {
                let record = parse_record(&row.summary)?;
                let view = record.view.with_graph(&record.graph);
                match row.figures.as_ref().and_then(|json| serde_json::from_str::<Figures>(json).ok()) {
                    Some(figures) => figures.add_to(view),
                    None => view,
                }
            }
        };
        view.server = server.map(|server| server.name.clone());
        if !server.is_some_and(|server| server.is_alive) && view.status.is_active() {
            view.stalled =
                Some(if is_replica { "its first replica waits for a server" } else { SERVER_DOWN }.into());
            view.steps.clear();
        }
        Ok(view)
    }
}

pub(super) const SERVER_DOWN: &str = "its server is down; it goes on when a server starts in its place";

/// One view for the `replicas` of a job, which are in order. It has the status of one that is in trouble, if any is.
fn merge(replicas: Vec<JobView>) -> JobView {
    let mut job = replicas[0].clone();
    let has_ended = matches!(job.status, Status::Finished | Status::Cancelled);
    for replica in replicas.iter().skip(1).filter(|replica| !has_ended && replica.server.is_some()) {
        if job.status == Status::Running && matches!(replica.status, Status::Restarting | Status::Failed) {
            job.status = replica.status;
            job.error.clone_from(&replica.error);
        }
        job.restarts += replica.restarts;
        job.dead_letters = job.dead_letters.max(replica.dead_letters);
        job.last_error = job.last_error.or(replica.last_error.clone());
        job.cause = job.cause.or(replica.cause.clone());
        job.stalled = job.stalled.or(replica.stalled.clone());
        for (total, step) in
            job.steps.iter_mut().zip(&replica.steps).filter(|(total, step)| total.name == step.name)
        {
            add_counts(total, step);
        }
        if job.steps.is_empty() {
            job.steps.clone_from(&replica.steps);
        }
    }
    let replicas = (1..).zip(replicas);
    job.replicas = replicas
        .map(|(number, JobView { server, status, restarts, .. })| ReplicaView {
            number,
            server,
            status,
            restarts,
        })
        .collect();
    job
}

fn add_counts(total: &mut StepView, step: &StepView) {
    total.received += step.received;
    total.sent += step.sent;
    total.failed += step.failed;
    total.peak_concurrency += step.peak_concurrency;
    total.level += step.level;
    total.running += step.running;
    total.queued += step.queued;
    total.rate += step.rate;
    total.busy_seconds += step.busy_seconds;
}
