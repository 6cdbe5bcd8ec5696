//! `/api/v1/jobs` and `/api/v1/apply`.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use flyball_component::web::Refusal;

use super::{AppState, Extract, LimitedBody, parse_body};
use crate::access::AuditSubject;
use crate::blocking::{blocking, blocking_despite_outage};
use crate::deployment::{Deployment, DeploymentReport};
use crate::jobs::{JobsError, Operation};
use crate::refusal::ApiResult;
use crate::submission::Submission;
use crate::view::JobView;

type Id = Extract<Path<String>>;

/// Lists the jobs of all servers, latest first.
#[utoipa::path(get, path = "/api/v1/jobs", tag = "jobs", responses((status = OK, description = "The jobs", body = Vec<JobView>)))]
pub(super) async fn list_jobs(State(jobs): AppState) -> ApiResult<Json<Vec<JobView>>> {
    blocking(jobs, |jobs| Ok(Json(jobs.all_views()?))).await
}

/// Starts a job, in place of any with its id. If that is refused, the old one goes on.
#[utoipa::path(post, path = "/api/v1/jobs", tag = "jobs", request_body = Submission, responses((status = CREATED, description = "It is stored", body = JobView)))]
pub(super) async fn submit_job(State(jobs): AppState, LimitedBody(body): LimitedBody) -> ApiResult<Response> {
    blocking(jobs, move |jobs| {
        let submission: Submission = parse_body(&body, "a submission")?;
        let name = submission.id.clone().unwrap_or_else(|| submission.file.clone());
        Ok(match jobs.submit(submission).and_then(|id| jobs.view_of(&id)) {
            Ok(view) => (StatusCode::CREATED, AuditSubject::of(&view.id), Json(view)).into_response(),
            Err(error) => (AuditSubject::of(name), Refusal::from(error)).into_response(),
        })
    })
    .await
}

/// Makes the applied jobs those of a folder. It changes nothing if any job is invalid, and else only what differs.
#[utoipa::path(post, path = "/api/v1/apply", tag = "jobs", request_body = Deployment, responses((status = OK, description = "What has changed, and what could not", body = DeploymentReport)))]
pub(super) async fn apply_folder(
    State(jobs): AppState,
    LimitedBody(body): LimitedBody,
) -> ApiResult<Response> {
    blocking(jobs, move |jobs| {
        let deployment: Deployment = parse_body(&body, "a deployment")?;
        let is_dry_run = deployment.dry_run;
        let report = jobs.apply(deployment)?;
        let subject = if is_dry_run { "a dry run".into() } else { summary(&report) };
        Ok((AuditSubject::of(subject), Json(report)).into_response())
    })
    .await
}

fn summary(report: &DeploymentReport) -> String {
    let failed = Vec::from_iter(report.failed.keys().cloned());
    let lists = [
        ("created", &report.created),
        ("changed", &report.changed),
        ("removed", &report.removed),
        ("failed", &failed),
    ];
    let parts = lists
        .iter()
        .filter(|(_, ids)| !ids.is_empty())
        .map(|(what, ids)| format!("{what} {}", ids.join(", ")));
    Vec::from_iter(parts).join("; ")
}

/// Shows one job.
#[utoipa::path(get, path = "/api/v1/jobs/{id}", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "The job", body = JobView)))]
pub(super) async fn show_job(State(jobs): AppState, Extract(Path(id)): Id) -> ApiResult<Json<JobView>> {
    blocking(jobs, move |jobs| Ok(Json(jobs.view_of(&id)?))).await
}

/// Cancels a job. Messages that have begun a call, or cannot be read again, get 5 s to finish.
#[utoipa::path(post, path = "/api/v1/jobs/{id}/cancel", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "It has ended", body = JobView)))]
pub(super) async fn cancel_job(State(jobs): AppState, Extract(Path(id)): Id) -> ApiResult<Json<JobView>> {
    blocking(jobs, move |jobs| {
        jobs.perform(&id, &Operation::Cancel)?;
        Ok(Json(jobs.view_of(&id)?))
    })
    .await
}

/// Starts a job again from its checkpoint, whatever its status. It reads its secrets and certificates anew.
#[utoipa::path(post, path = "/api/v1/jobs/{id}/restart", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "It has started", body = JobView)))]
pub(super) async fn restart_job(State(jobs): AppState, Extract(Path(id)): Id) -> ApiResult<Json<JobView>> {
    blocking(jobs, move |jobs| {
        jobs.perform(&id, &Operation::Restart)?;
        Ok(Json(jobs.view_of(&id)?))
    })
    .await
}

/// Takes a job that has ended off the list, and out of the metrics. What its steps have saved stays.
#[utoipa::path(post, path = "/api/v1/jobs/{id}/remove", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "It was this", body = JobView)))]
pub(super) async fn remove_job(State(jobs): AppState, Extract(Path(id)): Id) -> ApiResult<Json<JobView>> {
    blocking(jobs, move |jobs| {
        let view = jobs.view_of(&id)?;
        if view.status.is_active() {
            return Err(JobsError::NotEnded(id).into());
        }
        jobs.perform(&id, &Operation::Remove)?;
        Ok(Json(view))
    })
    .await
}

/// Lists the latest changes of level in a job's steps, as `{seconds, name, setting, from, to, reason}`.
#[utoipa::path(get, path = "/api/v1/jobs/{id}/changes", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "Oldest first", body = Vec<Object>)))]
pub(super) async fn list_changes(State(jobs): AppState, Extract(Path(id)): Id) -> ApiResult<Response> {
    blocking_despite_outage(jobs, move |jobs| Ok(json_text(jobs.perform(&id, &Operation::Changes)?))).await
}

/// Lists the last 100 of a job's own dead letters, as `{message, meta, step, error, owner}`, with secrets masked.
#[utoipa::path(get, path = "/api/v1/jobs/{id}/dead-letters", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "Latest first", body = Vec<Object>)))]
pub(super) async fn list_dead_letters(State(jobs): AppState, Extract(Path(id)): Id) -> ApiResult<Response> {
    blocking(jobs, move |jobs| Ok(json_text(jobs.perform(&id, &Operation::DeadLetters)?))).await
}

/// Sends a job's dead letters through its flow again, as the job `{id}.replay`.
#[utoipa::path(post, path = "/api/v1/jobs/{id}/replay", tag = "jobs", params(("id" = String, Path)), responses((status = CREATED, description = "The replay", body = JobView)))]
pub(super) async fn replay_dead_letters(
    State(jobs): AppState,
    Extract(Path(id)): Id,
) -> ApiResult<(StatusCode, Json<JobView>)> {
    blocking(jobs, move |jobs| {
        let replay_id = jobs.perform(&id, &Operation::Replay)?;
        Ok((StatusCode::CREATED, Json(jobs.view_of(&replay_id)?)))
    })
    .await
}

fn json_text(text: String) -> Response {
    ([(CONTENT_TYPE, "application/json")], text).into_response()
}
