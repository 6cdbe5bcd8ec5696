//! From a request to a message, and from the end of that message to a response.
//!
//! A request whose flow stops before it is done goes to the flow that replaces it, if that has the same token and signature.

use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, CONNECTION, COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flyball_component::broker::BodyError;
use flyball_component::source::{Delivery, Envelope};
use flyball_component::web::{Client, Refusal, check_token, decode_query, decompress_request, read_body};
use flyball_engine::Ack;
use flyball_json::{Object, Value};
use tokio::sync::oneshot;

use super::body;
use super::routes::{Route, Routes};
use crate::http::headers::headers_as_value;

#[derive(Clone)]
pub(super) struct HandlerState {
    pub routes: Arc<Routes>,
    pub max_body_bytes: usize,
}

struct RequestEnvelope {
    id: String,
    parts: Arc<Parts>,
    value: Result<Value, BodyError>,
}

pub(super) async fn handle(
    State(state): State<HandlerState>,
    ConnectInfo(client): ConnectInfo<Client>,
    request: Request,
) -> Response {
    let mut response = respond(&state, &client, request).await.unwrap_or_else(IntoResponse::into_response);
    if client.are_others_waiting() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn respond(state: &HandlerState, client: &Client, request: Request) -> Result<Response, Refusal> {
    let mut active = client.begin_request();
    let (mut parts, body) = request.into_parts();
    let Some(mut route) = state.routes.find(parts.uri.path(), None).await else {
        return Err(Refusal::new(StatusCode::NOT_FOUND, "no step reads this path"));
    };
    if let Some(token) = &route.access.token {
        check_token(&parts.headers, token)?;
    }
    let body = read_body(&parts.headers, body, state.max_body_bytes).await?;
    if let Some(signature) = &route.access.signature {
        signature.check(&parts.headers, &body)?;
    }
    active.begin_work();
    let body = decompress_request(&parts.headers, body, state.max_body_bytes)?;
    // Secrets must not reach `$meta`.
    parts.headers.remove(AUTHORIZATION);
    parts.headers.remove(COOKIE);
    let parts = Arc::new(parts);
    loop {
        if route.inbox().is_full() {
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "the flow is full; try again later"));
        }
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

/// Pushes the request into the route's flow. There is no response if that stops first.
fn deliver(route: &Route, parts: Arc<Parts>, body: Bytes) -> oneshot::Receiver<Response> {
    let value = body::decode(&body, &parts.headers, route.format.as_ref());
    let body_error = value.as_ref().err().cloned();
    let (client, response) = oneshot::channel();
    let requests = route.requests.clone();
    let number = requests.add(client);
    let envelope = RequestEnvelope { id: requests.message_id(number), parts, value };
    let ack = Ack::new(move |is_done| {
        let Some(client) = requests.take(number) else { return };
        let response = match body_error {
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
        Some(self.value.clone())
    }
}
