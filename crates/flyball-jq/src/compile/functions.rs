//! Functions written in jq. One that cannot call itself is inlined, so that its arguments cost nothing
//! and its number of results is known at each use.

use flyball_json::with_stack;

use super::names::{Body, Function};
use super::{Compiler, Context, INLINING_BUDGET, Symbol, build};
use crate::syntax::{CompileResult, Expr, Parameter};
use crate::tree::{Call, Kind, Node};

impl<'c> Compiler<'c> {
    pub(super) fn apply(
        &mut self,
        function: Function<'c>,
        arguments: &'c [Expr],
        caller: Context,
    ) -> CompileResult<Node> {
        if function.definition.may_recurse || self.compiled > INLINING_BUDGET {
            self.call_function(function, arguments, caller)
        } else {
            self.scoped(|this| this.inline(function, arguments, caller))
        }
    }

    fn inline(
        &mut self,
        function: Function<'c>,
        arguments: &'c [Expr],
        caller: Context,
    ) -> CompileResult<Node> {
        let mut context = function.context;
        let mut sources = Vec::new();
        for (parameter, argument) in function.definition.parameters.iter().zip(arguments) {
            context = self.names.add(context, parameter.name, Symbol::Argument(argument, caller));
            if parameter.is_value {
                let source = self.node(argument, caller)?;
                let variable = self.bind_value(source, &mut sources);
                context = self.names.add(context, parameter.name, variable);
            }
        }
        Ok(build::bind(sources, self.node(&function.definition.body, context)?))
    }

    fn call_function(
        &mut self,
        function: Function<'c>,
        arguments: &'c [Expr],
        caller: Context,
    ) -> CompileResult<Node> {
        let body = self.body_of(function)?;
        let mut compile_those = |wanted: fn(&Parameter) -> bool| -> CompileResult<Vec<Node>> {
            let pairs = function.definition.parameters.iter().zip(arguments);
            pairs
                .filter(|(parameter, _)| wanted(parameter))
                .map(|(_, argument)| self.node(argument, caller))
                .collect()
        };
        Ok(Node::new(Kind::Call(Box::new(Call {
            values: build::pack(compile_those(|parameter| parameter.is_value)?),
            closures: compile_those(|parameter| parameter.is_called)?.into(),
            function: body.index,
            distance: self.frames - function.level,
            single_body: body.single,
            is_tail: false,
        }))))
    }

    fn body_of(&mut self, function: Function<'c>) -> CompileResult<Body> {
        if let Some(body) = self.names.bodies[function.number] {
            return Ok(body);
        }
        // Suppose that it has at most one result, and start again if its body then has more.
        let mut body = Body { index: self.code.functions.len(), single: self.compiled <= INLINING_BUDGET };
        self.code.functions.push(Node::default());
        loop {
            self.names.bodies[function.number] = Some(body);
            let mut node = self.scoped(|this| this.compile_body(function))?;
            if node.single || !body.single {
                mark_tail_calls(&mut node, body.index);
                self.code.functions[body.index] = node;
                return Ok(body);
            }
            body.single = false;
        }
    }

    fn compile_body(&mut self, function: Function<'c>) -> CompileResult<Node> {
        let parameters = function.definition.parameters.iter();
        let values: Vec<_> =
            parameters.clone().filter(|parameter| parameter.is_value).map(|value| value.name).collect();
        self.frames = function.level;
        let mut context = self.unpack(&values, function.context);
        for (index, parameter) in parameters.filter(|parameter| parameter.is_called).enumerate() {
            context = self.names.add(context, parameter.name, Symbol::Closure { level: self.frames, index });
        }
        self.node(&function.definition.body, context)
    }
}

/// Marks the calls of `function` after which its body has nothing left to do.
fn mark_tail_calls(node: &mut Node, function: usize) {
    with_stack(|| match &mut node.kind {
        Kind::Call(call) => {
            call.is_tail = call.function == function && call.closures.is_empty() && call.values.single;
        }
        Kind::Pipe(first, last) | Kind::Bind { source: first, body: last } if first.single => {
            mark_tail_calls(last, function);
        }
        Kind::Alternative(_, last) => mark_tail_calls(last, function),
        Kind::Comma(branches) => {
            if let Some(last) = branches.last_mut() {
                mark_tail_calls(last, function);
            }
        }
        Kind::If { condition, then, otherwise } if condition.single => {
            mark_tail_calls(then, function);
            mark_tail_calls(otherwise, function);
        }
        _ => {}
    });
}
