//! The thread that runs workflows.
//!
//! It works in rounds. A round is one transaction: it runs the commands that have arrived during the last commit, gives
//! turns to the instances that are due, and commits. Only then does it reply and make calls. An instance is in memory
//! only during its turn and while it has calls in flight, but for a few large ones in `resting`.
//!
//! A round that is lost in an outage of the store is rolled back, and runs again with the same commands.

mod calls;
mod changes;
mod children;
mod event_index;
mod handle;
mod limiter;
mod owner;
mod resting;
mod rollback;
mod round;
mod scheduler;
mod turn;
mod undoing;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flyball_component::Spawned;
use flyball_store::{Error, InstanceSet, RootId, WorkflowStore};
use flyball_workflow::{ExpressionConfig, Instance, Library, Time};

use crate::time::{now, until};
use calls::CallDispatcher;
use changes::ChangeCounter;
use event_index::EventIndex;
pub(crate) use handle::HostHandle;
use handle::{Command, Reply, Request};
use owner::Assignment;
pub(crate) use owner::Owner;
use resting::RestingInstances;
pub(crate) use round::{EventOptions, Round, StartRequest};
use scheduler::Scheduler;
pub(crate) use turn::result_of;

/// How often concurrency limits are reconsidered and other processes' commits looked for.
const TICK: Duration = Duration::from_millis(50);
const IDLE_TICK: Duration = Duration::from_millis(250);
const IDLE_AFTER: Duration = Duration::from_secs(3);
/// How often the work of nodes that have died is looked for.
const RECOVERY_INTERVAL: Duration = Duration::from_secs(1);
const MAX_COMMANDS_PER_ROUND: usize = 8192;

/// The state that outlasts a round.
struct Host {
    /// The instances that this process runs.
    assignments: Vec<Assignment>,
    /// The channels of notices that flows in this process read.
    channels: HashSet<String>,
    /// By the numbers of the instances.
    cached: HashMap<i64, CachedInstance>,
    /// The calls that this round has taken from their instances, by the numbers of those.
    loose_calls: HashMap<i64, Calls>,
    is_rolled_back: bool,
    resting: RestingInstances,
    /// By definition and file. One is kept while a file, a cached instance or `recent_libraries` has it.
    libraries: HashMap<(i64, String), Weak<Library>>,
    recent_libraries: VecDeque<Arc<Library>>,
    setting: ExpressionConfig,
    event_index: EventIndex,
    calls: CallDispatcher,
    next_due: Option<Time>,
    next_cleanup: Time,
    event_retention: Time,
    on_fault: Option<Arc<dyn Fn(Fault) + Send + Sync>>,
    last_round: Instant,
    last_recovery: Instant,
    /// By the ids of their jobs.
    schedulers: BTreeMap<String, Scheduler>,
}

/// An instance that has faulted, and that no other awaits.
pub struct Fault {
    /// Its id.
    pub id: String,
    /// The name of the outermost workflow.
    pub workflow: String,
    /// Its error.
    pub error: flyball_json::Value,
}

/// Calls in flight, by their serial numbers. Dropping one cancels it.
type Calls = HashMap<u64, Spawned<()>>;

/// An instance that stays in memory because it has calls in flight.
struct CachedInstance {
    instance: Instance,
    /// If the stored count differs, another process has changed the instance and this copy is stale.
    turns: i64,
    library: Arc<Library>,
    file: String,
    workflow: String,
    family: RootId,
    calls_in_flight: Calls,
    /// The serial numbers for which `calls_in_flight` may not be what the instance awaits. None stands for all.
    unreconciled: Option<Vec<u64>>,
}

impl CachedInstance {
    fn is_in(&self, share: &InstanceSet) -> bool {
        share.has(&self.workflow, self.family)
    }
}

impl Host {
    fn new(setting: ExpressionConfig, calls: CallDispatcher) -> Self {
        Self {
            assignments: Vec::new(),
            channels: HashSet::new(),
            cached: HashMap::new(),
            loose_calls: HashMap::new(),
            is_rolled_back: false,
            resting: RestingInstances::default(),
            libraries: HashMap::new(),
            recent_libraries: VecDeque::new(),
            setting,
            event_index: EventIndex::default(),
            calls,
            next_due: None,
            next_cleanup: 0,
            event_retention: round::DEFAULT_EVENT_RETENTION,
            on_fault: None,
            last_round: Instant::now(),
            last_recovery: Instant::now(),
            schedulers: BTreeMap::new(),
        }
    }

    /// Runs rounds until it is shut down, or has an error that cannot be waited out.
    fn run(
        &mut self,
        mut store: WorkflowStore,
        requests: Receiver<Request>,
        changes: &ChangeCounter,
    ) -> Result<(), Error> {
        loop {
            let is_idle =
                self.cached.is_empty() && !store.is_shared() && self.last_round.elapsed() > IDLE_AFTER;
            let tick = if is_idle { IDLE_TICK } else { TICK };
            let timeout = self.next_due.map_or(tick, |due| tick.min(until(due)));
            let (mut commands, is_closing) = receive(&requests, timeout);
            let replies = loop {
                let assignments = self.assignments.clone();
                match self.run_round(&mut store, &mut commands, is_closing, changes) {
                    Ok(replies) => break replies,
                    Err(error) => store.reconnect(error)?,
                }
                self.roll_back(assignments);
            };
            // They may hold leases, which whoever gets a reply may want next.
            drop(commands);
            for reply in replies {
                reply();
            }
            if is_closing {
                return Ok(());
            }
        }
    }

    /// Runs a round if there is a reason to. After an error, memory may be ahead of the store.
    fn run_round(
        &mut self,
        store: &mut WorkflowStore,
        commands: &mut [Command],
        is_closing: bool,
        changes: &ChangeCounter,
    ) -> Result<Vec<Reply>, Error> {
        let has_foreign_commits = store.has_changed()?;
        self.calls.tick();

        let must_recover = store.is_shared() && self.last_recovery.elapsed() > RECOVERY_INTERVAL;
        let is_due = self.next_due.is_some_and(|due| due <= now());
        if commands.is_empty() && !is_closing && !has_foreign_commits && !must_recover && !is_due {
            return Ok(Vec::new());
        }

        self.last_round = Instant::now();
        let mut round = Round::new(store.begin()?, self);
        round.reattach_calls()?;
        let mut replies = Vec::with_capacity(commands.len());
        for command in commands {
            replies.push(command(&mut round)?);
        }
        if must_recover {
            round.host.last_recovery = Instant::now();
            round.recover()?;
        }
        let next_turn = round.give_turns()?;
        let next_start = round.start_scheduled()?;
        let has_changed = round.commit()?;
        self.next_due = next_turn.into_iter().chain(next_start).min();
        if has_changed || has_foreign_commits {
            changes.increment();
        }
        Ok(replies)
    }

    fn cancel_calls(&mut self) {
        self.cached.clear();
        self.loose_calls.clear();
        self.calls.wait_for_cancelled();
    }
}

/// The commands for the next round, and whether it is the last.
fn receive(requests: &Receiver<Request>, timeout: Duration) -> (Vec<Command>, bool) {
    let mut commands = Vec::new();
    let mut is_closing = false;
    let first = requests.recv_timeout(timeout);
    for request in first.into_iter().chain(requests.try_iter().take(MAX_COMMANDS_PER_ROUND)) {
        match request {
            Request::Run(command) => commands.push(command),
            Request::Shutdown => is_closing = true,
        }
    }
    (commands, is_closing)
}
