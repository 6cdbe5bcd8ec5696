//! Notes a request in the audit log before it is served, and its outcome afterwards.

use std::sync::Arc;

use axum::Extension;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use flyball_component::web::Refusal;
use flyball_store::AuditEntry;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;

use super::Caller;
use crate::Jobs;
use crate::blocking::blocking;
use crate::refusal::{ApiResult, unavailable};

const MAX_SUBJECT_BYTES: usize = 4000;

/// What a request was about, for a handler that finds that in the body.
#[derive(Clone)]
pub(crate) struct AuditSubject(String);

impl AuditSubject {
    /// To be returned with the response.
    pub fn of(subject: impl Into<String>) -> Extension<Self> {
        Extension(Self(shortened(subject.into())))
    }
}

/// A request that cannot be noted is not served.
pub(super) async fn record<F: Future<Output = Response> + Send + 'static>(
    jobs: Arc<Jobs>,
    caller: Caller,
    action: &str,
    request: Request,
    serve: impl FnOnce(Request) -> F,
) -> ApiResult<Response> {
    let Ok(log) = jobs.server_store().map(|store| store.audit_log()) else { return Ok(serve(request).await) };
    // The id in `/api/v1/KIND/ID/…`.
    let id = request.uri().path().split('/').nth(4).unwrap_or_default();
    let entry = AuditEntry {
        time: Timestamp::now().as_microsecond(),
        actor: caller.name,
        role: caller.role.name().into(),
        action: action.into(),
        subject: shortened(percent_decode_str(id).decode_utf8_lossy().into()),
        ..AuditEntry::default()
    };
    let adding = log.clone();
    let key = blocking(jobs, move |_| adding.add(entry).map_err(unavailable)).await?;
    let serving = serve(request);
    // A task of its own, since this one ends if the client goes.
    let task = tokio::spawn(async move {
        let mut response = serving.await;
        let subject = response.extensions_mut().remove::<AuditSubject>();
        log.add_outcome(key, response.status().as_u16(), subject.map(|subject| subject.0));
        response
    });
    task.await.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}

fn shortened(mut subject: String) -> String {
    if subject.len() > MAX_SUBJECT_BYTES {
        subject.truncate(subject.floor_char_boundary(MAX_SUBJECT_BYTES));
        subject.push('…');
    }
    subject
}
