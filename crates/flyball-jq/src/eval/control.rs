//! Generators that end early or skip results: `try`, `//`, `?//`, `label`, `limit` and `skip`.

use std::borrow::Cow;
use std::cmp::Ordering;

use flyball_json::Value;

use super::{Frame, Run, Sink, Trail};
use crate::error::{Outcome, Stop};
use crate::ops::{self, Operator};
use crate::tree::Node;

impl Run<'_> {
    /// Runs `body` and gives the error that it raised, if any. Errors from `sink` are not its own.
    pub(super) fn guarded(
        &self,
        body: &Node,
        input: Cow<Value>,
        trail: Trail,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome<Option<Value>> {
        let mut from_sink = false;
        let outcome = self.each(body, input, trail, frame, &mut |result, trail| {
            sink(result, trail).inspect_err(|_| from_sink = true)
        });
        match outcome {
            Err(stop) if !from_sink => stop.caught(&self.meter).map(Some),
            outcome => outcome.map(|()| None),
        }
    }

    pub(super) fn attempts(
        &self,
        attempts: &[Node],
        input: &Value,
        trail: Trail,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        let Some((last, others)) = attempts.split_last() else { return Ok(()) };
        for attempt in others {
            if self.guarded(attempt, Cow::Borrowed(input), trail, frame, sink)?.is_none() {
                return Ok(());
            }
        }
        self.each(last, Cow::Borrowed(input), trail, frame, sink)
    }

    pub(super) fn each_alternative(
        &self,
        left: &Node,
        right: &Node,
        input: Cow<Value>,
        trail: Trail,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        let mut found = false;
        self.each(left, Cow::Borrowed(&input), trail, frame, &mut |result, trail| {
            found |= result.is_truthy();
            if result.is_truthy() { sink(result, trail) } else { Ok(()) }
        })?;
        if found { Ok(()) } else { self.each(right, input, trail, frame, sink) }
    }

    pub(super) fn label(
        &self,
        body: &Node,
        input: Cow<Value>,
        trail: Trail,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        let label = self.labels.replace(self.labels.get() + 1);
        match self.each(body, input, trail, &frame.with(&label.into()), sink) {
            Err(Stop::Break(broken)) if broken == label => Ok(()),
            outcome => outcome,
        }
    }

    pub(super) fn limit(
        &self,
        count: &Value,
        body: &Node,
        input: Cow<Value>,
        trail: Trail,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        if self.check_count(count, "limit")?.is_eq() {
            return Ok(());
        }
        let (mut left, mut is_done) = (count.clone(), false);
        let outcome = self.each(body, input, trail, frame, &mut |result, trail| {
            let is_last = self.count_down(&mut left)?.is_le();
            sink(result, trail)?;
            is_done = is_last;
            if is_done { Err(Stop::Done) } else { Ok(()) }
        });
        if is_done { Ok(()) } else { outcome }
    }

    pub(super) fn skip(
        &self,
        count: &Value,
        body: &Node,
        input: Cow<Value>,
        trail: Trail,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        self.check_count(count, "skip")?;
        let mut left = count.clone();
        self.each(body, input, trail, frame, &mut |result, trail| {
            if self.count_down(&mut left)?.is_lt() { sink(result, trail) } else { Ok(()) }
        })
    }

    /// How `count` compares to zero.
    fn check_count(&self, count: &Value, function: &str) -> Outcome<Ordering> {
        match ops::order(&self.meter, count, &0i64.into())? {
            Ordering::Less => Err(Stop::raise(format!("{function} doesn't support negative count"))),
            sign => Ok(sign),
        }
    }

    /// Takes one from `count`, and tells how the rest compares to zero.
    fn count_down(&self, count: &mut Value) -> Outcome<Ordering> {
        Operator::Subtract.apply_in_place(&self.meter, count, &1i64.into())?;
        Ok(count.compare(&0i64.into()))
    }
}
