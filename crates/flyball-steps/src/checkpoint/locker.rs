use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use flyball_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::Checkpoints;

/// One step's values in the checkpoint. Without one, it has none and keeps none.
#[derive(Clone)]
pub(crate) struct StateHandle {
    pub checkpoints: Arc<Checkpoints>,
    step: Arc<str>,
}

impl StateHandle {
    /// `description` has the verb and the settings that its values depend on. It is not the step's name, so steps can
    /// be added to a flow that has no end. With `outlasts_run`, the values stay after a run has succeeded.
    pub fn new(checkpoints: &Arc<Checkpoints>, description: &str, outlasts_run: bool) -> Self {
        let lockers = &mut checkpoints.needs.lock().lockers;
        let start = &description[..description.floor_char_boundary(200)];
        let names = (0..).map(|twin| {
            format!("{start} #{:08x}", xxh3_64(format!("{twin} {description}").as_bytes()) as u32)
        });
        let step =
            names.into_iter().find(|name| !lockers.contains_key(name)).expect("there is no end of names");
        lockers.insert(step.clone(), outlasts_run);
        Self { checkpoints: checkpoints.clone(), step: step.into() }
    }

    pub fn is_active(&self) -> bool {
        self.checkpoints.active.get().is_some()
    }

    /// The keys of values that outlast a run must start with this, so that they can be dropped if it is given up.
    pub fn run_prefix(&self) -> String {
        self.checkpoints.active.get().map(|active| active.header.prefix()).unwrap_or_default()
    }

    /// What the last run has left. Only the first call gets it.
    pub fn take_saved(&self) -> BTreeMap<String, Value> {
        self.checkpoints.saved.lock().remove(&*self.step).unwrap_or_default()
    }

    pub fn put(&self, key: String, value: &Value) {
        self.edit(key, Some(value));
    }

    pub fn remove(&self, key: String) {
        self.edit(key, None);
    }

    fn edit(&self, key: String, value: Option<&Value>) {
        if self.is_active() {
            self.checkpoints.pending.lock().edits.push((self.step.clone(), key, value.map(Value::to_string)));
        }
    }

    /// Like [`Self::put`], for something that has to be known whether or not there is another checkpoint.
    pub fn put_now(&self, key: String, value: &Value) -> Result<(), flyball_store::Error> {
        let edit = (self.step.clone(), key, Some(value.to_string()));
        self.checkpoints.active.get().map_or(Ok(()), |active| active.rows.write(vec![edit]))
    }

    /// Has the file synced before the next checkpoint is committed.
    pub fn rely_on(&self, file: &Path) {
        self.checkpoints.pending.lock().files.push(file.into());
    }

    /// Tells this run's unfinished files from those of others.
    pub fn seed(&self) -> u64 {
        self.checkpoints.active.get().map_or(0, |active| active.header.seed)
    }
}
