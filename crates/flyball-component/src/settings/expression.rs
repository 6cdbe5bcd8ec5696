//! Settings that are jq expressions.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};

use flyball_engine::{Message, MessageError, OperatorContext, Origin};
use flyball_jq::{CompileError, Host, Machine, Program, Scope, embedded_length};
use flyball_json::{Array, Object, Projection, Text, Value};
use flyball_yaml::{ConfigError, Scalar};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::clock::Clock;
use crate::log::Logger;
use crate::scope::ScopeValues;

use super::{Limits, ReadsLog};

/// A jq expression, bare or in `${ }`.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline, with = "String", extend("format" = "expression"))]
pub struct Expression(Scalar);

/// Compiles the expressions of one flow.
#[derive(Clone)]
pub struct Compiler {
    scope: Scope,
    params: Object,
    /// The parameters that differ from message to message. In `params` they are null.
    varying: Vec<Text>,
    log: Logger,
    clock: Clock,
    /// Of the whole flow.
    reads: ReadsLog,
    /// Of the file that `params` belong to.
    file_reads: ReadsLog,
}

/// An expression that is ready to run.
pub struct Compiled {
    program: Program,
    log: Logger,
    clock: Clock,
}

struct ExpressionHost<'a> {
    message: Option<(&'a Message, &'a dyn Origin)>,
    compiled: &'a Compiled,
}

impl Expression {
    /// As it was written.
    pub fn text(&self) -> &str {
        self.0.text()
    }

    fn source(&self) -> Result<Range<usize>, ConfigError> {
        let text = self.text();
        let Some(inside) = text.trim_start().strip_prefix("${") else { return Ok(0..text.len()) };
        let source = embedded(&self.0, text.len() - inside.len())?;
        match text[source.end + 1..].trim_start() {
            "" => Ok(source),
            rest => Err(self.0.error_within(
                text.len() - rest.len(),
                "this setting is one expression; put all of it in one `${ }`, or use none",
            )),
        }
    }
}

impl Compiler {
    /// For expressions that do not see `$params`.
    pub fn new(limits: &Limits, log: Logger) -> Self {
        Self::with_variables(environment_variables(), limits, log)
    }

    /// The same, with `variables` as `$ENV`.
    pub fn with_variables(variables: Object, limits: &Limits, log: Logger) -> Self {
        let scope = Scope::new(variables).variable("meta").variable("thread").limits(limits.of_expressions());
        Self {
            scope,
            params: Object::new(),
            varying: Vec::new(),
            log: log.named("debug"),
            clock: Clock::default(),
            reads: ReadsLog::default(),
            file_reads: ReadsLog::default(),
        }
    }

    /// For settings outside any flow, with the default limits.
    pub fn outside_flows() -> Self {
        Self::new(&Limits::default(), Logger::none())
    }

    /// Has `now` read `clock`.
    #[must_use]
    pub fn with_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Records what expressions read in `reads`.
    #[must_use]
    pub fn with_reads(self, reads: ReadsLog) -> Self {
        Self { reads, ..self }
    }

    /// For another file, whose parameters are its own.
    #[must_use]
    pub fn for_file(&self) -> Self {
        Self { file_reads: ReadsLog::default(), ..self.clone() }.with_params(Object::new(), Vec::new())
    }

    /// The names in `$params` that the file's expressions read, as far as they have been compiled.
    pub fn params_read(&self) -> BTreeSet<String> {
        self.file_reads.get().fields("params").map(String::from).collect()
    }

    /// Sets `$params`. Those named in `varying` differ from message to message.
    pub fn with_params(self, params: Object, varying: Vec<Text>) -> Self {
        Self { params, varying, ..self }
    }

    /// All parameters, and the names of those that vary.
    pub fn params(&self) -> (Object, Vec<Text>) {
        (self.params.clone(), self.varying.clone())
    }

    /// Compiles a setting that is an expression.
    pub fn expression(&self, expression: &Expression) -> Result<Compiled, ConfigError> {
        self.compile(&expression.0, expression.source()?, Program::compile)
    }

    /// Also refuses `=` where `==` is meant.
    pub fn condition(&self, expression: &Expression) -> Result<Compiled, ConfigError> {
        self.compile(&expression.0, expression.source()?, Program::compile_condition)
    }

    pub(super) fn compile(
        &self,
        scalar: &Scalar,
        source: Range<usize>,
        compile: fn(&str, &Scope) -> Result<Program, CompileError>,
    ) -> Result<Compiled, ConfigError> {
        let text = &scalar.text()[source.clone()];
        // One that does not parse reads nothing, and fails below.
        let reads = flyball_jq::reads(text).unwrap_or_default();
        self.reads.add(&reads);
        self.file_reads.add(&reads);

        let with_constant_params =
            || compile(text, &self.scope.clone().constant("params", self.params.clone().into()));
        let with_variable_params = || compile(text, &self.scope.clone().variable("params"));
        let varies = |name: &str| self.varying.iter().any(|varying| varying.as_str() == name);
        let reads_varying =
            reads.fields("params").any(varies) || (reads.uses_whole("params") && !self.varying.is_empty());
        let reads_unknown = reads.fields("params").any(|name| self.params.get(&name.into()).is_none());
        let program = match (reads_varying, reads_unknown) {
            (false, _) => with_constant_params(),
            (true, false) => with_variable_params(),
            // Only a constant can tell that a name is misspelled.
            (true, true) => with_constant_params().and_then(|_| with_variable_params()),
        };
        match program {
            Ok(program) => Ok(Compiled { program, log: self.log.clone(), clock: self.clock.clone() }),
            Err(error) => Err(scalar.error_in_code(source.start + error.offset(), error)),
        }
    }
}

