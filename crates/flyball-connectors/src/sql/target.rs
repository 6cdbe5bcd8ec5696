//! Which database, and which transaction, a message's SQL goes to.
//!
//! A statement joins the innermost transaction that is open on its own database, even if one on another lies between.

use std::any::Any;
use std::sync::Arc;

use flyball_component::scope::{Deferred, ScopeValues, Transaction};
use flyball_engine::{CallContext, LockTarget, Message, MessageError, Origin, Permits};
use flyball_sql::{Error, Session};
use parking_lot::Mutex;

use super::error::message_error;
use super::outage::OutagePolicy;
use super::server::{RunError, Server};

pub(super) struct Target {
    pub server: Arc<Server>,
    pub transaction: Option<Arc<OpenTransaction>>,
}

/// A transaction or savepoint, as the steps inside it see it.
pub(super) struct OpenTransaction {
    pub server: Arc<Server>,
    pub session: Session,
    /// One statement or savepoint at a time.
    pub permit: Arc<Permits>,
    /// The next one further out, on any database.
    outer: Option<Arc<Self>>,
    deferred: Mutex<Vec<Deferred>>,
}

impl Target {
    /// For a message from `origin`.
    pub fn new(server: Arc<Server>, origin: &dyn Origin) -> Self {
        let mut transaction = OpenTransaction::innermost(origin);
        while let Some(open) = &transaction
            && !Arc::ptr_eq(&open.server, &server)
        {
            transaction = open.outer.clone();
        }
        Self { server, transaction }
    }

    /// Runs a statement: once in the transaction if there is one, and otherwise until the connection holds.
    pub async fn run<T: Send + 'static, F: Future<Output = Result<T, Error>> + Send>(
        self,
        statement: impl Fn(Session) -> F + Send + Sync + 'static,
        outages: Option<Arc<OutagePolicy>>,
        message: Message,
        origin: Arc<dyn Origin>,
        call_context: CallContext,
    ) -> Result<T, MessageError> {
        let Self { server, transaction } = self;
        let _permit = match &transaction {
            Some(open) => {
                let permit = LockTarget::Permit(open.permit.clone());
                Some(call_context.acquire(permit, &message, &*origin).await?)
            }
            None => None,
        };
        let network = server.network.clone();
        let running = async move {
            match transaction {
                Some(open) => statement(open.session.clone()).await.map_err(|error| message_error(&error)),
                None => run_through_outages(&server, statement, outages.as_deref()).await,
            }
        };
        network.spawn(Box::pin(running))?.await
    }
}

async fn run_through_outages<T, F: Future<Output = Result<T, Error>>>(
    server: &Server,
    statement: impl Fn(Session) -> F,
    outages: Option<&OutagePolicy>,
) -> Result<T, MessageError> {
    loop {
        match (server.run(&statement, outages).await, outages) {
            (Ok(output), _) => {
                outages.inspect(|outages| outages.end());
                return Ok(output);
            }
            (Err(RunError::Outage(error)), Some(outages)) => {
                tokio::time::sleep(outages.pause_after(&error)?).await
            }
            (Err(RunError::Failed(error) | RunError::Outage(error)), _) => return Err(message_error(&error)),
        }
    }
}

impl OpenTransaction {
    /// One that has been begun for a message from `origin`.
    pub fn new(server: Arc<Server>, session: Session, origin: &dyn Origin) -> Self {
        Self {
            server,
            session,
            permit: Permits::new(1, "the connection of its transaction".into()),
            outer: Self::innermost(origin),
            deferred: Mutex::default(),
        }
    }

    /// The innermost one around a message from `origin`.
    pub fn innermost(origin: &dyn Origin) -> Option<Arc<Self>> {
        let transaction: Arc<dyn Any + Send + Sync> = ScopeValues::transaction_of(origin)?.clone();
        transaction.downcast().ok()
    }

    /// The work that waits for its commit.
    pub fn take_deferred(&self) -> Vec<Deferred> {
        std::mem::take(&mut self.deferred.lock())
    }
}

impl Transaction for OpenTransaction {
    fn after_commit(&self, work: Deferred) {
        self.deferred.lock().push(work);
    }
}
