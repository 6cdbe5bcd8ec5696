//! Has the executor make the calls that instances await, and brings the answers back.
//!
//! A call starts only after the round that asked for it has committed.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::retry::with_timeout;
use flyball_component::{Logger, Network, Secrets};
use flyball_engine::MessageError;
use flyball_json::Value;
use flyball_store::{Error, ErrorKind};
use flyball_workflow::{Action, Awaited, Call, Problem, Workflow};
use tokio::sync::Semaphore;

use super::handle::CommandSender;
use super::limiter::ConcurrencyLimiter;
use super::{CachedInstance, Owner};
use crate::executor::{CallClient, CallExecutor};
use crate::time::now;

/// For a request whose task has no `timeout`. Programs have no default.
const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// Past this many, the clients that are not in use are dropped.
const MAX_IDLE_CLIENTS: usize = 1000;
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct CallDispatcher {
    commands: CommandSender,
    executor: Arc<dyn CallExecutor>,
    log: Logger,
    network: Network,
    /// Each call in flight has a clone of its own task's.
    clients: HashMap<TaskKey, Arc<TaskClient>>,
    /// As it was when the others were last dropped.
    clients_in_use: usize,
    detached_permits: Arc<Semaphore>,
    /// Each program that is yet to be detached has a clone.
    unstarted: Arc<()>,
}

#[derive(PartialEq, Eq, Hash)]
struct TaskKey {
    workflow: String,
    task: String,
    /// Two versions of a workflow may have different kinds of call in the same task.
    kind: Discriminant<Action>,
}

/// What all calls of one task share.
struct TaskClient {
    limiter: ConcurrencyLimiter,
    client: Box<dyn CallClient>,
    network: Network,
}

impl CallDispatcher {
    pub fn new(commands: CommandSender, executor: Arc<dyn CallExecutor>, log: Logger) -> Self {
        Self {
            commands,
            detached_permits: Arc::new(Semaphore::new(executor.max_detached())),
            executor,
            log,
            network: Network::default(),
            clients: HashMap::new(),
            clients_in_use: 0,
            unstarted: Arc::default(),
        }
    }

    /// Starts the calls that an instance has come to await, and cancels those that it no longer does.
    pub fn reconcile(
        &mut self,
        number: i64,
        cached: &mut CachedInstance,
        owner: &Owner,
    ) -> Result<(), Error> {
        let workflow = cached.library.get(&cached.file).expect("a cached instance has its workflow");
        let serials = cached.unreconciled.replace(Vec::new()).unwrap_or_else(|| {
            let awaited = cached.instance.awaited(workflow).into_iter().map(Awaited::serial);
            awaited.chain(cached.calls_in_flight.keys().copied()).collect()
        });
        // Those that are cancelled give up their permits before any other starts.
        let (wanted, unwanted): (Vec<_>, Vec<_>) = serials
            .into_iter()
            .partition(|&serial| cached.instance.awaited_as(workflow, serial) == Some(Awaited::Call(serial)));
        for serial in unwanted {
            cached.calls_in_flight.remove(&serial);
        }
        for serial in wanted {
            if cached.calls_in_flight.contains_key(&serial) {
                continue;
            }
            let prepared =
                cached.instance.call(workflow, serial).map(|call| (self.client(workflow, &call), call));
            let commands = self.commands.clone();
            let owner = owner.clone();
            let task = async move {
                let result = match prepared {
                    Ok((client, call)) => {
                        let is_wanted = || !owner.is_draining();
                        let attempt = || Box::pin(client.attempt(&call));
                        let result = client.limiter.run(has_effects(&call), is_wanted, attempt).await;
                        result.map(|result| result.map_err(to_problem))
                    }
                    Err(problem) => Some(Err(problem)),
                };
                report(&commands, number, serial, result);
                Ok(())
            };
            cached.calls_in_flight.insert(serial, self.network.spawn(task).map_err(network_error)?);
        }
        Ok(())
    }

