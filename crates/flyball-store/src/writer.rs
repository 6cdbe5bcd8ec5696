//! The thread that owns the connection and commits in groups.
//!
//! Commands that arrive during one commit share the next. None gets its reply before its group is on the disk.

use std::sync::mpsc::{self, Receiver};

use futures_channel::oneshot;

use crate::database::Database;
use crate::{Error, ErrorKind};

const MAX_COMMANDS_PER_COMMIT: usize = 4096;

/// Its queue is bounded by its callers, each of which waits for a reply or has one command queued at a time.
#[derive(Clone)]
pub(crate) struct StoreWriter(mpsc::Sender<Box<dyn Command>>);

trait Command: Send {
    fn run(&mut self, database: &Database) -> Result<(), Error>;

    fn reply(self: Box<Self>, committed: Result<(), Error>);
}

struct ClosureCommand<W, T, R> {
    work: Option<W>,
    result: Option<T>,
    reply: R,
}

impl StoreWriter {
    pub fn start(database: Database, node: i64) -> Result<Self, Error> {
        let (sender, commands) = mpsc::channel();
        std::thread::Builder::new()
            .name("state".into())
            .spawn(move || serve(&database, node, &commands))
            .map_err(|_| thread_ended())?;
        Ok(Self(sender))
    }

    /// Queues `work` at once. The future gives its result when that is on the disk.
    pub fn run<T, W>(&self, work: W) -> impl Future<Output = Result<T, Error>> + Send + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce(&Database) -> Result<T, Error> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        self.send(work, move |result| drop(sender.send(result)));
        async move { receiver.await.map_err(|_| thread_ended())? }
    }

    /// Like [`Self::run`], for a thread that may block.
    pub fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = mpsc::channel();
        self.send(work, move |result| drop(sender.send(result)));
        receiver.recv().map_err(|_| thread_ended())?
    }

    fn send<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, Error> + Send + 'static,
        reply: impl FnOnce(Result<T, Error>) + Send + 'static,
    ) {
        // If the thread has ended, dropping `reply` says so.
        let _ = self.0.send(Box::new(ClosureCommand { work: Some(work), result: None, reply }));
    }
}

fn thread_ended() -> Error {
    Error::new(ErrorKind::Other, "the thread for the state has ended")
}

fn serve(database: &Database, node: i64, commands: &Receiver<Box<dyn Command>>) {
    while let Ok(first) = commands.recv() {
        let mut group = vec![first];
        group.extend(commands.try_iter().take(MAX_COMMANDS_PER_COMMIT - 1));
        let committed = commit(database, node, &mut group);
        if committed.is_err() {
            let _ = database.execute("ROLLBACK", &[]);
        }
        for command in group {
            command.reply(committed.clone());
        }
    }
}

fn commit(database: &Database, node: i64, group: &mut [Box<dyn Command>]) -> Result<(), Error> {
    database.begin(node)?;
    for command in group {
        command.run(database)?;
    }
    database.commit()
}

impl<W, T, R> Command for ClosureCommand<W, T, R>
where
    T: Send,
    W: FnOnce(&Database) -> Result<T, Error> + Send,
    R: FnOnce(Result<T, Error>) + Send,
{
    fn run(&mut self, database: &Database) -> Result<(), Error> {
        if let Some(work) = self.work.take() {
            self.result = Some(work(database)?);
        }
        Ok(())
    }

    fn reply(self: Box<Self>, committed: Result<(), Error>) {
        let Self { result, reply, .. } = *self;
        reply(committed.map(|()| result.expect("every command of a committed group has run")));
    }
}
