//! One alert, and how it reads.

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::view::{JobView, Status, format_time};

/// An error may quote a whole message.
const MAX_TEXT_BYTES: usize = 2000;
const NOT_IN_A_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b':');

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AlertKind {
    Failed,
    Recovered,
    Stalled,
    DeadLetters,
    FailedRequests,
    Faulted,
}

/// Something that an operator should hear of. It has no secrets.
#[derive(Clone)]
pub struct Alert {
    pub(crate) kind: AlertKind,
    /// The id of the job or the instance.
    pub(crate) subject: String,
    /// The name of its flow or workflow.
    pub(crate) name: String,
    /// Alerts with the same group are gathered.
    pub(crate) group: String,
    pub(crate) text: String,
    /// How many failures, messages or instances it stands for.
    pub(crate) count: u64,
    pub(crate) job: Option<JobFacts>,
    pub(crate) server: String,
    pub(crate) id: u128,
    pub(crate) time: Timestamp,
}

#[derive(Clone)]
pub(crate) struct JobFacts {
    pub status: Status,
    restarts: u64,
    cause: Option<String>,
}

impl Alert {
    pub(crate) fn of_job(kind: AlertKind, view: &JobView, group: &str, text: String) -> Self {
        let job = JobFacts { status: view.status, restarts: view.restarts, cause: view.cause.clone() };
        Self {
            kind,
            group: group.into(),
            job: Some(job),
            ..Self::of_instance(view.id.clone(), view.name.clone(), text)
        }
    }

    pub(crate) fn of_instance(id: String, workflow: String, mut text: String) -> Self {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        Self {
            kind: AlertKind::Faulted,
            subject: id,
            group: workflow.clone(),
            name: workflow,
            text,
            count: 1,
            job: None,
            server: String::new(),
            id: fastrand::u128(..),
            time: Timestamp::now(),
        }
    }

    /// One line that says what has happened.
    pub fn title(&self) -> String {
        let Self { subject, name, count, .. } = self;
        let will_restart = self.job.as_ref().is_some_and(|job| job.status == Status::Restarting);
        let times = if *count == 1 { String::new() } else { format!(" {count} times") };
        let plural = if *count == 1 { "" } else { "s" };
        match self.kind {
            AlertKind::Failed if will_restart => {
                format!("The job {subject} has failed{times}, and will restart")
            }
            AlertKind::Failed => format!("The job {subject} has failed{times}"),
            AlertKind::Recovered => format!("The job {subject} has recovered"),
            AlertKind::Stalled => format!("The job {subject} has stalled"),
            AlertKind::DeadLetters => format!("The job {subject} has {count} new dead letter{plural}"),
            AlertKind::FailedRequests => format!("The job {subject} has failed {count} request{plural}"),
            AlertKind::Faulted if *count == 1 => format!("The instance {subject} of {name} has faulted"),
            AlertKind::Faulted => {
                format!("{count} instances of {name} have faulted, most recently {subject}")
            }
        }
    }

    /// All that is known, in lines for people.
    pub fn description(&self) -> String {
        let cause = self.job.as_ref().and_then(|job| job.cause.as_ref());
        let cause = cause.map(|cause| format!("Cause: {cause}\n")).unwrap_or_default();
        format!(
            "{}.\n\nDetail: {}\n{cause}Server: {}\nTime: {:.0}\n",
            self.title(),
            self.text,
            self.server,
            self.time
        )
    }

    /// As a CloudEvent in the structured mode. Its id is the same in every attempt.
    pub fn to_cloud_event(&self) -> String {
        let kind = match self.kind {
            AlertKind::Failed => "flyball.job.failed",
            AlertKind::Recovered => "flyball.job.recovered",
            AlertKind::Stalled => "flyball.job.stalled",
            AlertKind::DeadLetters => "flyball.job.dead_letters",
            AlertKind::FailedRequests => "flyball.job.failed_requests",
            AlertKind::Faulted => "flyball.instance.faulted",
        };
        let mut data = json!({"title": self.title(), "detail": self.text, "name": self.name, "count": self.count, "server": self.server});
        if let Some(JobFacts { status, restarts, cause }) = &self.job {
            data["status"] = status.name().into();
            data["restarts"] = (*restarts).into();
            data["cause"] = cause.clone().into();
        }
        let event = json!({
            "specversion": "1.0",
            "id": format!("{:032x}", self.id),
            "source": format!("/flyball/{}", utf8_percent_encode(&self.server, NOT_IN_A_SEGMENT)),
            "type": kind,
            "subject": self.subject,
            "time": format_time(self.time),
            "datacontenttype": "application/json",
            "data": data,
        });
        event.to_string()
    }
}
