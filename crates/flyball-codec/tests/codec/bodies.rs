use flyball_codec::{
    ColumnType, EncodeError, ReadOptions, WriteOptions, decode_all, decode_body, encode_body, ignore_warnings,
};

use crate::support::{format, json};

#[test]
fn a_body_is_one_value_or_a_list_of_records() {
    for (name, body, value) in [
        ("json", "[1,2]", "[1,2]"),
        ("jsonl", "1\n", "[1]"),
        ("csv", "a,b\n1,2\n", r#"[{"a":"1","b":"2"}]"#),
        ("xml", "<a b=\"1\">c</a>", r##"{"a":{"@b":"1","#text":"c"}}"##),
        ("lines", "a\nb\n", r#"["a","b"]"#),
    ] {
        let format = format(name);
        assert_eq!(decode_body(&*format, body.as_bytes()).unwrap().to_string(), value);
        assert_eq!(encode_body(&*format, &WriteOptions::default(), &json(value)).unwrap(), body.as_bytes());
    }
}

#[test]
#[cfg(feature = "xlsx")]
fn a_workbook_can_be_a_body() {
    let rows = r#"[{"a":1.5,"b":"x"}]"#;
    let body = encode_body(&*format("xlsx"), &WriteOptions::default(), &json(rows)).unwrap();
    assert_eq!(decode_body(&*format("xlsx"), &body).unwrap().to_string(), rows);
}

#[test]
fn a_body_is_read_in_the_encoding_that_it_declares() {
    let body = b"<?xml version='1.0' encoding='iso-8859-1'?><a>\xE9</a>";
    assert_eq!(decode_body(&*format("xml"), body).unwrap().to_string(), r#"{"a":"é"}"#);
    assert_eq!(decode_body(&*format("lines"), body).unwrap_err().to_string(), "this is not valid UTF-8");
}

#[test]
fn typed_columns_are_read_as_the_table_spells_them() {
    let columns = [("price", ColumnType::Decimal), ("day", ColumnType::Date)].into_iter().collect();
    let options = ReadOptions { columns, ..ReadOptions::default() };
    let body = b"Report\n\nPrice;Day\n1.234,50;31.01.2024\n";
    let records = decode_all(&*format("csv"), &options, body, ignore_warnings()).unwrap();
    assert_eq!(records[0].to_string(), r#"{"price":1234.50,"day":"2024-01-31"}"#);
}

#[test]
fn one_bad_record_fails_the_body_and_is_named() {
    let error = decode_body(&*format("jsonl"), b"1\nx\n").unwrap_err();
    assert!(error.to_string().starts_with("line 2 of the text: not valid JSON"), "{error}");
}

#[test]
fn a_row_that_does_not_fit_is_an_error_of_that_record() {
    let rows = json(r#"[{"a":1},{"b":2}]"#);
    let error = encode_body(&*format("csv"), &WriteOptions::default(), &rows).unwrap_err();
    assert!(
        matches!(error, EncodeError::Record(reason) if reason.starts_with("the table has no column `b`"))
    );
}
