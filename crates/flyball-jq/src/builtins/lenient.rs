//! What `fromjson` makes of a text that is not strictly JSON. jq accepts a little more, such as `nan` and
//! `01`, and has its own words for the rest.

use flyball_json::{Array, MAX_DEPTH, Object, Text, Value};

use crate::ops::parse_number;

/// Gives the value, or jq's error.
pub(super) fn parse(text: &str) -> Result<Value, String> {
    let mut parser = Parser { text, read: 0, at_end: false, open: Vec::new(), pending: None };
    let problem = match parser.value().and_then(|first| Ok((first, parser.value()?))) {
        Ok((Some(value), None)) => return Ok(value),
        Ok((None, _)) => "Expected JSON value".into(),
        Ok(_) => "Unexpected extra JSON values".into(),
        Err(problem) => {
            let lines = || text.as_bytes()[..parser.read].split(|&byte| byte == b'\n');
            let line = lines().count();
            let column = lines().next_back().map_or(0, <[u8]>::len);
            format!("{problem}{} at line {line}, column {column}", if parser.at_end { " at EOF" } else { "" })
        }
    };
    Err(format!("{problem} (while parsing '{text}')"))
}

type Step<T = ()> = Result<T, &'static str>;

const NO_SEPARATOR: &str = "Expected separator between values";
const NO_PAIR: &str = "Objects must consist of key:value pairs";

struct Parser<'t> {
    text: &'t str,
    /// How many bytes jq has seen when it comes to this point.
    read: usize,
    at_end: bool,
    open: Vec<Open>,
    /// A value that no punctuation has placed yet.
    pending: Option<Value>,
}

enum Open {
    List(Array),
    /// With the key whose value comes next.
    Object(Object, Option<Text>),
}

impl Parser<'_> {
    /// Reads one value at the top level, if there is one left.
    fn value(&mut self) -> Step<Option<Value>> {
        while self.pending.is_none() || !self.open.is_empty() {
            let rest = &self.text[self.read..];
            let word =
                &rest[..rest.find(|character| " \t\r\n\"[]{},:".contains(character)).unwrap_or(rest.len())];
            match rest.bytes().next() {
                None if self.open.is_empty() => break,
                None => return self.fail_at_end("Unfinished JSON term"),
                Some(b'"') => self.string()?,
                Some(symbol) if word.is_empty() => self.punctuation(symbol)?,
                Some(_) => self.word(word)?,
            }
        }
        Ok(self.pending.take())
    }

    fn fail_at_end<T>(&mut self, problem: &'static str) -> Step<T> {
        self.read = self.text.len();
        self.at_end = true;
        Err(problem)
    }

    fn set_pending(&mut self, value: Value) -> Step {
        let previous = self.pending.replace(value);
        if previous.is_some() { Err(NO_SEPARATOR) } else { Ok(()) }
    }

    fn word(&mut self, word: &str) -> Step {
        self.read += word.len();
        let value = match word.as_bytes() {
            b"true" => Ok(true.into()),
            b"false" => Ok(false.into()),
            b"null" => Ok(Value::Null),
            [b't' | b'f', ..] | [b'n', b'u', ..] => Err("Invalid literal"),
            [b'\'', ..] => Err("Invalid string literal; expected \", but got '"),
            _ => parse_number(word).map(Value::from).ok_or("Invalid numeric literal"),
        };
        value.and_then(|value| self.set_pending(value)).or_else(|problem| {
            if self.read == self.text.len() {
                return self.fail_at_end(problem);
            }
            // jq judges a word when it sees what follows.
            self.read += 1;
            Err(problem)
        })
    }

    fn string(&mut self) -> Step {
        let rest = &self.text[self.read..];
        let mut is_escaped = false;
        let is_closing = |byte: u8| {
            let is_closing = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            is_closing
        };
        let Some(length) = rest.bytes().skip(1).position(is_closing) else {
            return self.fail_at_end("Unfinished string");
        };
        let string = &rest[..length + 2];
        self.read += string.len();
        self.set_pending(string.parse().map_err(|_| {
            if string.bytes().any(|byte| byte < b' ') {
                "Invalid string: control characters from U+0000 through U+001F must be escaped"
            } else {
                "Invalid escape"
            }
        })?)
    }

    fn punctuation(&mut self, symbol: u8) -> Step {
        self.read += 1;
        if symbol.is_ascii_whitespace() {
            return Ok(());
        }
        let is_full = self.open.len() == MAX_DEPTH;
        match (symbol, self.pending.take(), self.open.last_mut()) {
            (b'[' | b'{', Some(_), _) => return Err(NO_SEPARATOR),
            (b'[' | b'{', ..) if is_full => return Err("Exceeds depth limit for parsing"),
            (b'[', ..) => self.open.push(Open::List(Array::new())),
            (b'{', ..) => self.open.push(Open::Object(Object::new(), None)),
            (b':', None, _) => return Err("Expected string key before ':'"),
            (b':', Some(Value::String(name)), Some(Open::Object(_, key @ None))) => *key = Some(name),
            (b':', _, Some(Open::Object(_, None))) => return Err("Object keys must be strings"),
            (b':', ..) => return Err("':' not as part of an object"),
            (b',', None, _) => return Err("Expected value before ','"),
            (b',' | b']', Some(item), Some(Open::List(items))) => items.push(item),
            (b',' | b'}', Some(value), Some(Open::Object(fields, key))) => {
                fields.insert(key.take().ok_or(NO_PAIR)?, value);
            }
            (b']', None, Some(Open::List(items))) if items.is_empty() => {}
            (b']', None, Some(Open::List(_))) => return Err("Expected another array element"),
            (b']', ..) => return Err("Unmatched ']'"),
            (_, Some(_), _) => return Err(NO_PAIR),
            (_, None, Some(Open::Object(fields, None))) if fields.is_empty() => {}
            (_, None, Some(Open::Object(_, None))) => return Err("Expected another key-value pair"),
            _ => return Err("Unmatched '}'"),
        }
        self.pending = self.open.pop_if(|_| matches!(symbol, b']' | b'}')).map(|closed| match closed {
            Open::List(items) => items.into(),
            Open::Object(fields, _) => fields.into(),
        });
        Ok(())
    }
}
