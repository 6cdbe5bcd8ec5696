//! A step that answers as a case says.

use std::sync::Arc;

use flyball_component::meta::message_id;
use flyball_component::retry::retryability_of_status;
use flyball_component::stateful::canonical_key;
use flyball_component::{Destination, Role, Verb};
use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, Retryability, WaitKind,
};
use flyball_yaml::suggest;
use serde::Deserialize;

use super::script::{Script, StubError};
use crate::trial::{Effect, Trial};

/// How much of a message a report shows.
const MAX_SHOWN_CHARS: usize = 200;

/// Those that a real step can fail with.
const ERROR_TYPES: [&str; 8] =
    ["http", "connection", "timeout", "command", "sql", "decode", "expression", "rejected"];

pub(super) struct Stub {
    pub script: Option<Arc<Script<Error>>>,
    pub into: Option<String>,
    pub wait: WaitKind,
    pub verb: Verb,
    pub step: String,
    pub trial: Arc<Trial>,
}

#[derive(Deserialize)]
pub(super) struct Error {
    status: u16,
    #[serde(rename = "type")]
    kind: Option<String>,
    detail: Option<String>,
}

impl StubError for Error {
    fn check(&self) -> Result<(), String> {
        match self.kind.as_deref().filter(|kind| !ERROR_TYPES.contains(kind)) {
            Some(kind) => Err(format!("no error has the type `{kind}`; {}", suggest(kind, ERROR_TYPES))),
            None => Ok(()),
        }
    }
}

impl Error {
    /// It may pass if the real one of a step with this `verb` may.
    fn failure(&self, verb: &Verb) -> MessageError {
        let usual = (verb.error_type)(self.status);
        let kind = ERROR_TYPES.into_iter().find(|&kind| self.kind.as_deref() == Some(kind)).unwrap_or(usual);
        let retryability = match (kind, self.status) {
            ("http", status) => retryability_of_status(status),
            ("timeout" | "rejected", _) => Retryability::Overloaded,
            ("command", 126 | 127) | ("connection", 502) => Retryability::Permanent,
            ("command" | "connection", _) | ("sql", 409 | 423) => Retryability::Transient,
            _ => Retryability::Permanent,
        };
        let detail = self.detail.clone().unwrap_or(format!("the stub has answered {}", self.status));
        MessageError::new(kind, self.status, detail).with_retryability(retryability, None)
    }
}

/// What `step` does to the outside world with `message`.
pub(super) fn effect_of(step: &str, message: &Message, origin: &dyn Origin) -> Effect {
    let text = canonical_key(message.value());
    let subject = match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.clone(),
    };
    Effect { maker: step.into(), key: format!("{} {text}", message_id(message, origin)), subject }
}

impl AsyncOperator for Stub {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let is_sink = self.verb.role == Role::Sink;
        let effect = effect_of(&self.step, message, &**origin);
        if is_sink && self.script.is_none() {
            self.trial.make(&effect);
            return Ok(Box::pin(std::future::ready(Ok(vec![message.value().clone()]))));
        }
        let missing = || {
            MessageError::new(
                "stub",
                501,
                format_args!("a test makes no calls; add `{}` to the case's `stubs`", self.step),
            )
        };
        let script = self.script.as_deref().ok_or_else(missing)?;
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let (after, outcome) = script.answer(&self.trial, &effect);
        self.trial.make(&effect);
        // The answer comes too late for the crash, so nothing must save it.
        if self.trial.is_down() {
            return Ok(Box::pin(std::future::pending()));
        }
        let result = match outcome {
            Ok(_) if is_sink => Ok(message.value().clone()),
            Ok(result) => result.value(message, &**origin),
            Err(error) => Err(error.failure(&self.verb)),
        };
        let sleep = call_context.sleep(after);
        Ok(Box::pin(async move {
            sleep.await;
            Ok(destination.fill(result?))
        }))
    }

    fn wait(&self) -> WaitKind {
        self.wait
    }
}
