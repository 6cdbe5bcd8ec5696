use std::io::{Cursor, Write};
use std::path::Path;

use fastrand::Rng;
use flyball_codec::{
    Compression, Jsonl, ReadOptions, Record, RecordReader, Start, WriteOptions, decompress, ignore_warnings,
};
use flyball_json::{Object, Value};

use crate::support::{Trickle, format, json, read, read_bytes, write};

/// Text with the characters that formats have to escape.
fn awkward_text(random: &mut Rng) -> String {
    let pieces = ["a", "é", "𝄞", " ", ",", ";", "\t", "\"", "\\", "\n", "<", "&", "]", "}", "</row>", "]]>"];
    let middle: String = (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).collect();
    format!("x{middle}x")
}

fn awkward_records(name: &str, random: &mut Rng) -> Vec<Value> {
    let count = random.usize(1..30);
    let record = |index: usize| -> Value {
        if name == "lines" {
            return awkward_text(random).replace('\n', "").into();
        }
        let fields = [("id", index.to_string()), ("a", awkward_text(random)), ("b", awkward_text(random))];
        Object::from_iter(fields.map(|(key, text)| (key, Value::from(text)))).into()
    };
    (0..count).map(record).collect()
}

fn row_options() -> (WriteOptions, ReadOptions) {
    let record = Some("row".to_string());
    (
        WriteOptions { record: record.clone(), ..WriteOptions::default() },
        ReadOptions { record, ..ReadOptions::default() },
    )
}

#[test]
fn every_format_reads_back_what_it_wrote() {
    let (write_options, read_options) = row_options();
    for name in flyball_codec::Formats::default().names().filter(|&name| name != "rushti") {
        for seed in 0..20 {
            let records = awkward_records(name, &mut Rng::with_seed(seed));
            let bytes = write(&*format(name), &write_options, &records);
            let found = read_bytes(name, &read_options, &bytes);
            let found: Vec<_> = found.iter().map(|record| record.split_once(' ').unwrap().1).collect();
            let expected: Vec<_> = records.iter().map(Value::to_string).collect();
            assert_eq!(found, expected, "{name}, seed {seed}");
        }
    }
}

#[test]
fn any_split_into_reads_gives_the_same_records_and_lines() {
    let (write_options, mut read_options) = row_options();
    // A guess is made from the rows that have arrived, so it may depend on the split.
    read_options.skip_rows = Some(0);
    for name in ["jsonl", "json", "csv", "tsv", "xml", "lines"] {
        for seed in 0..100 {
            let mut random = Rng::with_seed(seed);
            let text = write(&*format(name), &write_options, &awkward_records(name, &mut random));
            let text = String::from_utf8(text).unwrap();
            let bytes = if random.bool() { text.replace('\n', "\r\n") } else { text }.into_bytes();
            let whole = read_bytes(name, &read_options, &bytes);
            let max_read = random.choice([1, 3, 17, 200]).unwrap();
            let trickle = Trickle { bytes: Cursor::new(bytes), random, max_read };
            assert_eq!(read(&*format(name), &read_options, trickle), whole, "{name}, seed {seed}");
        }
    }
}

