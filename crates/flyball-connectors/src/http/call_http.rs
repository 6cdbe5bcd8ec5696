//! The verb `call_http`.

use std::sync::Arc;
use std::time::Duration;

use flyball_component::settings::{AnyTree, Pattern, Template, Tree};
use flyball_component::{BuildContext, Built, Component, Destination, Network};
use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind};
use flyball_yaml::{ConfigError, Node};
use futures_util::future::BoxFuture;
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, Request, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use super::client::{
    Auth, AuthSettings, HttpClient, PreviousPage, Redirects, attach_body, check_url, fill_url,
};
use super::headers::{header_name, sensitive};

/// Makes an HTTP request for each message. The result is the body of the answer: its value if it is JSON, a list
/// for JSON Lines, and otherwise [its text](../how-to/calls.md#bodies). A status other than 2xx fails the message. See [Calls](../how-to/calls.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct CallHttp {
    /// The address. Values after the server's name are percent-encoded.
    url: Template,
    /// Default: `GET`, or `POST` if there is a `body`.
    #[schemars(with = "Option<String>")]
    method: Option<HttpMethod>,
    /// A mapping of names to values. One that is null is left out.
    #[serde(rename = "headers")]
    _headers: Option<AnyTree>,
    /// A string is sent as it is, and anything else as JSON, unless `headers` [say otherwise](../how-to/calls.md#bodies).
    /// Default: the message for `POST`, `PUT` and `PATCH`.
    #[serde(rename = "body")]
    _body: Option<AnyTree>,
    /// `basic`, `bearer` or `oauth2`; see [Authentication](../how-to/calls.md#authentication).
    #[schemars(with = "Option<std::collections::BTreeMap<String, String>>")]
    auth: Option<AuthSettings>,
    /// The field of the message that gets the result. Default: the result replaces the message.
    into: Option<String>,
    /// With `response`, the result is `{status, headers, body}`. Default: `content`.
    #[schemars(with = "Option<String>")]
    output: Option<Output>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum HttpMethod {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
    Options,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Output {
    Content,
    Response,
}

struct CallHttpOperator {
    url: Pattern,
    method: Method,
    headers: Option<Tree>,
    body: Option<Tree>,
    auth: Option<Auth>,
    into: Option<String>,
    output: Output,
    client: Arc<HttpClient>,
    network: Network,
}

impl Component for CallHttp {
    const NAME: &'static str = "call_http";
    const DEFAULT_TIMEOUT: Option<Duration> = Some(HttpClient::DEFAULT_TIMEOUT);

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let url = context.compiler.pattern(&self.url.0)?;
        check_url(&url).map_err(|error| self.url.0.error(error))?;
        let headers = context.settings.get("headers");
        if let Some(headers) = headers {
            check_header_names(headers)?;
        }
        let body = context.tree("body")?;
        let auth = self.auth.map(|auth| auth.compile(context)).transpose()?;
        let secrets = context.flow.secrets.with(auth.as_ref().and_then(Auth::secret));
        let default_method = if body.is_some() { HttpMethod::Post } else { HttpMethod::Get };
        Ok(Built::async_operator(CallHttpOperator {
            url,
            method: self.method.unwrap_or(default_method).into(),
            headers: headers.map(|headers| context.compiler.tree_of_text(headers)).transpose()?,
            body,
            auth,
            into: self.into,
            output: self.output.unwrap_or(Output::Content),
            client: HttpClient::new(context.services().limits.response(), secrets, Redirects::Follow),
            network: context.services().network.clone(),
        }))
    }
}

fn check_header_names(headers: &Node) -> Result<(), ConfigError> {
    for (name, _) in headers.entries().unwrap_or_default() {
        header_name(name.text()).map_err(|error| name.error(error))?;
    }
    Ok(())
}

impl From<HttpMethod> for Method {
    fn from(method: HttpMethod) -> Self {
        match method {
            HttpMethod::Get => Self::GET,
            HttpMethod::Head => Self::HEAD,
            HttpMethod::Post => Self::POST,
            HttpMethod::Put => Self::PUT,
            HttpMethod::Patch => Self::PATCH,
            HttpMethod::Delete => Self::DELETE,
            HttpMethod::Options => Self::OPTIONS,
        }
    }
}

impl CallHttpOperator {
    fn request(
        &self,
        message: &Message,
        origin: &dyn Origin,
        base: Option<Url>,
    ) -> Result<Request, MessageError> {
        let url = fill_url(&self.url, Some((message, origin)), base)?;
        let mut request = Request::new(self.method.clone(), url);
        if let Some(headers) = &self.headers {
            for (name, text) in headers.pairs("headers", message, origin)? {
                request.headers_mut().append(header_name(&name)?, sensitive(&name, &text)?);
            }
        }
        if let Some(auth) = &self.auth
            && let Some(header) = auth.header(message, origin)?
        {
            request.headers_mut().insert(AUTHORIZATION, header);
        }
        if let Some(body) = &self.body {
            attach_body(&body.value(message, origin)?, &mut request)?;
        } else if matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            attach_body(message.value(), &mut request)?;
        }
        Ok(request)
    }
}

impl AsyncOperator for CallHttpOperator {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let repeat_state = call_context.repeat_state();
        let base = repeat_state.and_then(|state| state.with(|page: &mut PreviousPage| page.url()));
        let request = self.request(message, &**origin, base)?;
        let paging = repeat_state.map(|state| Box::new((state.clone(), request.url().clone())));
        // Boxed apart, so that the many calls without a token do not carry room for fetching one.
        let exchange: BoxFuture<'static, _> = if let Some(Auth::OAuth2(tokens)) = &self.auth {
            let client = self.client.clone();
            let tokens = tokens.clone();
            Box::pin(async move { client.send_with_token(request, &tokens).await })
        } else {
            Box::pin(self.client.send(request))
        };
        let network = self.network.clone();
        let output = self.output;
        Ok(Box::pin(async move {
            let response = network.spawn(exchange)?.await?;
            let result = match output {
                Output::Content => response.content()?,
                Output::Response => response.to_value()?,
            };
            if let Some((state, requested)) = paging.as_deref() {
                state.with(|page: &mut PreviousPage| page.set(response.url, requested));
            }
            Ok(destination.fill(result))
        }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Call {
            has_effects: self.method != Method::GET,
            max_concurrency: HttpClient::max_in_flight(),
        }
    }
}
