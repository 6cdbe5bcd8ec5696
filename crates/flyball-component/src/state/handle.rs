use std::path::Path;
use std::sync::Arc;

use flyball_json::Value;

use super::{Rows, RunState};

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

    /// Saves `value` with the next checkpoint.
    pub fn put(&self, key: String, value: &Value) {
        self.edit(key, Some(value));
    }

    /// Removes a value with the next checkpoint.
    pub fn remove(&self, key: String) {
        self.edit(key, None);
    }

    fn edit(&self, key: String, value: Option<&Value>) {
        let Some(active) = self.run.active() else { return };
        let edit = (active.namespaces[self.index].clone(), key, value.map(Value::to_string));
        self.run.pending.lock().edits.push(edit);
    }

    /// Like [`Self::put`], for something that has to be known whether or not there is another checkpoint.
    pub fn put_now(&self, key: String, value: &Value) -> Result<(), flyball_store::Error> {
        let Some(active) = self.run.active() else { return Ok(()) };
        active.checkpoint.write(vec![(active.namespaces[self.index].clone(), key, Some(value.to_string()))])
    }

    /// Has `file` synced before the next checkpoint is committed.
    pub fn sync_before_commit(&self, file: &Path) {
        self.run.pending.lock().files.push(file.into());
    }

    /// Tells this run's unfinished files from those of others.
    pub fn seed(&self) -> u64 {
        self.run.active().map_or(0, |active| active.seed)
    }
}
