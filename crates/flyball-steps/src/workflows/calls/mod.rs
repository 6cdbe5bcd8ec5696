//! Makes the calls that instances await, with the flow verbs' client, limits and controller.

mod gate;
mod http;
mod openapi;
mod program;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use flyball_engine::MessageError;
use flyball_json::Value;
use flyball_store::Error;
use flyball_workflow::{Action, Awaited, Call, Problem, Workflow};
use tokio::sync::Semaphore;

use super::host::{CachedInstance, Mailbox};
use super::now;
use crate::calls::http::Http;
use crate::calls::{Network, Secrets, child, within};
use crate::{Level, Limits, Log};
use gate::Gate;
use http::Client;

/// Past this many, those that are not in use are dropped.
const MAX_IDLE_LINES: usize = 1000;
const LONGEST_CANCELLING: Duration = Duration::from_secs(1);

pub(super) struct Caller {
    mailbox: Mailbox,
    limits: Limits,
    log: Arc<dyn Log>,
    network: Network,
    /// By workflow and task.
    lines: HashMap<(String, String), Arc<Line>>,
    detached: Arc<Semaphore>,
    /// Each program that is yet to be detached has a clone.
    unstarted: Arc<()>,
}

/// What all calls of one task share.
struct Line {
    gate: Gate,
    client: Client,
    network: Network,
}

impl Caller {
    pub fn new(mailbox: Mailbox, limits: Limits, log: Arc<dyn Log>) -> Self {
        let detached = Arc::new(Semaphore::new(child::most_at_once()));
        Self {
            mailbox,
            limits,
            log,
            network: Network::default(),
            lines: HashMap::new(),
            detached,
            unstarted: Arc::default(),
        }
    }

    /// Starts the calls that `resident` has come to await, and cancels those that it no longer does.
    pub fn follow(
        &mut self,
        number: i64,
        resident: &mut CachedInstance,
        is_draining: &Arc<AtomicBool>,
    ) -> Result<(), Error> {
        let workflow = resident.library.get(&resident.file).expect("a resident has its workflow");
        let awaited = resident.instance.awaited(workflow);
        resident.flights.retain(|&serial, _| awaited.contains(&Awaited::Call(serial)));
        for one in awaited {
            let Awaited::Call(serial) = one else { continue };
            if resident.flights.contains_key(&serial) {
                continue;
            }
            let call =
                resident.instance.call(workflow, serial).map(|call| (self.line(workflow, &call), call));
            let (mailbox, is_draining) = (self.mailbox.clone(), is_draining.clone());
            let flight = async move {
                let result = match call {
                    Ok((line, call)) => {
                        let result = line
                            .gate
                            .pass(|| !is_draining.load(Relaxed), || Box::pin(line.make(&call)))
                            .await;
                        result.map(|result| result.map_err(problem))
                    }
                    Err(problem) => Some(Err(problem)),
                };
                report(&mailbox, number, serial, result);
                Ok(())
            };
            resident
                .flights
                .insert(serial, self.network.spawn(flight).map_err(|failure| failure.to_string())?);
        }
        Ok(())
    }

    fn line(&mut self, workflow: &Workflow, call: &Call) -> Arc<Line> {
        let key = (workflow.name.clone(), call.task.clone());
        if self.lines.len() >= MAX_IDLE_LINES && !self.lines.contains_key(&key) {
            self.lines.retain(|_, line| Arc::strong_count(line) > 1);
        }
        let open = |(name, task): &(String, String)| {
            let most = if matches!(call.action, Action::Program(_)) {
                child::most_at_once()
            } else {
                Http::most_at_once()
            };
            let client =
                Client::new(self.limits.response(), Secrets::default().with(workflow.secret_texts()));
            Arc::new(Line {
                gate: Gate::new(format!("{name}{task}"), most, self.log.clone()),
                client,
                network: self.network.clone(),
            })
        };
        self.lines.entry(key).or_insert_with_key(open).clone()
    }

    /// Starts a program that nothing waits for, and that may outlive this process.
    pub fn detach(&self, call: Call) -> Result<(), Error> {
        let Action::Program(described) = call.action else { return Ok(()) };
        let (places, unstarted, mailbox, log) =
            (self.detached.clone(), self.unstarted.clone(), self.mailbox.clone(), self.log.clone());
        self.network.handle().map_err(|failure| failure.to_string())?.spawn(async move {
            let _place = places.acquire().await;
            let started = program::detach(&described, &call.id).await;
            drop(unstarted);
            mailbox.tell(|round| {
                round.has_news = true;
                Ok(())
            });
            match started {
                Ok(mut child) => drop(child.wait().await),
                Err(failure) => log.write(Level::Warn, &call.task, &failure.to_string()),
            }
        });
        Ok(())
    }

    /// How many programs are yet to be detached.
    pub fn unstarted(&self) -> usize {
        Arc::strong_count(&self.unstarted) - 1
    }

    pub fn tick(&self) {
        self.lines.values().filter(|line| Arc::strong_count(line) > 1).for_each(|line| line.gate.tick());
    }

    /// A cancelled program is killed on another thread, which must get there before the process ends.
    pub fn wait_for_cancelled(&self) {
        let began = Instant::now();
        while self.lines.values().any(|line| Arc::strong_count(line) > 1)
            && began.elapsed() < LONGEST_CANCELLING
        {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// No result means that the call was not made.
fn report(mailbox: &Mailbox, number: i64, serial: u64, result: Option<Result<Value, Problem>>) {
    let time = now();
    mailbox.tell(move |round| {
        let Some(resident) = round.host.residents.get_mut(&number) else { return Ok(()) };
        if resident.flights.remove(&serial).is_some()
            && let Some(result) = result
        {
            resident.instance.answer(serial, result, time);
            round.answered.push(number);
        }
        round.has_news = true;
        Ok(())
    });
}

impl Line {
    async fn make(&self, call: &Call) -> Result<Value, MessageError> {
        let limit = (!call.has_timeout).then_some(Http::DEFAULT_TIMEOUT);
        match &call.action {
            Action::Http { method, url, headers, query, body, exchange } => {
                let request = http::request(method, url, headers, query, body.as_ref())?;
                within(limit, self.client.exchange(request, exchange, &call.id), &self.network).await
            }
            Action::OpenApi { document, operation, parameters, exchange } => {
                let exchange = async {
                    let request = self.client.api(document).await?.request(operation, parameters)?;
                    self.client.exchange(request, exchange, &call.id).await
                };
                within(limit, exchange, &self.network).await
            }
            Action::Program(described) => {
                program::run(described, &call.id, &self.client, &self.network).await
            }
        }
    }
}

fn problem(failure: MessageError) -> Problem {
    match failure.kind() {
        "http" | "connection" | "decode" => Problem::new("communication", failure.status(), &failure),
        kind @ ("timeout" | "expression" | "configuration" | "validation") => {
            Problem::new(kind, failure.status(), &failure)
        }
        "command" => Problem::new("runtime", 500, &failure),
        _ => Problem::new("runtime", failure.status(), &failure),
    }
}
