//! Evaluates nodes that may have many results, and any node whose paths are asked for.

use std::borrow::Cow;
use std::mem::take;

use flyball_json::{Number, Value};

use super::{Frame, Run, Sink, Tracking, if_any};
use crate::container::{self, child_count, child_mut};
use crate::error::{Outcome, Stop};
use crate::ops;
use crate::tree::{Kind, Node};

impl Run<'_> {
    /// Sends each result of `node` to `sink`.
    #[inline(always)]
    pub(super) fn each(
        &self,
        node: &Node,
        input: Cow<Value>,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        if node.single && tracking.is_none() {
            self.send(node, input, tracking, frame, sink)
        } else {
            self.generate(node, input, tracking, frame, sink)
        }
    }

    #[inline(always)]
    fn send(&self, node: &Node, input: Cow<Value>, tracking: Tracking, frame: &Frame, sink: Sink) -> Outcome {
        match self.value(node, input, frame) {
            Ok(result) => sink(result, tracking),
            Err(Stop::Empty) => Ok(()),
            Err(stop) => Err(stop),
        }
    }

    /// Calls `rest` with each result of `operand`, and with the input, which it owns if that can be.
    #[inline]
    pub(super) fn with_each(
        &self,
        operand: &Node,
        input: Cow<Value>,
        frame: &Frame,
        mut rest: impl FnMut(&Value, Cow<Value>) -> Outcome,
    ) -> Outcome {
        if operand.single {
            return if_any(self.peek_keeping_input(operand, &input, frame))?
                .map_or(Ok(()), |result| rest(&result, input));
        }
        let input = &*input;
        self.generate(operand, Cow::Borrowed(input), None, frame, &mut |result, _| {
            rest(&result, Cow::Borrowed(input))
        })
    }

    pub(super) fn generate(
        &self,
        node: &Node,
        input: Cow<Value>,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        if !self.meter.can_step() {
            return self.meter.recover(move || self.generate(node, input, tracking, frame, sink));
        }
        match &node.kind {
            Kind::Pipe(left, right) => self.pipe(left, right, input, tracking, frame, sink),
            Kind::Comma(branches) => self.comma(branches, input, tracking, frame, sink),
            Kind::Access { variable, fields } => {
                let start = variable.map_or(&*input, |distance| frame.up(distance).value);
                self.follow(start, &mut fields.iter().map(|name| name.clone().into()), tracking, sink)
            }
            Kind::Index { target, key, optional } => self.with_each(key, input, frame, |key, input| {
                self.each(target, input, tracking, frame, &mut |target, tracking| {
                    self.enter(&target, key, *optional, tracking, sink)
                })
            }),
            Kind::Iterate { target, optional } => {
                self.iterate(target, *optional, input, tracking, frame, sink)
            }
            Kind::Descend => self.descend(&input, tracking, sink),
            Kind::GetPath(path) => self.with_each(path, input, frame, |path, input| {
                self.get_path(&input, ops::as_path(path)?, tracking, sink)
            }),
            Kind::PathOf(target) => {
                self.paths(target, &input, frame, &mut |path| sink(Cow::Owned(path), tracking))
            }
            Kind::If { condition, then, otherwise } => {
                self.with_each(condition, input, frame, |holds, input| {
                    self.each(if holds.is_truthy() { then } else { otherwise }, input, tracking, frame, sink)
                })
            }
            Kind::Bind { source, body } => self.with_each(source, input, frame, |bound, input| {
                self.each(body, input, tracking, &frame.with(bound), sink)
            }),
            Kind::Product { operands, body } => self.product(operands, &input, frame, frame, &mut |inner| {
                self.each(body, Cow::Borrowed(&input), tracking, inner, sink)
            }),
            Kind::Alternative(left, right) => {
                self.each_alternative(left, right, input, tracking, frame, sink)
            }
            Kind::Try { body, handler } => {
                let error = self.guarded(body, input, tracking, frame, sink)?;
                match error.zip(handler.as_ref()) {
                    Some((error, handler)) => self.each(handler, Cow::Owned(error), tracking, frame, sink),
                    None => Ok(()),
                }
            }
            Kind::Attempts(attempts) => self.attempts(attempts, &input, tracking, frame, sink),
            Kind::Label(body) => self.label(body, input, tracking, frame, sink),
            Kind::Break(distance) => match frame.up(*distance).value {
                Value::Number(Number::Int(label)) => Err(Stop::Break(*label as u64)),
                _ => unreachable!("the frame of a label holds its number"),
            },
            Kind::First(body) => self.limit(&1i64.into(), body, input, tracking, frame, sink),
            Kind::Limit { count, body } => self.with_each(count, input, frame, |count, input| {
                self.limit(count, body, input, tracking, frame, sink)
            }),
            Kind::Skip { count, body } => self.with_each(count, input, frame, |count, input| {
                self.skip(count, body, input, tracking, frame, sink)
            }),
            Kind::Call(call) => self.call_for_each(call, input, tracking, frame, sink),
            Kind::Closure { distance, index } => {
                let closure = frame.up(*distance).closures[*index];
                self.each(closure.node, input, tracking, closure.frame, sink)
            }
            Kind::Fold(fold) => self.fold(fold, input, frame, &mut |result, _| sink(result, tracking)),
            Kind::Assign(assign) if !node.single => {
                self.with_each(&assign.source, input, frame, |source, input| {
                    sink(Cow::Owned(self.assign_value(assign, source, input.into_owned(), frame)?), tracking)
                })
            }
            Kind::Builtin(builtin, arguments) if !node.single => {
                let sent = self.invoke(arguments, input, frame, |invocation| {
                    builtin
                        .generate(invocation, &mut self.rounds(|result| sink(Cow::Owned(result), tracking)))
                });
                if_any(sent).map(drop)
            }
            Kind::Search(search) if !node.single => self.search(
                search,
                &input,
                frame,
                &mut self.rounds(|result| sink(Cow::Owned(result), tracking)),
            ),
            _ => self.send(node, input, tracking, frame, sink),
        }
    }

    /// Makes `round` the body of a loop: each call is a step, and what it made is gone afterwards.
    #[inline(always)]
    pub(super) fn rounds<T>(&self, mut round: impl FnMut(T) -> Outcome) -> impl FnMut(T) -> Outcome {
        let mark = self.meter.mark();
        move |item| {
            self.meter.work(1)?;
            round(item)?;
            self.meter.release(mark);
            Ok(())
        }
    }

    #[inline(never)]
    fn pipe(
        &self,
        left: &Node,
        right: &Node,
        input: Cow<Value>,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        if left.single && tracking.is_none() {
            let Some(result) = if_any(self.piped(left, input, frame))? else { return Ok(()) };
            return self.each(right, result, None, frame, sink);
        }
        self.generate(left, input, tracking, frame, &mut |result, tracking| {
            self.each(right, result, tracking, frame, sink)
        })
    }

    #[inline(never)]
    fn comma(
        &self,
        branches: &[Node],
        input: Cow<Value>,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        let Some((last, others)) = branches.split_last() else { return Ok(()) };
        others.iter().try_for_each(
            self.rounds(|branch| self.each(branch, Cow::Borrowed(&input), tracking, frame, sink)),
        )?;
        self.each(last, input, tracking, frame, sink)
    }

    #[inline(never)]
    fn iterate(
        &self,
        target: &Node,
        optional: bool,
        input: Cow<Value>,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        if target.is_identity() {
            return self.children(input, optional, tracking, sink);
        }
        self.each(target, input, tracking, frame, &mut |target, tracking| {
            self.children(target, optional, tracking, sink)
        })
    }

    fn children(&self, mut parent: Cow<Value>, optional: bool, tracking: Tracking, sink: Sink) -> Outcome {
        if let Some(location) = tracking {
            location.check_iteration(&parent)?;
        }
        if !container::is_container(&parent) {
            return if optional { Ok(()) } else { Err(Stop::cannot_iterate(&parent)) };
        }
        if tracking.is_none()
            && let Cow::Owned(parent) = &mut parent
            && !container::is_shared(parent)
        {
            return (0..child_count(parent)).try_for_each(
                self.rounds(|position| sink(Cow::Owned(take(child_mut(parent, position))), None)),
            );
        }
        match tracking {
            None => container::children(&parent)
                .try_for_each(self.rounds(|child| sink(Cow::Borrowed(child), None))),
            Some(location) => {
                container::children(&parent).enumerate().try_for_each(self.rounds(|(position, child)| {
                    sink(
                        Cow::Borrowed(child),
                        Some(&location.child(&container::key_at(&parent, position), child)),
                    )
                }))
            }
        }
    }

    fn descend(&self, value: &Value, tracking: Tracking, sink: Sink) -> Outcome {
        let mark = self.meter.mark();
        sink(Cow::Borrowed(value), tracking)?;
        self.meter.release(mark);
        self.meter.step(|| {
            self.children(Cow::Borrowed(value), true, tracking, &mut |child, tracking| {
                self.descend(&child, tracking, sink)
            })
        })
    }

    /// Calls `body` for each combination of the operands' results, with those in frames on top of `inner`.
    fn product(
        &self,
        operands: &[Node],
        input: &Value,
        outer: &Frame,
        inner: &Frame,
        body: &mut dyn FnMut(&Frame) -> Outcome,
    ) -> Outcome {
        let Some((first, rest)) = operands.split_first() else { return body(inner) };
        self.each(first, Cow::Borrowed(input), None, outer, &mut |result, _| {
            self.product(rest, input, outer, &inner.with(&result), body)
        })
    }
}
