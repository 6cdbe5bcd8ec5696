//! The answers of one stub.

use std::time::Duration;

use flyball_component::clock::Clock;
use flyball_component::settings::{self, Compiler, Tree};
use flyball_engine::{Message, MessageError};
use flyball_json::{Object, Value};
use flyball_yaml::{ConfigError, Node, Verbatim};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::source::MockOrigin;
use crate::trial::{Effect, Trial};

/// The answers to the attempts of a step or a task, in order. The last one repeats.
pub struct Script<E> {
    answers: Vec<(Duration, Result<Tree, E>)>,
}

/// The `error` of a stub.
pub trait StubError: DeserializeOwned {
    /// Says what is wrong with it, if anything.
    fn check(&self) -> Result<(), String>;
}

#[derive(Deserialize)]
struct Answer<E> {
    #[serde(rename = "result")]
    _result: Option<IgnoredAny>,
    error: Option<E>,
    after: Option<settings::Duration>,
}

impl<E: StubError> Script<E> {
    /// Reads one answer, or a list of them. `now` in their expressions reads `clock`.
    pub fn read(node: &Node, clock: &Clock) -> Result<Self, ConfigError> {
        let compiler = Compiler::outside_flows().with_clock(clock.clone());
        let answer = |node: &Node| {
            let Answer::<E> { error, after, .. } = node.read("a stub", &Verbatim)?;
            let outcome = match (node.get("result"), error) {
                (Some(result), None) => Ok(compiler.tree(result)?),
                (None, Some(error)) => {
                    error.check().map_err(|reason| node.error(reason))?;
                    Err(error)
                }
                _ => return Err(node.error("a stub has either `result` or `error`")),
            };
            Ok((after.map(|after| after.0).unwrap_or_default(), outcome))
        };
        let answers = node.items().filter(|items| !items.is_empty()).unwrap_or(std::slice::from_ref(node));
        Ok(Self { answers: answers.iter().map(answer).collect::<Result<_, _>>()? })
    }

    /// How long `call` takes, and what it gives.
    pub fn answer(&self, trial: &Trial, call: &Effect) -> (Duration, &Result<Tree, E>) {
        let (after, outcome) = &self.answers[trial.choose_answer(call, self.answers.len())];
        (*after, outcome)
    }
}

/// Works out the `result` of a stub, with `input` as `.` and `meta` as `$meta`.
pub fn result_for(result: &Tree, input: Value, meta: Object) -> Result<Value, MessageError> {
    result.value(&Message::outside_jobs(input), &MockOrigin(meta))
}
