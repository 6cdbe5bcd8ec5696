use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use flyball_engine::MessageError;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

/// The threads that watch sockets, pipes and deadlines for a flow. They start on first use and run no step.
#[derive(Clone, Default)]
pub struct Network(Arc<LazyRuntime>);

#[derive(Default)]
struct LazyRuntime(OnceLock<io::Result<Runtime>>);

/// A task on those threads, which ends when this is dropped.
pub struct Spawned<T>(JoinHandle<Result<T, MessageError>>);

impl Network {
    /// The runtime, which is started if need be.
    pub fn handle(&self) -> Result<&Handle, MessageError> {
        let started = self.0.0.get_or_init(|| {
            // Each call in flight takes one or more descriptors, and the usual soft limit is 1,024.
            let _ = setrlimit(Resource::RLIMIT_NOFILE, descriptors(), descriptors());
            let cpus = std::thread::available_parallelism().map_or(1, usize::from);
            Builder::new_multi_thread()
                .worker_threads((cpus / 2).clamp(1, 8))
                .thread_name("network")
                .enable_all()
                .build()
        });
        started.as_ref().map(Runtime::handle).map_err(|error| {
            MessageError::new("runtime", 500, format_args!("cannot start the network threads: {error}"))
        })
    }

    /// Runs `task` until it ends or the result is dropped.
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T, MessageError>> + Send + 'static,
    ) -> Result<Spawned<T>, MessageError> {
        Ok(Spawned(self.handle()?.spawn(task)))
    }

    /// How many calls that take `each` descriptors can be in flight, with half of all left for others.
    pub fn room_for(each: usize) -> usize {
        (usize::try_from(descriptors()).unwrap_or(usize::MAX) / 2 / each).max(1)
    }
}

fn descriptors() -> u64 {
    getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(_, hard)| hard)
}

impl Drop for LazyRuntime {
    /// The last user may be one of its own tasks, and a name look-up cannot be interrupted, so this does not wait.
    fn drop(&mut self) {
        self.0.take().into_iter().flatten().for_each(Runtime::shutdown_background);
    }
}

impl<T> Future for Spawned<T> {
    type Output = Result<T, MessageError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0)
            .poll(context)
            .map(|ended| ended.unwrap_or_else(|error| Err(MessageError::new("runtime", 500, error))))
    }
}

impl<T> Drop for Spawned<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
