//! The key `buffer`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::requests::{address, post};
use crate::service::{Service, answer};
use crate::test_dir::{Background, MODELS, STATE, TestDir, eventually, json_lines, steps};

/// A service that notes the number in each request, and answers 503 while it is down.
struct Partner {
    service: Service,
    is_up: Arc<AtomicBool>,
    received: Arc<std::sync::Mutex<Vec<u64>>>,
}

impl Partner {
    fn new(is_up: bool) -> Self {
        let is_up = Arc::new(AtomicBool::new(is_up));
        let received = Arc::<std::sync::Mutex<Vec<u64>>>::default();
        let (up, noted) = (is_up.clone(), received.clone());
        let service = Service::start(move |request| {
            if !up.load(SeqCst) {
                return answer(503, &[], "");
            }
            noted.lock().unwrap().push(json_lines(&request.body)[0]["n"].as_u64().unwrap());
            answer(200, &["content-type: application/json"], &request.body)
        });
        Self { service, is_up, received }
    }

    fn step(&self, name: &str, size: &str) -> String {
        format!("name: {name}\nbuffer: {size}\ncall_http: {{url: '{}', method: POST}}", self.service.url)
    }

    fn received(&self) -> Vec<u64> {
        self.received.lock().unwrap().clone()
    }

    fn await_all(&self, count: u64) {
        eventually(|| self.received().last() == Some(&(count - 1)));
    }
}

/// The files of all buffers, oldest first.
fn segments(dir: &TestDir) -> Vec<PathBuf> {
    let inside =
        |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    let runs = inside(dir.path("state/buffers")).chain(inside(dir.path(".flyball-buffers")));
    let mut files = Vec::from_iter(runs.flat_map(inside).flat_map(inside));
    files.sort();
    files
}