/// What `$ENV` gives.
pub fn environment_variables() -> Object {
    crate::variables::all().into_iter().map(|(name, value)| (name, value.into())).collect()
}

/// The place of the expression that starts at `start`, just after a `${`.
pub(super) fn embedded(scalar: &Scalar, start: usize) -> Result<Range<usize>, ConfigError> {
    match embedded_length(&scalar.text()[start..]) {
        Ok(length) => Ok(start..start + length),
        Err(error) => Err(scalar.error_within(start + error.offset(), error)),
    }
}

impl Compiled {
    /// The parts of a message that it can look at.
    pub fn needs(&self) -> Projection {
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
    ) -> Result<usize, MessageError> {
        self.run(input, Some((message, origin)), emit)
    }

    /// Whether it is sure to have at most one result.
    pub fn is_single(&self) -> bool {
        self.program.is_single()
    }

    /// Sends the result for each message of `input` in its place. The expression has to be [single](Self::is_single).
    pub fn replace_each(&self, input: &mut OperatorContext<'_>) {
        let origin = input.origin();
        let only_reads = self.program.only_reads();
        input.change_each(|message| {
            let value =
                if only_reads { Cow::Borrowed(message.value()) } else { Cow::Owned(message.release()) };
            let host = ExpressionHost { message: Some((message, origin)), compiled: self };
            let mut machine = Machine::default();
            let result = machine.run_single(&self.program, value, &host).map_err(to_message_error)?;
            let Some(result) = result else { return Ok(None) };
            message.become_result(result);
            Ok(Some(machine.spent()))
        });
    }

    /// Whether any result is true, as in jq's `select`.
    #[inline]
    pub fn holds(&self, message: &Message, origin: &dyn Origin) -> Result<bool, MessageError> {
        let host = ExpressionHost { message: Some((message, origin)), compiled: self };
        Machine::default().holds(&self.program, message.value(), &host).map_err(to_message_error)
    }

    /// The only result, which has to be a list. `setting` names the expression in the failure.
    pub fn list(&self, setting: &str, message: &Message, origin: &dyn Origin) -> Result<Array, MessageError> {
        let advice = "if it gives the items one by one, put `[ ]` around it";
        match self.at_most_one(Some((message, origin)))? {
            Ok(Value::Array(items)) => Ok(items),
            Ok(other) => Err(format!("not {}; {advice}", other.type_name())),
            Err(found) => Err(format!("but gave {found}; {advice}")),
        }
        .map_err(|reason| {
            MessageError::new("expression", 400, format_args!("`{setting}` must give one list, {reason}"))
        })
    }

    /// Whether it gives the same for every message.
    pub fn is_constant(&self) -> bool {
        self.program.is_constant()
    }

    /// The only result. A constant needs no message.
    pub fn single(&self, message: Option<(&Message, &dyn Origin)>) -> Result<Value, MessageError> {
        self.at_most_one(message)?.map_err(|found| {
            MessageError::new(
                "expression",
                400,
                format_args!("the expression must give one value, but gave {found}"),
            )
        })
    }

    fn at_most_one(
        &self,
        message: Option<(&Message, &dyn Origin)>,
    ) -> Result<Result<Value, &'static str>, MessageError> {
        let input = message.map_or(&Value::Null, |(message, _)| message.value());
        let mut first = None;
        let mut several = false;
        self.run(Cow::Borrowed(input), message, &mut |result| {
            several = first.replace(result).is_some();
            if several { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(if several { Err("several") } else { first.ok_or("none") })
    }

    #[inline]
    fn run(
        &self,
        input: Cow<'_, Value>,
        message: Option<(&Message, &dyn Origin)>,
        emit: &mut dyn FnMut(Value) -> ControlFlow<()>,
    ) -> Result<usize, MessageError> {
        let mut machine = Machine::default();
        let host = ExpressionHost { message, compiled: self };
        machine.run(&self.program, input, &host, emit).map_err(to_message_error)?;
        Ok(machine.spent())
    }
}

#[cold]
fn to_message_error(error: flyball_jq::Error) -> MessageError {
    if error.is_limit() {
        MessageError::new("limit", 413, error)
    } else {
        MessageError::new("expression", 400, error)
    }
}

impl Host for ExpressionHost<'_> {
    /// In the order of [`Compiler::new`], and then `$params`.
    fn variable(&self, index: usize) -> Value {
        match index {
            0 => self.message.map_or(Value::Null, |(message, origin)| message.meta(origin).into()),
            1 => std::thread::current().name().unwrap_or_default().into(),
            _ => {
                let scope = self.message.and_then(|(_, origin)| ScopeValues::of(origin));
                scope.map_or(Value::Null, |scope| scope.params.clone().into())
            }
        }
    }

    fn debug(&self, text: &str) {
        self.compiled.log.info(text.trim_end());
    }

    fn now(&self) -> jiff::Timestamp {
        self.compiled.clock.now()
    }
}
