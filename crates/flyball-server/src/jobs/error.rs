//! Why a request about jobs is not served.

use flyball_component::web::Refusal;
use flyball_flow::{ConfigErrors, ReplayError};
use flyball_workflow_host::InstanceError;

use crate::view::Status;

pub(super) const MAX_RUNNING_JOBS: usize = 10_000;
pub(super) const MAX_ID_BYTES: usize = 200;

#[derive(Debug, thiserror::Error)]
pub(crate) enum JobsError {
    #[error("there is no job `{0}`; `flyball jobs` shows them all")]
    NotFound(String),
    #[error(transparent)]
    Invalid(#[from] InvalidSubmission),
    #[error("this is the console of one run; `flyball serve` takes jobs")]
    ReadOnly,
    #[error("`{id}` has already {}", status.name())]
    AlreadyEnded { id: String, status: Status },
    #[error(
        "`{id}` is a {} instance of {workflow} with another {part}, and an instance keeps the {part} that it has started with; \
         submit this under another id",
        status.name()
    )]
    InstanceDiffers { id: String, workflow: String, status: flyball_store::Status, part: &'static str },
    #[error("`{0}` has no `dead_letter` file")]
    NoDeadLetterFile(String),
    #[error(transparent)]
    UnreadableDeadLetters(ReplayError),
    /// Another run has the job's state, or its checkpoint does not fit.
    #[error(transparent)]
    CannotClaim(flyball_store::Error),
    #[error(transparent)]
    Instance(#[from] InstanceError),
    #[error("{0}; the job goes on as it was")]
    FailedOnTrial(String),
    #[error(
        "it is not removed, since {0} messages wait in its buffers; let them go on, or cancel it first to leave them there"
    )]
    HasBufferedMessages(usize),
    #[error("`{0}` has not ended; cancel it first")]
    NotEnded(String),
    #[error("`{0}` is an instance of a workflow; `flyball instances resume` lets a faulted one go on")]
    IsInstance(String),
    #[error(
        "`{id}` is on {server}, which is down; start that again, or cancel the job to free it from its server"
    )]
    ServerDown { id: String, server: String },
    #[error("`{id}` runs on {server}; ask that server for this")]
    Elsewhere { id: String, server: String },
    #[error(
        "no server has answered for `{0}` in time, but one may yet do it; look at the job, and try again"
    )]
    NoAnswer(String),
    /// This server no longer has the job, or may not have it.
    #[error("`{0}` is moving to another server; try again")]
    Moving(String),
    /// What another server has said.
    #[error("{}", .0.1)]
    Forwarded(Refusal),
    #[error("{MAX_RUNNING_JOBS} jobs are running; cancel some")]
    TooManyJobs,
    #[error("the server is stopping")]
    Stopping,
    #[error(transparent)]
    Store(#[from] flyball_store::Error),
}

/// What is wrong with a submission, in the words of `flyball run`.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidSubmission {
    #[error("a job's id is a name of up to {MAX_ID_BYTES} bytes, without `/` or control characters")]
    Id,
    #[error("`threads` {0}")]
    Threads(String),
    #[error("{0}")]
    File(ConfigErrors),
    #[error("--set is for flows; a workflow takes `--input`")]
    ParamsForWorkflow,
    #[error("--input is for workflows; a flow names its files itself, and takes `--set`")]
    InputForFlow,
    #[error("{0}")]
    Folder(String),
    #[error("the input: {0}")]
    Input(String),
    #[error(transparent)]
    DeadLetters(#[from] ReplayError),
    #[error("the job `{job}` declares the pool `{pool}` differently; make them the same, or rename one")]
    PoolConflict { job: String, pool: String },
}

impl From<ConfigErrors> for InvalidSubmission {
    fn from(errors: ConfigErrors) -> Self {
        Self::File(errors)
    }
}
