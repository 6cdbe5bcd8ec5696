//! Jobs in the store. Their format is that of [`v1`], whatever becomes of the working types and the API's.

mod convert;
mod v1;

use flyball_store::{Error, ErrorKind, JobStore, StoredReplica};
use serde::Serialize;

use super::Job;
use super::job::JobRecord;
use super::prepare::JobRequest;
use super::replica::Replica;
use crate::view::Status;

/// A [`JobStore`] that takes and gives working types. Its methods return once a change is on the disk.
pub(super) struct StoredJobs(JobStore);

impl StoredJobs {
    pub fn new(store: JobStore) -> Self {
        Self(store)
    }

    /// Those of this server's own jobs.
    pub fn records(&self) -> Result<Vec<JobRecord>, Error> {
        self.0.summaries()?.iter().map(|json| parse_record(json)).collect()
    }

    /// That of one of this server's own jobs.
    pub fn request(&self, id: &str) -> Result<JobRequest, Error> {
        parse_request(&self.0.submission(id)?)
    }

    pub fn request_of(&self, job: &Job) -> Result<JobRequest, Error> {
        match &job.replica {
            Some(replica) => Ok(replica.request()),
            None => self.request(&job.id),
        }
    }

    /// Stores a job, in place of any with its id. `replica` is the one that this server has for that id, if any.
    pub fn put(
        &self,
        record: &JobRecord,
        request: &JobRequest,
        replica: Option<&Replica>,
    ) -> Result<(), Error> {
        let summary = record_json(record);
        let submission = request_json(request);
        match replica {
            None => self.0.put(&record.view.id, summary, submission),
            Some(replica) if !replica.is_first() => {
                replica.store.update(summary, replica.revision(), replica.revision())
            }
            Some(replica) if record.replicas.is_none() => {
                replica.store.move_to_server(self.0.seat(), summary, submission)
            }
            Some(replica) => replica
                .store
                .put(StoredReplica { revision: replica.revision(), summary, submission }, self.0.seat()),
        }
    }

    pub fn update(&self, record: &JobRecord, replica: Option<&Replica>) -> Result<(), Error> {
        let Some(replica) = replica else { return self.0.update(&record.view.id, record_json(record)) };
        let revision = replica.revision();
        let ends_all =
            replica.is_first() && matches!(record.view.status, Status::Finished | Status::Cancelled);
        let new_revision = if ends_all { replica.revise() } else { revision };
        replica.store.update(record_json(record), revision, new_revision)?;
        if ends_all { copy_to_others(record, replica) } else { Ok(()) }
    }

    pub fn remove(&self, job: &Job) -> Result<(), Error> {
        match &job.replica {
            Some(replica) => replica.store.remove_all(),
            None => self.0.remove(&job.id),
        }
    }
}

/// Has the other replicas follow the first, which has this `record`. They have a life of their own after that.
pub(super) fn copy_to_others(record: &JobRecord, first: &Replica) -> Result<(), Error> {
    let mut summary = v1::Summary::from(record);
    if matches!(record.view.status, Status::Restarting | Status::Failed) {
        summary.job.status = v1::Status::Running;
        summary.job.ended = None;
    }
    summary.job = v1::Job {
        error: None,
        restarts: 0,
        last_error: None,
        next_restart: None,
        cause: None,
        ..summary.job
    };
    summary.failures = None;
    first.store.copy_to_others(record.replicas.unwrap_or(1), to_json(summary))
}

pub(super) fn parse_record(json: &str) -> Result<JobRecord, Error> {
    match serde_json::from_str::<v1::Summary>(json) {
        Ok(summary) => Ok(summary.into()),
        Err(error) => Err(Error::new(ErrorKind::Damaged, format_args!("a stored job is damaged: {error}"))),
    }
}

pub(super) fn parse_request(json: &str) -> Result<JobRequest, Error> {
    match serde_json::from_str::<v1::Request>(json) {
        Ok(request) => Ok(request.into()),
        Err(error) => Err(Error::new(ErrorKind::Damaged, format_args!("the stored job is damaged: {error}"))),
    }
}

pub(super) fn request_json(request: &JobRequest) -> String {
    to_json(v1::Request::from(request))
}

fn record_json(record: &JobRecord) -> String {
    to_json(v1::Summary::from(record))
}

pub(super) fn to_json(stored: impl Serialize) -> String {
    serde_json::to_string(&stored).expect("stored types are JSON")
}
