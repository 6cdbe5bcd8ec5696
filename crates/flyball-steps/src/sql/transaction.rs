//! Runs the steps of a scope in a transaction.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use flyball_engine::{CallContext, Message, MessageError, Origin, Permits, Resource};
use flyball_json::Value;
use flyball_sql::{Error, Kind, Session};
use parking_lot::Mutex;

use super::{Server, Target, failure};
use crate::calls::Retry;
use crate::enclosed::Enclosed;

const AFTER_CONFLICTS: Retry = Retry::new(200, Duration::from_micros(100), Duration::from_millis(250));
/// After this many conflicts, racing the others again would mostly waste everybody's work.
const CONFLICTS_BEFORE_TAKING_TURNS: u32 = 2;

type Deferred = Pin<Box<dyn Future<Output = Result<(), MessageError>> + Send>>;

/// A transaction or savepoint, as the steps inside it see it.
pub(crate) struct OpenTransaction {
    pub(super) server: Arc<Server>,
    pub(super) session: Session,
    /// One statement or savepoint at a time.
    pub(super) turn: Arc<Permits>,
    pub(super) outer: Option<Arc<Self>>,
    deferred: Mutex<Vec<Deferred>>,
}

enum Ending {
    Failed(MessageError),
    /// The database has ended the transaction, whatever the steps made of that.
    Database(Error),
}

impl OpenTransaction {
    pub fn around(origin: &dyn Origin) -> Option<&Arc<Self>> {
        Enclosed::around(origin)?.transaction.as_ref()
    }

    /// Keeps back something that a rollback could not undo.
    pub fn after_commit(&self, work: Deferred) {
        self.deferred.lock().push(work);
    }
}

/// A conflict or a lost connection runs the whole scope again. A savepoint leaves that to its transaction.
pub(crate) async fn transact(
    target: Target,
    enclosed: Enclosed,
    message: Message,
    origin: Arc<dyn Origin>,
    mut call_context: CallContext,
) -> Result<Vec<Value>, MessageError> {
    let (mut conflicts, mut losses) = (0, 0);
    loop {
        let error = match attempt(&target, enclosed.clone(), &message, &*origin, &call_context).await {
            Ok(results) => return Ok(results),
            Err(Ending::Failed(failure)) => return Err(failure),
            Err(Ending::Database(error)) => error,
        };
        let pause = match error.kind() {
            _ if target.transaction.is_some() => None,
            Kind::Conflict => {
                conflicts += 1;
                if conflicts == CONFLICTS_BEFORE_TAKING_TURNS {
                    call_context = call_context
                        .acquire(Resource::Permit(target.server.losers.clone()), &message, &*origin)
                        .await?;
                }
                AFTER_CONFLICTS.pause_after(conflicts)
            }
            _ => {
                losses += 1;
                target.server.pause_after(losses, Some(&error))
            }
        };
        call_context.sleep(pause.ok_or_else(|| failure(&error))?).await;
    }
}

async fn attempt(
    Target { server, transaction: parent }: &Target,
    mut enclosed: Enclosed,
    message: &Message,
    origin: &dyn Origin,
    call_context: &CallContext,
) -> Result<Vec<Value>, Ending> {
    let places = parent.as_ref().map_or(&server.connections, |parent| &parent.turn);
    let call_context = call_context.acquire(Resource::Transaction(places.clone()), message, origin).await?;
    let session = parent.as_ref().map_or_else(|| server.database.session(), |parent| parent.session.clone());
    let begin = async move { Ok(session.begin().await.map_err(Ending::Database)) };
    let transaction = server.network.spawn(begin)?.await??;
    server.note_answer();

    let open = Arc::new(OpenTransaction {
        server: server.clone(),
        session: transaction.session(),
        turn: Permits::new(1, "the connection of its transaction".into()),
        outer: enclosed.transaction.take(),
        deferred: Mutex::default(),
    });
    enclosed.transaction = Some(open.clone());
    let results = call_context.run_steps(message, origin, Some(Arc::new(enclosed)), false).await;
    let end = async move {
        let ending = match (transaction.doom(), results) {
            (None, Ok(results)) => {
                return Ok(transaction.commit().await.map(|()| results).map_err(Ending::Database));
            }
            // A statement is cancelled because of a failure, which is the one to tell.
            (Some(error), Err(failure)) if error.kind() == Kind::Cancelled => Ending::Failed(failure),
            (Some(error), _) => Ending::Database(error),
            (None, Err(failure)) => Ending::Failed(failure),
        };
        let _ = transaction.rollback().await;
        Ok(Err(ending))
    };
    let results = server.network.spawn(end)?.await??;

    let deferred = std::mem::take(&mut *open.deferred.lock());
    for work in deferred {
        match parent {
            Some(parent) => parent.after_commit(work),
            None => work.await.map_err(|failure| failure.with_context(" (after the commit)"))?,
        }
    }
    Ok(results)
}

impl From<MessageError> for Ending {
    fn from(failure: MessageError) -> Self {
        Self::Failed(failure)
    }
}
