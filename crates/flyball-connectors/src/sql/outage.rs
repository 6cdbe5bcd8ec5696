//! Waiting out an outage of a database, in a flow with no end.
//!
//! It is an outage only if the server cannot be used at all. A statement that ends its own connection each time still fails.

use std::sync::Arc;
use std::time::Duration;

use flyball_component::sink::{ConnectionError, Outage};
use flyball_component::{BuildContext, FlowInfo};
use flyball_engine::MessageError;
use flyball_sql::{Error, Kind};
use parking_lot::Mutex;

use super::server::Server;
use super::settings::DatabaseSetting;

const MAX_PROBE_BYTES: usize = 1 << 10;

/// What one step does while its database is down.
pub(super) struct OutagePolicy {
    flow: Arc<FlowInfo>,
    server: Arc<Server>,
    outage: Mutex<Outage>,
}

impl OutagePolicy {
    /// None if the step's `retry` decides, or if messages choose the database, since one bad address would hold up all.
    pub fn of_step(database: &DatabaseSetting, context: &BuildContext<'_>) -> Option<Arc<Self>> {
        let DatabaseSetting::Fixed(server) = database else { return None };
        if server.database.is_local() || context.policy.retry.is_some() {
            return None;
        }
        let outage = Mutex::new(Outage::new(server.database.address(), context));
        Some(Arc::new(Self { flow: context.flow.info.clone(), server: server.clone(), outage }))
    }

    /// Whether `error` comes of an outage that is to be waited out. It needs a tokio runtime.
    pub async fn waits_after(&self, error: &Error) -> bool {
        if !self.flow.is_unbounded() {
            return false;
        }
        let database = &self.server.database;
        if error.is_read_only() {
            database.close_idle_connections();
            return true;
        }
        let may_be_down = |error: &Error| matches!(error.kind(), Kind::Disconnected | Kind::Overloaded);
        may_be_down(error)
            && database
                .session()
                .query("select 1", Vec::new(), MAX_PROBE_BYTES)
                .await
                .is_err_and(|it| may_be_down(&it))
    }

    /// The pause before the next attempt. The log says now and then that the step waits.
    pub fn pause_after(&self, error: &Error) -> Result<Duration, MessageError> {
        let pause = self.outage.lock().pause_after(ConnectionError::transient(error));
        pause.map_err(|_| super::error::message_error(error))
    }

    /// Notes that the database has done its work.
    pub fn end(&self) {
        self.outage.lock().end();
    }
}
