//! JSON text to values.

mod build;
mod error;
mod key_index;
mod scalar;
mod shape;
mod skip;
mod strings;
mod tokens;

use std::str::FromStr;

pub use error::SyntaxError;

use crate::{Projection, Value};
use error::ErrorKind;
use shape::Shape;

/// A reader that is used for one small text would not get back what learning costs.
const OBJECTS_BEFORE_LEARNING: u64 = 4;
const MAX_LEARNED_KEYS: usize = 4096;
/// Working memory that one huge text needed is given back.
const MAX_KEPT: usize = 1 << 16;

/// Zeros after the text let the parser look ahead from anywhere in it. To the parser, they are the same as the end.
const PADDING: &str = match str::from_utf8(&[0; 64]) {
    Ok(zeros) => zeros,
    Err(_) => unreachable!(),
};

/// Reads JSON. It gets quicker when it is used for many similar texts.
#[derive(Default)]
pub struct Reader {
    shape: Option<Box<Shape>>,
    key_budget: usize,
    objects: u64,
    unescaped: Vec<u8>,
    /// A copy of the text, with [`PADDING`].
    padded: String,
    is_non_compact: bool,
}

impl Reader {
    /// A new reader.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks that all of `json` is one value, and builds the parts of it that are needed.
    pub fn read(&mut self, json: &str, projection: &Projection) -> Result<Value, SyntaxError> {
        self.is_non_compact = false;
        let mut shape = match self.shape.take() {
            Some(shape) if shape.projection.is_same(projection) => shape,
            _ => {
                self.key_budget = MAX_LEARNED_KEYS;
                Box::new(Shape::new(projection.clone()))
            }
        };
        let mut padded = std::mem::take(&mut self.padded);
        // In a long text, the end is too small a part to be worth the copy.
        let text = if json.len() <= MAX_KEPT {
            padded.clear();
            padded.reserve(json.len() + PADDING.len());
            padded.push_str(json);
            padded.push_str(PADDING);
            &padded
        } else {
            json
        };
        let mut parser =
            Parser { json: text, bytes: text.as_bytes(), reader: self, kind: ErrorKind::default() };
        let value = parser
            .document(json.len(), &mut shape)
            .map_err(|ErrorAt(offset)| SyntaxError::new(json, offset, parser.kind));
        self.padded = padded;
        if self.unescaped.capacity() > MAX_KEPT {
            self.unescaped = Vec::new();
        }
        self.shape = Some(shape);
        value
    }

    /// Whether the last text had no spaces or needless escapes, so that writing its value would repeat it.
    #[inline]
    pub fn was_compact(&self) -> bool {
        !self.is_non_compact
    }
}

/// Each method takes the position to start at and returns the one after what it read, so that the
/// position stays in a register.
struct Parser<'a> {
    json: &'a str,
    bytes: &'a [u8],
    reader: &'a mut Reader,
    kind: ErrorKind,
}

/// The position of an error. Its kind is in the parser.
struct ErrorAt(usize);

impl Parser<'_> {
    fn document(&mut self, length: usize, shape: &mut Shape) -> Result<Value, ErrorAt> {
        let mut value = Value::Null;
        let end = self.any_value(0, 0, shape, &mut value)?;
        match self.token(end) {
            (end, _) if end == length => Ok(value),
            (extra, _) => self.fail(extra, ErrorKind::ExpectedEnd),
        }
    }

    #[cold]
    fn fail<T>(&mut self, at: usize, kind: ErrorKind) -> Result<T, ErrorAt> {
        self.kind = kind;
        Err(ErrorAt(at))
    }
}

impl FromStr for Value {
    type Err = SyntaxError;

    fn from_str(json: &str) -> Result<Self, SyntaxError> {
        Reader::new().read(json, &Projection::all())
    }
}
