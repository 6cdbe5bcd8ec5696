use std::sync::Arc;

use flyball_component::sink::{self, BatchSink, Items, Outcome, SinkError, SinkOptions};
use flyball_component::{BuildContext, Built, Role, Verb};
use flyball_engine::{Message, MessageError, Origin};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::convert::{from_value, guarded};
use super::error::ErrorKind;
use super::{Error, InvalidSetting};

/// A verb that writes messages out, a batch at a time, and passes each on once it is written.
///
/// It makes one attempt at each batch, and may block. Flyball gathers the batches, applies the step's `retry` and
/// `timeout`, and waits out an outage. Batches are written one after the other, in order, unless the step has a
/// `concurrency`; `auto` finds the best number. After a crash, the messages since the last checkpoint come again.
pub trait Sink: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// What a flow calls it. By custom it starts with `write_`.
    const NAME: &str;

    /// The most messages in a batch.
    const MAX_BATCH: usize = 1000;

    /// The most batches that may be written at once.
    const MAX_IN_FLIGHT: usize = 256;

    /// What it takes. A message that is no such thing fails alone.
    type Message: DeserializeOwned + Send + Sync + 'static;

    /// Writes the messages of `batch`, except those that it [rejects](Batch::reject). It should return only when they
    /// are safe, since their sources are then told so. A `timeout` gives up on the call but cannot stop it.
    ///
    /// # Errors
    ///
    /// An error is that of all messages which it has not rejected.
    fn write(&self, batch: &mut Batch<'_, Self::Message>) -> Result<(), Error>;

    /// Checks its settings when the flow is loaded, also by `flyball check`. It must touch nothing outside the process.
    ///
    /// # Errors
    ///
    /// If one cannot be used.
    fn check(&self) -> Result<(), InvalidSetting> {
        Ok(())
    }
}

/// The messages of one [write](Sink::write). There is at least one.
pub struct Batch<'a, M> {
    messages: &'a [Arc<M>],
    rejections: Vec<Option<Error>>,
}

impl<'a, M> Batch<'a, M> {
    /// Its messages, in order.
    pub fn messages(&self) -> impl ExactSizeIterator<Item = &'a M> + use<'a, M> {
        self.messages.iter().map(|message| &**message)
    }

    /// Fails the message at `index` for good, and no other.
    ///
    /// # Panics
    ///
    /// If there is no such message.
    pub fn reject(&mut self, index: usize, reason: impl std::fmt::Display) {
        self.rejections[index] = Some(Error::permanent(reason));
    }
}

struct SinkAdapter<S: Sink>(Arc<S>);

pub(crate) fn sink_verb<S: Sink>() -> Verb {
    Verb::new::<S>(S::NAME, Role::Sink, build::<S>)
}

fn build<S: Sink>(context: &BuildContext<'_>) -> Result<Built, ConfigError> {
    let settings: S = context.read_settings()?;
    settings.check().map_err(|invalid| invalid.locate(context))?;
    let options = SinkOptions {
        max_batch_messages: S::MAX_BATCH.max(1),
        max_in_flight: S::MAX_IN_FLIGHT.max(1),
        ..SinkOptions::new(format_args!("the target of `{}`", S::NAME))
    };
    Ok(sink::build(SinkAdapter(Arc::new(settings)), options, context))
}

impl<S: Sink> BatchSink for SinkAdapter<S> {
    type Item = Arc<S::Message>;

    fn encode(&self, message: &Message, _origin: &dyn Origin) -> Result<Self::Item, MessageError> {
        from_value(S::NAME, message.value()).map(Arc::new).map_err(Error::into_message_error)
    }

    async fn write(&self, items: &Items<Self::Item>) -> Result<Vec<Outcome>, SinkError> {
        let sink = self.0.clone();
        let items = items.clone();
        let outcomes = tokio::task::spawn_blocking(move || write_once(&*sink, &items)).await;
        outcomes.map_err(|error| SinkError::Fatal(error.to_string()))?
    }
}

fn write_once<S: Sink>(sink: &S, messages: &[Arc<S::Message>]) -> Result<Vec<Outcome>, SinkError> {
    let mut batch = Batch { messages, rejections: vec![None; messages.len()] };
    let has_rejections = |batch: &Batch<'_, S::Message>| batch.rejections.iter().any(Option::is_some);
    let of_others = match guarded(S::NAME, || sink.write(&mut batch)) {
        Ok(()) => Outcome::Written,
        Err(error) if error.kind == ErrorKind::Unavailable => Outcome::Unconfirmed(error.to_string()),
        Err(error) if has_rejections(&batch) => Outcome::Failed(error.into_message_error()),
        Err(error) => return Err(SinkError::Failed(error.into_message_error())),
    };
    let outcome = |rejection: Option<Error>| {
        rejection.map_or_else(|| of_others.clone(), |error| Outcome::Rejected(error.into_message_error()))
    };
    Ok(batch.rejections.into_iter().map(outcome).collect())
}
