//! The key `once`.

use std::sync::Arc;

use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, LockNames, Message, MessageError, Origin, Resource, WaitKind,
};
use flyball_json::Value;
use flyball_store::{Namespace, Store};
use flyball_yaml::ConfigError;

use crate::Level;
use crate::context::Context;
use crate::settings::{Compiled, Expression};
use crate::sql::OpenTransaction;

struct Once {
    waiter: Arc<dyn AsyncOperator>,
    keys: Arc<Keys>,
}

struct Keys {
    expression: Compiled,
    shelf: Namespace,
}

/// The step's own locks, and one for the key, so that messages with one key go in input order.
struct KeyLocks {
    keys: Arc<Keys>,
    own: Option<Box<dyn LockNames>>,
}

pub(super) fn around(
    waiter: Box<dyn AsyncOperator>,
    locks: &mut Option<Box<dyn LockNames>>,
    key: &Expression,
    context: &Context,
) -> Result<Box<dyn AsyncOperator>, ConfigError> {
    let expression = context.compiler.expression(key)?;
    let shelf = |store: &Store| store.once(&context.flow, &context.nesting.step_path());
    let Some(shelf) = context.services.store.as_ref().map(shelf) else {
        context.log.write(Level::Warn, &context.step, "`once` does nothing without `--state`");
        return Ok(waiter);
    };
    let keys = Arc::new(Keys { expression, shelf });
    *locks = Some(Box::new(KeyLocks { keys: keys.clone(), own: locks.take() }));
    Ok(Box::new(Once { waiter: waiter.into(), keys }))
}

impl Keys {
    fn of(&self, message: &Message, origin: &dyn Origin) -> Result<String, MessageError> {
        match self.expression.single(Some((message, origin)))? {
            // A misspelled field would otherwise have every message after the first taken for done.
            Value::Null => {
                Err(MessageError::new("expression", 400, "`once` gave null; check the field's name"))
            }
            key => Ok(key.to_string()),
        }
    }

    fn lock(&self, key: &str) -> Arc<str> {
        format!("once: {} {key}", self.shelf).into()
    }
}

impl LockNames for KeyLocks {
    fn names(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Arc<str>>, MessageError> {
        let mut names = self.own.as_ref().map_or(Ok(Vec::new()), |own| own.names(message, origin))?;
        names.push(self.keys.lock(&self.keys.of(message, origin)?));
        Ok(names)
    }
}

impl AsyncOperator for Once {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let key = self.keys.of(message, &**origin)?;
        let (waiter, shelf, lock) = (self.waiter.clone(), self.keys.shelf.clone(), self.keys.lock(&key));
        let (message, origin, call_context) = (message.clone(), origin.clone(), call_context.clone());
        Ok(Box::pin(async move {
            // The message has this lock already, unless its key, such as one with a date, changed while it waited.
            let call_context = call_context.acquire(Resource::Lock(lock), &message, &*origin).await?;
            if let Some(Value::Array(saved)) = shelf.get(&key).await.map_err(unusable)? {
                return Ok(saved.to_vec());
            }
            let results = waiter.start(&message, &origin, &call_context)?.await?;
            let saved = Value::Array(results.iter().cloned().collect());
            let save = async move { shelf.put(&key, &saved).await.map_err(unusable) };
            match OpenTransaction::around(&*origin) {
                Some(transaction) => transaction.after_commit(Box::pin(save)),
                None => save.await?,
            }
            Ok(results)
        }))
    }

    fn wait(&self) -> WaitKind {
        self.waiter.wait()
    }

    fn next_input(&self, result: &Message, origin: &dyn Origin) -> Result<Option<Value>, MessageError> {
        self.waiter.next_input(result, origin)
    }
}

fn unusable(error: flyball_store::Error) -> MessageError {
    MessageError::new("state", 500, error)
}
