use std::sync::Arc;
use std::time::Duration;

use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind, Work};
use flyball_yaml::ConfigError;
use futures_util::future::BoxFuture;
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, Request};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::calls::http::{
    Auth, AuthSettings, Http, Redirects, attach_body, check_url, fill_url, header_name, sensitive,
};
use crate::calls::{Destination, Network, Secrets};
use crate::context::Context;
use crate::settings::{AnyTree, Pattern, Template, Tree};

/// Makes an HTTP request for each message. The result is the body of the answer: its value if it is JSON, and
/// otherwise its text. A status other than 2xx fails the message. See [Calls](calls.md).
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
    /// A string is sent as it is, and anything else as JSON, or as a form if `Content-Type` says so. Default: the
    /// message for `POST`, `PUT` and `PATCH`.
    #[serde(rename = "body")]
    _body: Option<AnyTree>,
    /// `basic`, `bearer` or `oauth2`; see [Authentication](calls.md#authentication).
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

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Output {
    Content,
    Response,
}

struct Calling {
    url: Pattern,
    method: Method,
    headers: Option<Tree>,
    body: Option<Tree>,
    auth: Option<Auth>,
    into: Option<String>,
    with_head: bool,
    http: Arc<Http>,
    network: Network,
}

impl Verb for CallHttp {
    const DEFAULT_TIMEOUT: Option<Duration> = Some(Http::DEFAULT_TIMEOUT);

    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let url = context.compiler.pattern(&self.url.0)?;
        check_url(&url).map_err(|failure| self.url.0.error(failure))?;
        let headers = context.settings.get("headers");
        let mut names =
            headers.and_then(|headers| headers.entries()).unwrap_or_default().iter().map(|(name, _)| name);
        names
            .try_for_each(|name| header_name(name.text()).map(drop).map_err(|failure| name.error(failure)))?;
        let body = context.tree("body")?;
        let auth = self.auth.map(|auth| auth.compile(context)).transpose()?;
        let secrets = Secrets::of_flow(context).with(auth.as_ref().and_then(Auth::secret));
        let method =
            match self.method.unwrap_or(if body.is_some() { HttpMethod::Post } else { HttpMethod::Get }) {
                HttpMethod::Get => Method::GET,
                HttpMethod::Head => Method::HEAD,
                HttpMethod::Post => Method::POST,
                HttpMethod::Put => Method::PUT,
                HttpMethod::Patch => Method::PATCH,
                HttpMethod::Delete => Method::DELETE,
                HttpMethod::Options => Method::OPTIONS,
            };
        Ok(Work::Async(Box::new(Calling {
            url,
            method,
            headers: headers.map(|node| context.compiler.tree_of_text(node)).transpose()?,
            body,
            auth,
            into: self.into,
            with_head: self.output == Some(Output::Response),
            http: Http::new(context.services.limits.response(), secrets, Redirects::Follow),
            network: context.services.network.clone(),
        })))
    }
}

impl Calling {
    fn request(&self, message: &Message, origin: &dyn Origin) -> Result<Request, MessageError> {
        let mut request = Request::new(self.method.clone(), fill_url(&self.url, Some((message, origin)))?);
        for (name, text) in self
            .headers
            .as_ref()
            .map_or(Ok(Vec::new()), |headers| headers.pairs("headers", message, origin))?
        {
            request.headers_mut().append(header_name(&name)?, sensitive(&name, &text)?);
        }
        if let Some(header) =
            self.auth.as_ref().map(|auth| auth.header(message, origin)).transpose()?.flatten()
        {
            request.headers_mut().insert(AUTHORIZATION, header);
        }
        match &self.body {
            Some(body) => attach_body(&body.value(message, origin)?, &mut request)?,
            None if [Method::POST, Method::PUT, Method::PATCH].contains(&self.method) => {
                attach_body(message.value(), &mut request)?
            }
            None => {}
        }
        Ok(request)
    }
}

impl AsyncOperator for Calling {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        _attendant: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let request = self.request(message, &**origin)?;
        // Boxed apart, so that the many calls without a token do not carry room for fetching one.
        let exchange: BoxFuture<'static, _> = if let Some(Auth::Issued(tokens)) = &self.auth {
            let (http, tokens) = (self.http.clone(), tokens.clone());
            Box::pin(async move { http.send_with(request, &tokens).await })
        } else {
            Box::pin(self.http.send(request))
        };
        let (network, with_head) = (self.network.clone(), self.with_head);
        Ok(Box::pin(async move {
            let response = network.spawn(exchange)?.await?;
            Ok(destination.fill(if with_head { response.with_head() } else { response.content() }?))
        }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Call { has_effects: self.method != Method::GET, most: Http::most_at_once() }
    }
}
