//! What the program around an expression can rely on.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::ControlFlow;

use flyball_jq::{Host, Machine, embedded_length};
use flyball_json::Value;

use crate::support::{compile, json, scope, transcript};

#[derive(Default)]
struct Recorder(RefCell<Vec<String>>);

impl Host for Recorder {
    fn variable(&self, index: usize) -> Value {
        format!("variable {index}").into()
    }

    fn debug(&self, text: &str) {
        self.0.borrow_mut().push(text.into());
    }
}

#[test]
fn the_host_gives_variables_and_takes_debug_output() {
    let program =
        compile("$second | debug, ($first | stderr)", &scope().variable("first").variable("$second"));
    let host = Recorder::default();
    Machine::default()
        .run(&program, Cow::Owned(Value::Null), &host, &mut |_| ControlFlow::Continue(()))
        .unwrap();
    assert_eq!(host.0.take(), [r#"["DEBUG:","variable 1"]"#, "variable 0"]);
}

#[test]
fn a_run_ends_when_no_more_results_are_wanted_even_under_try() {
    let program = compile("try repeat(1) catch 2", &scope());
    let mut count = 0;
    let outcome = Machine::default().run(&program, Cow::Owned(Value::Null), &(), &mut |_| {
        count += 1;
        if count == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert!(outcome.is_ok() && count == 3);
}

#[test]
fn only_what_reads_no_input_and_no_variable_is_constant() {
    let scope = scope().constant("params", json(r#"{"a": 1}"#)).variable("meta");
    for (source, is_constant) in
        [("$params.a + 1 | tostring", true), ("$ENV.PAGER", true), (".a", false), ("$meta", false)]
    {
        assert_eq!(compile(source, &scope).is_constant(), is_constant, "{source}");
    }
}

#[test]
fn threads_share_a_program() {
    let program = &compile(r#"gsub("\\d"; "x")"#, &scope());
    std::thread::scope(|threads| {
        for number in 10..90 {
            threads.spawn(move || {
                assert_eq!(transcript(program, Cow::Owned(format!("n{number}").into())), [r#""nxx""#])
            });
        }
    });
}

#[test]
fn an_embedded_expression_ends_at_its_own_brace() {
    for expression in [" .a ", "{a: {b: 1}}", r#""}\("}" + "\"}")""#] {
        assert_eq!(embedded_length(&format!("{expression}}} and }}")), Ok(expression.len()));
    }
    assert_eq!(embedded_length("[.a}").unwrap_err().offset(), 0);
}
