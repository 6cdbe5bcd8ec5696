//! Nodes that hold on to something from one result of a generator to the next.

use std::borrow::Cow;
use std::mem::take;

use flyball_json::{Array, Value};

use super::single::find;
use super::{Frame, Run, Sink, if_any};
use crate::builtins::KeyedOp;
use crate::error::{Outcome, Stop};
use crate::meter::{ITEM, weight_of};
use crate::ops::{self, NULL, Operator};
use crate::tree::{Fold, Kind, Node};

/// A `map` may keep few of its items, so it reserves room for no more than this many.
const MAX_RESERVED: usize = 16;

impl Run<'_> {
    /// Like [`Self::each`], but `.list[] | change`, which is the most common by far, is a plain loop.
    #[inline(always)]
    fn gather(
        &self,
        node: &Node,
        input: Cow<Value>,
        frame: &Frame,
        mut keep: impl FnMut(Cow<Value>) -> Outcome,
    ) -> Outcome {
        let Some((items, change)) = as_loop(node, &input, frame)
            .filter(|(_, change)| change.only_reads || matches!(input, Cow::Borrowed(_)))
        else {
            return self.each(node, input, None, frame, &mut |result, _| keep(result));
        };
        let mark = self.meter.mark();
        self.meter.work(items.len())?;
        for item in items {
            match self.peek(change, item, frame) {
                Ok(result) => keep(result)?,
                Err(Stop::Empty) => {}
                Err(stop) => return Err(stop),
            }
            self.meter.release(mark);
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn collect(&self, items: &Node, input: Cow<Value>, frame: &Frame) -> Outcome<Value> {
        let mut list = Array::new();
        let mut reservation = self.meter.reserve();
        let expected = match &items.kind {
            Kind::Comma(branches) => branches.len(),
            _ if items.single => 1,
            _ => as_loop(items, &input, frame).map_or(0, |(items, _)| items.len().min(MAX_RESERVED)),
        };
        self.gather(items, input, frame, |item| {
            self.meter.grow(ITEM)?;
            if list.is_empty() {
                self.meter.allocate(0)?;
                list = Array::with_capacity(expected);
            }
            list.push(item.into_owned());
            reservation.end_round(|limit| weight_of(&*list, limit))
        })?;
        Ok(list.into())
    }

    #[inline(never)]
    pub(super) fn sum(
        &self,
        terms: &Node,
        gathered: bool,
        input: Cow<Value>,
        frame: &Frame,
    ) -> Outcome<Value> {
        let mut total = Value::Null;
        let mut failure = None;
        let mut reservation = self.meter.reserve();
        self.gather(terms, input, frame, |term| {
            match &mut total {
                _ if failure.is_some() => {}
                Value::Null => total = term.into_owned(),
                total => match Operator::Add.apply_in_place(&self.meter, total, &term) {
                    Err(stop) if gathered && stop.is_raised() => failure = Some(stop),
                    outcome => outcome?,
                },
            }
            reservation.end_round(|limit| total.weight(limit))
        })?;
        failure.map_or(Ok(total), Err)
    }

    #[inline(never)]
    pub(super) fn last(&self, body: &Node, input: Cow<Value>, frame: &Frame) -> Outcome<Value> {
        let mut last = None;
        let mut reservation = self.meter.reserve();
        self.each(body, input, None, frame, &mut |result, _| {
            let last = last.insert(result.into_owned());
            reservation.end_round(|limit| last.weight(limit))
        })?;
        last.ok_or(Stop::Empty)
    }

    #[inline(never)]
    pub(super) fn fold(&self, fold: &Fold, input: Cow<Value>, frame: &Frame, sink: Sink) -> Outcome {
        if !fold.source.reads_input {
            return self.each(&fold.init, input, None, frame, &mut |state, _| {
                self.fold_from(fold, state.into_owned(), &NULL, frame, sink)
            });
        }
        self.each(&fold.init, Cow::Borrowed(&input), None, frame, &mut |state, _| {
            self.fold_from(fold, state.into_owned(), &input, frame, sink)
        })
    }

    fn fold_from(&self, fold: &Fold, mut state: Value, input: &Value, frame: &Frame, sink: Sink) -> Outcome {
        let mut reservation = self.meter.reserve();
        self.each(&fold.source, Cow::Borrowed(input), None, frame, &mut |item, _| {
            let frame = &frame.with(&item);
            self.each(&fold.update, Cow::Owned(take(&mut state)), None, frame, &mut |next, _| {
                state = next.into_owned();
                reservation.end_round(|limit| state.weight(limit))?;
                match &fold.extract {
                    Some(extract) => self.each(extract, Cow::Borrowed(&state), None, frame, sink),
                    None => Ok(()),
                }
            })
        })?;
        drop(reservation);
        if fold.extract.is_none() { sink(Cow::Owned(state), None) } else { Ok(()) }
    }

    #[inline(never)]
    pub(super) fn by_key(
        &self,
        operation: KeyedOp,
        key: &Node,
        input: &Value,
        frame: &Frame,
    ) -> Outcome<Value> {
        let items = ops::iterate(input)?;
        let Value::Array(list) = input else {
            let keys = items.map(|item| self.collect(key, Cow::Borrowed(item), frame));
            return Err(operation.type_error(input, &Value::Array(keys.collect::<Outcome<_>>()?)));
        };
        self.meter.allocate(list.len() * ITEM)?;
        let mut keys = Vec::with_capacity(list.len());
        let mut reservation = self.meter.reserve();
        for item in items {
            // A key is the list of the results, but lists of at most one sort as their content does.
            keys.push(if key.single {
                if_any(self.peek(key, item, frame))?
            } else {
                Some(Cow::Owned(self.collect(key, Cow::Borrowed(item), frame)?))
            });
            reservation.restart(|limit| weight_of(keys.iter().flatten().map(|key| &**key), limit))?;
        }
        operation.apply(&self.meter, list, |position| keys[position].as_deref())
    }
}

/// The list and the `change`, if `node` is `.list[] | change` and that has at most one result for each item.
#[inline(always)]
pub(super) fn as_loop<'v>(
    node: &'v Node,
    input: &'v Value,
    frame: &'v Frame,
) -> Option<(&'v [Value], &'v Node)> {
    if let Kind::Pipe(items, change) = &node.kind
        && let Kind::Iterate { target, .. } = &items.kind
        && change.single
        && let Value::Array(items) = find(target, input, frame)?
    {
        return Some((items, change));
    }
    None
}