#[test]
fn a_line_end_that_is_split_after_a_skipped_row_counts_once() {
    let options = ReadOptions { skip_rows: Some(1), ..ReadOptions::default() };
    let input = std::io::Read::chain(Cursor::new("title\r"), Cursor::new("\na,b\r\n1,2\r\n"));
    assert_eq!(read(&*format("csv"), &options, input), [r#"3 {"a":"1","b":"2"}"#]);
}

#[test]
fn text_outside_the_root_is_reported_on_its_own_line() {
    let found = read_bytes("xml", &ReadOptions::default(), b"<?xml version='1.0'?>\n\nstray<a/>");
    assert!(found[0].starts_with("input:3: not valid XML at line 3, column 1: there is text"), "{found:?}");
}

#[test]
fn a_bad_record_does_not_stop_the_others() {
    let found = read_bytes("jsonl", &ReadOptions::default(), b"1\n\n{\"a\"\n\"\xFF\"\n2");
    assert_eq!(found.len(), 4);
    assert_eq!(found[0], "1 1");
    assert!(found[1].starts_with("3 bad: not valid JSON at character"), "{found:?}");
    assert!(found[2].starts_with("4 bad: the record is not valid UTF-8"), "{found:?}");
    assert_eq!(found[3], "5 2");
}

#[test]
fn a_record_over_the_limit_ends_the_stream_after_those_before_it() {
    let options = ReadOptions { max_record_bytes: 4, ..ReadOptions::default() };
    assert_eq!(
        read_bytes("lines", &options, b"abcd\nabcde\nf\n"),
        [
            "1 \"abcd\"",
            "input:2: the record is larger than the limit of 4 B; check `format`, or raise `limits.record`"
        ]
    );
}

#[test]
fn an_error_in_xml_has_its_line_and_column() {
    let found = read_bytes("xml", &row_options().1, "<r>\n é <row>a & b</row></r>".as_bytes());
    assert!(found[0].starts_with("2 bad: not valid XML at line 2, column 11: "), "{found:?}");
}

#[test]
fn text_is_read_in_its_given_marked_or_declared_encoding() {
    let given = ReadOptions { encoding: Some("latin-1".parse().unwrap()), ..ReadOptions::default() };
    assert_eq!(read_bytes("lines", &given, b"\xE9"), ["1 \"é\""]);
    assert_eq!(read_bytes("lines", &given, b"\xFF\xFE\xE9\x00"), ["1 \"é\""]);
    let declared = b"<?xml version='1.0' encoding='iso-8859-1'?><a>\xE9</a>";
    assert_eq!(read_bytes("xml", &ReadOptions::default(), declared), [r#"1 {"a":"é"}"#]);
}

#[test]
fn a_byte_order_mark_overrides_a_declared_encoding_that_is_unknown() {
    let document = "\u{feff}<?xml version='1.0' encoding='unicode-8'?><a>é</a>";
    assert_eq!(read_bytes("xml", &ReadOptions::default(), document.as_bytes()), [r#"1 {"a":"é"}"#]);
}

#[test]
fn skipping_goes_on_at_the_record_with_that_index() {
    let bytes = Cursor::new("0\n1\n\n2\n3\n");
    let mut reader = RecordReader::new(&Jsonl, &ReadOptions::default(), bytes, ignore_warnings()).unwrap();
    reader.skip_to(2).unwrap();
    let chunk = reader.next_chunk(1).unwrap().unwrap();
    assert_eq!(chunk.record_count(), 1);
    assert_eq!(chunk.first_index(), 2);
    assert_eq!(chunk.line(0), 4);
    assert_eq!(chunk.bytes(0), b"2");
}

#[test]
fn a_compressed_stream_can_be_added_to() {
    for path in ["a.jsonl.gz", "a.ZST"].map(Path::new) {
        let mut bytes = Vec::new();
        for text in ["1\n", "2\n"] {
            let mut writer = Compression::of_path(path).unwrap().writer(bytes).unwrap();
            writer.write_all(text.as_bytes()).unwrap();
            bytes = writer.finish().unwrap();
        }
        let options = ReadOptions::default();
        assert!(read_bytes("jsonl", &options, &bytes)[0].starts_with("input:1: this is compressed"));
        assert_eq!(read(&Jsonl, &options, decompress(Cursor::new(bytes), path).unwrap()), ["1 1", "2 2"]);
    }
}

#[test]
fn an_xml_output_goes_on_from_a_released_snapshot() {
    let first = format("xml").printer(&WriteOptions::default());
    let value = json(r#"{"a":1}"#);
    first.opening(Start { first: Some(&value), ..Start::default() }).unwrap();
    first.print(Record::new(&value), &mut Vec::new()).unwrap();
    let released = r#"["undecided","<a>1</a>\n"]"#;
    assert_eq!(first.snapshot().unwrap().to_string(), released);

    let second = format("xml").printer(&WriteOptions::default());
    second.restore(&json(released));
    let mut out = Vec::new();
    second.print(Record::new(&json(r#"{"a":2}"#)), &mut out).unwrap();
    assert_eq!(out, b"<records>\n<a>1</a>\n<a>2</a>\n");
}
