//! Sources, sinks, stateful steps and formats from outside.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use flyball::extension::{Batch, Error, Format, InvalidSetting, Read, Sink, Source, StatefulStep};
use flyball::{Flow, Registry};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::test_dir::{TestDir, eventually, example_program, json_lines, kill, steps};

/// What `write_memory` has written, by its `name`.
static WRITTEN: Mutex<BTreeMap<String, Vec<u64>>> = Mutex::new(BTreeMap::new());

/// Counts from 0.
#[derive(Deserialize, JsonSchema)]
struct ReadNumbers {
    /// The first that is not read.
    until: Option<u64>,
    /// How many reads fail after they have moved the position.
    #[serde(default)]
    outages: u32,
}

impl Source for ReadNumbers {
    const NAME: &str = "read_numbers";
    type Message = u64;
    type Position = u64;

    fn read(&mut self, next: &mut u64, limit: usize) -> Result<Read<u64>, Error> {
        let numbers = Vec::from_iter((*next..self.until.unwrap_or(u64::MAX)).take(limit.min(5)));
        *next += numbers.len() as u64;
        if self.outages > 0 && *next > 5 {
            self.outages -= 1;
            return Err(Error::unavailable("it is down"));
        }
        Ok(if numbers.is_empty() { Read::End } else { Read::Messages(numbers) })
    }

    fn is_endless(&self) -> bool {
        self.until.is_none()
    }

    fn check(&self) -> Result<(), InvalidSetting> {
        if self.until == Some(0) { Err(InvalidSetting::new("until", "must be above 0")) } else { Ok(()) }
    }
}

#[derive(Deserialize, JsonSchema)]
struct WriteMemory {
    name: String,
    /// Its first writes fail in these ways.
    #[serde(default)]
    errors: Vec<String>,
    #[serde(skip)]
    writes: AtomicUsize,
}

impl Sink for WriteMemory {
    const NAME: &str = "write_memory";
    const MAX_BATCH: usize = 4;
    type Message = u64;

    fn write(&self, batch: &mut Batch<'_, u64>) -> Result<(), Error> {
        assert!(batch.messages().len() <= Self::MAX_BATCH);
        match self.errors.get(self.writes.fetch_add(1, SeqCst)).map(String::as_str) {
            Some("transient") => return Err(Error::transient("not now")),
            Some("unavailable") => return Err(Error::unavailable("it is down")),
            Some(_) => panic!("on purpose"),
            None => {}
        }
        for (index, &number) in batch.messages().enumerate() {
            match number {
                13 => batch.reject(index, "bad luck"),
                _ => WRITTEN.lock().unwrap().entry(self.name.clone()).or_default().push(number),
            }
        }
        Ok(())
    }
}

/// With `meet`, the write of 0 ends only when another has begun.
#[derive(Deserialize, JsonSchema)]
struct WriteOverlapping {
    #[serde(default)]
    meet: bool,
    #[serde(skip)]
    has_other: AtomicBool,
}

impl Sink for WriteOverlapping {
    const NAME: &str = "write_overlapping";
    const MAX_BATCH: usize = 2;
    type Message = u64;

