use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::process::Command;

use flyball_jq::{Error, Machine, Program, Scope};
use flyball_json::{Object, Style, Value};

pub fn json(text: &str) -> Value {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

pub fn scope() -> Scope {
    Scope::new(Object::from_iter([("PAGER", "less".into())]))
}

/// The results, and the error that ended them if one did.
pub fn run(program: &Program, input: Cow<Value>) -> (Vec<Value>, Option<Error>) {
    let mut results = Vec::new();
    let outcome = Machine::default().run(program, input, &(), &mut |result| {
        results.push(result);
        ControlFlow::Continue(())
    });
    (results, outcome.err())
}

/// The value of a variable that the ignored tests cannot do without.
pub fn required_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("this test needs the environment variable {name}"))
}

pub fn compile(source: &str, scope: &Scope) -> Program {
    Program::compile(source, scope).unwrap_or_else(|error| panic!("{source}: {error}"))
}

/// Each result as jq would print it, and then `error: ` and what `catch` would see, if the run failed.
pub fn transcript(program: &Program, input: Cow<Value>) -> Vec<String> {
    let print = |value: &Value| {
        let mut json = Vec::new();
        flyball_json::write(value, Style::Jq, &mut json).unwrap();
        String::from_utf8(json).unwrap()
    };
    let (results, error) = run(program, input);
    let error =
        error.map(|error| format!("error: {}", error.value().map_or_else(|| error.to_string(), print)));
    results.iter().map(print).chain(error).collect()
}

/// The [`transcript`] of jq 1.8 for each input, or nothing if jq fails.
pub fn transcripts_of_jq(source: &str, inputs: &[String]) -> Option<Vec<Vec<String>>> {
    let inputs = inputs.join(",");
    let program = format!(r#"{inputs} | [try (({source}) | tojson) catch "error: \(tojson)"]"#);
    let jq = required_variable("FLYBALL_JQ");
    let output =
        Command::new(&jq).args(["-nc", &program]).output().unwrap_or_else(|error| panic!("{jq}: {error}"));
    let transcript = |line: &str| match json(line) {
        Value::Array(lines) => lines.iter().map(|line| line.as_str().unwrap().to_owned()).collect(),
        other => panic!("jq printed {other}"),
    };
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).lines().map(transcript).collect())
}

/// The seeds of a property test. `FLYBALL_SEEDS=5000..9000` chooses others.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("FLYBALL_SEEDS") else { return usual };
    let (start, end) = range.split_once("..").expect("FLYBALL_SEEDS is a range such as 0..100");
    start.parse().unwrap()..end.parse().unwrap()
}
