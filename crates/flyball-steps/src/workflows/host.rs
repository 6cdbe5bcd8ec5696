//! The thread that runs workflows, and the way to it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use flyball_engine::Task;
use flyball_store::{Error, Family, Lease, Share, WorkflowStore};
use flyball_workflow::{Instance, Library, Setting, Time};
use parking_lot::{Condvar, Mutex};

use super::calls::Caller;
use super::index::Index;
use super::starter::Starter;
use super::{Round, now, setting};
use crate::calls::Spawned;
use crate::{Limits, Log};

/// How often levels are reconsidered and other processes' commits looked for.
const TICK: Duration = Duration::from_millis(50);
const IDLE_TICK: Duration = Duration::from_millis(250);
const IDLE_AFTER: Duration = Duration::from_secs(3);
/// How often the work of nodes that have died is looked for.
const RECOVERY: Duration = Duration::from_secs(1);
const MAX_ERRANDS: usize = 8192;

/// It gives what is to be done after the commit.
pub(super) type Errand = Box<dyn FnOnce(&mut Round<'_>) -> Result<Box<dyn FnOnce()>, Error> + Send>;

/// Its queue is bounded by its senders, each of which waits for an answer or has one call in flight.
#[derive(Clone)]
pub(super) struct Mailbox(Sender<Option<Errand>>);

pub(super) struct Link {
    pub mailbox: Mailbox,
    pub news: Arc<News>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// Counts the commits that have changed something.
#[derive(Default)]
pub(super) struct News {
    count: Mutex<u64>,
    changed: Condvar,
    sleepers: Mutex<Vec<Task>>,
    failure: Mutex<Option<Error>>,
}

/// What outlasts a round.
pub(super) struct Host {
    pub tenants: Vec<Tenant>,
    /// Those that flows in this process read.
    pub channels: HashSet<String>,
    pub residents: HashMap<i64, CachedInstance>,
    /// By definition and file. One is kept while a file, a resident or `recent` has it.
    pub libraries: HashMap<(i64, String), Weak<Library>>,
    pub recent: std::collections::VecDeque<Arc<Library>>,
    pub setting: Setting,
    pub index: Index,
    pub caller: Caller,
    pub next_cleaning: Time,
    /// By the ids of their jobs.
    pub starters: BTreeMap<String, Starter>,
}

pub(super) struct Tenant {
    pub share: Share,
    /// Once this is set, it gets no more turns and starts no more calls.
    pub is_draining: Arc<AtomicBool>,
    pub _lease: Option<Lease>,
}

/// An instance with calls in flight.
pub(super) struct CachedInstance {
    pub instance: Instance,
    pub turns: i64,
    pub library: Arc<Library>,
    pub file: String,
    pub workflow: String,
    pub family: Family,
    /// By their serial numbers. Dropping one cancels it.
    pub flights: HashMap<u64, Spawned<()>>,
}

impl CachedInstance {
    pub fn is_in(&self, share: &Share) -> bool {
        share.has(&self.workflow, self.family)
    }
}

impl Mailbox {
    /// Has `work` done in the next round.
    pub fn tell(&self, work: impl FnOnce(&mut Round<'_>) -> Result<(), Error> + Send + 'static) {
        self.send(Box::new(|round| work(round).map(|()| Box::new(|| {}) as _)));
    }

    fn send(&self, errand: Errand) {
        // If the thread has gone, dropping the errand says so.
        let _ = self.0.send(Some(errand));
    }
}

impl Link {
    pub fn start(ledger: WorkflowStore, limits: Limits, log: Arc<dyn Log>) -> Result<Self, Error> {
        let (sender, inbox) = mpsc::channel();
        let (mailbox, news) = (Mailbox(sender), Arc::new(News::default()));
        let mut host = Host {
            tenants: Vec::new(),
            channels: HashSet::new(),
            residents: HashMap::new(),
            libraries: HashMap::new(),
            recent: Default::default(),
            setting: setting(&limits),
            index: Index::default(),
            caller: Caller::new(mailbox.clone(), limits, log),
            next_cleaning: 0,
            starters: BTreeMap::new(),
        };
        let own_news = news.clone();
        let serve = move || {
            // Those who wait for an answer learn the reason once this lock is free.
            let mut failure = own_news.failure.lock();
            *failure = host.serve(ledger, inbox, &own_news).err();
            drop(failure);
            own_news.spread();
            host.residents.clear();
            host.caller.wait_for_cancelled();
        };
        let thread = std::thread::Builder::new().name("workflows".into()).spawn(serve);
        let thread = thread.map_err(|error| format!("cannot start the thread for workflows: {error}"))?;
        Ok(Self { mailbox, news, thread: Mutex::new(Some(thread)) })
    }

    pub fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Round<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, receiver) = mpsc::channel();
        self.mailbox.send(Box::new(|round| {
            let result = work(round)?;
            Ok(Box::new(move || drop(sender.send(result))))
        }));
        receiver.recv().map_err(|_| {
            self.news.failure.lock().clone().unwrap_or(String::from("workflows have stopped").into())
        })
    }

    pub fn close(&self) {
        let _ = self.mailbox.0.send(None);
        let _ = self.thread.lock().take().map(JoinHandle::join);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = self.mailbox.0.send(None);
    }
}

impl News {
    /// The count, once it is not `known` or `patience` has passed.
    pub fn after(&self, known: Option<u64>, patience: Duration) -> u64 {
        let mut count = self.count.lock();
        self.changed.wait_while_for(&mut count, |count| Some(*count) == known, patience);
        *count
    }

    /// Runs `task` once the count is not `known`.
    pub fn then(&self, known: u64, task: Task) {
        let count = self.count.lock();
        if *count == known {
            return self.sleepers.lock().push(task);
        }
        drop(count);
        task();
    }

    /// Why the thread has ended, if it has.
    pub fn failure(&self) -> Option<Error> {
        self.failure.try_lock()?.clone()
    }

    fn spread(&self) {
        *self.count.lock() += 1;
        self.changed.notify_all();
        let sleepers = std::mem::take(&mut *self.sleepers.lock());
        sleepers.into_iter().for_each(|task| task());
    }
}

impl Host {
    /// An error ends it, since what is in memory may then be ahead of what is stored.
    fn serve(
        &mut self,
        mut ledger: WorkflowStore,
        inbox: Receiver<Option<Errand>>,
        news: &News,
    ) -> Result<(), Error> {
        let (mut due, mut recovered, mut worked) = (None::<Time>, Instant::now(), Instant::now());
        loop {
            let is_idle = self.residents.is_empty() && !ledger.is_shared() && worked.elapsed() > IDLE_AFTER;
            let tick = if is_idle { IDLE_TICK } else { TICK };
            let patience =
                due.map_or(tick, |due| tick.min(Duration::from_micros((due - now()).max(0) as u64)));
            let mut mail = Vec::from_iter(inbox.recv_timeout(patience));
            mail.extend(inbox.try_iter().take(MAX_ERRANDS));
            let (is_closing, has_news) = (mail.iter().any(Option::is_none), ledger.has_news()?);
            self.caller.tick();
            let must_recover = ledger.is_shared() && recovered.elapsed() > RECOVERY;
            if mail.is_empty() && !has_news && !must_recover && due.is_none_or(|due| due > now()) {
                continue;
            }
            worked = Instant::now();
            let mut round = Round::new(ledger.begin()?, self);
            let replies =
                mail.into_iter().flatten().map(|errand| errand(&mut round)).collect::<Result<Vec<_>, _>>()?;
            if must_recover {
                recovered = Instant::now();
                round.recover()?;
            }
            due = round.give_turns()?.into_iter().chain(round.start_scheduled()?).min();
            if round.commit()? || has_news {
                news.spread();
            }
            replies.into_iter().for_each(|reply| reply());
            if is_closing {
                return Ok(());
            }
        }
    }
}
