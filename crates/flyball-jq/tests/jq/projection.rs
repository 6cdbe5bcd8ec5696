//! How an input reaches a program makes no difference.

use std::borrow::Cow;

use fastrand::Rng;
use flyball_jq::Program;
use flyball_json::Reader;

use crate::random;
use crate::support::{compile, json, scope, seeds, transcript};

#[test]
fn reading_only_what_is_needed_or_lending_the_input_changes_no_result_and_no_error() {
    let mut pruned = 0;
    for seed in seeds(0..5000) {
        let random = &mut Rng::with_seed(seed);
        let source = random::program(random);
        let Ok(program) = Program::compile(&source, &scope()) else { continue };
        for input in random::inputs("§V", random) {
            let whole = json(&input);
            let part = Reader::new().read(&input, &program.needs()).unwrap();
            pruned += usize::from(whole != part);
            let expected = transcript(&program, Cow::Borrowed(&whole));
            for input in [whole.clone(), json(&input), part] {
                assert_eq!(
                    transcript(&program, Cow::Owned(input)),
                    expected,
                    "seed {seed}: {whole} | {source}"
                );
            }
        }
    }
    assert!(pruned > 5000, "only {pruned} inputs had parts left out");
}

#[test]
fn fields_that_are_not_read_are_not_needed() {
    let order = r#"{"id":1,"note":"x","customer":{"id":2,"name":"y"},"items":[{"sku":"z","qty":3}]}"#;
    for (source, needed) in [
        (".id > 0", r#"{"id":1}"#),
        (
            "{who: .customer.id, n: (.items | map(.qty) | add)}",
            r#"{"customer":{"id":2},"items":[{"qty":3}]}"#,
        ),
        (".items[] as $item | $item.sku", r#"{"items":[{"sku":"z"}]}"#),
        (". as $order | .note | test(\"x\") and $order.id", r#"{"id":1,"note":"x"}"#),
        (".items | any(.qty > 1)", r#"{"items":[{"qty":3}]}"#),
        (".items | length", r#"{"items":[{}]}"#),
    ] {
        let part = Reader::new().read(order, &compile(source, &scope()).needs()).unwrap();
        assert_eq!(part.to_string(), needed, "{source}");
    }
}
