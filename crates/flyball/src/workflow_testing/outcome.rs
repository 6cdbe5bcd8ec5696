//! What has come of a run, compared with what the case expects or with another run.

use std::slice::from_ref;
use std::time::Duration;

use flyball_flow::testing::diff;
use flyball_json::Value;
use flyball_workflow::Problem;

use super::case::{Case, ExpectedError};
use super::stubs::full_type;

pub struct Outcome {
    pub ending: Ending,
    /// The envelopes of the events that all its instances have emitted.
    pub emitted: Vec<Value>,
    /// The names of the stubs that have been asked, in order.
    pub calls: Vec<Value>,
    pub elapsed: Duration,
}

pub enum Ending {
    Output(Value),
    Fault(Problem),
    /// Why it has come to no end.
    Unfinished(String),
}

impl Outcome {
    pub fn failures(&self, case: &Case) -> Vec<String> {
        let emitted = case.emitted.as_ref().and_then(|expected| {
            let named =
                self.emitted.iter().enumerate().map(|(at, event)| named_part(event, expected.get(at)));
            let diff = diff(expected, &Vec::from_iter(named), ["expected", "emitted"])?;
            Some(format!("it has emitted other events:\n{diff}"))
        });
        let calls = case.calls.as_ref().and_then(|expected| {
            let diff = diff(expected, &self.calls, ["expected", "called"])?;
            Some(format!("it has made other calls:\n{diff}"))
        });
        [self.ending.failure(case), emitted, calls, case.takes.failure(self.elapsed)]
            .into_iter()
            .flatten()
            .collect()
    }

    /// How `crashed` differs from this one, which has had no crash.
    pub fn differences(&self, crashed: &Self) -> Vec<String> {
        let labels = ["without a crash", "with it"];
        let ending = diff(&[self.ending.to_value()], &[crashed.ending.to_value()], labels);
        let events = |outcome: &Self| Vec::from_iter(outcome.emitted.iter().map(without_stamps));
        let emitted = diff(&events(self), &events(crashed), labels);
        let ending = ending.map(|diff| format!("it has another end:\n{diff}"));
        ending
            .into_iter()
            .chain(emitted.map(|diff| format!("it has emitted other events:\n{diff}")))
            .collect()
    }
}

impl Ending {
    fn failure(&self, case: &Case) -> Option<String> {
        match self {
            Self::Output(output) if case.error.is_some() || case.fails.is_some() => {
                Some(format!("the workflow has not failed; its output is {output}"))
            }
            Self::Output(output) => {
                let diff = diff(from_ref(case.output.as_ref()?), from_ref(output), ["expected", "output"])?;
                Some(format!("it has another output:\n{diff}"))
            }
            Self::Fault(problem) if case.error.is_none() && case.fails.is_none() => {
                Some(format!("the workflow has failed: {problem}"))
            }
            Self::Fault(problem) => {
                let has_phrase = case.fails.as_ref().is_none_or(|phrase| contains(problem, phrase));
                let is_expected = has_phrase && case.error.as_ref().is_none_or(|error| error.fits(problem));
                (!is_expected)
                    .then(|| format!("the workflow has failed with another error: {}", problem.to_value()))
            }
            Self::Unfinished(reason) => {
                let has_phrase = case.fails.as_ref().is_some_and(|phrase| reason.contains(phrase));
                (!has_phrase || case.error.is_some()).then(|| reason.clone())
            }
        }
    }

    fn to_value(&self) -> Value {
        let (key, value) = match self {
            Self::Output(output) => ("output", without_stamps(output)),
            Self::Fault(problem) => ("error", problem.to_value()),
            Self::Unfinished(reason) => ("unfinished", reason.as_str().into()),
        };
        Value::Object([(key, value)].into_iter().collect())
    }
}

impl ExpectedError {
    fn fits(&self, problem: &Problem) -> bool {
        match self {
            Self::Containing(phrase) => contains(problem, phrase),
            Self::Fields(fields) => fields.iter().all(|(key, wanted)| {
                let wanted = wanted.to_text();
                problem.has(key, &wanted)
                    || (key.as_str() == "type" && problem.has(key, &full_type(&wanted).to_text()))
            }),
        }
    }
}

fn contains(problem: &Problem, phrase: &str) -> bool {
    problem.to_string().contains(phrase) || problem.to_value().to_string().contains(phrase)
}

/// Of an event, only the attributes count that the case names. One that it has not expected shows its type and data.
fn named_part(event: &Value, expected: Option<&Value>) -> Value {
    let mut event = event.clone();
    if let Value::Object(attributes) = &mut event {
        attributes.retain(|key, _| match expected {
            Some(expected) => expected.field(key).is_some(),
            None => matches!(key.as_str(), "type" | "data"),
        });
    }
    event
}

/// `value` without the `time` and `id` of the events in it. A call that is made again delays those that follow.
fn without_stamps(value: &Value) -> Value {
    flyball_json::with_stack(|| match value {
        Value::Array(items) => Value::Array(items.iter().map(without_stamps).collect()),
        Value::Object(fields) => {
            let is_event = value.field("specversion").is_some();
            let kept = fields.iter().filter(|(key, _)| !(is_event && matches!(key.as_str(), "time" | "id")));
            Value::Object(kept.map(|(key, field)| (key.clone(), without_stamps(field))).collect())
        }
        other => other.clone(),
    })
}
