//! `read_file`, `write_file` and the dead letter file, in real flows.
#![cfg(feature = "file")]

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_codec::{
    DecodeContext, DecodeError, Decoder, EncodeError, Format, Framer, LineFramer, Printer, ReadOptions,
    Record, Warn, WriteOptions,
};
use flyball_component::{Level, Logger, Registry, Services};
use flyball_flow::{Environment, Flow, Outcome, Submission};
use flyball_json::Value;
use flyball_store::Store;
use flyball_yaml::Document;
use parking_lot::Mutex;
use tempfile::TempDir;

/// A folder to run flows in. `DIR` in a flow stands for it.
struct TestDir {
    folder: TempDir,
    environment: Environment,
    warnings: Arc<Mutex<String>>,
}

impl TestDir {
    fn new() -> Self {
        let mut registry = Registry::default();
        flyball_operators::register(&mut registry);
        flyball_connectors::register(&mut registry);
        registry.formats.add(Words);
        let environment = Environment::new(Services::default(), registry);
        Self { folder: TempDir::new().unwrap(), environment, warnings: Arc::default() }
    }

    fn with_state() -> Self {
        let mut dir = Self::new();
        dir.environment.services.store = Some(Store::open(&dir.folder.path().join("state")).unwrap());
        dir
    }

    fn has(&self, name: &str) -> bool {
        self.folder.path().join(name).exists()
    }

    fn has_logged(&self, text: &str) -> bool {
        self.warnings.lock().contains(text)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    fn load(&self, flow: &str) -> Result<Flow, String> {
        let flow = flow.replace("DIR", self.folder.path().to_str().unwrap());
        let document = Document::parse("flow.yaml", &flow).unwrap();
        let path = self.folder.path().join("flow.yaml");
        let warnings = self.warnings.clone();
        let log = Logger::to_lines(Level::Warn, move |line| warnings.lock().push_str(&line.message));
        Flow::load(&path, document, &self.environment, Submission { log, ..Submission::default() })
            .map_err(|errors| errors.to_string())
    }

    fn run_until(&self, flow: &str, must_stop: impl Fn() -> bool) -> Outcome {
        let flow = self.load(flow).unwrap();
        flow.claim().unwrap();
        let deadline = Instant::now() + Duration::from_secs(60);
        flow.run_to_end(&self.environment, Logger::none(), || must_stop() || Instant::now() > deadline)
            .outcome
    }

    fn run(&self, flow: &str) {
        let outcome = self.run_until(flow, || false);
        assert!(outcome.error.is_none(), "{:?}", outcome.error);
    }
}

/// A format from outside: lists of words, with spaces between them.
struct Words;

impl Format for Words {
    fn name(&self) -> &str {
        "words"
    }

    fn extensions(&self) -> &[&str] {
        &["words"]
    }

    fn framer(&self, _: &ReadOptions, _: Warn) -> Box<dyn Framer> {
        Box::new(LineFramer::new(Self))
    }

    fn printer(&self, _: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(Self)
    }
}

impl Decoder for Words {
    fn decode(&self, line: &str, _: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        Ok(Value::Array(line.split(' ').map(Value::from).collect()))
    }
}

impl Printer for Words {
    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let words: Vec<_> = record.value.items().iter().map(Value::to_text).collect();
        out.extend(words.join(" ").bytes());
        out.push(b'\n');
        Ok(())
    }
}

#[test]
fn extensions_choose_the_format_and_the_compression() {
    let dir = TestDir::new();
    dir.write("in.csv", "id;price\n1;2,50\n2;3,75\n");
    dir.run("steps: [read_file: {path: DIR/in.csv, columns: {price: decimal}}, write_file: DIR/a.json.gz]");
    dir.run("steps: [read_file: DIR/a.json.gz, write_file: DIR/b.jsonl]");
    assert_eq!(dir.read("b.jsonl"), "{\"id\":\"1\",\"price\":2.50}\n{\"id\":\"2\",\"price\":3.75}\n");
}

#[test]
fn a_format_from_outside_serves_all_four_verbs() {
    let dir = TestDir::new();
    dir.write("in.words", "a b\nc d e\n");
    dir.run(
        "steps: [read_file: DIR/in.words, map: '[reverse]', encode: words, decode: words, write_file: {path: DIR/out, format: words}]",
    );
    assert_eq!(dir.read("out"), "b a\ne d c\n");
}

