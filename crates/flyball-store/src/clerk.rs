//! The thread that owns the connection. All that is asked of it during one commit shares the next.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use futures_channel::oneshot;
use rusqlite::{Connection, TransactionBehavior};

use crate::Error;
use crate::turnstile::Turnstile;

const MOST_PER_COMMIT: usize = 4096;

/// Its queue is bounded by its callers, each of which waits for an answer or has one errand out at a time.
#[derive(Clone)]
pub(crate) struct Clerk {
    errands: mpsc::Sender<Box<dyn Errand>>,
    pub file: Arc<Path>,
}

trait Errand: Send {
    fn run(&mut self, connection: &Connection) -> rusqlite::Result<()>;

    fn answer(self: Box<Self>, committed: Result<(), Error>);
}

struct Asked<W, T, A> {
    work: Option<W>,
    result: Option<T>,
    answer: A,
}

impl Clerk {
    pub fn start(mut connection: Connection, file: PathBuf) -> Result<Self, Error> {
        let (errands, inbox) = mpsc::channel::<Box<dyn Errand>>();
        let clerk = Self { errands, file: file.as_path().into() };
        let turnstile = Turnstile::beside(Some(&file))?;
        let serve = move || {
            while let Ok(first) = inbox.recv() {
                let mut group: Vec<_> =
                    [first].into_iter().chain(inbox.try_iter()).take(MOST_PER_COMMIT).collect();
                let committed = commit(&mut connection, &turnstile, &mut group)
                    .map_err(|error| Error::about(&file, error));
                group.into_iter().for_each(|errand| errand.answer(committed.clone()));
            }
        };
        std::thread::Builder::new()
            .name("state".into())
            .spawn(serve)
            .map_err(|error| Error::about(&clerk.file, error))?;
        Ok(clerk)
    }

    /// Queues `work` at once. The future gives its result when that is on the disk.
    pub fn ask<T, W>(&self, work: W) -> impl Future<Output = Result<T, Error>> + Send + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    {
        let ((sender, receiver), file) = (oneshot::channel(), self.file.clone());
        self.send(work, move |result| drop(sender.send(result)));
        async move { receiver.await.map_err(|_| Error::about(&file, "its thread has ended"))? }
    }

    pub fn settle(&self) {
        let (sender, receiver) = mpsc::channel::<()>();
        self.send(|_| Ok(()), move |_| drop(sender));
        let _ = receiver.recv();
    }

    fn send<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
        answer: impl FnOnce(Result<T, Error>) + Send + 'static,
    ) {
        // If the thread has gone, dropping `answer` says so.
        let _ = self.errands.send(Box::new(Asked { work: Some(work), result: None, answer }));
    }
}

fn commit(
    connection: &mut Connection,
    turnstile: &Turnstile,
    group: &mut [Box<dyn Errand>],
) -> rusqlite::Result<()> {
    let transaction =
        turnstile.pass(|| connection.transaction_with_behavior(TransactionBehavior::Immediate))?;
    group.iter_mut().try_for_each(|errand| errand.run(&transaction))?;
    transaction.commit()
}

impl<W, T, A> Errand for Asked<W, T, A>
where
    T: Send,
    W: FnOnce(&Connection) -> rusqlite::Result<T> + Send,
    A: FnOnce(Result<T, Error>) + Send,
{
    fn run(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        self.result = self.work.take().map(|work| work(connection)).transpose()?;
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<(), Error>) {
        let Self { result, answer, .. } = *self;
        answer(committed.map(|()| result.expect("every errand of a committed group has run")));
    }
}
