//! The HTTP status of each error.

use axum::http::StatusCode;
use flyball_component::web::Refusal;
use flyball_workflow_host::InstanceError;

use crate::jobs::JobsError;

pub(crate) type ApiResult<T> = Result<T, Refusal>;

impl From<JobsError> for Refusal {
    fn from(error: JobsError) -> Self {
        let status = match error {
            JobsError::Instance(error) => return instance_refusal(error),
            JobsError::Forwarded(refusal) => return refusal,
            JobsError::Invalid(_) => StatusCode::BAD_REQUEST,
            JobsError::NotFound(_) => StatusCode::NOT_FOUND,
            JobsError::ReadOnly
            | JobsError::AlreadyEnded { .. }
            | JobsError::InstanceDiffers { .. }
            | JobsError::NoDeadLetterFile(_)
            | JobsError::UnreadableDeadLetters(_)
            | JobsError::FailedOnTrial(_)
            | JobsError::HasBufferedMessages(_)
            | JobsError::NotEnded(_)
            | JobsError::IsInstance(_)
            | JobsError::Elsewhere { .. }
            | JobsError::CannotClaim(_) => StatusCode::CONFLICT,
            JobsError::TooManyJobs => StatusCode::TOO_MANY_REQUESTS,
            JobsError::Stopping
            | JobsError::ServerDown { .. }
            | JobsError::NoAnswer(_)
            | JobsError::Moving(_)
            | JobsError::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

pub(crate) fn instance_refusal(error: InstanceError) -> Refusal {
    let status = match error {
        InstanceError::Missing(_) => StatusCode::NOT_FOUND,
        InstanceError::Refused(_) => StatusCode::CONFLICT,
        InstanceError::Failed(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    Refusal::new(status, error)
}

pub(crate) fn bad_request(reason: impl ToString) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, reason)
}

pub(crate) fn unavailable(reason: impl ToString) -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason)
}
