//! From a request to a message, and from the end of that message to a response.
//!
//! A request whose flow stops before it is done goes to the flow that replaces it, if that has the same token, signature
//! and `tls`.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, CONNECTION, COOKIE, PROXY_AUTHORIZATION};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flyball_component::broker::{BodyError, BodyFormat};
use flyball_component::source::{Delivery, Envelope};
use flyball_component::web::{Refusal, Uploads, check_token, decode_query, decompress_request};
use flyball_engine::{Ack, Sender};
use flyball_json::{Object, Value};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::body;
use super::routes::{Route, Routes};
use super::tls::Peer;
use crate::http::headers::headers_as_value;

/// Large bodies can arrive faster than even a quick flow decodes them, so they wait this long before they are refused.
const BURST_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct HandlerState {
    pub routes: Arc<Routes>,
    pub uploads: Arc<Uploads>,
}

/// The body stays bytes until a worker takes it, since only those count towards a full inbox.
struct RequestEnvelope {
    id: String,
    parts: Arc<Parts>,
    body: Bytes,
    format: Option<BodyFormat>,
    sender: Option<Arc<dyn Sender>>,
    /// For the answer.
    body_error: Arc<OnceLock<BodyError>>,
}

pub(super) async fn handle(
    State(state): State<HandlerState>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    request: Request,
) -> Response {
    let mut response = respond(&state, &peer, request).await.unwrap_or_else(IntoResponse::into_response);
    if peer.client.are_others_waiting() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn respond(state: &HandlerState, peer: &Peer, request: Request) -> Result<Response, Refusal> {
    let mut active = peer.client.begin_request();
    let (mut parts, body) = request.into_parts();
    let Some(mut route) = state.routes.find(parts.uri.path(), None).await else {
        return Err(Refusal::new(StatusCode::NOT_FOUND, "no step reads this path"));
    };
    // The connection may be from before the job was given `tls`.
    if route.access.tls.is_some() && !peer.is_encrypted {
        return Err(Refusal::new(StatusCode::MISDIRECTED_REQUEST, "this path needs HTTPS"));
    }
    if let Some(token) = &route.access.token {
        check_token(&parts.headers, token)?;
    }
    let upload = state.uploads.receive(body).await?;
    if route.inbox().is_full() {
        // The body is counted until it has left the upload.
        let _ = Box::pin(timeout(BURST_TIMEOUT, route.inbox().wait_for_memory())).await;
        check_has_room(&route)?;
    }
    let body = upload.into_bytes()?;
    if let Some(signature) = &route.access.signature {
        signature.check(&parts.headers, &body)?;
    }
    active.begin_work();
    let body = decompress_request(&parts.headers, body, state.uploads.max_body_bytes())?;
    // Secrets must not reach `$meta`.
    parts.headers.remove(AUTHORIZATION);
    parts.headers.remove(PROXY_AUTHORIZATION);
    parts.headers.remove(COOKIE);
    let parts = Arc::new(parts);
    loop {
        check_has_room(&route)?;
        if let Ok(response) = deliver(&route, parts.clone(), body.clone()).await {
            return Ok(response);
        }
        route = match state.routes.find(parts.uri.path(), Some(&route)).await {
            Some(successor) if successor.access == route.access => successor,
            _ => {
                let detail = "the flow has stopped before this was done; send it again";
                return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, detail));
            }
        };
    }
}

fn check_has_room(route: &Route) -> Result<(), Refusal> {
    if route.inbox().is_full() {
        return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "the flow is full; try again later"));
    }
    Ok(())
}

/// Pushes the request into the route's flow. There is no response if that stops first.
fn deliver(route: &Route, parts: Arc<Parts>, body: Bytes) -> oneshot::Receiver<Response> {
    let body_error = Arc::new(OnceLock::new());
    let (client, response) = oneshot::channel();
    let requests = route.requests.clone();
    let number = requests.add(client);
    let envelope = RequestEnvelope {
        id: requests.message_id(number),
        parts,
        body: body.clone(),
        format: route.format.clone(),
        sender: route.rejections.as_ref().map(|rejections| rejections.sender_of(number)),
        body_error: body_error.clone(),
    };
    let ack = Ack::new(move |is_done| {
        let Some(client) = requests.take(number) else { return };
        let response = match body_error.get() {
            Some(error) => Refusal::new(StatusCode::BAD_REQUEST, error).into_response(),
            None if is_done => StatusCode::ACCEPTED.into_response(),
            None => return,
        };
        // The client may have gone.
        let _ = client.send(response);
    });
    route.inbox().push(Delivery { body, envelope: Box::new(envelope), ack });
    response
}

impl Envelope for RequestEnvelope {
    fn id(&self) -> String {
        self.id.clone()
    }

    fn add_meta(&self, meta: &mut Object) {
        let Parts { method, uri, headers, .. } = &*self.parts;
        meta.insert("method".into(), method.as_str().into());
        meta.insert("query".into(), decode_query(uri.query().unwrap_or_default()));
        meta.insert("headers".into(), headers_as_value(headers));
    }

    fn decoded(&self) -> Option<Result<Value, BodyError>> {
        let value = body::decode(&self.body, &self.parts.headers, self.format.as_ref());
        if let Err(error) = &value {
            self.body_error.get_or_init(|| error.clone());
        }
        Some(value)
    }

    fn sender(&self) -> Option<Arc<dyn Sender>> {
        self.sender.clone()
    }
}
