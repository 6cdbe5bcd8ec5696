//! The databases of a flow, and when a statement on one is tried again.
//!
//! Steps that name the same address share one [`Server`], and so its connections and its transactions.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use flyball_component::retry::Retry;
use flyball_component::{BuildContext, Network};
use flyball_engine::Permits;
use flyball_sql::{Address, Database, Error, Kind, Session};
use parking_lot::Mutex;

use super::outage::{Diagnosis, OutagePolicy};

/// Past this many, those that are not in use are closed.
const MAX_SERVERS: usize = 64;
/// A database that has not answered yet is more likely misspelled than restarting.
const FIRST_CONNECT: Retry = Retry::new(3, Duration::from_millis(100), Duration::from_secs(1));

pub(super) struct Servers {
    network: Network,
    by_address: Mutex<HashMap<Address, Arc<Server>>>,
}

pub(super) struct Server {
    pub database: Database,
    pub network: Network,
    /// One for each transaction that can be open.
    pub transaction_permits: Arc<Permits>,
    /// Transactions that keep conflicting run one at a time, with this permit.
    pub conflict_permit: Arc<Permits>,
    has_answered: AtomicBool,
}

/// Why a statement has not been run.
pub(super) enum RunError {
    Failed(Error),
    /// It has had no effect, and is to be run again when the database is back.
    Outage(Error),
}

impl Servers {
    pub fn of_flow(context: &BuildContext<'_>) -> Arc<Self> {
        let network = context.services().network.clone();
        context.flow.shared.get_or_insert_with(|| Self { network, by_address: Mutex::default() })
    }

    pub fn get(&self, address: Address) -> Arc<Server> {
        let mut servers = self.by_address.lock();
        if servers.len() >= MAX_SERVERS && !servers.contains_key(&address) {
            servers.retain(|_, server| Arc::strong_count(server) > 1);
        }
        let create = |address: &Address| Arc::new(Server::new(address, self.network.clone()));
        servers.entry(address).or_insert_with_key(create).clone()
    }
}

impl Server {
    fn new(address: &Address, network: Network) -> Self {
        let database = Database::new(address.clone());
        Self {
            transaction_permits: Permits::new(
                database.max_transactions(),
                format!("a transaction on {address}"),
            ),
            conflict_permit: Permits::new(1, format!("its turn after a conflict on {address}")),
            database,
            network,
            has_answered: false.into(),
        }
    }

    /// Runs `statement` outside any transaction, and again after a lost connection or a conflict.
    pub async fn run<T, F: Future<Output = Result<T, Error>>>(
        &self,
        statement: impl Fn(Session) -> F,
        outages: Option<&OutagePolicy>,
    ) -> Result<T, RunError> {
        let mut attempts_made = 0;
        loop {
            attempts_made += 1;
            let error = match statement(self.database.session()).await {
                Ok(output) => {
                    self.note_answer();
                    return Ok(output);
                }
                Err(error) => error,
            };
            if let Some(outages) = outages {
                match outages.diagnose(&error, attempts_made).await {
                    Diagnosis::Outage => return Err(RunError::Outage(error)),
                    Diagnosis::StaleConnection => continue,
                    Diagnosis::Unrelated => {}
                }
            }
            let pause = self.backoff(attempts_made, &error).ok_or(RunError::Failed(error))?;
            tokio::time::sleep(pause).await;
        }
    }

    pub fn note_answer(&self) {
        self.has_answered.store(true, Relaxed);
    }

    /// Notes that the last of `attempts_made` has failed, and gives the wait before another if there is to be one.
    pub fn backoff(&self, attempts_made: u32, error: &Error) -> Option<Duration> {
        if error.kind() != Kind::Disconnected {
            self.note_answer();
        }
        let retry = match error.kind() {
            Kind::Disconnected if !self.has_answered.load(Relaxed) => FIRST_CONNECT,
            Kind::Disconnected | Kind::Overloaded | Kind::Conflict => Retry::AUTOMATIC,
            // A commit in doubt might be done twice, which is for the flow's `retry` to decide.
            _ => return None,
        };
        let pause = retry.pause_after(attempts_made);
        if pause.is_none() {
            // Having given up once, it is quick to give up again, so that the messages behind need not wait as long.
            self.has_answered.store(false, Relaxed);
        }
        pause
    }
}
