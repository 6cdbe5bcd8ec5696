//! Runtime expressions, and values that have them inside.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;

use flyball_jq::{Host, Machine, Program};
use flyball_json::{Object, Text, Value};

use crate::{ExpressionClock, Problem};

/// The variables that every expression has.
pub(crate) const ARGUMENTS: [&str; 7] =
    ["context", "input", "output", "secrets", "task", "workflow", "runtime"];

pub(crate) trait Variables {
    fn get(&self, name: &str) -> Value;
}

pub(crate) struct Expression {
    pub program: Program,
    pub source: String,
    /// Its variables, in the order of its scope.
    pub names: Arc<[Text]>,
    /// A secret that it reads and that is not to be had.
    pub missing_secret: Option<String>,
    pub clock: Option<ExpressionClock>,
}

pub(crate) enum Template {
    Plain(Value),
    Expression(Box<Expression>),
    /// In the mode `loose`: the text itself if it fails as an expression.
    Loose(Box<Expression>),
    List(Vec<Template>),
    Map(Vec<(Text, Template)>),
}

struct ByName<'a>(&'a Expression, &'a dyn Variables);

impl Host for ByName<'_> {
    fn variable(&self, index: usize) -> Value {
        self.1.get(&self.0.names[index])
    }

    fn now(&self) -> jiff::Timestamp {
        self.0.clock.as_ref().map_or_else(jiff::Timestamp::now, |clock| clock())
    }
}

impl Expression {
    /// Its only result, or null if it has none.
    pub fn value(&self, input: &Value, variables: &dyn Variables) -> Result<Value, Problem> {
        if let Some(name) = &self.missing_secret {
            return Err(missing_secret(name));
        }
        let mut first = None;
        let mut has_several = false;
        let mut keep = |result| {
            has_several = first.is_some();
            first = Some(result);
            if has_several { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let host = ByName(self, variables);
        Machine::default().run(&self.program, Cow::Borrowed(input), &host, &mut keep).map_err(|error| {
            // jq quotes the values that it stumbles over.
            let has_secrets = self.program.reads().uses("secrets");
            Problem::expression(if has_secrets {
                "an expression with `$secrets` failed".into()
            } else {
                error.to_string()
            })
        })?;
        if has_several {
            return Err(Problem::expression(
                "the expression gave several values; put `[ ]` around it for a list",
            ));
        }
        Ok(first.unwrap_or_default())
    }

    /// Whether it reads no variable, and not the environment either.
    pub fn reads_only_input(&self) -> bool {
        self.program.reads().variables().next().is_none()
    }

    pub fn holds(&self, input: &Value, variables: &dyn Variables) -> Result<bool, Problem> {
        Ok(self.value(input, variables)?.is_truthy())
    }
}

pub(crate) fn missing_secret(name: &str) -> Problem {
    let advice = format!("list it in `use.secrets` and set {}", secret_variable(name));
    Problem::new("authorization", 403, format_args!("the secret `{name}` is not available; {advice}"))
}

/// The environment variable that holds a secret.
pub(crate) fn secret_variable(name: &str) -> String {
    format!(
        "FLYBALL_SECRET_{}",
        name.to_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
    )
}

impl Template {
    pub fn value(&self, input: &Value, variables: &dyn Variables) -> Result<Value, Problem> {
        match self {
            Self::Plain(value) => Ok(value.clone()),
            Self::Expression(expression) => expression.value(input, variables),
            Self::Loose(text) => {
                Ok(text.value(input, variables).unwrap_or_else(|_| text.source.as_str().into()))
            }
            Self::List(items) => items
                .iter()
                .map(|item| item.value(input, variables))
                .collect::<Result<_, _>>()
                .map(Value::Array),
            Self::Map(fields) => {
                let fields =
                    fields.iter().map(|(key, field)| Ok((key.clone(), field.value(input, variables)?)));
                fields.collect::<Result<Object, _>>().map(Into::into)
            }
        }
    }
}
