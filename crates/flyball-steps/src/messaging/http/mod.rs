//! Requests that come in. Each is answered by `reply`, or else when its message is done.

mod listener;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flyball_engine::Ack;
use flyball_json::{Object, Reader, Value};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::BodyFormat;
use super::inbox::{Delivery, Envelope, Inbox, decoded};
use crate::calls::http::headers_as_value;
use crate::web::{Refusal, check_token, read_body};
use listener::Listener;
pub(crate) use listener::Listeners;

/// The requests of a flow that wait for their answer.
pub(crate) struct Requests {
    waiting: Mutex<HashMap<u64, oneshot::Sender<Response>>>,
    next: AtomicU64,
    /// Tells its ids from those of other runs.
    prefix: String,
}

struct Head {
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
        // The client may have gone.
        number.and_then(|number| self.client(number)).map(|client| client.send(response));
    }

    fn client(&self, number: u64) -> Option<oneshot::Sender<Response>> {
        self.waiting.lock().remove(&number)
    }
}

async fn receive(State(listener): State<Arc<Listener>>, request: Request) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    let route = listener.route(parts.uri.path(), None).await;
    let mut route = route.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "no step reads this path"))?;
    route.token.iter().try_for_each(|token| check_token(&parts.headers, token))?;
    let body = read_body(&parts.headers, body, listener.most_bytes).await?;
    [AUTHORIZATION, COOKIE].into_iter().for_each(|secret| drop(parts.headers.remove(secret)));
    let head = Arc::new(Head { value: value_of(&parts, &body), parts });
    loop {
        if route.inbox().is_full() {
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "the flow is full; try again later"));
        }
        if let Ok(response) = deliver(route.inbox(), body.clone(), head.clone()).await {
            return Ok(response);
        }
        let successor = listener
            .route(head.parts.uri.path(), Some(&route))
            .await
            .filter(|next| next.token == route.token);
        let stopped = "the flow has stopped before this was done; send it again";
        route = successor.ok_or_else(|| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, stopped))?;
    }
}

/// There is no answer if the flow stops first.
fn deliver(inbox: &Inbox, body: Bytes, head: Arc<Head>) -> oneshot::Receiver<Response> {
    let (traffic, (sender, answer)) = (inbox.traffic.clone(), oneshot::channel());
    let (number, mistake) = (traffic.requests.next.fetch_add(1, Relaxed), head.value.as_ref().err().cloned());
    let id = format!("{}{number}", traffic.requests.prefix);
    traffic.requests.waiting.lock().insert(number, sender);
    let ack = Ack::new(move |is_done| {
        let Some(client) = traffic.requests.client(number) else { return };
        let _ = match mistake {
            Some(mistake) => client.send(Refusal(StatusCode::BAD_REQUEST, mistake).into_response()),
            None if is_done => client.send(StatusCode::ACCEPTED.into_response()),
            None => Ok(()),
        };
    });
    inbox.put(Delivery { body, envelope: Box::new((id, head)), ack });
    answer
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

impl Envelope for (String, Arc<Head>) {
    fn id(&self) -> String {
        self.0.clone()
    }

    fn describe(&self, meta: &mut Object) {
        let Parts { method, uri, headers, .. } = &self.1.parts;
        meta.insert("method".into(), method.as_str().into());
        meta.insert("query".into(), pairs(uri.query().unwrap_or_default().as_bytes()));
        meta.insert("headers".into(), headers_as_value(headers));
    }

    fn value(&self) -> Option<Result<Value, String>> {
        Some(self.1.value.clone())
    }
}
