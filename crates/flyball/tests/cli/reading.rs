//! Paths, globs and compression.

use std::io::Write;

use crate::test_dir::{TestDir, steps};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_glob_reads_its_files_in_order_each_in_its_own_format() {
    let dir = TestDir::new();
    dir.put("in/b.csv", "n\n2\n").put("in/a.jsonl.gz", gzip("{\"n\":1}\n")).put("in/.hidden.csv", "n\n9\n");
    dir.put("in/sub/c.json.zst", zstd::encode_all(&b"[{\"n\":3}]"[..], 1).unwrap());
    let printed =
        dir.run(&steps(&["read_file: in/**/*", "map: '[$meta.file, .n]'", "write_file: '-'"]), &[]).ok();
    assert_eq!(printed, "[\"in/a.jsonl.gz\",1]\n[\"in/b.csv\",\"2\"]\n[\"in/sub/c.json.zst\",3]\n");
}

#[test]
fn a_file_whose_name_looks_like_a_glob_is_read() {
    assert_eq!(TestDir::new().records("orders[1].jsonl", "1\n").ok(), "1\n");
}

#[test]
fn missing_input_fails_the_run() {
    let dir = TestDir::new();
    dir.put("folder/x.bin", "");
    for (path, reason) in [
        ("absent.csv", "No such file"),
        ("*.csv", "no file matches"),
        ("folder", "folder/*.csv"),
        ("folder/*", "set `format`"),
    ] {
        dir.run(&steps(&[&format!("read_file: '{path}'"), "write_file: out.csv"]), &[]).fails(1, &[reason]);
        assert_eq!(dir.list("."), ["flow.yaml", "folder"]);
    }
}

#[test]
fn joined_archives_are_read_to_the_end_and_cut_ones_are_an_error() {
    let dir = TestDir::new();
    assert_eq!(dir.records("in.jsonl.gz", [gzip("1\n"), gzip("2\n")].concat()).ok(), "1\n2\n");
    let text = "1234\n".repeat(1000);
    for (name, whole) in
        [("cut.jsonl.gz", gzip(&text)), ("cut.jsonl.zst", zstd::encode_all(text.as_bytes(), 1).unwrap())]
    {
        dir.records(name, &whole[..whole.len() - 5]).fails(1, &[name, "cannot be read"]);
    }
}

#[test]
fn lines_are_strings_and_empty_ones_count() {
    assert_eq!(
        TestDir::new().records("in.txt", "a \"b\"\r\n\r\n007").ok(),
        "\"a \\\"b\\\"\"\n\"\"\n\"007\"\n"
    );
}
