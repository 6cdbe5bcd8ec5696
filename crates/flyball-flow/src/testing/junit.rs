use flyball_codec::{EncodeError, xml};
use flyball_json::{Object, Value};

use super::{CaseResult, Suite};

/// The report that CI servers read.
pub fn junit(suites: &[Suite]) -> Result<Vec<u8>, EncodeError> {
    xml::document(
        "testsuites",
        &Object::from_iter([("testsuite", Value::Array(suites.iter().map(suite).collect()))]).into(),
    )
}

/// XML cannot hold most control characters.
fn text(text: &str) -> Value {
    text.replace(
        |sign: char| (sign.is_control() && sign != '\n') || matches!(sign, '\u{FFFE}' | '\u{FFFF}'),
        " ",
    )
    .into()
}

fn suite(Suite { name, results }: &Suite) -> Value {
    let case = |CaseResult { name: own, failures, notes, took }: &CaseResult| {
        let failure = failures.first().map(|first| {
            let fields =
                [("@message", first.lines().next().unwrap_or_default()), ("#text", &failures.join("\n"))];
            ("failure", Object::from_iter(fields.map(|(key, words)| (key, text(words)))).into())
        });
        let output = (!notes.is_empty()).then(|| ("system-out", text(&notes.join("\n"))));
        let attributes = [
            ("@name", text(own)),
            ("@classname", text(name)),
            ("@time", format!("{:.3}", took.as_secs_f64()).into()),
        ];
        Value::Object(attributes.into_iter().chain(failure).chain(output).collect())
    };
    let failed = results.iter().filter(|result| !result.failures.is_empty()).count();
    let counts = [("@tests", results.len()), ("@failures", failed), ("@errors", 0)]
        .map(|(key, count)| (key, count.into()));
    Value::Object(
        [("@name", text(name))]
            .into_iter()
            .chain(counts)
            .chain([("testcase", Value::Array(results.iter().map(case).collect()))])
            .collect(),
    )
}
