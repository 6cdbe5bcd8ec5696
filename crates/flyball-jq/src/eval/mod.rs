//! Walks a compiled tree.
//!
//! A node with at most one result returns it (`single`). Any other sends its results to a callback
//! (`generate`), and does so with their paths when `path` or an assignment asks for them (`paths`).
//!
//! Values travel as [`Cow`]s. Reading a part of the input borrows it, with no copy and no reference
//! count. An owned value is handed to the last node that reads it, which may change it in place.

mod assign;
mod call;
mod construct;
mod control;
mod formula;
mod frame;
mod gather;
mod generate;
mod paths;
mod search;
mod single;

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::ControlFlow;

use flyball_json::Value;

use crate::error::{Outcome, Stop};
use crate::meter::Meter;
use crate::tree::{Code, Kind, Node};
use crate::{Error, Host, Limits};
use frame::Frame;
use paths::Tracking;

/// Takes each result of a generator.
type Sink<'s> = &'s mut dyn FnMut(Cow<Value>, Tracking) -> Outcome;

/// The state of one run.
pub(crate) struct Run<'r> {
    code: &'r Code,
    host: &'r dyn Host,
    pub meter: Meter<'r>,
    labels: Cell<u64>,
    /// The input and the arguments that go with a [`Stop::Restart`].
    restart: Cell<Option<(Value, Value)>>,
}

impl<'r> Run<'r> {
    #[inline]
    pub fn new(code: &'r Code, host: &'r dyn Host, limits: &'r Limits) -> Self {
        Self { code, host, meter: Meter::new(limits), labels: Cell::new(0), restart: Cell::new(None) }
    }

    #[inline]
    pub fn start(
        &self,
        root: &Node,
        input: Cow<Value>,
        emit: &mut dyn FnMut(Value) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        if root.single {
            if let Some(result) = self.result(root, input)? {
                let _ = emit(result);
            }
            return Ok(());
        }
        let mut spent = 0;
        let outcome = self.each(root, input, None, &Frame::ROOT, &mut |result, _| {
            self.meter.keep_result(&result, spent)?;
            spent = self.meter.spent();
            if emit(result.into_owned()).is_break() { Err(Stop::Done) } else { Ok(()) }
        });
        to_result(outcome)
    }

    /// The result of a single `root`, if it has one.
    #[inline(always)]
    pub fn result(&self, root: &Node, input: Cow<Value>) -> Result<Option<Value>, Error> {
        let result = match &root.kind {
            // The usual root, with two moves of its result less.
            Kind::Record(entries) if self.meter.can_step() => {
                self.record(entries, input, &Frame::ROOT).map(Value::Object)
            }
            _ => self.value(root, input, &Frame::ROOT).map(Cow::into_owned),
        };
        match result.and_then(|result| self.meter.keep_result(&result, 0).map(|()| result)) {
            Ok(result) => Ok(Some(result)),
            Err(stop) => to_result(Err(stop)).map(|()| None),
        }
    }

    /// Whether the result of a single `root` is true.
    #[inline]
    pub fn holds(&self, root: &Node, input: &Value) -> Result<bool, Error> {
        self.test(root, input, &Frame::ROOT).or_else(|stop| to_result(Err(stop)).map(|()| false))
    }
}

#[inline(always)]
fn to_result(outcome: Outcome) -> Result<(), Error> {
    match outcome {
        Err(Stop::Fail(error)) => Err(error),
        _ => Ok(()),
    }
}

/// Turns the lack of a single node's result into `None`.
#[inline(always)]
fn if_any<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Ok(result) => Ok(Some(result)),
        Err(Stop::Empty) => Ok(None),
        Err(stop) => Err(stop),
    }
}

/// Frees a result from what it borrows.
#[inline(always)]
fn detach<'v>(outcome: Outcome<Cow<Value>>) -> Outcome<Cow<'v, Value>> {
    outcome.map(|result| Cow::Owned(result.into_owned()))
}
