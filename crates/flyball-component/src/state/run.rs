use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flyball_engine::Ack;
use flyball_store::Checkpoint;
use parking_lot::{Condvar, Mutex};

use super::changes::{Action, Changes};
use super::syncer::Syncer;
use super::{PendingChanges, Publication, Rows, StateDeclaration, StateHandle};
use crate::paths::resolved;

type Snapshot = Arc<dyn Fn(&StateHandle) + Send + Sync>;

/// The state of one run of a flow, between its steps and the code that takes checkpoints.
pub struct RunState {
    has_store: bool,
    pub(super) declarations: Mutex<Vec<StateDeclaration>>,
    active: OnceLock<ActiveRun>,
    pub(super) changes: Mutex<Changes>,
    /// By declaration.
    pub(super) snapshots: Mutex<HashMap<usize, Snapshot>>,
    syncer: Arc<Syncer>,
    news: Mutex<News>,
    has_news: Condvar,
    publications: Mutex<Vec<Publication>>,
    /// Stands for the messages that steps held at the last checkpoint. It is None once the flow has started.
    restored_ack: Mutex<Option<Ack>>,
    /// It is None once those messages are done.
    after_restored: Arc<Mutex<Option<Vec<Action>>>>,
}

/// A run that has a checkpoint.
pub struct ActiveRun {
    /// Its rows in the store.
    pub checkpoint: Checkpoint,
    /// For each declaration, the name that its rows are stored under.
    pub namespaces: Vec<Arc<str>>,
    /// For each declaration, what earlier runs have saved, until the step takes it.
    pub saved: Mutex<Vec<Rows>>,
    /// See [`StateHandle::run_prefix`].
    pub key_prefix: String,
    /// See [`StateHandle::seed`].
    pub seed: u64,
    /// See [`StateHandle::generation`].
    pub generation: u64,
    /// Whether an acknowledgement also vouches for what steps remember of its message, and so waits for a checkpoint.
    pub acknowledges_keys: bool,
    /// Whether checkpoints are taken while it runs, and not only at its end.
    pub is_periodic: bool,
    /// Whether all input after a checkpoint can be had again, so that all output after it can be undone.
    pub rewinds: bool,
}

/// What the thread that takes checkpoints has yet to see.
#[derive(Default)]
struct News {
    is_new: bool,
    /// The shortest of those that have been [asked for](RunState::request_checkpoint) since the last barrier.
    wanted_interval: Option<Duration>,
}

impl RunState {
    /// For a run with or without `--state`.
    pub fn new(has_store: bool) -> Arc<Self> {
        let after_restored = Arc::new(Mutex::new(Some(Vec::<Action>::new())));
        let waiting = after_restored.clone();
        let restored_ack = Ack::new(move |is_done| {
            let actions = waiting.lock().take_if(|_| is_done);
            for action in actions.unwrap_or_default() {
                action();
            }
        });
        Arc::new(Self {
            has_store,
            declarations: Mutex::default(),
            active: OnceLock::new(),
            changes: Mutex::default(),
            snapshots: Mutex::default(),
            syncer: Arc::default(),
            news: Mutex::default(),
            has_news: Condvar::new(),
            publications: Mutex::default(),
            restored_ack: Mutex::new(Some(restored_ack)),
            after_restored,
        })
    }

    /// Adds a step's state.
    pub fn declare(self: &Arc<Self>, declaration: StateDeclaration) -> StateHandle {
        let mut declarations = self.declarations.lock();
        declarations.push(declaration);
        StateHandle { run: self.clone(), index: declarations.len() - 1 }
    }

    /// How many steps have declared state so far.
    pub fn declared(&self) -> usize {
        self.declarations.lock().len()
    }

    /// The handles of those that have come after the first `earlier`.
    pub fn handles_since(self: &Arc<Self>, earlier: usize) -> Vec<StateHandle> {
        (earlier..self.declared()).map(|index| StateHandle { run: self.clone(), index }).collect()
    }

    /// All that has been declared, in order. A name that several steps have, in scopes without names, tells none of them
    /// apart, so they count as having none and are numbered.
    pub fn declarations(&self) -> Vec<StateDeclaration> {
        let mut declarations = self.declarations.lock().clone();
        let names = Vec::from_iter(declarations.iter().map(|declaration| declaration.step.clone()));
        for (index, declaration) in declarations.iter_mut().enumerate() {
            let count_in = |names: &[String]| names.iter().filter(|name| **name == declaration.step).count();
            if count_in(&names) > 1 {
                declaration.step = format!("{}-{}", declaration.step, count_in(&names[..=index]));
                declaration.is_named = false;
            }
        }
        declarations
    }

    /// Says that the flow is about to start, with a checkpoint or without one.
    pub fn start(&self, active: Option<ActiveRun>) {
        if let Some(active) = active {
            self.active.get_or_init(|| active);
        }
        let restored_ack = self.restored_ack.lock().take();
        if let Some(ack) = restored_ack {
            ack.settle();
        }
    }

    pub(super) fn active(&self) -> Option<&ActiveRun> {
        self.active.get()
    }

    /// Whether the run has `--state`, whether or not it takes checkpoints.
    pub fn has_store(&self) -> bool {
        self.has_store
    }

    /// The same for all runs that go on from one another's checkpoints. None if it takes none.
    pub fn lineage(&self) -> Option<String> {
        let active = self.active().filter(|active| active.is_periodic)?;
        Some(format!("{}{:x}", active.key_prefix, active.seed))
    }

