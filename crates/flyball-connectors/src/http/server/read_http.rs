//! The verb `read_http`.

use std::io;
use std::sync::Arc;

use flyball_component::broker::BodyFormat;
use flyball_component::source::{self, Inbox, SourceError, Subscription};
use flyball_component::web::Uploads;
use flyball_component::{BuildContext, Built, Component, Logger, Role};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::listener::{Listener, Listeners};
use super::routes::{Access, Route};
use super::signature::SignatureSettings;
use super::tls::TlsSettings;

const DEFAULT_HOST: &str = "127.0.0.1";
const DEFAULT_PORT: &str = "8080";

/// A source of the bodies of HTTP requests. Without [`reply`](#reply), the answer is 202 once the message is done. See
/// [Requests](../how-to/brokers.md#requests-that-come-in).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadHttp {
    /// The path. Default: `/`.
    path: Option<String>,
    /// `HOST:PORT`, or a port on this machine alone. Steps and jobs may share one. Default: `127.0.0.1:8080`.
    listen: Option<String>,
    /// What requests must send as `Authorization: Bearer`. Default: none is needed.
    token: Option<String>,
    /// `{header, secret, prefix, encoding, scheme}`: requests must have an HMAC-SHA256 of their body; see
    /// [Signed requests](../how-to/brokers.md#signed-requests).
    signature: Option<SignatureSettings>,
    /// `json`, `text` for a body that is a string as it is, `xml`, or a format such as `csv`, in which a body is the list of
    /// its records. Default: JSON, JSON Lines, a form or text, whichever the request has.
    format: Option<String>,
    /// `{cert, key}`: the files of a certificate and its key, in PEM. Requests must then use HTTPS.
    tls: Option<TlsSettings>,
}

/// One step's route on a listener, which is removed when this is dropped.
struct HttpSubscription {
    listener: Arc<Listener>,
    route: Arc<Route>,
    log: Logger,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}; give `listen` another address")]
struct ListenError {
    address: String,
    cause: io::Error,
}

impl Component for ReadHttp {
    const NAME: &'static str = "read_http";
    const ROLE: Role = Role::Source;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        // A variable that is not set must not turn the check off.
        if context.settings.get("token").is_some() && self.token.as_ref().is_none_or(String::is_empty) {
            return Err(
                context.error("token", "`token` is empty; if it comes from `$ENV`, set that variable")
            );
        }
        if context.settings.get("signature").is_some() && self.signature.is_none() {
            return Err(context.error("signature", "`signature` is empty; give it a `header` and a `secret`"));
        }
        if context.settings.get("tls").is_some() && self.tls.is_none() {
            return Err(context.error("tls", "`tls` is empty; give it a `cert` and a `key`"));
        }
        let signature = self.signature.map(|signature| signature.compile(context)).transpose()?;
        let access = Access { token: self.token, signature, tls: self.tls };
        let Some(address) = socket_address(self.listen.as_deref().unwrap_or(DEFAULT_PORT)) else {
            return Err(context.error("listen", "`listen` must be `HOST:PORT`, as in `0.0.0.0:8080`"));
        };
        let format = match &self.format {
            Some(name) => Some(BodyFormat::from_setting(Some(name), context)?),
            None => None,
        };
        let path = self.path.unwrap_or_default();
        let route = Arc::new(Route::new(&path, access, format.clone(), context));
        let services = context.services();
        let listeners = services.shared.get_or_insert_with(Listeners::default);
        let listener = listeners
            .add_route(address, &route, Uploads::of(services))
            .map_err(|error| context.error("path", error))?;
        let subscription = HttpSubscription { listener, route, log: context.log() };
        Ok(source::build(subscription, format.unwrap_or_default(), context))
    }
}

/// `HOST:PORT` for the setting `listen`, in which the host may be left out.
fn socket_address(listen: &str) -> Option<String> {
    let (host, port) = listen.rsplit_once(':').unwrap_or(("", listen));
    let port: u16 = port.parse().ok()?;
    let host = if host.is_empty() { DEFAULT_HOST } else { host };
    Some(format!("{host}:{port}"))
}

impl Subscription for HttpSubscription {
    async fn run(self, inbox: Arc<Inbox>) -> Result<(), SourceError> {
        let listener = self.listener.clone();
        let tls = self.route.access.tls.as_ref().map(TlsSettings::load).transpose()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let address = listener
            .open(tls)
            .await
            .map_err(|cause| ListenError { address: listener.address.clone(), cause })?;
        listener.routes.start(&self.route, inbox.clone());
        self.log.info(format_args!("listening on {scheme}://{address}"));
        inbox.closed().await;
        // The socket closes only once the route is gone.
        drop(self);
        listener.close_if_unused().await;
        Ok(())
    }
}

impl Drop for HttpSubscription {
    fn drop(&mut self) {
        self.listener.routes.remove(&self.route);
    }
}
