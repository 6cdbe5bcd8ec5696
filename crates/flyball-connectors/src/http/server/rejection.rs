//! The answer to a request whose message has failed, where no `error` port or dead letter file takes that.
//!
//! Only a sender's own mistake is explained to them. Other errors may tell of the systems behind the flow.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use flyball_component::web::Refusal;
use flyball_component::{BuildContext, FlowInfo, Logger, Secrets};
use flyball_engine::{MessageError, Retryability, Sender};

use super::pending::PendingRequests;

pub(super) struct Rejections {
    flow: Arc<FlowInfo>,
    secrets: Secrets,
    log: Logger,
    requests: Arc<PendingRequests>,
}

struct RequestSender {
    rejections: Arc<Rejections>,
    number: u64,
    is_rejected: AtomicBool,
}

impl Rejections {
    /// None outside a server, where such a failure ends the run.
    pub fn of(context: &BuildContext<'_>) -> Option<Arc<Self>> {
        let flow = context.flow;
        let secrets = flow.secrets.with_params(&context.compiler.params().0);
        let requests = PendingRequests::of(flow);
        let rejections = || Arc::new(Self { flow: flow.info.clone(), secrets, log: context.log(), requests });
        flow.services.is_server.then(rejections)
    }

    /// That of the pending request with this number.
    pub fn sender_of(self: &Arc<Self>, number: u64) -> Arc<dyn Sender> {
        Arc::new(RequestSender { rejections: self.clone(), number, is_rejected: AtomicBool::new(false) })
    }

    /// Logs the failure of the message `id`, and gives what its sender is told.
    fn refusal(&self, id: &str, step: &str, error: &MessageError) -> Refusal {
        let detail = self.secrets.hide(&format!("{error} (in step `{step}`)"));
        self.log.warn(format_args!("message {id}: {detail}"));
        if let Some(status) = status_of_bad_request(error) {
            return Refusal::new(status, detail);
        }
        self.flow.add_failed_request(detail);
        let status = match error.retryability() {
            Retryability::Permanent => StatusCode::INTERNAL_SERVER_ERROR,
            Retryability::Transient | Retryability::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
        };
        let kind = error.kind();
        Refusal::new(
            status,
            format_args!(
                "the step `{step}` has failed with an error of type `{kind}`; the server's log has it under message {id}"
            ),
        )
    }
}

impl Sender for RequestSender {
    /// The sender of a request that has had a `reply` cannot be told, so that failure is the job's.
    fn reject(&self, step: &str, error: &MessageError) -> bool {
        // Several of its parts or branches may fail.
        if self.is_rejected.swap(true, Relaxed) {
            return true;
        }
        let requests = &self.rejections.requests;
        let Some(client) = requests.take(self.number) else { return false };
        let refusal = self.rejections.refusal(&requests.message_id(self.number), step, error);
        // The client may have gone.
        let _ = client.send(refusal.into_response());
        true
    }
}

fn status_of_bad_request(error: &MessageError) -> Option<StatusCode> {
    match (error.kind(), error.status()) {
        ("decode" | "expression" | "validation" | "file", 400) | ("limit", 413) | ("encode" | "sql", 422) => {
            StatusCode::from_u16(error.status()).ok()
        }
        _ => None,
    }
}
