//! The standard functions that are written in Rust. The others are in `prelude.jq`.

mod convert;
mod dates;
mod decimals;
mod formats;
mod general;
mod hashes;
mod keyed;
mod lenient;
mod lists;
mod math;
mod objects;
pub(crate) mod prelude;
mod strings;

use std::borrow::Cow;

use flyball_json::Value;

use crate::Host;
use crate::error::{Outcome, Stop};
use crate::meter::Meter;
pub(crate) use convert::append_text;
pub(crate) use keyed::KeyedOp;

static TABLES: &[&[Builtin]] = &[
    general::FUNCTIONS,
    convert::FUNCTIONS,
    lists::FUNCTIONS,
    objects::FUNCTIONS,
    keyed::FUNCTIONS,
    strings::FUNCTIONS,
    formats::FUNCTIONS,
    dates::FUNCTIONS,
    decimals::FUNCTIONS,
    hashes::FUNCTIONS,
    math::ROUNDING,
    math::UNARY,
    math::TESTS,
    math::PAIRS,
    math::BINARY,
    math::OTHERS,
];

pub(crate) struct Builtin {
    /// Starts with `@` for a format, and with `_` if it is not meant for users.
    pub name: &'static str,
    pub arity: usize,
    pub input_use: InputUse,
    body: Body,
}

/// How much of its input a function's results and errors depend on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InputUse {
    None,
    /// A scalar, or the type of a list or object.
    Surface,
    /// Also the length of a list and the keys of an object.
    Keys,
    All,
}

enum Body {
    Returns(fn(Invocation) -> Outcome<Value>),
    Generates(fn(Invocation, Emit) -> Outcome),
}

pub(crate) type Emit<'e> = &'e mut dyn FnMut(Value) -> Outcome;

/// What a function is called with.
pub(crate) struct Invocation<'i> {
    pub input: Cow<'i, Value>,
    pub arguments: &'i [Cow<'i, Value>],
    pub meter: &'i Meter<'i>,
    pub host: &'i dyn Host,
}

const fn function(name: &'static str, arity: usize, body: fn(Invocation) -> Outcome<Value>) -> Builtin {
    Builtin { name, arity, input_use: InputUse::All, body: Body::Returns(body) }
}

const fn generator(name: &'static str, arity: usize, body: fn(Invocation, Emit) -> Outcome) -> Builtin {
    Builtin { name, arity, input_use: InputUse::All, body: Body::Generates(body) }
}

impl Builtin {
    pub const MAX_ARGUMENTS: usize = 3;

    const fn using(self, input_use: InputUse) -> Self {
        Self { input_use, ..self }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        TABLES.iter().copied().flatten()
    }

    pub fn find(name: &str, arity: usize) -> Option<&'static Self> {
        Self::all().find(|builtin| builtin.arity == arity && builtin.name == name)
    }

    pub fn is_generator(&self) -> bool {
        matches!(self.body, Body::Generates(_))
    }

    #[inline]
    pub fn result(&self, invocation: Invocation) -> Outcome<Value> {
        match self.body {
            Body::Returns(body) => body(invocation),
            Body::Generates(_) => unreachable!("a generator is not single"),
        }
    }

    pub fn generate(&self, invocation: Invocation, emit: Emit) -> Outcome {
        match self.body {
            Body::Returns(body) => emit(body(invocation)?),
            Body::Generates(body) => body(invocation, emit),
        }
    }
}

impl Invocation<'_> {
    /// The input if it is a string, or else the error `message`.
    fn text(&self, message: &str) -> Outcome<&str> {
        self.input.as_str().ok_or_else(|| Stop::raise(message))
    }

    /// The input and the argument if both are strings, or else the error `message`.
    fn texts(&self, message: &str) -> Outcome<(&str, &str)> {
        self.input.as_str().zip(self.arguments[0].as_str()).ok_or_else(|| Stop::raise(message))
    }

    /// An error about the input.
    fn fail<T>(&self, problem: &str) -> Outcome<T> {
        Err(Stop::about(&self.input, problem))
    }
}
