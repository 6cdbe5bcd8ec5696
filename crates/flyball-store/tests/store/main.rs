//! The store through its interface. Tests use SQLite unless they say otherwise.

#[cfg(feature = "postgres")]
mod batches;
mod checkpoints;
mod errors;
mod formats;
mod jobs;
mod leases;
mod namespaces;
mod opening;
#[cfg(feature = "postgres")]
mod outages;
#[cfg(feature = "postgres")]
mod postgres;
mod workflows;

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use flyball_store::{Error, Store};
use tempfile::TempDir;

/// A folder for state, which is removed when it is dropped.
struct StateDir(TempDir);

impl StateDir {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn open(&self) -> Store {
        Store::open(self.0.path()).unwrap()
    }

    fn open_error(&self) -> Error {
        Store::open(self.0.path()).err().expect("the state is refused")
    }

    fn file(&self) -> PathBuf {
        self.0.path().join("state.db")
    }

    /// A connection that bypasses the store.
    fn sqlite(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.file()).unwrap()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return value,
            Poll::Pending => thread::park(),
        }
    }
}
