//! What the embedding program supplies: constants, variables and limits.

use flyball_json::{Object, Text, Value};

/// What an expression can see.
#[derive(Clone, Debug)]
pub struct Scope {
    pub(crate) env: Object,
    pub(crate) constants: Vec<(Text, Value)>,
    pub(crate) variables: Vec<Text>,
    pub(crate) limits: Limits,
}

impl Scope {
    /// A scope in which `$ENV` and `env` give `env`.
    pub fn new(env: Object) -> Self {
        Self { env, constants: Vec::new(), variables: Vec::new(), limits: Limits::default() }
    }

    /// Adds `$name`, whose value is known now. Asking it for a field that it lacks does not compile,
    /// except under `?` or `try` or on the left of `//`.
    #[must_use]
    pub fn constant(mut self, name: &str, value: Value) -> Self {
        self.constants.push((name.trim_start_matches('$').into(), value));
        self
    }

    /// Adds `$name`, whose value a [`Host`] gives at run time. Variables are numbered from 0 as added.
    #[must_use]
    pub fn variable(mut self, name: &str) -> Self {
        self.variables.push(name.trim_start_matches('$').into());
        self
    }

    /// Replaces the default limits.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }
}

/// What one run may use. Passing a limit is an error that `try` cannot catch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Units of work. An operator, a call or one round of a loop is about one.
    pub steps: u64,
    /// Bytes of the values that the run has made and still holds, or has sent as results.
    pub memory: usize,
    /// Function calls in progress at once.
    pub depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 100_000_000, memory: 384 << 20, depth: 250_000 }
    }
}

/// The surroundings of one run.
pub trait Host {
    /// The value of a [`Scope::variable`]. It is asked for each time that the expression reads it.
    fn variable(&self, index: usize) -> Value;

    /// Takes what `debug` and `stderr` print.
    fn debug(&self, _text: &str) {}

    /// What `now` gives.
    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::now()
    }
}

/// A host whose variables are all null.
impl Host for () {
    fn variable(&self, _index: usize) -> Value {
        Value::Null
    }
}
