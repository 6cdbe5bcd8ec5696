//! The pools that are compared, behind one interface.

use flyball_pool::Pool;

pub trait Contender: Sync {
    fn start(threads: usize) -> Self;
    fn send(&self, task: impl FnOnce() + Send + 'static);
}

pub struct Flyball<const MONITORED: bool>(Pool);

impl<const MONITORED: bool> Contender for Flyball<MONITORED> {
    fn start(threads: usize) -> Self {
        Self(Pool::builder().threads(threads).monitored(MONITORED).build().unwrap().start())
    }

    fn send(&self, task: impl FnOnce() + Send + 'static) {
        self.0.execute(task).unwrap();
    }
}

/// Has as many threads as the others only on a machine with that many CPUs.
pub struct Auto(Pool);

impl Contender for Auto {
    fn start(_threads: usize) -> Self {
        Self(Pool::builder().build().unwrap().start())
    }

    fn send(&self, task: impl FnOnce() + Send + 'static) {
        self.0.execute(task).unwrap();
    }
}

impl Contender for rayon::ThreadPool {
    fn start(threads: usize) -> Self {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    fn send(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl Contender for tokio::runtime::Runtime {
    fn start(threads: usize) -> Self {
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(threads).build().unwrap()
    }

    fn send(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(task);
    }
}

impl Contender for threadpool::ThreadPool {
    fn start(threads: usize) -> Self {
        Self::new(threads)
    }

    fn send(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}
