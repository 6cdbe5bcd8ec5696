//! The requests of `call: http` and `call: openapi` tasks.

mod openapi;
mod request;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_component::Secrets;
use flyball_component::web::{ContentType, decode_text};
use flyball_connectors::http::client::{
    HttpClient, Redirects, Request, Response, TokenCache, basic, bearer, headers_as_value, parse_url,
};
use flyball_engine::MessageError;
use flyball_json::{Object, Value};
use flyball_workflow::{Action, Call, Exchange, HttpOutput, OpenApiDocument};
use flyball_workflow_host::{CallClient, CallFuture};
use flyball_yaml::{Node, Verbatim};
use http::Method;
use http::header::{AUTHORIZATION, HeaderValue};
use parking_lot::Mutex;

use openapi::Api;
use request::{build_request, configuration_error};

/// Past this many tokens or documents, all are fetched again.
const MAX_CACHED: usize = 64;

/// One task's connections, tokens and API documents.
struct RequestClient {
    max_response_bytes: usize,
    secrets: Secrets,
    refusing_redirects: OnceLock<Arc<HttpClient>>,
    accepting_redirects: OnceLock<Arc<HttpClient>>,
    /// By the JSON of their settings.
    token_caches: Mutex<HashMap<String, Arc<TokenCache>>>,
    /// By their addresses.
    apis: tokio::sync::Mutex<HashMap<String, Api>>,
}

pub(super) fn client(max_response_bytes: usize, secrets: Secrets) -> Box<dyn CallClient> {
    Box::new(RequestClient {
        max_response_bytes,
        secrets,
        refusing_redirects: OnceLock::new(),
        accepting_redirects: OnceLock::new(),
        token_caches: Mutex::default(),
        apis: tokio::sync::Mutex::default(),
    })
}

impl CallClient for RequestClient {
    fn max_in_flight(&self) -> usize {
        HttpClient::max_in_flight()
    }

    fn call<'a>(&'a self, call: &'a Call) -> CallFuture<'a, Value> {
        match &call.action {
            Action::Http { method, url, headers, query, body, exchange } => Box::pin(async move {
                let request = build_request(method, url, headers, query, body.as_ref())?;
                self.exchange(request, exchange, &call.id).await
            }),
            Action::OpenApi { document, operation, parameters, exchange } => Box::pin(async move {
                let request = self.api(document).await?.request(operation, parameters)?;
                self.exchange(request, exchange, &call.id).await
            }),
            Action::Program(_) => unreachable!("a client gets only calls of the kind that it was made for"),
        }
    }
}

impl RequestClient {
    async fn exchange(
        &self,
        mut request: Request,
        exchange: &Exchange,
        call_id: &str,
    ) -> Result<Value, MessageError> {
        if let Ok(key) = HeaderValue::from_str(call_id) {
            request.headers.entry("idempotency-key").or_insert(key);
        }
        let shown_request = match exchange.output {
            HttpOutput::Response => describe(&request),
            HttpOutput::Raw | HttpOutput::Content => Value::Null,
        };
        let redirects = if exchange.redirect { Redirects::Accept } else { Redirects::Fail };
        let response = self.send(request, exchange.authentication.as_ref(), redirects).await?;
        match exchange.output {
            HttpOutput::Raw => Ok(BASE64_STANDARD.encode(&response.body).into()),
            HttpOutput::Content => content(&response),
            HttpOutput::Response => Ok(Value::from(Object::from_iter([
                ("request", shown_request),
                ("statusCode", i64::from(response.status.as_u16()).into()),
                ("headers", headers_as_value(&response.headers)),
                ("content", content(&response)?),
            ]))),
        }
    }

    async fn send(
        &self,
        mut request: Request,
        authentication: Option<&Value>,
        redirects: Redirects,
    ) -> Result<Response, MessageError> {
        let client = match redirects {
            Redirects::Accept => &self.accepting_redirects,
            _ => &self.refusing_redirects,
        };
        let client =
            client.get_or_init(|| HttpClient::new(self.max_response_bytes, self.secrets.clone(), redirects));
        let scheme = |name| authentication?.field(name);
        if let Some(settings) = scheme("oauth2") {
            return client.send_with_token(request, &*self.token_cache(settings)?).await;
        }
        if let Some(settings) = scheme("basic") {
            let header = basic(&credential(settings, "username")?, &credential(settings, "password")?)?;
            request.headers.insert(AUTHORIZATION, header);
        } else if let Some(settings) = scheme("bearer") {
            let header = match settings.as_str() {
                Some(token) => bearer(token)?,
                None => bearer(&credential(settings, "token")?)?,
            };
            request.headers.insert(AUTHORIZATION, header);
        }
        client.send(request).await
    }

    fn token_cache(&self, settings: &Value) -> Result<Arc<TokenCache>, MessageError> {
        let key = settings.to_string();
        let mut token_caches = self.token_caches.lock();
        if let Some(tokens) = token_caches.get(&key) {
            return Ok(tokens.clone());
        }
        if !matches!(settings, Value::Object(_)) {
            return Err(configuration_error("a secret for `oauth2` must be a JSON object of its settings"));
        }
        let settings = Node::value(settings).read("`oauth2`", &Verbatim).map_err(configuration_error)?;
        let tokens = TokenCache::new(settings).map_err(configuration_error)?;
        insert_bounded(&mut token_caches, key, tokens.clone());
        Ok(tokens)
    }

    async fn api(&self, document: &OpenApiDocument) -> Result<Api, MessageError> {
        let (address, authentication) = match document {
            OpenApiDocument::Local(content) => return Ok(Api::local(content.clone())),
            OpenApiDocument::Remote(address, authentication) => (address, authentication),
        };
        // Held while it is fetched, so that a thousand calls fetch it once.
        let mut apis = self.apis.lock().await;
        if let Some(api) = apis.get(address) {
            return Ok(api.clone());
        }
        let url = parse_url(address)?;
        let request = Request::new(Method::GET, url.clone());
        let response = self.send(request, authentication.as_ref(), Redirects::Accept).await?;
        let text = decode_text(&response.body, ContentType::of(&response.headers));
        let api = Api::parse(&text.unwrap_or_else(|_| String::from_utf8_lossy(&response.body)), url)?;
        insert_bounded(&mut apis, address.clone(), api.clone());
        Ok(api)
    }
}

/// A request as a task's output shows it, which is without its credentials.
fn describe(request: &Request) -> Value {
    let mut headers = request.headers.clone();
    headers.remove(AUTHORIZATION);
    Value::from(Object::from_iter([
        ("method", request.method.as_str().into()),
        ("uri", request.url.as_str().into()),
        ("headers", headers_as_value(&headers)),
    ]))
}

/// A body that is not text is given in base64.
fn content(response: &Response) -> Result<Value, MessageError> {
    match response.content() {
        Err(_) if str::from_utf8(&response.body).is_err() => {
            Ok(BASE64_STANDARD.encode(&response.body).into())
        }
        content => content,
    }
}

fn credential(settings: &Value, key: &str) -> Result<String, MessageError> {
    match settings.field(key) {
        Some(value) => Ok(value.to_text().into_owned()),
        None => Err(configuration_error(format_args!("the authentication has no `{key}`"))),
    }
}

fn insert_bounded<T>(cache: &mut HashMap<String, T>, key: String, value: T) {
    if cache.len() >= MAX_CACHED {
        cache.clear();
    }
    cache.insert(key, value);
}
