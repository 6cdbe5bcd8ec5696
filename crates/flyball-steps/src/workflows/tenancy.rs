//! The instances that one flow or one `flyball run` has the host run for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use flyball_store::{Error, Lease, Share};
use parking_lot::Mutex;

use super::host::Tenant;
use super::{Round, Workflows};

/// Its instances stop getting turns when it is dropped.
pub(crate) struct WorkflowRegistration {
    pub workflows: Workflows,
    /// The workflows of its steps, and the channels of events that it waits to see expire.
    names: Mutex<Vec<String>>,
    expiries: Mutex<Vec<String>>,
    /// On a server, the workflows whose endings it alone reads.
    reserved: Mutex<Vec<String>>,
    /// Whether it is a replay, which may run beside its job.
    is_guest: bool,
    is_draining: Arc<AtomicBool>,
}

/// The part of it that a round needs.
#[derive(Clone)]
pub(super) struct Holding {
    is_draining: Arc<AtomicBool>,
    expiries: Vec<String>,
    /// Those that a server runs for it. They can get events from outside, so they are at rest only once they have ended.
    served: Vec<Share>,
}

impl WorkflowRegistration {
    pub fn new(workflows: Workflows, is_guest: bool) -> Arc<Self> {
        let (names, expiries, reserved, is_draining) = Default::default();
        Arc::new(Self { workflows, names, expiries, reserved, is_guest, is_draining })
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
        if let Some(serving) = &self.workflows.0.serving {
            names.iter().try_for_each(|name| self.workflows.adopt(name))?;
            let mut reserved = serving.reserved.lock();
            return match names.iter().find(|name| reserved.contains(*name)) {
                Some(_) if self.is_guest => Ok(()),
                Some(name) => Err(format!(
                    "another job's flow has the workflow {name}; cancel that, or submit with its `--id`"
                )
                .into()),
                None => {
                    reserved.extend(names.clone());
                    *self.reserved.lock() = names;
                    Ok(())
                }
            };
        }
        let leases =
            names.iter().map(|name| self.workflows.lease(name, None)).collect::<Result<Vec<_>, _>>()?;
        let (holding, mut shares) = (self.holding(), names.into_iter().map(Share::Workflow).zip(leases));
        self.workflows.ask(move |round| {
            shares.try_for_each(|(share, lease)| {
                round.entries.recover(&share).map(|()| holding.take(round, share, lease))
            })
        })
    }

    pub fn is_on_server(&self) -> bool {
        self.workflows.0.serving.is_some()
    }

    /// Whether it leaves what workflows have to tell to the running job that it replays for.
    pub fn is_deaf(&self) -> bool {
        self.is_guest && self.is_on_server() && self.reserved.lock().is_empty()
    }

    /// Lets another job have its workflows.
    pub fn end(&self) {
        let names = std::mem::take(&mut *self.reserved.lock());
        self.workflows
            .0
            .serving
            .iter()
            .for_each(|serving| serving.reserved.lock().retain(|name| !names.contains(name)));
    }

    pub(super) fn holding(&self) -> Holding {
        let served = self.reserved.lock().iter().cloned().map(Share::Workflow).collect();
        Holding { expiries: self.expiries.lock().clone(), served, ..Holding::of(self.is_draining.clone()) }
    }

    /// Starts nothing more, and waits until the calls in flight have answered or `has_waited_enough`.
    pub fn drain(&self, has_waited_enough: impl Fn() -> bool) -> Result<(), Error> {
        self.holding().drain(&self.workflows, has_waited_enough)
    }
}

impl Holding {
    pub fn of(is_draining: Arc<AtomicBool>) -> Self {
        Self { is_draining, expiries: Vec::new(), served: Vec::new() }
    }

    pub fn drain(&self, workflows: &Workflows, has_waited_enough: impl Fn() -> bool) -> Result<(), Error> {
        self.is_draining.store(true, Relaxed);
        let (link, mut known) = (workflows.link()?, None);
        while !has_waited_enough() {
            known = Some(link.news.after(known, Duration::from_millis(50)));
            let holding = self.clone();
            if !link.ask(move |round| Ok(holding.has_calls(round)))? {
                break;
            }
        }
        Ok(())
    }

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
        for share in &self.served {
            is_at_rest = is_at_rest && !round.entries.has_active(share)?;
        }
        for channel in &self.expiries {
            is_at_rest = is_at_rest && round.entries.next_expiry(Some(channel))?.is_none();
        }
        Ok(is_at_rest)
    }
}

impl Drop for WorkflowRegistration {
    fn drop(&mut self) {
        self.end();
        let link = self.workflows.0.link.get().filter(|_| !self.is_on_server());
        let (Some(Ok(link)), holding) = (link, self.holding()) else { return };
        link.mailbox.tell(move |round| {
            let shares = holding.shares(round);
            round.host.residents.retain(|_, resident| !shares.iter().any(|share| resident.is_in(share)));
            round.host.tenants.retain(|tenant| !Arc::ptr_eq(&tenant.is_draining, &holding.is_draining));
            Ok(())
        });
    }
}
