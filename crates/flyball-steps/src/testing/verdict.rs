//! Compares what a flow has done with what its case expects.

use std::time::Duration;

use flyball_json::Value;
use similar::TextDiff;

use super::TestHarness;
use super::case::Case;
use crate::memory::identity;

/// A message that is longer gets a line for each field.
const LONGEST_LINE: usize = 70;

pub(super) fn failures(
    case: &Case,
    rehearsal: &TestHarness,
    halt: Option<String>,
    elapsed: Duration,
) -> Vec<String> {
    let ending = match (halt, &case.fails) {
        (Some(halt), Some(phrase)) if halt.contains(phrase) => None,
        (Some(halt), Some(phrase)) => Some(format!("the flow has failed without `{phrase}`: {halt}")),
        (Some(halt), None) => Some(format!("the flow has failed: {halt}")),
        (None, Some(phrase)) => Some(format!("the flow has not failed with `{phrase}`")),
        (None, None) => None,
    };
    let expected = case.expected.iter().map(|(name, messages)| (name.text(), &messages[..]));
    // Dead letters that nobody has expected are a failure too.
    let no_letters =
        expected.clone().all(|(name, _)| name != "dead_letter").then_some(("dead_letter", &[][..]));
    let differences = expected
        .chain(no_letters)
        .filter_map(|(name, messages)| difference(name, messages, rehearsal.heard(name)));
    let too_long = case
        .takes
        .at_most
        .filter(|most| elapsed > most.0)
        .map(|most| format!("it has taken {elapsed:?}, which is more than {:?}", most.0));
    let too_short = case
        .takes
        .at_least
        .filter(|least| elapsed < least.0)
        .map(|least| format!("it has taken {elapsed:?}, which is less than {:?}", least.0));
    ending.into_iter().chain(differences).chain(too_long).chain(too_short).collect()
}

fn difference(name: &str, expected: &[Value], mut heard: Vec<Value>) -> Option<String> {
    if name == "dead_letter" || name.ends_with(".error") {
        heard.iter_mut().enumerate().for_each(|(at, letter)| trim_letter(letter, expected.get(at)));
    }
    let (wanted, got) = (lines(expected), lines(&heard));
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&wanted, &got);
    (wanted != got).then(|| {
        format!(
            "`{name}` has sent other messages:\n{}",
            diff.unified_diff().header("expected", "sent").to_string().trim_end()
        )
    })
}

/// Of a letter, and of its `error` and `meta`, only what the case names counts.
fn trim_letter(letter: &mut Value, expected: Option<&Value>) {
    let Value::Object(fields) = letter else { return };
    fields.retain(|key, value| {
        let Some(expected) = expected else { return key.as_str() != "meta" };
        if let (Value::Object(inner), Some(wanted), "error" | "meta") =
            (value, expected.field(key), key.as_str())
        {
            inner.retain(|key, _| wanted.field(key).is_some());
        }
        expected.field(key).is_some()
    });
}

/// The same text for messages that are equal.
fn lines(messages: &[Value]) -> String {
    let text = |message: &Value| match (identity(message), message) {
        (line, Value::Object(fields)) if line.len() > LONGEST_LINE => {
            let mut fields = Vec::from_iter(
                fields
                    .iter()
                    .map(|(key, value)| format!("  {}: {}\n", Value::from(key.clone()), identity(value))),
            );
            fields.sort();
            format!("{{\n{}}}\n", fields.concat())
        }
        (line, _) => line + "\n",
    };
    messages.iter().map(text).collect()
}
