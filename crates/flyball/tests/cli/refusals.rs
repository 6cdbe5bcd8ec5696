//! Refusals that tuning has provoked cost no message, and no call that was taken is made again.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::service::{Request, Service, answer, json};
use crate::test_dir::{PRINT, TestDir, eventually, json_lines, steps};

/// Answers with the number in the path, or with the status that `refusal` gives. The calls for 0 and 1 wait for each
/// other, so that two have been in flight at once.
fn crowded(refusal: impl Fn(&Request) -> Option<u16> + Send + Sync + 'static) -> Service {
    let has_come = [AtomicBool::new(false), AtomicBool::new(false)];
    Service::start(move |request| {
        let number: usize = request.target[1..].parse().unwrap();
        if number < 2 {
            has_come[number].store(true, SeqCst);
            eventually(|| has_come[1 - number].load(SeqCst));
        }
        refusal(request).map_or_else(|| json(json!(number)), |status| answer(status, &[], ""))
    })
}

/// Refuses the first call for 1, which overlaps with that for 0.
fn refusing_the_second() -> Service {
    crowded(|request| (request.target == "/1" && request.repeats == 0).then_some(503))
}

fn post(service: &Service) -> String {
    format!("call_http: {{url: '{}/${{ . }}', method: post}}", service.url)
}

#[test]
fn a_refusal_is_tried_beyond_the_steps_own_retry() {
    let service = crowded(|request| (request.target == "/30" && request.repeats < 3).then_some(429));
    let call = post(&service) + "\nconcurrency: auto\nretry: {attempts: 2, delay: 1ms}";
    let run = TestDir::new().run(&steps(&["generate: 31", &call, PRINT]), &[]);
    assert_eq!(json_lines(&run.ok()), Vec::from_iter(0..31));
    assert_eq!(service.requests().len(), 31 + 3);
}

#[test]
fn a_used_up_allowance_is_waited_for() {
    let calls = AtomicUsize::new(0);
    let service = crowded(move |_| (10..14).contains(&calls.fetch_add(1, SeqCst)).then_some(429));
    let call = post(&service) + "\nconcurrency: auto";
    let run = TestDir::new().run(&steps(&["generate: 16", &call, PRINT]), &[]);
    assert_eq!(json_lines(&run.ok()), Vec::from_iter(0..16));
    assert_eq!(service.requests().len(), 16 + 4);
}

#[test]
fn in_a_tuned_scope_only_the_refused_call_is_made_again() {
    let (earlier, service) =
        (Service::start(|request| json(json!(request.target[1..]))), refusing_the_second());
    let scope =
        format!("scope: {{steps: [{{{}}}, {{{}}}]}}\nconcurrency: auto", post(&earlier), post(&service));
    let run = TestDir::new().run(&steps(&["generate: 2", &scope, PRINT]), &[]);
    assert_eq!(json_lines(&run.ok()), [0, 1]);
    assert_eq!((earlier.requests().len(), service.requests().len()), (2, 3));
}

#[test]
fn a_workflow_does_not_see_the_refusal() {
    let (service, dir) = (refusing_the_second(), TestDir::new());
    let document = "document: {dsl: 1.0.3, namespace: test, name: main, version: 1.0.0}";
    let call = format!("call: http, with: {{method: post, endpoint: '{}/{{n}}'}}", service.url);
    dir.put("w.yaml", format!("{document}\ndo: [{{ask: {{{call}}}}}]"));
    let flow = steps(&["generate: 2", "map: '{n: .}'", "workflow: {file: w.yaml, id: '${ .n }'}", PRINT]);
    let mut outputs = json_lines(&dir.run(&flow, &[]).ok());
    outputs.sort_by_key(serde_json::Value::as_u64);
    assert_eq!(outputs, [0, 1]);
    assert_eq!(service.requests().len(), 3);
}
