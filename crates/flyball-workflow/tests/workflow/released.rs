//! State that a released binary has written, with an instance in the middle of each kind of task.
//!
//! `released/record.py` makes the recordings. If one of these tests fails, the code is wrong and not the recording.

use std::path::{Path, PathBuf};

use flyball_json::{Object, Value};
use flyball_workflow::{Awaited, Event, ExpressionConfig, Instance, Library, Note, Time};
use flyball_yaml::{Document, Files};
use serde::Deserialize;

use crate::support::Simulated;

/// Each recording, with the output that its instance must come to.
const OUTPUTS: [(&str, &str); 13] = [
    ("call", r#"["early\n",500,"answered"]"#),
    ("catch", r#""/do/0/attempt/try/0/fail""#),
    ("for", r#"{"items":[0,1,2]}"#),
    ("foreach", "[10,20]"),
    ("fork", r#"[{"branch":"quick"},{"branch":"slow"}]"#),
    ("function", r#""Hello, Ada""#),
    ("listen", r#"[{"order":7,"shop":"a"},{"order":7,"shop":"a"}]"#),
    ("raise", r#"{"repaired":true}"#),
    ("retry", r#""broken""#),
    ("switch", r#"{"repaired":true}"#),
    ("wait", "[3,1.50]"),
    ("while", r#"{"items":[1,2]}"#),
    ("workflow", r#""answered""#),
];

#[derive(Deserialize)]
struct Recording {
    library: String,
    state: String,
    parts: Vec<(u64, String)>,
    history: Vec<String>,
}

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/workflow/released").join(file)
}

impl Recording {
    fn read(name: &str) -> Self {
        serde_json::from_slice(&std::fs::read(path(&format!("{name}.json"))).unwrap()).unwrap()
    }

    fn instance(&self) -> Instance {
        Instance::restore::<String>(&self.state, || Ok(self.parts.clone())).unwrap()
    }

    fn number<T: for<'de> Deserialize<'de>>(&self, pointer: &str) -> T {
        let state: serde_json::Value = serde_json::from_str(&self.state).unwrap();
        T::deserialize(state.pointer(pointer).unwrap()).unwrap()
    }

    fn first_turn(&self) -> Time {
        self.number("/branches/0/frames/0/started")
    }
}

#[test]
fn a_released_instance_is_written_again_byte_for_byte() {
    for (name, _) in OUTPUTS {
        let recording = Recording::read(name);
        let saved = recording.instance().save().unwrap();
        assert_eq!(saved.state, recording.state, "{name}");
        assert!(saved.new_parts.is_empty() && saved.old_parts.is_empty(), "{name}");
    }
}

#[test]
fn a_new_instance_is_stored_as_the_release_stored_it() {
    // The answers in `call` came at times that only its recording knows.
    for (name, _) in OUTPUTS.into_iter().filter(|&(name, _)| name != "call") {
        let recording = Recording::read(name);
        let path = path(&format!("{name}.yaml"));
        let document = Document::parse(name, &std::fs::read_to_string(&path).unwrap()).unwrap();
        let (library, file) =
            Library::open(&path, &document, &Files::default(), &ExpressionConfig::default()).unwrap();
        let workflow = library.get(&file).unwrap();
        let seed = recording.number("/seed");
        let started = recording.number("/started");
        let mut instance = Instance::new(workflow, "default", Object::new().into(), seed, started);
        let mut world = Simulated { now: recording.first_turn(), ..Simulated::default() };
        instance.advance(workflow, &mut world, recording.first_turn());

        let saved = instance.save().unwrap();
        assert_eq!(library.save(), recording.library, "{name}");
        assert_eq!(saved.state, recording.state, "{name}");
        assert_eq!(saved.new_parts, recording.parts, "{name}");
        assert_eq!([serde_json::to_string(&world.notes).unwrap()], *recording.history, "{name}");
    }
}

#[test]
fn a_released_instance_goes_on_to_its_output() {
    let repaired = ExpressionConfig {
        environment: Object::from_iter([("REPAIRED", "yes".into())]),
        ..ExpressionConfig::default()
    };
    for (name, output) in OUTPUTS {
        let recording = Recording::read(name);
        let file = format!("{name}.yaml");
        let library = Library::restore(&recording.library, &file, &repaired).unwrap();
        let workflow = library.get(&file).unwrap();
        let mut instance = recording.instance();
        // After each wait, and before each timeout.
        let now = recording.first_turn() + 90 * 60 * 1_000_000;
        let mut world = Simulated::default();
        for (kind, order) in [("other", 0), ("other", 0), ("packed", 6), ("packed", 7)] {
            let json =
                format!(r#"{{"type":"{kind}","source":"s","id":"i","data":{{"order":{order},"shop":"a"}}}}"#);
            world.events.push((now, Event::new(json.parse().unwrap()).unwrap()));
        }
        for Awaited::Call(serial) | Awaited::Workflow(serial) in instance.awaited(workflow) {
            instance.answer(serial, Ok(Value::from("answered")), now);
        }
        instance.resume(workflow, &mut world, now);
        instance.advance(workflow, &mut world, now);
        assert_eq!(instance.ending().expect(name).unwrap().to_string(), output, "{name}");
    }
}

#[test]
fn every_note_keeps_its_stored_name() {
    use Note::{Cancelled, Completed, Faulted, Resumed, Retried, Skipped, Started};
    let notes = [Started, Skipped, Completed, Faulted, Retried, Cancelled, Resumed];
    let json = r#"["started","skipped","completed","faulted","retried","cancelled","resumed"]"#;
    assert_eq!(serde_json::to_string(&notes).unwrap(), json);
    assert_eq!(serde_json::from_str::<Vec<Note>>(json).unwrap(), notes);
}

#[test]
fn an_instance_without_its_parts_or_its_end_is_damaged() {
    let recording = Recording::read("for");
    let error =
        |state: &str| Instance::restore::<String>(state, || Ok(Vec::new())).err().unwrap().to_string();
    assert_eq!(error(&recording.state), "an instance is damaged: a part is missing");
    assert!(error(&recording.state[..100]).starts_with("an instance is damaged: EOF"));
}
