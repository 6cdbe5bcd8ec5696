//! Arithmetic on fields and constants that all turn out to be ordinary numbers, with no value made in between.
//!
//! It has no effects. When it meets anything else it gives nothing, and the node is evaluated as any other.

use flyball_json::Value;

use super::gather::as_loop;
use super::single::find;
use super::{Frame, Run};
use crate::ops::{Operator, SmallNumber};
use crate::tree::{Kind, Node};

impl Run<'_> {
    /// The result of a node that [is a formula](Node::is_formula).
    // Without optimisation, inlining would only make the frames of recursive expressions larger.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn calculate(&self, node: &Node, input: &Value, frame: &Frame) -> Option<SmallNumber> {
        match &node.kind {
            Kind::Arithmetic(operator, left, right) => self.operate(*operator, left, right, input, frame),
            Kind::Sum { .. } | Kind::Pipe(..) => self.add_up(node, input, frame),
            _ => SmallNumber::of(find(node, input, frame)?),
        }
    }

    #[inline(never)]
    fn operate(
        &self,
        operator: Operator,
        left: &Node,
        right: &Node,
        input: &Value,
        frame: &Frame,
    ) -> Option<SmallNumber> {
        self.calculate(left, input, frame)?.apply(operator, self.calculate(right, input, frame)?)
    }

    /// A sum over a list, which may be in a field.
    #[inline(never)]
    fn add_up(&self, node: &Node, input: &Value, frame: &Frame) -> Option<SmallNumber> {
        let (sum, input) = match &node.kind {
            Kind::Pipe(field, sum) => (&**sum, find(field, input, frame)?),
            _ => (node, input),
        };
        let Kind::Sum { terms, .. } = &sum.kind else { return None };
        let (items, term) = as_loop(terms, input, frame)?;
        let Kind::Arithmetic(operator, left, right) = &term.kind else { return None };
        self.meter.work(items.len() * usize::from(term.formula_size)).ok()?;
        let mut terms = items.iter().map(|item| self.operate(*operator, left, right, item, frame));
        let first = terms.next()??;
        terms.try_fold(first, |total, term| total.apply(Operator::Add, term?))
    }
}
