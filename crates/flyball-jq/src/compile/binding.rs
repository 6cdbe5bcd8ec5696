//! Variables, labels and destructuring.

use flyball_json::{Text, Value};

use super::{Compiler, Context, Symbol, build};
use crate::syntax::{Binding, CompileResult, Expr, Form, Pattern, suggestion};
use crate::tree::{Fold, Kind, Node};

/// Compiles what is in the scope of some variables.
type Inside<'i, 'c> = &'i mut dyn FnMut(&mut Compiler<'c>, Context) -> CompileResult<Node>;

impl<'c> Compiler<'c> {
    pub(super) fn variable(&mut self, at: usize, name: &str, context: Context) -> CompileResult<Node> {
        if let Some(symbol) = self.names.find(context, name, |symbol| symbol.is_variable()) {
            return Ok(self.read(&symbol));
        }
        if let Some(value) = self.scope_constant(name) {
            return Ok(Node::constant(value.clone()));
        }
        if let Some(index) = self.scope.variables.iter().position(|known| known.as_str() == name) {
            self.code.reads_host = true;
            return Ok(Node::new(Kind::HostVariable(index)));
        }
        if name == "ENV" {
            return Ok(Node::constant(self.scope.env.clone()));
        }
        let bound =
            self.names.visible(context).filter(|(_, symbol)| symbol.is_variable()).map(|(name, _)| name);
        let given = self.scope.constants.iter().map(|(name, _)| name).chain(&self.scope.variables);
        let known = bound.chain(given.map(Text::as_str)).chain(["ENV"]);
        let advice = suggestion("$", name, known.clone()).unwrap_or_else(|| {
            let is_field = |(_, value): &&(Text, Value)| match value {
                Value::Object(fields) => fields.get(&name.into()).is_some(),
                _ => false,
            };
            match self.scope.constants.iter().find(is_field) {
                Some((constant, _)) => format!("; did you mean `${constant}.{name}`?"),
                None => format!("; the variables here are {}", listed("$", known)),
            }
        });
        Err(context.error(at, format!("`${name}` is not defined{advice}")))
    }

