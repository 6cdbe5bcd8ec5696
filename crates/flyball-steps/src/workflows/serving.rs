//! On a server, instances do not belong to the job that has started them. It runs all of each workflow that it knows.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flyball_json::Value;
use flyball_store::{Error, Share, Status};
use flyball_workflow::Problem;
use parking_lot::Mutex;

use super::starter::Starter;
use super::tenancy::Holding;
use super::turn::result_of;
use super::{Start, WorkflowFile, Workflows};
use crate::Level;

#[derive(Default)]
pub(super) struct Serving {
    adopted: Mutex<HashSet<String>>,
    /// The workflows whose endings a flow reads.
    pub reserved: Mutex<HashSet<String>>,
    is_draining: Arc<AtomicBool>,
}

/// An instance's status, and its error if it has faulted.
pub type Standing = (Status, Option<Problem>);

impl Workflows {
    /// Goes on with all instances in the state, except those that another process runs.
    pub fn adopt_all(&self) -> Result<(), Error> {
        for name in self.ask(|round| round.entries.active_workflows())? {
            if let Err(error) = self.adopt(&name) {
                self.0.log.write(Level::Warn, &name, &error.to_string());
            }
        }
        Ok(())
    }

    /// Takes on all instances of the workflow with this name. It fails if another process runs some.
    pub fn adopt(&self, name: &str) -> Result<(), Error> {
        let Some(serving) = &self.0.serving else { return Ok(()) };
        let mut adopted = serving.adopted.lock();
        if !adopted.contains(name) {
            let (lease, share, holding) =
                (self.lease(name, None)?, Share::Workflow(name.into()), serving.holding());
            self.ask(move |round| round.entries.recover(&share).map(|()| holding.take(round, share, lease)))?;
            adopted.insert(name.into());
        }
        Ok(())
    }

    /// Starts the instance `job` unless it is there, or follows the workflow's schedule. With `goes_on`, that catches up
    /// with what has happened since a job with this id last ran.
    pub fn submit(
        &self,
        job: &str,
        file: Arc<WorkflowFile>,
        input: Value,
        goes_on: bool,
    ) -> Result<(), Error> {
        self.adopt(&file.name)?;
        let id = job.to_string();
        self.ask(move |round| match file.is_scheduled() {
            true => Starter::begin(round, id, file, input, goes_on),
            false => round.start(&file, None, vec![Start { id, input, events: Vec::new() }]),
        })
    }

    /// Starts no more instances for the schedule of `job`.
    pub fn unschedule(&self, job: &str) -> Result<(), Error> {
        let job = job.to_string();
        self.ask(move |round| Ok(round.host.starters.remove(&job).is_some())).map(drop)
    }

    /// How each instance stands, given its workflow and its id.
    pub fn standings(&self, instances: Vec<(String, String)>) -> Result<Vec<Option<Standing>>, Error> {
        self.ask(move |round| {
            let standing = |record| (result_of(&record).and_then(Result::err), record.status);
            let found = instances.iter().map(|(workflow, id)| round.find(workflow, id));
            found.map(|record| Ok(record?.map(standing).map(|(problem, status)| (status, problem)))).collect()
        })
    }

    /// A count that goes up whenever anything has changed, or why workflows have stopped.
    pub fn news(&self) -> Result<u64, Error> {
        let news = &self.link()?.news;
        news.failure().map_or_else(|| Ok(news.after(None, Default::default())), Err)
    }

    /// Starts nothing more, and waits until the calls in flight have answered or `has_waited_enough`.
    pub fn drain(&self, has_waited_enough: impl Fn() -> bool) -> Result<(), Error> {
        self.ask(|round| {
            round.host.starters.clear();
            Ok(())
        })?;
        self.0.serving.as_ref().map_or(Ok(()), |serving| serving.holding().drain(self, has_waited_enough))
    }
}

impl Serving {
    fn holding(&self) -> Holding {
        Holding::of(self.is_draining.clone())
    }
}
