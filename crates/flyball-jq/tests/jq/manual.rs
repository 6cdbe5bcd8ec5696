//! The examples of jq's manual: a program, an input and the results, one to a line.

use std::borrow::Cow;

use flyball_jq::Program;

use crate::support::{json, required_variable, run, scope};

/// A part of each example that comes out differently, for a reason that docs/reference/expressions.md gives.
const DIFFERENT: &[&str] = &[
    // Whole numbers are exact, so adding 1 to a large one changes it.
    "$big + 1",
];

#[test]
#[ignore = "needs FLYBALL_SHARED"]
fn the_examples_in_the_jq_manual_give_their_results() {
    let path = format!("{}/public/jq-manual/man.test", required_variable("FLYBALL_SHARED"));
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let examples: Vec<_> =
        lines.split(|line| line.is_empty()).filter(|example| !example.is_empty()).collect();

    let passes = |example: &[&str]| {
        let expected: Vec<_> = example[2..].iter().map(|result| json(result)).collect();
        Program::compile(example[0], &scope()).is_ok_and(|program| {
            let (results, error) = run(&program, Cow::Owned(json(example[1])));
            error.is_none() && results == expected
        })
    };
    let failed: Vec<_> =
        examples.iter().filter(|example| !passes(example)).map(|example| example[0]).collect();

    println!("{} of {} examples pass", examples.len() - failed.len(), examples.len());
    assert_eq!(failed.len(), DIFFERENT.len(), "{failed:#?}");
    assert!(failed.iter().zip(DIFFERENT).all(|(program, part)| program.contains(part)), "{failed:#?}");
    assert!(examples.len() > 200 && failed.len() * 100 <= examples.len() * 3);
}
