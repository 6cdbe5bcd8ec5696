//! What a flow with `--state` saves, so that a rerun goes on where it was.
//!
//! Each step has a [`StateHandle`] of values. What they put in is gathered at a moment when the job stands still, and is
//! committed in one transaction once the files that it speaks of are on the disk.

mod locker;
mod pace;
mod publication;
mod resume;
mod taking;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use flyball_engine::Ack;
use flyball_json::Value;
use flyball_store::{Checkpoint, Edit, Lease, Store};
use parking_lot::Mutex;

use crate::Log;
pub(crate) use locker::StateHandle;
pub(crate) use publication::Publication;
use resume::Header;
pub(crate) use resume::RunPlan;
pub(crate) use taking::Ending;

type Action = Box<dyn FnOnce() + Send>;

/// The checkpoints of one run of a flow.
pub(crate) struct Checkpoints {
    store: Option<Store>,
    flow: String,
    id: String,
    log: Arc<dyn Log>,
    pub(crate) needs: Mutex<RunPlan>,
    /// Set once the run has taken on its checkpoint, if it has one.
    active: OnceLock<Active>,
    /// What the last run has left, by step, until that step takes it.
    saved: Mutex<HashMap<String, BTreeMap<String, Value>>>,
    /// Since the job last stood still, and from before that but not yet committed.
    pending: Mutex<Changes>,
    gathered: Mutex<Changes>,
    /// Once a commit has failed, later changes would have a gap before them.
    has_failed: AtomicBool,
    publications: Mutex<Vec<Publication>>,
    /// Stands for the messages that steps held at the last checkpoint. Without shares, it is None.
    inherited: Mutex<Option<Ack>>,
    after_inherited: Arc<Mutex<Option<Vec<Action>>>>,
}

struct Active {
    rows: Checkpoint,
    header: Header,
    /// Whether checkpoints are taken while it runs, and not only at its end.
    is_periodic: bool,
    /// Whether all input after a checkpoint can be had again, so that all output after it can be undone.
    rewinds: bool,
    is_endless: bool,
    lease: Mutex<Option<Lease>>,
}

#[derive(Default)]
struct Changes {
    edits: Vec<Edit>,
    files: Vec<PathBuf>,
    afterwards: Vec<Action>,
}

impl Checkpoints {
    pub(crate) fn new(store: Option<Store>, flow: &str, id: &str, log: Arc<dyn Log>) -> Arc<Self> {
        let after_inherited = Arc::new(Mutex::new(Some(Vec::<Action>::new())));
        let waiting = after_inherited.clone();
        let inherited = Ack::new(move |is_done| {
            let actions = waiting.lock().take_if(|_| is_done);
            actions.into_iter().flatten().for_each(|action| action());
        });
        Arc::new(Self {
            store,
            flow: flow.into(),
            id: id.into(),
            log,
            needs: Mutex::default(),
            active: OnceLock::new(),
            saved: Mutex::default(),
            pending: Mutex::default(),
            gathered: Mutex::default(),
            has_failed: false.into(),
            publications: Mutex::default(),
            inherited: Mutex::new(Some(inherited)),
            after_inherited,
        })
    }

    pub(crate) fn has_store(&self) -> bool {
        self.store.is_some()
    }

    pub(crate) fn is_periodic(&self) -> bool {
        self.active.get().is_some_and(|active| active.is_periodic)
    }

    pub(crate) fn rewinds(&self) -> bool {
        self.active.get().is_some_and(|active| active.is_periodic && active.rewinds)
    }

    /// A share for a step that may have held messages. It can only be had while the flow is built.
    pub(crate) fn inherited_share(&self) -> Ack {
        self.inherited.lock().as_ref().expect("the flow is being built").share()
    }

    /// Does `action` once the messages that were held before this run are done.
    pub(crate) fn after_inherited(&self, action: impl FnOnce() + Send + 'static) {
        let mut waiting = self.after_inherited.lock();
        if let Some(actions) = &mut *waiting {
            return actions.push(Box::new(action));
        }
        drop(waiting);
        action();
    }

    /// Does `action` once all that has been written so far cannot be undone by a crash.
    pub(crate) fn when_safe(&self, action: impl FnOnce() + Send + 'static) {
        if self.is_periodic() { self.pending.lock().afterwards.push(Box::new(action)) } else { action() }
    }

    /// Has this done when the run has succeeded, even if it is killed in the middle of that.
    pub(crate) fn publish_at_end(&self, publication: Publication) {
        self.publications.lock().push(publication);
    }
}
