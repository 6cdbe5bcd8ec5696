//! The messages that the checks send, and how they are compared.

use std::collections::BTreeSet;
use std::ops::Range;

use flyball_json::Value;

/// The object `{n, note, data}`. Its fields are kept as compact JSON, so that every digit counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Message {
    pub n: usize,
    /// A string.
    pub note: String,
    /// Any value.
    pub data: String,
}

/// The step that turns a number into its [`Message::new`].
pub const FROM_NUMBER: &str = r#"map: '{n: ., note: "x", data: "y"}'"#;

impl Message {
    pub fn new(n: usize) -> Self {
        Self { n, note: r#""x""#.into(), data: r#""y""#.into() }
    }

    pub fn with_note(n: usize, text: &str) -> Self {
        Self { note: Value::from(text).to_string(), ..Self::new(n) }
    }

    /// One whose note has this many letters.
    pub fn large(n: usize, bytes: usize) -> Self {
        Self { note: format!("\"{}\"", "x".repeat(bytes)), ..Self::new(n) }
    }

    /// A missing field is null, and `n` may have become text.
    pub fn parse(json: &str) -> Self {
        let value: Value = json.parse().unwrap_or_else(|error| panic!("{json:.200}: {error}"));
        let field = |name| value.field(name).unwrap_or(&Value::Null);
        let n = field("n").to_text().parse().unwrap_or_else(|_| panic!("{json:.200} has no number `n`"));
        Self { n, note: field("note").to_string(), data: field("data").to_string() }
    }

    pub fn json(&self) -> String {
        format!(r#"{{"n":{},"note":{},"data":{}}}"#, self.n, self.note, self.data)
    }

    pub fn note_text(&self) -> String {
        if self.note.contains('\\') {
            return serde_json::from_str(&self.note).unwrap();
        }
        self.note[1..self.note.len() - 1].into()
    }
}

pub fn numbered(numbers: Range<usize>) -> Vec<Message> {
    numbers.map(Message::new).collect()
}

pub fn to_lines(messages: &[Message]) -> String {
    messages.iter().map(|message| message.json() + "\n").collect()
}

pub fn from_lines(text: &str) -> Vec<Message> {
    text.lines().map(Message::parse).collect()
}

/// Text that has a meaning in some format, protocol or language.
pub fn awkward_texts() -> Vec<Message> {
    let texts = [
        "plain",
        "",
        " spaces around ",
        "a,b;c|d\te",
        "\"quoted\" and 'quoted'",
        "\"",
        "line\nfeed",
        "carriage\rreturn and\r\nboth",
        "back\\slash \\n \\",
        "\\N",
        "\\.",
        "NULL",
        "null",
        "007",
        "1e5",
        "=1+1",
        "# no comment",
        "<a>&amp;]]></row>",
        "'); drop table t; --",
        "${ .n } $1 %s _x000D_",
        "é e\u{301} 漢字 עברית 𝄞 👩‍👩‍👧",
        "\u{feff}\u{a0}\u{85}\u{2028}\u{fffd}",
        r#"{"n":1}"#,
    ];
    texts.iter().enumerate().map(|(n, text)| Message::with_note(n, text)).collect()
}

pub fn all_types() -> Vec<Message> {
    let values = [
        r#""text""#,
        "null",
        "true",
        "false",
        "0",
        "-1",
        "1.5",
        "9007199254740995",
        "12345678901234567890.12345",
        r#""1""#,
        r#""true""#,
        "[]",
        "{}",
        r#"[1,"b"]"#,
        r#"{"a":{"b":[true,null]}}"#,
    ];
    values.iter().enumerate().map(|(n, data)| Message { data: (*data).into(), ..Message::new(n) }).collect()
}

/// Checks that `found` has all of `expected`, in any order, and nothing else.
#[track_caller]
pub fn assert_at_least_once(found: &[Message], expected: &[Message]) {
    let found = BTreeSet::from_iter(found);
    let expected = BTreeSet::from_iter(expected);
    let lost = describe(expected.difference(&found).copied());
    let other = describe(found.difference(&expected).copied());
    assert!(found == expected, "lost: {lost}\nnot expected: {other}");
}

#[track_caller]
pub fn assert_exactly_once(found: &[Message], expected: &[Message]) {
    assert_at_least_once(found, expected);
    let mut seen = BTreeSet::new();
    let doubled = describe(found.iter().filter(|message| !seen.insert(message.n)));
    assert!(found.len() == expected.len(), "doubled: {doubled}");
}

fn describe<'a>(messages: impl Iterator<Item = &'a Message>) -> String {
    let all: Vec<_> = messages.map(|message| format!("\n  {:.200}", message.json())).collect();
    format!("{}{}", all.len(), all[..all.len().min(8)].concat())
}
