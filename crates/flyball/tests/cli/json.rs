//! JSON and JSON Lines.

use crate::test_dir::{TestDir, steps};

#[test]
fn every_digit_survives_map_and_each_format() {
    let dir = TestDir::new();
    let record = "{\"id\":9007199254740995,\"amt\":12345678901234567.10,\"big\":1e400}\n";
    let flow = steps(&[
        "read_file: in.jsonl",
        "map: '{id, amt, big}'",
        "write_file: out.csv",
        "write_file: out.json",
        "write_file: '-'",
    ]);
    assert_eq!(dir.put("in.jsonl", record).run(&flow, &[]).ok(), record);
    assert_eq!(dir.read("out.csv"), "id,amt,big\n9007199254740995,12345678901234567.10,1e400\n");
    assert_eq!(dir.read("out.json"), format!("[\n{record}]\n"));
}

#[test]
fn a_json_file_gives_its_items_however_it_is_laid_out_and_however_it_arrives() {
    let expected = "{\"a\":\"]\\\"é\\\\\"}\n7\n\"x y\"\nnull\n";
    let layouts = [
        r#"[{"a":"]\"é\\"},7,"x y",null]"#,
        "\u{FEFF}[\r\n  {\r\n    \"a\": \"]\\\"\\u00e9\\\\\"\r\n  },\r\n  7 ,\r\n  \"x y\",\r\n  null,\r\n]\r\n",
        "{\"a\": \"]\\\"é\\\\\"}\n7\n\"x y\"\nnull",
    ];
    let flow = steps(&["read_file: {path: '-', format: json}", "write_file: '-'"]);
    for layout in layouts {
        assert_eq!(TestDir::new().records("in.json", layout).ok(), expected, "{layout}");
        assert_eq!(
            TestDir::new().pipe(&flow, layout.trim_start_matches('\u{FEFF}').as_bytes(), 1).ok(),
            expected,
            "{layout}"
        );
    }
    assert_eq!(TestDir::new().records("in.json", "[[1, 2], []]").ok(), "[1,2]\n[]\n");
}

#[test]
fn json_lines_may_have_blank_lines_spaces_and_any_line_end() {
    let text = "\u{FEFF}{\"a\": [1, 2]}\r\n\r\n  \n [3] \r\"\\/\"";
    assert_eq!(TestDir::new().records("in.ndjson", text).ok(), "{\"a\":[1,2]}\n[3]\n\"/\"\n");
}

#[test]
fn broken_json_names_its_line() {
    let cases = [
        ("in.json", "[\n{\"a\": 1},\n{\n  \"a\": 01\n}]", ["in.json:3:", "line 4, column 8"]),
        ("in.json", "[1,\n2\n3]", ["in.json:3:", "expected `,` or `]`"]),
        ("in.json", "[1,\n2,\n", ["in.json:3:", "cut short"]),
        ("in.json", "[1,\n{\"a\": [", ["in.json:2:", "the text ends"]),
        ("in.jsonl", "1\n\n{\n\"a\": 1}", ["in.jsonl:3:", "`format: json`"]),
    ];
    for (name, text, phrases) in cases {
        TestDir::new().records(name, text).fails(1, &phrases);
    }
}

#[test]
fn a_failed_run_does_not_close_the_list_that_it_printed() {
    let flow = steps(&["generate: 2", "map: 1 / (1 - .)", "write_file: {path: '-', format: json}"]);
    assert_eq!(TestDir::new().run(&flow, &[]).out, "[\n1");
}
