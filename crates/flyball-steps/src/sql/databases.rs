use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use flyball_engine::Permits;
use flyball_sql::{Address, Database, Error, Kind};
use parking_lot::Mutex;

use crate::calls::{Network, Retry};

/// Past this many, those that are not in use are closed.
const MAX_KEPT: usize = 64;
/// A database that has not answered yet is more likely misspelled than restarting.
const BRIEFLY: Retry = Retry::new(3, Duration::from_millis(100), Duration::from_secs(1));

/// The databases of a flow. Steps that name the same one share its connections.
pub(crate) struct Databases {
    network: Network,
    servers: Mutex<HashMap<Address, Arc<Server>>>,
}

pub(crate) struct Server {
    pub database: Database,
    pub network: Network,
    pub(super) connections: Arc<Permits>,
    /// Transactions that keep conflicting take turns here.
    pub(super) losers: Arc<Permits>,
    has_answered: AtomicBool,
}

impl Databases {
    pub fn new(network: Network) -> Arc<Self> {
        Arc::new(Self { network, servers: Mutex::default() })
    }

    pub(super) fn get(&self, address: Address) -> Arc<Server> {
        let mut servers = self.servers.lock();
        if servers.len() >= MAX_KEPT && !servers.contains_key(&address) {
            servers.retain(|_, server| Arc::strong_count(server) > 1);
        }
        let open = |address: &Address| {
            let database = Database::new(address.clone());
            Arc::new(Server {
                connections: Permits::new(
                    database.most_transactions(),
                    format!("a transaction on {address}"),
                ),
                losers: Permits::new(1, format!("its turn after a conflict on {address}")),
                database,
                network: self.network.clone(),
                has_answered: false.into(),
            })
        };
        servers.entry(address).or_insert_with_key(open).clone()
    }
}

impl Server {
    /// Makes `attempt` again while it fails for the connection's sake or in a conflict.
    pub async fn persist<T, F: Future<Output = Result<T, Error>>>(
        &self,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T, Error> {
        let mut made = 0;
        loop {
            made += 1;
            let result = attempt().await;
            let Some(pause) = self.pause_after(made, result.as_ref().err()) else { return result };
            tokio::time::sleep(pause).await;
        }
    }

    pub(super) fn note_answer(&self) {
        self.has_answered.store(true, Relaxed);
    }

    /// Takes note of how the last of `made` attempts has ended, and gives the wait before another if there is to be one.
    pub fn pause_after(&self, made: u32, error: Option<&Error>) -> Option<Duration> {
        let kind = error.map(Error::kind);
        if kind != Some(Kind::Disconnected) {
            self.note_answer();
        }
        let retry = match kind? {
            Kind::Disconnected if !self.has_answered.load(Relaxed) => BRIEFLY,
            Kind::Disconnected | Kind::Overloaded | Kind::Conflict => Retry::UNASKED,
            // A commit in doubt might be done twice, which is for the flow's `retry` to decide.
            _ => return None,
        };
        let pause = retry.pause_after(made);
        // Having given up once, it is quick to give up again, so that the messages behind need not wait as long.
        self.has_answered.fetch_and(pause.is_some(), Relaxed);
        pause
    }
}
