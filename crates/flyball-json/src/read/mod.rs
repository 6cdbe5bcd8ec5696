//! JSON text to values.

mod build;
mod error;
mod skip;
mod tokens;

pub use error::SyntaxError;

use crate::{Needs, Text, Value};
use error::Problem;

/// Reads JSON, and keeps its working memory from one text to the next.
#[derive(Default)]
pub struct Reader {
    /// The children of the lists and objects that are open, so that each is allocated once, at its size.
    items: Vec<Value>,
    fields: Vec<(Text, Value)>,
    unescaped: String,
    loose: bool,
}

impl Reader {
    /// A new reader.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks that all of `json` is one value, and builds the parts of it that are needed.
    pub fn read(&mut self, json: &str, needs: &Needs) -> Result<Value, SyntaxError> {
        self.loose = false;
        let mut parser = Parser { json, bytes: json.as_bytes(), reader: self, problem: Problem::default() };
        parser.document(needs).map_err(|Stop(offset)| {
            parser.reader.items.clear();
            parser.reader.fields.clear();
            SyntaxError::new(json, offset, parser.problem)
        })
    }

    /// Whether the last text had no spaces or needless escapes, so that writing its value would repeat it.
    pub fn was_compact(&self) -> bool {
        !self.loose
    }
}

/// Each method takes the position to start at and returns the one after what it read, so that the
/// position stays in a register.
struct Parser<'a> {
    json: &'a str,
    bytes: &'a [u8],
    reader: &'a mut Reader,
    problem: Problem,
}

/// The position of an error. Its reason is in the parser.
struct Stop(usize);

impl Parser<'_> {
    fn document(&mut self, needs: &Needs) -> Result<Value, Stop> {
        let mut value = Value::Null;
        let end = self.value(0, 0, needs, &mut value)?;
        match self.token(end) {
            (end, _) if end == self.bytes.len() => Ok(value),
            (extra, _) => self.stop(extra, Problem::ExpectedEnd),
        }
    }

    #[cold]
    fn stop<T>(&mut self, at: usize, problem: Problem) -> Result<T, Stop> {
        self.problem = problem;
        Err(Stop(at))
    }
}
