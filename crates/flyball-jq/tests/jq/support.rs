use std::borrow::Cow;
use std::ops::ControlFlow;

use flyball_jq::{Error, Machine, Program, Scope};
use flyball_json::{Object, Value};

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
