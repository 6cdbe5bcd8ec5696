//! Jobs in the store. Their format is that of [`v1`], whatever becomes of the working types and the API's.

mod convert;
mod v1;

use flyball_store::{Error, ErrorKind, JobStore};
use serde::Serialize;

use super::job::JobRecord;
use super::prepare::JobRequest;

/// A [`JobStore`] that takes and gives working types. Its methods return once a change is on the disk.
pub(super) struct StoredJobs(JobStore);

impl StoredJobs {
    pub fn new(store: JobStore) -> Self {
        Self(store)
    }

    pub fn records(&self) -> Result<Vec<JobRecord>, Error> {
        let parse = |json: &String| match serde_json::from_str::<v1::Summary>(json) {
            Ok(summary) => Ok(summary.into()),
            Err(error) => {
                Err(Error::new(ErrorKind::Damaged, format_args!("a stored job is damaged: {error}")))
            }
        };
        self.0.summaries()?.iter().map(parse).collect()
    }

    pub fn request(&self, id: &str) -> Result<JobRequest, Error> {
        match serde_json::from_str::<v1::Request>(&self.0.submission(id)?) {
            Ok(request) => Ok(request.into()),
            Err(error) => {
                Err(Error::new(ErrorKind::Damaged, format_args!("the stored job is damaged: {error}")))
            }
        }
    }

    /// Stores a job, in place of any with its id.
    pub fn put(&self, record: &JobRecord, request: &JobRequest) -> Result<(), Error> {
        self.0.put(&record.view.id, to_json(v1::Summary::from(record)), to_json(v1::Request::from(request)))
    }

    pub fn update(&self, record: &JobRecord) -> Result<(), Error> {
        self.0.update(&record.view.id, to_json(v1::Summary::from(record)))
    }

    pub fn remove(&self, id: &str) -> Result<(), Error> {
        self.0.remove(id)
    }
}

fn to_json(stored: impl Serialize) -> String {
    serde_json::to_string(&stored).expect("stored types are JSON")
}