    fn client(&mut self, workflow: &Workflow, call: &Call) -> Arc<TaskClient> {
        let kind = discriminant(&call.action);
        let key = TaskKey { workflow: workflow.name.clone(), task: call.task.clone(), kind };
        if let Some(client) = self.clients.get(&key) {
            return client.clone();
        }
        if self.clients.len() >= self.clients_in_use + MAX_IDLE_CLIENTS {
            self.clients.retain(|_, client| is_in_use(client));
            self.clients_in_use = self.clients.len();
        }
        let secrets = Secrets::default().with(workflow.secret_texts());
        let client = self.executor.client(&call.action, secrets, &self.network);
        let log = self.log.named(&format!("{}{}", workflow.name, call.task));
        let limiter = ConcurrencyLimiter::new(client.max_in_flight(), log);
        let client = Arc::new(TaskClient { limiter, client, network: self.network.clone() });
        self.clients.insert(key, client.clone());
        client
    }

    /// Starts a program that nothing waits for, and that may outlive this process.
    pub fn detach(&self, call: Call) -> Result<(), Error> {
        let Action::Program(program) = call.action else { return Ok(()) };
        let permits = self.detached_permits.clone();
        let unstarted = self.unstarted.clone();
        let commands = self.commands.clone();
        let executor = self.executor.clone();
        let log = self.log.clone();
        self.network.handle().map_err(network_error)?.spawn(async move {
            let _permit = permits.acquire().await;
            let started = executor.detach(&program, &call.id).await;
            drop(unstarted);
            commands.send(|round| {
                round.has_unstored_changes = true;
                Ok(())
            });
            match started {
                Ok(exit) => exit.await,
                Err(error) => log.named(&call.task).warn(error),
            }
        });
        Ok(())
    }

    /// How many programs are yet to be detached.
    pub fn unstarted_programs(&self) -> usize {
        Arc::strong_count(&self.unstarted) - 1
    }

    pub fn tick(&self) {
        for client in self.clients.values().filter(|client| is_in_use(client)) {
            client.limiter.tick();
        }
    }

    /// A cancelled program is killed on another thread, which must get there before the process ends.
    pub fn wait_for_cancelled(&self) {
        let began = Instant::now();
        while self.clients.values().any(is_in_use) && began.elapsed() < CANCEL_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl TaskClient {
    async fn attempt(&self, call: &Call) -> Result<Value, MessageError> {
        let needs_timeout = !call.has_timeout && !matches!(call.action, Action::Program(_));
        let timeout = needs_timeout.then_some(DEFAULT_REQUEST_TIMEOUT);
        with_timeout(timeout, self.client.call(call), &self.network).await
    }
}

fn has_effects(call: &Call) -> bool {
    !matches!(&call.action, Action::Http { method, .. } if method.eq_ignore_ascii_case("GET"))
}

fn is_in_use(client: &Arc<TaskClient>) -> bool {
    Arc::strong_count(client) > 1
}

/// Gives the result of a call to its instance. None means that the call was not made.
fn report(commands: &CommandSender, number: i64, serial: u64, result: Option<Result<Value, Problem>>) {
    let time = now();
    commands.send(move |round| {
        let Some(cached) = round.host.cached.get_mut(&number) else { return Ok(()) };
        let call = cached.calls_in_flight.remove_entry(&serial);
        if let (Some(_), Some(result)) = (&call, &result) {
            cached.instance.answer(serial, result.clone(), time);
            round.answered.push(number);
        } else if let Some(unreconciled) = &mut cached.unreconciled {
            unreconciled.push(serial);
        }
        // After a rollback it must count as in flight again, or this answer would be ignored.
        round.host.cancel_after_commit(number, call);
        round.has_unstored_changes = true;
        Ok(())
    });
}

fn to_problem(error: MessageError) -> Problem {
    let problem = match error.kind() {
        "http" | "connection" | "decode" => Problem::new("communication", error.status(), &error),
        kind @ ("timeout" | "expression" | "configuration" | "validation") => {
            Problem::new(kind, error.status(), &error)
        }
        "command" => Problem::new("runtime", 500, &error),
        _ => Problem::new("runtime", error.status(), &error),
    };
    match error.retry_after() {
        Some(wait) => problem.with_retry_after(wait),
        None => problem,
    }
}

fn network_error(error: MessageError) -> Error {
    Error::new(ErrorKind::Other, error)
}
