//! Evaluates nodes that have at most one result. Having none is [`Stop::Empty`].

use std::borrow::Cow;

use flyball_json::{Text, Value};

use super::{Frame, Run, detach, if_any};
use crate::builtins::{Builtin, Invocation};
use crate::error::{Outcome, Stop};
use crate::ops::{self, NULL, Operator};
use crate::tree::{Kind, Node};

impl Run<'_> {
    /// Goes to one of two copies of [`Self::dispatch`], each of which is compiled knowing what kind of input
    /// it has.
    #[inline(always)]
    pub(super) fn value<'v>(
        &self,
        node: &'v Node,
        input: Cow<'v, Value>,
        frame: &'v Frame,
    ) -> Outcome<Cow<'v, Value>> {
        match input {
            Cow::Borrowed(input) => self.value_of_borrowed(node, input, frame),
            Cow::Owned(input) if node.only_reads => detach(self.value_of_borrowed(node, &input, frame)),
            Cow::Owned(input) => self.value_of_owned(node, input, frame),
        }
    }

    #[inline(never)]
    fn value_of_borrowed<'v>(
        &self,
        node: &'v Node,
        input: &'v Value,
        frame: &'v Frame,
    ) -> Outcome<Cow<'v, Value>> {
        if !self.meter.can_step() {
            return self.meter.recover(move || self.value_of_borrowed(node, input, frame));
        }
        self.dispatch(node, Cow::Borrowed(input), frame)
    }

    #[inline(never)]
    fn value_of_owned<'v>(&self, node: &'v Node, input: Value, frame: &'v Frame) -> Outcome<Cow<'v, Value>> {
        if !self.meter.can_step() {
            return self.meter.recover(move || self.value_of_owned(node, input, frame));
        }
        self.dispatch(node, Cow::Owned(input), frame)
    }

    #[inline(always)]
    fn dispatch<'v>(
        &self,
        node: &'v Node,
        input: Cow<'v, Value>,
        frame: &'v Frame,
    ) -> Outcome<Cow<'v, Value>> {
        let made = match &node.kind {
            Kind::Constant(value) => return Ok(Cow::Borrowed(value)),
            Kind::Access { variable: Some(distance), fields } => {
                return access(frame.up(*distance).value, fields);
            }
            Kind::Access { variable: None, fields } if fields.is_empty() => return Ok(input),
            Kind::Access { variable: None, fields } => return part_of(input, |whole| access(whole, fields)),
            Kind::Arithmetic(..) | Kind::Sum { .. }
                if node.is_formula()
                    && let Some(number) = self.calculate(node, &input, frame) =>
            {
                return Ok(Cow::Owned(number.into()));
            }
            Kind::Index { target, key, optional } => return self.index(target, key, *optional, input, frame),
            Kind::Pipe(left, right) => {
                if let Cow::Borrowed(input) = input
                    && let Some(found) = find(left, input, frame)
                {
                    return self.value_of_borrowed(right, found, frame);
                }
                return self.value(right, self.piped(left, input, frame)?, frame);
            }
            Kind::If { condition, then, otherwise } => {
                let branch = if self.test(condition, &input, frame)? { then } else { otherwise };
                return if branch.is_identity() { Ok(input) } else { self.value(branch, input, frame) };
            }
            Kind::Alternative(left, right) => return self.alternative(left, right, input, frame),
            Kind::Try { body, handler } => return self.attempt(body, handler.as_deref(), input, frame),
            Kind::Bind { source, body } => self.bind(source, body, input, frame),
            Kind::Empty => Err(Stop::Empty),
            Kind::HostVariable(index) => Ok(self.host.variable(*index)),
            Kind::Compare(..) | Kind::HasType(_) => self.test(node, &input, frame).map(Value::Bool),
            Kind::Arithmetic(operator, left, right) => {
                if let Cow::Borrowed(input) = input
                    && let Some(left) = find(left, input, frame)
                    && let Some(right) = find(right, input, frame)
                {
                    return operator.apply(&self.meter, Cow::Borrowed(left), right).map(Cow::Owned);
                }
                self.arithmetic(*operator, left, right, input, frame)
            }
            Kind::Record(fields) => {
                return self.record(fields, input, frame).map(|made| Cow::Owned(made.into()));
            }
            Kind::Object(entries) => self.object(entries, &input, frame),
            Kind::Concat(parts) => self.concat(parts, &input, frame),
            Kind::Collect(items) => self.collect(items, input, frame),
            Kind::Sum { terms, gathered } => self.sum(terms, *gathered, input, frame),
            Kind::Last(body) => self.last(body, input, frame),
            Kind::ByKey(operation, key) => self.by_key(*operation, key, &input, frame),
            Kind::Builtin(builtin, arguments) => self.builtin(builtin, arguments, input, frame),
            Kind::Search(search) => self.search_for_value(search, &input, frame),
            Kind::Assign(assign) => self.assign(assign, input, frame),
            Kind::Call(call) => self.call_for_value(call, input, frame),
            Kind::First(body) => self.first(body, input, frame),
            _ => self.first_generated(node, input, frame),
        };
        made.map(Cow::Owned)
    }

    /// Evaluates an operand. Most are constants or fields, which are not worth a call.
    #[inline(always)]
    pub(super) fn peek<'v>(
        &self,
        node: &'v Node,
        input: &'v Value,
        frame: &'v Frame,
    ) -> Outcome<Cow<'v, Value>> {
        match find(node, input, frame) {
            Some(found) => Ok(Cow::Borrowed(found)),
            None => self.value_of_borrowed(node, input, frame),
        }
    }

    /// Evaluates an operand that is the last to need the input.
    #[inline(always)]
    pub(super) fn consume<'v>(
        &self,
        node: &'v Node,
        input: Cow<'v, Value>,
        frame: &'v Frame,
    ) -> Outcome<Cow<'v, Value>> {
        match input {
            Cow::Borrowed(input) => self.peek(node, input, frame),
            owned => self.value(node, owned, frame),
        }
    }

    /// Evaluates an operand in such a way that the input can still be given away.
    #[inline(always)]
    pub(super) fn peek_keeping_input<'v>(
        &self,
        node: &'v Node,
        input: &Cow<'v, Value>,
        frame: &'v Frame,
    ) -> Outcome<Cow<'v, Value>> {
        let input = match input {
            Cow::Borrowed(input) => input,
            Cow::Owned(_) if !node.reads_input => &NULL,
            Cow::Owned(input) => return detach(self.value(node, Cow::Borrowed(input), frame)),
        };
        self.peek(node, input, frame)
    }

    /// Evaluates the left of a pipe, whose result is all that remains of its work.
    #[inline(always)]
    pub(super) fn piped<'v>(
        &self,
        left: &'v Node,
        input: Cow<'v, Value>,
        frame: &'v Frame,
    ) -> Outcome<Cow<'v, Value>> {
        let mark = self.meter.mark();
        self.consume(left, input, frame).inspect(|result| self.meter.settle(mark, result))
    }

    /// Evaluates a condition.
    pub(super) fn test(&self, node: &Node, input: &Value, frame: &Frame) -> Outcome<bool> {
        if !self.meter.can_step() {
            return self.meter.recover(move || self.test(node, input, frame));
        }
        match &node.kind {
            Kind::HasType(types) => Ok(ops::type_bit(input) & types != 0),
            Kind::Compare(comparison, left, right) => {
                if let Some(left) = find(left, input, frame)
                    && let Some(right) = find(right, input, frame)
                {
                    return comparison.holds(&self.meter, left, right);
                }
                let right = self.peek(right, input, frame)?;
                comparison.holds(&self.meter, &*self.peek(left, input, frame)?, &right)
            }
            Kind::If { condition, then, otherwise } => {
                self.test(if self.test(condition, input, frame)? { then } else { otherwise }, input, frame)
            }
            _ => Ok(self.peek(node, input, frame)?.is_truthy()),
        }
    }

    #[inline(never)]
    fn arithmetic(
        &self,
        operator: Operator,
        left: &Node,
        right: &Node,
        input: Cow<Value>,
        frame: &Frame,
    ) -> Outcome<Value> {
        let right = self.peek_keeping_input(right, &input, frame)?;
        operator.apply(&self.meter, self.consume(left, input, frame)?, &right)
    }

    #[inline(never)]
    fn index<'v>(
        &self,
        target: &'v Node,
        key: &'v Node,
        optional: bool,
        input: Cow<'v, Value>,
        frame: &'v Frame,
    ) -> Outcome<Cow<'v, Value>> {
        let key = self.peek_keeping_input(key, &input, frame)?;
        match part_of(self.consume(target, input, frame)?, |target| ops::index(&self.meter, target, &key)) {
            Err(stop) if optional && stop.is_raised() => Err(Stop::Empty),
            outcome => outcome,
        }
    }

    #[inline(never)]
    fn alternative<'v>(
        &self,
        left: &'v Node,
        right: &'v Node,
        input: Cow<'v, Value>,
        frame: &'v Frame,
    ) -> Outcome<Cow<'v, Value>> {
        // The left side can have an owned input if the right has no use for it, as in `(. // []) + [1]`.
        let (found, input) = if right.reads_input {
            (self.peek_keeping_input(left, &input, frame), input)
        } else {
            (self.consume(left, input, frame), Cow::Borrowed(&NULL))
        };
        match if_any(found)? {
            Some(found) if found.is_truthy() => Ok(found),
            _ => self.value(right, input, frame),
        }
    }

    #[inline(never)]
    fn attempt<'v>(
        &self,
        body: &'v Node,
        handler: Option<&'v Node>,
        input: Cow<'v, Value>,
        frame: &'v Frame,
    ) -> Outcome<Cow<'v, Value>> {
        self.value(body, input, frame).or_else(|stop| {
            let error = self.catch(stop)?;
            self.value(handler.ok_or(Stop::Empty)?, Cow::Owned(error), frame)
        })
    }

    #[inline(never)]
    fn bind(&self, source: &Node, body: &Node, input: Cow<Value>, frame: &Frame) -> Outcome<Value> {
        let bound = self.peek_keeping_input(source, &input, frame)?;
        self.value(body, input, &frame.with(&bound)).map(Cow::into_owned)
    }

    #[inline(never)]
    fn builtin(
        &self,
        builtin: &Builtin,
        arguments: &[Node],
        input: Cow<Value>,
        frame: &Frame,
    ) -> Outcome<Value> {
        self.invoke(arguments, input, frame, |invocation| builtin.result(invocation))
    }

    /// Evaluates the arguments of a standard function, last first as jq does.
    #[inline(always)]
    pub(super) fn invoke<T>(
        &self,
        arguments: &[Node],
        input: Cow<Value>,
        frame: &Frame,
        function: impl FnOnce(Invocation) -> Outcome<T>,
    ) -> Outcome<T> {
        let meter = &self.meter;
        let host = self.host;
        if arguments.is_empty() {
            return function(Invocation { input, arguments: &[], meter, host });
        }
        let mut values = [const { Cow::Borrowed(&NULL) }; Builtin::MAX_ARGUMENTS];
        for (value, argument) in values.iter_mut().zip(arguments).rev() {
            *value = self.peek_keeping_input(argument, &input, frame)?;
        }
        function(Invocation { input, arguments: &values[..arguments.len()], meter, host })
    }

    /// The first result of any node.
    #[inline]
    pub(super) fn first(&self, node: &Node, input: Cow<Value>, frame: &Frame) -> Outcome<Value> {
        if node.single {
            self.value(node, input, frame).map(Cow::into_owned)
        } else {
            self.first_generated(node, input, frame)
        }
    }

    #[inline(never)]
    fn first_generated(&self, node: &Node, input: Cow<Value>, frame: &Frame) -> Outcome<Value> {
        let mut first = None;
        let outcome = self.generate(node, input, None, frame, &mut |result, _| {
            first = Some(result.into_owned());
            Err(Stop::Done)
        });
        first.ok_or_else(|| outcome.err().unwrap_or(Stop::Empty))
    }
}

