//! Output files.

use crate::test_dir::{Run, TestDir, json_lines, steps};

fn write(dir: &TestDir, messages: &str, settings: &str) -> Run {
    dir.put("in.jsonl", messages)
        .run(&steps(&["read_file: in.jsonl", &format!("write_file: {settings}")]), &[])
}

#[test]
fn a_table_follows_its_header_whatever_the_order_of_fields() {
    let dir = TestDir::new();
    let messages = "{\"a\":\"x,y\",\"b\":null}\n{\"b\":[1,\"z\"],\"a\":true}\n{\"b\":1.50}\n";
    write(&dir, messages, "out.csv").ok();
    assert_eq!(dir.read("out.csv"), "a,b\n\"x,y\",\ntrue,\"[1,\"\"z\"\"]\"\n,1.50\n");
}

#[test]
fn a_field_without_a_column_fails_unless_the_columns_are_declared() {
    let dir = TestDir::new();
    let messages = "{\"a\":1}\n{\"a\":2,\"b\":3,\"c\":4}\n";
    write(&dir, messages, "out.csv").fails(1, &["in.jsonl:2:", "no column `b`", "`columns`"]);
    write(&dir, messages, "{path: out.csv, columns: [b, a], delimiter: ;}").ok();
    assert_eq!(dir.read("out.csv"), "b;a\n;1\n3;2\n");
}

#[test]
fn a_spreadsheet_gets_text_that_it_will_not_run() {
    let dir = TestDir::new();
    write(&dir, r#"{"a":"=1+1","b":"-2.5","c":-3,"@d":"-x"}"#, "{path: out.csv, for_spreadsheet: true}").ok();
    assert_eq!(dir.read("out.csv"), "\u{FEFF}a,b,c,'@d\r\n'=1+1,-2.5,-3,'-x\r\n");
}

#[test]
fn no_messages_give_a_valid_empty_file() {
    let dir = TestDir::new();
    for name in ["out.json", "out.jsonl", "out.csv", "out.jsonl.gz", "out.csv.zst"] {
        write(&dir, "", name).ok();
        assert_eq!(dir.records(name, std::fs::read(dir.path(name)).unwrap()).ok(), "");
    }
    assert_eq!(dir.json("out.json"), serde_json::json!([]));
    write(&dir, "", "{path: out.csv, columns: [a, b]}").ok();
    assert_eq!(dir.read("out.csv"), "a,b\n");
}

#[test]
fn appending_keeps_the_layout_of_the_file() {
    let dir = TestDir::new();
    dir.put("out.csv", "b;a\r\n1;2");
    write(&dir, r#"{"a":4,"b":3}"#, "{path: out.csv, append: true}").ok();
    assert!(dir.read("out.csv").starts_with("b;a\r\n1;2") && dir.read("out.csv").ends_with("\n3;4\r\n"));
    write(&dir, r#"{"a":4}"#, "{path: out.csv, append: true, columns: [a]}")
        .fails(1, &["out.csv", "`b`, `a`"]);
    for name in ["new.csv", "new.csv.gz", "new.jsonl.zst"] {
        for message in [r#"{"a":"1"}"#, r#"{"a":"2"}"#] {
            write(&dir, message, &format!("{{path: {name}, append: true}}")).ok();
        }
        assert_eq!(
            dir.records(name, std::fs::read(dir.path(name)).unwrap()).ok(),
            "{\"a\":\"1\"}\n{\"a\":\"2\"}\n"
        );
    }
}

#[test]
fn a_flow_can_replace_its_own_input() {
    let dir = TestDir::new();
    dir.put("n.jsonl", "1\n2\n")
        .run(&steps(&["read_file: n.jsonl", "map: . * 2", "write_file: n.jsonl"]), &[])
        .ok();
    assert_eq!(dir.read("n.jsonl"), "2\n4\n");
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_permissions_and_its_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let dir = TestDir::new();
    dir.put("real.jsonl", "old\n");
    std::fs::set_permissions(dir.path("real.jsonl"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real.jsonl", dir.path("link.jsonl")).unwrap();
    write(&dir, "1", "link.jsonl").ok();
    assert_eq!(dir.read("real.jsonl"), "1\n");
    assert_eq!(dir.path("real.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn messages_can_choose_among_more_files_than_are_kept_open() {
    let dir = TestDir::new();
    dir.run(&steps(&["generate: 20000", "map: '{n: .}'", "write_file: out/${ .n % 200 }.csv.gz"]), &[]).ok();
    assert_eq!(dir.list("out").len(), 200);
    let printed =
        dir.run(&steps(&["read_file: out/7.csv.gz", "map: .n | tonumber", "write_file: '-'"]), &[]).ok();
    assert_eq!(json_lines(&printed), Vec::from_iter((7..20_000).step_by(200)));
}

#[test]
fn two_steps_that_choose_one_file_fail_the_run() {
    let dir = TestDir::new();
    let flow = steps(&["generate: 1", "write_file: out/${ . }.txt", "write_file: out/${ . }.txt"]);
    dir.run(&flow, &[]).fails(1, &["out/0.txt", "another step writes it too"]);
    assert_eq!(dir.list("out"), [""; 0]);
}

#[test]
fn a_message_cannot_steer_its_file_out_of_the_folder() {
    let dir = TestDir::new();
    write(&dir, "\"../up\"\n\"..\"\n\"Süd 1\"\n", "out/${ . }/x.txt").ok();
    assert_eq!(dir.list("out"), ["%2E%2E", "..%2Fup", "Süd 1"]);
    write(&dir, "\"a/../../up.txt\"", "${ . }").fails(1, &["in.jsonl:1:", "`..`"]);
    write(&dir, "{}", "out/${ .name }.txt").fails(1, &["is null"]);
}
