//! Finds where a value can be changed in place, so that a loop which adds to it does not copy it each time.

use std::mem::take;

use flyball_json::{Number, Text, Value, with_stack};

use crate::projection;
use crate::tree::{Assign, AssignOp, Entry, Kind, Node};

/// In `.a = .a + x` and `.a = (.a // []) + x`, reading `.a` would share it. They become a kind of `.a += x`.
pub(super) fn assign(target: Node, mut change: AssignOp, mut source: Node) -> Node {
    let direct = is_direct(&target);
    let mut fallback = None;
    if direct
        && change == AssignOp::Set
        && let Kind::Arithmetic(operator, left, right) = &mut source.kind
    {
        let (old, default) = match &left.kind {
            Kind::Alternative(old, default) if default.as_constant().is_some() => {
                (old, default.as_constant())
            }
            _ => (&*left, None),
        };
        if are_same(&target, old) {
            change = AssignOp::Combine(*operator);
            fallback = default.cloned();
            source = take(right);
        }
    }
    Node::new(Kind::Assign(Box::new(Assign { target, change, source, fallback, direct })))
}

/// Whether both are sure to give the same one result. It knows only what paths are usually made of.
fn are_same(first: &Node, second: &Node) -> bool {
    with_stack(|| match (&first.kind, &second.kind) {
        (Kind::Constant(first), Kind::Constant(second)) => {
            matches!(
                (first, second),
                (Value::String(_), _) | (Value::Number(Number::Int(_)), Value::Number(Number::Int(_)))
            ) && first == second
        }
        (Kind::Access { variable, fields }, Kind::Access { variable: other, fields: others }) => {
            variable == other && fields == others
        }
        (Kind::Pipe(left, right), Kind::Pipe(other_left, other_right))
        | (
            Kind::Index { target: left, key: right, optional: false },
            Kind::Index { target: other_left, key: other_right, optional: false },
        ) => are_same(left, other_left) && are_same(right, other_right),
        (Kind::Builtin(first, _), Kind::Builtin(second, _)) => {
            first.name == "tostring" && second.name == "tostring"
        }
        _ => false,
    })
}

/// In `{list: (.list + [x]), count: (.count + 1)}`, each field of the input can be taken and added to.
pub(super) fn record(keys: Vec<Text>, values: impl Iterator<Item = Node>) -> Kind {
    /// Each entry is compared with all later ones.
    const MAX_ENTRIES: usize = 16;

    let mut entries: Box<[_]> =
        keys.into_iter().zip(values).map(|(key, value)| Entry { key, value, takes_field: false }).collect();
    for position in (0..entries.len()).rev().take(MAX_ENTRIES) {
        let Entry { key, value, .. } = &entries[position];
        let ignores_field = |later: &Entry| projection::of(&later.value).of_field(key).is_none();
        entries[position].takes_field = matches!(&value.kind, Kind::Arithmetic(_, left, _)
            if matches!(&left.kind, Kind::Access { variable: None, fields } if **fields == [key.clone()]))
            && entries[position + 1..].iter().all(ignores_field);
    }
    Kind::Record(entries)
}

/// Whether the paths of `target` are sure not to overlap, nor to depend on each other's values.
fn is_direct(target: &Node) -> bool {
    with_stack(|| match &target.kind {
        Kind::Access { variable, .. } => variable.is_none(),
        Kind::Empty => true,
        Kind::GetPath(path) => path.single,
        Kind::Index { target, key, .. } => key.single && is_direct(target),
        Kind::Iterate { target, .. } => is_direct(target),
        Kind::Pipe(left, right) => is_direct(left) && is_direct(right),
        Kind::If { condition, then, otherwise } => {
            condition.single && is_direct(then) && is_direct(otherwise)
        }
        Kind::Comma(branches) => are_separate_fields(branches),
        _ => false,
    })
}

fn are_separate_fields(branches: &[Node]) -> bool {
    let paths = branches.iter().map(|branch| match &branch.kind {
        Kind::Access { variable: None, fields } => Some(&fields[..]),
        _ => None,
    });
    paths.collect::<Option<Vec<_>>>().is_some_and(|mut paths| {
        paths.sort_unstable();
        paths.windows(2).all(|pair| !pair[1].starts_with(pair[0]))
    })
}
