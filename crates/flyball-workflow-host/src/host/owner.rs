//! Who instances are run for: a flow, one `flyball run` of a workflow, or a server.
//!
//! An instance gets turns and makes calls only while an owner has a share that includes it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use flyball_store::{Error, InstanceSet, Lease};

use super::{HostHandle, Round};

const DRAIN_POLL: Duration = Duration::from_millis(50);

/// Clones are the same owner.
#[derive(Clone, Default)]
pub(crate) struct Owner {
    is_draining: Arc<AtomicBool>,
}

/// A share of the instances that the host runs for an owner.
#[derive(Clone)]
pub(super) struct Assignment {
    pub share: InstanceSet,
    pub owner: Owner,
    _lease: Option<Arc<Lease>>,
}

impl Owner {
    /// Has its instances get no more turns and start no more calls. Waits until the calls in flight have answered, or
    /// `should_give_up`.
    pub fn drain(&self, host: &HostHandle, should_give_up: impl Fn() -> bool) -> Result<(), Error> {
        self.is_draining.store(true, Relaxed);
        let mut seen = None;
        while !should_give_up() {
            seen = Some(host.changes.wait(seen, DRAIN_POLL));
            let owner = self.clone();
            if !host.execute(move |round| Ok(round.has_calls_in_flight(&owner)))? {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn is_draining(&self) -> bool {
        self.is_draining.load(Relaxed)
    }

    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.is_draining, &other.is_draining)
    }
}

impl Round<'_> {
    /// Runs the instances of `share` for `owner`, and holds `lease` for as long.
    pub fn assign(&mut self, owner: &Owner, share: InstanceSet, lease: Option<Arc<Lease>>) {
        self.host.assignments.push(Assignment { share, owner: owner.clone(), _lease: lease });
    }

    /// Stops running the instances of `owner`, and cancels their calls.
    pub fn unassign(&mut self, owner: &Owner) {
        let shares = self.shares_of(owner);
        self.host.cached.retain(|_, cached| !shares.iter().any(|share| cached.is_in(share)));
        self.host.assignments.retain(|assignment| !assignment.owner.is(owner));
    }

    /// Whether nothing more will happen to the instances of `owner` without an event.
    pub fn is_at_rest(&self, owner: &Owner) -> Result<bool, Error> {
        if self.host.calls.unstarted_programs() > 0 || !self.detached.is_empty() {
            return Ok(false);
        }
        for share in self.shares_of(owner) {
            if !self.transaction.is_at_rest(&share)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_calls_in_flight(&self, owner: &Owner) -> bool {
        let shares = self.shares_of(owner);
        let mut with_calls = self.host.cached.values().filter(|cached| !cached.calls_in_flight.is_empty());
        with_calls.any(|cached| shares.iter().any(|share| cached.is_in(share)))
    }

    fn shares_of(&self, owner: &Owner) -> Vec<InstanceSet> {
        let own = self.host.assignments.iter().filter(|assignment| assignment.owner.is(owner));
        own.map(|assignment| assignment.share.clone()).collect()
    }
}
