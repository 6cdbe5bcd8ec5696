//! Finding or making the consumer that `read_nats` reads.
//!
//! It delivers exactly what the step's `subject` selects, or the run ends with the reason. A consumer that exists is never
//! changed, because other programs may read it.

use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::response::Response;
use async_nats::jetstream::{self, ErrorCode};
use flyball_component::sink::ConnectionError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::connection::{Server, classify};
use super::subject::{EVERYTHING, covers, intersection, is_literal, select_alike};

/// How often the server is asked whether a wildcard has come to span another stream.
const STREAM_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// What a step says that it reads.
pub(super) struct Selection {
    pub subject: String,
    pub stream: Option<String>,
    pub consumer: String,
    pub ack_wait: Option<Duration>,
}

pub(super) struct Opened {
    pub consumer: PullConsumer,
    /// Whether a stream that is made later could have some of the subjects.
    pub may_gain_streams: bool,
}

// The library's types lack the fields of later servers, unless it is built for those alone.
#[derive(Deserialize)]
struct Info<T> {
    config: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StreamConfig {
    subjects: Vec<String>,
    sources: Vec<serde::de::IgnoredAny>,
    subject_transform: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConsumerConfig {
    filter_subject: String,
    filter_subjects: Vec<String>,
}

#[derive(Deserialize)]
struct StreamNames {
    streams: Option<Vec<String>>,
}

impl Selection {
    /// Makes the stream and the consumer if they are missing.
    pub async fn open(
        &self,
        server: &Server,
        jetstream: &jetstream::Context,
    ) -> Result<Opened, ConnectionError> {
        let Self { subject, consumer: name, .. } = self;
        let stream = server.ensure_stream(jetstream, subject, self.stream.as_deref()).await?;
        let stored = stored_subjects(jetstream, &stream).await?;
        if !stored.iter().any(|stored| intersection(stored, subject).is_some()) {
            return Err(ConnectionError::Permanent(format!(
                "the stream `{stream}` has `{}`, and so nothing of `{subject}`; change `subject` or `stream`",
                stored.join("`, `")
            )));
        }
        // No two streams have the same subject, so there is no other if this one has it all.
        let may_gain_streams = self.stream.is_none()
            && !is_literal(subject)
            && !stored.iter().any(|stored| covers(stored, subject));
        if may_gain_streams {
            self.check_streams(jetstream).await?;
        }

        let existing: Option<Info<ConsumerConfig>> =
            info(jetstream, format!("CONSUMER.INFO.{stream}.{name}")).await?;
        let stream = jetstream.get_stream_no_info(&stream).await.map_err(ConnectionError::transient)?;
        let consumer = match existing {
            Some(Info { config }) => {
                self.check_filters(config, &stored)?;
                stream.get_consumer(name).await
            }
            None => stream.create_consumer(self.config()).await.map_err(Into::into),
        };
        let consumer: PullConsumer =
            consumer.map_err(|error| classify(format!("the consumer `{name}`: {error}")))?;
        let config = &consumer.cached_info().config;
        if config.ack_policy != AckPolicy::Explicit {
            let cause = format!("the consumer `{name}` must have the ack policy `explicit`");
            return Err(ConnectionError::Permanent(cause));
        }
        if config.headers_only {
            server.log.warn(format_args!("the consumer `{name}` has `headers_only`, so every body is empty"));
        }
        if config.max_deliver > 0 {
            server.log.warn(format_args!(
                "the consumer `{name}` has `max_deliver: {}`, so a message is lost after that many stops or crashes",
                config.max_deliver
            ));
        }
        Ok(Opened { consumer, may_gain_streams })
    }

    /// Returns once the subject spans several streams, or the connection is lost.
    pub async fn watch_streams(&self, jetstream: &jetstream::Context) -> ConnectionError {
        loop {
            tokio::time::sleep(STREAM_CHECK_INTERVAL).await;
            if let Err(error) = self.check_streams(jetstream).await {
                return error;
            }
        }
    }

    async fn check_streams(&self, jetstream: &jetstream::Context) -> Result<(), ConnectionError> {
        let query = json!({ "subject": self.subject });
        let names: StreamNames =
            jetstream.request("STREAM.NAMES", &query).await.map_err(ConnectionError::transient)?;
        match names.streams {
            Some(streams) if streams.len() > 1 => Err(ConnectionError::Permanent(format!(
                "`{}` spans the streams `{}`, and a step reads one; give each a `read_nats` with its `stream`",
                self.subject,
                streams.join("`, `")
            ))),
            _ => Ok(()),
        }
    }

    fn check_filters(&self, config: ConsumerConfig, stored: &[String]) -> Result<(), ConnectionError> {
        let mut filters = config.filter_subjects;
        if !config.filter_subject.is_empty() {
            filters.push(config.filter_subject);
        }
        if filters.is_empty() {
            filters.push(EVERYTHING.into());
        }
        if select_alike(&filters, &self.subject, stored) {
            return Ok(());
        }
        Err(ConnectionError::Permanent(format!(
            "the consumer `{}` selects `{}`, but `subject` is `{}`; name another `consumer`, or make the two agree",
            self.consumer,
            filters.join("`, `"),
            self.subject
        )))
    }

    fn config(&self) -> pull::Config {
        pull::Config {
            durable_name: Some(self.consumer.clone()),
            filter_subject: self.subject.clone(),
            ack_policy: AckPolicy::Explicit,
            ack_wait: self.ack_wait.unwrap_or_default(),
            // The flow bounds what it has in hand, and a group may need more than the usual 1,000.
            max_ack_pending: -1,
            ..Default::default()
        }
    }
}

/// The filters for all that `stream` can hold.
async fn stored_subjects(
    jetstream: &jetstream::Context,
    stream: &str,
) -> Result<Vec<String>, ConnectionError> {
    let found: Option<Info<StreamConfig>> = info(jetstream, format!("STREAM.INFO.{stream}")).await?;
    let Info { config } =
        found.ok_or_else(|| ConnectionError::Transient(format!("the stream `{stream}` has gone")))?;
    // A stream that copies others, or renames what it stores, can hold any subject.
    let is_open =
        config.subjects.is_empty() || !config.sources.is_empty() || config.subject_transform.is_some();
    Ok(if is_open { vec![EVERYTHING.into()] } else { config.subjects })
}

/// None if there is no such stream or consumer.
async fn info<T: DeserializeOwned>(
    jetstream: &jetstream::Context,
    request: String,
) -> Result<Option<T>, ConnectionError> {
    match jetstream.request(request, &json!({})).await.map_err(ConnectionError::transient)? {
        Response::Ok(info) => Ok(Some(info)),
        Response::Err { error }
            if [ErrorCode::CONSUMER_NOT_FOUND, ErrorCode::STREAM_NOT_FOUND].contains(&error.error_code()) =>
        {
            Ok(None)
        }
        Response::Err { error } => Err(classify(error.to_string())),
    }
}
