//! What the scopes around a message have set up for it: parameters, and a transaction.

use std::any::Any;
use std::sync::Arc;

use flyball_engine::{CallContext, CallFuture, Message, MessageError, Origin};
use flyball_json::Object;
use futures_util::future::BoxFuture;

/// Work that waits for a commit.
pub type Deferred = BoxFuture<'static, Result<(), MessageError>>;

/// The values that the steps inside a scope see.
#[derive(Clone, Default)]
pub struct ScopeValues {
    /// Their `$params`.
    pub params: Object,
    /// The innermost transaction around them.
    pub transaction: Option<Arc<dyn Transaction>>,
}

/// An open transaction. The connector that has begun it downcasts it to run statements.
pub trait Transaction: Any + Send + Sync {
    /// Holds back something that a rollback could not undo.
    fn after_commit(&self, work: Deferred);
}

/// Runs the steps of a scope in a transaction.
pub trait TransactionRunner: Send + Sync {
    /// Begins a transaction, runs the inner steps with `values` and that transaction, and commits or rolls back.
    fn run(
        &self,
        values: ScopeValues,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError>;
}

impl ScopeValues {
    /// Those of a message from `origin`, if it is inside a scope.
    pub fn of(origin: &dyn Origin) -> Option<&Self> {
        origin.scope_data()?.downcast_ref()
    }

    /// The innermost transaction around a message from `origin`.
    pub fn transaction_of(origin: &dyn Origin) -> Option<&Arc<dyn Transaction>> {
        Self::of(origin)?.transaction.as_ref()
    }
}
