//! `retry`, `timeout`, `repeat` and `throttle`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use crate::http::call;
use crate::pipes::{lines_of, terminate};
use crate::service::{Service, answer, json};
use crate::test_dir::{MODELS, Run, TestDir, eventually, json_lines, steps};

fn errors(dir: &TestDir) -> Vec<Value> {
    let letters = json_lines(&dir.read("dead.jsonl"));
    letters
        .iter()
        .map(|letter| json!([letter["message"], letter["error"]["type"], letter["error"]["status"]]))
        .collect()
}

/// Answers with the status that the path names, or never for 0.
fn statuses() -> Service {
    Service::start(|request| match request.target[1..].parse().unwrap() {
        0 => loop {
            std::thread::park();
        },
        status => answer(status, &[], ""),
    })
}

fn run_statuses(dir: &TestDir, url: &str, statuses: &str, keys: &str) {
    let steps =
        steps(&["generate: 1", &format!("map: {statuses}"), &format!("call_http: {url}/${{ . }}\n{keys}")]);
    dir.run(&format!("dead_letter: dead.jsonl\n{steps}"), &[]).fails(1, &["dead.jsonl"]);
}

#[test]
fn errors_that_may_pass_are_retried_and_each_ends_with_its_status() {
    let (service, dir) = (statuses(), TestDir::new());
    run_statuses(&dir, &service.url, "500, 404, 200, 429, 503", "retry: {attempts: 3, delay: 1ms}");
    assert_eq!(errors(&dir), [500, 404, 429, 503].map(|status| json!([status, "http", status])));
    let attempts =
        |target: &str| service.requests().iter().filter(|request| request.target == target).count();
    assert_eq!(["/500", "/404", "/200", "/429", "/503"].map(attempts), [3, 1, 1, 3, 3]);
}

#[test]
fn a_timeout_and_a_refused_connection_are_retried_too() {
    let (service, dir) = (statuses(), TestDir::new());
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    run_statuses(&dir, &service.url, "0", "timeout: 50ms\nretry: {attempts: 2, delay: 1ms}");
    run_statuses(&dir, &format!("http://{closed}"), "0", "retry: {attempts: 2, delay: 1ms}");
    assert_eq!(errors(&dir), [json!([0, "timeout", 408]), json!([0, "connection", 503])]);
    assert_eq!(dir.read("dead.jsonl").matches("after 2 attempts").count(), 2);
}

#[test]
fn when_decides_what_is_retried_and_without_retry_there_is_one_attempt() {
    for (keys, attempts) in [
        ("retry: {attempts: 2, when: .status == 404}", 3),
        ("retry: {attempts: 2, when: .error.status == 404}", 3),
        ("", 2),
    ] {
        let service = statuses();
        run_statuses(&TestDir::new(), &service.url, "404, 429", keys);
        assert_eq!(service.requests().len(), attempts, "{keys}");
        assert_eq!(service.requests().iter().filter(|request| request.target == "/429").count(), 1);
    }
}

#[test]
fn waits_double_and_retry_after_is_obeyed() {
    let service = Service::start(|request| match request.repeats {
        0..3 => answer(500, &[], ""),
        3 => answer(429, &["retry-after: 1"], ""),
        _ => json(json!("done")),
    });
    assert_eq!(
        call(&TestDir::new(), &service.url, "1", "${ $params.base }\nretry: {attempts: 5, delay: 20ms}", &[])
            .ok(),
        "\"done\"\n"
    );
    let requests = service.requests();
    let waits: Vec<_> = requests.windows(2).map(|pair| pair[1].time - pair[0].time).collect();
    assert!(
        waits.iter().zip([20, 40, 80, 1000]).all(|(wait, least)| *wait >= Duration::from_millis(least)),
        "{waits:?}"
    );
}

#[test]
fn repeat_sends_every_page_in_order_under_every_model() {
    let service = Service::start(|request| {
        let (shelf, page) = request.target[1..].split_once('/').unwrap();
        let page: u32 = page.parse().unwrap();
        json(
            json!({"item": format!("{shelf}{page}"), "next": (page < 40).then(|| json!({"shelf": shelf, "page": page + 1}))}),
        )
    });
    let pages =
        format!("call_http: {}/${{ .shelf }}/${{ .page }}\nrepeat: .next\nconcurrency: 3", service.url);
    let flow = steps(&[
        "generate: 1",
        r#"map: '{shelf: ("a", "b", "c"), page: 1}'"#,
        &pages,
        "map: .item",
        "write_file: '-'",
    ]);
    let expected: Vec<_> =
        ["a", "b", "c"].iter().flat_map(|shelf| (1..=40).map(move |page| format!("{shelf}{page}"))).collect();
    for model in MODELS {
        assert_eq!(
            json_lines(&TestDir::new().run(&flow, &["--threading-model", model]).ok()),
            expected,
            "{model}"
        );
    }
}

