//! The instances that one flow or one `flyball run` has the host run for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use flyball_store::{Error, Lease, Share};
use parking_lot::Mutex;

use super::host::Tenant;
use super::{Round, Workflows};

/// Its instances stop getting turns when it is dropped.
pub(crate) struct Tenancy {
    pub workflows: Workflows,
    /// The workflows of its steps, and the channels of events that it waits to see expire.
    names: Mutex<Vec<String>>,
    expiries: Mutex<Vec<String>>,
    is_draining: Arc<AtomicBool>,
}

/// The part of it that a round needs.
#[derive(Clone)]
pub(super) struct Holding {
    is_draining: Arc<AtomicBool>,
    expiries: Vec<String>,
}

impl Tenancy {
    pub fn new(workflows: Workflows) -> Arc<Self> {
        let (names, expiries, is_draining) = Default::default();
        Arc::new(Self { workflows, names, expiries, is_draining })
    }

    /// Takes on all instances of a workflow. Gives the channel for the endings of those that this step starts.
    pub fn add(&self, name: &str) -> String {
        let mut names = self.names.lock();
        names.push(name.into());
        // Not the step's name, which changes when a step is added above it.
        format!("{name} {}", names.iter().filter(|known| *known == name).count())
    }

    pub fn await_expiries(&self, channel: &str) {
        self.expiries.lock().push(channel.into());
    }

    pub fn has_workflows(&self) -> bool {
        !self.names.lock().is_empty()
    }

    /// Has the host run the instances of its workflows, also those from earlier runs.
    pub fn begin(&self) -> Result<(), Error> {
        let mut names = self.names.lock().clone();
        names.sort();
        names.dedup();
        let leases = names.iter().map(|name| self.lease(name, None)).collect::<Result<Vec<_>, _>>()?;
        let (holding, mut shares) = (self.holding(), names.into_iter().map(Share::Workflow).zip(leases));
        self.workflows.ask(move |round| {
            shares.try_for_each(|(share, lease)| {
                round.entries.recover(&share).map(|()| holding.take(round, share, lease))
            })
        })
    }

    pub(super) fn lease(&self, workflow: &str, id: Option<&str>) -> Result<Option<Lease>, Error> {
        let Some(store) = &self.workflows.0.store else { return Ok(None) };
        let what = id.map_or("instances".into(), |id| format!("the instance `{id}`"));
        let taken =
            || format!("another run already has {what} of {workflow} in this state; wait for it to end");
        Ok(Some(store.lease(workflow, id)?.ok_or_else(taken)?))
    }

    pub(super) fn holding(&self) -> Holding {
        Holding { is_draining: self.is_draining.clone(), expiries: self.expiries.lock().clone() }
    }

    /// Starts nothing more, and waits until the calls in flight have answered or `has_waited_enough`.
    pub fn drain(&self, has_waited_enough: impl Fn() -> bool) -> Result<(), Error> {
        self.is_draining.store(true, Relaxed);
        let (link, mut known) = (self.workflows.link()?, None);
        while !has_waited_enough() {
            known = Some(link.news.after(known, Duration::from_millis(50)));
            let holding = self.holding();
            if !link.ask(move |round| Ok(holding.has_calls(round)))? {
                break;
            }
        }
        Ok(())
    }
}

impl Holding {
    pub fn take(&self, round: &mut Round<'_>, share: Share, lease: Option<Lease>) {
        round.host.tenants.push(Tenant { share, is_draining: self.is_draining.clone(), _lease: lease });
    }

    pub fn shares(&self, round: &Round<'_>) -> Vec<Share> {
        let own =
            round.host.tenants.iter().filter(|tenant| Arc::ptr_eq(&tenant.is_draining, &self.is_draining));
        own.map(|tenant| tenant.share.clone()).collect()
    }

    fn has_calls(&self, round: &Round<'_>) -> bool {
        let shares = self.shares(round);
        let mut own =
            round.host.residents.values().filter(|resident| shares.iter().any(|share| resident.is_in(share)));
        own.any(|resident| !resident.flights.is_empty())
    }

    /// Whether nothing more will happen without an event.
    pub fn is_at_rest(&self, round: &Round<'_>) -> Result<bool, Error> {
        let mut is_at_rest = round.host.caller.unstarted() == 0 && round.detached.is_empty();
        for share in self.shares(round) {
            is_at_rest = is_at_rest && round.entries.is_at_rest(&share)?;
        }
        for channel in &self.expiries {
            is_at_rest = is_at_rest && round.entries.next_expiry(Some(channel))?.is_none();
        }
        Ok(is_at_rest)
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        let (Some(Ok(link)), holding) = (self.workflows.0.link.get(), self.holding()) else { return };
        link.mailbox.tell(move |round| {
            let shares = holding.shares(round);
            round.host.residents.retain(|_, resident| !shares.iter().any(|share| resident.is_in(share)));
            round.host.tenants.retain(|tenant| !Arc::ptr_eq(&tenant.is_draining, &holding.is_draining));
            Ok(())
        });
    }
}
