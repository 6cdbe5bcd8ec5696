//! Compares what a flow has done with what its case expects.

use std::time::Duration;

use flyball_component::stateful::canonical_key;
use flyball_json::Value;
use similar::TextDiff;

use super::case::Case;
use super::harness::TestHarness;

/// A message that is longer gets a line for each field.
const MAX_LINE_LENGTH: usize = 70;

pub(super) fn failures(
    case: &Case,
    harness: &TestHarness,
    error: Option<String>,
    elapsed: Duration,
) -> Vec<String> {
    let ending = match (error, &case.fails) {
        (Some(error), Some(phrase)) if error.contains(phrase) => None,
        (Some(error), Some(phrase)) => Some(format!("the flow has failed without `{phrase}`: {error}")),
        (Some(error), None) => Some(format!("the flow has failed: {error}")),
        (None, Some(phrase)) => Some(format!("the flow has not failed with `{phrase}`")),
        (None, None) => None,
    };
    let expected = case.expected.iter().map(|(name, messages)| (name.text(), &messages[..]));
    // Dead letters that nobody has expected are a failure too.
    let no_letters =
        expected.clone().all(|(name, _)| name != "dead_letter").then_some(("dead_letter", &[][..]));
    let differences = expected
        .chain(no_letters)
        .filter_map(|(name, messages)| difference(name, messages, harness.recorded(name)));
    ending.into_iter().chain(differences).chain(case.takes.failure(elapsed)).collect()
}

fn difference(name: &str, expected: &[Value], mut recorded: Vec<Value>) -> Option<String> {
    if name == "dead_letter" || name.ends_with(".error") {
        recorded.iter_mut().enumerate().for_each(|(at, letter)| trim_letter(letter, expected.get(at)));
    }
    let diff = diff(expected, &recorded, ["expected", "sent"])?;
    Some(format!("`{name}` has sent other messages:\n{diff}"))
}

/// The lines in which two lists of values differ, if any. `labels` say what each list is.
pub fn diff(old: &[Value], new: &[Value], labels: [&str; 2]) -> Option<String> {
    let (old, new) = (lines(old), lines(new));
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
    (old != new).then(|| diff.unified_diff().header(labels[0], labels[1]).to_string().trim_end().into())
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
    let text = |message: &Value| match (canonical_key(message), message) {
        (line, Value::Object(fields)) if line.len() > MAX_LINE_LENGTH => {
            let mut fields =
                Vec::from_iter(fields.iter().map(|(key, value)| {
                    format!("  {}: {}\n", Value::from(key.clone()), canonical_key(value))
                }));
            fields.sort();
            format!("{{\n{}}}\n", fields.concat())
        }
        (line, _) => line + "\n",
    };
    messages.iter().map(text).collect()
}
