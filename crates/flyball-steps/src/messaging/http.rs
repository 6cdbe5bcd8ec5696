//! Requests that come in. Each is answered by `reply`, or else when its message is done.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{
    AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, RETRY_AFTER, WWW_AUTHENTICATE,
};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use axum::serve::ListenerExt;
use flyball_engine::Ack;
use flyball_json::{Object, Reader, Value};
use parking_lot::{Mutex, RwLock};
use subtle::ConstantTimeEq;
use tokio::sync::oneshot;

use super::BodyFormat;
use super::inbox::{Delivery, Envelope, Inbox, Subscription, decoded};
use crate::calls::http::headers_as_value;
use crate::{Level, Log};

/// A client that sends its body more slowly is holding memory for nothing.
const LONGEST_UPLOAD: Duration = Duration::from_secs(60);

/// One address, and the steps that share it.
pub(crate) struct Listener {
    address: String,
    most_bytes: usize,
    routes: RwLock<HashMap<String, Arc<Route>>>,
    is_started: AtomicBool,
}

struct Route {
    token: Option<String>,
    inbox: OnceLock<Arc<Inbox>>,
}

/// The requests of a flow that wait for their answer.
pub(crate) struct Requests {
    waiting: Mutex<HashMap<u64, oneshot::Sender<Response>>>,
    next: AtomicU64,
    /// Tells its ids from those of other runs.
    prefix: String,
}

pub(crate) struct Reading {
    listener: Arc<Listener>,
    route: Arc<Route>,
    step: String,
    log: Arc<dyn Log>,
}

struct Head {
    id: String,
    parts: Parts,
    value: Result<Value, String>,
}

impl Default for Requests {
    fn default() -> Self {
        Self { waiting: Mutex::default(), next: 0.into(), prefix: format!("{:016x}-", fastrand::u64(..)) }
    }
}

impl Requests {
    /// Answers the request that the message with this id comes from, unless it has its answer.
    pub fn answer(&self, id: &str, response: Response) {
        let number = id.strip_prefix(&self.prefix).and_then(|rest| rest.split('.').next()?.parse().ok());
        number
            .into_iter()
            .zip([response])
            .for_each(|(number, response)| self.answer_number(number, || response));
    }

    fn answer_number(&self, number: u64, response: impl FnOnce() -> Response) {
        let client = self.waiting.lock().remove(&number);
        // The client may have gone.
        client.map(|client| client.send(response()));
    }
}

impl Listener {
    pub fn new(address: String, most_bytes: usize) -> Arc<Self> {
        Arc::new(Self { address, most_bytes, routes: RwLock::default(), is_started: false.into() })
    }

    /// None if another step has that path.
    pub fn route(
        self: Arc<Self>,
        path: &str,
        token: Option<String>,
        step: String,
        log: Arc<dyn Log>,
    ) -> Option<Reading> {
        let route = Arc::new(Route { token, inbox: OnceLock::new() });
        let is_new = self.routes.write().insert(path.trim_matches('/').into(), route.clone()).is_none();
        is_new.then_some(Reading { listener: self, route, step, log })
    }
}

impl Subscription for Reading {
    async fn serve(self, inbox: Arc<Inbox>) -> Result<(), String> {
        let Self { listener, route, step, log } = self;
        route.inbox.get_or_init(|| inbox.clone());
        // The last of its steps to start opens it.
        if listener.routes.read().values().any(|route| route.inbox.get().is_none())
            || listener.is_started.swap(true, Relaxed)
        {
            return Ok(());
        }
        let unusable =
            |error| format!("cannot listen on {}: {error}; give `listen` another address", listener.address);
        let socket = tokio::net::TcpListener::bind(&listener.address).await.map_err(unusable)?;
        log.write(
            Level::Info,
            &step,
            &format!("listening on http://{}", socket.local_addr().map_err(unusable)?),
        );
        let (socket, routes) =
            (socket.tap_io(|stream| drop(stream.set_nodelay(true))), listener.routes.read().clone());
        let all_closed = async move {
            for inbox in routes.values().filter_map(|route| route.inbox.get()) {
                inbox.closed().await;
            }
        };
        let service = axum::handler::Handler::with_state(receive, listener.clone()).into_make_service();
        axum::serve(socket, service).with_graceful_shutdown(all_closed).await.map_err(unusable)
    }
}

