//! `/api/v1/instances`.

use axum::Extension;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use flyball_json::{Object, Value};
use flyball_workflow_host::Selection;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{AppState, Extract, json};
use crate::Jobs;
use crate::access::{Caller, Role};
use crate::blocking::blocking;
use crate::refusal::{ApiResult, bad_request, instance_refusal, unavailable};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 5000;

type Id = Extract<Path<String>>;

#[derive(Clone, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct InstancesQuery {
    /// Only those of this workflow, as `namespace/name`, and those that they have started.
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
pub(crate) struct WorkflowQuery {
    /// The name of the workflow, if several have an instance with that id.
    pub workflow: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct TerminateQuery {
    /// Whether it first undoes its completed tasks. It is `cancelled` only once that is done. Default: false.
    pub compensate: Option<bool>,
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

impl InstancesQuery {
    pub fn apply(self, jobs: &Jobs) -> ApiResult<Object> {
        let selection = Selection {
            workflow: self.workflow.unwrap_or_default(),
            status: self.status.unwrap_or_default(),
            before: self.before,
            after: self.after,
        };
        if selection.workflow.contains('\0') || selection.status.contains('\0') {
            return Err(bad_request("no name has a NUL character"));
        }
        let limit = self.count.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, MAX_PAGE_SIZE);
        jobs.workflows.list(selection, limit).map_err(unavailable)
    }
}

impl WorkflowQuery {
    /// The instance `id`, with secrets masked. A viewer gets none of its data.
    pub fn show(&self, jobs: &Jobs, id: &str, role: Role) -> ApiResult<Value> {
        let mut shown = jobs.workflows.show(id, self.workflow.as_deref()).map_err(instance_refusal)?;
        if role == Role::Viewer {
            return Ok(without_data(&shown.into()));
        }
        let secrets = jobs.all_secrets();
        for key in ["input", "output", "error", "waits"] {
            if let Some(value) = shown.get_mut(&key.into()) {
                *value = secrets.mask(value);
            }
        }
        Ok(shown.into())
    }
}

fn without_data(instance: &Value) -> Value {
    let only = |value: &Value, keys: &[&'static str]| {
        Object::from_iter(keys.iter().filter_map(|&key| Some((key, value.field(key)?.clone()))))
    };
    let mut shown = only(instance, &["id", "workflow", "status", "started", "updated", "parent"]);
    let history = instance.field("history").map_or(&[][..], Value::items);
    let history = history.iter().map(|entry| Value::from(only(entry, &["time", "task", "event"])));
    shown.insert("history".into(), Value::Array(history.collect()));
    shown.into()
}

/// Lists workflow instances, latest first.
#[utoipa::path(get, path = "/api/v1/instances", tag = "workflows", params(InstancesQuery), responses((status = OK, description = "One page", body = Instances)))]
pub(super) async fn list_instances(
    State(jobs): AppState,
    Extract(Query(filter)): Extract<Query<InstancesQuery>>,
) -> ApiResult<Response> {
    blocking(jobs, |jobs| filter.apply(jobs).map(json)).await
}

/// Shows an instance with its `history`, its `waits`, and where it has them its `parent`, `input`, `output` or `error`.
/// A viewer gets no `waits`, `input`, `output` or errors.
#[utoipa::path(get, path = "/api/v1/instances/{id}", tag = "workflows", params(("id" = String, Path), WorkflowQuery), responses((status = OK, description = "The instance", body = Object)))]
pub(super) async fn show_instance(
    State(jobs): AppState,
    Extension(caller): Extension<Caller>,
    Extract(Path(id)): Id,
    Extract(Query(query)): Extract<Query<WorkflowQuery>>,
) -> ApiResult<Response> {
    blocking(jobs, move |jobs| query.show(jobs, &id, caller.role).map(json)).await
}

/// Lets a faulted instance go on at the task that failed.
#[utoipa::path(post, path = "/api/v1/instances/{id}/resume", tag = "workflows", params(("id" = String, Path), WorkflowQuery), responses((status = OK, description = "The instance", body = Object)))]
pub(super) async fn resume_instance(
    State(jobs): AppState,
    Extract(Path(id)): Id,
    Extract(Query(query)): Extract<Query<WorkflowQuery>>,
) -> ApiResult<Response> {
    blocking(jobs, move |jobs| {
        jobs.workflows.resume(&id, query.workflow.as_deref()).map_err(instance_refusal)?;
        query.show(jobs, &id, Role::Operator).map(json)
    })
    .await
}

/// Ends an instance for good.
#[utoipa::path(post, path = "/api/v1/instances/{id}/terminate", tag = "workflows", params(("id" = String, Path), WorkflowQuery, TerminateQuery), responses((status = OK, description = "The instance", body = Object)))]
pub(super) async fn terminate_instance(
    State(jobs): AppState,
    Extract(Path(id)): Id,
    Extract(Query(query)): Extract<Query<WorkflowQuery>>,
    Extract(Query(TerminateQuery { compensate })): Extract<Query<TerminateQuery>>,
) -> ApiResult<Response> {
    blocking(jobs, move |jobs| {
        let workflow = query.workflow.as_deref();
        let done = match compensate {
            Some(true) => jobs.workflows.compensate(&id, workflow),
            _ => jobs.workflows.terminate(&id, workflow),
        };
        done.map_err(instance_refusal)?;
        query.show(jobs, &id, Role::Operator).map(json)
    })
    .await
}
