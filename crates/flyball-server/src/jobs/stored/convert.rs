//! Converts between the stored types and the working ones, field by field. A change to either then fails to compile
//! here, and cannot alter the format unnoticed.

use std::time::Duration;

use flyball_engine::{Model, Preference};
use flyball_flow::{GraphView, Restart};

use super::v1;
use crate::jobs::failures::Failures;
use crate::jobs::job::JobRecord;
use crate::jobs::prepare::{JobRequest, Replay};
use crate::submission::Submission;
use crate::view::{JobView, Kind, Status, StepView, ThreadingView};

fn convert_all<T: Into<U>, U>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(Into::into).collect()
}

impl From<&JobRecord> for v1::Summary {
    fn from(record: &JobRecord) -> Self {
        Self {
            job: record.view.clone().into(),
            graph: convert_all(record.graph.clone()),
            is_anonymous: record.is_anonymous,
            environment_reads: record.environment_reads.clone(),
            restart: (record.restart.attempts > 0).then(|| record.restart.into()),
            failures: record.failures.is_failing().then(|| v1::Failures {
                in_a_row: record.failures.in_a_row,
                message: record.failures.message.clone(),
            }),
            replicas: record.replicas,
        }
    }
}

impl From<v1::Summary> for JobRecord {
    fn from(summary: v1::Summary) -> Self {
        Self {
            view: summary.job.into(),
            graph: convert_all(summary.graph),
            is_anonymous: summary.is_anonymous,
            environment_reads: summary.environment_reads,
            restart: summary.restart.map_or(Restart::NEVER, Into::into),
            failures: summary
                .failures
                .map(|stored| Failures::restored(stored.in_a_row, stored.message))
                .unwrap_or_default(),
            replicas: summary.replicas,
        }
    }
}

impl From<Restart> for v1::Restart {
    fn from(restart: Restart) -> Self {
        Self {
            attempts: restart.attempts,
            delay_micros: restart.delay.as_micros() as u64,
            max_delay_micros: restart.max_delay.as_micros() as u64,
        }
    }
}

impl From<v1::Restart> for Restart {
    fn from(restart: v1::Restart) -> Self {
        Self {
            attempts: restart.attempts,
            delay: Duration::from_micros(restart.delay_micros),
            max_delay: Duration::from_micros(restart.max_delay_micros),
        }
    }
}

impl From<&JobRequest> for v1::Request {
    fn from(request: &JobRequest) -> Self {
        let replays =
            request.replay.as_ref().map(|replay| (replay.job.clone(), replay.dead_letter_file.clone()));
        Self { submission: request.submission.clone().into(), replays, applied: request.applied.clone() }
    }
}

impl From<v1::Request> for JobRequest {
    fn from(request: v1::Request) -> Self {
        let replay = request.replays.map(|(job, dead_letter_file)| Replay { job, dead_letter_file });
        Self { submission: request.submission.into(), replay, applied: request.applied }
    }
}

impl From<JobView> for v1::Job {
    fn from(job: JobView) -> Self {
        Self {
            id: job.id,
            name: job.name,
            kind: job.kind.into(),
            status: job.status.into(),
            threading: job.threading.into(),
            reason: job.reason,
            submitted: job.submitted,
            ended: job.ended,
            error: job.error,
            restarts: job.restarts,
            last_error: job.last_error,
            next_restart: job.next_restart,
            cause: job.cause,
            applied: job.applied,
            dead_letter: job.dead_letter,
            dead_letters: job.dead_letters,
            bottleneck: job.bottleneck,
            advice: job.advice,
            steps: convert_all(job.steps),
        }
    }
}

impl From<v1::Job> for JobView {
    fn from(job: v1::Job) -> Self {
        Self {
            id: job.id,
            name: job.name,
            kind: job.kind.into(),
            status: job.status.into(),
            threading: job.threading.into(),
            reason: job.reason,
            submitted: job.submitted,
            ended: job.ended,
            error: job.error,
            restarts: job.restarts,
            last_error: job.last_error,
            next_restart: job.next_restart,
            cause: job.cause,
            applied: job.applied,
            stalled: None,
            server: None,
            replicas: Vec::new(),
            outer_steps: Vec::new(),
            dead_letter: job.dead_letter,
            dead_letters: job.dead_letters,
            bottleneck: job.bottleneck,
            advice: job.advice,
            steps: convert_all(job.steps),
        }
    }
}

impl From<Kind> for v1::Kind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Flow => Self::Flow,
            Kind::Replay => Self::Replay,
            Kind::Workflow => Self::Workflow,
            Kind::Schedule => Self::Schedule,
        }
    }
}

