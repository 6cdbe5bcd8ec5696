//! Compensation across instances. A child that has something to undo keeps its state after its end, until its parent
//! has had it undone or has ended too.

use flyball_json::Value;
use flyball_store::{Error, InstanceRow, RootId, Status};
use flyball_workflow::{HistoryEntry, Instance, Note, Problem};

use super::round::terminated;
use super::{Round, result_of};
use crate::time::now;

impl Round<'_> {
    /// Has an instance undo what it has done, and then end as cancelled. The inner error says why it cannot.
    pub fn compensate(&mut self, mut record: InstanceRow) -> Result<Result<(), Problem>, Error> {
        if record.state.is_none() {
            return self.terminate(record).map(Ok);
        }
        let (mut instance, library) = match self.restore(&record)? {
            Ok(restored) => restored,
            Err(problem) => return Ok(Err(problem)),
        };
        if instance.is_undoing_all() {
            return if record.status == Status::Faulted { self.resume(record).map(Ok) } else { Ok(Ok(())) };
        }
        if !instance.has_undos() {
            return self.terminate(record).map(Ok);
        }
        let mut children = self.transaction.children(record.number)?;
        if record.status == Status::Faulted {
            children.extend(self.faulted_children(&record)?);
        }
        let workflow = library.get(&record.fixed.file).expect("a library has the file that it was read for");
        // An undo that has failed is about to be done again, so its error would be out of date.
        let fault = result_of(&record).and_then(Result::err).filter(|fault| !fault.is_of_undo());
        let reason = fault.unwrap_or_else(terminated);
        instance.compensate(workflow, &reason);
        if let Err(problem) = self.save(&mut record, &mut instance)? {
            return Ok(Err(problem));
        }
        let entry = HistoryEntry::new(workflow.root(), Note::Undoing, Some(&terminated()));
        self.transaction.add_history(&record, now(), &HistoryEntry::save_all(&[entry]))?;
        // Whichever node has its calls in flight cancels them in the turn that this gives it.
        self.resume(record)?;
        for child in children {
            self.terminate(child)?;
        }
        Ok(Ok(()))
    }

    /// Ends an instance as completed or cancelled. `instance` is as it is stored, or none if it has nothing to undo.
    pub(super) fn end_for_good(
        &mut self,
        mut record: InstanceRow,
        instance: Option<&Instance>,
        status: Status,
        outcome: &Value,
    ) -> Result<(), Error> {
        if instance.is_some_and(Instance::must_be_kept) {
            return self.end(record, status, outcome);
        }
        let family = record.family();
        if let Some(undoer) = instance {
            self.keep_progress(family, undoer)?;
        }
        record.state = None;
        self.end(record, status, outcome)?;
        self.release(family, instance.map(Instance::kept_children).unwrap_or_default())
    }

    /// If `undoer` is one that is cut off, the instance that it is made from forgets what it has undone.
    fn keep_progress(&mut self, family: RootId, undoer: &Instance) -> Result<(), Error> {
        let Some(id) = undoer.undoes() else { return Ok(()) };
        let Some(mut record) = self.relative(family, id)?.filter(|kept| kept.state.is_some()) else {
            return Ok(());
        };
        // If it cannot be read or saved it stays as it is, which at worst repeats undos with their ids.
        let Ok((mut kept, _)) = self.restore(&record)? else { return Ok(()) };
        kept.forget_undone_by(undoer);
        if self.save(&mut record, &mut kept)?.is_err() {
            return Ok(());
        }
        let ended = record.updated;
        self.transaction.update(&mut record, Vec::new(), ended)
    }

    /// The stored instance, if its workflow has anything that can be undone.
    pub(super) fn restore_undoable(&mut self, record: &InstanceRow) -> Result<Option<Instance>, Error> {
        let library = self.library(&record.fixed)?.ok();
        let workflow = library.as_ref().and_then(|library| library.get(&record.fixed.file));
        if record.state.is_none() || !workflow.is_some_and(|workflow| workflow.can_undo()) {
            return Ok(None);
        }
        Ok(self.restore(record)?.ok().map(|(instance, _)| instance))
    }

    /// The child `id` if it is kept. One that is still running is terminated first. The inner error is for one that
    /// cannot be read.
    pub(super) fn kept_child(
        &mut self,
        family: RootId,
        id: &str,
    ) -> Result<Result<Option<Instance>, Problem>, Error> {
        if let Some(running) = self.relative(family, id)?.filter(|child| child.status.is_active()) {
            self.terminate(running)?;
        }
        match self.relative(family, id)?.filter(|child| child.state.is_some()) {
            Some(child) => Ok(self.restore(&child)?.map(|(instance, _)| Some(instance))),
            None => Ok(Ok(None)),
        }
    }

    /// Drops the state of these children, and of all that are kept for them.
    pub(super) fn release(&mut self, family: RootId, mut ids: Vec<String>) -> Result<(), Error> {
        while let Some(id) = ids.pop() {
            if let Ok(Some(child)) = self.kept_child(family, &id)? {
                ids.extend(child.kept_children());
            }
            self.drop_state(family, &id)?;
        }
        Ok(())
    }

    /// For a child that has ended. A faulted one can then no longer be resumed, so it counts as cancelled.
    pub(super) fn drop_state(&self, family: RootId, id: &str) -> Result<(), Error> {
        let Some(mut child) = self.relative(family, id)? else { return Ok(()) };
        if child.state.take().is_none() {
            return Ok(());
        }
        if child.status == Status::Faulted {
            child.status = Status::Cancelled;
        }
        let ended = child.updated;
        self.transaction.update(&mut child, Vec::new(), ended)
    }

    fn relative(&self, family: RootId, id: &str) -> Result<Option<InstanceRow>, Error> {
        let named = self.transaction.instances_named(id)?;
        Ok(named.into_iter().find(|record| record.fixed.root == Some(family)))
    }
}