    /// Whether checkpoints are taken while it runs.
    pub fn is_periodic(&self) -> bool {
        self.active().is_some_and(|active| active.is_periodic)
    }

    /// Whether a rerun goes back to the last checkpoint with all its sources, so that later output can be undone.
    pub fn rewinds(&self) -> bool {
        self.active().is_some_and(|active| active.is_periodic && active.rewinds)
    }

    /// A share for a step that may restore held messages. It can only be had while the flow is built.
    pub fn restored_ack(&self) -> Ack {
        self.restored_ack.lock().as_ref().expect("the flow is being built").share()
    }

    /// Does `action` once the messages that were held before this run are done.
    pub fn after_restored(&self, action: impl FnOnce() + Send + 'static) {
        let mut waiting = self.after_restored.lock();
        if let Some(actions) = &mut *waiting {
            return actions.push(Box::new(action));
        }
        drop(waiting);
        action();
    }

    /// Has the bytes of the file at `path` synced before the next checkpoint or acknowledgement.
    pub fn note_written(&self, path: &Path) {
        if self.has_store {
            self.syncer.add(path);
        }
    }

    /// Begins to sync the file at `path`, so that a later sync has less to wait for.
    pub fn sync_early(&self, path: &Path) {
        self.syncer.sync_early(path);
    }

    /// Like [`Self::note_written`] for its name, and those of the folders that may have been made for it.
    pub fn note_created(&self, path: &Path) {
        if self.has_store {
            resolved(path).ancestors().for_each(|path| self.syncer.add(path));
        }
    }

    /// Does `action` once a checkpoint has all that has happened so far, or at once in a run that takes none before its end.
    pub fn after_commit(&self, action: impl FnOnce() + Send + 'static) {
        if self.is_periodic() {
            self.changes.lock().of_run.after_commit.push(Box::new(action))
        } else {
            action()
        }
    }

    /// Does `action` once no crash or power cut can undo what has been written so far. Without `--state` that is not
    /// waited for. If the run fails first, `action` is dropped.
    pub fn when_durable(&self, action: impl FnOnce() + Send + 'static) {
        if !self.has_store {
            action();
        } else if self.rewinds() {
            self.after_commit(action);
        } else if self.active().is_some_and(|active| active.acknowledges_keys) {
            self.after_commit(action);
            self.request_checkpoint(Duration::ZERO);
        } else {
            self.after_sync(action);
        }
    }

    /// Does `action` once all that has been written is on the disk, whatever steps remember.
    pub fn after_sync(&self, action: impl FnOnce() + Send + 'static) {
        self.syncer.after_sync(Box::new(action));
    }

    /// Returns when all that has been written is on the disk, but for the `spent` files. The error names the file.
    pub fn sync(&self, spent: &[PathBuf]) -> Result<(), String> {
        self.syncer.sync_now(spent)
    }

    /// Why a sync has failed, if one has.
    pub fn sync_failure(&self) -> Option<String> {
        self.syncer.failure()
    }

    /// Says that a step has a change that it will put [at the next barrier](StateHandle::on_barrier).
    pub fn mark_changed(&self) {
        self.changes.lock().is_marked = true;
    }

    /// Has the next barrier start no later than `interval` after the last, because something waits for its checkpoint.
    pub fn request_checkpoint(&self, interval: Duration) {
        let mut news = self.news.lock();
        if news.wanted_interval.is_none_or(|wanted| interval < wanted) {
            *news = News { is_new: true, wanted_interval: Some(interval) };
            self.has_news.notify_one();
        }
    }

    /// Has this done when the run has succeeded, even if it is killed in the middle of that.
    pub fn publish_at_end(&self, publication: Publication) {
        self.publications.lock().push(publication);
    }
}

/// For the code that takes checkpoints.
impl RunState {
    /// Whether anything has changed that no barrier has passed.
    pub fn has_pending(&self) -> bool {
        self.changes.lock().has_unsealed()
    }

    /// The interval that has been [asked for](Self::request_checkpoint), if any.
    pub fn wanted_interval(&self) -> Option<Duration> {
        self.news.lock().wanted_interval
    }

    /// Called just before the barrier with this number starts.
    pub fn begin_barrier(&self, barrier: u64) {
        self.news.lock().wanted_interval = None;
        self.changes.lock().seal_run(barrier);
    }

    /// Takes the changes before a barrier that has passed all steps.
    pub fn take_changes(&self, barrier: u64) -> PendingChanges {
        self.changes.lock().take_until(barrier)
    }

    /// Drops what waits for a checkpoint, when no more will come.
    pub fn end(&self) {
        // Dropping an acknowledgement runs a protocol's code, which must not find the lock taken.
        let changes = std::mem::take(&mut *self.changes.lock());
        drop(changes);
        self.snapshots.lock().clear();
    }

    /// Ends the current or the next [`Self::wait_for_news`].
    pub fn notify(&self) {
        self.news.lock().is_new = true;
        self.has_news.notify_one();
    }

    /// Waits for [`Self::notify`] or for a request, for at most `timeout`.
    pub fn wait_for_news(&self, timeout: Duration) {
        let mut news = self.news.lock();
        self.has_news.wait_while_for(&mut news, |news| !news.is_new, timeout);
        news.is_new = false;
    }

    /// Takes what is to be published.
    pub fn take_publications(&self) -> Vec<Publication> {
        std::mem::take(&mut self.publications.lock())
    }
}
