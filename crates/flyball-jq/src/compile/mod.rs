//! A syntax tree to the tree that runs.

mod binding;
mod build;
mod calls;
mod forms;
mod functions;
mod in_place;
mod names;

use flyball_json::{Value, with_stack};

use crate::Scope;
use crate::syntax::{self, CompileError, CompileResult, Expr, Form, Infix, MAX_NESTING, Part};
use crate::tree::{AssignOp, Code, Kind, Node};
use names::{Context, Names, Symbol};

/// Once this many expressions have been compiled, functions are no longer inlined.
const INLINING_BUDGET: usize = 20_000;
const MAX_EXPRESSIONS: usize = 2_000_000;

/// Refuses `=` where `==` was surely meant: the result of an assignment is nearly always true.
pub(crate) fn check_condition(mut condition: &Expr) -> CompileResult<()> {
    while let Form::Pipe(_, last) = &*condition.form {
        condition = last;
    }
    match *condition.form {
        Form::Binary(Infix::Assign, ..) => Err(CompileError::new(
            condition.at,
            "`=` assigns, but this is a condition; write `==` to compare",
        )),
        _ => Ok(()),
    }
}

pub(crate) fn compile(source: &str, scope: &Scope) -> CompileResult<Code> {
    let syntax = syntax::parse(source)?;
    let mut compiler = Compiler {
        scope,
        code: Code::default(),
        names: Names::default(),
        frames: 0,
        nesting: 0,
        compiled: 0,
        catches_errors: false,
    };
    compiler.code.root = compiler.node(&syntax, Context::default())?;
    Ok(compiler.code)
}

struct Compiler<'c> {
    scope: &'c Scope,
    code: Code,
    names: Names<'c>,
    /// How many frames there will be when the expression at hand runs.
    frames: usize,
    nesting: usize,
    compiled: usize,
    /// Whether this is under `try`, `?` or `//`, where a failure that is certain is left for run time.
    catches_errors: bool,
}

impl<'c> Compiler<'c> {
    fn node(&mut self, expr: &'c Expr, context: Context) -> CompileResult<Node> {
        if self.nesting == MAX_NESTING {
            return Err(CompileError::too_deep(context.offset(expr.at)));
        }
        if self.compiled == MAX_EXPRESSIONS {
            let message = format!("the expression has more than the limit of {MAX_EXPRESSIONS} parts");
            return Err(context.error(expr.at, message));
        }
        self.compiled += 1;
        self.nesting += 1;
        let node = with_stack(|| self.translate(expr, context));
        self.nesting -= 1;
        node
    }

    fn child(&mut self, expr: &'c Expr, context: Context) -> CompileResult<Box<Node>> {
        self.node(expr, context).map(Box::new)
    }

    fn nodes(&mut self, exprs: &'c [Expr], context: Context) -> CompileResult<Vec<Node>> {
        exprs.iter().map(|expr| self.node(expr, context)).collect()
    }

    fn node_catching_errors(&mut self, expr: &'c Expr, context: Context) -> CompileResult<Node> {
        let before = self.catches_errors;
        self.catches_errors = true;
        let node = self.node(expr, context);
        self.catches_errors = before;
        node
    }

    fn check_condition(&self, condition: &Expr) -> CompileResult<()> {
        if self.catches_errors { Ok(()) } else { check_condition(condition) }
    }

