//! The server's side of one PostgreSQL session, as another session sees it.
//!
//! A statement may take any time, as when it waits for a lock. So no timeout can tell it from a connection that has gone
//! silent, and keepalives reach only as far as the next proxy. The server is asked instead.

use std::time::Duration;

use flyball_sql::{Address, Kind};
use tokio::time::{sleep, timeout};
use tokio_postgres::{Client, SimpleQueryMessage};

/// How long a statement runs before, and between, the questions about it.
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const END_TIMEOUT: Duration = Duration::from_secs(2);
const END_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A process id alone may have been used again.
const IDENTITY: &str = "concat(pid, ' ', extract(epoch FROM backend_start))";

/// The default is one that is not known. It is taken to be at work while its server answers.
#[derive(Default)]
pub(super) struct Backend {
    identity: Option<String>,
}

impl Backend {
    pub async fn of(client: &Client) -> Self {
        let sql = format!("SELECT {IDENTITY} FROM pg_stat_activity WHERE pid = pg_backend_pid()");
        let identity = timeout(PROBE_TIMEOUT, first_value(client, &sql)).await;
        Self { identity: identity.ok().and_then(Result::ok).flatten() }
    }

    /// Returns once it is clear that the statement which has just been sent will get no answer.
    pub async fn falls_silent(&self, address: &Address) {
        loop {
            sleep(PROBE_INTERVAL).await;
            if timeout(PROBE_TIMEOUT, self.may_be_working(address)).await != Ok(true) {
                return;
            }
        }
    }

    async fn may_be_working(&self, address: &Address) -> bool {
        let client = match address.connect_to_postgres().await {
            Some(Ok(client)) => client,
            // A server that refuses one more login is still there.
            refused => {
                return refused.and_then(Result::err).is_some_and(|error| error.kind() != Kind::Disconnected);
            }
        };
        let Some(identity) = &self.identity else { return true };
        let sql = format!(
            "SELECT 1 FROM pg_stat_activity WHERE {IDENTITY} = '{identity}'
             AND (state LIKE 'idle%' AND state_change < now() - interval '1 second') IS NOT TRUE"
        );
        first_value(&client, &sql).await.is_ok_and(|row| row.is_some())
    }

    /// Has the server end it, if that is allowed. It may not know that its client has gone, and would keep its locks.
    pub async fn terminate(&self, client: &Client) {
        let Some(identity) = &self.identity else { return };
        let sql =
            format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {IDENTITY} = '{identity}'");
        let until_gone = async {
            while let Ok(Some(_)) = first_value(client, &sql).await {
                sleep(END_POLL_INTERVAL).await;
            }
        };
        let _ = timeout(END_TIMEOUT, until_gone).await;
    }
}

async fn first_value(client: &Client, sql: &str) -> Result<Option<String>, tokio_postgres::Error> {
    Ok(client.simple_query(sql).await?.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
        _ => None,
    }))
}
