//! The verb `write_nats`.
//!
//! A message counts as written when its stream has stored it.

use std::path::PathBuf;

use async_nats::jetstream;
use async_nats::jetstream::context::{
    GetStreamByNameErrorKind, PublishAckFuture, PublishError, PublishErrorKind,
};
use async_nats::jetstream::message::PublishMessage;
use flyball_component::broker::{self, Addressing, BodyFormat, Publication};
use flyball_component::settings::Template;
use flyball_component::sink::{self, BatchSink, ConnectionError, Items, Outcome, SinkError};
use flyball_component::{BuildContext, Built, Component, Role};
use flyball_engine::{Message, MessageError, Origin};
use flyball_yaml::ConfigError;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::Server;

/// Publishes to JetStream, and passes each message on once it is stored. See [Brokers](../how-to/brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteNats {
    /// The subject. If it is fixed and no stream has it, one is made.
    subject: Template,
    /// `nats://USER:PASSWORD@HOST:PORT`, or `tls://…` for TLS. Default: this machine, port 4222.
    url: Option<String>,
    /// The stream ignores a message whose id it has seen lately. Default: none.
    id: Option<Template>,
    /// `json`, `text` for a body that is a string as it is, `xml`, or a format such as `csv`, in which a body is the list of
    /// its records. Default: `json`.
    format: Option<String>,
    /// A `.creds` file to log in with.
    credentials: Option<PathBuf>,
}

struct NatsSink {
    server: Server,
    addressing: Addressing,
    connection: Mutex<Option<jetstream::Context>>,
}

#[derive(Debug, thiserror::Error)]
enum SendError {
    #[error("`{0}` is not a subject")]
    InvalidSubject(String),
    #[error("an `id` cannot hold a line break")]
    InvalidId,
    #[error(transparent)]
    Publish(#[from] PublishError),
}

impl Component for WriteNats {
    const NAME: &'static str = "write_nats";
    const ROLE: Role = Role::Sink;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let addressing = Addressing {
            format: BodyFormat::from_setting(self.format.as_deref(), context)?,
            setting: "subject",
            routing_key: context.compiler.pattern(&self.subject.0)?,
            separator: '.',
            id: self.id.map(|id| context.compiler.pattern(&id.0)).transpose()?,
        };
        let server = Server::new(self.url.as_deref(), self.credentials, context)?;
        let options = broker::sink_options(&server.address);
        Ok(sink::build(NatsSink { server, addressing, connection: Mutex::default() }, options, context))
    }
}

impl BatchSink for NatsSink {
    type Item = Publication;

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Publication, MessageError> {
        self.addressing.publication(message, origin)
    }

    async fn write(&self, publications: &Items<Publication>) -> Result<Vec<Outcome>, SinkError> {
        let open = self.connection.lock().take();
        let jetstream = match open {
            Some(jetstream) => jetstream,
            None => self.connect().await?,
        };
        let outcomes = self.publish(&jetstream, publications).await;
        *self.connection.lock() = Some(jetstream);
        Ok(outcomes)
    }

    fn reset(&self) {
        *self.connection.lock() = None;
    }
}

impl NatsSink {
    async fn connect(&self) -> Result<jetstream::Context, ConnectionError> {
        let jetstream = jetstream::new(self.server.connect().await?);
        if let Some(subject) = self.addressing.routing_key.fixed() {
            self.server.ensure_stream(&jetstream, &subject, None).await?;
        }
        Ok(jetstream)
    }

    /// Sends them all before it waits for any.
    async fn publish(&self, jetstream: &jetstream::Context, publications: &[Publication]) -> Vec<Outcome> {
        let mut confirmations = Vec::with_capacity(publications.len());
        for publication in publications {
            confirmations.push(send(jetstream, publication).await);
        }
        let mut outcomes = Vec::with_capacity(publications.len());
        for (confirmation, publication) in confirmations.into_iter().zip(publications) {
            let stored = match confirmation {
                Ok(confirmation) => confirmation.await.map_err(SendError::from),
                Err(error) => Err(error),
            };
            outcomes.push(match stored {
                Ok(_) => Outcome::Written,
                Err(error) => self.outcome_of(error, jetstream, &publication.routing_key).await,
            });
            // Waiting for each of the others to time out would take long.
            if matches!(outcomes.last(), Some(Outcome::Unconfirmed(_))) {
                break;
            }
        }
        outcomes
    }

    async fn outcome_of(&self, error: SendError, jetstream: &jetstream::Context, subject: &str) -> Outcome {
        let address = &self.server.address;
        let SendError::Publish(error) = error else { return broker::rejected(address, error) };
        match error.kind() {
            // A stream that is only unavailable gives the same error.
            PublishErrorKind::StreamNotFound if has_no_stream(jetstream, subject).await => {
                broker::rejected(address, format_args!("no stream has the subject `{subject}`; make one"))
            }
            PublishErrorKind::MaxPayloadExceeded => broker::rejected(address, error),
            _ if error.to_string().contains("code 400") => broker::rejected(address, error),
            _ => Outcome::Unconfirmed(error.to_string()),
        }
    }
}

async fn send(
    jetstream: &jetstream::Context,
    publication: &Publication,
) -> Result<PublishAckFuture, SendError> {
    let Publication { routing_key: subject, id, body } = publication;
    let is_invalid = |word: &str| matches!(word, "" | "*" | ">") || word.contains(char::is_whitespace);
    if subject.split('.').any(is_invalid) {
        return Err(SendError::InvalidSubject(subject.clone()));
    }
    let Some(id) = id else { return Ok(jetstream.publish(subject.clone(), body.clone()).await?) };
    if id.contains(['\r', '\n']) {
        return Err(SendError::InvalidId);
    }
    let message = PublishMessage::build().message_id(id).payload(body.clone());
    Ok(jetstream.send_publish(subject.clone(), message).await?)
}

async fn has_no_stream(jetstream: &jetstream::Context, subject: &str) -> bool {
    let stream = jetstream.stream_by_subject(subject).await;
    stream.is_err_and(|error| matches!(error.kind(), GetStreamByNameErrorKind::NotFound))
}
