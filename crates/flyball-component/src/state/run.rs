use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use flyball_engine::Ack;
use flyball_store::{Checkpoint, Edit};
use parking_lot::Mutex;

use super::{Publication, Rows, StateDeclaration, StateHandle};

type Action = Box<dyn FnOnce() + Send>;

/// The state of one run of a flow, between its steps and the code that takes checkpoints.
pub struct RunState {
    has_store: bool,
    declarations: Mutex<Vec<StateDeclaration>>,
    active: OnceLock<ActiveRun>,
    pub(super) pending: Mutex<PendingChanges>,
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
    /// Whether checkpoints are taken while it runs, and not only at its end.
    pub is_periodic: bool,
    /// Whether all input after a checkpoint can be had again, so that all output after it can be undone.
    pub rewinds: bool,
}

/// What has changed since a checkpoint.
#[derive(Default)]
pub struct PendingChanges {
    /// The changes to rows, in order.
    pub edits: Vec<Edit>,
    /// The files to sync before those are committed.
    pub files: Vec<PathBuf>,
    /// What to do once they are.
    pub after_commit: Vec<Action>,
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
            pending: Mutex::default(),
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

    /// Does `action` once all that has been written so far cannot be undone by a crash.
    pub fn after_commit(&self, action: impl FnOnce() + Send + 'static) {
        if self.is_periodic() { self.pending.lock().after_commit.push(Box::new(action)) } else { action() }
    }

    /// Has this done when the run has succeeded, even if it is killed in the middle of that.
    pub fn publish_at_end(&self, publication: Publication) {
        self.publications.lock().push(publication);
    }

    /// Whether anything has changed that no checkpoint has yet.
    pub fn has_pending(&self) -> bool {
        let pending = self.pending.lock();
        !pending.edits.is_empty() || !pending.after_commit.is_empty()
    }

    /// Takes those changes, for a checkpoint.
    pub fn take_pending(&self) -> PendingChanges {
        std::mem::take(&mut self.pending.lock())
    }

    /// Takes what is to be published.
    pub fn take_publications(&self) -> Vec<Publication> {
        std::mem::take(&mut self.publications.lock())
    }
}
