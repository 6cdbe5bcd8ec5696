//! JSON text to values.

/// Calls a method of the parser that is always inlined, in a function of its own that has the parser's instructions.
macro_rules! out_of_line {
    ($parser:ident.$method:ident($a:expr)) => {
        out_of_line!(@ $parser, $a, (), (), (), |parser, a, (), (), ()| Self::$method(parser, a))
    };
    ($parser:ident.$method:ident($a:expr, $b:expr)) => {
        out_of_line!(@ $parser, $a, $b, (), (), |parser, a, b, (), ()| Self::$method(parser, a, b))
    };
    ($parser:ident.$method:ident($a:expr, $b:expr, $c:expr)) => {
        out_of_line!(@ $parser, $a, $b, $c, (), |parser, a, b, c, ()| Self::$method(parser, a, b, c))
    };
    ($parser:ident.$method:ident($a:expr, $b:expr, $c:expr, $d:expr)) => {
        out_of_line!(@ $parser, $a, $b, $c, $d, |parser, a, b, c, d| Self::$method(parser, a, b, c, d))
    };
    (@ $parser:ident, $a:expr, $b:expr, $c:expr, $d:expr, $($body:tt)*) => {
        $parser.vectors.call(&mut *$parser, $a, $b, $c, $d, #[inline(always)] $($body)*)
    };
}

mod build;
mod error;
mod key_filter;
mod key_index;
mod scalar;
mod shape;
mod skip;
mod strings;
mod tokens;

use std::str::FromStr;

pub use error::SyntaxError;

use crate::vectors::{Portable, Vectors};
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
    is_portable: bool,
}

impl Reader {
    /// A new reader.
    pub fn new() -> Self {
        Self::default()
    }

    /// A reader that uses only the instructions that every processor has, for comparing the others with it.
    pub fn portable() -> Self {
        Self { is_portable: true, ..Self::default() }
    }

    /// Checks that all of `json` is one value, and builds the parts of it that are needed.
    pub fn read(&mut self, json: &str, projection: &Projection) -> Result<Value, SyntaxError> {
        let mut value = Value::Null;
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
        let parsed = self.parse(text, json.len(), projection, &mut value);
        self.padded = padded;
        parsed.map(|()| value).map_err(|(offset, kind)| SyntaxError::new(json, offset, kind))
    }

    /// The same as [`Self::read`], but with no copy if `json` lies in `whole`, since bytes after it may then be read.
    #[inline]
    pub fn read_part(
        &mut self,
        whole: &str,
        json: &str,
        projection: &Projection,
    ) -> Result<Value, SyntaxError> {
        let mut value = Value::Null;
        self.read_part_into(whole, json, projection, &mut value).map(|()| value)
    }

    /// The same, straight into `place`.
    #[inline(always)]
    pub fn read_part_into(
        &mut self,
        whole: &str,
        json: &str,
        projection: &Projection,
        place: &mut Value,
    ) -> Result<(), SyntaxError> {
        let offset = json.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
        let rest = whole.get(offset..).filter(|rest| rest.len() >= json.len() + PADDING.len());
        let is_read = matches!(place, Value::Null)
            && rest.is_some_and(|rest| self.parse(rest, json.len(), projection, place).is_ok());
        // A broken text may seem to go on after its end, so the copy has to say what is wrong with it.
        if !is_read {
            *place = self.read(json, projection)?;
        }
        Ok(())
    }

    /// Reads the first `length` bytes of `text` into `place`, which is null.
    fn parse(
        &mut self,
        text: &str,
        length: usize,
        projection: &Projection,
        place: &mut Value,
    ) -> Result<(), (usize, ErrorKind)> {
        #[cfg(target_arch = "x86_64")]
        if let Some(vectors) = crate::vectors::Avx2::detect().filter(|_| !self.is_portable) {
            return self.parse_with(vectors, text, length, projection, place);
        }
        self.parse_with(Portable, text, length, projection, place)
    }

    #[inline(always)]
    fn parse_with(
        &mut self,
        vectors: impl Vectors,
        text: &str,
        length: usize,
        projection: &Projection,
        place: &mut Value,
    ) -> Result<(), (usize, ErrorKind)> {
        self.is_non_compact = false;
        let mut shape = match self.shape.take() {
            Some(shape) if shape.projection.is_same(projection) => shape,
            _ => {
                self.key_budget = MAX_LEARNED_KEYS;
                Box::new(Shape::new(projection.clone()))
            }
        };
        let bytes = &text.as_bytes()[..text.len().min(length + PADDING.len())];
        let mut parser = Parser { json: text, bytes, reader: self, kind: ErrorKind::default(), vectors };
        let parsed =
            parser.document(length, &mut shape, place).map_err(|ErrorAt(offset)| (offset, parser.kind));
        if self.unescaped.capacity() > MAX_KEPT {
            self.unescaped = Vec::new();
        }
        self.shape = Some(shape);
        parsed
    }

    /// Whether the last text had no spaces or needless escapes, so that writing its value would repeat it.
    #[inline]
    pub fn was_compact(&self) -> bool {
        !self.is_non_compact
    }
}

/// Each method takes the position to start at and returns the one after what it read, so that the
/// position stays in a register.
struct Parser<'a, V> {
    json: &'a str,
    bytes: &'a [u8],
    reader: &'a mut Reader,
    kind: ErrorKind,
    vectors: V,
}

/// The position of an error. Its kind is in the parser.
struct ErrorAt(usize);

impl<V: Vectors> Parser<'_, V> {
    #[inline(always)]
    fn document(&mut self, length: usize, shape: &mut Shape, place: &mut Value) -> Result<(), ErrorAt> {
        let end = self.any_value(0, 0, shape, place)?;
        if end == length {
            return Ok(());
        }
        match self.token(end) {
            (next, _) if end < length && next >= length => Ok(()),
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
