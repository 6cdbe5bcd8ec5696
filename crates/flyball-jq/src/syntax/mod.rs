//! Source text to a syntax tree.

mod embedded;
mod error;
mod lexer;
mod operators;
mod parser;
mod strings;
mod terms;

use flyball_json::{Value, with_stack};

use crate::ops::{Comparison, Operator};
pub use embedded::embedded_length;
pub use error::CompileError;
pub(crate) use error::{CompileResult, suggestion};
pub(crate) use parser::{MAX_NESTING, parse, parse_definition};

pub(crate) struct Expr<'s> {
    /// Where errors about it point, in bytes.
    pub at: usize,
    pub form: Box<Form<'s>>,
}

pub(crate) enum Form<'s> {
    Identity,
    Literal(Value),
    /// A string with `\(…)` in it, and the format for what is put in.
    Template(Option<&'s str>, Vec<Part<'s>>),
    Format(&'s str),
    Variable(&'s str),
    /// Also a slice, whose key is `{start, end}`.
    Index {
        target: Expr<'s>,
        key: Expr<'s>,
        optional: bool,
    },
    Iterate {
        target: Expr<'s>,
        optional: bool,
    },
    List(Expr<'s>),
    /// An entry without a value takes it from the input.
    Object(Vec<(Expr<'s>, Option<Expr<'s>>)>),
    Negate(Expr<'s>),
    Binary(Infix, Expr<'s>, Expr<'s>),
    Pipe(Expr<'s>, Expr<'s>),
    Comma(Vec<Expr<'s>>),
    If {
        condition: Expr<'s>,
        then: Expr<'s>,
        otherwise: Expr<'s>,
    },
    Try {
        body: Expr<'s>,
        handler: Option<Expr<'s>>,
    },
    Bind {
        binding: Binding<'s>,
        body: Expr<'s>,
    },
    /// `foreach` if it has an `extract`, else `reduce`.
    Fold {
        binding: Binding<'s>,
        init: Expr<'s>,
        update: Expr<'s>,
        extract: Option<Expr<'s>>,
    },
    Label(&'s str, Expr<'s>),
    Break(&'s str),
    Define(Definition<'s>, Expr<'s>),
    Call(&'s str, Vec<Expr<'s>>),
    /// `..`
    Descend,
    /// The inside of `[]`.
    Empty,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Infix {
    Alternative,
    Assign,
    Update,
    UpdateWith(Operator),
    UpdateIfUnset,
    Or,
    And,
    Compare(Comparison),
    Arithmetic(Operator),
}

pub(crate) enum Part<'s> {
    Text(String),
    Inserted(Expr<'s>),
}

/// `source as pattern ?// pattern …`
pub(crate) struct Binding<'s> {
    pub source: Expr<'s>,
    pub patterns: Vec<Pattern<'s>>,
}

/// A pattern, flattened to the steps that take a value apart. Step 0 is the whole value.
pub(crate) type Pattern<'s> = Vec<PatternStep<'s>>;

pub(crate) struct PatternStep<'s> {
    /// The earlier step whose value is indexed, and the key.
    pub from: Option<(usize, Expr<'s>)>,
    pub name: Option<&'s str>,
}

pub(crate) struct Definition<'s> {
    pub name: &'s str,
    pub parameters: Vec<Parameter<'s>>,
    pub body: Expr<'s>,
    /// Whether the body calls something of this name and arity.
    pub may_recurse: bool,
}

pub(crate) struct Parameter<'s> {
    pub name: &'s str,
    /// Whether it is written `$name`.
    pub is_value: bool,
    /// Whether the body calls something of this name, as it may even for `$name`.
    pub is_called: bool,
}

impl<'s> Expr<'s> {
    fn new(at: usize, form: Form<'s>) -> Self {
        Self { at, form: Box::new(form) }
    }

    fn literal(at: usize, value: impl Into<Value>) -> Self {
        Self::new(at, Form::Literal(value.into()))
    }
}

impl Drop for Expr<'_> {
    fn drop(&mut self) {
        with_stack(|| *self.form = Form::Identity);
    }
}
