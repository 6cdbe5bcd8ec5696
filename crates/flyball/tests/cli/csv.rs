//! Tables as people really save them.

use serde_json::{Value, json};

use crate::test_dir::{TestDir, json_lines, shared, steps};

const CLEAN: &str = "id,name,price\n1,Åse,\"2,50\"\n2,Bo,3\n";
const RECORDS: &str =
    "{\"id\":\"1\",\"name\":\"Åse\",\"price\":\"2,50\"}\n{\"id\":\"2\",\"name\":\"Bo\",\"price\":\"3\"}\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn spellings() -> Vec<String> {
    let semicolons = "id;name;price\n1;Åse;2,50\n2;Bo;3\n";
    vec![
        CLEAN.into(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n  \n"),
        CLEAN.replace('\n', ",\n"),
        semicolons.into(),
        semicolons.replace(';', "\t"),
        semicolons.replace(';', "|"),
        semicolons.replace(';', "; "),
        format!("sep=;\n{semicolons}"),
        format!("\n\n{CLEAN}"),
        format!("Prices\n{CLEAN}"),
        format!("Prices,,\n,,\n{CLEAN}"),
        format!("Prices, December\nMade:;2026-12-01\n\n{semicolons}"),
        CLEAN.replace("id,name", " id ,\"name\""),
    ]
}

#[test]
fn every_usual_spelling_gives_the_same_records() {
    let dir = TestDir::new();
    for text in spellings() {
        assert_eq!(dir.records("in.csv", &text).ok(), RECORDS, "{text:?}");
        let marked = format!("\u{FEFF}{text}");
        for bytes in
            [marked.clone().into(), utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes)]
        {
            assert_eq!(dir.records("IN.CSV", bytes).ok(), RECORDS, "{marked:?}");
        }
    }
}

#[test]
fn a_table_that_trickles_in_gives_the_same_records() {
    let flow = steps(&["read_file: {path: '-', format: csv}", "write_file: '-'"]);
    for text in spellings() {
        assert_eq!(TestDir::new().pipe(&flow, text.as_bytes(), 1).ok(), RECORDS, "{text:?}");
    }
}

#[test]
fn cells_stay_as_they_were_written() {
    let cases = [
        ("a,b,c\n00420,\"007\",3e5\n", json!([{"a": "00420", "b": "007", "c": "3e5"}])),
        ("\u{FEFF}\"a\",\"b\"\n\"x\r\ny\",\"\"\"\"\n", json!([{"a": "x\r\ny", "b": "\""}])),
        ("a,b\n5\" disk,\"Big\" Joe\n", json!([{"a": "5\" disk", "b": "\"Big\" Joe"}])),
        ("a,b\n x , y \n", json!([{"a": " x ", "b": " y "}])),
        ("note\nhello; world\nplain\n", json!([{"note": "hello; world"}, {"note": "plain"}])),
        (
            "name;city\nDoe, J;Rome\nRoe, K;Oslo\n",
            json!([{"name": "Doe, J", "city": "Rome"}, {"name": "Roe, K", "city": "Oslo"}]),
        ),
        (",a,a\n1,2,3\n", json!([{"column_1": "1", "a": "2", "a_3": "3"}])),
        ("id,size (S|M|L)\n0,S|M|L\n", json!([{"id": "0", "size (S|M|L)": "S|M|L"}])),
        ("id,a|b\n1,x|y\n", json!([{"id": "1", "a|b": "x|y"}])),
        ("id,\"a;b;c\"\n1,\"x;y;z\"\n", json!([{"id": "1", "a;b;c": "x;y;z"}])),
        ("id;price, net\n1;2,5\n", json!([{"id": "1", "price, net": "2,5"}])),
        ("Sales\nregion,2025,2026\nnorth,1,2\n", json!([{"region": "north", "2025": "1", "2026": "2"}])),
        (
            "a,b,\n1,2,\n3,4,note\n\x1A",
            json!([{"a": "1", "b": "2"}, {"a": "3", "b": "4", "column_3": "note"}]),
        ),
        ("a,b\n", json!([])),
        ("", json!([])),
    ];
    for (text, records) in cases {
        assert_eq!(json!(json_lines(&TestDir::new().records("in.csv", text).ok())), records, "{text:?}");
    }
}

#[test]
fn names_of_groups_of_columns_are_skipped_but_a_header_with_gaps_is_kept() {
    let grouped = TestDir::new().records("in.csv", "Who,,,Charges\nid,name,net,tax\nA,ann,10,2\n");
    assert!(grouped.err.contains("took line 2 as the header"), "{}", grouped.err);
    assert_eq!(grouped.ok(), "{\"id\":\"A\",\"name\":\"ann\",\"net\":\"10\",\"tax\":\"2\"}\n");
    let gaps = TestDir::new().records("in.csv", "id,,,net\nA,x,y,1\nB,x,y,2\n").ok();
    assert!(gaps.starts_with("{\"id\":\"A\",\"column_2\":\"x\""), "{gaps}");
}

#[test]
fn a_first_line_that_could_be_a_title_or_the_header_is_not_guessed_at() {
    for text in
        ["name\nSmith, John\nDoe, Jane\n", "id,name\nA,ann,x,y\nB,bob,x,y\n", "Staff\nname;city\nAnn;Rome\n"]
    {
        TestDir::new().records("in.csv", text).fails(1, &["in.csv:1:", "`skip_rows: 1`"]);
    }
}

