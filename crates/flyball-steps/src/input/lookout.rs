//! Looks after the drop folders in which nothing has happened for a while, so that each need not have a thread.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use flyball_engine::Task;
use parking_lot::Mutex;

const INTERVAL: Duration = Duration::from_secs(1);
/// Not every file system keeps a folder's time of change up to date.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct DirectoryWatcher {
    /// None while it has no thread.
    sleepers: Mutex<Option<Vec<Sleeper>>>,
}

pub(super) type Stamp = Option<(u64, Option<SystemTime>)>;

struct Sleeper {
    stamps: Vec<(PathBuf, Stamp)>,
    until: Instant,
    wake: Task,
}

pub(super) fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|facts| (facts.len(), facts.modified().ok()))
}

impl DirectoryWatcher {
    /// Runs `wake` once any of the paths no longer has its stamp.
    pub(super) fn await_change(self: &Arc<Self>, stamps: Vec<(PathBuf, Stamp)>, wake: Task) {
        let mut sleepers = self.sleepers.lock();
        if sleepers.is_none() {
            let this = Arc::downgrade(self);
            if std::thread::Builder::new().name("lookout".into()).spawn(move || Self::watch(&this)).is_err() {
                return wake();
            }
        }
        sleepers.get_or_insert_default().push(Sleeper {
            stamps,
            until: Instant::now() + LONGEST_SLEEP,
            wake,
        });
    }

    fn watch(this: &Weak<Self>) {
        loop {
            std::thread::sleep(INTERVAL);
            let Some(this) = this.upgrade() else { return };
            let Some(mut sleepers) = this.sleepers.lock().replace(Vec::new()) else { return };
            let now = Instant::now();
            let is_due = |sleeper: &mut Sleeper| {
                sleeper.until < now || sleeper.stamps.iter().any(|(path, known)| stamp(path) != *known)
            };
            sleepers.extract_if(.., is_due).for_each(|sleeper| (sleeper.wake)());
            this.sleepers.lock().get_or_insert_default().append(&mut sleepers);
        }
    }
}
