//! Workflows on a server.
//!
//! There, instances do not belong to the job that has started them. The server runs all of each workflow that it knows.

use std::collections::HashSet;
use std::sync::Arc;

use flyball_json::Value;
use flyball_store::{Error, InstanceSet, Status};
use flyball_workflow::Problem;
use parking_lot::Mutex;

use super::Workflows;
use super::inspect::input_of;
use crate::file::WorkflowFile;
use crate::host::{Fault, Owner, StartRequest, result_of};

#[derive(Default)]
pub(crate) struct ServerState {
    owner: Owner,
    /// The workflows whose instances it runs.
    adopted: Mutex<HashSet<String>>,
    /// The workflows whose results a flow reads.
    pub reserved: Mutex<HashSet<String>>,
}

/// How an instance stands.
pub struct InstanceStatus {
    /// Whether it runs, waits or has ended.
    pub status: Status,
    /// Its error, if it has faulted or been cancelled.
    pub error: Option<Problem>,
}

/// An instance that has the id which a workflow is submitted with.
pub struct ExistingInstance {
    /// Whether it runs, waits or has ended.
    pub status: Status,
    /// Whether it was started from the same texts.
    pub has_same_definition: bool,
    /// One that is completed or cancelled no longer has it.
    pub input: Option<Value>,
}

impl Workflows {
    /// Has `listener` hear of each instance that faults in this process. It must be quick.
    pub fn report_faults_to(&self, listener: impl Fn(Fault) + Send + Sync + 'static) -> Result<(), Error> {
        let listener = Arc::new(listener);
        self.execute(move |round| {
            round.report_faults_to(listener.clone());
            Ok(())
        })
    }

    /// Goes on with all instances in the state, except those that another process runs.
    pub fn adopt_all(&self) -> Result<(), Error> {
        for name in self.execute(|round| round.transaction.active_workflows())? {
            if let Err(error) = self.adopt(&name) {
                self.log().named(&name).warn(error);
            }
        }
        Ok(())
    }

    /// On a server, takes on all instances of the workflow with this name. It fails if another process runs some.
    pub fn adopt(&self, name: &str) -> Result<(), Error> {
        let Some(server) = self.server() else { return Ok(()) };
        let mut adopted = server.adopted.lock();
        if adopted.contains(name) {
            return Ok(());
        }
        let lease = self.lease(name, None)?;
        let share = InstanceSet::Workflow(name.into());
        let owner = server.owner.clone();
        self.execute(move |round| {
            round.transaction.recover(&share)?;
            round.assign(&owner, share.clone(), lease.clone());
            Ok(())
        })?;
        adopted.insert(name.into());
        Ok(())
    }

    /// Starts the instance `job` unless it exists, or follows the workflow's schedule. With `catch_up`, a schedule
    /// includes what has happened since a job with this id last ran.
    pub fn submit(
        &self,
        job: &str,
        file: Arc<WorkflowFile>,
        input: Value,
        catch_up: bool,
    ) -> Result<(), Error> {
        self.adopt(file.name())?;
        let id = job.to_string();
        self.execute(move |round| {
            if file.is_scheduled() {
                round.schedule(id.clone(), file.clone(), input.clone(), catch_up)
            } else {
                round.start(&file, None, vec![StartRequest::new(id.clone(), input.clone())])
            }
        })
    }

    /// The instance that [`Self::submit`] would go on with, in place of starting one.
    pub fn existing(&self, job: &str, file: Arc<WorkflowFile>) -> Result<Option<ExistingInstance>, Error> {
        if file.is_scheduled() {
            return Ok(None);
        }
        let id = job.to_string();
        self.execute(move |round| {
            let Some(record) = round.find(file.name(), &id)? else { return Ok(None) };
            let library = round.library(&record.fixed)?;
            Ok(Some(ExistingInstance {
                status: record.status,
                has_same_definition: library.is_ok_and(|library| library.has_texts_of(&file.library)),
                input: input_of(round, &record)?,
            }))
        })
    }

    /// Starts no more instances for the schedule of `job`.
    pub fn unschedule(&self, job: &str) -> Result<(), Error> {
        let job = job.to_string();
        self.execute(move |round| {
            round.unschedule(&job);
            Ok(())
        })
    }

    /// The status of each instance that exists, given its workflow and its id.
    pub fn statuses(&self, instances: Vec<(String, String)>) -> Result<Vec<Option<InstanceStatus>>, Error> {
        self.execute(move |round| {
            let mut statuses = Vec::with_capacity(instances.len());
            for (workflow, id) in &instances {
                statuses.push(round.find(workflow, id)?.map(|record| InstanceStatus {
                    status: record.status,
                    error: result_of(&record).and_then(Result::err),
                }));
            }
            Ok(statuses)
        })
    }

    /// A count that goes up whenever anything has changed, or why workflows have stopped.
    pub fn change_count(&self) -> Result<u64, Error> {
        let host = self.host()?;
        match host.failure() {
            Some(error) => Err(error),
            None => Ok(host.changes.get()),
        }
    }

    /// Starts nothing more, and waits until the calls in flight have answered or `should_give_up`.
    pub fn drain(&self, should_give_up: impl Fn() -> bool) -> Result<(), Error> {
        self.execute(|round| {
            round.unschedule_all();
            Ok(())
        })?;
        match self.server() {
            Some(server) => server.owner.drain(self.host()?, should_give_up),
            None => Ok(()),
        }
    }
}
