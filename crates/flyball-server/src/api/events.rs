//! CloudEvents over HTTP, in the structured, batched and binary modes.

use axum::Json;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_json::{Object, Value};
use flyball_steps::Duration;
use flyball_workflow::Event;
use percent_encoding::percent_decode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Given, Server, Upload, blocking, invalid};
use crate::jobs::unavailable;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Sending {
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
#[utoipa::path(post, path = "/api/v1/events", tag = "workflows", params(Sending),
    request_body(content((CloudEvent = "application/cloudevents+json"), (Vec<CloudEvent> = "application/cloudevents-batch+json"))),
    responses((status = ACCEPTED, description = "They are stored", body = Receipt)))]
pub(super) async fn send_events(
    State(jobs): Server,
    Given(Query(Sending { within })): Given<Query<Sending>>,
    headers: HeaderMap,
    Upload(body): Upload,
) -> Answer<(StatusCode, Json<Receipt>)> {
    blocking(jobs, move |jobs| {
        let event = |value| Event::new(value).map_err(|reason| invalid(format_args!("the event {reason}")));
        let events = envelopes(&headers, &body)?.into_iter().map(event).collect::<Answer<_>>()?;
        let are_new =
            jobs.services.workflows.signal(events, within.map(|within| within.0)).map_err(unavailable)?;
        let accepted = are_new.iter().filter(|&&is_new| is_new).count();
        Ok((StatusCode::ACCEPTED, Json(Receipt { accepted, repeated: are_new.len() - accepted })))
    })
    .await
}

fn envelopes(headers: &HeaderMap, body: &[u8]) -> Answer<Vec<Value>> {
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let json = || {
        String::from_utf8_lossy(body)
            .parse::<Value>()
            .map_err(|error| invalid(format_args!("the body is not valid JSON: {error}")))
    };
    let attributes = headers.iter().filter_map(|(name, value)| {
        Some((
            name.as_str().strip_prefix("ce-")?,
            (*percent_decode(value.as_bytes()).decode_utf8_lossy()).into(),
        ))
    });
    let mut envelope = Object::from_iter(attributes);
    if envelope.is_empty() || kind.starts_with("application/cloudevents") {
        return Ok(match json()? {
            Value::Array(batch) => batch.to_vec(),
            one => vec![one],
        });
    }
    if !kind.is_empty() {
        envelope.insert("datacontenttype".into(), kind.into());
    }
    match str::from_utf8(body) {
        Ok("") => {}
        Ok(_) if kind.contains("json") => envelope.insert("data".into(), json()?),
        // Tools send JSON under the type of a form unless they are told otherwise.
        Ok(text) => envelope
            .insert("data".into(), json().ok().filter(|_| !kind.starts_with("text/")).unwrap_or(text.into())),
        Err(_) => envelope.insert("data_base64".into(), BASE64_STANDARD.encode(body).into()),
    }
    Ok(vec![envelope.into()])
}
