//! The workflows that an instance awaits: their results reach it, and they are resumed and terminated with it.

use std::collections::HashSet;

use flyball_store::{Error, InstanceRow, Status};
use flyball_workflow::{Awaited, Child, Instance, Problem, Workflow};

use super::{Round, result_of};
use crate::time::now;

pub(super) fn child_id(parent: &InstanceRow, serial: u64) -> String {
    format!("{}~{serial}", parent.fixed.id)
}

fn child_serial(child: &InstanceRow) -> Option<u64> {
    child.fixed.id.rsplit_once('~')?.1.parse().ok()
}

fn serials(awaited: &[Awaited]) -> impl Iterator<Item = u64> {
    awaited.iter().filter_map(|awaited| match awaited {
        Awaited::Workflow(serial) => Some(*serial),
        Awaited::Call(_) => None,
    })
}

impl Round<'_> {
    fn child(&self, parent: &InstanceRow, serial: u64) -> Result<Option<InstanceRow>, Error> {
        let named = self.transaction.instances_named(&child_id(parent, serial))?;
        Ok(named.into_iter().find(|child| child.fixed.parent == Some(parent.number)))
    }

    pub(super) fn deliver_child_results(
        &self,
        parent: &InstanceRow,
        instance: &mut Instance,
        workflow: &Workflow,
    ) -> Result<(), Error> {
        if instance.is_incremental() {
            for child in self.transaction.take_ended_children(parent.number)? {
                if let Some(serial) = child_serial(&child)
                    && let Some(result) = result_of(&child)
                {
                    instance.answer(serial, result, child.updated);
                }
            }
            return Ok(());
        }
        for serial in serials(&instance.awaited(workflow)) {
            if let Some(child) = self.child(parent, serial)?
                && let Some(result) = result_of(&child)
            {
                instance.answer(serial, result, child.updated);
            }
        }
        Ok(())
    }

    /// Lets a faulted instance go on in its next turn.
    pub fn resume(&self, mut record: InstanceRow) -> Result<(), Error> {
        record.status = Status::Running;
        record.outcome = None;
        record.due = Some(now());
        self.transaction.update(&mut record, Vec::new(), now())
    }

    /// For the first turn of a parent that has been resumed.
    pub(super) fn resume_children(
        &self,
        parent: &InstanceRow,
        instance: &mut Instance,
        workflow: &Workflow,
    ) -> Result<(), Error> {
        for serial in instance.reopen_children(workflow) {
            match self.child(parent, serial)? {
                Some(child) if child.status.is_active() || child.status == Status::Completed => {}
                Some(child) if child.status == Status::Faulted && child.state.is_some() => {
                    self.resume(child)?
                }
                _ => instance.restart_child(serial),
            }
        }
        Ok(())
    }

    /// Resumes the child that `fault` has come from, if that is what `wanted` would do again. Gives its serial number.
    pub(super) fn resume_child_of_fault(
        &mut self,
        parent: &InstanceRow,
        fault: &Problem,
        wanted: &Child<'_>,
    ) -> Result<Option<u64>, Error> {
        for child in self.transaction.faulted_children(parent.number)? {
            let Some(Err(own)) = result_of(&child) else { continue };
            if child.fixed.file != wanted.file || own.to_value() != fault.to_value() {
                continue;
            }
            if self.inspect(&child, |instance, _| *instance.input() == wanted.input)? == Some(true) {
                let serial = child_serial(&child);
                self.resume(child)?;
                return Ok(serial);
            }
        }
        Ok(None)
    }

    /// Looks only at `changed_waits`, if those are known.
    pub(super) fn terminate_abandoned_children(
        &mut self,
        parent: &InstanceRow,
        instance: &Instance,
        workflow: &Workflow,
        changed_waits: Option<&[u64]>,
    ) -> Result<(), Error> {
        if let Some(changed_waits) = changed_waits {
            for &serial in changed_waits {
                if instance.awaited_as(workflow, serial).is_none()
                    && let Some(child) = self.child(parent, serial)?
                    && child.status.is_active()
                {
                    self.terminate(child)?;
                }
            }
            return Ok(());
        }
        let awaited = instance.awaited(workflow);
        let wanted: HashSet<_> = serials(&awaited).map(|serial| child_id(parent, serial)).collect();
        for child in self.transaction.children(parent.number)? {
            if !wanted.contains(&child.fixed.id) {
                self.terminate(child)?;
            }
        }
        Ok(())
    }

    /// The children that would be resumed with a faulted `parent`.
    pub(super) fn faulted_children(&mut self, parent: &InstanceRow) -> Result<Vec<InstanceRow>, Error> {
        let mut faulted = Vec::new();
        let Ok((mut instance, library)) = self.restore(parent)? else { return Ok(faulted) };
        let Some(workflow) = library.get(&parent.fixed.file) else { return Ok(faulted) };
        for serial in instance.reopen_children(workflow) {
            faulted.extend(self.child(parent, serial)?.filter(|child| child.status == Status::Faulted));
        }
        Ok(faulted)
    }
}
