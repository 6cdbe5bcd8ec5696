//! The library.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use flyball::{Error, Flow};

use crate::test_dir::{TestDir, json_lines, steps};

#[test]
fn the_manual_has_the_example_that_the_doc_test_runs() {
    let (manual, example) =
        (include_str!("../../../../docs/how-to/embedding.md"), include_str!("../../examples/embed.rs"));
    assert!(manual.contains(example) && example.lines().count() <= 30);
}

#[test]
fn blocking_steps_overlap_beyond_the_pool_and_keep_their_order() {
    let (dir, all) = (TestDir::new(), Barrier::new(20));
    let flow = steps(&[
        "generate: 20",
        "meet: {}\nconcurrency: 20",
        "double: {}",
        "write_file: ${ $params.output }",
    ]);
    let flow = Flow::new(format!("threading: {{threads: 1, elastic: false}}\n{flow}"))
        .set("output", dir.path("out.jsonl").display());
    let flow = flow.blocking_verb("meet", move |number: u8| Ok::<_, Infallible>((all.wait(), number).1));
    let report = flow.verb("double", |number: u8| number.checked_mul(2).ok_or("too large")).run().unwrap();
    assert_eq!(json_lines(&dir.read("out.jsonl")), Vec::from_iter((0..40).step_by(2)));
    assert_eq!(report.steps[1].peak_concurrency, 20);
}

#[test]
fn an_error_a_panic_or_a_wrong_type_fails_one_message() {
    let dir = TestDir::new();
    let text = format!(
        "dead_letter: {}\n{}",
        dir.path("bad.jsonl").display(),
        steps(&["generate: 1", "map: 0, 1, 2, \"three\"", "invert: {}"])
    );
    let report = Flow::new(text)
        .verb("invert", |number: u8| if number == 1 { Err("odd") } else { Ok(2 / number) })
        .run()
        .unwrap();
    let details = Vec::from_iter(
        json_lines(&dir.read("bad.jsonl"))
            .iter()
            .map(|letter| letter["error"]["detail"].as_str().unwrap()[..3].to_string()),
    );
    assert_eq!((report.dead_letters, report.steps[2].sent, details.concat()), (3, 1, "`inodd`in".into()));
    let unknown = Flow::new("steps: [generate: 1, invret: {}]")
        .verb("invert", |number: u8| Ok::<_, Infallible>(number))
        .run();
    assert!(
        matches!(unknown, Err(Error::Invalid(reason)) if reason.starts_with("flow:1:22") && reason.contains("did you mean `invert`"))
    );
}

#[test]
fn a_flow_without_end_stops_when_told_and_goes_on_from_its_state() {
    let dir = TestDir::new();
    for last in [50, 120] {
        let (flag, text) = (
            Arc::new(AtomicBool::new(false)),
            format!(
                "steps: [generate: {{every: 1ms}}, watch: {{}}, write_file: {}]",
                dir.path("out.jsonl").display()
            ),
        );
        let flow = Flow::new(text).state(dir.path("state"), "one").stop_on(flag.clone());
        flow.verb("watch", move |number: u32| {
            Ok::<_, Infallible>((flag.fetch_or(number >= last, SeqCst), number).1)
        })
        .run()
        .unwrap();
    }
    let numbers = json_lines(&dir.read("out.jsonl"));
    assert!(numbers.len() > 120 && numbers.iter().enumerate().all(|(position, number)| number == position));
}
