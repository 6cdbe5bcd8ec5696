use std::collections::BTreeSet;
use std::sync::Arc;

use flyball_jq::Reads;
use parking_lot::Mutex;

/// What the expressions that have been compiled so far read of `$meta`, `$ENV` and `$params`. Clones share it.
#[derive(Clone, Default)]
pub struct ReadsLog(Arc<Mutex<Logged>>);

#[derive(Default)]
struct Logged {
    expressions: Reads,
    /// Those that something other than a flow's expression reads, such as a workflow.
    other_variables: BTreeSet<String>,
}

impl ReadsLog {
    pub(super) fn add(&self, reads: &Reads) {
        self.0.lock().expressions.merge(reads);
    }

    /// Adds environment variables that are read in another way.
    pub fn add_variables(&self, names: impl IntoIterator<Item = String>) {
        self.0.lock().other_variables.extend(names);
    }

    /// What all the expressions read together.
    pub fn get(&self) -> Reads {
        self.0.lock().expressions.clone()
    }

    /// The names of the environment variables that are read.
    pub fn variables(&self) -> BTreeSet<String> {
        let logged = self.0.lock();
        logged
            .expressions
            .fields("ENV")
            .map(String::from)
            .chain(logged.other_variables.iter().cloned())
            .collect()
    }
}
