//! A step that answers as a case says.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use flyball_component::clock::Clock;
use flyball_component::retry::retryability_of_status;
use flyball_component::settings::{self, Compiler, Tree};
use flyball_component::{Destination, Role, Verb};
use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, Retryability, WaitKind,
};
use flyball_yaml::{ConfigError, Node, Verbatim, suggest};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// Those that a real step can fail with.
const ERROR_TYPES: [&str; 8] =
    ["http", "connection", "timeout", "command", "sql", "decode", "expression", "rejected"];

/// The answers to a step's attempts, in order. The last one repeats.
pub(super) struct Script {
    answers: Vec<(Duration, Result<Tree, Error>)>,
    attempts: AtomicUsize,
}

pub(super) struct Stub {
    pub script: Option<Arc<Script>>,
    pub into: Option<String>,
    pub wait: WaitKind,
    pub verb: Verb,
    pub step: String,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(rename = "result")]
    _result: Option<IgnoredAny>,
    error: Option<Error>,
    after: Option<settings::Duration>,
}

#[derive(Deserialize)]
struct Error {
    status: u16,
    #[serde(rename = "type")]
    kind: Option<String>,
    detail: Option<String>,
}

impl Script {
    pub fn read(node: &Node, clock: &Clock) -> Result<Self, ConfigError> {
        let compiler = Compiler::outside_flows().with_clock(clock.clone());
        let answer = |node: &Node| {
            let Answer { error, after, .. } = node.read("a stub", &Verbatim)?;
            let outcome = match (node.get("result"), error) {
                (Some(result), None) => Ok(compiler.tree(result)?),
                (None, Some(error)) => Err(error.checked().map_err(|reason| node.error(reason))?),
                _ => return Err(node.error("a stub has either `result` or `error`")),
            };
            Ok((after.map(|after| after.0).unwrap_or_default(), outcome))
        };
        let answers = node.items().filter(|items| !items.is_empty()).unwrap_or(std::slice::from_ref(node));
        Ok(Self { answers: answers.iter().map(answer).collect::<Result<_, _>>()?, attempts: 0.into() })
    }
}

impl Error {
    fn checked(self) -> Result<Self, String> {
        match self.kind.as_deref().filter(|kind| !ERROR_TYPES.contains(kind)) {
            Some(kind) => Err(format!("no error has the type `{kind}`; {}", suggest(kind, ERROR_TYPES))),
            None => Ok(self),
        }
    }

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

impl AsyncOperator for Stub {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let is_sink = self.verb.role == Role::Sink;
        if is_sink && self.script.is_none() {
            return Ok(Box::pin(std::future::ready(Ok(vec![message.value().clone()]))));
        }
        let missing = || {
            MessageError::new(
                "stub",
                501,
                format_args!("a test makes no calls; add `{}` to the case's `stubs`", self.step),
            )
        };
        let Script { answers, attempts } = self.script.as_deref().ok_or_else(missing)?;
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let (after, outcome) = &answers[attempts.fetch_add(1, Relaxed).min(answers.len() - 1)];
        let result = match outcome {
            Ok(_) if is_sink => Ok(message.value().clone()),
            Ok(result) => result.value(message, &**origin),
            Err(error) => Err(error.failure(&self.verb)),
        };
        let sleep = call_context.sleep(*after);
        Ok(Box::pin(async move {
            sleep.await;
            Ok(destination.fill(result?))
        }))
    }

    fn wait(&self) -> WaitKind {
        self.wait
    }
}