    fn scope_constant(&self, name: &str) -> Option<&'c Value> {
        self.scope.constants.iter().rfind(|(known, _)| known.as_str() == name).map(|(_, value)| value)
    }

    /// Refuses `$params.typo`, which would quietly be null.
    pub(super) fn check_constant_has(
        &self,
        at: usize,
        target: &Expr,
        key: &Node,
        context: Context,
    ) -> CompileResult<()> {
        if let (Form::Variable(name), Some(Value::String(key))) = (&*target.form, key.as_constant())
            && !self.catches_errors
            && self.names.find(context, name, |symbol| symbol.is_variable()).is_none()
            && let Some(Value::Object(fields)) = self.scope_constant(name)
            && fields.get(key).is_none()
        {
            let known = fields.keys().map(Text::as_str);
            let advice = match suggestion("", key, known.clone()) {
                Some(advice) => advice,
                None if fields.is_empty() => "; it is empty".into(),
                None => format!("; it has {}", listed("", known)),
            };
            return Err(context.error(at, format!("`${name}` has no `{key}`{advice}")));
        }
        Ok(())
    }

    fn read(&self, variable: &Symbol) -> Node {
        match variable {
            Symbol::Variable { level, field } => Node::new(Kind::Access {
                variable: Some(self.frames - level),
                fields: field.iter().cloned().collect(),
            }),
            Symbol::Constant(value) => Node::constant(value.clone()),
            _ => unreachable!("only variables are read"),
        }
    }

    pub(super) fn break_to(&self, at: usize, name: &str, context: Context) -> CompileResult<Node> {
        match self.names.find(context, name, |symbol| matches!(symbol, Symbol::Label { .. })) {
            Some(Symbol::Label { level }) => Ok(Node::new(Kind::Break(self.frames - level))),
            _ => {
                Err(context
                    .error(at, format!("there is no label `${name}`; put `label ${name} |` before this")))
            }
        }
    }

    /// Makes a variable of `source`. Unless it is constant it gets a frame, and joins `sources`.
    pub(super) fn bind_value(&mut self, source: Node, sources: &mut Vec<Node>) -> Symbol<'c> {
        if let Some(value) = source.as_constant() {
            return Symbol::Constant(value.clone());
        }
        sources.push(source);
        Symbol::Variable { level: self.push_frame(), field: None }
    }

    /// `source as patterns | inside`
    pub(super) fn bind(
        &mut self,
        binding: &'c Binding,
        mut context: Context,
        inside: Inside<'_, 'c>,
    ) -> CompileResult<Node> {
        let source = self.node(&binding.source, context)?;
        self.scoped(|this| {
            let mut sources = Vec::new();
            let whole = this.bind_value(source, &mut sources);
            if let [pattern] = &binding.patterns[..] {
                return Ok(build::bind(sources, this.destructure(&whole, pattern, context, inside)?));
            }
            for name in variables_of(binding) {
                context = this.names.add(context, name, Symbol::Constant(Value::Null));
            }
            let attempts =
                binding.patterns.iter().map(|pattern| this.destructure(&whole, pattern, context, inside));
            Ok(build::bind(sources, Node::new(Kind::Attempts(attempts.collect::<CompileResult<_>>()?))))
        })
    }

    fn destructure(
        &mut self,
        whole: &Symbol<'c>,
        pattern: &'c Pattern,
        mut context: Context,
        inside: Inside<'_, 'c>,
    ) -> CompileResult<Node> {
        self.scoped(|this| {
            let mut parts = Vec::<Symbol>::new();
            let mut sources = Vec::new();
            for step in pattern {
                let part = match &step.from {
                    None => whole.clone(),
                    Some((parent, key)) => {
                        let parent = || this.read(&parts[*parent]);
                        let target = parent();
                        let input = parent();
                        let key = this.node(key, context)?;
                        // A computed key sees the value that is being taken apart.
                        let key = if key.reads_input { build::pipe(input, key) } else { key };
                        this.bind_value(build::index(target, key, false), &mut sources)
                    }
                };
                if let Some(name) = step.name {
                    context = this.names.add(context, name, part.clone());
                }
                parts.push(part);
            }
            Ok(build::bind(sources, inside(this, context)?))
        })
    }

    pub(super) fn fold(
        &mut self,
        binding: &'c Binding,
        init: &'c Expr,
        update: &'c Expr,
        extract: Option<&'c Expr>,
        context: Context,
    ) -> CompileResult<Node> {
        let variables = variables_of(binding);
        let source = match &binding.patterns[..] {
            [pattern] if pattern.len() == 1 => self.node(&binding.source, context)?,
            _ => self.bind(binding, context, &mut |this, inner| {
                let values = variables.iter().map(|name| this.variable(init.at, name, inner));
                Ok(build::pack(values.collect::<CompileResult<_>>()?))
            })?,
        };
        let init = self.node(init, context)?;
        self.scoped(|this| {
            let inner = this.unpack(&variables, context);
            let update = this.node(update, inner)?;
            let extract = extract.map(|extract| this.node(extract, inner)).transpose()?;
            Ok(Node::new(Kind::Fold(Box::new(Fold { source, init, update, extract }))))
        })
    }

    /// Adds a frame that holds what [`build::pack`] made of the values of `variables`.
    pub(super) fn unpack(&mut self, variables: &[&'c str], context: Context) -> Context {
        let level = self.push_frame();
        variables.iter().enumerate().fold(context, |context, (position, name)| {
            let field = (variables.len() > 1).then(|| build::packed_name(position));
            self.names.add(context, name, Symbol::Variable { level, field })
        })
    }
}

fn variables_of<'c>(binding: &Binding<'c>) -> Vec<&'c str> {
    binding.patterns.iter().flatten().filter_map(|step| step.name).collect()
}

fn listed<'n>(sigil: &str, names: impl Iterator<Item = &'n str>) -> String {
    names.take(12).map(|name| format!("`{sigil}{name}`")).collect::<Vec<_>>().join(", ")
}
