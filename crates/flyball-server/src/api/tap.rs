use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use flyball_engine::Tap;
use flyball_steps::web::Refusal;
use flyball_yaml::suggest;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Answer, Given, Server};
use crate::jobs::Job;

/// Together, 100 messages a second.
const PAUSE: Duration = Duration::from_millis(100);
const SAMPLES_PER_PAUSE: usize = 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Tapping {
    /// The step's name.
    step: String,
    /// Ends after this many messages. Default: with the job.
    count: Option<usize>,
}

struct Samples {
    job: Arc<Job>,
    tap: Tap,
    left: usize,
}

/// Streams up to 100 a second of the messages that a step sends, with secrets masked. A slow reader gets fewer.
#[utoipa::path(get, path = "/api/v1/jobs/{id}/tap", tag = "jobs", params(("id" = String, Path), Tapping), responses((status = OK, description = "JSON Lines", content_type = "application/jsonl")))]
pub(super) async fn tap_step(
    State(jobs): Server,
    Given(Path(id)): Given<Path<String>>,
    Given(Query(Tapping { step, count })): Given<Query<Tapping>>,
) -> Answer<Response> {
    let job = jobs.find(&id)?;
    let running = job
        .running()
        .ok_or_else(|| Refusal::new(StatusCode::CONFLICT, format_args!("`{id}` is not a running flow")))?;
    let tap = running.job.tap(&step).ok_or_else(|| {
        let advice = suggest(&step, running.job.report().iter().map(|step| step.name.as_str()));
        Refusal::new(StatusCode::NOT_FOUND, format_args!("`{id}` has no step `{step}`; {advice}"))
    })?;
    let lines =
        futures_util::stream::unfold(Samples { job, tap, left: count.unwrap_or(usize::MAX) }, Samples::next);
    Ok(([(CONTENT_TYPE, "application/jsonl")], Body::from_stream(lines)).into_response())
}

impl Samples {
    async fn next(mut self) -> Option<(Result<String, Infallible>, Self)> {
        while self.left > 0 {
            tokio::time::sleep(PAUSE).await;
            let (has_ended, mut samples) = (self.job.running().is_none(), self.tap.take(SAMPLES_PER_PAUSE));
            samples.truncate(self.left);
            self.left = if has_ended { 0 } else { self.left - samples.len() };
            if !samples.is_empty() {
                return Some((
                    Ok(samples.iter().map(|sample| format!("{}\n", self.job.secrets.mask(sample))).collect()),
                    self,
                ));
            }
        }
        None
    }
}
