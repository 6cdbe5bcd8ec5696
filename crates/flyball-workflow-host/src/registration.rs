//! The instances that one flow, or one `flyball run` of a workflow, has the host run for it.
//!
//! Outside a server they stop getting turns when the registration is dropped. On a server they are the server's, and a
//! registration only reserves the right to read their results.

use std::collections::BTreeSet;

use flyball_component::FlowResource;
use flyball_store::{Error, ErrorKind, InstanceSet};
use parking_lot::Mutex;

use crate::host::{Owner, Round};
use crate::workflows::{ServerState, Workflows};

pub(crate) struct WorkflowRegistration {
    pub workflows: Workflows,
    pub owner: Owner,
    /// Whether the flow is a replay, which may run beside its job.
    is_replay: bool,
    /// The workflow of each of its steps.
    step_workflows: Mutex<Vec<String>>,
    /// The channels whose events must be taken or expire before the flow ends.
    expiry_channels: Mutex<Vec<String>>,
    /// On a server, the workflows whose results it alone reads.
    reserved: Mutex<BTreeSet<String>>,
}

/// What a round needs to tell whether more may come for a registration.
pub(crate) struct RestCheck {
    owner: Owner,
    expiry_channels: Vec<String>,
    /// What a server runs for it. These can get events from outside, so they are at rest only once they have ended.
    server_shares: Vec<InstanceSet>,
}

impl WorkflowRegistration {
    pub fn new(workflows: Workflows, is_replay: bool) -> Self {
        Self {
            workflows,
            owner: Owner::default(),
            is_replay,
            step_workflows: Mutex::default(),
            expiry_channels: Mutex::default(),
            reserved: Mutex::default(),
        }
    }

    /// Adds a step that starts instances of `workflow`, and returns the channel for their results.
    pub fn add_step(&self, workflow: &str) -> String {
        let mut step_workflows = self.step_workflows.lock();
        step_workflows.push(workflow.into());
        // The channel is stored with instances. So it is not the step's name, which changes when a step is added above.
        let ordinal = step_workflows.iter().filter(|known| *known == workflow).count();
        format!("{workflow} {ordinal}")
    }

    pub fn add_expiry_channel(&self, channel: &str) {
        self.expiry_channels.lock().push(channel.into());
    }

    pub fn is_on_server(&self) -> bool {
        self.workflows.server().is_some()
    }

    /// Whether it is a replay that leaves results and events to the running job that it replays for.
    pub fn is_beside_its_job(&self) -> bool {
        self.is_replay && self.is_on_server() && self.reserved.lock().is_empty()
    }

    pub fn rest_check(&self) -> RestCheck {
        RestCheck {
            owner: self.owner.clone(),
            expiry_channels: self.expiry_channels.lock().clone(),
            server_shares: self.reserved.lock().iter().cloned().map(InstanceSet::Workflow).collect(),
        }
    }

    /// Starts nothing more, and waits until the calls in flight have answered or `should_give_up`.
    pub fn drain(&self, should_give_up: impl Fn() -> bool) -> Result<(), Error> {
        self.owner.drain(self.workflows.host()?, should_give_up)
    }

    fn reserve(&self, server: &ServerState, names: BTreeSet<String>) -> Result<(), Error> {
        for name in &names {
            self.workflows.adopt(name)?;
        }
        let mut all_reserved = server.reserved.lock();
        if let Some(taken) = names.iter().find(|name| all_reserved.contains(*name)) {
            if self.is_replay {
                return Ok(());
            }
            let message = format!(
                "another job's flow has the workflow {taken}; cancel that, or submit with its `--id`"
            );
            return Err(Error::new(ErrorKind::InUse, message));
        }
        all_reserved.extend(names.iter().cloned());
        *self.reserved.lock() = names;
        Ok(())
    }

    fn lease_and_assign(&self, names: BTreeSet<String>) -> Result<(), Error> {
        let mut leased = Vec::new();
        for name in names {
            let lease = self.workflows.lease(&name, None)?;
            leased.push((InstanceSet::Workflow(name), lease));
        }
        let owner = self.owner.clone();
        self.workflows.execute(move |round| {
            for (share, lease) in &leased {
                round.transaction.recover(share)?;
                round.assign(&owner, share.clone(), lease.clone());
            }
            Ok(())
        })
    }
}

impl FlowResource for WorkflowRegistration {
    /// Has the host run the instances of its workflows, also those from earlier runs.
    fn acquire(&self) -> Result<(), Error> {
        let names = self.step_workflows.lock().iter().cloned().collect();
        match self.workflows.server() {
            Some(server) => self.reserve(server, names),
            None => self.lease_and_assign(names),
        }
    }

    /// Lets another job have its workflows.
    fn release(&self) {
        let names = std::mem::take(&mut *self.reserved.lock());
        if let Some(server) = self.workflows.server() {
            server.reserved.lock().retain(|name| !names.contains(name));
        }
    }
}

impl Drop for WorkflowRegistration {
    fn drop(&mut self) {
        self.release();
        if !self.is_on_server()
            && let Some(host) = self.workflows.started_host()
        {
            let owner = self.owner.clone();
            host.commands.send(move |round| {
                round.unassign(&owner);
                Ok(())
            });
        }
    }
}

impl RestCheck {
    /// Whether nothing more will happen without an event.
    pub fn is_at_rest(&self, round: &Round<'_>) -> Result<bool, Error> {
        if !round.is_at_rest(&self.owner)? {
            return Ok(false);
        }
        for share in &self.server_shares {
            if round.transaction.has_active(share)? {
                return Ok(false);
            }
        }
        for channel in &self.expiry_channels {
            if round.transaction.next_expiry(Some(channel))?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
