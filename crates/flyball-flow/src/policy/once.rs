//! The key `once`.

use std::sync::Arc;

use flyball_component::BuildContext;
use flyball_component::scope::ScopeValues;
use flyball_component::settings::{Compiled, Expression};
use flyball_component::sink::block_on;
use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, LockNames, LockTarget, Message, MessageError, Origin, WaitKind,
};
use flyball_json::Value;
use flyball_store::{Namespace, Store};
use flyball_yaml::ConfigError;

use crate::trial::Trial;

struct Once {
    inner: Arc<dyn AsyncOperator>,
    keys: Arc<Keys>,
}

struct Keys {
    expression: Compiled,
    namespace: Namespace,
    /// Only in a test. Its simulation has one thread, which waits for the store so that every run is the same.
    trial: Option<Arc<Trial>>,
}

/// The step's own locks, and one for the key, so that messages with one key go in input order.
struct KeyLocks {
    keys: Arc<Keys>,
    own: Option<Box<dyn LockNames>>,
}

/// Also adds the lock of the key to the step's `locks`.
pub(crate) fn with_once(
    inner: Box<dyn AsyncOperator>,
    locks: &mut Option<Box<dyn LockNames>>,
    key: &Expression,
    trial: Option<Arc<Trial>>,
    context: &BuildContext<'_>,
) -> Result<Box<dyn AsyncOperator>, ConfigError> {
    let expression = context.compiler.expression(key)?;
    let namespace = |store: &Store| store.once(&context.flow.name, &context.nesting.path);
    let Some(namespace) = context.services().store.as_ref().map(namespace) else {
        context.log().warn("`once` does nothing without `--state`");
        return Ok(inner);
    };
    let keys = Arc::new(Keys { expression, namespace, trial });
    *locks = Some(Box::new(KeyLocks { keys: keys.clone(), own: locks.take() }));
    Ok(Box::new(Once { inner: inner.into(), keys }))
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

    async fn load(&self, key: &str) -> Result<Option<Value>, MessageError> {
        let loading = self.namespace.get(key);
        let saved = if self.trial.is_some() { block_on(loading) } else { loading.await };
        saved.map_err(state_error)
    }

    async fn save(&self, key: &str, results: &Value) -> Result<(), MessageError> {
        let Some(trial) = &self.trial else {
            return self.namespace.put(key, results).await.map_err(state_error);
        };
        if !trial.is_down() {
            block_on(self.namespace.put(key, results)).map_err(state_error)?;
            trial.pass(|| format!("after `{}` has saved the key {key}", self.namespace));
        }
        Ok(())
    }

    fn lock(&self, key: &str) -> Arc<str> {
        format!("once: {} {key}", self.namespace).into()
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
        let lock = self.keys.lock(&key);
        let inner = self.inner.clone();
        let keys = self.keys.clone();
        let message = message.clone();
        let origin = origin.clone();
        let call_context = call_context.clone();
        Ok(Box::pin(async move {
            // The message has this lock already, unless its key, such as one with a date, changed while it waited.
            let call_context = call_context.acquire(LockTarget::Lock(lock), &message, &*origin).await?;
            if let Some(Value::Array(saved)) = keys.load(&key).await? {
                return Ok(saved.to_vec());
            }
            let results = inner.start(&message, &origin, &call_context)?.await?;
            let saved = Value::Array(results.iter().cloned().collect());
            let save = async move { keys.save(&key, &saved).await };
            match ScopeValues::transaction_of(&*origin) {
                Some(transaction) => transaction.after_commit(Box::pin(save)),
                None => save.await?,
            }
            Ok(results)
        }))
    }

    fn wait(&self) -> WaitKind {
        self.inner.wait()
    }

    fn repeats(&self) -> bool {
        self.inner.repeats()
    }

    fn next_input(&self, result: &Message, origin: &dyn Origin) -> Result<Option<Value>, MessageError> {
        self.inner.next_input(result, origin)
    }
}

fn state_error(error: flyball_store::Error) -> MessageError {
    MessageError::new("state", 500, error)
}
