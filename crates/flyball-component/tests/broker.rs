//! What the connectors of all brokers share.

use std::sync::Arc;

use flyball_codec::{
    DecodeContext, DecodeError, Decoder, EncodeError, Format, Formats, Framer, LineFramer, Printer,
    ReadOptions, Record, Warn, WriteOptions,
};
use flyball_component::broker::{BodyError, BodyFormat, BrokerAddress, Schemes};
use flyball_json::{Object, Reader, Value};

const SCHEMES: Schemes = Schemes { plain: "amqp", tls: "amqps" };

fn format(name: &str) -> BodyFormat {
    BodyFormat::named(name, &Formats::default()).unwrap()
}

fn refusal(name: &str) -> String {
    BodyFormat::named(name, &Formats::default()).err().expect("the name is refused").to_string()
}

/// The value of `body`, as JSON.
fn decode(format: &BodyFormat, body: impl AsRef<[u8]>) -> Result<String, BodyError> {
    format.decode(body.as_ref(), &mut Reader::new()).map(|value| value.to_string())
}

fn encode(format: &BodyFormat, json: &str) -> String {
    String::from_utf8(format.encode(&json.parse().unwrap(), &Object::new).unwrap()).unwrap()
}

#[test]
fn json_is_one_value_and_may_have_a_byte_order_mark() {
    assert_eq!(decode(&BodyFormat::default(), "\u{FEFF}[1, 2.50]").unwrap(), "[1,2.50]");
    assert_eq!(encode(&format("JSON"), r#""a""#), r#""a""#);
}

#[test]
fn text_is_a_string_as_it_is_and_writes_other_values_as_json() {
    assert_eq!(decode(&format("text"), "{oops\n").unwrap(), r#""{oops\n""#);
    assert_eq!(encode(&format("text"), r#""a b""#), "a b");
    assert_eq!(encode(&format("text"), r#"{"a": 1}"#), r#"{"a":1}"#);
}

#[test]
fn a_table_or_lines_are_the_list_of_their_records() {
    let cases = [
        (
            "csv",
            "id,name\n1,\"Doe, Ann\"\n2,Bo\n",
            r#"[{"id":"1","name":"Doe, Ann"},{"id":"2","name":"Bo"}]"#,
        ),
        ("tsv", "id\tname\n1\tAnn\n", r#"[{"id":"1","name":"Ann"}]"#),
        ("jsonl", "{\"n\":1}\n[2]\n", r#"[{"n":1},[2]]"#),
        ("lines", "a\nb\n", r#"["a","b"]"#),
    ];
    for (name, body, value) in cases {
        assert_eq!(decode(&format(name), body).unwrap(), value, "{name}");
        assert_eq!(encode(&format(name), value), body, "{name}");
    }
}

#[test]
fn an_xml_document_is_one_value_and_comes_back_as_it_was_written() {
    let xml = format("xml");
    let value = decode(&xml, r#"<order id="7"><item>nut</item></order>"#).unwrap();
    assert_eq!(value, r#"{"order":{"@id":"7","item":"nut"}}"#);
    assert_eq!(decode(&xml, encode(&xml, &value)).unwrap(), value);
}

#[test]
fn a_body_that_cannot_be_read_names_its_format() {
    let error = |name, body: &[u8]| decode(&format(name), body).unwrap_err().to_string();
    assert!(error("json", b"{oops").starts_with("the body is not valid JSON: "));
    assert!(error("jsonl", b"1\n{oops\n").starts_with("the body is not valid JSONL: line 2"));
    assert_eq!(error("json", b"\"\xFF\""), "the body is not UTF-8 text");
    assert_eq!(error("text", b"\xFF"), "the body is not UTF-8 text");
}

#[test]
fn a_value_that_does_not_fit_the_format_fails_its_message() {
    let error = format("xml").encode(&r#"{"not a name": 1}"#.parse().unwrap(), &Object::new).unwrap_err();
    assert_eq!(error.status(), 422);
}

#[test]
fn an_unknown_format_is_refused_with_the_names_that_suit_a_body() {
    assert_eq!(refusal("jsn"), "`format` cannot be `jsn`; did you mean `json`?");
    assert_eq!(
        refusal("parquet"),
        "`format` cannot be `parquet`; the choices are `json`, `text`, `jsonl`, `csv`, `tsv`, `xml`, `rushti`, `lines`"
    );
}

#[test]
fn a_workbook_is_refused() {
    let expected = match Formats::default().get("xlsx") {
        Ok(_) => "a workbook is not text",
        Err(_) => "which this build leaves out",
    };
    assert!(refusal("xlsx").contains(expected), "{}", refusal("xlsx"));
}

#[test]
fn the_content_type_follows_the_format() {
    let types = ["json", "text", "xml", "csv", "jsonl", "lines"].map(|name| format(name).content_type());
    assert_eq!(
        types,
        [
            "application/json",
            "text/plain",
            "application/xml",
            "text/csv",
            "application/x-ndjson",
            "text/plain"
        ]
    );
}

/// A string on each line, written in capitals and read in small letters.
struct Capitals;

impl Format for Capitals {
    fn name(&self) -> &str {
        "capitals"
    }

    fn framer(&self, _: &ReadOptions, _: Warn) -> Box<dyn Framer> {
        Box::new(LineFramer::new(Self))
    }

    fn printer(&self, _: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(Self)
    }
}

impl Decoder for Capitals {
    fn decode(&self, line: &str, _: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        Ok(line.to_lowercase().into())
    }
}

impl Printer for Capitals {
    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        out.extend(record.value.to_text().to_uppercase().bytes());
        out.push(b'\n');
        Ok(())
    }
}

#[test]
fn a_format_that_a_program_adds_can_be_that_of_bodies() {
    let mut formats = Formats::default();
    formats.add(Capitals);
    let capitals = BodyFormat::named("capitals", &formats).unwrap();
    assert_eq!(decode(&capitals, "A\nB\n").unwrap(), r#"["a","b"]"#);
    assert_eq!(encode(&capitals, r#"["a","b"]"#), "A\nB\n");
}

#[test]
fn an_address_gives_its_login_but_does_not_show_it() {
    let address = BrokerAddress::parse("amqps://ann:s%40cret@broker.test:5671/shop", SCHEMES).unwrap();
    assert_eq!(address.to_string(), "amqps://broker.test:5671");
    assert!(address.uses_tls());
    let login = address.login().unwrap();
    assert_eq!(login.user, "ann");
    assert_eq!(login.password.as_deref(), Some("s@cret"));
}

#[test]
fn an_address_may_leave_out_its_scheme_but_cannot_have_another() {
    let address = BrokerAddress::parse("broker.test:1", SCHEMES).unwrap();
    assert_eq!(address.to_string(), "amqp://broker.test:1");
    assert!(address.login().is_none());
    assert!(BrokerAddress::parse("http://broker.test", SCHEMES).is_none());
}
