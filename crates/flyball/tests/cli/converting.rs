//! `decode`, `encode`, `validate` and exact amounts.

use crate::test_dir::{PRINT, Run, TestDir, steps};

fn through(message: &str, step: &str) -> Run {
    let dir = TestDir::new();
    dir.put("order.schema.json", r##"{"required": ["id"], "properties": {"lines": {"items": {"$ref": "#/$defs/n"}}}, "$defs": {"n": {"type": "integer"}}}"##);
    dir.put("in.jsonl", message).run(&steps(&["read_file: in.jsonl", step, PRINT]), &[])
}

#[test]
fn text_in_a_message_is_decoded_and_encoded() {
    for (message, step, expected) in [
        (r#""[1, 19.90]""#, "decode: json", "[1,19.90]"),
        (
            r#""a;b\n1;2\n3;4""#,
            "decode: {format: csv, columns: {b: integer}}",
            r#"{"a":"1","b":2} {"a":"3","b":4}"#,
        ),
        (r#"{"body":"<r>1</r>"}"#, "decode: {format: xml, from: .body, into: body}", r#"{"body":{"r":"1"}}"#),
        (
            r#"{"stdout":"a\nb\n"}"#,
            "decode: {format: lines, from: .stdout, into: stdout}",
            r#"{"stdout":["a","b"]}"#,
        ),
        (r#"{"r":{"@n":1,"a":"<"}}"#, "encode: xml", r#""<r n=\"1\"><a>&lt;</a></r>""#),
        (
            r#"{"rows":[{"a":"=1"},{"a":2}]}"#,
            "encode: {format: csv, from: .rows, into: rows}",
            r#"{"rows":"a\n=1\n2\n"}"#,
        ),
    ] {
        assert_eq!(through(message, step).ok().trim().replace('\n', " "), expected);
    }
    through(r#""<r>\n<a></r>""#, "decode: xml").fails(1, &["in.jsonl:1", "line 2, column 4"]);
    through("{}", "decode: json").fails(1, &["needs text", "`from`"]);
    through("{}", "encode: xlsx").fails(2, &["not text"]);
}

#[test]
fn a_record_that_is_never_found_gets_one_warning() {
    let run = through("\"<r><item/></r>\"\n\"<r><item/></r>\"", "decode: {format: xml, record: iten}");
    assert_eq!(run.err.matches("did you mean `item`").count(), 1, "{run:?}");
    assert_eq!(run.ok(), "");
}

#[test]
fn a_message_that_does_not_fit_its_schema_fails_with_the_place() {
    assert_eq!(through(r#"{"id":1.50}"#, "validate: order.schema.json").ok(), "{\"id\":1.50}\n");
    through(r#"{"id":1,"lines":[1,"2"]}"#, "validate: order.schema.json")
        .fails(1, &["in.jsonl:1", "at /lines/1"]);
    through("{}", "validate: {schema: {required: [id]}}").fails(1, &["\"id\" is a required property"]);
    through("{}", "validate: {schema: {type: 5}}").fails(2, &["flow.yaml:3:", "not a valid JSON Schema"]);
    through("{}", "validate: {schema: {$ref: 'http://127.0.0.1:1/schema'}}").fails(2, &["flow.yaml:3:"]);
}

#[test]
fn amounts_are_exact() {
    for (message, expression, expected) in [
        (r#"[0.10, "0.20", " 1e2 "]"#, "decimal_sum", "100.30"),
        ("[12345678901234567.10, -0.11]", "decimal_sum", "12345678901234566.99"),
        ("[]", "[decimal_sum, decimal_product]", "[0,1]"),
        (r#"["19.99", 3, 1.19]"#, "decimal_product", "71.3643"),
        (
            r#"[1.005, "-2.345", 2.344, 7, -0.001, 0.995]"#,
            "map(decimal_round(2))",
            "[1.01,-2.35,2.34,7.00,0.00,1.00]",
        ),
        (
            "1250",
            "[decimal_round(-2), (. / 100 | decimal_round(0)), decimal_sum(., 0.5)]",
            "[1300,13,1250.5]",
        ),
    ] {
        assert_eq!(through(message, &format!("map: '{expression}'")).ok().trim(), expected);
    }
    for message in [r#"["1,5"]"#, "[null]", r#"["nan"]"#, r#"["infinity"]"#, "[1e999999999]"] {
        through(message, "map: decimal_sum").fails(1, &["is not an amount"]);
    }
}
