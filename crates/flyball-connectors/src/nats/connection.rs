//! Connecting to a NATS server, and finding a subject's stream.

use std::collections::BTreeSet;
use std::path::PathBuf;

use async_nats::jetstream::context::{GetStreamByNameErrorKind, GetStreamErrorKind};
use async_nats::jetstream::{self, stream};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerError};
use flyball_component::broker::{BrokerAddress, Login, Schemes};
use flyball_component::sink::ConnectionError;
use flyball_component::{BuildContext, Logger};
use flyball_yaml::ConfigError;
use tokio::sync::watch;

const SCHEMES: Schemes = Schemes { plain: "nats", tls: "tls" };

/// The server of one step.
pub(super) struct Server {
    pub address: BrokerAddress,
    credentials: Option<PathBuf>,
    pub log: Logger,
}

/// What the login has been denied on one connection. The server says so apart from the request, which it never answers.
pub(super) struct Denials(watch::Sender<BTreeSet<String>>);

impl Denials {
    /// Waits for a denial whose text has `words`, and gives that text.
    pub async fn wait_for(&self, words: &str) -> String {
        self.wait_until(|text| text.contains(words)).await
    }

    pub async fn wait_until(&self, matches: impl Fn(&str) -> bool) -> String {
        let mut denials = self.0.subscribe();
        loop {
            if let Some(text) = denials.borrow_and_update().iter().find(|text| matches(text)) {
                return text.clone();
            }
            // The sender is `self`, so this cannot fail.
            let _ = denials.changed().await;
        }
    }

    pub fn clear(&self) {
        self.0.send_modify(BTreeSet::clear);
    }
}

impl Server {
    pub fn new(
        url: Option<&str>,
        credentials: Option<PathBuf>,
        context: &BuildContext<'_>,
    ) -> Result<Self, ConfigError> {
        let address = BrokerAddress::from_setting(url, SCHEMES, context)?;
        Ok(Self { address, credentials, log: context.log() })
    }

    pub async fn connect(&self) -> Result<(Client, Denials), ConnectionError> {
        let mut options = match self.address.login() {
            Some(Login { user, password: Some(password) }) => {
                ConnectOptions::with_user_and_password(user, password)
            }
            Some(Login { user: token, password: None }) => ConnectOptions::with_token(token),
            None => ConnectOptions::new(),
        };
        if let Some(file) = &self.credentials {
            let unreadable = |error| ConnectionError::Permanent(format!("{}: {error}", file.display()));
            options = options.credentials_file(file).await.map_err(unreadable)?;
        }
        // The library would reconnect in silence. The runtime does it instead, so that the log tells of it.
        let options = options.name("flyball").max_reconnects(1).require_tls(self.address.uses_tls());
        let denials = watch::Sender::new(BTreeSet::new());
        let sender = denials.clone();
        let options = options.event_callback(move |event| {
            if let Event::ServerError(ServerError::Other(text)) = event
                && text.to_lowercase().contains("permissions violation")
            {
                sender.send_if_modified(|denials| denials.insert(text));
            }
            std::future::ready(())
        });
        let client = options.connect(self.address.to_string()).await.map_err(|error| match error.kind() {
            ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                ConnectionError::Permanent(format!("{error}; check the login"))
            }
            _ => ConnectionError::transient(error),
        })?;
        Ok((client, Denials(denials)))
    }

    /// Gives the name of the stream `name`, or else of the one that has `subject`. One that is missing is made.
    pub async fn ensure_stream(
        &self,
        jetstream: &jetstream::Context,
        subject: &str,
        name: Option<&str>,
    ) -> Result<String, ConnectionError> {
        if let Some(name) = find_stream(jetstream, subject, name).await? {
            return Ok(name);
        }
        let name = name.map_or_else(|| to_name(subject), String::from);
        let config =
            stream::Config { name: name.clone(), subjects: vec![subject.into()], ..Default::default() };
        jetstream.create_stream(config).await.map_err(|error| classify(error.to_string()))?;
        self.log.info(format_args!("made the stream `{name}` for `{subject}`"));
        Ok(name)
    }
}

async fn find_stream(
    jetstream: &jetstream::Context,
    subject: &str,
    name: Option<&str>,
) -> Result<Option<String>, ConnectionError> {
    if let Some(name) = name {
        let Err(error) = jetstream.get_stream(name).await else { return Ok(Some(name.into())) };
        return match error.kind() {
            GetStreamErrorKind::JetStream(cause) if cause.code() == 404 => Ok(None),
            _ => Err(ConnectionError::transient(error)),
        };
    }
    match jetstream.stream_by_subject(subject).await {
        Ok(name) => Ok(Some(name)),
        Err(error) if matches!(error.kind(), GetStreamByNameErrorKind::NotFound) => Ok(None),
        Err(error) => Err(ConnectionError::Transient(format!("{error}; is JetStream enabled?"))),
    }
}

/// `text` as the name of a stream or a consumer.
pub(super) fn to_name(text: &str) -> String {
    text.replace(|character: char| !character.is_alphanumeric() && character != '-', "_")
}

/// The server's codes 400 and 500 say that a request is wrong, and 503 that it cannot answer now. A push consumer never
/// becomes one that can be pulled from.
pub(super) fn classify(cause: String) -> ConnectionError {
    if ["code 400", "code 500", "push"].iter().any(|words| cause.contains(words)) {
        ConnectionError::Permanent(cause)
    } else {
        ConnectionError::Transient(cause)
    }
}
