//! Finds what a call refers to, or else what its author may have meant.

use super::forms::FORMS;
use super::{Compiler, Context, Symbol, build};
use crate::builtins::{Builtin, prelude};
use crate::syntax::{CompileResult, Expr, suggestion};
use crate::tree::{Kind, Node};

/// Names from other languages, and what jq has in their place.
const FOREIGN: &[(&[&str], &str)] = &[
    (&["len", "size", "count"], "length"),
    (&["sum"], "add"),
    (&["filter", "where"], "select"),
    (&["lower", "lowercase", "tolower", "downcase"], "ascii_downcase"),
    (&["upper", "uppercase", "toupper", "upcase"], "ascii_upcase"),
    (&["replace"], "gsub"),
    (&["strip"], "trim"),
    (&["distinct", "uniq"], "unique"),
    (&["leaf_paths"], "paths(scalars)"),
    (&["None", "nil", "NULL"], "null"),
];

/// The name and arity of every standard function.
pub(super) fn standard_functions() -> impl Iterator<Item = (&'static str, usize)> + Clone {
    let forms = FORMS.iter().map(|form| (form.name, form.arity));
    let native = Builtin::all().map(|builtin| (builtin.name, builtin.arity));
    forms.chain(native).chain(prelude::signatures()).filter(|(name, _)| !name.starts_with(['_', '@']))
}

impl<'c> Compiler<'c> {
    pub(super) fn call(
        &mut self,
        at: usize,
        name: &str,
        arguments: &'c [Expr],
        context: Context,
    ) -> CompileResult<Node> {
        let arity = arguments.len();
        match self.names.find(context, name, |symbol| symbol.arity() == Some(arity)) {
            Some(Symbol::Function(function)) => return self.apply(function, arguments, context),
            Some(Symbol::Argument(argument, written_in)) => return self.node(argument, written_in),
            Some(Symbol::Closure { level, index }) => {
                return Ok(Node::new(Kind::Closure { distance: self.frames - level, index }));
            }
            _ => {}
        }
        if name.starts_with('_') && !context.is_standard() {
            return Err(context.error(at, self.explain_unknown(name, arguments, context)));
        }
        if let Some(form) = FORMS.iter().find(|form| form.name == name && form.arity == arity) {
            let arguments = self.nodes(arguments, context)?;
            return form.build(self, arguments).map_err(|problem| context.error(at, problem));
        }
        if let Some(builtin) = Builtin::find(name, arity) {
            let arguments = self.nodes(arguments, context)?;
            return Ok(build::last_first(arguments, |arguments| Kind::Builtin(builtin, arguments.into())));
        }
        let Some(definition) = prelude::find(name, arity) else {
            return Err(context.error(at, self.explain_unknown(name, arguments, context)));
        };
        if name == "select" {
            self.check_condition(&arguments[0])?;
        }
        let inside = context.standard(at);
        let inside = if definition.may_recurse { self.names.define(inside, definition, 0) } else { inside };
        let function = self.names.function(inside, definition, 0);
        self.apply(function, arguments, context)
    }

    pub(super) fn format(&self, at: usize, name: &str, context: Context) -> CompileResult<Node> {
        if let Some(builtin) = Builtin::find(&format!("@{name}"), 0) {
            return Ok(Node::new(Kind::Builtin(builtin, Box::default())));
        }
        let known = Builtin::all().filter_map(|builtin| builtin.name.strip_prefix('@'));
        let advice = suggestion("@", name, known).unwrap_or_default();
        Err(context.error(at, format!("there is no format `@{name}`{advice}")))
    }

    fn explain_unknown(&self, name: &str, arguments: &[Expr], context: Context) -> String {
        let defined = self.names.visible(context).filter_map(|(name, symbol)| Some((name, symbol.arity()?)));
        let known = defined.chain(standard_functions().map(|(name, arity)| (name as &str, arity)));
        let mut arities: Vec<_> =
            known.clone().filter(|(known, _)| *known == name).map(|(_, arity)| arity).collect();
        arities.sort_unstable();
        arities.dedup();
        if !arities.is_empty() {
            return wrong_arity(name, &arities, arguments);
        }
        let foreign = FOREIGN.iter().find(|(names, _)| names.contains(&name));
        let names = known.map(|(name, _)| name).chain(["true", "false", "null"]);
        let advice = if self.names.find(context, name, |symbol| symbol.is_variable()).is_some() {
            format!("; did you mean `${name}`?")
        } else if let Some((_, ours)) = foreign {
            format!("; did you mean `{ours}`?")
        } else {
            suggestion("", name, names).unwrap_or_default()
        };
        let other_readings = match (arguments.is_empty(), advice.is_empty()) {
            (true, true) => format!("; write `.{name}` for a field, or `\"{name}\"` for a string"),
            (true, false) => format!(" For a field, write `.{name}`"),
            (false, _) => String::new(),
        };
        format!("there is no function `{name}`{advice}{other_readings}")
    }
}

fn wrong_arity(name: &str, arities: &[usize], arguments: &[Expr]) -> String {
    let given = arguments.len();
    let has_comma = arguments.iter().any(|argument| matches!(*argument.form, crate::syntax::Form::Comma(_)));
    let advice = match arities.last() {
        Some(&max) if has_comma && max > given => "; separate arguments with `;`, not `,`".into(),
        Some(&max) if max + 1 == given => {
            format!("; it works on its input, as in `.name | {name}{}`", if max > 0 { "(…)" } else { "" })
        }
        _ => String::new(),
    };
    let counts: Vec<_> = arities.iter().map(usize::to_string).collect();
    let noun = if arities == [1] { "argument" } else { "arguments" };
    format!("`{name}` takes {} {noun}, not {given}{advice}", counts.join(" or "))
}