fn disk_use(dir: &TestDir) -> u64 {
    segments(dir).iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

/// How many messages the last checkpoint has in the buffer of `step`.
fn waiting(dir: &TestDir, step: &str) -> Option<u64> {
    let listed = dir.on_state(&["state", "list", "--json"]).out;
    let states = json_lines(&listed);
    let mut states =
        states.iter().flat_map(|line| line.as_array().map_or(std::slice::from_ref(line), |all| all));
    states.find(|state| state["step"] == format!("{step}/buffer"))?["entries"].as_u64()
}

fn numbers(count: u64) -> String {
    (0..count).map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

#[test]
fn a_partner_that_is_down_delays_no_other_and_catches_up_in_order_after_a_kill() {
    let dir = TestDir::new();
    let partners = [Partner::new(true), Partner::new(true), Partner::new(false)];
    let step = |index: usize, name: &str| partners[index].step(name, "1MiB") + "\ninput: orders";
    let flow = "dead_letter: bad.jsonl\n".to_string()
        + &steps(&[
            "name: orders\nread_file: {path: 'in/*.jsonl', watch: true, settle: 0s, done_dir: done}",
            &step(0, "a"),
            &step(1, "b"),
            &step(2, "c"),
            "input: [a, b, c]\nwrite_file: answers.jsonl",
        ]);
    let run = dir.put("in/a.jsonl", numbers(300)).serve(&flow, &STATE);
    eventually(|| dir.path("done/a.jsonl").exists());
    eventually(|| ["a", "b", "c"].map(|step| waiting(&dir, step)) == [Some(0), Some(0), Some(300)]);
    dir.await_log("retrying until it answers");
    drop(run);

    let run = dir.serve(&flow, &STATE);
    dir.await_log("300 messages wait in the buffer");
    partners[2].is_up.store(true, SeqCst);
    partners[2].await_all(300);
    run.stop().ok();
    for partner in &partners {
        assert_eq!(partner.received(), Vec::from_iter(0..300));
    }
    assert_eq!(dir.lines("answers.jsonl").len(), 900);
    assert!(!dir.path("bad.jsonl").exists());
}

#[test]
fn accepted_requests_outlast_a_kill_and_a_torn_write() {
    let dir = TestDir::new();
    let partner = Partner::new(false);
    let flow = steps(&["read_http: {listen: 0}", &partner.step("a", "1MiB")]);
    for round in 0..3 {
        let run = dir.put("log", "").serve(&flow, &STATE);
        let address = address(&dir);
        for n in 10 * round..10 * round + 10 {
            assert_eq!(post(&address, &format!("{{\"n\": {n}}}")), Some(202));
        }
        drop(run);
        let tail = segments(&dir).pop().unwrap();
        let torn = &std::fs::read(&tail).unwrap()[..7 + 20 * round];
        std::fs::File::options().append(true).open(&tail).unwrap().write_all(torn).unwrap();
    }
    partner.is_up.store(true, SeqCst);
    let run = dir.serve(&flow, &STATE);
    partner.await_all(30);
    run.stop().ok();
    assert_eq!(partner.received(), Vec::from_iter(0..30));
}

#[test]
fn a_full_buffer_holds_its_source_back_and_later_gives_its_space_back() {
    let dir = TestDir::new();
    let partner = Partner::new(false);
    let flow = steps(&[
        "read_file: {path: 'in/*.jsonl', watch: true, settle: 0s}",
        "map: '.pad = \"x\" * 4000'",
        &partner.step("a", "1MiB"),
    ]);
    let run = dir.put("in/a.jsonl", numbers(1500)).serve(&flow, &STATE);
    dir.await_log("is full");
    // Checkpoints go on while it is full.
    eventually(|| waiting(&dir, "a") > Some(250));
    assert!((1 << 20..2 << 20).contains(&disk_use(&dir)), "{}", disk_use(&dir));
    partner.is_up.store(true, SeqCst);
    partner.await_all(1500);
    eventually(|| disk_use(&dir) <= 256 << 10);
    run.stop().ok();
    assert_eq!(partner.received(), Vec::from_iter(0..1500));
}

#[test]
fn a_stop_leaves_the_messages_in_the_buffer_and_they_are_not_given_up_unasked() {
    let dir = TestDir::new();
    let partner = Partner::new(false);
    let source = "read_file: {path: 'in/*.jsonl', watch: true, settle: 0s}";
    let run = dir.put("in/a.jsonl", numbers(50)).serve(&steps(&[source, &partner.step("a", "1MiB")]), &STATE);
    eventually(|| waiting(&dir, "a") == Some(50));
    run.stop().ok();
    assert_eq!(waiting(&dir, "a"), Some(50));

    let without = steps(&[source, "write_file: out.jsonl"]);
    dir.run(&without, &STATE).fails(2, &["50 messages wait", "flyball state forget a/buffer"]);
    dir.run(&steps(&["read_http: {listen: 0}"]), &STATE).fails(2, &["50 messages wait"]);
    dir.run(
        &steps(&["read_sql: {query: q, database: 'sqlite:t.db', cursor: n}", &partner.step("a", "1MiB")]),
        &STATE,
    )
    .fails(2, &["50 messages wait"]);
    let segment = segments(&dir).remove(0);
    let mut bytes = std::fs::read(&segment).unwrap();
    bytes[30] ^= 1;
    std::fs::write(&segment, bytes).unwrap();
    dir.run(&steps(&[source, &partner.step("a", "1MiB")]), &STATE)
        .fails(1, &["damaged", ".log", "forget a/buffer"]);
    dir.on_state(&["state", "forget", "a/buffer"]).ok();
    assert_eq!(segments(&dir), Vec::<PathBuf>::new());
}

#[test]
fn a_buffer_that_is_empty_can_be_removed() {
    let dir = TestDir::new();
    let flow = steps(&["generate: {every: 1h}", "name: a\nbuffer: 1MiB\nwrite_file: out.jsonl"]);
    let run = Background::new(dir.start(&flow, &STATE));
    eventually(|| dir.lines("out.jsonl").len() == 1);
    run.stop().ok();
    let run = Background::new(dir.start(&flow.replace("buffer: 1MiB", "queue: 1"), &STATE));
    eventually(|| dir.lines("out.jsonl").len() == 2);
    run.stop().ok();
    assert_eq!(segments(&dir), Vec::<PathBuf>::new());
}

#[test]
fn messages_and_their_meta_are_the_same_behind_any_buffer() {
    let flow = |buffer: &str| {
        let step = |text: &str| format!("{buffer}\n{text}");
        "dead_letter: bad.jsonl\n".to_string()
            + &steps(&[
                "read_file: in.json",
                &step("filter: .n % 7 > 0"),
                &step("delay: 1ms"),
                &step("map: '.ratio = 1 / (.n % 1000) | .line = $meta.line'"),
                &step("dedupe: .n"),
                &step("write_file: out.jsonl"),
            ])
    };
    let records =
        (0..2500).map(|n| format!("{{\"n\": {n},\n \"big\": 12345678901234567890.10, \"text\": \"a\\nü\"}}"));
    let input = format!("[{}]", Vec::from_iter(records).join(",\n"));
    let results = |buffer: &str, flags: &[&str]| {
        let dir = TestDir::new();
        dir.put("in.json", &input).run(&flow(buffer), flags).fails(1, &["2 messages failed"]);
        assert_eq!(segments(&dir), Vec::<PathBuf>::new());
        let letters = json_lines(&dir.read("bad.jsonl"));
        let about = |letter: &serde_json::Value| {
            format!("{} {} {}", letter["step"], letter["message"], letter["meta"]["id"])
        };
        (dir.read("out.jsonl"), Vec::from_iter(letters.iter().map(about)))
    };
    let expected = results("ordered: true", &[]);
    assert!(results("buffer: 20KiB", &[]) == expected);
    for model in MODELS {
        assert!(
            results("buffer: 100KiB", &["--state", "state", "--threading-model", model]) == expected,
            "{model}"
        );
    }
}

#[test]
fn a_buffer_is_refused_where_its_messages_could_not_go_on() {
    let dir = TestDir::new();
    for (flow, phrase) in [
        (&["generate: 1\nbuffer: 1MiB"][..], "is a source"),
        (&["generate: 1", "buffer: much\nmap: ."], "a size such as"),
        (&["generate: 1", "scope: {steps: [{map: ., buffer: 1MiB}]}"], "the step around"),
        (&["generate: 1", "split: '[1]'", "map: .\nbuffer: 1MiB", "join: {}"], "give it to the `split`"),
        (&["read_http: {listen: 0}", "map: .\nbuffer: 1MiB", "reply: {}"], "too late"),
    ] {
        dir.run(&steps(flow), &[]).fails(2, &["flow.yaml:", phrase]);
    }
}

#[test]
fn a_signal_ends_a_finite_flow_whose_partner_is_down_and_the_next_run_goes_on() {
    let dir = TestDir::new();
    let partner = Partner::new(false);
    let flow = steps(&["generate: 20", "map: '{n: .}'", &partner.step("a", "1MiB")]);
    let run = dir.serve(&flow, &STATE);
    eventually(|| waiting(&dir, "a") == Some(20));
    assert_eq!(run.stop().code, Some(1));
    partner.is_up.store(true, SeqCst);
    dir.run(&flow, &STATE).ok();
    assert_eq!(partner.received(), Vec::from_iter(0..20));
}
