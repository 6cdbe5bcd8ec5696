//! Seeded random messages come back from each format as they went in, through files and through `encode` and `decode`.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::test_dir::{PRINT, TestDir, json_lines, steps};

const PIECES: [&str; 22] = [
    "a", "Z", "0", "007", " ", "\t", "\n", "\r\n", "\"", "'", ",", ";", "<", "&amp;", "]]>", "=", "é", "大",
    "🚚", "\\", "_x0041_", "null",
];
const NAMES: [&str; 5] = ["id", "name", "Größe", "a-b", "line"];

fn text(random: &mut Rng) -> Value {
    String::from_iter((0..random.usize(1..6)).map(|_| PIECES[random.usize(..PIECES.len())])).into()
}

fn any(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => random.i64(..).into(),
        3 => text(random),
        4 => (0..random.u8(..4)).map(|_| any(random, depth - 1)).collect(),
        _ => Value::Object(
            (0..random.u8(..4))
                .map(|_| (text(random).as_str().unwrap().into(), any(random, depth - 1)))
                .collect(),
        ),
    }
}

fn element(random: &mut Rng, depth: u8) -> Value {
    let mut fields = Map::new();
    for name in NAMES.into_iter().filter(|_| depth > 0) {
        match random.u8(..8) {
            0 => fields.insert(format!("@{name}"), text(random)),
            1 => fields.insert(name.into(), element(random, depth - 1)),
            2 => {
                fields.insert(name.into(), (0..random.u8(2..4)).map(|_| element(random, depth - 1)).collect())
            }
            _ => None,
        };
    }
    match (fields.is_empty(), random.bool().then(|| text(random))) {
        (true, own) => own.unwrap_or_default(),
        (false, own) => {
            Value::Object(fields.into_iter().chain(own.map(|own| ("#text".into(), own))).collect())
        }
    }
}

fn row(random: &mut Rng) -> Value {
    json!({"id": format!("{:04}", random.u16(..9999)), "name": text(random), "note": text(random)})
}

fn typed_row(random: &mut Rng) -> Value {
    json!({"id": random.i64(..), "name": text(random), "paid": random.bool(), "share": f64::from(random.i16(..)) + 0.25})
}

#[track_caller]
fn round_trip(format: &str, [writing, reading]: [&str; 2], make: impl Fn(&mut Rng) -> Value) {
    for seed in 0..4 {
        let (dir, mut random) = (TestDir::new(), Rng::with_seed(seed));
        let messages = Vec::from_iter((0..300).map(|_| make(&mut random)));
        let (write, read) = (
            format!("write_file: {{path: out.{format}, {writing}}}"),
            format!("read_file: {{path: out.{format}, {reading}}}"),
        );
        dir.put("in.json", json!(messages).to_string())
            .run(&steps(&["read_file: in.json", &write]), &[])
            .ok();
        let mut results = vec![dir.run(&steps(&[&read, PRINT]), &[]).ok()];
        if format != "xlsx" {
            let (encode, decode) = (
                format!("encode: {{format: {format}, {writing}}}"),
                format!("decode: {{format: {format}, {reading}}}"),
            );
            let one = if format == "json" { "map: ." } else { "map: '[.]'" };
            results.push(dir.run(&steps(&["read_file: in.json", one, &encode, &decode, PRINT]), &[]).ok());
        }
        for back in results.iter().map(|result| json_lines(result)) {
            messages.iter().zip(&back).for_each(|(message, back)| assert_eq!(message, back, "seed {seed}"));
            assert_eq!(back.len(), messages.len(), "seed {seed}");
        }
    }
}

#[test]
fn json_and_lines_do() {
    round_trip("jsonl", ["", ""], |random| any(random, 3));
    round_trip("json", ["", ""], |random| any(random, 3));
    round_trip("lines", ["", ""], |random| text(random).as_str().unwrap().replace(['\n', '\r'], "").into());
}

#[test]
fn tables_do() {
    let columns = "columns: {id: integer, paid: boolean, share: decimal}";
    for format in ["csv", "tsv", "xlsx"] {
        round_trip(format, ["", ""], row);
        round_trip(format, ["", columns], typed_row);
    }
}

#[test]
fn xml_does() {
    round_trip("xml", ["record: line", "record: line"], |random| element(random, 3));
}
