//! The threads that a server has besides its supervisor, and the bounded set on which they do what may take long.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread::Builder;

use flyball_store::{Error, ErrorKind};

use super::cluster::sync;
use super::{Jobs, retention, watch};

const MAX_WORKERS: usize = 64;

impl Jobs {
    pub(super) fn start_background_work(self: &Arc<Self>) -> Result<(), Error> {
        self.start_thread("watch", watch::run)?;
        self.start_thread("servers", sync::run)?;
        self.start_thread("retention", retention::run)
    }

    fn start_thread(self: &Arc<Self>, name: &str, run: fn(&Weak<Self>)) -> Result<(), Error> {
        let jobs = Arc::downgrade(self);
        let started = Builder::new().name(name.into()).spawn(move || run(&jobs));
        started
            .map(drop)
            .map_err(|error| Error::new(ErrorKind::Other, format_args!("cannot start a thread: {error}")))
    }

    /// Does `work` on a thread of its own. False if there is none to be had, so that the caller tries again later.
    pub(super) fn work_in_background(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) -> bool {
        if Arc::strong_count(&self.workers) > MAX_WORKERS {
            return false;
        }
        let jobs = self.clone();
        let permit = self.workers.clone();
        let worker = Builder::new().name("starting".into()).stack_size(crate::STACK_BYTES).spawn(move || {
            let _permit = permit;
            work(&jobs);
        });
        worker.is_ok()
    }

    /// Like [`Self::work_in_background`], with the lock of the job `id`. It does nothing if that is held, or the server stops.
    pub(super) fn work_on(self: &Arc<Self>, id: &str, work: impl FnOnce(&Self) + Send + 'static) {
        if self.launcher.as_ref().is_none_or(|launcher| launcher.id_locks.is_held(id)) {
            return;
        }
        let id = id.to_string();
        self.work_in_background(move |jobs| {
            let id_lock = jobs.launcher.as_ref().and_then(|launcher| launcher.id_locks.try_lock(&id));
            if id_lock.is_some() && !jobs.is_closing.load(Relaxed) {
                work(jobs);
            }
        });
    }
}
