use std::path::Path;
use std::sync::Arc;

use flyball_json::Value;
use flyball_store::NamespaceValue;

use super::{Rows, RunState, StateKind};

/// One step's values in the checkpoint. In a run without one, it has none and keeps none.
#[derive(Clone)]
pub struct StateHandle {
    pub(super) run: Arc<RunState>,
    /// The position of the step's declaration.
    pub(super) index: usize,
}

impl StateHandle {
    /// The state of the whole run.
    pub fn run(&self) -> &Arc<RunState> {
        &self.run
    }

    /// What the step has declared its state to be.
    pub fn kind(&self) -> StateKind {
        self.run.declarations.lock()[self.index].kind
    }

    /// Whether what is put here is kept.
    pub fn is_active(&self) -> bool {
        self.run.active().is_some()
    }

    /// The keys of values that outlast a run must start with this, so that they can be dropped if the run is given up.
    pub fn run_prefix(&self) -> String {
        self.run.active().map(|active| active.key_prefix.clone()).unwrap_or_default()
    }

    /// What earlier runs have saved. Only the first call gets it, and only once the flow has started.
    pub fn take_saved(&self) -> Rows {
        let saved = self
            .run
            .active()
            .and_then(|active| Some(std::mem::take(active.saved.lock().get_mut(self.index)?)));
        saved.unwrap_or_default()
    }

    /// What the store has now. This reads the state of all steps.
    pub fn read_committed(&self) -> Result<Rows, flyball_store::Error> {
        let Some(active) = self.run.active() else { return Ok(Rows::new()) };
        let own = active
            .checkpoint
            .read()?
            .into_iter()
            .filter(|(step, ..)| **step == *active.namespaces[self.index]);
        let parse = |(_, key, value): (String, String, String)| match value.parse() {
            Ok(value) => Ok((key, value)),
            Err(error) => Err(flyball_store::Error::new(flyball_store::ErrorKind::Damaged, error)),
        };
        own.map(parse).collect()
    }

    /// Saves `value` with the checkpoint of the next barrier that passes the step.
    pub fn put(&self, key: String, value: &Value) {
        self.edit(key, Some(value));
    }

    /// Removes a value with that checkpoint.
    pub fn remove(&self, key: String) {
        self.edit(key, None);
    }

    fn edit(&self, key: String, value: Option<&Value>) {
        let Some(active) = self.run.active() else { return };
        let edit = (active.namespaces[self.index].clone(), key, value.map(Value::to_string));
        self.run.changes.lock().of_step(self.index).add_edit(edit);
    }

    /// Stores a value that outlasts the run with that checkpoint.
    pub fn put_lasting(&self, value: NamespaceValue) {
        self.run.changes.lock().of_step(self.index).add_value(value);
    }

    /// Does `action` once that checkpoint has been committed, or at once in a run that takes none before its end.
    pub fn after_commit(&self, action: impl FnOnce() + Send + 'static) {
        if !self.run.is_periodic() {
            return action();
        }
        self.run.changes.lock().of_step(self.index).after_commit.push(Box::new(action));
    }

    /// Says that nothing in the file at `path` is needed once that checkpoint has been committed.
    pub fn skip_sync(&self, path: &Path) {
        self.run.changes.lock().of_step(self.index).spent_files.push(path.into());
    }

    /// Has `snapshot` called just before each barrier passes the step, for state that changes too often to be put each
    /// time. It must be quick.
    pub fn on_barrier(&self, snapshot: impl Fn(&Self) + Send + Sync + 'static) {
        self.run.snapshots.lock().insert(self.index, Arc::new(snapshot));
    }

    /// Says that a barrier has passed the step.
    pub fn seal(&self, barrier: u64) {
        if !self.is_active() {
            return;
        }
        let snapshot = self.run.snapshots.lock().get(&self.index).cloned();
        if let Some(snapshot) = snapshot {
            snapshot(self);
        }
        self.run.changes.lock().seal_step(self.index, barrier);
    }

    /// Like [`Self::put`], for something that has to be known whether or not there is another checkpoint.
    pub fn put_now(&self, key: String, value: &Value) -> Result<(), flyball_store::Error> {
        let Some(active) = self.run.active() else { return Ok(()) };
        active.checkpoint.write(vec![(active.namespaces[self.index].clone(), key, Some(value.to_string()))])
    }

    /// What its rows are stored under, which stays the same from run to run.
    pub fn namespace(&self) -> Option<&str> {
        Some(&self.run.active()?.namespaces[self.index])
    }

    /// Counts the starts of this flow and id.
    pub fn generation(&self) -> u64 {
        self.run.active().map_or(0, |active| active.generation)
    }

    /// Tells this run's unfinished files from those of others.
    pub fn seed(&self) -> u64 {
        self.run.active().map_or(0, |active| active.seed)
    }
}