#[test]
fn a_quote_that_is_never_closed_does_not_swallow_a_large_file() {
    let dir = TestDir::new();
    let rows = format!("1,{}\n", "x".repeat(4000)).repeat(6000);
    dir.put("in.csv", format!("a,b\n1,x\n2,\"open\n{rows}")).put("settings.yaml", "limits: {record: 20MiB}");
    let flow = "dead_letter: dead.jsonl\n".to_string()
        + &steps(&["read_file: in.csv", "map: .a", "write_file: out.txt"]);
    dir.run(&flow, &["--config", "settings.yaml"]).fails(1, &["1 message failed"]);
    assert_eq!(dir.read("out.txt").lines().count(), 6001);
}

#[test]
fn a_bad_row_costs_one_row_and_names_its_line() {
    for (row, reason) in [("1", "has 1 cell but"), ("1,2,3", "has 3 cells but"), ("1,\"open", "never closed")]
    {
        let dir = TestDir::new();
        let text = format!("a,b\n\"x\ny\",0\n{row}\n2,\"fine\"\n3,fine\n");
        dir.records("in.csv", &text).fails(1, &["in.csv:4:", reason]);
        let flow = "dead_letter: dead.jsonl\n".to_string()
            + &steps(&["read_file: in.csv", "map: .a", "write_file: '-'"]);
        assert_eq!(dir.run(&flow, &[]).out, "\"x\\ny\"\n\"2\"\n\"3\"\n");
        assert_eq!(dir.json("dead.jsonl")["message"], row);
    }
}

#[test]
fn another_encoding_is_named_as_the_cause_and_can_be_set() {
    let dir = TestDir::new();
    dir.records("in.csv", b"name\nM\xFCller\n").fails(1, &["in.csv:2:", "`encoding`"]);
    dir.records("head.csv", b"Stra\xDFe\nx\n").fails(1, &["head.csv:1:", "`encoding`"]);
    dir.records("wide.csv", utf16(CLEAN, u16::to_le_bytes)).fails(1, &["wide.csv:1:", "`encoding`"]);
    let read = |settings: &str| dir.run(&steps(&[&format!("read_file: {settings}"), "write_file: '-'"]), &[]);
    assert_eq!(read("{path: in.csv, encoding: latin1}").ok(), "{\"name\":\"Müller\"}\n");
    assert_eq!(read("{path: wide.csv, encoding: UTF-16LE}").ok(), RECORDS);
    read("{path: in.csv, encoding: euc-jp}").fails(1, &["in.csv:2:", "not valid EUC-JP"]);
}

#[test]
fn settings_override_what_is_recognised() {
    let dir = TestDir::new();
    dir.put("in.csv", "a,b\nx:y,z\n1:2,3\n");
    let flow = steps(&["read_file: {path: in.csv, delimiter: ':', skip_rows: 1}", "write_file: '-'"]);
    assert_eq!(dir.run(&flow, &[]).ok(), "{\"x\":\"1\",\"y,z\":\"2,3\"}\n");
}

#[test]
fn any_table_that_is_written_is_read_back_the_same() {
    let pieces = ["", "a", "é", " ", ",", ";", "\t", "|", "\"", "\n", "\r\n", "\r", "007"];
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (width, extension) = (1 + seed % 3, ["csv", "tsv"][seed as usize % 2]);
        let mut cell =
            || (0..random.usize(..5)).map(|_| *random.choice(&pieces).unwrap()).collect::<String>();
        let rows: Vec<Value> = (0..30_000 * u64::from(seed < 2) + 40)
            .map(|_| (0..width).map(|column| (format!("c{column}"), cell())).collect())
            .collect();
        let dir = TestDir::new();
        dir.put("in.json", json!(rows).to_string());
        dir.run(&steps(&["read_file: in.json", &format!("write_file: table.{extension}")]), &[]).ok();
        let table = dir.read(&format!("table.{extension}"));
        assert!(json_lines(&dir.records(&format!("copy.{extension}"), table).ok()) == rows, "seed {seed}");
    }
}

#[test]
fn any_bytes_are_read_or_refused_without_a_crash() {
    let pieces: [&[u8]; 16] = [
        b"a", b"1", b",", b";", b"\"", b" ", b"\n", b"\r", b"[", b"]", b"{", b"}", b":", b"\\", b"\xC3",
        b"\xA9",
    ];
    let (dir, mut random) = (TestDir::new(), fastrand::Rng::with_seed(1));
    let flow = "dead_letter: dead.jsonl\n".to_string() + &steps(&["read_file: in.*", "write_file: '-'"]);
    for round in 0..150 {
        let name = format!("in.{}", ["csv", "json", "jsonl"][round % 3]);
        let bytes: Vec<u8> =
            (0..random.usize(..60)).flat_map(|_| random.choice(pieces).unwrap()).copied().collect();
        let run = dir.put(&name, &bytes).run(&flow, &[]);
        assert!(
            matches!(run.code, Some(0 | 1)) && !run.err.contains("panicked"),
            "{name} {bytes:?}: {}",
            run.err
        );
        json_lines(&run.out);
        std::fs::remove_file(dir.path(&name)).unwrap();
    }
}

#[test]
#[ignore = "needs the public sets in FLYBALL_SHARED"]
fn all_of_csv_spectrum_is_read_right() {
    let entries =
        std::fs::read_dir(shared().join("public/csv-spectrum")).unwrap().map(|entry| entry.unwrap().path());
    let tables: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|extension| extension == "csv")).collect();
    assert_eq!(tables.len(), 11);
    for table in tables {
        let expected: Value =
            serde_json::from_slice(&std::fs::read(table.with_extension("json")).unwrap()).unwrap();
        let mut text = std::fs::read_to_string(&table).unwrap();
        // A checkout may have converted the line ends that these are named for.
        if table.to_string_lossy().ends_with("_crlf.csv") {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        let printed = TestDir::new().records("in.csv", text).ok();
        assert_eq!(json!(json_lines(&printed)), expected, "{}", table.display());
    }
}
