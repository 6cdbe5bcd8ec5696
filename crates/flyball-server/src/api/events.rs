//! CloudEvents over HTTP, in the structured, batched and binary modes.

use axum::Json;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_component::settings::Duration;
use flyball_json::{Object, Value};
use flyball_workflow::Event;
use percent_encoding::percent_decode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{ApiResult, AppState, Extract, LimitedBody, bad_request, blocking, unavailable};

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
) -> ApiResult<(StatusCode, Json<Receipt>)> {
    blocking(jobs, move |jobs| {
        let event =
            |value| Event::new(value).map_err(|reason| bad_request(format_args!("the event {reason}")));
        let events = envelopes(&headers, &body)?.into_iter().map(event).collect::<ApiResult<_>>()?;
        let are_new = jobs.workflows.signal(events, within.map(|within| within.0)).map_err(unavailable)?;
        let accepted = are_new.iter().filter(|&&is_new| is_new).count();
        Ok((StatusCode::ACCEPTED, Json(Receipt { accepted, repeated: are_new.len() - accepted })))
    })
    .await
}

/// The events of a request, in whichever mode it is.
fn envelopes(headers: &HeaderMap, body: &[u8]) -> ApiResult<Vec<Value>> {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let mut envelope = header_attributes(headers);
    if envelope.is_empty() || content_type.starts_with("application/cloudevents") {
        return Ok(match parse_json(body)? {
            Value::Array(batch) => batch.to_vec(),
            one => vec![one],
        });
    }
    if !content_type.is_empty() {
        envelope.insert("datacontenttype".into(), content_type.into());
    }
    match str::from_utf8(body) {
        Ok("") => {}
        Ok(_) if content_type.contains("json") => envelope.insert("data".into(), parse_json(body)?),
        Ok(text) if content_type.starts_with("text/") => envelope.insert("data".into(), text.into()),
        // Tools send JSON under the type of a form unless they are told otherwise.
        Ok(text) => envelope.insert("data".into(), parse_json(body).unwrap_or_else(|_| text.into())),
        Err(_) => envelope.insert("data_base64".into(), BASE64_STANDARD.encode(body).into()),
    }
    Ok(vec![envelope.into()])
}

/// The attributes in `ce-` headers.
fn header_attributes(headers: &HeaderMap) -> Object {
    let attributes = headers.iter().filter_map(|(name, value)| {
        let name = name.as_str().strip_prefix("ce-")?;
        let value = percent_decode(value.as_bytes()).decode_utf8_lossy();
        Some((name, Value::from(&*value)))
    });
    attributes.collect()
}

fn parse_json(body: &[u8]) -> ApiResult<Value> {
    let parsed = String::from_utf8_lossy(body).parse::<Value>();
    parsed.map_err(|error| bad_request(format_args!("the body is not valid JSON: {error}")))
}
