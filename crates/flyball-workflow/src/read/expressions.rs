//! Expressions, templates and durations. Each is compiled with the variables that its task can see.

use flyball_jq::{CompileError, Program, Scope, embedded_length};
use flyball_json::{Text, Value};
use flyball_yaml::{ConfigError, Node, Scalar, Verbatim};

use super::Reader;
use super::mapping::Mapping;
use crate::duration::{self, UNITS};
use crate::expression::{Expression, Template};

type Compile = fn(&str, &Scope) -> Result<Program, CompileError>;

/// What is inside, if all of `text` is one `${ }`, and where that starts.
pub(super) fn embedded(text: &str) -> Option<(usize, &str)> {
    let inside = text.trim().strip_prefix("${")?;
    let source = inside.strip_suffix('}')?;
    // As in the shell's `${A}/${B}`.
    let ends_early = embedded_length(inside).is_ok_and(|length| length < source.len());
    (!ends_early).then(|| (text.len() - text.trim_start().len() + 2, source))
}

impl Reader<'_> {
    /// For a field that is always an expression, bare or in `${ }`.
    pub(super) fn expression(&self, node: &Node) -> Result<Expression, ConfigError> {
        self.scalar_expression(&node.read("an expression", &Verbatim)?, Program::compile)
    }

    pub(super) fn condition(&self, node: &Node) -> Result<Expression, ConfigError> {
        self.scalar_expression(&node.read("a condition", &Verbatim)?, Program::compile_condition)
    }

    fn scalar_expression(&self, scalar: &Scalar, compile: Compile) -> Result<Expression, ConfigError> {
        let (start, source) = embedded(scalar.text()).unwrap_or((0, scalar.text()));
        self.compile(source, compile).map_err(|error| scalar.error_in_code(start + error.offset(), error))
    }

    pub(super) fn compile(&self, source: &str, compile: Compile) -> Result<Expression, CompileError> {
        let scope = self.names.iter().fold(self.scope.clone(), |scope, name| scope.variable(name));
        let program = compile(source, &scope)?;
        let reads = program.reads();
        self.environment_reads.borrow_mut().extend(reads.fields("ENV").map(String::from));
        let is_missing = |name: &&str| self.secrets.field(name).is_none() && requires_secret(source, name);
        let missing_secret = reads.fields("secrets").find(is_missing).map(String::from);
        Ok(Expression {
            program,
            source: source.trim().into(),
            names: self.names.as_slice().into(),
            missing_secret,
            clock: self.clock.clone(),
        })
    }

    /// For a value in which each string that is one `${ }` is an expression.
    pub(super) fn template(&self, node: &Node) -> Result<Template, ConfigError> {
        let plain = || node.to_value(&Verbatim).map(Template::Plain);
        Ok(match (node.scalar(), node.items(), node.entries()) {
            (Some(scalar), ..) if embedded(scalar.text()).is_some() => {
                Template::Expression(self.expression(node)?.into())
            }
            (Some(scalar), ..) if self.is_loose && matches!(plain()?, Template::Plain(Value::String(_))) => {
                self.compile(scalar.text(), Program::compile)
                    .map_or(plain()?, |text| Template::Loose(text.into()))
            }
            (None, Some(items), _) => {
                Template::List(items.iter().map(|item| self.template(item)).collect::<Result<_, _>>()?)
            }
            (None, _, Some(entries)) => {
                let fields = entries.iter().map(|(key, node)| Ok((key.text().into(), self.template(node)?)));
                Template::Map(fields.collect::<Result<_, _>>()?)
            }
            _ => plain()?,
        })
    }

    /// For a field that is an expression, or a list or mapping with expressions in it.
    pub(super) fn transform(&self, node: &Node) -> Result<Template, ConfigError> {
        if node.scalar().is_some() {
            Ok(Template::Expression(self.expression(node)?.into()))
        } else {
            self.template(node)
        }
    }

    /// The template of `key`, which is null if it is left out.
    pub(super) fn optional(&self, owner: Mapping<'_>, key: &str) -> Result<Template, ConfigError> {
        Ok(owner.with(key, |node| self.template(node))?.unwrap_or(Template::Plain(Value::Null)))
    }

    pub(super) fn duration(&self, node: &Node) -> Result<Template, ConfigError> {
        if node.scalar().is_none() {
            Mapping::new(node, "a duration", &UNITS.map(|(unit, _)| unit))?;
        }
        let written = node.to_value(&Verbatim)?;
        if written.to_string().contains("${") {
            return self.template(node);
        }
        duration::length(&written, 0).map_err(|reason| node.error(reason))?;
        Ok(Template::Plain(written))
    }
}

/// Of the ways to read a secret, only `$secrets.name` insists on it. The others, such as `has`, are how one asks
/// whether it is there. They mean the same to jq, so only the spelling tells them apart.
fn requires_secret(source: &str, name: &str) -> bool {
    source.split("$secrets.").skip(1).any(|rest| rest.split(ends_name).next() == Some(name))
}

fn ends_name(letter: char) -> bool {
    !letter.is_ascii_alphanumeric() && letter != '_'
}

/// The name of a variable that `key` gives, or else the `default`.
pub(super) fn variable(owner: Mapping<'_>, key: &str, default: &str) -> Result<Text, ConfigError> {
    let name: String = owner.setting(key)?.unwrap_or(default.into());
    if name.is_empty() || name.contains(ends_name) {
        return Err(owner
            .need(key)?
            .error(format_args!("`{name}` cannot name a variable; use letters, digits and `_`")));
    }
    Ok(name.into())
}
