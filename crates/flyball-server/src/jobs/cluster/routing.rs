//! Takes a request about a job to the server that is in charge of the job.
//!
//! That is the one with its first replica, or else the one that it was submitted to. A request that finds the job gone is
//! routed again.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use flyball_component::web::Refusal;
use flyball_json::Value;
use flyball_store::ServerRow;
use serde::{Deserialize, Serialize};

use super::following::PROMOTION_DELAY;
use crate::jobs::prepare::{JobRequest, choose_id};
use crate::jobs::stored::{parse_record, parse_request, request_json, to_json};
use crate::jobs::{Jobs, JobsError, Launcher};
use crate::submission::Submission;

/// Enough for a server to be found dead, and for a job to finish its messages.
const TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What can be asked about a job. Servers of other releases read its JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operation {
    /// With the job's request as it is stored.
    Submit(String),
    Restart,
    Cancel,
    Remove,
    /// Gives the id of the replay.
    Replay,
    /// Gives JSON.
    DeadLetters,
    /// Gives JSON.
    Changes,
}

impl Operation {
    fn only_reads(&self) -> bool {
        matches!(self, Self::DeadLetters | Self::Changes)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Done(String),
    Refused(u16, String),
    NotHere,
}

enum Route {
    Here,
    To(ServerRow),
    /// Its server is down.
    Down(i64, Option<ServerRow>),
    /// No server has its first replica now.
    Unheld,
}

impl Jobs {
    /// Starts a job, in place of any with its id, and gives that id. If it is refused, the old one goes on.
    pub(crate) fn submit(&self, submission: Submission) -> Result<String, JobsError> {
        let id = choose_id(&submission)?;
        self.submit_request(&id, &JobRequest { submission, ..JobRequest::default() })?;
        Ok(id)
    }

    pub(in crate::jobs) fn submit_request(&self, id: &str, request: &JobRequest) -> Result<(), JobsError> {
        // Each server may have a plain job with the same id, as when they all read one queue.
        let is_unique = request.applied.is_some() || self.has_replicas(self.launcher()?, id, request)?;
        self.route_and_perform(id, &Operation::Submit(request_json(request)), is_unique).map(drop)
    }

    /// Has the server that is in charge of the job `id` do `operation`.
    pub(crate) fn perform(&self, id: &str, operation: &Operation) -> Result<String, JobsError> {
        self.route_and_perform(id, operation, true)
    }

    /// With `is_unique`, the id also stands for a plain job on another server.
    fn route_and_perform(
        &self,
        id: &str,
        operation: &Operation,
        is_unique: bool,
    ) -> Result<String, JobsError> {
        let Some(launcher) = self.in_cluster() else { return self.perform_here(id, operation) };
        let deadline = Instant::now() + TIMEOUT;
        let promotion_time = Instant::now() + PROMOTION_DELAY;
        while Instant::now() < deadline {
            let result = match self.route(launcher, id, is_unique)? {
                Route::Here => self.perform_here(id, operation),
                Route::To(server) => forward(launcher, &server, id, operation, deadline),
                Route::Down(seat, server) => self.take_over(launcher, seat, server, id, operation),
                Route::Unheld if operation.only_reads() && self.find(id).is_ok() => {
                    self.perform_here(id, operation)
                }
                Route::Unheld => {
                    if !operation.only_reads() && Instant::now() > promotion_time {
                        let _id_lock = launcher.id_locks.lock(id);
                        self.take_replica(id, 1)?;
                    }
                    Err(JobsError::Moving(id.into()))
                }
            };
            match result {
                Err(JobsError::Moving(_)) => std::thread::sleep(POLL_INTERVAL),
                result => return result,
            }
        }
        Err(JobsError::NoAnswer(id.into()))
    }

