use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use flyball_json::{Object, Value};
use flyball_steps::web::Refusal;
use flyball_steps::{InstanceError, Selection};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Given, Server, blocking, invalid, json};
use crate::Jobs;
use crate::jobs::unavailable;

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 5000;

type Id = Given<Path<String>>;

#[derive(Clone, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Filter {
    /// Only those of this workflow, as `namespace/name`.
    pub workflow: Option<String>,
    /// Only those that are `running`, `waiting`, `completed`, `faulted` or `cancelled`.
    pub status: Option<String>,
    /// The `next` of the last page, to go on with older ones.
    pub before: Option<i64>,
    /// The same for a list that has the oldest first, which starts with 0.
    pub after: Option<i64>,
    /// The size of the page, up to 5,000. Default: 100.
    pub count: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Choice {
    /// The name of the workflow, if several have an instance with that id.
    pub workflow: Option<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Instances {
    /// Each has `id`, `workflow`, `status`, `started` and `updated`.
    #[schema(value_type = Vec<Object>)]
    instances: Vec<Object>,
    /// Present if there may be more.
    next: Option<i64>,
}

impl Filter {
    pub fn apply(self, jobs: &Jobs) -> Answer<Object> {
        let selection = Selection {
            workflow: self.workflow.unwrap_or_default(),
            status: self.status.unwrap_or_default(),
            before: self.before,
            after: self.after,
        };
        if selection.workflow.contains('\0') || selection.status.contains('\0') {
            return Err(invalid("no name has a NUL character"));
        }
        jobs.services
            .workflows
            .list(selection, self.count.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE))
            .map_err(unavailable)
    }
}

impl Choice {
    /// The instance `id`, with secrets masked.
    pub fn show(&self, jobs: &Jobs, id: &str) -> Answer<Value> {
        let mut shown = jobs.services.workflows.show(id, self.workflow.as_deref()).map_err(refusal)?;
        let secrets = jobs.all_secrets();
        for key in ["output", "error", "waits"] {
            shown.get_mut(&key.into()).into_iter().for_each(|value| *value = secrets.mask(value));
        }
        Ok(shown.into())
    }
}

fn refusal(error: InstanceError) -> Refusal {
    match error {
        InstanceError::Missing(reason) => Refusal(StatusCode::NOT_FOUND, reason),
        InstanceError::Refused(reason) => Refusal(StatusCode::CONFLICT, reason),
        InstanceError::Failed(error) => unavailable(error),
    }
}

/// Lists workflow instances, latest first.
#[utoipa::path(get, path = "/api/v1/instances", tag = "workflows", params(Filter), responses((status = OK, description = "One page", body = Instances)))]
pub(super) async fn list_instances(
    State(jobs): Server,
    Given(Query(filter)): Given<Query<Filter>>,
) -> Answer<Response> {
    blocking(jobs, |jobs| filter.apply(jobs).map(json)).await
}

/// Shows an instance with its `history`, its `waits`, and its `output` or `error`.
#[utoipa::path(get, path = "/api/v1/instances/{id}", tag = "workflows", params(("id" = String, Path), Choice), responses((status = OK, description = "The instance", body = Object)))]
pub(super) async fn show_instance(
    State(jobs): Server,
    Given(Path(id)): Id,
    Given(Query(choice)): Given<Query<Choice>>,
) -> Answer<Response> {
    blocking(jobs, move |jobs| choice.show(jobs, &id).map(json)).await
}

/// Lets a faulted instance go on at the task that failed.
#[utoipa::path(post, path = "/api/v1/instances/{id}/resume", tag = "workflows", params(("id" = String, Path), Choice), responses((status = OK, description = "The instance", body = Object)))]
pub(super) async fn resume_instance(
    State(jobs): Server,
    Given(Path(id)): Id,
    Given(Query(choice)): Given<Query<Choice>>,
) -> Answer<Response> {
    blocking(jobs, move |jobs| {
        jobs.services.workflows.resume(&id, choice.workflow.as_deref()).map_err(refusal)?;
        choice.show(jobs, &id).map(json)
    })
    .await
}

/// Ends an instance for good.
#[utoipa::path(post, path = "/api/v1/instances/{id}/terminate", tag = "workflows", params(("id" = String, Path), Choice), responses((status = OK, description = "The instance", body = Object)))]
pub(super) async fn terminate_instance(
    State(jobs): Server,
    Given(Path(id)): Id,
    Given(Query(choice)): Given<Query<Choice>>,
) -> Answer<Response> {
    blocking(jobs, move |jobs| {
        jobs.services.workflows.terminate(&id, choice.workflow.as_deref()).map_err(refusal)?;
        choice.show(jobs, &id).map(json)
    })
    .await
}
