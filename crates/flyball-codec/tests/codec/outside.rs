use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use flyball_codec::{
    DecodeContext, DecodeError, Decoder, EncodeError, Format, Formats, Framer, LineFramer, Printer,
    ReadOptions, Record, Warn, WriteOptions, encode_body,
};
use flyball_json::{Object, Value};

use crate::support::{json, read};

/// Lines such as `level=info step=load`.
struct Pairs;

impl Format for Pairs {
    fn name(&self) -> &str {
        "pairs"
    }

    fn extensions(&self) -> &[&str] {
        &["log"]
    }

    fn framer(&self, _: &ReadOptions, _: Warn) -> Box<dyn Framer> {
        Box::new(LineFramer::new(Self).skip_blank_lines())
    }

    fn printer(&self, _: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(Self)
    }
}

impl Decoder for Pairs {
    fn decode(&self, line: &str, _: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        let mut fields = Object::new();
        for pair in line.split(' ') {
            let (key, text) = pair.split_once('=').ok_or("a pair has no `=`")?;
            fields.insert(key.into(), text.into());
        }
        Ok(fields.into())
    }
}

impl Printer for Pairs {
    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let Value::Object(fields) = record.value else { return Err(EncodeError::record("send an object")) };
        let pairs: Vec<_> = fields.iter().map(|(key, value)| format!("{key}={}", value.to_text())).collect();
        out.extend(pairs.join(" ").bytes());
        out.push(b'\n');
        Ok(())
    }
}

#[test]
fn a_format_from_outside_serves_streams_and_bodies() {
    let mut formats = Formats::default();
    formats.add(Pairs);
    let format = formats.of_path(Path::new("app.log.gz")).unwrap();
    let found = read(&*format, &ReadOptions::default(), Cursor::new("a=1 b=2\n\noops\n"));
    assert_eq!(found, [r#"1 {"a":"1","b":"2"}"#, "3 bad: a pair has no `=`"]);
    let body = encode_body(&*formats.get("Pairs").unwrap(), &WriteOptions::default(), &json(r#"[{"a":1}]"#));
    assert_eq!(body.unwrap(), b"a=1\n");
}

#[test]
fn adding_a_format_leaves_earlier_clones_alone() {
    let mut formats = Formats::default();
    let earlier = formats.clone();
    formats.add(Pairs);
    assert!(earlier.get("pairs").is_err());
}
