//! A walk over the syntax tree that follows free variables through pipes and bindings.
//!
//! Every value that may be a free variable ends up indexed by a literal, unused, or marked as used whole.
//! The walk does not follow a value into or out of a function, and so visits each expression once.

use std::collections::BTreeSet;

use flyball_json::with_stack;

use super::Reads;
use crate::syntax::{Binding, Definition, Expr, Form, Infix, Part};

/// The free variables that a value may be. It is empty for a part of one, and for any other value.
type Aliases<'s> = BTreeSet<&'s str>;

pub(super) fn analyze(program: &Expr) -> Reads {
    let mut analysis = Analysis::default();
    analysis.consume(program, &Aliases::new());
    analysis.reads
}

#[derive(Default)]
struct Analysis<'s> {
    reads: Reads,
    /// The bound variables in scope, innermost last.
    variables: Vec<(&'s str, Aliases<'s>)>,
    /// The names and arities of the program's own functions in scope.
    functions: Vec<(&'s str, usize)>,
}

impl<'s> Analysis<'s> {
    /// Records what `expr` reads, and returns what its results may be.
    fn visit(&mut self, expr: &Expr<'s>, input: &Aliases<'s>) -> Aliases<'s> {
        let outer_variables = self.variables.len();
        let outer_functions = self.functions.len();
        let results = with_stack(|| self.visit_form(&expr.form, input));
        self.variables.truncate(outer_variables);
        self.functions.truncate(outer_functions);
        results
    }

    /// Visits an expression whose results are not followed further.
    fn consume(&mut self, expr: &Expr<'s>, input: &Aliases<'s>) {
        let results = self.visit(expr, input);
        self.use_whole(&results);
    }

    fn visit_form(&mut self, form: &Form<'s>, input: &Aliases<'s>) -> Aliases<'s> {
        let mut results = Aliases::new();
        match form {
            Form::Literal(value) => self.reads.strings.extend(value.as_str().map(String::from)),
            Form::Break(_) | Form::Empty => {}
            Form::Identity => results.extend(input),
            Form::Variable(name) => results = self.variable(name),
            Form::Format(_) | Form::Descend => self.use_whole(input),
            Form::Template(_, parts) => {
                for part in parts {
                    if let Part::Inserted(expr) = part {
                        self.consume(expr, input);
                    }
                }
            }
            Form::Index { target, key, .. } => {
                let target = self.visit(target, input);
                self.index(&target, key, input);
            }
            Form::Iterate { target: operand, .. } | Form::List(operand) | Form::Negate(operand) => {
                self.consume(operand, input);
            }
            Form::Object(entries) => {
                for (key, value) in entries {
                    match value {
                        Some(value) => {
                            self.consume(key, input);
                            self.consume(value, input);
                        }
                        None => self.index(input, key, input),
                    }
                }
            }
            Form::Binary(infix, left, right) => results = self.binary(*infix, left, right, input),
            Form::Pipe(left, right) => {
                let piped = self.visit(left, input);
                results = self.visit(right, &piped);
            }
            Form::Comma(branches) => {
                for branch in branches {
                    results.extend(self.visit(branch, input));
                }
            }
            Form::If { condition, then, otherwise } => {
                self.consume(condition, input);
                results.extend(self.visit(then, input));
                results.extend(self.visit(otherwise, input));
            }
            Form::Try { body, handler } => {
                results.extend(self.visit(body, input));
                if let Some(handler) = handler {
                    results.extend(self.visit(handler, &Aliases::new()));
                }
            }
            Form::Bind { binding, body } => {
                self.bind(binding, input);
                results = self.visit(body, input);
            }
            Form::Fold { binding, init, update, extract } => {
                self.consume(init, input);
                self.bind(binding, input);
                self.consume(update, &Aliases::new());
                if let Some(extract) = extract {
                    results = self.visit(extract, &Aliases::new());
                }
            }
            Form::Label(_, body) => results = self.visit(body, input),
            Form::Define(definition, rest) => {
                self.define(definition);
                results = self.visit(rest, input);
            }
            Form::Call(name, arguments) => results = self.call(name, arguments, input),
        }
        results
    }

    fn variable(&mut self, name: &'s str) -> Aliases<'s> {
        match self.variables.iter().rfind(|(bound, _)| *bound == name) {
            Some((_, aliases)) => aliases.clone(),
            None => self.free_variable(name),
        }
    }

    fn free_variable(&mut self, name: &'s str) -> Aliases<'s> {
        self.reads.usage(name);
        Aliases::from([name])
    }

    fn binary(
        &mut self,
        infix: Infix,
        left: &Expr<'s>,
        right: &Expr<'s>,
        input: &Aliases<'s>,
    ) -> Aliases<'s> {
        let mut operands = self.visit(left, input);
        // The right side of `|=` runs on the value that it replaces.
        let right_input = if infix == Infix::Update { &operands } else { input };
        let right = self.visit(right, right_input);
        operands.extend(right);
        match infix {
            Infix::Alternative => return operands,
            Infix::Assign | Infix::Update | Infix::UpdateWith(_) | Infix::UpdateIfUnset => {
                self.use_whole(input)
            }
            Infix::Or | Infix::And | Infix::Compare(_) | Infix::Arithmetic(_) => {}
        }
        self.use_whole(&operands);
        Aliases::new()
    }

    /// Brings the variables of `binding` into scope.
    fn bind(&mut self, binding: &Binding<'s>, input: &Aliases<'s>) {
        let source = self.visit(&binding.source, input);
        let none = Aliases::new();
        let outer = self.variables.len();
        let has_alternatives = binding.patterns.len() > 1;
        if has_alternatives {
            // With `?//`, the variables of all the patterns are in scope from the start.
            let names = binding.patterns.iter().flatten().filter_map(|step| step.name);
            self.variables.extend(names.map(|name| (name, Aliases::new())));
        }
        for step in binding.patterns.iter().flatten() {
            if let Some((parent, key)) = &step.from {
                let target = if *parent == 0 { &source } else { &none };
                self.index(target, key, target);
            }
            if let Some(name) = step.name {
                let is_source = step.from.is_none();
                let was_source = self.variables[outer..]
                    .iter()
                    .any(|(bound, aliases)| *bound == name && !aliases.is_empty());
                let aliases = if is_source || was_source { &source } else { &none };
                self.variables.push((name, aliases.clone()));
            }
        }
    }

    /// Brings the function into scope. What its body reads counts whether or not it is called.
    fn define(&mut self, definition: &Definition<'s>) {
        self.functions.push((definition.name, definition.parameters.len()));
        let outer_variables = self.variables.len();
        let outer_functions = self.functions.len();
        for parameter in &definition.parameters {
            self.functions.push((parameter.name, 0));
            if parameter.is_value {
                self.variables.push((parameter.name, Aliases::new()));
            }
        }
        self.consume(&definition.body, &Aliases::new());
        self.variables.truncate(outer_variables);
        self.functions.truncate(outer_functions);
    }

    fn call(&mut self, name: &'s str, arguments: &[Expr<'s>], input: &Aliases<'s>) -> Aliases<'s> {
        let is_standard = !self.functions.contains(&(name, arguments.len()));
        match (name, arguments) {
            ("env", []) if is_standard => return self.free_variable("ENV"),
            ("empty", []) if is_standard => {}
            ("select", [condition]) if is_standard => {
                self.consume(condition, input);
                return input.clone();
            }
            ("has", [key]) if is_standard => self.index(input, key, input),
            ("getpath", [path]) if is_standard => self.get_path(path, input),
            ("pick", [paths]) if is_standard => self.consume(paths, input),
            _ => {
                self.use_whole(input);
                for argument in arguments {
                    self.consume(argument, &Aliases::new());
                }
            }
        }
        Aliases::new()
    }

    /// `getpath(path)`
    fn get_path(&mut self, path: &Expr<'s>, input: &Aliases<'s>) {
        for path in branches(path) {
            let Form::List(keys) = &*path.form else {
                self.use_whole(input);
                self.consume(path, input);
                continue;
            };
            let (first, rest) = branches(keys).split_first().expect("there is at least one branch");
            self.index(input, first, input);
            for key in rest {
                self.index(&Aliases::new(), key, input);
            }
        }
    }

    /// `target[key]`, where `key` runs on `input`.
    fn index(&mut self, target: &Aliases<'s>, key: &Expr<'s>, input: &Aliases<'s>) {
        for key in branches(key) {
            let Some(name) = string_literal(key) else {
                self.use_whole(target);
                self.consume(key, input);
                continue;
            };
            self.reads.keys.insert(name.to_owned());
            for variable in target {
                self.reads.usage(variable).fields.insert(name.to_owned());
            }
        }
    }

    fn use_whole(&mut self, aliases: &Aliases<'s>) {
        for variable in aliases {
            self.reads.usage(variable).whole = true;
        }
    }
}

/// What stands between the commas of `expr`, or else `expr` itself.
fn branches<'e, 's>(expr: &'e Expr<'s>) -> &'e [Expr<'s>] {
    match &*expr.form {
        Form::Comma(branches) => branches,
        _ => std::slice::from_ref(expr),
    }
}

fn string_literal<'e>(expr: &'e Expr) -> Option<&'e str> {
    match &*expr.form {
        Form::Literal(value) => value.as_str(),
        _ => None,
    }
}
