//! `/api/v1/jobs`.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use flyball_flow::TimedChange;
use flyball_json::Value;

use super::{ApiResult, AppState, Extract, LimitedBody, bad_request, blocking, json};
use crate::submission::Submission;
use crate::view::JobView;

type Id = Extract<Path<String>>;
type Started = (StatusCode, Json<JobView>);

/// Lists all jobs, latest first.
#[utoipa::path(get, path = "/api/v1/jobs", tag = "jobs", responses((status = OK, description = "The jobs", body = Vec<JobView>)))]
pub(super) async fn list_jobs(State(jobs): AppState) -> ApiResult<Json<Vec<JobView>>> {
    blocking(jobs, |jobs| Ok(Json(jobs.views()))).await
}

/// Starts a job, in place of any with its id. If that is refused, the old one goes on.
#[utoipa::path(post, path = "/api/v1/jobs", tag = "jobs", request_body = Submission, responses((status = CREATED, description = "It is stored", body = JobView)))]
pub(super) async fn submit_job(State(jobs): AppState, LimitedBody(body): LimitedBody) -> ApiResult<Started> {
    blocking(jobs, move |jobs| {
        let submission = serde_json::from_slice(&body)
            .map_err(|error| bad_request(format_args!("this is not a submission: {error}")))?;
        Ok((StatusCode::CREATED, Json(jobs.show(&*jobs.submit(submission)?))))
    })
    .await
}

/// Shows one job.
#[utoipa::path(get, path = "/api/v1/jobs/{id}", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "The job", body = JobView)))]
pub(super) async fn show_job(State(jobs): AppState, Extract(Path(id)): Id) -> ApiResult<Json<JobView>> {
    blocking(jobs, move |jobs| Ok(Json(jobs.show(&*jobs.find_refreshed(&id)?)))).await
}

/// Cancels a job. Messages that have begun a call, or cannot be read again, get 5 s to finish.
#[utoipa::path(post, path = "/api/v1/jobs/{id}/cancel", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "It has ended", body = JobView)))]
pub(super) async fn cancel_job(State(jobs): AppState, Extract(Path(id)): Id) -> ApiResult<Json<JobView>> {
    blocking(jobs, move |jobs| Ok(Json(jobs.show(&*jobs.cancel(&id)?)))).await
}

/// Lists the latest changes of level in a job's steps, as `{seconds, name, setting, from, to, reason}`.
#[utoipa::path(get, path = "/api/v1/jobs/{id}/changes", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "Oldest first", body = Vec<Object>)))]
pub(super) async fn list_changes(
    State(jobs): AppState,
    Extract(Path(id)): Id,
) -> ApiResult<Json<Vec<TimedChange>>> {
    Ok(Json(jobs.find(&id)?.changes.after(0.0)))
}

/// Lists the last 100 of a job's own dead letters, as `{message, meta, step, error, owner}`, with secrets masked.
#[utoipa::path(get, path = "/api/v1/jobs/{id}/dead-letters", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "Latest first", body = Vec<Object>)))]
pub(super) async fn list_dead_letters(State(jobs): AppState, Extract(Path(id)): Id) -> ApiResult<Response> {
    blocking(jobs, move |jobs| {
        let letters = jobs.dead_letters(&*jobs.find(&id)?)?;
        Ok(json(Value::Array(letters.into_iter().collect())))
    })
    .await
}

/// Sends a job's dead letters through its flow again, as the job `{id}.replay`.
#[utoipa::path(post, path = "/api/v1/jobs/{id}/replay", tag = "jobs", params(("id" = String, Path)), responses((status = CREATED, description = "The replay", body = JobView)))]
pub(super) async fn replay_dead_letters(State(jobs): AppState, Extract(Path(id)): Id) -> ApiResult<Started> {
    blocking(jobs, move |jobs| Ok((StatusCode::CREATED, Json(jobs.show(&*jobs.replay(&id)?))))).await
}
