//! Gets written files onto the disk, in groups.
//!
//! All that begins to wait during one sync shares the next. After a sync has failed, nothing is vouched for any more.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::changes::Action;
use crate::paths::sync;

/// How long the thread stays when nothing waits.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Syncer {
    state: Mutex<State>,
    has_waiting: Condvar,
    /// Held during a sync.
    turn: Mutex<()>,
}

#[derive(Default)]
struct State {
    unsynced: BTreeSet<PathBuf>,
    waiting: Vec<Action>,
    /// Those to sync although nothing waits for that yet.
    early: BTreeSet<PathBuf>,
    is_syncing: bool,
    has_thread: bool,
    failure: Option<String>,
}

impl Syncer {
    pub fn add(&self, path: &Path) {
        let mut state = self.state.lock();
        if !state.unsynced.contains(path) {
            state.unsynced.insert(path.into());
        }
    }

    /// Does `action` once all that has been added is on the disk. If that fails, `action` is dropped.
    pub fn after_sync(self: &Arc<Self>, action: Action) {
        let mut state = self.state.lock();
        if state.unsynced.is_empty() && !state.is_syncing && state.failure.is_none() {
            drop(state);
            return action();
        }
        state.waiting.push(action);
        self.wake_thread(&mut state);
    }

    pub fn sync_early(self: &Arc<Self>, path: &Path) {
        let mut state = self.state.lock();
        state.early.insert(path.into());
        self.wake_thread(&mut state);
    }

    fn wake_thread(self: &Arc<Self>, state: &mut State) {
        self.has_waiting.notify_one();
        if std::mem::replace(&mut state.has_thread, true) {
            return;
        }
        let this = self.clone();
        if let Err(error) = std::thread::Builder::new().name("sync".into()).spawn(move || this.serve()) {
            state.failure = Some(format!("cannot start the thread that syncs files: {error}"));
        }
    }

    fn serve(&self) {
        loop {
            let mut state = self.state.lock();
            let is_idle = |state: &mut State| state.waiting.is_empty() && state.early.is_empty();
            self.has_waiting.wait_while_for(&mut state, is_idle, IDLE_TIMEOUT);
            if !state.waiting.is_empty() {
                drop(state);
                // The run hears of a failure from `failure`.
                let _ = self.sync_now(&[]);
            } else if let Some(path) = state.early.pop_first() {
                drop(state);
                // A system reports a failed write only once, so no other sync may pass this one.
                let _turn = self.turn.lock();
                if let Err(error) = sync(&path) {
                    self.state.lock().failure.get_or_insert(explain(&path, &error));
                }
            } else {
                state.has_thread = false;
                return;
            }
        }
    }

    /// Returns when all that has been added is on the disk, and what has waited for that is done. The `spent` files
    /// are left for a later sync, by which time they will be gone.
    pub fn sync_now(&self, spent: &[PathBuf]) -> Result<(), String> {
        let _turn = self.turn.lock();
        let mut state = self.state.lock();
        // An acknowledgement does not wait for the checkpoint that makes them needless.
        let spent = if state.waiting.is_empty() { spent } else { &[] };
        let paths = Vec::from_iter(state.unsynced.extract_if(.., |path| !spent.contains(path)));
        let actions = std::mem::take(&mut state.waiting);
        state.is_syncing = true;
        drop(state);

        let synced = paths.iter().try_for_each(|path| sync(path).map_err(|error| explain(path, &error)));

        let mut state = self.state.lock();
        state.is_syncing = false;
        state.failure = state.failure.take().or(synced.err());
        let failure = state.failure.clone();
        drop(state);
        failure.map_or(Ok(()), Err)?;
        actions.into_iter().for_each(|action| action());
        Ok(())
    }

    pub fn failure(&self) -> Option<String> {
        self.state.lock().failure.clone()
    }
}

fn explain(path: &Path, error: &io::Error) -> String {
    format!("{}: cannot be written: {error}", path.display())
}
