//! Generators that end early or skip results: `try`, `//`, `?//`, `label`, `limit` and `skip`.

use std::borrow::Cow;
use std::cmp::Ordering;

use flyball_json::Value;

use super::{Frame, Run, Sink, Tracking};
use crate::error::{Outcome, Stop};
use crate::ops::{self, Operator};
use crate::tree::Node;

/// About as long as wording an error takes.
const STEPS_PER_ERROR: usize = 40;

impl Run<'_> {
    /// What `catch` sees, or else the stop itself. As in jq, a `break` can be caught.
    pub(super) fn catch(&self, stop: Stop) -> Outcome<Value> {
        if let Stop::Break(label) = stop {
            return Ok(Value::Object([("__jq", label.into())].into_iter().collect()));
        }
        let value = stop.into_raised()?;
        self.meter.work(STEPS_PER_ERROR)?;
        self.meter.allocate(value.as_str().map_or(0, str::len))?;
        Ok(value)
    }

    /// Runs `body` and gives the error that it raised, if any. Errors from `sink` are not its own.
    pub(super) fn guarded(
        &self,
        body: &Node,
        input: Cow<Value>,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome<Option<Value>> {
        let mut from_sink = false;
        let outcome = self.each(body, input, tracking, frame, &mut |result, tracking| {
            sink(result, tracking).inspect_err(|_| from_sink = true)
        });
        match outcome {
            Err(stop) if !from_sink => self.catch(stop).map(Some),
            outcome => outcome.map(|()| None),
        }
    }

    pub(super) fn attempts(
        &self,
        attempts: &[Node],
        input: &Value,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        let Some((last, others)) = attempts.split_last() else { return Ok(()) };
        for attempt in others {
            if self.guarded(attempt, Cow::Borrowed(input), tracking, frame, sink)?.is_none() {
                return Ok(());
            }
        }
        self.each(last, Cow::Borrowed(input), tracking, frame, sink)
    }

    pub(super) fn each_alternative(
        &self,
        left: &Node,
        right: &Node,
        input: Cow<Value>,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        let mut found = false;
        self.each(left, Cow::Borrowed(&input), tracking, frame, &mut |result, tracking| {
            found |= result.is_truthy();
            if result.is_truthy() { sink(result, tracking) } else { Ok(()) }
        })?;
        if found { Ok(()) } else { self.each(right, input, tracking, frame, sink) }
    }

    pub(super) fn label(
        &self,
        body: &Node,
        input: Cow<Value>,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        let label = self.labels.get();
        self.labels.set(label + 1);
        match self.each(body, input, tracking, &frame.with(&label.into()), sink) {
            Err(Stop::Break(broken)) if broken == label => Ok(()),
            outcome => outcome,
        }
    }

    pub(super) fn limit(
        &self,
        count: &Value,
        body: &Node,
        input: Cow<Value>,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        if self.check_count(count, "limit")?.is_eq() {
            return Ok(());
        }
        let mut left = count.clone();
        let mut is_done = false;
        let outcome = self.each(body, input, tracking, frame, &mut |result, tracking| {
            let is_last = self.count_down(&mut left)?.is_le();
            sink(result, tracking)?;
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
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        self.check_count(count, "skip")?;
        let mut left = count.clone();
        self.each(body, input, tracking, frame, &mut |result, tracking| {
            if self.count_down(&mut left)?.is_lt() { sink(result, tracking) } else { Ok(()) }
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
