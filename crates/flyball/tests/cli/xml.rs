use serde_json::{Value, json};

use crate::test_dir::{Background, PRINT, Run, TestDir, eventually, json_lines, kill, steps};

fn read(settings: &str, content: impl AsRef<[u8]>) -> Run {
    TestDir::new()
        .put("in.xml", content)
        .run(&steps(&[&format!("read_file: {{path: in.xml, {settings}}}"), PRINT]), &[])
}

#[track_caller]
fn values(settings: &str, content: impl AsRef<[u8]>) -> Vec<Value> {
    json_lines(&read(settings, content).ok())
}

/// The text of the file that is written of these messages, after its declaration.
fn written(settings: &str, messages: &str) -> Result<String, Run> {
    let dir = TestDir::new();
    let run = dir
        .put("in.json", messages)
        .run(&steps(&["read_file: in.json", &format!("write_file: {{path: out.xml, {settings}}}")]), &[]);
    if run.code == Some(0) { Ok(dir.lines("out.xml")[1..].concat()) } else { Err(run) }
}

#[test]
fn ids_in_two_namespaces_stay_apart_and_are_written_back_the_same() {
    let (dir, text) =
        (TestDir::new(), r#"<r xmlns:b="urn:b" xmlns:s="urn:s"><b:id>1</b:id><s:id>2</s:id></r>"#);
    let flow = steps(&["read_file: in.xml", "write_file: out.xml", PRINT]);
    assert_eq!(
        json_lines(&dir.put("in.xml", text).run(&flow, &[]).ok()),
        [json!({"r": {"@xmlns:b": "urn:b", "@xmlns:s": "urn:s", "b:id": "1", "s:id": "2"}})]
    );
    assert_eq!(dir.lines("out.xml"), [r#"<?xml version="1.0" encoding="UTF-8"?>"#, text]);
}

#[test]
fn one_expression_handles_no_line_one_and_two() {
    let orders = r#"<all><order/><order><line>a</line></order><order><line>b</line><line unit="kg">c</line></order></all>"#;
    let flow = steps(&["read_file: {path: in.xml, record: order}", "map: .line | many | map(text)", PRINT]);
    assert_eq!(TestDir::new().put("in.xml", orders).run(&flow, &[]).ok(), "[]\n[\"a\"]\n[\"b\",\"c\"]\n");
    assert_eq!(values("record: order, lists: line", orders)[1], json!({"line": ["a"]}));
}

#[test]
fn records_are_found_at_any_depth_however_the_text_arrives() {
    let text = "<?xml version='1.0'?>\r\n<!DOCTYPE a [<!ENTITY both '&co; &amp; Söhne'><!ENTITY co \"Dry\">]>\n<a><!-- <o> -->\n\
        <x:o xmlns:x='urn:x' note='a > b&#10;\n&co;'><![CDATA[</x:o>]]>&both;<?skip </x:o>?></x:o>\n\
        <b><o>\n  <o>inner</o>\n  <other> kept </other>\n  <long>\n    laid out\n  </long><!-- </o> -->\n</o ><o/><orders>no</orders></b></a>\n";
    let expected = [
        json!({"@xmlns:x": "urn:x", "@note": "a > b\n Dry", "#text": "</x:o>Dry & Söhne"}),
        json!({"o": "inner", "other": " kept ", "long": "laid out"}),
        json!(null),
    ];
    for piece in [1, 7, 4096] {
        let run = TestDir::new().pipe(
            &steps(&["read_file: {path: '-', format: xml, record: o}", PRINT]),
            text.as_bytes(),
            piece,
        );
        assert_eq!(json_lines(&run.ok()), expected);
    }
    assert!(read("record: ordrs", text).err.contains("did you mean `orders`"));
    assert!(read("", "<?xml version=\"1.0\"?>\n").err.contains("no root element"));
}

#[test]
fn the_declared_encoding_or_a_byte_order_mark_is_followed() {
    let wide = [0xFEFF]
        .into_iter()
        .chain("<?xml version='1.0' encoding='UTF-16'?><a>Köln €</a>".encode_utf16())
        .flat_map(u16::to_be_bytes);
    for bytes in [
        b"<?xml version='1.0' encoding='windows-1252'?><a>K\xF6ln \x80</a>".to_vec(),
        wide.collect(),
        "<?xml version='1.0' encoding='utf-16'?><a>Köln €</a>".into(),
    ] {
        assert_eq!(values("", bytes), [json!({"a": "Köln €"})]);
    }
    read("", b"<a>K\xF6ln</a>").fails(1, &["in.xml:1", "set `encoding`"]);
}

#[test]
fn namespaces_are_stripped_or_get_the_flows_own_prefixes() {
    let text = r#"<r xmlns="urn:a"><g xmlns:p="urn:b"><o p:n="1"><p:id>2</p:id></o></g><g xmlns:q="urn:b"><o><q:id>3</q:id><id>4</id></o></g></r>"#;
    assert_eq!(
        values("record: o, namespaces: {a: 'urn:a', b: 'urn:b'}", text),
        [json!({"@b:n": "1", "b:id": "2"}), json!({"b:id": "3", "a:id": "4"})]
    );
    assert_eq!(
        values("namespaces: strip", text)[0]["r"],
        json!({"g": [{"o": {"@n": "1", "id": "2"}}, {"o": {"id": ["3", "4"]}}]})
    );
    let dir = TestDir::new();
    dir.put("in.xml", text)
        .run(&steps(&["read_file: {path: in.xml, record: o}", "write_file: {path: out.xml, record: o}"]), &[])
        .ok();
    assert_eq!(
        dir.lines("out.xml")[2..4],
        [
            r#"<o xmlns:p="urn:b" p:n="1"><p:id>2</p:id></o>"#,
            r#"<o xmlns:q="urn:b"><q:id>3</q:id><id>4</id></o>"#
        ]
    );
}

#[test]
fn malformed_xml_names_its_line_and_column() {
    for (text, place, phrase) in [
        ("<r>\n  <o><é>1</b></o></r>", "line 2, column 10", "add `</é>`"),
        ("<r><o>1</o><o>Fish & chips</o></r>", "line 1, column 20", "`&amp;`"),
        ("<r><o>a < b</o></r>", "line 1, column 9", "`&lt;`"),
        ("<r><o>&nbsp;</o></r>", "line 1, column 7", "not declared"),
        ("<r><o n=1/></r>", "line 1, column 9", "with the quotes"),
        ("<r><o>1</o>\n<o>2\n</r>", "line 3, column 1", "add `</o>`"),
        ("<r><o>1</o>\n", "line 2, column 1", "cut short"),
        ("<r/>\n<r/>", "line 2, column 1", "second root"),
        ("id,name", "line 1, column 1", "outside the root"),
    ] {
        ["record: o", ""]
            .into_iter()
            .for_each(|settings| read(settings, text).fails(1, &["in.xml:", place, phrase]));
    }
    let far = format!("<r>{}<o></x></o></r>", "<o>1</o>".repeat(50_000));
    read("record: o", far).fails(1, &["line 1, column 400007"]);
}

#[test]
fn a_broken_record_is_set_aside_and_the_others_are_read() {
    let dir = TestDir::new();
    let flow = format!("dead_letter: bad.jsonl\n{}", steps(&["read_file: {path: in.xml, record: o}", PRINT]));
    assert_eq!(
        dir.put("in.xml", "<r><o>1</o><o><a></b></o><o>3</o></r>").run(&flow, &[]).out,
        "\"1\"\n\"3\"\n"
    );
    assert_eq!(dir.json("bad.jsonl")["message"], "<o><a></b></o>");
}

#[test]
fn expansion_and_nesting_have_limits_and_nothing_is_fetched() {
    let entities = String::from_iter(
        (1..30).map(|level| format!("<!ENTITY e{level} '{}'>", format!("&e{};", level - 1).repeat(10))),
    );
    read("", format!("<!DOCTYPE r [<!ENTITY e0 'ha'>{entities}]><r>&e29;</r>"))
        .fails(1, &["limit of 64 KiB"]);
    read("", format!("<!DOCTYPE r [<!ENTITY e0 'ha'>{entities}]><r>{}</r>", "&e4;".repeat(1000)))
        .fails(1, &["256 KiB"]);
    ["", "record: o", "record: a"].into_iter().for_each(|settings| {
        read(settings, "<a>".repeat(100_000)).fails(1, &["deeper than the limit of 256"])
    });
    read("", "<!DOCTYPE r [<!ENTITY own SYSTEM 'flow.yaml'>]><r>&own;</r>").fails(1, &["never fetched"]);
    assert_eq!(values("", "<!DOCTYPE r SYSTEM 'missing.dtd'><r>1</r>"), [json!({"r": "1"})]);
}

#[test]
fn messages_are_written_as_one_document() {
    for (settings, messages, expected) in [
        (
            "",
            r#"[{"a": {"b": [1, null], "@n": "<\"&\n"}}]"#,
            r#"<a n="&lt;&quot;&amp;&#10;"><b>1</b><b/></a>"#,
        ),
        (
            "",
            r#"[{"a": 12345678901234567.10}, {"a": 2}, {"a": 3, "b": true}]"#,
            "<records><a>12345678901234567.10</a><a>2</a><record><a>3</a><b>true</b></record></records>",
        ),
        (
            "root: 'x:all', record: one, namespaces: {x: 'urn:x'}",
            r#"[{"x:a": 1}]"#,
            r#"<x:all xmlns:x="urn:x"><one><x:a>1</x:a></one></x:all>"#,
        ),
        ("", "[]", "<records></records>"),
    ] {
        assert_eq!(written(settings, messages).unwrap(), expected);
    }
    for (messages, phrase) in [
        (r#"[{"unit price": 1}]"#, "rename the field"),
        (r#"[{"x:a": 1}]"#, "add `namespaces: {x: URI}`"),
        (r#"[{"a": "\u0001"}]"#, "U+0001"),
    ] {
        written("", messages).unwrap_err().fails(1, &[phrase]);
    }
}

#[test]
fn a_flow_without_end_writes_a_whole_document_for_each_message() {
    let dir = TestDir::new();
    let run = Background::new(dir.start(
        &steps(&["generate: {every: 5ms}", "map: '{order: {id: .}}'", "write_file: out/${ .order.id }.xml"]),
        &[],
    ));
    eventually(|| dir.lines("out/1.xml").last().is_some_and(|line| line == "<order><id>1</id></order>"));
    run.stop().ok();
}

#[test]
fn a_first_message_that_is_kept_back_outlasts_a_kill() {
    let dir = TestDir::new();
    let hold = "run: {command: [sh, -c, '[ $0 != 40 ] || { touch held; until [ -e go ]; do sleep 0.01; done; }', '${ .n }'], into: ran}";
    let flow = steps(&[
        "generate: {count: 42, every: 10ms}",
        "map: '{n: .}'",
        hold,
        "filter: .n % 41 == 0",
        "map: '{n}'",
        "write_file: out.xml",
    ]);
    let first = dir.start(&flow, &["--state", "state"]);
    eventually(|| dir.path("held").exists());
    kill(first);
    dir.put("go", "").run(&flow, &["--state", "state"]).ok();
    assert_eq!(dir.lines("out.xml")[1..].concat(), "<records><n>0</n><n>41</n></records>");
}
