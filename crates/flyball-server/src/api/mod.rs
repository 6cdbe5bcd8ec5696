//! The REST API. Its OpenAPI description is made from the handlers and their types.

mod audit;
mod events;
mod instances;
mod jobs;
mod metrics;
mod pools;
mod tap;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use flyball_component::web::{Refusal, Uploads, decompress_request};
use flyball_json::Value;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Jobs;
use crate::access::rule_for;
use crate::jobs::UNUSABLE_STATE;
use crate::refusal::{ApiResult, bad_request, unavailable};
pub(crate) use instances::{InstancesQuery, WorkflowQuery};
pub(crate) use metrics::metrics;

const READINESS_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) type AppState = State<Arc<Jobs>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Flyball", description = "Jobs, workflow instances and events."),
    components(schemas(Problem))
)]
struct Description;

/// Why a request is not served.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Problem {
    status: u16,
    /// For people. For an invalid submission, it is the message of `flyball run`.
    detail: String,
}

/// An extractor whose refusal has the shape of all others.
pub(crate) struct Extract<T>(pub T);

/// A decompressed body within the limit.
struct LimitedBody(Bytes);

pub(crate) fn router() -> Router<Arc<Jobs>> {
    let (router, mut description) = OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(jobs::list_jobs, jobs::submit_job))
        .routes(routes!(jobs::show_job))
        .routes(routes!(jobs::cancel_job))
        .routes(routes!(jobs::restart_job))
        .routes(routes!(jobs::remove_job))
        .routes(routes!(jobs::apply_folder))
        .routes(routes!(jobs::list_changes))
        .routes(routes!(jobs::list_dead_letters))
        .routes(routes!(jobs::replay_dead_letters))
        .routes(routes!(tap::tap_step))
        .routes(routes!(instances::list_instances))
        .routes(routes!(instances::show_instance))
        .routes(routes!(instances::resume_instance))
        .routes(routes!(instances::terminate_instance))
        .routes(routes!(events::send_events))
        .routes(routes!(pools::list_pools))
        .routes(routes!(pools::list_locks))
        .routes(routes!(tokens::list_tokens, tokens::create_token))
        .routes(routes!(tokens::revoke_token))
        .routes(routes!(audit::list_audit_entries))
        .split_for_parts();
    add_security_and_errors(&mut description);
    let json = description.to_json().expect("the description is JSON");
    router.route("/api/v1/openapi.json", get(([(CONTENT_TYPE, "application/json")], json)))
}

fn add_security_and_errors(description: &mut utoipa::openapi::OpenApi) {
    description.info.license = None;
    description
        .components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    description.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let meanings = "400: invalid; 401: no or a wrong token; 403: the token lacks the role in `x-role`; 404: unknown; 409: not in a state for that; 413: too large; 429 and 503: try again later.";
    let refusal =
        ResponseBuilder::new().description(meanings).content("application/problem+json", problem).build();
    for (path, item) in &mut description.paths.paths {
        for (method, operation) in [("GET", &mut item.get), ("POST", &mut item.post)] {
            let Some(operation) = operation else { continue };
            let role = rule_for(method, path).map(|rule| rule.role.name());
            operation.extensions.get_or_insert_default().insert("x-role".into(), role.into());
            operation.responses.responses.insert("default".into(), refusal.clone().into());
        }
    }
}

pub(crate) async fn health(State(jobs): AppState) -> ApiResult<&'static str> {
    match jobs.failure().or_else(|| jobs.outage()) {
        None => Ok("ok\n"),
        Some(_) => Err(unavailable(UNUSABLE_STATE)),
    }
}

pub(crate) async fn readiness(State(jobs): AppState) -> ApiResult<&'static str> {
    let checking = tokio::task::spawn_blocking(move || jobs.check_ready());
    match tokio::time::timeout(READINESS_TIMEOUT, checking).await {
        Ok(Ok(checked)) => checked.map(|()| "ready\n").map_err(unavailable),
        _ => Err(unavailable("the state does not answer in time")),
    }
}

/// Unlike serde's values, these keep every digit.
fn json(value: impl Into<Value>) -> Response {
    ([(CONTENT_TYPE, "application/json")], value.into().to_string()).into_response()
}

fn parse_body<T: serde::de::DeserializeOwned>(body: &[u8], what: &str) -> ApiResult<T> {
    serde_json::from_slice(body).map_err(|error| bad_request(format_args!("this is not {what}: {error}")))
}

/// A time that is stored as microseconds since 1970, in RFC 3339.
fn stored_time(microseconds: i64) -> String {
    crate::view::format_time(jiff::Timestamp::from_microsecond(microseconds).unwrap_or_default())
}

impl<T: FromRequestParts<Arc<Jobs>, Rejection: ToString>> FromRequestParts<Arc<Jobs>> for Extract<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, jobs: &Arc<Jobs>) -> ApiResult<Self> {
        T::from_request_parts(parts, jobs).await.map(Self).map_err(bad_request)
    }
}

impl FromRequest<Arc<Jobs>> for LimitedBody {
    type Rejection = Refusal;

    async fn from_request(request: Request, jobs: &Arc<Jobs>) -> ApiResult<Self> {
        let (parts, body) = request.into_parts();
        let uploads = Uploads::of(&jobs.environment.services);
        let body = uploads.receive(body).await?.into_bytes()?;
        decompress_request(&parts.headers, body, uploads.max_body_bytes()).map(Self)
    }
}
