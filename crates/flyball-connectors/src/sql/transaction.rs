//! Runs the steps of a scope in a transaction, or in a savepoint if one is already open on that database.
//!
//! A conflict or a lost connection runs the whole scope again. A savepoint leaves that to its transaction.

use std::sync::Arc;
use std::time::Duration;

use flyball_component::BuildContext;
use flyball_component::retry::Retry;
use flyball_component::scope::{ScopeValues, Transaction as _, TransactionRunner};
use flyball_component::settings::Template;
use flyball_engine::{CallContext, CallFuture, LockTarget, Message, MessageError, Origin};
use flyball_json::Value;
use flyball_sql::{Error, Kind, Transaction};
use flyball_yaml::ConfigError;

use super::error::message_error;
use super::outage::{Diagnosis, OutagePolicy};
use super::settings::DatabaseSetting;
use super::target::{OpenTransaction, Target};

const AFTER_CONFLICTS: Retry = Retry::new(200, Duration::from_micros(100), Duration::from_millis(250));
/// After this many conflicts, racing the others again would mostly waste everybody's work.
const CONFLICTS_BEFORE_QUEUEING: u32 = 2;

struct SqlTransactions {
    database: DatabaseSetting,
    outages: Option<Arc<OutagePolicy>>,
}

/// One message's way through the scope.
struct ScopeRun {
    target: Target,
    outages: Option<Arc<OutagePolicy>>,
    values: ScopeValues,
    message: Message,
    origin: Arc<dyn Origin>,
    call_context: CallContext,
}

/// Why one attempt has failed.
enum AttemptError {
    /// The message has failed, and another attempt would be no different.
    Message(MessageError),
    /// The database has ended the transaction, whatever the steps made of that.
    Database(Error),
}

/// Builds the runner for a scope's setting `transaction`.
pub(super) fn runner(
    database: Template,
    context: &BuildContext<'_>,
) -> Result<Box<dyn TransactionRunner>, ConfigError> {
    let database = DatabaseSetting::compile(Some(database), context)?;
    Ok(Box::new(SqlTransactions { outages: OutagePolicy::of_step(&database, context), database }))
}

impl TransactionRunner for SqlTransactions {
    fn run(
        &self,
        values: ScopeValues,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let scope_run = ScopeRun {
            target: self.database.target(message, &**origin)?,
            outages: self.outages.clone(),
            values,
            message: message.clone(),
            origin: origin.clone(),
            call_context: call_context.clone(),
        };
        Ok(Box::pin(scope_run.run()))
    }
}

impl ScopeRun {
    async fn run(mut self) -> Result<Vec<Value>, MessageError> {
        let is_savepoint = self.target.transaction.is_some();
        let mut conflicts = 0;
        let mut other_errors = 0;
        loop {
            let error = match self.attempt().await {
                Ok(results) => {
                    self.outages.as_ref().inspect(|outages| outages.end());
                    return Ok(results);
                }
                Err(AttemptError::Message(error)) => return Err(error),
                Err(AttemptError::Database(error)) => error,
            };
            let pause = if is_savepoint {
                None
            } else if error.kind() == Kind::Conflict {
                conflicts += 1;
                if conflicts == CONFLICTS_BEFORE_QUEUEING {
                    let permit = LockTarget::Permit(self.target.server.conflict_permit.clone());
                    self.call_context = self.acquire(permit).await?;
                }
                AFTER_CONFLICTS.pause_after(conflicts)
            } else {
                other_errors += 1;
                match (self.diagnose(&error, other_errors).await?, &self.outages) {
                    (Diagnosis::Outage, Some(outages)) => {
                        other_errors = 0;
                        Some(outages.pause_after(&error)?)
                    }
                    (Diagnosis::StaleConnection, _) => Some(Duration::ZERO),
                    _ => self.target.server.backoff(other_errors, &error),
                }
            };
            let Some(pause) = pause else { return Err(message_error(&error)) };
            self.call_context.sleep(pause).await;
        }
    }

    async fn diagnose(&self, error: &Error, attempts: u32) -> Result<Diagnosis, MessageError> {
        let Some(outages) = self.outages.clone() else { return Ok(Diagnosis::Unrelated) };
        let error = error.clone();
        self.target.server.network.spawn(async move { Ok(outages.diagnose(&error, attempts).await) })?.await
    }

    async fn attempt(&self) -> Result<Vec<Value>, AttemptError> {
        let Target { server, transaction: parent } = &self.target;
        let permits = match parent {
            Some(parent) => &parent.permit,
            None => &server.transaction_permits,
        };
        let call_context = self.acquire(LockTarget::Transaction(permits.clone())).await?;
        let transaction = self.begin().await?;

        let open = Arc::new(OpenTransaction::new(server.clone(), transaction.session(), &*self.origin));
        let values = ScopeValues { params: self.values.params.clone(), transaction: Some(open.clone()) };
        let results =
            call_context.run_steps(&self.message, &*self.origin, Some(Arc::new(values)), false).await;
        let ending =
            server.network.spawn(async move { Ok(commit_or_roll_back(transaction, results).await) })?;
        let results = ending.await??;

        for work in open.take_deferred() {
            match parent {
                Some(parent) => parent.after_commit(work),
                None => work.await.map_err(|error| error.with_context(" (after the commit)"))?,
            }
        }
        Ok(results)
    }

    async fn acquire(&self, resource: LockTarget) -> Result<CallContext, MessageError> {
        self.call_context.acquire(resource, &self.message, &*self.origin).await
    }

    async fn begin(&self) -> Result<Transaction, AttemptError> {
        let Target { server, transaction: parent } = &self.target;
        let session = match parent {
            Some(parent) => parent.session.clone(),
            None => server.database.session(),
        };
        let begun = server.network.spawn(async move { Ok(session.begin().await) })?.await?;
        let transaction = begun.map_err(AttemptError::Database)?;
        server.note_answer();
        Ok(transaction)
    }
}

async fn commit_or_roll_back(
    transaction: Transaction,
    results: Result<Vec<Value>, MessageError>,
) -> Result<Vec<Value>, AttemptError> {
    let error = match (transaction.abort_cause(), results) {
        (None, Ok(results)) => {
            transaction.commit().await.map_err(AttemptError::Database)?;
            return Ok(results);
        }
        (None, Err(error)) => AttemptError::Message(error),
        // A statement is cancelled because of a message's error, which is the one to report.
        (Some(cause), Err(error)) if cause.kind() == Kind::Cancelled => AttemptError::Message(error),
        (Some(cause), _) => AttemptError::Database(cause),
    };
    transaction.rollback().await;
    Err(error)
}

impl From<MessageError> for AttemptError {
    fn from(error: MessageError) -> Self {
        Self::Message(error)
    }
}
