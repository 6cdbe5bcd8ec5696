//! The verb `write_nats`.
//!
//! A message counts as written when its stream has stored it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use async_nats::jetstream::context::{
    GetStreamByNameErrorKind, PublishAckFuture, PublishError, PublishErrorKind,
};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, ErrorCode};
use async_nats::{HeaderMap, HeaderName, HeaderValue};
use flyball_component::broker::{self, Addressing, BodyFormat, Headers, Publication, SILENCE_TIMEOUT};
use flyball_component::settings::{AnyTree, Template};
use flyball_component::sink::{self, BatchSink, ConnectionError, Items, Outcome, SinkError, SinkOptions};
use flyball_component::{BuildContext, Built, Component, Role};
use flyball_engine::{Message, MessageError, Origin};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};

use super::connection::{Denials, Server};
use super::subject;

/// Once one confirmation has timed out, how long all the later ones get.
const GRACE: Duration = Duration::from_millis(500);
/// The server ends a connection on which a line of the protocol is above 4 KiB.
const MAX_SUBJECT_BYTES: usize = 4000;
/// The words by which a denial of any request to JetStream is known.
const API_DENIAL: &str = "\"$JS.API.";

/// Publishes to JetStream, and passes each message on once it is stored. See [Brokers](../how-to/brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteNats {
    /// The subject. If it is fixed and no stream has it, one is made.
    subject: Template,
    /// `nats://USER:PASSWORD@HOST:PORT`, or `tls://…` for TLS. Default: this machine, port 4222.
    url: Option<String>,
    /// The stream ignores a message whose id it has seen lately. Default: none.
    id: Option<Template>,
    /// Names and values, or one expression such as `${ $meta.headers }`. A list repeats its name, and null is left out.
    #[serde(rename = "headers")]
    _headers: Option<AnyTree>,
    /// `json`, `text` for a body that is a string as it is, `xml`, or a format such as `csv`, in which a body is the list of
    /// its records. Default: `json`.
    format: Option<String>,
    /// A `.creds` file to log in with.
    credentials: Option<PathBuf>,
}

struct NatsSink {
    server: Server,
    addressing: Addressing,
    connection: Mutex<Option<Connection>>,
}

struct Connection {
    jetstream: jetstream::Context,
    denials: Denials,
}

#[derive(Debug, thiserror::Error)]
enum SendError {
    #[error("`{0}` is not a subject")]
    InvalidSubject(String),
    #[error("an `id` cannot hold a line break")]
    InvalidId,
    #[error("a subject can have at most {MAX_SUBJECT_BYTES} bytes")]
    LongSubject,
    #[error("`{0}` cannot be the name of a header, which is ASCII without spaces or `:`")]
    InvalidHeaderName(String),
    #[error("the header `{0}` cannot hold a line break")]
    InvalidHeaderValue(String),
    #[error("{0}")]
    Denied(String),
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
            headers: Headers::of_text(context)?,
            id: self.id.map(|id| context.compiler.pattern(&id.0)).transpose()?,
        };
        let server = Server::new(self.url.as_deref(), self.credentials, context)?;
        // A batch is one round trip.
        let options =
            SinkOptions { silence_timeout: Some(SILENCE_TIMEOUT), ..broker::sink_options(&server.address) };
        Ok(sink::build(NatsSink { server, addressing, connection: Mutex::default() }, options, context))
    }
}

impl BatchSink for NatsSink {
    type Item = Publication;

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Publication, MessageError> {
        let mut publication = self.addressing.publication(message, origin)?;
        if publication.headers.iter().any(|(name, _)| is_instruction(name.as_str())) {
            // Those that the message came with were for the stream that stored it. Its id would have that stream ignore
            // every result, and any other stream all but the first.
            let meta = Value::Object(message.meta(origin));
            let received = |name: &str| meta.field("headers")?.field(name);
            publication.headers.retain(|(name, value)| {
                !is_instruction(name.as_str()) || received(name.as_str()) != Some(value)
            });
        }
        Ok(publication)
    }

    async fn write(&self, publications: &Items<Publication>) -> Result<Vec<Outcome>, SinkError> {
        let open = self.connection.lock().take();
        let connection = match open {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let outcomes = self.publish(&connection, publications).await;
        *self.connection.lock() = Some(connection);
        Ok(outcomes)
    }

    fn reset(&self) {
        *self.connection.lock() = None;
    }
}

impl NatsSink {
    async fn connect(&self) -> Result<Connection, ConnectionError> {
        let (client, denials) = self.server.connect().await?;
        let jetstream = jetstream::new(client);
        if let Some(subject) =
            self.addressing.routing_key.fixed().filter(|subject| check_subject(subject).is_ok())
        {
            tokio::select! {
                checked = self.check_stream(&jetstream, &subject) => checked?,
                // A login may be allowed only to publish.
                _ = denials.wait_for(API_DENIAL) => {}
            }
        }
        Ok(Connection { jetstream, denials })
    }

    /// Also makes the stream if it is missing.
    async fn check_stream(
        &self,
        jetstream: &jetstream::Context,
        subject: &str,
    ) -> Result<(), ConnectionError> {
        let name = self.server.ensure_stream(jetstream, subject, None).await?;
        if jetstream.get_stream(&name).await.is_ok_and(|stream| stream.cached_info().config.no_ack) {
            let cause = format!("the stream `{name}` confirms no message; turn its `no_ack` off");
            return Err(ConnectionError::Permanent(cause));
        }
        Ok(())
    }

