//! Any text is compiled or refused, and a program keeps to its limits. It gives the same results whether its input
//! is lent, owned or projected.

#![no_main]

use std::borrow::Cow;
use std::ops::ControlFlow;

use flyball_jq::{Host, Limits, Machine, Program, Scope};
use flyball_json::{Object, Reader, Style, Value};

const MAX_RESULTS: usize = 50;
const INPUTS: [&str; 3] = [
    r#"{"id":7,"a":[1,{"b":2.50},null],"b":"é 2027-01-15","items":[{"qty":2,"price":1e3},{"qty":-1}]}"#,
    r#"[3,"a,b",[1,[2]],{"a":true},-0.5]"#,
    r#""2027-01-15T08:00:00Z""#,
];

struct StoppedClock;

impl Host for StoppedClock {
    fn variable(&self, _index: usize) -> Value {
        Value::Null
    }

    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::UNIX_EPOCH
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _timer = flyball_fuzz::abort_on_hang();
    let Ok(source) = str::from_utf8(bytes) else { return };
    let mut limits = Limits::default();
    limits.steps = 5000;
    limits.memory = 256 << 10;
    limits.depth = 100;
    let scope = Scope::new(Object::new()).variable("meta").limits(limits);

    let _ = flyball_jq::embedded_length(source);
    let Ok(program) = Program::compile(source, &scope) else { return };
    for json in INPUTS {
        let whole: Value = json.parse().unwrap();
        let Some(expected) = transcript(&program, Cow::Borrowed(&whole)) else { return };
        let part = Reader::new().read(json, &program.needs()).unwrap();
        for input in [json.parse().unwrap(), part] {
            if let Some(found) = transcript(&program, Cow::Owned(input)) {
                assert_eq!(found, expected, "on {json}");
            }
        }
    }
});

/// The results and then the error, or nothing if the run has reached a limit.
fn transcript(program: &Program, input: Cow<'_, Value>) -> Option<Vec<String>> {
    let mut lines = Vec::new();
    let outcome = Machine::default().run(program, input, &StoppedClock, &mut |result| {
        lines.push(print(&result));
        if lines.len() < MAX_RESULTS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    if let Err(error) = outcome {
        error.value()?;
        lines.push(format!("error: {error}"));
    }
    Some(lines)
}

fn print(value: &Value) -> String {
    let mut json = Vec::new();
    match flyball_json::write(value, Style::Jq, &mut json) {
        Ok(()) => String::from_utf8(json).unwrap(),
        Err(error) => error.to_string(),
    }
}