    fn write(&self, batch: &mut Batch<'_, u64>) -> Result<(), Error> {
        if self.meet && batch.messages().any(|&number| number == 0) {
            eventually(|| self.has_other.load(SeqCst));
        }
        self.has_other.store(true, SeqCst);
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
struct Sum {
    modulus: u64,
}

impl StatefulStep for Sum {
    const NAME: &str = "sum";
    const IDENTITY: &[&str] = &["modulus"];
    type Input = u64;
    type Output = u64;
    type State = u64;

    fn key(&self, number: &u64) -> String {
        (number % self.modulus).to_string()
    }

    fn process(&self, number: u64, sum: &mut u64) -> Result<Option<u64>, Error> {
        *sum += number;
        Ok(Some(*sum))
    }
}

struct Segments;

impl Format for Segments {
    const NAME: &str = "segments";
    const EXTENSIONS: &[&str] = &["seg"];
    const TERMINATOR: u8 = b'~';
    type Record = Vec<String>;

    fn decode(&self, text: &str) -> Result<Vec<String>, Error> {
        if text.starts_with('*') {
            Err(Error::permanent("it has no tag"))
        } else {
            Ok(text.split('*').map(String::from).collect())
        }
    }

    fn encode(&self, record: Vec<String>) -> Result<String, Error> {
        Ok(record.join("*"))
    }
}

fn registry() -> Registry {
    Registry::new()
        .source::<ReadNumbers>()
        .sink::<WriteMemory>()
        .sink::<WriteOverlapping>()
        .stateful_step::<Sum>()
        .format(Segments)
}

/// `DIR` stands for the folder.
fn flow(dir: &TestDir, list: &[&str]) -> Flow {
    let text = format!("dead_letter: DIR/bad.jsonl\n{}", steps(list));
    Flow::new(text.replace("DIR/", &dir.path("").to_string_lossy())).registry(registry())
}

fn details(dir: &TestDir) -> Vec<String> {
    json_lines(&dir.read("bad.jsonl"))
        .iter()
        .map(|letter| letter["error"]["detail"].as_str().unwrap().into())
        .collect()
}

#[test]
fn the_manual_has_the_whole_example_in_under_100_lines() {
    let manual = include_str!("../../../../docs/how-to/write-a-connector.md");
    let example = include_str!("../../examples/connector.rs");
    assert!(manual.contains(example) && example.lines().count() < 100);
}

#[test]
fn own_verbs_are_checked_and_are_in_the_schema() {
    let dir = TestDir::new();
    let errors = flow(&dir, &["read_numbers: {until: 0}", "sum: {modulos: 2}", "write_memory: {}"])
        .check()
        .unwrap_err()
        .to_string();
    for expected in
        ["flow:3:27: `until` must be above 0", "did you mean `modulus`", "needs the setting `name`"]
    {
        assert!(errors.contains(expected), "{errors}");
    }
    flow(&dir, &["read_numbers: 3", "write_memory: checked"]).check().unwrap();
    assert!(!WRITTEN.lock().unwrap().contains_key("checked"));
    assert!(registry().schema().contains("The first that is not read."));
}

#[test]
fn outages_and_retries_lose_nothing_and_a_rejection_fails_alone() {
    let dir = TestDir::new();
    let sink =
        "write_memory: {name: outages, errors: [transient, unavailable]}\nretry: {attempts: 2, delay: 1ms}";
    let report =
        flow(&dir, &["read_numbers: {until: 20, outages: 2}", "map: if . == 3 then \"three\" end", sink])
            .run()
            .unwrap();
    assert_eq!(
        WRITTEN.lock().unwrap()["outages"],
        Vec::from_iter((0..20).filter(|number| ![3, 13].contains(number)))
    );
    assert_eq!(report.dead_letters, 2);
    assert!(
        matches!(&details(&dir)[..], [wrong, unlucky] if wrong.contains("cannot take this message") && unlucky == "bad luck")
    );
}

#[test]
fn a_panic_in_a_sink_fails_its_batch() {
    let dir = TestDir::new();
    flow(&dir, &["read_numbers: 1", "write_memory: {name: panics, errors: [panic]}"]).run().unwrap();
    assert_eq!(details(&dir), ["`write_memory` has panicked"]);
}

#[test]
fn batches_overlap_only_if_the_step_asks_for_it() {
    let dir = TestDir::new();
    let peak = |count: &str, sink: &str| flow(&dir, &[count, sink]).run().unwrap().steps[1].peak_concurrency;
    assert_eq!(peak("generate: 8", "write_overlapping: {}"), 1);
    assert!(peak("generate: 1000", "write_overlapping: {meet: true}\nconcurrency: auto") > 1);
    assert!((2..=3).contains(&peak("generate: 1000", "write_overlapping: {meet: true}\nconcurrency: 3")));
}

#[test]
fn a_position_and_a_state_go_on_together_after_a_stop() {
    let dir = TestDir::new();
    for last in [50, 100_000] {
        let flag = Arc::new(AtomicBool::new(false));
        let flow = flow(&dir, &["read_numbers: {}", "watch: {}", "sum: 1", "write_file: DIR/out.jsonl"]);
        let flow = flow.state(dir.path("state"), "one").stop_on(flag.clone());
        flow.verb("watch", move |number: u64| {
            Ok::<_, Error>((flag.fetch_or(number >= last, SeqCst), number).1)
        })
        .run()
        .unwrap();
    }
    let sums = json_lines(&dir.read("out.jsonl"));
    assert!(
        sums.len() > 100_000 && sums.iter().enumerate().all(|(number, sum)| sum == number * (number + 1) / 2)
    );
}

#[test]
fn state_is_kept_for_later_runs_unless_its_run_is_given_up_or_it_no_longer_fits() {
    let dir = TestDir::new();
    let run = |until: u64, sum: &str, last: &str| {
        let text = steps(&[
            &format!("read_numbers: {until}"),
            &format!("name: total\n{sum}"),
            last,
            "write_file: ${ $params.out }",
        ]);
        Flow::new(text)
            .set("out", dir.path("out.jsonl").display())
            .registry(registry())
            .state(dir.path("state"), "one")
            .run()
    };
    let last_sum = || json_lines(&dir.read("out.jsonl")).pop().unwrap();
    run(4, "sum: 1", "map: .").unwrap();
    run(5000, "sum: 1", "map: if . > 10000000 then error(\"too much\") end").unwrap_err();
    for (until, expected) in [(3, 9), (2, 10), (3, 13)] {
        run(until, "sum: {modulus: 1}", "map: .").unwrap();
        assert_eq!(last_sum(), expected);
    }
    let refusal = run(2, "sum: 2", "map: .").unwrap_err().to_string();
    assert!(refusal.contains("its `modulus` was `1` and is now `2`"), "{refusal}");
}

#[test]
fn an_own_source_is_read_again_though_the_flow_has_not_changed() {
    let dir = TestDir::new();
    let list = ["read_numbers: 3", "dedupe: .", "write_memory: again"];
    for _ in 0..2 {
        let report = flow(&dir, &list).state(dir.path("state"), "one").run().unwrap();
        assert_eq!(report.steps[1].received, 3);
    }
    assert_eq!(WRITTEN.lock().unwrap()["again"], [0, 1, 2]);
}

#[test]
fn an_own_format_serves_files_and_fields_and_a_bad_record_fails_alone() {
    let dir = TestDir::new();
    dir.put("in.seg", "A*1~\r\n*2~\nB*3~C");
    let sink = "write_file: {path: DIR/out.txt.gz, format: segments}";
    flow(&dir, &["read_file: DIR/in.seg", "map: ., (select(. == [\"C\"]) | [\"~\"])", sink]).run().unwrap();
    assert_eq!(details(&dir), ["it has no tag", "a record of `segments` cannot hold '~'"]);
    assert_eq!(json_lines(&dir.read("bad.jsonl"))[0]["meta"]["line"], 2);
    let source = "read_file: {path: DIR/out.txt.gz, format: lines}";
    flow(&dir, &[source, "decode: segments", "write_file: DIR/out.jsonl"]).run().unwrap();
    assert_eq!(json_lines(&dir.read("out.jsonl")), [json!(["A", "1"]), json!(["B", "3"]), json!(["C"])]);
}

#[test]
fn the_example_writes_each_total_once_however_often_it_is_killed() {
    let dir = TestDir::new();
    for id in 1..=600 {
        dir.put(&format!("spool/{id}.json"), json!({"customer": "Ada", "cents": 1}).to_string());
    }
    dir.put(
        "flow.yaml",
        steps(&[
            "read_spool: spool",
            "running_total: {}",
            "throttle: 400/s",
            "log: ${ .total }",
            "write_file: out.pairs",
        ]),
    );
    let start = || {
        let mut command = std::process::Command::new(example_program("connector"));
        command.args(["run", "flow.yaml", "--state", "state"]).current_dir(dir.path(""));
        command.stderr(std::fs::File::create(dir.path("log")).unwrap()).spawn().unwrap()
    };
    for total in [": 250", ": 450"] {
        let child = start();
        eventually(|| dir.read("log").contains(total));
        kill(child);
    }
    assert!(start().wait().unwrap().success());
    assert_eq!(
        dir.lines("out.pairs"),
        Vec::from_iter((1..=600).map(|total| format!("customer=Ada&total={total}")))
    );
}