impl From<v1::Kind> for Kind {
    fn from(kind: v1::Kind) -> Self {
        match kind {
            v1::Kind::Flow => Self::Flow,
            v1::Kind::Replay => Self::Replay,
            v1::Kind::Workflow => Self::Workflow,
            v1::Kind::Schedule => Self::Schedule,
        }
    }
}

impl From<Status> for v1::Status {
    fn from(status: Status) -> Self {
        match status {
            Status::Running => Self::Running,
            Status::Restarting => Self::Restarting,
            Status::Finished => Self::Finished,
            Status::Failed => Self::Failed,
            Status::Cancelled => Self::Cancelled,
        }
    }
}

impl From<v1::Status> for Status {
    fn from(status: v1::Status) -> Self {
        match status {
            v1::Status::Running => Self::Running,
            v1::Status::Restarting => Self::Restarting,
            v1::Status::Finished => Self::Finished,
            v1::Status::Failed => Self::Failed,
            v1::Status::Cancelled => Self::Cancelled,
        }
    }
}

impl From<ThreadingView> for v1::Threading {
    fn from(threading: ThreadingView) -> Self {
        Self {
            model: threading.model,
            chosen: threading.chosen,
            threads: threading.threads,
            elastic: threading.elastic,
            source: threading.source,
        }
    }
}

impl From<v1::Threading> for ThreadingView {
    fn from(threading: v1::Threading) -> Self {
        Self {
            model: threading.model,
            chosen: threading.chosen,
            threads: threading.threads,
            elastic: threading.elastic,
            source: threading.source,
        }
    }
}

impl From<StepView> for v1::Step {
    fn from(step: StepView) -> Self {
        Self {
            name: step.name,
            received: step.received,
            sent: step.sent,
            failed: step.failed,
            peak_concurrency: step.peak_concurrency,
            level: step.level,
            running: step.running,
            queued: step.queued,
            rate: step.rate,
            busy_seconds: step.busy_seconds,
        }
    }
}

impl From<v1::Step> for StepView {
    fn from(step: v1::Step) -> Self {
        Self {
            name: step.name,
            received: step.received,
            sent: step.sent,
            failed: step.failed,
            peak_concurrency: step.peak_concurrency,
            level: step.level,
            running: step.running,
            queued: step.queued,
            rate: step.rate,
            busy_seconds: step.busy_seconds,
        }
    }
}

impl From<GraphView> for v1::GraphNode {
    fn from(node: GraphView) -> Self {
        Self { name: node.name, verb: node.verb, inputs: node.inputs, inner: convert_all(node.inner) }
    }
}

impl From<v1::GraphNode> for GraphView {
    fn from(node: v1::GraphNode) -> Self {
        Self {
            name: node.name,
            verb: node.verb,
            inputs: node.inputs,
            inner: convert_all(node.inner),
            ..Self::default()
        }
    }
}

impl From<Submission> for v1::Submission {
    fn from(submission: Submission) -> Self {
        Self {
            file: submission.file,
            files: submission.files,
            id: submission.id,
            params: submission.params,
            input: submission.input,
            threading: submission.threading.into(),
        }
    }
}

impl From<v1::Submission> for Submission {
    fn from(submission: v1::Submission) -> Self {
        Self {
            file: submission.file,
            files: submission.files,
            id: submission.id,
            params: submission.params,
            input: submission.input,
            threading: submission.threading.into(),
        }
    }
}

impl From<Preference> for v1::Preference {
    fn from(preference: Preference) -> Self {
        Self {
            model: preference.model.map(Into::into),
            threads: preference.threads,
            elastic: preference.elastic,
        }
    }
}

impl From<v1::Preference> for Preference {
    fn from(preference: v1::Preference) -> Self {
        Self {
            model: preference.model.map(Into::into),
            threads: preference.threads,
            elastic: preference.elastic,
        }
    }
}

impl From<Model> for v1::Model {
    fn from(model: Model) -> Self {
        match model {
            Model::Manual => Self::Manual,
            Model::Dedicated => Self::Dedicated,
            Model::Dynamic => Self::Dynamic,
            Model::Automatic => Self::Automatic,
        }
    }
}

impl From<v1::Model> for Model {
    fn from(model: v1::Model) -> Self {
        match model {
            v1::Model::Manual => Self::Manual,
            v1::Model::Dedicated => Self::Dedicated,
            v1::Model::Dynamic => Self::Dynamic,
            v1::Model::Automatic => Self::Automatic,
        }
    }
}