    /// Compiles something that may add frames, which are gone afterwards.
    fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> CompileResult<T>) -> CompileResult<T> {
        let frames = self.frames;
        let compiled = inside(self);
        self.frames = frames;
        compiled
    }

    /// Adds a frame and gives its level.
    fn push_frame(&mut self) -> usize {
        self.frames += 1;
        self.frames
    }

    fn translate(&mut self, expr: &'c Expr, context: Context) -> CompileResult<Node> {
        let at = expr.at;
        Ok(match &*expr.form {
            Form::Identity => Node::identity(),
            Form::Literal(value) => Node::constant(value.clone()),
            Form::Template(format, parts) => self.template(at, *format, parts, context)?,
            Form::Format(name) => self.format(at, name, context)?,
            Form::Variable(name) => self.variable(at, name, context)?,
            Form::Index { target, key, optional } => {
                let key = self.node(key, context)?;
                if !optional {
                    self.check_constant_has(at, target, &key, context)?;
                }
                build::index(self.node(target, context)?, key, *optional)
            }
            Form::Iterate { target, optional } => {
                Node::new(Kind::Iterate { target: self.child(target, context)?, optional: *optional })
            }
            Form::List(items) => build::list(self.node(items, context)?),
            Form::Object(entries) => self.object(entries, context)?,
            Form::Negate(operand) => build::pipe(self.node(operand, context)?, build::native("_negate")),
            Form::Binary(infix, left, right) => self.binary(*infix, left, right, context)?,
            Form::Pipe(left, right) => build::pipe(self.node(left, context)?, self.node(right, context)?),
            Form::Comma(branches) => Node::new(Kind::Comma(self.nodes(branches, context)?.into())),
            Form::If { condition, then, otherwise } => {
                self.check_condition(condition)?;
                build::choice(
                    self.node(condition, context)?,
                    self.node(then, context)?,
                    self.node(otherwise, context)?,
                )
            }
            Form::Try { body, handler } => Node::new(Kind::Try {
                body: self.node_catching_errors(body, context)?.into(),
                handler: handler.as_ref().map(|handler| self.child(handler, context)).transpose()?,
            }),
            Form::Bind { binding, body } => {
                self.bind(binding, context, &mut |this, inner| this.node(body, inner))?
            }
            Form::Fold { binding, init, update, extract } => {
                self.fold(binding, init, update, extract.as_ref(), context)?
            }
            Form::Label(name, body) => self.scoped(|this| {
                let level = this.push_frame();
                let inner = this.names.add(context, name, Symbol::Label { level });
                Ok(Node::new(Kind::Label(this.child(body, inner)?)))
            })?,
            Form::Break(name) => self.break_to(at, name, context)?,
            Form::Define(definition, rest) => {
                let inner = self.names.define(context, definition, self.frames);
                self.node(rest, inner)?
            }
            Form::Call(name, arguments) => self.call(at, name, arguments, context)?,
            Form::Descend => Node::new(Kind::Descend),
            Form::Empty => Node::new(Kind::Empty),
        })
    }

    fn binary(
        &mut self,
        infix: Infix,
        left: &'c Expr,
        right: &'c Expr,
        context: Context,
    ) -> CompileResult<Node> {
        let left = if infix == Infix::Alternative {
            self.node_catching_errors(left, context)
        } else {
            self.node(left, context)
        }?;
        let right = self.node(right, context)?;
        Ok(match infix {
            Infix::Alternative => Node::new(Kind::Alternative(left.into(), right.into())),
            Infix::And => build::choice(left, build::truth(right), Node::constant(false)),
            Infix::Or => build::choice(left, Node::constant(true), build::truth(right)),
            Infix::Assign => in_place::assign(left, AssignOp::Set, right),
            Infix::Update => in_place::assign(left, AssignOp::Update, right),
            Infix::UpdateWith(operator) => in_place::assign(left, AssignOp::Combine(operator), right),
            Infix::UpdateIfUnset => in_place::assign(left, AssignOp::Default, right),
            Infix::Compare(comparison) => build::compare(comparison, left, right),
            Infix::Arithmetic(operator) => {
                build::binary(left, right, |left, right| Kind::Arithmetic(operator, left, right))
            }
        })
    }

    fn template(
        &mut self,
        at: usize,
        format: Option<&str>,
        parts: &'c [Part],
        context: Context,
    ) -> CompileResult<Node> {
        let mut operands = Vec::new();
        for part in parts {
            operands.push(match (part, format) {
                (Part::Text(text), _) if text.is_empty() => continue,
                (Part::Text(text), _) => Node::constant(text.as_str()),
                (Part::Inserted(expr), None) => self.node(expr, context)?,
                (Part::Inserted(expr), Some(name)) => {
                    build::pipe(self.node(expr, context)?, self.format(at, name, context)?)
                }
            });
        }
        Ok(build::last_first(operands, |parts| Kind::Concat(parts.into())))
    }

    fn object(&mut self, entries: &'c [(Expr, Option<Expr>)], context: Context) -> CompileResult<Node> {
        let mut compiled = Vec::new();
        for (key, value) in entries {
            let at = key.at;
            let key = self.node(key, context)?;
            let value = match (key.as_constant(), value) {
                (Some(key), _) if !self.catches_errors && !matches!(key, Value::String(_)) => {
                    let message =
                        format!("a key must be a string, but this is {}; add `| tostring`", key.type_name());
                    return Err(context.error(at, message));
                }
                (_, Some(value)) => Some(self.node(value, context)?),
                (Some(name), None) => {
                    Some(build::index(Node::identity(), Node::constant(name.clone()), false))
                }
                (None, None) => None,
            };
            compiled.push((key, value));
        }
        Ok(build::object(compiled))
    }
}