fn refusal(status: StatusCode, detail: &str) -> Response {
    let problem =
        Object::from_iter([("status", i64::from(status.as_u16()).into()), ("detail", detail.into())]);
    let mut response = bare(status);
    *response.body_mut() = format!("{}\n", Value::from(problem)).into();
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    match status {
        StatusCode::UNAUTHORIZED => {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
        }
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
            response.headers_mut().insert(RETRY_AFTER, 1.into())
        }
        _ => None,
    };
    response
}

pub(crate) fn bare(status: StatusCode) -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = status;
    response
}

fn has_token(parts: &Parts, token: &str) -> bool {
    let given = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    given.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer") && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
    })
}

async fn receive(State(listener): State<Arc<Listener>>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let route = listener.routes.read().get(parts.uri.path().trim_matches('/')).cloned();
    let Some((route, inbox)) = route.as_ref().and_then(|route| Some((route, route.inbox.get()?))) else {
        return refusal(StatusCode::NOT_FOUND, "no step reads this path");
    };
    if route.token.as_ref().is_some_and(|token| !has_token(&parts, token)) {
        return refusal(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`");
    }
    let is_declared_large = parts
        .headers
        .get(CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse().ok())
        .is_some_and(|length: usize| length > 4 * listener.most_bytes);
    let too_large = || {
        refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!(
                "the body is larger than the limit of {}",
                bytesize::ByteSize(listener.most_bytes as u64)
            ),
        )
    };
    // One that is not far too large is read on, since many clients look at no answer until they have sent it all.
    if is_declared_large {
        return too_large();
    }
    let body = match tokio::time::timeout(LONGEST_UPLOAD, to_bytes(body, 4 * listener.most_bytes)).await {
        Ok(Ok(body)) if body.len() <= listener.most_bytes => body,
        Ok(_) => return too_large(),
        Err(_) => return refusal(StatusCode::REQUEST_TIMEOUT, "the body has not come in time"),
    };
    if inbox.is_full() {
        return refusal(StatusCode::TOO_MANY_REQUESTS, "the flow is full; try again later");
    }
    let (value, traffic, (sender, answer)) =
        (value_of(&parts, &body), inbox.traffic.clone(), oneshot::channel());
    let (number, mistake) = (traffic.requests.next.fetch_add(1, Relaxed), value.as_ref().err().cloned());
    let id = format!("{}{number}", traffic.requests.prefix);
    traffic.requests.waiting.lock().insert(number, sender);
    let ack = Ack::new(move |is_done| {
        traffic.requests.answer_number(number, || match mistake {
            Some(mistake) => refusal(StatusCode::BAD_REQUEST, &mistake),
            None if is_done => bare(StatusCode::ACCEPTED),
            None => refusal(
                StatusCode::SERVICE_UNAVAILABLE,
                "the flow has stopped before this was done; send it again",
            ),
        });
    });
    [AUTHORIZATION, COOKIE].into_iter().for_each(|secret| drop(parts.headers.remove(secret)));
    inbox.put(Delivery { body, envelope: Box::new(Head { id, parts, value }), ack });
    answer.await.unwrap_or_else(|_| bare(StatusCode::SERVICE_UNAVAILABLE))
}

fn pairs(encoded: &[u8]) -> Value {
    Value::Object(
        form_urlencoded::parse(encoded).map(|(name, value)| (name.into_owned(), (*value).into())).collect(),
    )
}

/// Tools send JSON under the type of a form or of text unless they are told otherwise, so JSON is tried first.
fn value_of(parts: &Parts, body: &[u8]) -> Result<Value, String> {
    let kind = parts
        .headers
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok())
        .unwrap_or_default()
        .to_ascii_lowercase();
    match decoded(body, BodyFormat::Json, &mut Reader::new()) {
        _ if body.is_empty() => Ok(Value::Null),
        Err(_)
            if kind.contains("x-www-form-urlencoded")
                && body.contains(&b'=')
                && !body.starts_with(b"{")
                && !body.starts_with(b"[") =>
        {
            Ok(pairs(body))
        }
        Err(_) if kind.starts_with("text/") || kind.contains("xml") => {
            decoded(body, BodyFormat::Text, &mut Reader::new())
        }
        json => json,
    }
}

impl Envelope for Head {
    fn id(&self) -> String {
        self.id.clone()
    }

    fn describe(&self, meta: &mut Object) {
        let Parts { method, uri, headers, .. } = &self.parts;
        meta.insert("method".into(), method.as_str().into());
        meta.insert("query".into(), pairs(uri.query().unwrap_or_default().as_bytes()));
        meta.insert("headers".into(), headers_as_value(headers));
    }

    fn value(&self) -> Option<Result<Value, String>> {
        Some(self.value.clone())
    }
}
