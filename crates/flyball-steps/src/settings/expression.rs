//! Settings that are jq expressions.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use flyball_engine::{Failure, Message, Origin};
use flyball_jq::{CompileError, Host, Machine, Program, Scope, embedded_length};
use flyball_json::{Needs, Object, Value};
use flyball_yaml::{Mistake, Scalar};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Level, Limits, Log};

/// A jq expression, bare or in `${ }`.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline, with = "String", extend("format" = "expression"))]
pub(crate) struct Expression(Scalar);

/// Compiles the expressions of one flow.
#[derive(Clone)]
pub(crate) struct Compiler {
    scope: Scope,
    log: Arc<dyn Log>,
}

pub(crate) struct Compiled {
    program: Program,
    log: Arc<dyn Log>,
}

struct Surroundings<'a> {
    message: Option<(&'a Message, &'a dyn Origin)>,
    log: &'a dyn Log,
}

impl Expression {
    pub fn text(&self) -> &str {
        self.0.text()
    }

    fn source(&self) -> Result<Range<usize>, Mistake> {
        let text = self.text();
        let Some(inside) = text.trim_start().strip_prefix("${") else { return Ok(0..text.len()) };
        let source = embedded(&self.0, text.len() - inside.len())?;
        match text[source.end + 1..].trim_start() {
            "" => Ok(source),
            rest => Err(self.0.mistake_within(
                text.len() - rest.len(),
                "this setting is one expression; put all of it in one `${ }`, or use none",
            )),
        }
    }
}

impl Compiler {
    /// For expressions that do not see `$params`.
    pub fn new(limits: &Limits, log: Arc<dyn Log>) -> Self {
        let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
        let env = std::env::vars_os().map(|(name, value)| (text(name), text(value).into())).collect();
        let scope = Scope::new(env).variable("meta").variable("thread").limits(limits.of_expressions());
        Self { scope, log }
    }

    pub fn outside_flows() -> Self {
        Self::new(&Limits::default(), Arc::new(()))
    }

    pub fn with_params(self, params: Object) -> Self {
        Self { scope: self.scope.constant("params", params.into()), ..self }
    }

    pub fn expression(&self, expression: &Expression) -> Result<Compiled, Mistake> {
        self.compile(&expression.0, expression.source()?, Program::compile)
    }

    /// Also refuses `=` where `==` is meant.
    pub fn condition(&self, expression: &Expression) -> Result<Compiled, Mistake> {
        self.compile(&expression.0, expression.source()?, Program::compile_condition)
    }

    pub(super) fn compile(
        &self,
        scalar: &Scalar,
        source: Range<usize>,
        compile: fn(&str, &Scope) -> Result<Program, CompileError>,
    ) -> Result<Compiled, Mistake> {
        match compile(&scalar.text()[source.clone()], &self.scope) {
            Ok(program) => Ok(Compiled { program, log: self.log.clone() }),
            Err(error) => Err(scalar.mistake_in_code(source.start + error.offset(), error)),
        }
    }
}

/// The place of the expression that starts at `start`, just after a `${`.
pub(super) fn embedded(scalar: &Scalar, start: usize) -> Result<Range<usize>, Mistake> {
    match embedded_length(&scalar.text()[start..]) {
        Ok(length) => Ok(start..start + length),
        Err(error) => Err(scalar.mistake_within(start + error.offset(), error)),
    }
}

impl Compiled {
    pub fn needs(&self) -> Needs {
        self.program.needs()
    }

    /// Gives `emit` each result for `input`, which is the value of `message`. Returns the bytes allocated.
    #[inline]
    pub fn each(
        &self,
        input: Cow<'_, Value>,
        message: &Message,
        origin: &dyn Origin,
        emit: &mut dyn FnMut(Value) -> ControlFlow<()>,
    ) -> Result<usize, Failure> {
        self.run(input, Some((message, origin)), emit)
    }

    /// Whether any result is true, as in jq's `select`.
    #[inline]
    pub fn holds(&self, message: &Message, origin: &dyn Origin) -> Result<bool, Failure> {
        let mut holds = false;
        self.each(Cow::Borrowed(message.value()), message, origin, &mut |result| {
            holds = result.is_truthy();
            if holds { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(holds)
    }

    pub(super) fn is_constant(&self) -> bool {
        self.program.is_constant()
    }

    /// The only result. A constant needs no message.
    pub fn single(&self, message: Option<(&Message, &dyn Origin)>) -> Result<Value, Failure> {
        let input = message.map_or(&Value::Null, |(message, _)| message.value());
        let (mut first, mut several) = (None, false);
        self.run(Cow::Borrowed(input), message, &mut |result| {
            several = first.replace(result).is_some();
            if several { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        first.filter(|_| !several).ok_or_else(|| {
            let found = if several { "several" } else { "none" };
            Failure::new(
                "expression",
                400,
                format_args!("the expression must give one value, but gave {found}"),
            )
        })
    }

    #[inline]
    fn run(
        &self,
        input: Cow<'_, Value>,
        message: Option<(&Message, &dyn Origin)>,
        emit: &mut dyn FnMut(Value) -> ControlFlow<()>,
    ) -> Result<usize, Failure> {
        let mut machine = Machine::default();
        match machine.run(&self.program, input, &Surroundings { message, log: &*self.log }, emit) {
            Ok(()) => Ok(machine.spent()),
            Err(error) if error.is_limit() => Err(Failure::new("limit", 413, error)),
            Err(error) => Err(Failure::new("expression", 400, error)),
        }
    }
}

impl Host for Surroundings<'_> {
    /// In the order of [`Compiler::new`].
    fn variable(&self, index: usize) -> Value {
        match index {
            0 => self.message.map_or(Value::Null, |(message, origin)| message.meta(origin).into()),
            _ => std::thread::current().name().unwrap_or_default().into(),
        }
    }

    fn debug(&self, text: &str) {
        self.log.write(Level::Info, "debug", text.trim_end());
    }
}
