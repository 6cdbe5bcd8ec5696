//! Ways to hold a pool in a known state without depending on timing.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use flyball_pool::{Builder, Pool};

/// Longer than any test runs.
pub const NEVER: Duration = Duration::from_secs(3600);

pub const MILLISECOND: Duration = Duration::from_millis(1);

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn start(settings: Builder) -> Pool {
    settings.build().unwrap().start()
}

pub fn fixed(threads: usize) -> Pool {
    start(Pool::builder().threads(threads))
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < TIMEOUT, "the condition never came true");
        thread::sleep(MILLISECOND);
    }
}

/// Keeps its task from ending until it is dropped.
pub struct Hold(#[expect(dead_code, reason = "only its drop matters")] Sender<()>);

pub fn held_task() -> (impl FnOnce() + Send, Hold) {
    let (hold, released) = mpsc::channel();
    (move || _ = released.recv(), Hold(hold))
}

/// Returns once one more of the pool's threads is held.
pub fn occupy(pool: &Pool) -> Hold {
    let (task, hold) = held_task();
    let (started, has_started) = mpsc::channel();
    let announced = move || {
        started.send(()).unwrap();
        task();
    };
    pool.execute(announced).unwrap();
    has_started.recv_timeout(TIMEOUT).unwrap();
    hold
}

/// Which tasks ran, in order.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<&'static str>>>);

impl Log {
    pub fn task(&self, name: &'static str) -> impl FnOnce() + Send + use<> {
        let log = self.clone();
        move || log.0.lock().unwrap().push(name)
    }

    pub fn read(&self) -> String {
        self.0.lock().unwrap().join(" ")
    }
}

pub fn thread_name() -> String {
    thread::current().name().unwrap().into()
}
