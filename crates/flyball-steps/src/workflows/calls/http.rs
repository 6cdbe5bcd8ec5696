use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_engine::MessageError;
use flyball_json::{Object, Value};
use flyball_workflow::{Exchange, HttpOutput, OpenApiDocument};
use flyball_yaml::{Node, Verbatim};
use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, Request};

use super::openapi::Api;
use crate::calls::Secrets;
use crate::calls::http::{
    Http, Redirects, Response, Tokens, attach_body, basic, bearer, header_name, headers_as_value, parse_url,
    sensitive,
};

/// Past this many tokens or documents, all are fetched again.
const MAX_KEPT: usize = 64;

/// One task's connections, tokens and API documents.
pub(super) struct Client {
    pub most_bytes: usize,
    pub secrets: Secrets,
    /// One that refuses redirects, and one that follows them.
    connections: [OnceLock<Arc<Http>>; 2],
    tokens: Mutex<HashMap<String, Arc<Tokens>>>,
    apis: tokio::sync::Mutex<HashMap<String, Api>>,
}

pub(super) fn misconfigured(reason: impl std::fmt::Display) -> MessageError {
    MessageError::new("configuration", 400, reason)
}

pub(super) fn request(
    method: &str,
    url: &str,
    headers: &Object,
    query: &Object,
    body: Option<&Value>,
) -> Result<Request, MessageError> {
    let method =
        method.parse().map_err(|_| misconfigured(format_args!("`{method}` is not an HTTP method")))?;
    let mut request = Request::new(method, parse_url(url)?);
    for (name, values) in query.iter() {
        request
            .url_mut()
            .query_pairs_mut()
            .extend_pairs(values.items().iter().map(|value| (name.as_str(), value.to_text())));
    }
    for (name, value) in headers.iter() {
        request.headers_mut().append(header_name(name)?, sensitive(name, &value.to_text())?);
    }
    body.map_or(Ok(()), |body| attach_body(body, &mut request))?;
    Ok(request)
}

impl Client {
    pub fn new(most_bytes: usize, secrets: Secrets) -> Self {
        Self {
            most_bytes,
            secrets,
            connections: Default::default(),
            tokens: Mutex::default(),
            apis: Default::default(),
        }
    }

    pub async fn exchange(
        &self,
        mut request: Request,
        exchange: &Exchange,
        id: &str,
    ) -> Result<Value, MessageError> {
        if let Ok(key) = HeaderValue::from_str(id) {
            request.headers_mut().entry("idempotency-key").or_insert(key);
        }
        let mut headers = request.headers().clone();
        headers.remove(AUTHORIZATION);
        let (method, uri) = (request.method().as_str().into(), request.url().as_str().into());
        let response = self.send(request, exchange.authentication.as_ref(), exchange.redirect).await?;
        let raw = || Value::from(BASE64_STANDARD.encode(&response.body));
        let content = || match response.content() {
            Err(_) if str::from_utf8(&response.body).is_err() => Ok(raw()),
            content => content,
        };
        match exchange.output {
            HttpOutput::Raw => Ok(raw()),
            HttpOutput::Content => content(),
            HttpOutput::Response => {
                let request = Object::from_iter([
                    ("method", method),
                    ("uri", uri),
                    ("headers", headers_as_value(&headers)),
                ]);
                let (status, headers) =
                    (i64::from(response.status.as_u16()).into(), headers_as_value(&response.headers));
                let fields = [
                    ("request", request.into()),
                    ("statusCode", status),
                    ("headers", headers),
                    ("content", content()?),
                ];
                Ok(Object::from_iter(fields).into())
            }
        }
    }

    async fn send(
        &self,
        mut request: Request,
        policy: Option<&Value>,
        redirect: bool,
    ) -> Result<Response, MessageError> {
        let redirects = if redirect { Redirects::Accept } else { Redirects::Fail };
        let http = self.connections[usize::from(redirect)]
            .get_or_init(|| Http::new(self.most_bytes, self.secrets.clone(), redirects));
        let scheme = |name| policy?.field(name);
        let text = |settings: &Value, key| {
            let given = settings.field(key).map(|value| value.to_text().into_owned());
            given.ok_or_else(|| misconfigured(format_args!("the authentication has no `{key}`")))
        };
        if let Some(settings) = scheme("oauth2") {
            return http.send_with(request, &*self.tokens(settings)?).await;
        } else if let Some(settings) = scheme("basic") {
            request
                .headers_mut()
                .insert(AUTHORIZATION, basic(&text(settings, "username")?, &text(settings, "password")?)?);
        } else if let Some(settings) = scheme("bearer") {
            let token =
                settings.as_str().map_or_else(|| text(settings, "token"), |token| Ok(token.into()))?;
            request.headers_mut().insert(AUTHORIZATION, bearer(&token)?);
        }
        http.send(request).await
    }

    fn tokens(&self, settings: &Value) -> Result<Arc<Tokens>, MessageError> {
        let (mut known, key) = (self.tokens.lock(), settings.to_string());
        if let Some(tokens) = known.get(&key) {
            return Ok(tokens.clone());
        }
        if !matches!(settings, Value::Object(_)) {
            return Err(misconfigured("a secret for `oauth2` must be a JSON object of its settings"));
        }
        let tokens = Tokens::new(Node::value(settings).read("`oauth2`", &Verbatim).map_err(misconfigured)?)
            .map_err(misconfigured)?;
        Ok(keep(&mut known, key, tokens))
    }

    pub async fn api(&self, document: &OpenApiDocument) -> Result<Api, MessageError> {
        let (address, policy) = match document {
            OpenApiDocument::Local(content) => return Ok(Api { document: content.clone(), address: None }),
            OpenApiDocument::Remote(address, policy) => (address, policy),
        };
        // Held while it is fetched, so that a thousand calls fetch it once.
        let mut known = self.apis.lock().await;
        if let Some(api) = known.get(address) {
            return Ok(api.clone());
        }
        let url = parse_url(address)?;
        let response = self.send(Request::new(Method::GET, url.clone()), policy.as_ref(), true).await?;
        Ok(keep(&mut known, address.clone(), Api::parse(&String::from_utf8_lossy(&response.body), url)?))
    }
}

fn keep<T: Clone>(known: &mut HashMap<String, T>, key: String, value: T) -> T {
    if known.len() >= MAX_KEPT {
        known.clear();
    }
    known.insert(key, value.clone());
    value
}