/// The value of a constant or a field, unless that is an error. It is returned in a register, which a `Cow`
/// is not.
#[inline(always)]
pub(super) fn find<'v>(node: &'v Node, input: &'v Value, frame: &'v Frame) -> Option<&'v Value> {
    match &node.kind {
        Kind::Constant(value) => Some(value),
        Kind::Access { variable, fields } => {
            let mut value = variable.map_or(input, |distance| frame.up(distance).value);
            // As `try_fold`, this is not inlined.
            for name in fields {
                value = ops::field_if_any(value, name)?;
            }
            Some(value)
        }
        _ => None,
    }
}

#[inline(always)]
fn access<'v>(mut value: &'v Value, fields: &[Text]) -> Outcome<Cow<'v, Value>> {
    for name in fields {
        value = ops::field(value, name)?;
    }
    Ok(Cow::Borrowed(value))
}

/// Selects a part. If the whole was owned it is dropped, which leaves the part with one owner.
#[inline(always)]
fn part_of<'v>(
    whole: Cow<'v, Value>,
    select: impl for<'w> FnOnce(&'w Value) -> Outcome<Cow<'w, Value>>,
) -> Outcome<Cow<'v, Value>> {
    match whole {
        Cow::Borrowed(whole) => select(whole),
        Cow::Owned(whole) => detach(select(&whole)),
    }
}
