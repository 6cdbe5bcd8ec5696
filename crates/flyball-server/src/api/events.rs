//! CloudEvents over HTTP, in the structured, batched and binary modes.

use std::collections::BTreeSet;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_component::settings::Duration;
use flyball_component::web::{ContentType, decode_json_lines, decode_text};
use flyball_json::{Object, Value};
use flyball_workflow::Event;
use percent_encoding::percent_decode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{AppState, Extract, LimitedBody};
use crate::access::AuditSubject;
use crate::blocking::blocking;
use crate::refusal::{ApiResult, bad_request, unavailable};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct EventsQuery {
    /// Withdraws the events that no instance has taken after this long, such as `2h`. Default: they are kept for 30 days.
    #[param(value_type = Option<String>, example = "2h")]
    within: Option<Duration>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Receipt {
    /// How many were new.
    accepted: usize,
    /// How many had a `source` and `id` that were sent before, and so are ignored.
    repeated: usize,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct CloudEvent {
    #[schema(pattern = "^1\\.0$")]
    specversion: Option<String>,
    #[schema(min_length = 1)]
    r#type: String,
    #[schema(min_length = 1)]
    source: String,
    #[schema(min_length = 1)]
    id: String,
    data: Option<serde_json::Value>,
}

/// Stores events for workflows, all or none. With `ce-` headers, the body is the event's data.
#[utoipa::path(post, path = "/api/v1/events", tag = "workflows", params(EventsQuery),
    request_body(content((CloudEvent = "application/cloudevents+json"), (Vec<CloudEvent> = "application/cloudevents-batch+json"))),
    responses((status = ACCEPTED, description = "They are stored", body = Receipt)))]
pub(super) async fn send_events(
    State(jobs): AppState,
    Extract(Query(EventsQuery { within })): Extract<Query<EventsQuery>>,
    headers: HeaderMap,
    LimitedBody(body): LimitedBody,
) -> ApiResult<(StatusCode, Extension<AuditSubject>, Json<Receipt>)> {
    blocking(jobs, move |jobs| {
        let event =
            |value| Event::new(value).map_err(|reason| bad_request(format_args!("the event {reason}")));
        let envelopes = envelopes(&headers, &body)?;
        let types: BTreeSet<_> = envelopes.iter().filter_map(|event| event.field("type")?.as_str()).collect();
        let subject = AuditSubject::of(Vec::from_iter(types).join(", "));
        let events = envelopes.into_iter().map(event).collect::<ApiResult<_>>()?;
        let are_new = jobs.workflows.signal(events, within.map(|within| within.0)).map_err(unavailable)?;
        let accepted = are_new.iter().filter(|&&is_new| is_new).count();
        Ok((StatusCode::ACCEPTED, subject, Json(Receipt { accepted, repeated: are_new.len() - accepted })))
    })
    .await
}

/// The events of a request, in whichever mode it is.
fn envelopes(headers: &HeaderMap, body: &[u8]) -> ApiResult<Vec<Value>> {
    let content_type = ContentType::of(headers);
    let media_type = content_type.as_str().to_ascii_lowercase();
    let is_structured = media_type.starts_with("application/cloudevents");
    let mut envelope = if is_structured { Object::new() } else { header_attributes(headers)? };
    if envelope.is_empty() {
        return Ok(match parse_json(body, content_type)? {
            Value::Array(batch) => batch.to_vec(),
            one => vec![one],
        });
    }
    if !media_type.is_empty() {
        envelope.insert("datacontenttype".into(), content_type.as_str().into());
    }
    if body.is_empty() {
        return Ok(vec![envelope.into()]);
    }
    match decode_text(body, content_type) {
        Ok(_) if media_type.contains("json") => {
            envelope.insert("data".into(), parse_json(body, content_type)?)
        }
        Ok(text) if media_type.starts_with("text/") => envelope.insert("data".into(), (*text).into()),
        // Tools send JSON under the type of a form unless they are told otherwise.
        Ok(text) => envelope.insert("data".into(), text.parse().unwrap_or_else(|_| (*text).into())),
        Err(_) => envelope.insert("data_base64".into(), BASE64_STANDARD.encode(body).into()),
    }
    Ok(vec![envelope.into()])
}

/// The attributes in `ce-` headers, as section 3.1.3.2 of the HTTP binding decodes them.
fn header_attributes(headers: &HeaderMap) -> ApiResult<Object> {
    let mut attributes = Object::new();
    for (header, value) in headers {
        let Some(name) = header.as_str().strip_prefix("ce-") else { continue };
        let unquoted = unquote(value.as_bytes());
        let Ok(text) = percent_decode(&unquoted).decode_utf8() else {
            return Err(bad_request(format_args!("the header `{header}` is not percent-encoded UTF-8")));
        };
        if attributes.get(&name.into()).is_some_and(|earlier| earlier.as_str() != Some(&*text)) {
            return Err(bad_request(format_args!("the header `{header}` has two values; send one")));
        }
        attributes.insert(name.into(), (*text).into());
    }
    Ok(attributes)
}

/// The content of a quoted string (RFC 7230, section 3.2.6). Any other value stays as it is.
fn unquote(value: &[u8]) -> Vec<u8> {
    let [b'"', quoted @ .., b'"'] = value else { return value.to_vec() };
    let mut content = Vec::new();
    let mut bytes = quoted.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => return value.to_vec(),
            b'\\' => content.push(bytes.next().unwrap_or(byte)),
            _ => content.push(byte),
        }
    }
    content
}

/// JSON Lines give a list.
fn parse_json(body: &[u8], content_type: ContentType<'_>) -> ApiResult<Value> {
    if content_type.is_json_lines() {
        return decode_json_lines(body, content_type).map_err(bad_request);
    }
    // JSON is UTF-8 whatever charset a client's library has added to its type.
    let text = decode_text(body, ContentType::default()).or_else(|_| decode_text(body, content_type));
    let parsed = text.map_err(bad_request)?.parse::<Value>();
    parsed.map_err(|error| bad_request(format_args!("the body is not valid JSON: {error}")))
}
