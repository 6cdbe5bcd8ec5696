//! The key `once`.

use std::sync::Arc;

use flyball_engine::{Attendant, Failure, Message, Origin, Pending, Wait, Waiter, Want};
use flyball_json::Value;
use flyball_store::{Shelf, Store};
use flyball_yaml::Mistake;

use crate::Level;
use crate::context::Context;
use crate::settings::{Compiled, Expression};
use crate::sql::OpenTransaction;

struct Once {
    waiter: Arc<dyn Waiter>,
    key: Compiled,
    shelf: Shelf,
}

pub(super) fn around(
    waiter: Box<dyn Waiter>,
    key: &Expression,
    context: &Context,
) -> Result<Box<dyn Waiter>, Mistake> {
    let key = context.compiler.expression(key)?;
    let shelf = |store: &Store| store.once(&context.flow, &context.nesting.step_path());
    let Some(shelf) = context.facilities.store.as_ref().map(shelf) else {
        context.log.write(Level::Warn, &context.step, "`once` does nothing without `--state`");
        return Ok(waiter);
    };
    Ok(Box::new(Once { waiter: waiter.into(), key, shelf }))
}

impl Waiter for Once {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        attendant: &Attendant,
    ) -> Result<Pending, Failure> {
        let key = match self.key.single(Some((message, &**origin)))? {
            // A misspelled field would otherwise have every message after the first taken for done.
            Value::Null => {
                return Err(Failure::new("expression", 400, "`once` gave null; check the field's name"));
            }
            key => key.to_string(),
        };
        let (waiter, shelf) = (self.waiter.clone(), self.shelf.clone());
        let (message, origin, attendant) = (message.clone(), origin.clone(), attendant.clone());
        Ok(Box::pin(async move {
            // A second message with this key has to see what the first comes to.
            let lock = Want::Lock(format!("once: {shelf} {key}").into());
            let attendant = attendant.acquire(lock, &message, &*origin).await?;
            if let Some(Value::Array(saved)) = shelf.get(&key).await.map_err(unusable)? {
                return Ok(saved.to_vec());
            }
            let results = waiter.start(&message, &origin, &attendant)?.await?;
            let saved = Value::Array(results.iter().cloned().collect());
            let save = async move { shelf.put(&key, &saved).await.map_err(unusable) };
            match OpenTransaction::around(&*origin) {
                Some(transaction) => transaction.after_commit(Box::pin(save)),
                None => save.await?,
            }
            Ok(results)
        }))
    }

    fn wait(&self) -> Wait {
        self.waiter.wait()
    }

    fn next_input(&self, result: &Message, origin: &dyn Origin) -> Result<Option<Value>, Failure> {
        self.waiter.next_input(result, origin)
    }
}

fn unusable(error: flyball_store::Error) -> Failure {
    Failure::new("state", 500, error)
}
