//! JSON is accepted and read as serde_json does it, under any projection, and however it is framed.

#![no_main]

use flyball_codec::ReadOptions;
use flyball_json::{Projection, Reader, Value, write_compacted};
use serde::de::IgnoredAny;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _timer = flyball_fuzz::abort_on_hang();
    for format in ["json", "jsonl"] {
        flyball_fuzz::read_in_any_split(format, &ReadOptions::default(), bytes);
    }
    let under_keys = ReadOptions {
        record_parents: ["a".into()].into(),
        record: Some("b".into()),
        ..ReadOptions::default()
    };
    let listed = flyball_fuzz::read_in_any_split("json", &under_keys, bytes);

    let Ok(text) = str::from_utf8(bytes) else { return };
    let whole = check_against_serde(text);
    if let Some(whole) = &whole {
        check_framing(text, whole);
        // A key that is given twice has all its lists read, and the value has only the last.
        if let Some(Value::Array(items)) = whole.field("a").and_then(|inner| inner.field("b"))
            && whole.to_string() == text
        {
            let found: Vec<String> = listed.into_iter().map(|record| record.unwrap().1).collect();
            assert_eq!(found, Vec::from_iter(items.iter().map(Value::to_string)));
        }
    }
    check_projections(text);
});

fn check_against_serde(text: &str) -> Option<Value> {
    let mut reader = Reader::new();
    let is_valid = serde_json::from_str::<IgnoredAny>(text).is_ok();
    let value = match reader.read(text, &Projection::all()) {
        Ok(value) => value,
        Err(error) => {
            assert!(!is_valid || error.to_string().contains("limit"), "refused: {error}");
            return None;
        }
    };
    assert!(is_valid, "accepted");
    let written = value.to_string();
    assert_eq!(written.parse::<Value>().unwrap().to_string(), written);
    // serde_json builds no value with a lone surrogate, a huge number or deep nesting.
    if let Ok(expected) = serde_json::from_str::<serde_json::Value>(text) {
        assert_eq!(serde_json::from_str::<serde_json::Value>(&written).unwrap(), expected);
    }
    // The text may repeat a key, so it is read again before it is compared.
    let mut compacted = Vec::new();
    write_compacted(text.as_bytes(), &mut compacted);
    let compacted = String::from_utf8(compacted).unwrap();
    assert_eq!(compacted.parse::<Value>().unwrap().to_string(), written);
    assert!(!reader.was_compact() || compacted == text);
    Some(value)
}

/// A file with a list has its items as records. Any other value is one record.
fn check_framing(text: &str, whole: &Value) {
    let expected: Vec<String> = match whole {
        Value::Array(items) => items.iter().map(Value::to_string).collect(),
        other => vec![other.to_string()],
    };
    let records = flyball_fuzz::read("json", &ReadOptions::default(), text.as_bytes(), usize::MAX);
    let found: Vec<String> = records.into_iter().map(|record| record.unwrap().1).collect();
    assert_eq!(found, expected);
}

/// One reader takes the text and each of its lines twice, so that it learns keys and then predicts them.
fn check_projections(text: &str) {
    let id = Projection::field("id", Projection::all());
    let nested = Projection::field("a", Projection::each(id.clone())).union(&id);
    for projection in [Projection::all(), Projection::surface(), Projection::each(id), nested] {
        let mut reader = Reader::new();
        for json in text.lines().chain([text]).chain(text.lines()) {
            let expected = json.parse().map(|whole| projected(&whole, &projection).to_string());
            let found = reader.read(json, &projection).map(|part| part.to_string());
            assert_eq!(found.ok(), expected.ok(), "{json} under {projection:?}");
        }
    }
}

fn projected(value: &Value, projection: &Projection) -> Value {
    match value {
        Value::Array(items) => Value::Array(
            items.iter().filter_map(|item| Some(projected(item, projection.of_items()?))).collect(),
        ),
        Value::Object(fields) => Value::Object(
            fields
                .iter()
                .filter_map(|(key, value)| Some((key.clone(), projected(value, projection.of_field(key)?))))
                .collect(),
        ),
        scalar => scalar.clone(),
    }
}