    /// Sends them all before it waits for any. Every confirmation is read, so that none that is stored is sent again.
    async fn publish(&self, connection: &Connection, publications: &[Publication]) -> Vec<Outcome> {
        connection.denials.clear();
        let mut confirmations = Vec::with_capacity(publications.len());
        for publication in publications {
            confirmations.push(send(&connection.jetstream, publication).await);
        }
        let mut outcomes = Vec::with_capacity(publications.len());
        let mut streamless = HashSet::new();
        let mut deadline = None;
        for (confirmation, Publication { routing_key: subject, .. }) in
            confirmations.into_iter().zip(publications)
        {
            let confirmed = self.confirm(connection, confirmation, subject, &mut streamless);
            let outcome = match deadline {
                None => confirmed.await,
                Some(deadline) => {
                    let outcome = timeout_at(deadline, confirmed).await;
                    outcome.unwrap_or_else(|_| Outcome::Unconfirmed("no confirmation".into()))
                }
            };
            if matches!(outcome, Outcome::Unconfirmed(_)) {
                deadline.get_or_insert_with(|| Instant::now() + GRACE);
            }
            outcomes.push(outcome);
        }
        outcomes
    }

    /// `streamless` has the subjects that are known to have no stream.
    async fn confirm<'a>(
        &self,
        connection: &Connection,
        confirmation: Result<PublishAckFuture, SendError>,
        subject: &'a str,
        streamless: &mut HashSet<&'a str>,
    ) -> Outcome {
        let address = &self.server.address;
        let no_stream =
            || broker::rejected(address, format_args!("no stream has the subject `{subject}`; make one"));
        if streamless.contains(subject) {
            return no_stream();
        }
        let error = match connection.stored(confirmation, subject).await {
            Ok(()) => return Outcome::Written,
            Err(SendError::Publish(error)) => error,
            Err(error) => return broker::rejected(address, error),
        };
        match error.kind() {
            // A stream that is only unavailable gives the first too. A plain subscriber turns it into the second.
            PublishErrorKind::StreamNotFound | PublishErrorKind::TimedOut
                if connection.has_no_stream(subject).await =>
            {
                streamless.insert(subject);
                no_stream()
            }
            PublishErrorKind::MaxPayloadExceeded => broker::rejected(address, error),
            _ => match std::error::Error::source(&error)
                .and_then(|cause| cause.downcast_ref::<jetstream::Error>())
            {
                Some(answer) if is_full(answer) => broker::not_taken(address, answer),
                Some(answer)
                    if answer.code() == 400 || answer.error_code() == ErrorCode::STREAM_ROLLUP_FAILED =>
                {
                    broker::rejected(address, &error)
                }
                _ => Outcome::Unconfirmed(error.to_string()),
            },
        }
    }
}

impl Connection {
    async fn stored(
        &self,
        confirmation: Result<PublishAckFuture, SendError>,
        subject: &str,
    ) -> Result<(), SendError> {
        let confirmation = confirmation?.into_future();
        let denial = async { self.denials.wait_for(&format!("to {subject:?}")).await };
        tokio::select! {
            biased;
            stored = confirmation => Ok(stored.map(drop)?),
            denial = denial => Err(SendError::Denied(denial)),
        }
    }

    async fn has_no_stream(&self, subject: &str) -> bool {
        tokio::select! {
            stream = self.jetstream.stream_by_subject(subject) => {
                stream.is_err_and(|error| matches!(error.kind(), GetStreamByNameErrorKind::NotFound))
            }
            _ = self.denials.wait_for(API_DENIAL) => false,
        }
    }
}

/// Whether a header tells the stream what to do with its message.
fn is_instruction(name: &str) -> bool {
    matches!(name, "Nats-Msg-Id" | "Nats-Rollup") || name.starts_with("Nats-Expected-")
}

/// Whether the stream, its account or the server is at a limit.
fn is_full(answer: &jetstream::Error) -> bool {
    match answer.error_code() {
        // A store that is closing has this code too.
        ErrorCode::STREAM_STORE_FAILED => {
            ["maximum", "large"].iter().any(|word| answer.to_string().contains(word))
        }
        code => [ErrorCode::ACCOUNT_RESOURCES_EXCEEDED, ErrorCode::INSUFFICIENT_RESOURCES].contains(&code),
    }
}

fn check_subject(subject: &str) -> Result<(), SendError> {
    if subject.len() > MAX_SUBJECT_BYTES {
        return Err(SendError::LongSubject);
    }
    if !subject::is_literal(subject) {
        return Err(SendError::InvalidSubject(subject.into()));
    }
    Ok(())
}

async fn send(
    jetstream: &jetstream::Context,
    publication: &Publication,
) -> Result<PublishAckFuture, SendError> {
    let Publication { routing_key: subject, id, headers, body } = publication;
    check_subject(subject)?;
    let mut message = PublishMessage::build().payload(body.clone());
    if !headers.is_empty() {
        message = message.headers(header_map(publication)?);
    }
    if let Some(id) = id {
        if id.contains(['\r', '\n']) {
            return Err(SendError::InvalidId);
        }
        message = message.message_id(id);
    }
    Ok(jetstream.send_publish(subject.clone(), message).await?)
}

fn header_map(publication: &Publication) -> Result<HeaderMap, SendError> {
    let mut headers = HeaderMap::new();
    for (name, text) in broker::header_pairs(&publication.headers) {
        let parsed = name.parse::<HeaderName>().ok().filter(|_| !name.is_empty());
        let parsed = parsed.ok_or_else(|| SendError::InvalidHeaderName(name.into()))?;
        let value: HeaderValue = text.parse().map_err(|_| SendError::InvalidHeaderValue(name.into()))?;
        headers.append(parsed, value);
    }
    Ok(headers)
}
