//! Named locks and counted places, which messages wait for without a thread.

mod cycles;
mod table;
mod view;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use parking_lot::Mutex;

use crate::level::Level;
use crate::tally::Tally;
use crate::{MessageError, Retryability};
use table::{Id, Table};
pub use view::{LockParticipant, LockSnapshot};

/// The locks of a process.
#[derive(Default)]
pub struct Locks(Mutex<State>, OnceLock<Box<dyn DistributedLock>>);

/// Decides between processes that share their locks. It is asked once a claim has the locks within this one.
pub trait DistributedLock: Send + Sync {
    /// Gets in line for all of `names` at once.
    fn bid(&self, names: &[Arc<str>]) -> Box<dyn LockRequest>;
}

/// A place in an [`DistributedLock`]'s line. Dropping it gives up the locks.
pub trait LockRequest: Send + Sync {
    /// Ready once it has them.
    fn poll(&self, context: &Context<'_>) -> Poll<()>;
}

#[derive(Default)]
struct State {
    table: Table,
    next: Id,
    wakers: HashMap<Id, Waker>,
    refused: HashMap<Id, MessageError>,
}

/// Something that a number of claims can have at once.
pub struct Permits {
    level: Arc<Level>,
    description: String,
}

pub(crate) struct Request {
    pub names: Vec<Arc<str>>,
    pub places: Option<Arc<Permits>>,
    /// Whether locks that are taken inside it stay held until it ends.
    pub keeps: bool,
    pub claimant: Claimant,
}

pub(crate) struct Claimant {
    pub step: Arc<Tally>,
    pub message: String,
    pub since: Instant,
}

/// A turn at some locks and a place. It ends when its last clone is dropped.
#[derive(Clone)]
pub struct Claim(Arc<Standing>);

struct Standing {
    locks: Arc<Locks>,
    id: Id,
    is_kept: bool,
    parent: Option<Claim>,
    /// The names that it has to get from the arbiter, its bid for them, and those that it keeps for claims inside it.
    shared: Vec<Arc<str>>,
    bid: OnceLock<Option<Arc<Won>>>,
    kept: Mutex<Vec<Arc<Won>>>,
}

struct Won {
    names: Vec<Arc<str>>,
    bid: Box<dyn LockRequest>,
}

impl Permits {
    /// `description` names one of them in the error for a cycle, as in "a connection to …".
    pub fn new(count: usize, description: String) -> Arc<Self> {
        Self::under(Level::fixed(count, None), description)
    }

    pub(crate) fn under(level: Arc<Level>, description: String) -> Arc<Self> {
        Arc::new(Self { level, description })
    }
}

impl Locks {
    /// From now on, a lock also has to be won from `arbiter`.
    pub fn share(&self, arbiter: Box<dyn DistributedLock>) {
        self.1.get_or_init(|| arbiter);
    }

    /// Gets in line. Locks that `parent` holds are open to this claim.
    pub(crate) fn claim(self: &Arc<Self>, mut request: Request, parent: Option<&Claim>) -> Claim {
        request.names.sort();
        request.names.dedup();
        let is_kept = request.keeps || parent.is_some_and(Claim::is_kept);
        let shared = if self.1.get().is_some() { request.names.clone() } else { Vec::new() };
        let id = self.change(|state| {
            state.next += 1;
            state.table.insert(state.next, parent.map(|parent| parent.0.id), Arc::new(request));
            state.next
        });
        Claim(Arc::new(Standing {
            locks: self.clone(),
            id,
            is_kept,
            parent: parent.cloned(),
            shared,
            bid: OnceLock::new(),
            kept: Mutex::default(),
        }))
    }

    /// Takes up a change of level, and says whether a claim lacks nothing but one of these places.
    pub(crate) fn fill(&self, places: &Arc<Permits>) -> bool {
        self.change(|state| {
            state.table.fill(places);
            state.table.has_line(places)
        })
    }

    /// Refuses one claim of each cycle of waits.
    pub(crate) fn break_cycles(&self) {
        let state = self.0.lock();
        if state.table.claims.values().all(|entry| entry.is_granted || entry.parent.is_none()) {
            return;
        }
        let table = state.table.clone();
        drop(state);
        for (victim, wanted) in cycles::victims(table) {
            let reason = format_args!(
                "a cycle of waits: this message needs {}, whose holder waits for this message; take the locks \
                 together in one `synchronized`, or always in one order",
                wanted.join(", whose holder needs ")
            );
            let failure =
                MessageError::new("deadlock", 409, reason).with_retryability(Retryability::Transient, None);
            self.change(|state| {
                if state.table.claims.get(&victim).is_some_and(|entry| !entry.is_granted) {
                    state.table.remove(victim);
                    state.refused.insert(victim, failure);
                    state.table.granted.push(victim);
                }
            });
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.lock();
        let answer = change(&mut state);
        let State { table, wakers, .. } = &mut *state;
        let woken: Vec<_> = table.granted.drain(..).filter_map(|id| wakers.remove(&id)).collect();
        drop(state);
        woken.into_iter().for_each(Waker::wake);
        answer
    }
}

impl Claim {
    pub(crate) fn poll(&self, context: &Context<'_>) -> Poll<Result<(), MessageError>> {
        let mut state = self.0.locks.0.lock();
        match state.refused.get(&self.0.id) {
            Some(failure) => Poll::Ready(Err(failure.clone())),
            None if state.table.claims[&self.0.id].is_granted => {
                drop(state);
                let won = self.0.bid.get_or_init(|| self.bid());
                won.as_ref().map_or(Poll::Ready(()), |won| won.bid.poll(context)).map(Ok)
            }
            None => {
                state.wakers.insert(self.0.id, context.waker().clone());
                Poll::Pending
            }
        }
    }

    /// Bids for the names that no claim around this one has.
    fn bid(&self) -> Option<Arc<Won>> {
        let around = || std::iter::successors(self.0.parent.as_ref(), |claim| claim.0.parent.as_ref());
        let has = |claim: &Self, name| {
            claim.0.shared.contains(name) || claim.0.kept.lock().iter().any(|won| won.names.contains(name))
        };
        let names: Vec<_> =
            self.0.shared.iter().filter(|name| !around().any(|claim| has(claim, name))).cloned().collect();
        let arbiter = self.0.locks.1.get().filter(|_| !names.is_empty())?;
        let won = Arc::new(Won { bid: arbiter.bid(&names), names });
        if let Some(transaction) = around().filter(|claim| claim.is_kept()).last() {
            transaction.0.kept.lock().push(won.clone());
        }
        Some(won)
    }

    /// Whether this is a transaction's claim, or is inside one.
    pub(crate) fn is_kept(&self) -> bool {
        self.0.is_kept
    }
}

impl Drop for Standing {
    fn drop(&mut self) {
        // First, so that the next claim in this process joins the arbiter's line behind those of others.
        (self.bid, self.kept) = Default::default();
        self.locks.change(|state| {
            state.wakers.remove(&self.id);
            state.refused.remove(&self.id);
            state.table.remove(self.id);
        });
    }
}
