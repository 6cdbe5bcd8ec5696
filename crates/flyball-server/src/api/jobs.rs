use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use flyball_json::Value;
use flyball_steps::web::Refusal;
use flyball_steps::{Letters, Timed};

use super::{Answer, Given, Server, Upload, blocking, invalid, json};
use crate::Order;
use crate::jobs::Job;
use crate::view::JobView;

const SHOWN_LETTERS: usize = 100;

type Id = Given<Path<String>>;
type Started = (StatusCode, Json<JobView>);

/// Lists all jobs, latest first.
#[utoipa::path(get, path = "/api/v1/jobs", tag = "jobs", responses((status = OK, description = "The jobs", body = Vec<JobView>)))]
pub(super) async fn list_jobs(State(jobs): Server) -> Answer<Json<Vec<JobView>>> {
    blocking(jobs, |jobs| Ok(Json(jobs.views()))).await
}

/// Starts a job, in place of any with its id. If that is refused, the old one goes on.
#[utoipa::path(post, path = "/api/v1/jobs", tag = "jobs", request_body = Order, responses((status = CREATED, description = "It is stored", body = JobView)))]
pub(super) async fn submit_job(State(jobs): Server, Upload(body): Upload) -> Answer<Started> {
    blocking(jobs, move |jobs| {
        let order = serde_json::from_slice(&body)
            .map_err(|error| invalid(format_args!("this is not a submission: {error}")))?;
        Ok((StatusCode::CREATED, Json(jobs.submit(order)?.view())))
    })
    .await
}

/// Shows one job.
#[utoipa::path(get, path = "/api/v1/jobs/{id}", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "The job", body = JobView)))]
pub(super) async fn show_job(State(jobs): Server, Given(Path(id)): Id) -> Answer<Json<JobView>> {
    blocking(jobs, move |jobs| Ok(Json(jobs.current(&id)?.view()))).await
}

/// Cancels a job. The messages in progress get 5 s to finish.
#[utoipa::path(post, path = "/api/v1/jobs/{id}/cancel", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "It has ended", body = JobView)))]
pub(super) async fn cancel_job(State(jobs): Server, Given(Path(id)): Id) -> Answer<Json<JobView>> {
    blocking(jobs, move |jobs| Ok(Json(jobs.cancel(&id)?.view()))).await
}

/// Lists the latest changes of level in a job's steps, as `{seconds, name, setting, from, to, reason}`.
#[utoipa::path(get, path = "/api/v1/jobs/{id}/changes", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "Oldest first", body = Vec<Object>)))]
pub(super) async fn list_changes(State(jobs): Server, Given(Path(id)): Id) -> Answer<Json<Vec<Timed>>> {
    Ok(Json(jobs.find(&id)?.changes.after(0.0)))
}

/// Lists the last 100 dead letters of a job, as `{message, meta, step, error}`, with secrets masked.
#[utoipa::path(get, path = "/api/v1/jobs/{id}/dead-letters", tag = "jobs", params(("id" = String, Path)), responses((status = OK, description = "Latest first", body = Vec<Object>)))]
pub(super) async fn list_dead_letters(State(jobs): Server, Given(Path(id)): Id) -> Answer<Response> {
    blocking(jobs, move |jobs| Ok(json(Value::Array(letters_of(&*jobs.find(&id)?)?.into_iter().collect()))))
        .await
}

/// Sends a job's dead letters through its flow again, as the job `{id}.replay`.
#[utoipa::path(post, path = "/api/v1/jobs/{id}/replay", tag = "jobs", params(("id" = String, Path)), responses((status = CREATED, description = "The replay", body = JobView)))]
pub(super) async fn replay_dead_letters(State(jobs): Server, Given(Path(id)): Id) -> Answer<Started> {
    blocking(jobs, move |jobs| Ok((StatusCode::CREATED, Json(jobs.replay(&id)?.view())))).await
}

pub(crate) fn letters_of(job: &Job) -> Answer<Vec<Value>> {
    let Some(path) = job.state.lock().view.dead_letter.clone() else { return Ok(Vec::new()) };
    let letters = Letters::latest(path.as_ref(), SHOWN_LETTERS)
        .map_err(|reason| Refusal(StatusCode::CONFLICT, reason))?;
    Ok(letters.iter().map(|letter| job.secrets.mask(letter)).collect())
}
