//! Any text is read as settings or refused with a location, and JSON means the same when it is read as YAML.

#![no_main]

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use flyball_json::{SyntaxError, Value};
use flyball_yaml::{ConfigError, Document, Expand, InvalidFile, Node, Scalar, Verbatim};
use serde::Deserialize;

/// Has a setting of each shape, under the keys that flows use.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    name: String,
    count: Option<NonZeroUsize>,
    rate: f64,
    offset: i8,
    watch: bool,
    tags: Vec<String>,
    format: Option<Format>,
    params: BTreeMap<String, String>,
    steps: Vec<Settings>,
    retry: Option<Box<Settings>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Csv,
    Jsonl,
}

/// Reads `=JSON` as that value, in place of `${ }`.
struct Json;

impl Expand for Json {
    fn expand(&self, scalar: &Scalar) -> Result<Option<Value>, ConfigError> {
        let Some(json) = scalar.text().strip_prefix('=') else { return Ok(None) };
        json.parse().map(Some).map_err(|error: SyntaxError| scalar.error_within(error.offset() + 1, "bad"))
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _timer = flyball_fuzz::abort_on_hang();
    let Ok(text) = str::from_utf8(bytes) else { return };
    let document = match Document::parse("a.yaml", text) {
        Ok(document) => document,
        Err(invalid) => return check_location(&invalid),
    };
    let root = document.root();
    let value = root.to_value(&Verbatim).unwrap();
    if let Ok(json) = text.parse::<Value>() {
        assert_eq!(value.to_string(), json.to_string());
    }
    let read = |node: &Node| node.read::<Settings>("the file", &Json).map(drop);
    if let Err(first) = read(root) {
        document.explain_all(root.all_errors(first, read)).iter().for_each(check_location);
    }
});

fn check_location(invalid: &InvalidFile) {
    let message = invalid.to_string();
    let location: Vec<_> = message.split(':').skip(1).take(2).map(str::parse::<usize>).collect();
    assert!(matches!(location[..], [Ok(1..), Ok(1..)]), "{message}");
}
