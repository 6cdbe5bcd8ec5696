//! Constructors of nodes, which simplify what they can.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::ControlFlow;

use flyball_json::{Array, Object, Text, Value};

use super::in_place;
use crate::Limits;
use crate::builtins::Builtin;
use crate::eval::Run;
use crate::ops::{Comparison, type_bit};
use crate::tree::{Code, Kind, Node};

/// Works out a node whose operands are constant. One that fails or is costly is left for run time.
fn folded(node: Node) -> Node {
    const LIMITS: Limits = Limits { steps: 100_000, memory: 1 << 20, depth: 0 };

    let mut result = None;
    let outcome =
        Run::new(&Code::default(), &(), &LIMITS).start(&node, Cow::Owned(Value::Null), &mut |value| {
            result = Some(value);
            ControlFlow::Break(())
        });
    match (outcome, result) {
        (Ok(()), Some(value)) => Node::constant(value),
        _ => node,
    }
}

fn folded_if(is_constant: bool, kind: Kind) -> Node {
    if is_constant { folded(Node::new(kind)) } else { Node::new(kind) }
}

fn are_constant<'n>(nodes: impl IntoIterator<Item = &'n Node>) -> bool {
    nodes.into_iter().all(|node| node.as_constant().is_some())
}

/// A call of a native function without arguments.
pub(super) fn native(name: &str) -> Node {
    Node::new(Kind::Builtin(Builtin::find(name, 0).expect("the function exists"), Box::default()))
}

pub(super) fn pipe(left: Node, right: Node) -> Node {
    match (&left.kind, &right.kind) {
        _ if left.is_identity() => right,
        _ if right.is_identity() => left,
        (Kind::Access { variable, fields }, Kind::Access { variable: None, fields: more }) => {
            Node::new(Kind::Access {
                variable: *variable,
                fields: fields.iter().chain(more).cloned().collect(),
            })
        }
        (Kind::Constant(_), Kind::Builtin(builtin, _)) if builtin.name == "_negate" => {
            folded(Node::new(Kind::Pipe(left.into(), right.into())))
        }
        (Kind::Collect(_), _) => after_list(left, right),
        _ => Node::new(Kind::Pipe(left.into(), right.into())),
    }
}

/// `[terms] | add` needs no list.
fn after_list(mut list: Node, mut next: Node) -> Node {
    let first = match &mut next.kind {
        Kind::Pipe(first, _) => first,
        _ => &mut next,
    };
    if let (Kind::Collect(items), Kind::Sum { terms, .. }) = (&mut list.kind, &first.kind)
        && matches!(&terms.kind, Kind::Iterate { target, .. } if target.is_identity())
    {
        *first = Node::new(Kind::Sum { terms: std::mem::take(items), gathered: true });
        return Node::new(next.into_kind());
    }
    Node::new(Kind::Pipe(list.into(), next.into()))
}

pub(super) fn index(target: Node, key: Node, optional: bool) -> Node {
    match (&target.kind, key.as_constant()) {
        (Kind::Constant(_), Some(_)) => {
            folded_if(true, Kind::Index { target: target.into(), key: key.into(), optional })
        }
        (_, Some(Value::String(name))) if !optional => {
            pipe(target, Node::new(Kind::Access { variable: None, fields: [name.clone()].into() }))
        }
        _ => Node::new(Kind::Index { target: target.into(), key: key.into(), optional }),
    }
}

pub(super) fn list(items: Node) -> Node {
    let is_constant = match &items.kind {
        Kind::Comma(items) => are_constant(items),
        kind => matches!(kind, Kind::Constant(_) | Kind::Empty),
    };
    folded_if(is_constant, Kind::Collect(items.into()))
}

pub(super) fn choice(condition: Node, then: Node, otherwise: Node) -> Node {
    match condition.as_constant() {
        Some(condition) if condition.is_truthy() => then,
        Some(_) => otherwise,
        None => Node::new(Kind::If {
            condition: condition.into(),
            then: then.into(),
            otherwise: otherwise.into(),
        }),
    }
}

/// Whether `node` holds, as `true` or `false`.
pub(super) fn truth(node: Node) -> Node {
    match node.kind {
        Kind::Compare(..) | Kind::HasType(_) => node,
        _ => choice(node, Node::constant(true), Node::constant(false)),
    }
}

