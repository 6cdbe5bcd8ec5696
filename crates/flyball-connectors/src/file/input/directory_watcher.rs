//! One thread that polls all idle drop folders of a process, so that each need not have its own.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use flyball_engine::Task;
use parking_lot::Mutex;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Not every file system keeps a folder's time of change up to date.
const MAX_SLEEP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(in crate::file) struct DirectoryWatcher {
    /// None while it has no thread.
    subscriptions: Mutex<Option<Vec<Subscription>>>,
}

/// What shows that a file or a folder has changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    length: u64,
    pub modified: Option<SystemTime>,
}

struct Subscription {
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    deadline: Instant,
    wake: Task,
}

impl Stamp {
    pub fn new(metadata: &Metadata) -> Self {
        Self { length: metadata.len(), modified: metadata.modified().ok() }
    }

    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::new)
    }
}

impl Subscription {
    fn is_due(&self, now: Instant) -> bool {
        self.deadline < now || self.stamps.iter().any(|(path, known)| Stamp::of(path) != *known)
    }
}

impl DirectoryWatcher {
    /// Runs `wake` once any of the paths no longer has its stamp.
    pub(super) fn wake_on_change(self: &Arc<Self>, stamps: Vec<(PathBuf, Option<Stamp>)>, wake: Task) {
        let mut subscriptions = self.subscriptions.lock();
        if subscriptions.is_none() {
            let watcher = Arc::downgrade(self);
            let thread =
                std::thread::Builder::new().name("lookout".into()).spawn(move || Self::poll(&watcher));
            if thread.is_err() {
                return wake();
            }
        }
        let deadline = Instant::now() + MAX_SLEEP;
        subscriptions.get_or_insert_default().push(Subscription { stamps, deadline, wake });
    }

    fn poll(watcher: &Weak<Self>) {
        loop {
            std::thread::sleep(POLL_INTERVAL);
            let Some(watcher) = watcher.upgrade() else { return };
            // The lock is not held while file systems are asked.
            let taken = watcher.subscriptions.lock().replace(Vec::new());
            let mut subscriptions = taken.unwrap_or_default();
            let now = Instant::now();
            for due in subscriptions.extract_if(.., |subscription| subscription.is_due(now)) {
                (due.wake)();
            }
            watcher.subscriptions.lock().get_or_insert_default().append(&mut subscriptions);
        }
    }
}
