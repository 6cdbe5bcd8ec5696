//! How other threads reach the host: they send it commands, which it runs in its next round.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use flyball_component::Logger;
use flyball_store::{Error, ErrorKind, WorkflowStore};
use flyball_workflow::ExpressionConfig;
use parking_lot::Mutex;

use super::calls::CallDispatcher;
use super::changes::ChangeCounter;
use super::{Host, Round};
use crate::executor::CallExecutor;

/// Work for a round. It returns what is to be done after the commit. It runs again if its round is lost.
pub(super) type Command = Box<dyn Fn(&mut Round<'_>) -> Result<Reply, Error> + Send>;
pub(super) type Reply = Box<dyn FnOnce()>;

pub(super) enum Request {
    Run(Command),
    Shutdown,
}

/// The host's queue. It is bounded by its senders, each of which waits for a reply or has one call in flight.
#[derive(Clone)]
pub(crate) struct CommandSender(Sender<Request>);

/// The running host. Dropping it shuts the host down.
pub(crate) struct HostHandle {
    pub commands: CommandSender,
    pub changes: Arc<ChangeCounter>,
    /// Why the thread has ended. The thread holds the lock until then, so that whoever loses a reply finds the reason.
    failure: Arc<Mutex<Option<Error>>>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl CommandSender {
    /// Has `work` done in the next round, and does not wait for it.
    pub fn send(&self, work: impl Fn(&mut Round<'_>) -> Result<(), Error> + Send + 'static) {
        self.send_with_reply(work, drop);
    }

    /// `reply` gets the result of `work` after the commit. It is dropped if the host stops before that.
    fn send_with_reply<T: 'static>(
        &self,
        work: impl Fn(&mut Round<'_>) -> Result<T, Error> + Send + 'static,
        reply: impl FnOnce(T) + Clone + Send + 'static,
    ) {
        let command: Command = Box::new(move |round| {
            let result = work(round)?;
            let reply = reply.clone();
            Ok(Box::new(|| reply(result)))
        });
        let _ = self.0.send(Request::Run(command));
    }

    fn shut_down(&self) {
        let _ = self.0.send(Request::Shutdown);
    }
}

impl HostHandle {
    pub fn start(
        store: WorkflowStore,
        setting: ExpressionConfig,
        executor: Arc<dyn CallExecutor>,
        log: Logger,
    ) -> Result<Self, Error> {
        let (sender, requests) = mpsc::channel();
        let commands = CommandSender(sender);
        let changes = Arc::new(ChangeCounter::default());
        let failure = Arc::new(Mutex::new(None));
        let mut host = Host::new(setting, CallDispatcher::new(commands.clone(), executor, log));
        let run = {
            let changes = changes.clone();
            let failure = failure.clone();
            move || {
                let mut failure = failure.lock();
                *failure = host.run(store, requests, &changes).err();
                drop(failure);
                changes.increment();
                host.cancel_calls();
            }
        };
        let thread = std::thread::Builder::new().name("workflows".into()).spawn(run).map_err(|error| {
            Error::new(ErrorKind::Other, format_args!("cannot start the thread for workflows: {error}"))
        })?;
        Ok(Self { commands, changes, failure, thread: Mutex::new(Some(thread)) })
    }

    /// Runs `work` in the next round, and returns its result once that is committed.
    pub fn execute<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Round<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = mpsc::channel();
        self.commands.send_with_reply(work, move |result| drop(sender.send(result)));
        receiver.recv().map_err(|_| self.stopped_error())
    }

    /// Why a reply has been lost. It blocks until the thread has ended.
    fn stopped_error(&self) -> Error {
        let failure = self.failure.lock().clone();
        failure.unwrap_or_else(|| Error::new(ErrorKind::Other, "workflows have stopped"))
    }

    /// The error that has ended the thread, if one has.
    pub fn failure(&self) -> Option<Error> {
        self.failure.try_lock()?.clone()
    }

    /// Returns once the last round is committed and all calls are cancelled.
    pub fn close(&self) {
        self.commands.shut_down();
        let mut thread = self.thread.lock();
        if let Some(thread) = thread.take() {
            let _ = thread.join();
        }
    }
}

impl Drop for HostHandle {
    fn drop(&mut self) {
        self.commands.shut_down();
    }
}
