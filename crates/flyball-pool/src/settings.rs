//! A pool's settings, which the builder fills in and the scheduler reads.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use crate::control::Change;
use crate::{Size, ThreadRefused};

/// What happens to a new task when every thread is busy and the queue is full.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// The sender waits for room. The pool's own threads never wait, since only they can make room:
    /// their tasks are accepted over the limit.
    #[default]
    Wait,
    /// The sender gets [`Rejected::Full`](crate::Rejected::Full).
    Reject,
}

/// [`Builder`](crate::Builder) documents each field.
#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub name: String,
    pub size: Size,
    pub stack_size: Option<usize>,
    pub capacity: usize,
    pub when_full: WhenFull,
    pub monitored: bool,
    pub on_thread_refused: Handler<ThreadRefused>,
    pub on_resize: Handler<Change>,
}

pub(crate) struct Handler<Event>(pub Arc<dyn Fn(&Event) + Send + Sync>);

impl<Event> Clone for Handler<Event> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<Event> fmt::Debug for Handler<Event> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            name: "pool".into(),
            size: Size::auto(),
            stack_size: None,
            capacity: 65_536,
            when_full: WhenFull::Wait,
            monitored: false,
            on_thread_refused: Handler(Arc::new(|refusal| {
                // Unlike `eprintln!`, this does not panic when standard error is closed.
                let _ = writeln!(std::io::stderr(), "warning: {refusal}");
            })),
            on_resize: Handler(Arc::new(|_| ())),
        }
    }
}
