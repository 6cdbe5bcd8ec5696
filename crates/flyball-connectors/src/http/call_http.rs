//! The verb `call_http`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use flyball_component::retry::LatestRound;
use flyball_component::settings::{AnyTree, Part, Pattern, Template, Tree};
use flyball_component::{BuildContext, Built, Component, Destination, Logger, Network};
use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind};
use flyball_yaml::{ConfigError, Node};
use futures_util::future::BoxFuture;
use http::header::AUTHORIZATION;
use http::{Method, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::client::{
    Auth, AuthSettings, HttpClient, PageRequest, Pages, Redirects, Request, attach_body, check_url, fill_url,
    parse_url,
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
    /// Other servers, such as `https://eu.example.com`, that get `headers` and `auth` too if a
    /// [redirect](../how-to/calls.md#redirects) or the link to a next page leads there.
    trusted_origins: Option<Vec<String>>,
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
    /// The same, parsed once, if no message changes it.
    fixed_url: Option<Url>,
    method: Method,
    headers: Option<Tree>,
    body: Option<Tree>,
    auth: Option<Auth>,
    into: Option<String>,
    output: Output,
    client: Arc<HttpClient>,
    network: Network,
    log: Logger,
    has_warned: AtomicBool,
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
        let secrets = context.flow.secrets.with_params(&context.compiler.params().0);
        let secrets = secrets.with(auth.as_ref().and_then(Auth::secret));
        let trusted = origins(&self.trusted_origins.unwrap_or_default(), context)?;
        let default_method = if body.is_some() { HttpMethod::Post } else { HttpMethod::Get };
        Ok(Built::async_operator(CallHttpOperator {
            fixed_url: if url.is_fixed() { fill_url(&url, None, None).ok() } else { None },
            url,
            method: self.method.unwrap_or(default_method).into(),
            headers: headers.map(|headers| context.compiler.tree_of_text(headers)).transpose()?,
            body,
            auth,
            into: self.into,
            output: self.output.unwrap_or(Output::Content),
            client: HttpClient::trusting(
                trusted,
                context.services().limits.response(),
                secrets,
                Redirects::Follow,
            ),
            network: context.services().network.clone(),
            log: context.log(),
            has_warned: AtomicBool::new(false),
        }))
    }
}

fn origins(texts: &[String], context: &BuildContext<'_>) -> Result<Vec<Url>, ConfigError> {
    let urls = texts.iter().map(|text| parse_url(text).ok().filter(|url| url.path() == "/"));
    urls.collect::<Option<_>>().ok_or_else(|| {
        let problem =
            "`trusted_origins` must be a list of servers with no path, as in `[https://eu.example.com]`";
        context.error("trusted_origins", problem)
    })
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
        let url = match &self.fixed_url {
            Some(url) => url.clone(),
            None => fill_url(&self.url, Some((message, origin)), base)?,
        };
        let mut request = Request::new(self.method.clone(), url);
        if let Some(headers) = &self.headers {
            for (name, text) in headers.pairs("headers", message, origin)? {
                request.headers.append(header_name(&name)?, sensitive(&name, &text)?);
            }
        }
        if let Some(auth) = &self.auth
            && let Some(header) = auth.header(message, origin)?
        {
            request.headers.insert(AUTHORIZATION, header);
        }
        if let Some(body) = &self.body {
            attach_body(&body.value(message, origin)?, &mut request)?;
        } else if matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            attach_body(message.value(), &mut request)?;
        }
        Ok(request)
    }

    /// Takes the secrets out of `request` if a link has led away from the `first` page's origin, and says so.
    fn strip_if_foreign(&self, request: &mut Request, first: &Url) -> Result<bool, MessageError> {
        // A link is the start of `url`. Otherwise the flow has named the server.
        if matches!(self.url.parts().first(), Some(Part::Literal(_))) {
            return Ok(false);
        }
        let header_count = request.headers.len();
        let is_foreign = self.client.strip_if_foreign(request, first)?;
        let has_lost_any = is_foreign && (self.auth.is_some() || request.headers.len() < header_count);
        if has_lost_any && !self.has_warned.swap(true, Relaxed) {
            let origin = request.url.origin().ascii_serialization();
            self.log.warn(format_args!(
                "a next page is at {origin}, which gets no `auth` or private `headers`; \
                 if it needs them, add it to `trusted_origins`"
            ));
        }
        Ok(is_foreign)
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
        let addresses = repeat_state.and_then(|state| state.with(|pages: &mut Pages| pages.addresses()));
        let (first, latest) = addresses.unzip();
        let mut request = self.request(message, &**origin, latest)?;
        let is_foreign = match first {
            Some(first) => self.strip_if_foreign(&mut request, &first)?,
            None => false,
        };
        let paging = repeat_state.map(|state| Box::new((state.clone(), PageRequest::of(&request))));
        // Boxed apart, so that the many calls without a token do not carry room for fetching one.
        let exchange: BoxFuture<'static, _> = if let Some(Auth::OAuth2(tokens)) = &self.auth
            && !is_foreign
        {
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
            if let Some(paging) = paging {
                let (state, request) = *paging;
                let is_same = state.with(|pages: &mut Pages| pages.add(request, &response));
                let round = match output {
                    _ if response.status == StatusCode::ACCEPTED => LatestRound::Pending,
                    Output::Response if is_same => LatestRound::Repeated,
                    _ => LatestRound::Unknown,
                };
                state.with(|latest: &mut LatestRound| *latest = round);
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
