//! Waiting out an outage of a database, in a flow with no end.
//!
//! It is an outage only if the server cannot be used at all, or its disk is full.
//! A statement that fails in the same way by itself still fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::sink::{ConnectionError, Outage};
use flyball_component::{BuildContext, FlowInfo};
use flyball_engine::MessageError;
use flyball_sql::{Error, Kind};
use parking_lot::Mutex;

use super::error::message_error;
use super::server::Server;
use super::settings::DatabaseSetting;

/// At its limit of connections a server takes some statements and refuses others. That is over after this long with no refusal.
const OVERLOAD_ENDS_AFTER: Duration = Duration::from_secs(30);

const MAX_STALE_ATTEMPTS: u32 = 3;

/// What one step does while its database is down.
pub(super) struct OutagePolicy {
    flow: Arc<FlowInfo>,
    server: Arc<Server>,
    outage: Mutex<Outage>,
    last_overloaded: Mutex<Option<Instant>>,
}

/// What an error has to do with an outage.
pub(super) enum Diagnosis {
    Outage,
    /// The server takes writes now, but the connection may have led to one that does not.
    StaleConnection,
    Unrelated,
}

impl OutagePolicy {
    /// None if the step's `retry` decides, or if messages choose the database, since one bad address would hold up all.
    pub fn of_step(database: &DatabaseSetting, context: &BuildContext<'_>) -> Option<Arc<Self>> {
        let DatabaseSetting::Fixed(server) = database else { return None };
        if server.database.is_local() || context.policy.retry.is_some() {
            return None;
        }
        let outage = Mutex::new(Outage::new(server.database.address(), context));
        Some(Arc::new(Self {
            flow: context.flow.info.clone(),
            server: server.clone(),
            outage,
            last_overloaded: Mutex::default(),
        }))
    }

    /// For the `error` of the last of so many `attempts`. It needs a tokio runtime.
    pub async fn diagnose(&self, error: &Error, attempts: u32) -> Diagnosis {
        let may_be_down = |error: &Error| matches!(error.kind(), Kind::Disconnected | Kind::Overloaded);
        if !self.flow.is_unbounded() || !(may_be_down(error) || error.may_be_read_only()) {
            return Diagnosis::Unrelated;
        }
        // Such a server still answers queries.
        if error.is_disk_full() {
            return Diagnosis::Outage;
        }
        let database = &self.server.database;
        if error.may_be_read_only() {
            database.close_idle_connections();
        }
        match database.is_read_only().await {
            Err(error) if may_be_down(&error) => Diagnosis::Outage,
            Ok(true) if error.may_be_read_only() => Diagnosis::Outage,
            Ok(false) if error.may_be_read_only() && attempts < MAX_STALE_ATTEMPTS => {
                Diagnosis::StaleConnection
            }
            _ => Diagnosis::Unrelated,
        }
    }

    /// The pause before the next attempt. The log says now and then that the step waits.
    pub fn pause_after(&self, error: &Error) -> Result<Duration, MessageError> {
        if error.kind() == Kind::Overloaded {
            *self.last_overloaded.lock() = Some(Instant::now());
        }
        let pause = self.outage.lock().pause_after(ConnectionError::Transient(cause(error)));
        pause.map_err(|_| message_error(error))
    }

    /// Notes that the database has done its work.
    pub fn end(&self) {
        if self.last_overloaded.lock().is_none_or(|time| time.elapsed() > OVERLOAD_ENDS_AFTER) {
            self.outage.lock().end();
        }
    }
}

/// The text of `error` without the address, which the warning has already.
pub(super) fn cause(error: &Error) -> String {
    let text = error.to_string();
    let after_address = text.strip_prefix("cannot connect to ").and_then(|rest| rest.split_once(": "));
    after_address.map_or(&*text, |(_, cause)| cause).into()
}