#[test]
fn each_message_can_choose_its_file_but_not_leave_the_folder() {
    let dir = TestDir::new();
    dir.write("in.jsonl", "{\"to\":\"a\"}\n{\"to\":\"../b\"}\n{\"to\":\"a\"}\n");
    dir.run("steps: [read_file: DIR/in.jsonl, write_file: 'DIR/out/${ .to }.csv']");
    assert_eq!(dir.read("out/a.csv"), "to\na\na\n");
    assert_eq!(dir.read("out/..%2Fb.csv"), "to\n../b\n");
}

#[test]
fn an_appended_table_keeps_its_header_and_delimiter() {
    let dir = TestDir::new();
    dir.write("in.jsonl", "{\"a\":3,\"b\":4}\n");
    dir.write("out.csv", "b;a\n2;1");
    dir.run("steps: [read_file: DIR/in.jsonl, write_file: {path: DIR/out.csv, append: true}]");
    assert_eq!(dir.read("out.csv"), "b;a\n2;1\n4;3\n");
}

#[test]
fn a_failed_run_leaves_the_output_as_it_was() {
    let dir = TestDir::new();
    dir.write("in.json", "[1, 2");
    dir.write("out.jsonl", "old\n");
    let outcome = dir.run_until("steps: [read_file: DIR/in.json, write_file: DIR/out.jsonl]", || false);
    let error = outcome.error.unwrap().to_string();
    assert!(
        error.ends_with("in.json:1: the list has no closing `]`; the file may have been cut short"),
        "{error}"
    );
    assert_eq!(dir.read("out.jsonl"), "old\n");
    assert_eq!(fs::read_dir(dir.folder.path()).unwrap().count(), 2);
}

#[test]
fn a_bad_record_becomes_a_dead_letter_with_its_text() {
    let dir = TestDir::new();
    dir.write("in.jsonl", "1\noops\n2\n");
    dir.run("{dead_letter: DIR/dead.jsonl, steps: [read_file: DIR/in.jsonl, write_file: DIR/out.jsonl]}");
    assert_eq!(dir.read("out.jsonl"), "1\n2\n");
    let letter: Value = dir.read("dead.jsonl").parse().unwrap();
    let meta = letter.field("meta").unwrap();
    assert_eq!(meta.field("raw").unwrap().to_text(), "oops");
    assert_eq!(meta.field("line").unwrap().to_text(), "2");
}

#[test]
fn raw_text_is_kept_only_if_an_expression_reads_it() {
    let dir = TestDir::new();
    dir.write("in.jsonl", "[ 1 ]\n");
    dir.run("steps: [read_file: DIR/in.jsonl, map: $meta.raw, write_file: DIR/raw.txt]");
    assert_eq!(dir.read("raw.txt"), "[ 1 ]\n");
    dir.run("# raw\nsteps: [read_file: DIR/in.jsonl, map: $meta | keys, write_file: DIR/keys.txt]");
    assert_eq!(dir.read("keys.txt"), "[\"file\",\"id\",\"index\",\"line\",\"time\"]\n");
}

#[test]
fn a_drop_folder_goes_on_from_its_checkpoint_and_cuts_back_later_output() {
    let dir = TestDir::with_state();
    let flow = "steps: [read_file: {path: DIR/in/, watch: true, settle: 10ms}, write_file: DIR/out.csv]";
    dir.write("in/a.jsonl", "{\"n\":1}\n");
    dir.run_until(flow, || dir.read("out.csv") == "n\n1\n");
    dir.write("out.csv", "n\n1\nwritten after the checkpoint\n");
    dir.write("in/b.jsonl", "{\"n\":2}\n");
    dir.run_until(flow, || dir.read("out.csv").ends_with("2\n"));
    assert_eq!(dir.read("out.csv"), "n\n1\n2\n");
}

#[test]
fn finished_files_are_moved_without_replacing_others() {
    let dir = TestDir::new();
    dir.write("in/a.txt", "new\n");
    dir.write("done/a.txt", "old\n");
    dir.run("steps: [read_file: {path: DIR/in/*.txt, done_dir: DIR/done}, write_file: DIR/out.txt]");
    assert_eq!(
        [dir.read("in/a.txt"), dir.read("done/a.txt"), dir.read("done/a-2.txt")],
        ["", "old\n", "new\n"]
    );
}

#[test]
fn a_letter_that_never_came_again_does_not_hide_that_of_a_later_file() {
    let dir = TestDir::with_state();
    let flow = "{dead_letter: DIR/dead.jsonl, steps: [read_file: {path: DIR/in/, watch: true, settle: 10ms, done_dir: DIR/done}]}";
    dir.write("in/a.jsonl", "oops\n");
    dir.run_until(flow, || dir.has("done/a.jsonl"));
    // This is what a kill leaves: a letter after the checkpoint.
    let letter = dir.read("dead.jsonl").replace("\"time\":\"2", "\"time\":\"1");
    dir.write("dead.jsonl", &(dir.read("dead.jsonl") + &letter));
    dir.write("in/a.jsonl", "oops\n");
    dir.run_until(flow, || dir.has("done/a-2.jsonl"));
    assert_eq!(dir.read("dead.jsonl").lines().count(), 3);
}

