//! Taking the host's memory back to what is stored, after a round has been lost in an outage.
//!
//! Instances are read again. Their calls go on meanwhile, and the answers wait among the commands, so none is made twice.

use std::collections::BTreeSet;

use flyball_component::Spawned;
use flyball_store::Error;

use super::event_index::EventIndex;
use super::owner::Assignment;
use super::resting::RestingInstances;
use super::{Host, Round};

impl Host {
    /// Keeps `calls` in flight until the round has committed, since without that the instance still awaits them.
    pub(super) fn cancel_after_commit(
        &mut self,
        number: i64,
        calls: impl IntoIterator<Item = (u64, Spawned<()>)>,
    ) {
        self.loose_calls.entry(number).or_default().extend(calls);
    }

    /// Drops all that the lost round may have changed. `assignments` are those from before it.
    pub(super) fn roll_back(&mut self, assignments: Vec<Assignment>) {
        for (number, cached) in std::mem::take(&mut self.cached) {
            self.cancel_after_commit(number, cached.calls_in_flight);
        }
        self.is_rolled_back = true;
        self.assignments = assignments;
        self.resting = RestingInstances::default();
        self.libraries.clear();
        self.event_index = EventIndex::default();
        for scheduler in self.schedulers.values_mut() {
            scheduler.forget_progress();
        }
    }
}

impl Round<'_> {
    /// After a rollback, gives instances their calls back, unless another node has taken them over.
    pub(super) fn reattach_calls(&mut self) -> Result<(), Error> {
        if !std::mem::take(&mut self.host.is_rolled_back) {
            return Ok(());
        }
        // The store says which they are, since a failover may also have undone rounds that were committed.
        let mut numbers = BTreeSet::new();
        for assignment in &self.host.assignments {
            numbers.extend(self.transaction.with_own_calls(&assignment.share)?);
        }
        for number in numbers {
            let Some(record) = self.transaction.instance(number)? else { continue };
            match self.restore(&record)? {
                Ok((instance, library)) => {
                    let calls = self.host.loose_calls.remove(&number).unwrap_or_default();
                    self.cache(record, instance, library, None).calls_in_flight = calls;
                }
                Err(problem) => self.fault(record, &problem)?,
            }
        }
        Ok(())
    }
}
