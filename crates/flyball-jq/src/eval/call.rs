//! Calls functions that were not inlined. One that ends by calling itself runs as a loop.

use std::borrow::Cow;

use flyball_json::Value;

use super::frame::Closure;
use super::{Frame, Run, Sink, Tracking};
use crate::error::{Outcome, Stop};
use crate::meter::weight_of;
use crate::tree::{Call, Kind, Node};

const STEPS_PER_RESTART: usize = 4;

impl Run<'_> {
    #[inline(never)]
    pub(super) fn call_for_value(&self, call: &Call, input: Cow<Value>, frame: &Frame) -> Outcome<Value> {
        let values = self.peek_keeping_input(&call.values, &input, frame)?;
        if call.is_tail {
            return Err(self.restart_with(input, &values));
        }
        self.call(call, &values, input, frame, |body, input, frame| {
            self.value(body, input, frame).map(Cow::into_owned)
        })
    }

    #[inline(never)]
    pub(super) fn call_for_each(
        &self,
        call: &Call,
        input: Cow<Value>,
        tracking: Tracking,
        frame: &Frame,
        sink: Sink,
    ) -> Outcome {
        self.with_each(&call.values, input, frame, |values, input| {
            // A tracked location lives in the stack frames that a restart would drop.
            if call.is_tail && tracking.is_none() {
                return Err(self.restart_with(input, values));
            }
            self.call(call, values, input, frame, |body, input, frame| {
                self.each(body, input, tracking, frame, sink)
            })
        })
    }

    fn restart_with(&self, input: Cow<Value>, values: &Value) -> Stop {
        self.restart.set(Some((input.into_owned(), values.clone())));
        Stop::Restart
    }

    #[inline(always)]
    fn call<T>(
        &self,
        call: &Call,
        values: &Value,
        input: Cow<Value>,
        frame: &Frame,
        mut run: impl FnMut(&Node, Cow<Value>, &Frame) -> Outcome<T>,
    ) -> Outcome<T> {
        let body = &self.code.functions[call.function];
        let defining_frame = frame.up(call.distance);
        let closures: Vec<_> = call.closures.iter().map(|node| close(node, frame)).collect();
        self.meter.call(|| {
            let mut outcome = run(body, input, &defining_frame.with_arguments(values, &closures));
            if let Err(Stop::Restart) = outcome {
                let mut reservation = self.meter.reserve();
                while let Some((input, values)) = self.restart.take() {
                    self.meter.work(STEPS_PER_RESTART)?;
                    reservation.restart(|limit| weight_of([&input, &values], limit))?;
                    outcome = run(body, Cow::Owned(input), &defining_frame.with(&values));
                }
            }
            outcome
        })
    }
}

/// An argument that is only passed on is not wrapped again, or each call would make it slower to run.
fn close<'f>(node: &'f Node, frame: &'f Frame) -> Closure<'f> {
    match node.kind {
        Kind::Closure { distance, index } => frame.up(distance).closures[index],
        _ => Closure { node, frame },
    }
}
