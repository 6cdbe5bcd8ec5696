//! The thread that owns the connection and commits in groups.
//!
//! Commands that arrive during one commit share the next. None gets its reply before its group is on the disk.
//! After an outage a group runs again, even if its commit may have been made. So running a command twice must do no harm.

use std::sync::mpsc::{self, Receiver};

use futures_channel::oneshot;

use crate::cluster::{Cluster, Fence};
use crate::database::Database;
use crate::outage::Backoff;
use crate::{Error, ErrorKind};

const MAX_COMMANDS_PER_COMMIT: usize = 4096;

/// Its queue is bounded by its callers, each of which waits for a reply or has one command queued at a time.
#[derive(Clone)]
pub(crate) struct StoreWriter {
    commands: mpsc::Sender<Box<dyn Command>>,
    cluster: Option<Cluster>,
    /// Once that is lost, its commands fail without being run.
    pub fence: Option<Fence>,
}

trait Command: Send {
    fn run(&mut self, database: &Database) -> Result<(), Error>;

    fn reply(self: Box<Self>, committed: Result<(), Error>);
}

struct ClosureCommand<W, T, R> {
    work: W,
    result: Option<T>,
    reply: R,
}

struct Committer {
    database: Database,
    /// The id of a process that is in no cluster.
    node: i64,
    cluster: Option<Cluster>,
}

impl StoreWriter {
    pub fn start(database: Database, node: i64, cluster: Option<Cluster>) -> Result<Self, Error> {
        let (commands, receiver) = mpsc::channel();
        let mut committer = Committer { database, node, cluster: cluster.clone() };
        std::thread::Builder::new()
            .name("state".into())
            .spawn(move || committer.serve(&receiver))
            .map_err(|_| thread_ended())?;
        Ok(Self { commands, cluster, fence: None })
    }

    /// Whether the process has lost its place in its cluster, or the writer its fence. Its user is then about to end.
    pub fn has_lost_cluster(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| cluster.failure().is_some())
            || self.fence.as_ref().is_some_and(Fence::is_lost)
    }

    /// Queues `work` at once. The future gives its result when that is on the disk.
    pub fn run<T, W>(&self, work: W) -> impl Future<Output = Result<T, Error>> + Send + use<T, W>
    where
        T: Send + 'static,
        W: Fn(&Database) -> Result<T, Error> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        self.send(work, move |result| drop(sender.send(result)));
        async move { receiver.await.map_err(|_| thread_ended())? }
    }

    /// Like [`Self::run`], for a thread that may block.
    pub fn run_blocking<T: Send + 'static>(
        &self,
        work: impl Fn(&Database) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = mpsc::channel();
        self.send(work, move |result| drop(sender.send(result)));
        receiver.recv().map_err(|_| thread_ended())?
    }

    fn send<T: Send + 'static>(
        &self,
        work: impl Fn(&Database) -> Result<T, Error> + Send + 'static,
        reply: impl FnOnce(Result<T, Error>) + Send + 'static,
    ) {
        let fence = self.fence.clone();
        // The inner error is this command's alone, and does not fail its group.
        let work = move |database: &Database| match &fence {
            Some(fence) if fence.is_lost() => {
                Ok(Err(database.error(ErrorKind::InUse, "another server has taken over this job")))
            }
            _ => work(database).map(Ok),
        };
        let reply = |result: Result<Result<T, Error>, Error>| reply(result.flatten());
        // If the thread has ended, dropping `reply` says so.
        let _ = self.commands.send(Box::new(ClosureCommand { work, result: None, reply }));
    }
}

fn thread_ended() -> Error {
    Error::new(ErrorKind::Other, "the thread for the state has ended")
}

impl Committer {
    fn serve(&mut self, commands: &Receiver<Box<dyn Command>>) {
        while let Ok(first) = commands.recv() {
            let mut group = vec![first];
            group.extend(commands.try_iter().take(MAX_COMMANDS_PER_COMMIT - 1));
            let committed = self.commit(&mut group).or_else(|error| self.retry(error, &mut group));
            for command in group {
                command.reply(committed.clone());
            }
        }
    }

    fn retry(&mut self, error: Error, group: &mut [Box<dyn Command>]) -> Result<(), Error> {
        let Some(cluster) = self.cluster.clone() else { return Err(error) };
        Backoff::with_free_retry(&cluster.outages).retry(error, || {
            self.database.reconnect(&cluster.outages)?;
            self.commit(group)
        })
    }

    fn commit(&self, group: &mut [Box<dyn Command>]) -> Result<(), Error> {
        let node = self.cluster.as_ref().map_or(Ok(self.node), Cluster::node)?;
        let mut attempt = || {
            self.database.begin(node)?;
            for command in &mut *group {
                command.run(&self.database)?;
            }
            self.database.commit()
        };
        attempt().inspect_err(|_| drop(self.database.execute("ROLLBACK", &[])))
    }
}

impl<W, T, R> Command for ClosureCommand<W, T, R>
where
    T: Send,
    W: Fn(&Database) -> Result<T, Error> + Send,
    R: FnOnce(Result<T, Error>) + Send,
{
    fn run(&mut self, database: &Database) -> Result<(), Error> {
        self.result = Some((self.work)(database)?);
        Ok(())
    }

    fn reply(self: Box<Self>, committed: Result<(), Error>) {
        let Self { result, reply, .. } = *self;
        reply(committed.map(|()| result.expect("every command of a committed group has run")));
    }
}