#[test]
#[cfg(feature = "exec")]
fn a_file_that_changes_while_it_is_processed_stays_with_a_warning_unless_it_is_only_touched() {
    for (change, is_moved) in [("touch -t 200001010000", true), ("echo 2 >>", false)] {
        let dir = TestDir::new();
        dir.write("in/a.txt", "1\n");
        let read = "read_file: {path: DIR/in/*.txt, done_dir: DIR/done}";
        dir.run(&format!("steps: [{read}, filter: '. == \"1\"', run: [sh, -c, '{change} DIR/in/a.txt']]"));
        assert_eq!(dir.has("done/a.txt"), is_moved);
        assert_eq!(dir.has_logged("a.txt: it has changed while it was processed"), !is_moved);
    }
}

#[test]
fn a_file_is_not_continued_in_another_form() {
    let dir = TestDir::with_state();
    let flow = |settings| {
        let read = "read_file: {path: DIR/in/, watch: true, settle: 10ms}";
        format!("steps: [{read}, {{name: out, write_file: {{path: DIR/out.csv, {settings}}}}}]")
    };
    dir.write("in/a.csv", "city,n\nKöln,1\n");
    dir.run_until(&flow(""), || dir.read("out.csv").contains("Köln"));
    dir.write("in/b.csv", "city,n\nBonn,2\n");
    for (settings, cause) in [
        ("delimiter: ';'", "another `delimiter`"),
        ("encoding: windows-1252", "another `encoding`"),
        ("delimiter: ';', append: true", "remove `delimiter`"),
    ] {
        let error = dir.run_until(&flow(settings), || false).error.unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
    dir.run_until(&flow("delimiter: ','"), || dir.read("out.csv").contains("Bonn"));
    assert_eq!(dir.read("out.csv"), "city,n\nKöln,1\nBonn,2\n");
}

#[test]
fn a_drop_folder_never_feeds_on_the_output_of_its_flow() {
    let flow = |path| {
        format!("steps: [read_file: {{path: DIR/in/, watch: true, settle: 10ms}}, write_file: '{path}']")
    };
    let dir = TestDir::new();
    dir.write("in/a.txt", "1\n");
    let error = dir.run_until(&flow("DIR/in/${ . }.txt"), || false).error.unwrap().to_string();
    assert!(error.contains("would read it again without end"), "{error}");
    dir.run_until(&flow("DIR/in/out.txt"), || dir.has_logged("out.txt: this flow writes it"));
    assert_eq!(dir.read("in/out.txt"), "1\n");
}

#[test]
fn files_without_text_stay_and_what_may_not_be_meant_gets_a_warning() {
    let dir = TestDir::new();
    let flow = "steps: [read_file: {path: DIR/in/*, done_dir: DIR/done, columns: {n: integer}}, write_file: DIR/out.txt]";
    dir.write("out.txt", "old\n");
    dir.run(flow);
    assert!(dir.has_logged("out.txt is replaced all the same"));

    dir.write("in/mark.csv", "\u{FEFF}");
    dir.run("steps: [generate: 0, write_file: DIR/in/nothing.csv.gz]");
    dir.write("in/a.json", "[1]");
    dir.run(flow);
    assert!(dir.has("in/mark.csv") && dir.has("in/nothing.csv.gz") && dir.has("done/a.json"));
    assert!(dir.has_logged("a.json: `columns` is for tables"));
}

#[test]
fn what_a_format_cannot_do_is_refused_when_the_flow_is_loaded() {
    let dir = TestDir::new();
    for (step, expected) in [
        ("decode: jsn", "`decode` cannot be `jsn`; did you mean `json`?"),
        ("write_file: {path: a, format: wrds}", "`format` cannot be `wrds`; did you mean `words`?"),
        ("write_file: {path: a, format: [csv]}", "`format` must be one of `jsonl`, `json`, "),
        ("write_file: {path: a.json, append: true}", "a JSON list cannot be appended to; use `jsonl`"),
        ("write_file: {path: a.words, root: r}", "`root` is for XML; remove it, or set `format: xml`"),
        ("encode: {format: xml, root: 1a}", "`1a` cannot be a name in XML"),
    ] {
        let error = dir.load(&format!("steps: [read_file: DIR/in.jsonl, {step}]")).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}
