//! `/api/v1/audit`.

use axum::Json;
use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{AppState, Extract, stored_time};
use crate::blocking::blocking;
use crate::refusal::{ApiResult, unavailable};

const PAGE_SIZE: i64 = 1000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AuditQuery {
    /// The `number` of the last entry that is known. Default: 0.
    after: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct AuditEntry {
    number: i64,
    /// In RFC 3339.
    time: String,
    /// The name of the token, or `(server)` for the server's own.
    who: String,
    role: String,
    action: String,
    /// The job, the instance, the token or the types of events.
    subject: String,
    /// The HTTP status of the answer. It is absent while the request is served, or if the server died meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<i64>,
}

/// Lists the next 1,000 entries of the audit log, which all servers on this state share.
#[utoipa::path(get, path = "/api/v1/audit", tag = "access", params(AuditQuery), responses((status = OK, description = "Oldest first", body = Vec<AuditEntry>)))]
pub(super) async fn list_audit_entries(
    State(jobs): AppState,
    Extract(Query(AuditQuery { after })): Extract<Query<AuditQuery>>,
) -> ApiResult<Json<Vec<AuditEntry>>> {
    blocking(jobs, move |jobs| {
        let entries =
            jobs.server_store()?.audit_log().after(after.unwrap_or(0), PAGE_SIZE).map_err(unavailable)?;
        let shown = entries.into_iter().map(|entry| AuditEntry {
            number: entry.number,
            time: stored_time(entry.time),
            who: entry.actor,
            role: entry.role,
            action: entry.action,
            subject: entry.subject,
            status: entry.status,
        });
        Ok(Json(shown.collect()))
    })
    .await
}
