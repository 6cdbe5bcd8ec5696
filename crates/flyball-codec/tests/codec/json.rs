use flyball_codec::ReadOptions;

use crate::support::{read_bytes, read_quietly, with};

fn under_data_items() -> ReadOptions {
    with(|options| {
        options.record_parents = ["data".into()].into();
        options.record = Some("items".into());
    })
}

#[test]
fn the_items_of_the_list_that_record_names_are_the_records() {
    let page = r#"{"items": [0], "n": 10, "s": "]\" }", "d\u0061ta": {"x": {"items": [0]}, "items": [1, {"a": []}], "y": true}, "z": null}"#;
    let text = format!("{page}\n{{\"data\": {{\"items\": null}}}}{page}");
    assert_eq!(read_quietly("json", &under_data_items(), text), "1 {'a':[]} 1 {'a':[]}");
}

#[test]
fn what_lies_around_the_list_may_be_larger_than_a_record() {
    let options = ReadOptions { max_record_bytes: 100, ..under_data_items() };
    let text = format!("{{\"other\": [{}0],\n\"data\": {{\"items\": [7]}}}}", "0,".repeat(300_000));
    assert_eq!(read_bytes("json", &options, text.as_bytes()), ["2 7"]);
}

#[test]
fn a_list_that_is_missing_or_cut_short_is_an_error() {
    for (text, reason) in [
        (r#"{"data": {"item": []}}"#, "did you mean `item`"),
        (r#"{"data": {"items": {}}}"#, "`items` is not a list"),
        (r#"{"data": {"items": [{"id": 2,"#, "stop: the text ends inside this record"),
        (r#"{"data": {"items": [1]}"#, "cut short"),
        (r#"{"data": {"items": [1], "x": "y"#, "cut short"),
    ] {
        assert!(read_quietly("json", &under_data_items(), text).contains(reason), "{text}");
    }
}
