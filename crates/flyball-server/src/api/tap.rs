//! Samples of the messages that a step sends, as a stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use flyball_component::web::Refusal;
use flyball_engine::Tap;
use flyball_yaml::suggest;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{AppState, Extract};
use crate::access::Authenticator;
use crate::blocking::blocking_despite_outage;
use crate::jobs::Job;
use crate::refusal::ApiResult;

/// Together, 100 messages a second.
const INTERVAL: Duration = Duration::from_millis(100);
const SAMPLES_PER_INTERVAL: usize = 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct TapQuery {
    /// The step's name.
    step: String,
    /// Ends after this many messages. Default: with the job.
    count: Option<usize>,
}

struct SampleStream {
    job: Arc<Job>,
    tap: Tap,
    remaining: usize,
    /// Its token is checked again and again, since it may be revoked or expire meanwhile.
    authenticator: Arc<Authenticator>,
    headers: HeaderMap,
}

/// Streams up to 100 a second of the messages that a step sends, with secrets masked. A slow reader gets fewer.
#[utoipa::path(get, path = "/api/v1/jobs/{id}/tap", tag = "jobs", params(("id" = String, Path), TapQuery), responses((status = OK, description = "JSON Lines", content_type = "application/jsonl")))]
pub(super) async fn tap_step(
    State(jobs): AppState,
    Extension(authenticator): Extension<Arc<Authenticator>>,
    headers: HeaderMap,
    Extract(Path(id)): Extract<Path<String>>,
    Extract(Query(TapQuery { step, count })): Extract<Query<TapQuery>>,
) -> ApiResult<Response> {
    let wanted = id.clone();
    let job = blocking_despite_outage(jobs, move |jobs| Ok(jobs.find_or_refer(&wanted)?)).await?;
    let running = job
        .running()
        .ok_or_else(|| Refusal::new(StatusCode::CONFLICT, format_args!("`{id}` is not a running flow")))?;
    let tap = running.job.tap(&step).ok_or_else(|| {
        let advice = suggest(&step, running.job.report().iter().map(|step| step.name.as_str()));
        Refusal::new(StatusCode::NOT_FOUND, format_args!("`{id}` has no step `{step}`; {advice}"))
    })?;
    let samples = SampleStream { job, tap, remaining: count.unwrap_or(usize::MAX), authenticator, headers };
    let lines = futures_util::stream::unfold(samples, SampleStream::next);
    Ok(([(CONTENT_TYPE, "application/jsonl")], Body::from_stream(lines)).into_response())
}

impl SampleStream {
    async fn next(mut self) -> Option<(Result<String, Infallible>, Self)> {
        while self.remaining > 0 {
            tokio::time::sleep(INTERVAL).await;
            let has_ended = self.job.running().is_none();
            let mut samples = self.tap.take(SAMPLES_PER_INTERVAL);
            samples.truncate(self.remaining);
            self.remaining = if has_ended { 0 } else { self.remaining - samples.len() };
            if !samples.is_empty() {
                self.authenticator.identify(&self.headers).await.ok()?;
                let lines =
                    samples.iter().map(|sample| format!("{}\n", self.job.secrets.mask(sample))).collect();
                return Some((Ok(lines), self));
            }
        }
        None
    }
}