#[test]
fn an_endless_repeat_streams_and_stops_at_a_signal() {
    let dir = TestDir::new();
    let mut child = dir.start(&steps(&["generate: 1", "map: . + 1\nrepeat: .", "write_file: '-'"]), &[]);
    let mut lines = lines_of(&mut child);
    assert_eq!(lines.nth(19_999).unwrap(), "20000");
    terminate(&child);
    assert!(lines.zip(20_001..).all(|(line, number)| line == number.to_string()));
    Run::of(child).fails(1, &["stopped"]);
}

#[test]
fn throttle_spreads_messages_out() {
    let dir = TestDir::new();
    let flow = steps(&["generate: 21", "throttle: 100/s", "write_file: '-'"]);
    assert_eq!(json_lines(&dir.run(&flow, &["--report", "report.json"]).ok()), Vec::from_iter(0..21));
    let report = dir.json("report.json");
    assert!(report["seconds"].as_f64().unwrap() >= 0.2);
}

#[test]
fn order_holds_while_the_level_changes_and_refusals_that_tuning_causes_cost_no_message() {
    let service = Service::start(|request| {
        if request.in_flight > 6 {
            return answer(429, &[], "");
        }
        std::thread::sleep(Duration::from_micros(fastrand::u64(1000..8000)));
        json(json!(request.target))
    });
    let dir = TestDir::new();
    let flow = steps(&[
        "generate: 500",
        "map: '\"A\\(.)\", \"B\\(.)\"'",
        &format!("name: call\ncall_http: {}/${{ . }}", service.url),
        "write_file: '-'",
    ]);
    let expected: Vec<_> =
        (0..500).flat_map(|number| [format!("/A{number}"), format!("/B{number}")]).collect();
    assert_eq!(json_lines(&dir.run(&flow, &["--report", "report.json"]).ok()), expected);
    let report = dir.json("report.json");
    let is_tuning = |change: &Value| {
        change["name"] == "call" && change["setting"] == "concurrency" && change["reason"] != ""
    };
    assert!(report["changes"].as_array().unwrap().iter().any(is_tuning), "{report}");
    assert_eq!(report["bottleneck"], "call");

    dir.run(&flow, &["--report", "report.json", "--elastic", "false", "--threads", "3"]).ok();
    let report = dir.json("report.json");
    assert_eq!((&report["changes"], &report["steps"][2]["peak_concurrency"]), (&json!([]), &json!(3)));
}

#[test]
fn intake_pauses_while_a_service_refuses_everything() {
    let (service, dir) = (statuses(), TestDir::new());
    let step =
        format!("call_http: {}/429\nretry: {{attempts: 1000000, delay: 1ms, max_delay: 1ms}}", service.url);
    let mut child = dir.start(&steps(&["generate: {}", &step]), &["--stats", "stats.jsonl"]);
    while service.requests().len() < 300 || dir.read("stats.jsonl").is_empty() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let stats = json_lines(&dir.read("stats.jsonl")).pop().unwrap();
    assert!(stats["steps"][0]["done"].as_u64().unwrap() < 100_000, "{stats}");
    assert!(service.requests().iter().all(|request| request.in_flight <= 2));
}

#[test]
fn a_429_costs_no_message_if_two_calls_at_once_have_caused_it() {
    // The first call is answered only when a second has been refused, and that one is refused twice.
    let has_first = AtomicBool::new(false);
    let has_refused = AtomicBool::new(false);
    let service = Service::start(move |request| {
        if request.target == "/1" && request.repeats < 2 {
            eventually(|| has_first.load(SeqCst));
            has_refused.store(true, SeqCst);
            return answer(429, &[], "");
        }
        has_first.store(true, SeqCst);
        eventually(|| has_refused.load(SeqCst));
        json(json!(request.target))
    });
    let flow = steps(&["generate: 2", &format!("call_http: {}/${{ . }}", service.url), "write_file: '-'"]);
    assert_eq!(json_lines(&TestDir::new().run(&flow, &[]).ok()), ["/0", "/1"]);
}
