//! Works out the facts that each [`Node`] keeps about itself, from those of its children.

use flyball_json::Value;

use super::{AssignOp, Kind, Node, SearchOutput};
use crate::builtins::InputUse;
use crate::ops::Operator;

/// A formula is evaluated without a check of the stack.
const MAX_FORMULA_SIZE: u8 = 31;

impl Kind {
    pub(super) fn formula_size(&self) -> u8 {
        let is_field = |node: &Node| matches!(node.kind, Self::Access { .. });
        let size = match self {
            Self::Constant(Value::Number(_)) | Self::Access { .. } => 1,
            Self::Arithmetic(_, left, right) if left.is_formula() && right.is_formula() => {
                left.formula_size + right.formula_size + 1
            }
            Self::Pipe(field, sum) if is_field(field) && matches!(sum.kind, Self::Sum { .. }) => {
                sum.formula_size
            }
            // A lone literal would keep its digits, so each term must be calculated.
            Self::Sum { terms, .. }
                if let Self::Pipe(items, term) = &terms.kind
                    && matches!(&items.kind, Self::Iterate { target, .. } if is_field(target))
                    && matches!(term.kind, Self::Arithmetic(..))
                    && term.is_formula() =>
            {
                term.formula_size + 1
            }
            _ => 0,
        };
        if size <= MAX_FORMULA_SIZE { size } else { 0 }
    }

    /// Whether its result is all but sure to be a number.
    fn is_numeric(&self) -> bool {
        matches!(self, Self::Constant(Value::Number(_)) | Self::Arithmetic(Operator::Multiply, ..))
    }

    pub(super) fn is_single(&self) -> bool {
        let all = |nodes: &[Node]| nodes.iter().all(|node| node.single);
        match self {
            Self::Constant(_)
            | Self::Access { .. }
            | Self::HostVariable(_)
            | Self::HasType(_)
            | Self::Empty
            | Self::Break(_) => true,
            Self::Record(_)
            | Self::Object(_)
            | Self::Concat(_)
            | Self::Arithmetic(..)
            | Self::Compare(..) => true,
            Self::Collect(_) | Self::First(_) | Self::Last(_) | Self::Sum { .. } | Self::ByKey(..) => true,
            Self::Iterate { .. } | Self::Descend | Self::Comma(_) | Self::Closure { .. } => false,
            Self::GetPath(only) | Self::PathOf(only) | Self::Label(only) => only.single,
            Self::Product { operands, body } => all(operands) && body.single,
            Self::Index { target: left, key: right, .. }
            | Self::Pipe(left, right)
            | Self::Alternative(left, right)
            | Self::Limit { count: left, body: right }
            | Self::Skip { count: left, body: right }
            | Self::Bind { source: left, body: right } => left.single && right.single,
            Self::If { condition, then, otherwise } => condition.single && then.single && otherwise.single,
            Self::Try { body, handler } => {
                body.single && handler.as_ref().is_none_or(|handler| handler.single)
            }
            Self::Attempts(attempts) => all(attempts),
            Self::Fold(fold) => fold.init.single && fold.extract.is_none(),
            Self::Call(call) => call.single_body && call.values.single,
            Self::Assign(assign) => assign.change == AssignOp::Update || assign.source.single,
            Self::Builtin(builtin, _) => !builtin.is_generator(),
            Self::Search(search) => match &search.output {
                SearchOutput::Test | SearchOutput::Split => true,
                SearchOutput::Replace(replacement) => replacement.single,
                _ => search.compiled.as_ref().is_some_and(|regex| !regex.is_global),
            },
        }
    }

    pub(super) fn only_reads(&self) -> bool {
        let reads = |part: &Node| part.only_reads || part.is_identity();
        match self {
            // Handing on the whole input is cheaper than sharing it.
            Self::Access { variable, fields } => variable.is_some() || !fields.is_empty(),
            Self::Constant(_) | Self::HostVariable(_) | Self::Empty | Self::HasType(_) => true,
            Self::Compare(..) | Self::Concat(_) | Self::Object(_) | Self::Search(_) | Self::ByKey(..) => true,
            Self::Builtin(builtin, _) => builtin.arity == 0,
            Self::Iterate { target, .. } | Self::Index { target, .. } => reads(target),
            Self::Collect(inner) | Self::Sum { terms: inner, .. } => inner.only_reads,
            Self::Record(entries) => entries.iter().all(|entry| entry.value.only_reads),
            Self::Pipe(first, second)
            | Self::Alternative(first, second)
            | Self::If { then: first, otherwise: second, .. } => first.only_reads && second.only_reads,
            Self::Arithmetic(Operator::Add, left, right) => {
                left.only_reads && right.only_reads && (left.kind.is_numeric() || right.kind.is_numeric())
            }
            // `*` also merges objects, but seldom two fields of the input.
            Self::Arithmetic(Operator::Multiply, left, right) => {
                let is_number = matches!(right.kind, Self::Constant(Value::Number(_)) | Self::Arithmetic(..));
                (reads(left) && matches!(right.kind, Self::Access { variable: None, .. }))
                    || (left.only_reads && right.only_reads && is_number)
            }
            Self::Arithmetic(_, left, _) => reads(left),
            _ => false,
        }
    }

    pub(super) fn reads_input(&self) -> bool {
        let any = |nodes: &[Node]| nodes.iter().any(|node| node.reads_input);
        match self {
            Self::Constant(_) | Self::HostVariable(_) | Self::Empty | Self::Break(_) => false,
            Self::Descend | Self::GetPath(_) | Self::PathOf(_) | Self::Call(_) | Self::Closure { .. } => true,
            Self::Assign(_) | Self::ByKey(..) | Self::Search(_) | Self::HasType(_) => true,
            Self::Access { variable, .. } => variable.is_none(),
            Self::Iterate { target: first, .. }
            | Self::Pipe(first, _)
            | Self::Collect(first)
            | Self::Try { body: first, .. }
            | Self::Label(first)
            | Self::First(first)
            | Self::Last(first)
            | Self::Sum { terms: first, .. } => first.reads_input,
            Self::Index { target: left, key: right, .. }
            | Self::Arithmetic(_, left, right)
            | Self::Compare(_, left, right)
            | Self::Alternative(left, right)
            | Self::Bind { source: left, body: right }
            | Self::Limit { count: left, body: right }
            | Self::Skip { count: left, body: right } => left.reads_input || right.reads_input,
            Self::Object(entries) => entries.iter().any(|(key, value)| key.reads_input || value.reads_input),
            Self::Comma(nodes) | Self::Concat(nodes) | Self::Attempts(nodes) => any(nodes),
            Self::Record(entries) => entries.iter().any(|entry| entry.value.reads_input),
            Self::If { condition, then, otherwise } => {
                condition.reads_input || then.reads_input || otherwise.reads_input
            }
            Self::Product { operands, body } => any(operands) || body.reads_input,
            Self::Fold(fold) => fold.source.reads_input || fold.init.reads_input,
            Self::Builtin(builtin, arguments) => builtin.input_use != InputUse::None || any(arguments),
        }
    }
}