pub(super) fn compare(comparison: Comparison, left: Node, right: Node) -> Node {
    if let (Kind::Builtin(builtin, _), Some(Value::String(name))) = (&left.kind, right.as_constant())
        && builtin.name == "type"
        && matches!(comparison, Comparison::Equal | Comparison::Unequal)
    {
        let samples =
            [Value::Null, true.into(), 0i64.into(), "".into(), Array::new().into(), Object::new().into()];
        let holds =
            |sample: &&Value| (sample.type_name() == name.as_str()) == (comparison == Comparison::Equal);
        return Node::new(Kind::HasType(samples.iter().filter(holds).map(type_bit).sum()));
    }
    binary(left, right, |left, right| Kind::Compare(comparison, left, right))
}

/// Wraps `body` in a binding for each source, the first outermost.
pub(super) fn bind(sources: Vec<Node>, body: Node) -> Node {
    sources
        .into_iter()
        .rfold(body, |body, source| Node::new(Kind::Bind { source: source.into(), body: body.into() }))
}

/// Replaces each operand with a variable, and gives the operands for a `Product` that binds those.
fn lift(operands: Vec<&mut Node>) -> Box<[Node]> {
    let mut lifted: Vec<_> = operands.into_iter().filter(|operand| operand.as_constant().is_none()).collect();
    let count = lifted.len();
    let swap = |(position, operand): (usize, &mut &mut Node)| {
        std::mem::replace(*operand, Node::variable(count - 1 - position))
    };
    lifted.iter_mut().enumerate().map(swap).collect()
}

/// A node whose last operand is evaluated first, and so varies slowest.
pub(super) fn last_first(mut operands: Vec<Node>, kind: impl FnOnce(Vec<Node>) -> Kind) -> Node {
    if operands.iter().all(|operand| operand.single) {
        let is_constant = are_constant(&operands);
        let kind = kind(operands);
        return folded_if(is_constant && !matches!(kind, Kind::Builtin(..)), kind);
    }
    let lifted = lift(operands.iter_mut().rev().collect());
    Node::new(Kind::Product { operands: lifted, body: Node::new(kind(operands)).into() })
}

pub(super) fn binary(left: Node, right: Node, kind: impl FnOnce(Box<Node>, Box<Node>) -> Kind) -> Node {
    last_first(vec![left, right], |mut operands| {
        let mut take = |position: usize| Box::new(std::mem::take(&mut operands[position]));
        kind(take(0), take(1))
    })
}

/// An entry without a value has a computed key, and takes its value from the input.
pub(super) fn object(mut entries: Vec<(Node, Option<Node>)>) -> Node {
    let is_plain =
        entries.iter().all(|(key, value)| key.single && value.as_ref().is_some_and(|value| value.single));
    let lifted = (!is_plain).then(|| {
        lift(entries.iter_mut().flat_map(|(key, value)| std::iter::once(key).chain(value)).collect())
    });
    let fill_in = |(key, value): (Node, Option<Node>)| match (value, &key.kind) {
        (Some(value), _) => (key, value),
        (None, &Kind::Access { variable: Some(distance), .. }) => {
            (key, index(Node::identity(), Node::variable(distance), false))
        }
        (None, _) => unreachable!("a computed key was lifted"),
    };
    let body = object_of_singles(entries.into_iter().map(fill_in).collect());
    match lifted {
        Some(operands) => Node::new(Kind::Product { operands, body: body.into() }),
        None => body,
    }
}

fn object_of_singles(entries: Vec<(Node, Node)>) -> Node {
    let is_constant = are_constant(entries.iter().flat_map(|(key, value)| [key, value]));
    let mut seen = HashSet::new();
    let distinct = entries
        .iter()
        .map(|(key, _)| key.as_constant()?.as_str().filter(|&name| seen.insert(name)).map(Text::from));
    let kind = match distinct.collect::<Option<Vec<_>>>() {
        Some(keys) => in_place::record(keys, entries.into_iter().map(|(_, value)| value)),
        None => Kind::Object(entries.into()),
    };
    folded_if(is_constant, kind)
}

/// Makes one value of several, to fit in one frame. The first varies slowest.
pub(super) fn pack(mut values: Vec<Node>) -> Node {
    if values.len() == 1 {
        return values.remove(0);
    }
    let entry = |(position, value)| (Node::constant(packed_name(position)), Some(value));
    object(values.into_iter().enumerate().map(entry).collect())
}

pub(super) fn packed_name(position: usize) -> Text {
    position.to_string().into()
}
