//! The thread that owns the connection. All that is asked of it during one commit shares the next.

use std::sync::mpsc;

use futures_channel::oneshot;

use crate::Error;
use crate::database::Database;

const MAX_PER_COMMIT: usize = 4096;

/// Its queue is bounded by its callers, each of which waits for an answer or has one errand out at a time.
#[derive(Clone)]
pub(crate) struct Clerk(mpsc::Sender<Box<dyn Errand>>);

trait Errand: Send {
    fn run(&mut self, database: &Database) -> Result<(), Error>;

    fn answer(self: Box<Self>, committed: Result<(), Error>);
}

struct Asked<W, T, A> {
    work: Option<W>,
    result: Option<T>,
    answer: A,
}

fn gone() -> Error {
    String::from("the thread for the state has ended").into()
}

impl Clerk {
    pub fn start(database: Database, node: i64) -> Result<Self, Error> {
        let (errands, inbox) = mpsc::channel::<Box<dyn Errand>>();
        let serve = move || {
            while let Ok(first) = inbox.recv() {
                let mut group: Vec<_> =
                    [first].into_iter().chain(inbox.try_iter()).take(MAX_PER_COMMIT).collect();
                let committed =
                    commit(&database, node, &mut group).inspect_err(|_| drop(database.run("ROLLBACK", &[])));
                group.into_iter().for_each(|errand| errand.answer(committed.clone()));
            }
        };
        std::thread::Builder::new().name("state".into()).spawn(serve).map_err(|_| gone())?;
        Ok(Self(errands))
    }

    /// Queues `work` at once. The future gives its result when that is on the disk.
    pub fn ask<T, W>(&self, work: W) -> impl Future<Output = Result<T, Error>> + Send + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce(&Database) -> Result<T, Error> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        self.send(work, move |result| drop(sender.send(result)));
        async move { receiver.await.map_err(|_| gone())? }
    }

    /// Like [`Self::ask`], for a thread that may block.
    pub fn wait<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = mpsc::channel();
        self.send(work, move |result| drop(sender.send(result)));
        receiver.recv().map_err(|_| gone())?
    }

    fn send<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, Error> + Send + 'static,
        answer: impl FnOnce(Result<T, Error>) + Send + 'static,
    ) {
        // If the thread has gone, dropping `answer` says so.
        let _ = self.0.send(Box::new(Asked { work: Some(work), result: None, answer }));
    }
}

fn commit(database: &Database, node: i64, group: &mut [Box<dyn Errand>]) -> Result<(), Error> {
    database.begin(node, false)?;
    group.iter_mut().try_for_each(|errand| errand.run(database))?;
    database.commit(false)
}

impl<W, T, A> Errand for Asked<W, T, A>
where
    T: Send,
    W: FnOnce(&Database) -> Result<T, Error> + Send,
    A: FnOnce(Result<T, Error>) + Send,
{
    fn run(&mut self, database: &Database) -> Result<(), Error> {
        self.result = self.work.take().map(|work| work(database)).transpose()?;
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<(), Error>) {
        let Self { result, answer, .. } = *self;
        answer(committed.map(|()| result.expect("every errand of a committed group has run")));
    }
}
