//! The stubs of a case, which answer in place of services, programs and other workflows.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use flyball_component::clock::Clock;
use flyball_flow::testing::{Effect, Script, StubError, Trial, result_for};
use flyball_json::{Object, Value};
use flyball_workflow::{Action, Call, Problem, Program, ProgramOutput};
use flyball_yaml::{ConfigError, Node, Scalar, suggest};
use serde::Deserialize;

/// Those of the specification, which can be given by their last word.
const STANDARD_TYPES: [&str; 8] = [
    "authentication",
    "authorization",
    "communication",
    "configuration",
    "expression",
    "runtime",
    "timeout",
    "validation",
];

pub struct Stubs {
    scripts: HashMap<String, Script<Error>>,
    /// The names of those that have been asked, in order.
    asked: RefCell<Vec<Value>>,
}

/// What a task awaits an answer to.
pub struct Request<'a> {
    /// The tasks whose stub would answer, best first, each with its input.
    pub callers: Vec<(&'a str, Value)>,
    /// The same for no other request of the run, but for its repeat after a crash.
    pub key: String,
    /// None if the task runs a workflow.
    pub call: Option<Call>,
}

pub struct Answer {
    pub after: Duration,
    pub result: Result<Value, Problem>,
}

#[derive(Deserialize)]
struct Error {
    status: Option<u16>,
    #[serde(rename = "type")]
    kind: Option<String>,
    title: Option<String>,
    detail: Option<String>,
}

/// The whole form of an error's type.
pub fn full_type(kind: &str) -> Value {
    let standard = STANDARD_TYPES.contains(&kind).then(|| Problem::new(kind, 500, "").to_value());
    standard.and_then(|problem| problem.field("type").cloned()).unwrap_or_else(|| kind.into())
}

impl Stubs {
    pub fn read(stubs: &[(Scalar, Node)], clock: &Clock) -> Result<Self, ConfigError> {
        let scripts = stubs.iter().map(|(name, node)| Ok((name.text().into(), Script::read(node, clock)?)));
        Ok(Self { scripts: scripts.collect::<Result<_, ConfigError>>()?, asked: RefCell::default() })
    }

    pub fn take_asked(&self) -> Vec<Value> {
        self.asked.take()
    }

    /// None if the request has no stub. The error says that its stub is at fault, which no `catch` must hide.
    pub fn answer(&self, request: &Request<'_>, trial: &Trial) -> Result<Option<Answer>, String> {
        let mut stubbed =
            request.callers.iter().filter_map(|(name, input)| Some((*name, input, self.scripts.get(*name)?)));
        let Some((name, input, script)) = stubbed.next() else { return Ok(None) };
        self.asked.borrow_mut().push(name.into());
        let call = request.call.as_ref();
        let subject = call.map_or_else(|| "its workflow".into(), |call| format!("the call id {}", call.id));
        let effect = Effect { maker: name.into(), key: request.key.clone(), subject };
        let (after, outcome) = script.answer(trial, &effect);
        if call.is_some() {
            trial.make(&effect);
        }
        let result = match outcome {
            Ok(result) => Ok(result_for(result, input.clone(), call.map(meta).unwrap_or_default())
                .map_err(|error| format!("the stub of `{name}` has failed: {error}"))?),
            Err(error) => error.result(call.map(|call| &call.action)),
        };
        Ok(Some(Answer { after, result }))
    }
}

/// The `$meta` of a stub: the call's id, and what it would send.
fn meta(call: &Call) -> Object {
    let request = match &call.action {
        Action::Http { method, url, headers, query, body, .. } => Object::from_iter([
            ("method", Value::from(method.as_str())),
            ("url", url.as_str().into()),
            ("headers", headers.clone().into()),
            ("query", query.clone().into()),
            ("body", body.clone().unwrap_or_default()),
        ]),
        Action::OpenApi { operation, parameters, .. } => Object::from_iter([
            ("operation", Value::from(operation.as_str())),
            ("parameters", parameters.clone().into()),
        ]),
        Action::Program(Program { words, stdin, environment, .. }) => Object::from_iter([
            ("command", Value::Array(words.iter().map(|word| word.as_str().into()).collect())),
            ("stdin", stdin.clone().unwrap_or_default()),
            ("environment", environment.clone().into()),
        ]),
    };
    Object::from_iter([("id", Value::from(call.id.as_str())), ("request", request.into())])
}

impl StubError for Error {
    fn check(&self) -> Result<(), String> {
        match self.kind.as_deref() {
            Some("") => Err(format!("the `type` is empty; {}", suggest("", STANDARD_TYPES))),
            _ => Ok(()),
        }
    }
}

impl Error {
    /// What the task would get from the real `action`.
    fn result(&self, action: Option<&Action>) -> Result<Value, Problem> {
        // The types that the stubs of flows have mean the same here.
        let kind = self.kind.as_deref().map(|kind| match kind {
            "http" | "connection" | "decode" => "communication",
            "command" => "runtime",
            other => other,
        });
        let mut status = self.status.unwrap_or(if kind == Some("timeout") { 408 } else { 500 });
        let detail = self.detail.clone().unwrap_or_else(|| format!("the stub has answered {status}"));
        if let Some(Action::Program(program)) = action
            && let Ok(code) = u8::try_from(status)
        {
            let code = Value::from(i64::from(code));
            match program.output {
                ProgramOutput::Code => return Ok(code),
                ProgramOutput::All => {
                    let stderr = self.detail.as_deref().unwrap_or_default().into();
                    return Ok(Object::from_iter([
                        ("code", code),
                        ("stdout", "".into()),
                        ("stderr", stderr),
                    ])
                    .into());
                }
                _ => status = 500,
            }
        }
        let is_request = matches!(action, Some(Action::Http { .. } | Action::OpenApi { .. }));
        let kind = kind.unwrap_or(if is_request { "communication" } else { "runtime" });
        let standard = STANDARD_TYPES.contains(&kind).then(|| Problem::new(kind, status, &detail).to_value());
        let title = self.title.as_deref().map(Value::from).or_else(|| standard?.field("title").cloned());
        let fields = [
            ("type", Some(full_type(kind))),
            ("status", Some(i64::from(status).into())),
            ("title", title),
            ("detail", Some(detail.into())),
        ];
        let fields = Object::from_iter(fields.into_iter().filter_map(|(key, value)| Some((key, value?))));
        Err(Problem::from_value(&fields.into()))
    }
}