    fn route(&self, launcher: &Launcher, id: &str, is_unique: bool) -> Result<Route, JobsError> {
        let own = self.find(id).ok().filter(|job| job.is_in_charge());
        if own.as_ref().is_some_and(|job| job.replica.is_some()) {
            return Ok(Route::Here);
        }
        let (servers, rows) = launcher.servers.jobs(Some(id))?;
        let mut others = servers.into_iter().filter(|server| server.process != launcher.servers.process);
        if let Some(first) = rows.iter().find(|row| row.seat == -1) {
            let holder = others.find(|server| server.is_alive && server.process == first.holder);
            return Ok(holder.map_or(Route::Unheld, Route::To));
        }
        if own.is_some() {
            return Ok(Route::Here);
        }
        let mut candidates = Vec::new();
        for row in rows.iter().filter(|row| row.seat >= 0 && row.seat != launcher.servers.seat) {
            let view = parse_record(&row.summary)?.view;
            if is_unique || view.applied {
                candidates.push((view.status.is_active(), row.seat));
            }
        }
        let Some((_, seat)) = candidates.into_iter().max() else { return Ok(Route::Here) };
        Ok(match others.find(|server| server.seat == seat) {
            Some(server) if server.is_alive => Route::To(server),
            server => Route::Down(seat, server),
        })
    }

    /// A job may need its server's files, so it leaves that only to be ended. The operation is then routed again.
    fn take_over(
        &self,
        launcher: &Launcher,
        seat: i64,
        server: Option<ServerRow>,
        id: &str,
        operation: &Operation,
    ) -> Result<String, JobsError> {
        if !matches!(operation, Operation::Cancel | Operation::Remove) {
            let server = server.map_or("a server".into(), |server| server.name);
            return Err(JobsError::ServerDown { id: id.into(), server });
        }
        let _id_lock = launcher.id_locks.lock(id);
        launcher.servers.take_over(seat, id)?;
        let (_, rows) = launcher.servers.jobs(Some(id))?;
        if let Some(row) = rows.iter().find(|row| row.seat == launcher.servers.seat) {
            let request = launcher.stored.request(id).ok();
            self.insert_stored(parse_record(&row.summary)?, request.as_ref(), None);
            // It may only be frozen or cut off.
            if let Some(server) = server {
                launcher.servers.send(server.process, to_json((id, Operation::Remove)))?;
            }
        }
        Err(JobsError::Moving(id.into()))
    }

    fn perform_here(&self, id: &str, operation: &Operation) -> Result<String, JobsError> {
        let nothing = |()| String::new();
        match operation {
            Operation::Submit(request) => self.replace(id, &parse_request(request)?).map(nothing),
            Operation::Restart => self.restart_here(id).map(nothing),
            Operation::Cancel => self.cancel_here(id).map(nothing),
            Operation::Remove => self.remove_here(id).map(nothing),
            Operation::Replay => self.replay_here(id),
            Operation::DeadLetters => {
                Ok(Value::Array(self.dead_letters(&*self.find(id)?)?.into_iter().collect()).to_string())
            }
            Operation::Changes => Ok(to_json(self.find(id)?.changes.after(0.0))),
        }
    }

    /// The answer to a request that another server has passed on.
    pub(super) fn answer(&self, request: &str) -> String {
        let answer = match serde_json::from_str::<(String, Operation)>(request) {
            Err(error) => Answer::Refused(
                501,
                format!("the job's server does not know this request; upgrade it: {error}"),
            ),
            Ok((id, _)) if self.find_in_charge(&id).is_err() => Answer::NotHere,
            Ok((id, operation)) => match self.perform_here(&id, &operation) {
                Ok(result) => Answer::Done(result),
                Err(JobsError::Moving(_) | JobsError::Stopping) => Answer::NotHere,
                Err(error) => {
                    let Refusal(status, detail) = error.into();
                    Answer::Refused(status.as_u16(), detail)
                }
            },
        };
        to_json(answer)
    }
}

fn forward(
    launcher: &Launcher,
    server: &ServerRow,
    id: &str,
    operation: &Operation,
    deadline: Instant,
) -> Result<String, JobsError> {
    let key = launcher.servers.send(server.process, to_json((id, operation)))?;
    let answer = loop {
        std::thread::sleep(POLL_INTERVAL);
        let (answer, is_alive) = launcher.servers.answer_to(key)?;
        if answer.is_some() || !is_alive || Instant::now() > deadline {
            break answer;
        }
    };
    launcher.servers.withdraw(key)?;
    match answer.and_then(|answer| serde_json::from_str(&answer).ok()) {
        Some(Answer::Done(result)) => Ok(result),
        Some(Answer::Refused(status, detail)) => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
            Err(JobsError::Forwarded(Refusal(status, detail)))
        }
        Some(Answer::NotHere) | None => Err(JobsError::Moving(id.into())),
    }
}
