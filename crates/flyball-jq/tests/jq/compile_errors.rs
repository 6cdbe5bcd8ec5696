//! An error in an expression is found when it is compiled, with its location and a fix.

use flyball_jq::Program;

use crate::support::{compile, json, scope};

/// `‸` marks the location.
const ERRORS: &[(&str, &str)] = &[
    (".items | ‸lenght", "did you mean `length`?"),
    (".items | ‸sum", "did you mean `add`?"),
    (".status == ‸paid", r#"`"paid"` for a string"#),
    ("‸length(.items)", "it works on its input"),
    (r#"‸sub("a", "b")"#, "separate arguments with `;`"),
    (".a as $total | ‸$totl", "did you mean `$total`?"),
    ("‸$region", "did you mean `$params.region`?"),
    ("$params‸.regoin", "did you mean `region`?"),
    ("‸@cvs", "did you mean `@csv`?"),
    (r#"select(.status ‸= "paid")"#, "write `==`"),
    ("if .a ‸= 1 then 2 else 3 end", "write `==`"),
    (".a ‸&& .b", "write `and`"),
    ("1 < .a ‸< 3", "join them with `and`"),
    (".a == ‸'x'", "double quotes"),
    ("{a ‸= 1}", "write `:`"),
    ("{‸.a: 1}", "a key has no dot"),
    ("‸if .a then 1 else 2", "add `end`"),
    ("map‸(.a", "add `)`"),
    (r#""é" | test("‸\d")"#, r"write `\\d`"),
    (r#".a | ‸test("(x")"#, "unmatched parenthesis"),
    (r#"‸gsub("x"; "y"; "q")"#, "the flags are"),
    ("‸break $out", "put `label $out |` before this"),
    (r#"‸import "a" as a; ."#, "modules are not supported"),
    ("‸_range(0; 1)", "there is no function"),
];

#[test]
fn each_error_has_a_location_and_a_fix() {
    let scope = scope().constant("params", json(r#"{"region": "eu"}"#));
    for (marked, advice) in ERRORS {
        let error = Program::compile(&marked.replace('‸', ""), &scope).expect_err(marked);
        assert!(error.to_string().contains(advice), "{marked}: {error}");
        assert_eq!(Some(error.offset()), marked.find('‸'), "{marked}: {error}");
    }
}

#[test]
fn a_condition_cannot_end_in_an_assignment() {
    assert_eq!(Program::compile_condition(".a | .b = 1", &scope()).unwrap_err().offset(), 8);
    assert!(Program::compile_condition(".a = 1 | .b", &scope()).is_ok());
}

#[test]
fn a_failure_that_is_caught_compiles() {
    let scope = scope().constant("params", json("{}"));
    for source in ["$params.a // 1", "$params.a?", r#"try test("(") catch ."#, "select((.a = 1).b)"] {
        compile(source, &scope);
    }
}
