//! Arithmetic on fields and constants that all turn out to be ordinary numbers, with no value made in between.
//!
//! It has no effects. When it meets anything else it gives nothing, and the node is evaluated as any other.

use flyball_json::Value;

use super::Frame;
use super::single::find;
use crate::ops::{Operator, SmallNumber};
use crate::tree::{Kind, Node};

/// The result of a node that [is a formula](Node::is_formula).
#[inline(always)]
pub(super) fn calculate(node: &Node, input: &Value, frame: &Frame) -> Option<SmallNumber> {
    match &node.kind {
        Kind::Arithmetic(operator, left, right) => arithmetic(*operator, left, right, input, frame),
        _ => SmallNumber::of(find(node, input, frame)?),
    }
}

#[inline(never)]
fn arithmetic(
    operator: Operator,
    left: &Node,
    right: &Node,
    input: &Value,
    frame: &Frame,
) -> Option<SmallNumber> {
    calculate(left, input, frame)?.apply(operator, calculate(right, input, frame)?)
}

/// The sum of the results of `term` for each item.
pub(super) fn sum(term: &Node, items: &[Value], frame: &Frame) -> Option<SmallNumber> {
    // A lone literal would keep its digits.
    let Kind::Arithmetic(operator, left, right) = &term.kind else { return None };
    let mut terms = items.iter().map(|item| arithmetic(*operator, left, right, item, frame));
    let first = terms.next()??;
    terms.try_fold(first, |total, term| total.apply(Operator::Add, term?))
}
