//! Expressions whose outcome is written down: in `cases.txt`, and in the examples of docs/reference/expressions.md.

use std::borrow::Cow;

use flyball_json::Value;

use crate::support::{compile, scope, transcript, transcripts_of_jq};

fn cases() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split_once(" →").map(|(source, outcome)| (source, outcome.trim())).unwrap())
}

fn outcome(source: &str) -> String {
    transcript(&compile(source, &scope()), Cow::Owned(Value::Null)).join(" ")
}

#[test]
fn each_case_has_its_outcome() {
    for (source, expected) in cases() {
        assert_eq!(outcome(source), expected, "{source}");
    }
}

/// jq rounds these.
#[test]
fn arithmetic_stays_exact_beyond_64_bits() {
    assert_eq!(outcome("{a: 4611686018427387904, b: 2} | .a * .b + 1 - .a"), "4611686018427387905");
    let sum = "[{q: 9223372036854775807, p: 1}, {q: 1, p: 1}] | map(.q * .p) | add";
    assert_eq!(outcome(sum), "9223372036854775808");
}

#[test]
#[ignore = "needs FLYBALL_JQ"]
fn each_case_has_that_outcome_in_jq_too() {
    for (source, expected) in cases() {
        assert_eq!(transcripts_of_jq(source, &["null".into()]).unwrap()[0].join(" "), expected, "{source}");
    }
}

#[test]
fn the_examples_in_the_docs_have_their_results() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/expressions.md");
    let page = std::fs::read_to_string(page).unwrap();
    let examples: Vec<_> = page.lines().filter_map(|line| line.split_once("# → ")).collect();
    assert!(examples.len() > 5);
    for (source, expected) in examples {
        assert_eq!(outcome(source), expected, "{source}");
    }
}
